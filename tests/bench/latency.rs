//! How long a token takes from the provider to a terminal, while the gateway runs the turn.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::provider::Reply;
use crate::support::until;
use crate::support::world::{SESSION, World};

const TURNS: usize = 100;
const TOKENS: usize = 20;

#[test]
#[ignore = "a benchmark"]
fn a_token_to_a_terminal() {
    let world = World::new();
    let api = world.add_api();
    let (_gateway, terminal) = (world.gateway(), world.terminal());
    let (mut first, mut later) = (Vec::new(), Vec::new());
    for turn in 0..TURNS {
        let (reply, feed) = Reply::fed();
        world.provider.script([reply]);
        api.send(SESSION, &turn.to_string(), "go on");
        until("the request", || world.provider.count() > turn);
        let write = |number| {
            // At any phase of Baton's timers, and 50 a second on average.
            std::thread::sleep(Duration::from_micros(fastrand::u64(..40_000)));
            let (token, now) = (format!("t{turn}n{number}x"), Instant::now());
            feed.send(json!({"content": format!("{token} ")}));
            (token, now)
        };
        let written: Vec<_> = (0..TOKENS).map(write).collect();
        // The end of the reply would bring the last tokens by another path.
        terminal.wait_for(&written[TOKENS - 1].0);
        feed.end("stop");
        world.settle();
        let mut delays = written.iter().map(|(token, at)| terminal.time_of(token) - *at);
        first.extend(delays.next());
        later.extend(delays);
    }
    for (which, mut delays) in [("the first token", first), ("later tokens", later)] {
        delays.sort();
        let [median, p99] = [50, 99].map(|percent| delays[(delays.len() * percent).div_ceil(100) - 1]);
        println!("{which}: median {median:.1?}, 99th percentile {p99:.1?}, of {}", delays.len());
    }
}

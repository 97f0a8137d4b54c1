//! What a task of 50 steps sends, and how much of that a provider's cache can serve.

use serde_json::json;

use crate::support::calls::shell;
use crate::support::provider::{Reply, Request};
use crate::support::world::World;

const TURNS: usize = 5;
const STEPS_A_TURN: usize = 10;

/// Read a source file of 4 kB, edit it, run a check, and so on.
fn step(number: usize) -> Reply {
    let path = format!("~/project/src/part{}.txt", number / 3);
    let reply = match number % 3 {
        0 => Reply::call("read_file", json!({"path": path})),
        1 => Reply::call("edit_file", json!({"path": path, "old": "TODO", "new": "DONE"})),
        _ => shell("grep -c DONE ~/project/src/*.txt"),
    };
    reply.thinking("The next part needs the same change as the last one.")
}

/// From another session, whose requests are no part of the task.
fn add_note(world: &World) {
    let other = world.add_provider("other");
    other.script([Reply::call("notes", json!({"add": "Prefers small commits"}))]);
    world.run(&["-s", "other", "-p", "/model other/any"]).ok();
    world.run(&["-s", "other", "-p", "Remember this."]).ok();
}

fn run_task(api: &str) -> Vec<Request> {
    let world = World::new();
    world.configure(&format!("providers.main.api = '{api}'"));
    let parts = TURNS * (STEPS_A_TURN - 1) / 3;
    for part in 0..parts {
        world.put(
            &format!("src/part{part}.txt"),
            "let total = price * count + shipping;\n".repeat(105) + "TODO\n",
        );
    }
    world.set_env("TZ", "Etc/GMT+12");
    for turn in 0..TURNS {
        match turn {
            1 => add_note(&world),
            2 => world.set_env("TZ", "Etc/GMT-14"),
            3 => _ = world.say("/cd src"),
            _ => {}
        }
        world.provider.script((turn * (STEPS_A_TURN - 1)..).take(STEPS_A_TURN - 1).map(step));
        world.say("Go on with the next three parts.");
    }
    assert!((0..parts).all(|part| world.text_of(&format!("src/part{part}.txt")).unwrap().contains("DONE")));
    world.provider.requests()
}

/// The bytes of the leading parts that the request before had too.
fn cacheable_bytes(before: &Request, request: &Request) -> usize {
    let pairs = before.parts().into_iter().zip(request.parts());
    pairs.take_while(|(old, new)| old == new).map(|(part, _)| part.len()).sum()
}

#[test]
#[ignore = "a benchmark"]
fn fifty_steps() {
    for api in ["openai", "responses", "anthropic"] {
        let requests = run_task(api);
        assert_eq!(requests.len(), TURNS * STEPS_A_TURN);
        let sent: usize = requests.iter().map(|request| request.size).sum();
        let cacheable: usize = requests.windows(2).map(|pair| cacheable_bytes(&pair[0], &pair[1])).sum();
        let (first, last) = (requests[0].size, requests[requests.len() - 1].size);
        println!(
            "50 steps, {api}: {sent} bytes sent, {:.1}% a cacheable prefix; the first request {first}, the last {last}",
            cacheable as f64 / sent as f64 * 100.0
        );
    }
}

//! What a lent folder costs, in round trips of a wire whose latency is known.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{median_ms, time};
use crate::support::calls::{assert_has, shell};
use crate::support::provider::Reply;
use crate::support::wire::Wire;
use crate::support::world::World;

const ROUND_TRIP: Duration = Duration::from_millis(100);
const RUNS: usize = 21;

/// A step of a turn, and what its result holds.
type Call = fn() -> (Reply, &'static str);

const CALLS: [(&str, Call); 3] = [
    ("shell", || (shell("echo herons"), "herons\n[exit status 0]")),
    ("read_file", || (Reply::call("read_file", json!({"path": "notes"})), "herons")),
    ("edit_file", || {
        (Reply::call("edit_file", json!({"path": "notes", "old": "herons", "new": "herons!"})), "Edited")
    }),
];

#[test]
#[ignore = "a benchmark"]
fn round_trips() {
    let server = World::new();
    let (api, _gateway) = (server.add_api(), server.gateway());
    let wire = Wire::to(api.port);
    let laptop = server.add_laptop("laptop", &wire.url());
    let _lender = laptop.lend();
    for world in [&server, &laptop] {
        world.put("notes", "herons\n");
    }

    // Each figure has a new session, whose folder is that of the machine that began it.
    let mut sessions = 0;
    let mut compare = |what: &str, measure: &dyn Fn(&World, &str) -> f64| {
        let places = [(&server, Duration::ZERO), (&laptop, Duration::ZERO), (&laptop, ROUND_TRIP)];
        let [local, near, far] = places.map(|(world, round_trip)| {
            sessions += 1;
            let session = format!("bench{sessions}");
            wire.set_round_trip(round_trip);
            world.run(&["-s", &session, "-p", "hello"]).ok();
            measure(world, &session)
        });
        let more = (far - local) / (ROUND_TRIP.as_secs_f64() * 1000.0);
        println!(
            "{what}: {local:.1} ms local, {near:.1} ms lent, {far:.1} ms lent over {ROUND_TRIP:?}: \
             {more:.2} round trips more"
        );
    };
    // The message and its reply bypass the wire, as a phone's do. `part` picks what is timed.
    let turns = |session: &str, call: Option<Call>, part: &dyn Fn(Duration) -> Duration| {
        let mut events = api.get(&format!("/v1/sessions/{session}/events"));
        events.next("reply");
        median_ms(RUNS, || {
            // A person is slower than the last turn's receipts.
            std::thread::sleep(ROUND_TRIP * 2);
            server.provider.take_requests();
            server.provider.script(call.map(|call| call().0));
            let started = Instant::now();
            api.send(session, &fastrand::u64(..).to_string(), "ask1");
            assert_eq!(events.next("reply")["text"], "got1");
            let whole = started.elapsed();
            call.inspect(|call| assert_has(&server.tool_result(), call().1));
            part(whole)
        })
    };
    let between_requests = |_| {
        let requests = server.provider.requests();
        requests[1].at - requests[0].at
    };

    println!();
    for (tool, call) in CALLS {
        compare(&format!("a {tool} call"), &|_, session| turns(session, Some(call), &between_requests));
    }
    compare("a turn with no tool", &|_, session| turns(session, None, &|whole| whole));
    for (tool, call) in CALLS {
        compare(&format!("a turn with a {tool} call"), &|_, session| {
            turns(session, Some(call), &|whole| whole)
        });
    }
    compare("baton -p with no tool, from start to exit", &|world, session| {
        median_ms(RUNS, || time(world.command(&["-s", session, "-p", "ask1"])))
    });
}

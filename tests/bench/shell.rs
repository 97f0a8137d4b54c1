//! What a trivial command adds to a turn, with the sandbox and checkpoints on.

use std::time::{Duration, Instant};

use super::{median_ms, time};
use crate::support::calls::{Bystanders, shell};
use crate::support::provider::Reply;
use crate::support::world::World;

#[test]
#[ignore = "a benchmark"]
fn a_trivial_call() {
    let world = World::new();
    let api = world.add_api();
    world.put("file", "text");
    let script = |has_call: bool| {
        world.provider.script(has_call.then(|| shell("true")).into_iter().chain([Reply::say("done")]));
    };
    let added = |turn: &dyn Fn(bool) -> Duration| {
        let [without, with] = [false, true].map(|has_call| median_ms(41, || turn(has_call)));
        assert_eq!(world.tool_result(), "[exit status 0]");
        with - without
    };
    for count in [0, 2000] {
        let _bystanders = Bystanders::start(count);
        let one_shot = added(&|has_call| {
            script(has_call);
            time(world.command(&["-p", "go"]))
        });
        let _gateway = world.gateway();
        let in_gateway = added(&|has_call| {
            // A new session each time, so that no turn has more history than another.
            let session = format!("s{}", world.provider.count());
            api.send(&session, &format!("{session}-first"), "hello");
            let mut events = api.get(&format!("/v1/sessions/{session}/events"));
            events.next("reply");
            script(has_call);
            let started = Instant::now();
            api.send(&session, &format!("{session}-second"), "go");
            assert_eq!(events.next("reply")["text"], "done");
            started.elapsed()
        });
        println!(
            "`true` beside {count} more processes adds {one_shot:.1} ms to -p, {in_gateway:.1} ms in the gateway"
        );
    }
}

//! Opening a conversation in the web page.

use std::time::Instant;

use super::{LINE, median_ms, mib};
use crate::support::world::World;

#[test]
#[ignore = "a benchmark"]
fn opening() {
    let world = World::new();
    // With a known window, the session's status has to measure the whole context.
    world.configure("models.'main/worker'.context_window = 1000000");
    let (api, gateway) = (world.add_api(), world.gateway());
    let lengths = [10, 100, 10_000];
    lengths.iter().for_each(|length| world.fill(&format!("of{length}-"), 1, *length, LINE));
    let page = world.page(&api);
    for length in lengths {
        let took = median_ms(21, || {
            page.go("/jobs");
            page.reload();
            page.wait_for("No jobs yet");
            let began = Instant::now();
            page.eval(&format!(
                "new Promise((done) => {{
                    const look = () => document.querySelector('[data-seq=\"{length}\"]') ? done() : requestAnimationFrame(look);
                    location.hash = '/sessions/of{length}-1';
                    look();
                }})"
            ));
            let took = began.elapsed();
            page.wait_for("of context");
            took
        });
        println!("{length} messages: {took:.0} ms");
    }
    println!("the gateway afterwards: {:.1} MiB", mib(&gateway, "VmRSS"));
}

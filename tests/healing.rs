//! Provider faults, and what Baton does about each.

mod compression;
mod formats;
mod keys;
mod outages;
pub mod reasons;

use serde_json::Value;

use crate::support::provider::Provider;
use crate::support::world::World;

/// Each fault as `reason action`.
fn faults(events: &[Value]) -> Vec<String> {
    let faults = events.iter().filter(|event| event["type"] == "fault");
    let word = |value: &Value| value.as_str().unwrap().to_owned();
    faults.map(|fault| format!("{} {}", word(&fault["reason"]), word(&fault["action"]))).collect()
}

/// The faults on the way to a correct answer to `askN`.
#[track_caller]
fn healed(world: &World, number: u32) -> Vec<String> {
    let events = world.events(&format!("ask{number}"));
    assert_eq!(events.last().unwrap()["text"], format!("got{number}"), "{events:#?}");
    faults(&events)
}

/// The provider `spare`, as the global fallback.
fn add_spare(world: &World) -> Provider {
    let spare = world.add_provider("spare");
    world.configure("model.fallback_chain = ['spare/other']");
    spare
}

/// Turns of about 300 tokens each.
fn talk_at_length(world: &World, numbers: std::ops::RangeInclusive<u32>) {
    for number in numbers {
        assert_eq!(world.say(&format!("ask{number} {}", "filler words ".repeat(90))), format!("got{number}"));
    }
}

fn add_summariser(world: &World) -> Provider {
    let summariser = world.add_task("compress");
    summariser.answer(|_| crate::support::provider::Reply::say("THE GIST"));
    summariser
}

/// Gives the workspace a small picture, for `@dot.png`.
fn add_picture(world: &World) {
    image::RgbImage::new(8, 8).save(world.workspace.join("dot.png")).unwrap();
}

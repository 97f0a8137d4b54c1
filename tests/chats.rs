//! What holds on every chat platform. Each scenario runs once against each platform's fake.

mod delivery;
mod groups;
mod journey;
mod people;
mod sessions;

use crate::support::chat::{ChatPlatform, Place};
use crate::support::markers;
use crate::support::world::{OWNER, Process, World};

const DIRECT: &Place = &Place::Direct(OWNER);
const GROUP: &Place = &Place::Group;

macro_rules! on_every_platform {
    ($($scenario:ident),* $(,)?) => {
        $(mod $scenario {
            #[test]
            fn telegram() {
                super::$scenario::<crate::support::telegram::Telegram>();
            }

            #[test]
            fn discord() {
                super::$scenario::<crate::support::discord::Discord>();
            }

            #[test]
            fn matrix() {
                super::$scenario::<crate::support::matrix::Matrix>();
            }

            #[test]
            fn slack() {
                super::$scenario::<crate::support::slack::Slack>();
            }
        })*
    };
}
use on_every_platform;

fn start<P: ChatPlatform>() -> (World, P, Process) {
    let world = World::new();
    let chat = P::add_to(&world);
    let gateway = world.gateway();
    (world, chat, gateway)
}

/// Has the owner write `askN` in their direct chat, and waits until it is answered.
#[track_caller]
fn ask(world: &World, chat: &dyn ChatPlatform, number: u32) {
    chat.say(OWNER, DIRECT, &format!("ask{number}"));
    chat.wait_to_show(DIRECT, &format!("got{number}"));
    world.settle();
}

/// The N of each `gotN` in a place.
fn answered(chat: &dyn ChatPlatform, place: &Place) -> Vec<u32> {
    markers(&chat.texts(place).join("\n"), "got")
}

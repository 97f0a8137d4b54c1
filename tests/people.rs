//! What others in a group can do to the owner's work, and what they can read.

mod control;
mod faults;
mod sharing;

use crate::support::telegram::Telegram;
use crate::support::until;
use crate::support::world::{OWNER, Process, World};

const GROUP: i64 = -123;

/// A gateway, and a group that is open to everyone.
struct Group {
    _gateway: Process,
    telegram: Telegram,
    world: World,
}

impl Group {
    fn open(world: World) -> Group {
        world.configure("limits.member_messages_per_minute = 100");
        let telegram = world.add_telegram();
        let group = Group { _gateway: world.gateway(), telegram, world };
        group.say(OWNER, "/open");
        group
    }

    /// The answer to one message in the group.
    #[track_caller]
    fn say(&self, user: i64, text: &str) -> String {
        self.say_in(GROUP, user, text)
    }

    #[track_caller]
    fn say_in(&self, chat: i64, user: i64, text: &str) -> String {
        let before = self.telegram.messages(chat).len();
        self.telegram.write_in(chat, user, text);
        until("the update to be taken", || self.telegram.unacknowledged() == 0);
        self.world.settle();
        let answers = self.telegram.messages(chat).into_iter().skip(before);
        answers.map(|message| message.text).collect::<Vec<_>>().join("\n")
    }
}

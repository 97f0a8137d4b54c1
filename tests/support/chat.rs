//! What people do and see on any chat platform, so that one suite runs against them all.

use super::until;
use super::world::World;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// This person's direct chat with the bot. It is opened when they first write.
    Direct(i64),
    /// A group, room or channel that the bot and everyone else are in from the start.
    Group,
    /// A thread or topic of that group, by the platform's id.
    Thread(String),
}

/// What befalls the bot's next new message.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// A 429 with a wait of at most a second.
    Flood,
    /// A 502, and the message is not taken.
    Outage,
    /// The message is taken, and its response is lost.
    LostResponse,
}

/// A platform's fake. People go by the numbers in [`super::world`].
pub trait ChatPlatform {
    /// Starts one, and adds it to `bot.toml` with the accounts of the owner and of `sam`.
    fn add_to(world: &World) -> Self
    where
        Self: Sized;

    fn key(&self) -> &'static str;

    fn command_prefix(&self) -> char {
        '/'
    }

    /// Lets the bot send as fast as it likes over all chats, and tells it so.
    fn lift_limits(&self, world: &World) {
        world.configure(&format!("{}.sends_per_second = 1000", self.key()));
    }

    /// As it is written in `[users]`.
    fn account(&self, user: i64) -> String;

    /// Types `text`, which outside a direct chat does not mention the bot.
    fn say(&self, user: i64, place: &Place, text: &str);

    /// Gives a command, such as `status` or `resume pay`, as people usually do on this platform.
    fn command(&self, user: i64, place: &Place, line: &str);

    /// Types the bot's name, and then `text`.
    fn mention(&self, user: i64, place: &Place, text: &str);

    /// Sends a text file with a caption, in the person's direct chat.
    fn send_file(&self, user: i64, name: &str, bytes: &[u8], caption: &str);

    /// Waits for a button with this label, or for what stands for one, and presses the newest.
    fn choose(&self, user: i64, place: &Place, label: &str);

    /// The bot's messages that are still there, oldest first, as a reader sees them after any edits.
    fn texts(&self, place: &Place) -> Vec<String>;

    /// Names and contents of the files that the bot sent.
    fn files(&self, place: &Place) -> Vec<(String, Vec<u8>)>;

    /// The group's threads that the bot has opened or written in.
    fn threads(&self) -> Vec<Place>;

    /// How often the bot's messages have pinged someone, or everyone, by a mention.
    fn pings(&self) -> usize;

    fn break_next_send(&self, fault: Fault);

    /// Everything that is on show in the place, a draft included.
    fn shown(&self, place: &Place) -> String {
        self.texts(place).join("\n")
    }

    #[track_caller]
    fn wait_to_show(&self, place: &Place, text: &str) {
        until(&format!("{text:?} in {place:?} on {}", self.key()), || self.shown(place).contains(text));
    }
}

//! The fake Discord, for the tests that all platforms share.

use super::{BOT, Call, Discord, LOBBY};
use crate::support::chat::{ChatPlatform, Fault, Place};
use crate::support::world::World;

impl Discord {
    fn channel(&self, place: &Place) -> i64 {
        match place {
            Place::Direct(user) => self.dm(*user),
            Place::Group => LOBBY,
            Place::Thread(id) => id.parse().unwrap(),
        }
    }
}

impl ChatPlatform for Discord {
    fn add_to(world: &World) -> Discord {
        world.add_discord()
    }

    fn key(&self) -> &'static str {
        "discord"
    }

    fn lift_limits(&self, world: &World) {
        world.configure("discord.sends_per_second = 1000");
        self.raise_global_limit(1250);
        self.state().identifies_are_free = true;
    }

    fn account(&self, user: i64) -> String {
        user.to_string()
    }

    fn say(&self, user: i64, place: &Place, text: &str) {
        self.write(user, self.channel(place), text);
    }

    fn command(&self, user: i64, place: &Place, line: &str) {
        let (name, argument) = line.split_once(' ').unwrap_or((line, ""));
        self.slash(user, self.channel(place), name, argument);
    }

    fn mention(&self, user: i64, place: &Place, text: &str) {
        self.say(user, place, &format!("<@{BOT}> {text}"));
    }

    fn send_file(&self, user: i64, name: &str, bytes: &[u8], caption: &str) {
        self.attach(user, self.dm(user), caption, (name, "text/plain"), bytes);
    }

    fn choose(&self, user: i64, place: &Place, label: &str) {
        self.press(user, self.channel(place), label);
    }

    fn texts(&self, place: &Place) -> Vec<String> {
        self.messages(self.channel(place)).into_iter().map(|(_, text)| text).collect()
    }

    fn files(&self, place: &Place) -> Vec<(String, Vec<u8>)> {
        self.uploads(self.channel(place))
    }

    fn threads(&self) -> Vec<Place> {
        self.opened_threads(LOBBY).into_iter().map(|(id, _)| Place::Thread(id.to_string())).collect()
    }

    /// The fake refuses any message whose text could ping.
    fn pings(&self) -> usize {
        self.state().refusals.iter().filter(|refusal| refusal.contains("mentions were left on")).count()
    }

    fn break_next_send(&self, fault: Fault) {
        let fault = match fault {
            Fault::Flood => super::Fault::Flood(0.3),
            Fault::Outage => super::Fault::Status(502),
            Fault::LostResponse => super::Fault::LostResponse,
        };
        self.fail_next(Call::Send, fault);
    }
}

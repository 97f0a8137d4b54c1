//! How far each channel has been read. Everything for the bot up to a cursor is in the inbox.

use std::time::Duration;

use baton_api::{Chat, Id, Origin, until_stored};
use serde::{Deserialize, Serialize};
use serenity::model::prelude::ChannelId;

use crate::bot::Bot;
use crate::model::Message;
use crate::rest::id_of;

const PREFIX: &str = "channel/";
/// The start of 2015, from which Discord's ids count milliseconds.
const EPOCH: Duration = Duration::from_secs(1_420_070_400);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Place {
    Direct { user: i64 },
    Server { id: i64 },
}

impl Place {
    pub fn of(origin: &Origin) -> Place {
        let number = |id: &Id| id.number().unwrap_or_default();
        match &origin.space {
            Some(space) => Place::Server { id: number(space) },
            None => Place::Direct { user: number(&origin.user) },
        }
    }

    pub fn space(self) -> Option<i64> {
        match self {
            Place::Direct { .. } => None,
            Place::Server { id } => Some(id),
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Cursor {
    pub channel: ChannelId,
    /// Kept because fetched messages do not say which server they are from.
    pub place: Place,
    pub after: u64,
    /// Someone who is served has addressed the bot here.
    pub joined: bool,
    /// The id at which they did. What came before it was not for the bot, whenever it is read.
    #[serde(default)]
    pub joined_at: u64,
    /// The id at which listening last began. What came before it is not overheard when it is read again.
    #[serde(default)]
    pub listen_at: u64,
    /// Listening was off when last checked.
    #[serde(default)]
    pub listening_off: bool,
}

impl Cursor {
    pub fn new(channel: ChannelId, place: Place, after: u64) -> Cursor {
        let joined = place.space().is_none();
        Cursor { channel, place, after, joined, joined_at: 0, listen_at: 0, listening_off: false }
    }

    /// Asks the core, since a command can be given in many ways. If listening has begun, it did by `at`.
    pub async fn check_listening(&mut self, bot: &Bot, at: u64) {
        let is_off = self.place.space().is_some() && !bot.host.listens(&Chat::new(id_of(self.channel)));
        if is_off != self.listening_off {
            self.listening_off = is_off;
            if !is_off {
                self.listen_at = self.listen_at.max(at);
            }
            self.save(bot).await;
        }
    }

    /// For a message from someone who is served.
    pub async fn join_by(&mut self, bot: &Bot, message: &Message) {
        // A catch-up that was put off can find an earlier mention than the one that was answered first.
        let at = if self.joined { id_of_edit(message) } else { message.id.get() };
        self.join(bot, at).await;
    }

    pub async fn join(&mut self, bot: &Bot, id: u64) {
        if !self.joined || id < self.joined_at {
            self.joined = true;
            self.joined_at = id;
            self.save(bot).await;
        }
    }

    pub async fn recall_all(bot: &Bot) -> Vec<Cursor> {
        bot.recall_all(PREFIX).await.into_values().collect()
    }

    pub async fn save(&self, bot: &Bot) {
        bot.save(&self.key(), self).await;
    }

    pub async fn forget(&self, bot: &Bot) {
        let key = self.key();
        until_stored(&*bot.host, || bot.store.forget(&key)).await;
    }

    fn key(&self) -> String {
        format!("{PREFIX}{}", self.channel)
    }
}

/// The highest id seen live, held back for a whole heartbeat. Events can overtake each other by
/// moments, and a cursor that moved at once could pass a message that is still on its way.
#[derive(Debug, Default)]
pub(crate) struct Settling {
    fresh: u64,
    aged: u64,
}

impl Settling {
    pub fn see(&mut self, id: u64) {
        self.fresh = self.fresh.max(id);
    }

    /// The id that a cursor may now move to.
    pub fn heartbeat(&mut self) -> u64 {
        std::mem::replace(&mut self.aged, self.fresh)
    }
}

/// The lowest id that Discord gives out at a time since 1970.
pub(crate) fn id_at(time: Duration) -> u64 {
    (time.saturating_sub(EPOCH).as_millis() as u64) << 22
}

/// An id above those of all that was written before the message's latest edit.
pub(crate) fn id_of_edit(message: &Message) -> u64 {
    message.edited_at().map_or(message.id.get(), |time| id_at(time + Duration::from_millis(1)))
}

/// `None` if `later` is not.
pub(crate) fn time_between(earlier: u64, later: u64) -> Option<Duration> {
    later.checked_sub(earlier).map(|difference| Duration::from_millis(difference >> 22))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_of_release_1_is_read() {
        let saved = r#"{"channel":"42","place":{"server":{"id":6}},"after":9,"joined":true}"#;
        let Cursor { after, joined, joined_at, .. } = serde_json::from_str(saved).unwrap();
        assert_eq!((after, joined, joined_at), (9, true, 0));
    }

    #[test]
    fn an_id_settles_only_after_a_whole_heartbeat() {
        let mut settling = Settling::default();
        settling.see(9);
        settling.see(7);
        assert_eq!(settling.heartbeat(), 0);
        settling.see(12);
        assert_eq!([settling.heartbeat(), settling.heartbeat()], [9, 12]);
    }
}

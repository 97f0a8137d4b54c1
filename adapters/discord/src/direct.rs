//! Discord lists no direct chats, so each person's is opened ahead of their first message.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use baton_api::Id;
use tokio::task::JoinSet;

use crate::bot::{Bot, now};
use crate::cursor::{Cursor, Place, id_at};
use crate::failure::patiently;

/// The id up to which the direct chats of everyone served have a cursor.
const KEY: &str = "direct/";
/// Discord blocks a bot that opens many direct chats quickly, so those after this many are spaced out.
const BURST: usize = 25;
const GAP: Duration = Duration::from_secs(1);

/// Saved before connecting, so that a first session which ends before it has opened the direct chats loses nothing.
pub(crate) async fn mark_first_start(bot: &Bot) {
    if bot.recall::<u64>(KEY).await.is_none() {
        bot.save(KEY, &id_at(now())).await;
    }
}

/// One session's work of opening them, one at a time.
#[derive(Default)]
pub(crate) struct Opener {
    users: VecDeque<i64>,
    begun: usize,
    /// The id of the moment of connecting.
    connected: u64,
    /// Someone added since the last session may have written after this id, while there was none.
    read_until: u64,
    current: JoinSet<Option<Cursor>>,
}

impl Opener {
    pub async fn start(bot: &Arc<Bot>, users: VecDeque<i64>) -> Opener {
        let connected = id_at(now());
        let read_until = bot.recall(KEY).await.unwrap_or(connected);
        let mut opener = Opener { users, connected, read_until, ..Opener::default() };
        opener.proceed(bot).await;
        opener
    }

    /// How far a chat that has no cursor was read, unless all have been opened.
    pub fn unread_after(&self) -> Option<u64> {
        (!self.current.is_empty()).then_some(self.read_until)
    }

    /// The next chat, or `None` if Discord refused it. Save its cursor, then call [`Opener::proceed`].
    pub async fn opened(&mut self) -> Option<Cursor> {
        match self.current.join_next().await {
            Some(opened) => opened.ok().flatten(),
            None => std::future::pending().await,
        }
    }

    pub async fn proceed(&mut self, bot: &Arc<Bot>) {
        let Some(user) = self.users.pop_front() else {
            return bot.save(KEY, &self.connected).await;
        };
        self.begun += 1;
        let pause = if self.begun > BURST { GAP } else { Duration::ZERO };
        self.current.spawn(open(bot.clone(), user, self.read_until, pause));
    }
}

async fn open(bot: Arc<Bot>, user: i64, read_until: u64, pause: Duration) -> Option<Cursor> {
    tokio::time::sleep(pause).await;
    let account = Id::from(user);
    let channel = patiently("open a direct chat", || bot.rest.direct_channel(&account)).await.ok()?;
    Some(Cursor::new(channel.id, Place::Direct { user }, channel.latest().min(read_until)))
}

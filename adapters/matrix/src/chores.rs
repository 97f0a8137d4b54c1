//! Joining and leaving rooms, and saying that one is encrypted. Each chore is saved until it is done,
//! and they run beside the sync, since a join over federation can be slow.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::{Duration, SystemTime};

use baton_api::{NotStored, http};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::api::Failure;
use crate::bot::Bot;
use crate::room::Room;
use crate::{direct, send};

const PREFIX: &str = "chore/";
/// The host does not announce a new pairing code or a change to `[users]`.
const LOOK_EVERY: Duration = Duration::from_secs(1);
const MAX_INVITATIONS: usize = 100;
/// For so long after it came, a stranger's invitation may be meant for pairing.
const FRESH_FOR: Duration = Duration::from_hours(1);
const ENCRYPTED: &str = "This room is encrypted. Baton cannot read encrypted messages, so it leaves.";

#[derive(Serialize, Deserialize)]
pub struct Chore {
    pub room: String,
    pub task: Task,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    Join {
        inviter: String,
        is_direct: bool,
        seen: SystemTime,
    },
    /// `person` invited the bot, or turned encryption on.
    ExplainEncryption {
        person: String,
    },
    LeaveUnlessServed,
}

impl Chore {
    fn key(&self) -> String {
        let task = match self.task {
            Task::Join { .. } => "join",
            Task::ExplainEncryption { .. } => "explain",
            Task::LeaveUnlessServed => "leave",
        };
        format!("{PREFIX}{task}/{}", self.room)
    }

    fn is_due(&self, bot: &Bot) -> bool {
        match &self.task {
            Task::Join { inviter, is_direct, seen } => {
                let is_fresh = seen.elapsed().unwrap_or_default() < FRESH_FOR;
                bot.serves(inviter) || (*is_direct && is_fresh && bot.host.is_pairing())
            }
            Task::ExplainEncryption { .. } => true,
            Task::LeaveUnlessServed => !bot.host.is_pairing(),
        }
    }
}

pub async fn add(bot: &Bot, room: &str, task: Task) -> Result<(), NotStored> {
    let chore = Chore { room: room.into(), task };
    bot.store.save(&chore.key(), &chore).await?;
    bot.new_chore.notify_one();
    Ok(())
}

/// For a room that the bot is out of, or whose invitation was withdrawn.
pub async fn cancel(bot: &Bot, room: &str) -> Result<(), NotStored> {
    for chore in all(bot)?.iter().filter(|chore| chore.room == room) {
        bot.store.forget(&chore.key()).await?;
    }
    Ok(())
}

fn all(bot: &Bot) -> Result<Vec<Chore>, NotStored> {
    Ok(bot.store.recall_all(PREFIX)?.into_values().collect())
}

pub async fn run(bot: &Bot) -> Infallible {
    // For each chore that has failed: how often, and when to try again.
    let mut retries = HashMap::<String, (u32, Instant)>::new();
    loop {
        let Ok(chores) = all(bot) else {
            sleep(LOOK_EVERY).await;
            continue;
        };
        retries.retain(|key, _| chores.iter().any(|chore| chore.key() == *key));
        let (due, waiting): (Vec<_>, Vec<_>) = chores.iter().partition(|chore| chore.is_due(bot));
        for chore in due {
            let (failures, at) = retries.entry(chore.key()).or_insert((0, Instant::now()));
            if *at <= Instant::now()
                && let Err(failure) = finish(bot, chore).await
            {
                tracing::warn!(room = chore.room, "Matrix: {failure}");
                *at = Instant::now() + http::backoff(*failures).max(failure.wait());
                *failures += 1;
            }
        }
        for chore in surplus(waiting) {
            bot.store.forget(&chore.key()).await.ok();
        }
        tokio::select! {
            () = bot.new_chore.notified() => {}
            () = sleep(LOOK_EVERY), if !chores.is_empty() => {}
        }
    }
}

/// The invitations that are older than the newest [`MAX_INVITATIONS`].
fn surplus(mut waiting: Vec<&Chore>) -> Vec<&Chore> {
    let seen = |chore: &Chore| if let Task::Join { seen, .. } = chore.task { Some(seen) } else { None };
    waiting.retain(|chore| seen(chore).is_some());
    waiting.sort_by_key(|chore| seen(chore));
    waiting.truncate(waiting.len().saturating_sub(MAX_INVITATIONS));
    waiting
}

async fn finish(bot: &Bot, chore: &Chore) -> Result<(), Failure> {
    let outcome = match &chore.task {
        Task::Join { inviter, .. } => join(bot, &chore.room, inviter).await,
        Task::ExplainEncryption { person } => explain_encryption(bot, &chore.room, person).await,
        Task::LeaveUnlessServed => leave_unless_served(bot, &chore.room).await,
    };
    match outcome {
        Ok(()) => {}
        Err(failure) if failure.is_transient() => return Err(failure),
        Err(failure) => tracing::warn!(room = chore.room, "Matrix: {failure}; this is not tried again"),
    }
    Ok(bot.store.forget(&chore.key()).await?)
}

async fn join(bot: &Bot, room: &str, inviter: &str) -> Result<(), Failure> {
    if !bot.serves(inviter) {
        add(bot, room, Task::LeaveUnlessServed).await?;
    }
    bot.api.post(&["rooms", room, "join"], &json!({})).await.map(drop)
}

async fn leave_unless_served(bot: &Bot, id: &str) -> Result<(), Failure> {
    if let Some(room) = Room::fetch(&bot.api, id).await?
        && room.has(&bot.me)
        && !room.others(&bot.me).any(|account| bot.serves(account))
    {
        bot.api.post(&["rooms", id, "leave"], &json!({})).await?;
    }
    Ok(())
}

/// The bot leaves, or its jobs would go on writing in the clear where nobody can stop them.
/// Doing this again repeats nothing: the direct room is found, and the transaction is the same.
async fn explain_encryption(bot: &Bot, room: &str, person: &str) -> Result<(), Failure> {
    // A crash may have come between the leaving and its record.
    if !Room::fetch(&bot.api, room).await?.is_some_and(|room| room.has(&bot.me)) {
        return Ok(());
    }
    let text = match offer_room(bot, person).await {
        Ok(Some(offered)) => format!(
            "{ENCRYPTED} {person} can write in this direct chat, which is not encrypted: \
             https://matrix.to/#/{offered}\nFor a group, create a room with encryption off and invite Baton."
        ),
        Ok(None) => format!("{ENCRYPTED} Create a room with encryption off, and invite Baton."),
        Err(failure) if failure.is_transient() => return Err(failure),
        Err(failure) => format!("{ENCRYPTED} No other room could be opened: {failure}."),
    };
    match send::encryption_notice(&bot.api, room, &text).await {
        Err(failure) if failure.is_transient() => Err(failure),
        _ => bot.api.post(&["rooms", room, "leave"], &json!({})).await.map(drop),
    }
}

async fn offer_room(bot: &Bot, person: &str) -> Result<Option<String>, Failure> {
    let is_served = bot.serves(person);
    if !is_served && !bot.host.is_pairing() {
        return Ok(None);
    }
    let room = direct::room(bot, person).await?;
    if !is_served {
        add(bot, &room, Task::LeaveUnlessServed).await?;
    }
    Ok(Some(room))
}

//! The threads of groups that the bot has written in, where it needs no mention.

use std::time::SystemTime;

use baton_api::NotStored;

use crate::bot::Bot;
use crate::event::Event;

const PREFIX: &str = "thread/";
const MAX_KEPT: usize = 200;

/// A homeserver says which threads the bot has written in, but Synapse caches a "no" past the bot's
/// first message there. So the newest are saved too.
pub fn is_followed(bot: &Bot, id: &str, root: Option<&Event>) -> Result<bool, NotStored> {
    let has_written = root.is_some_and(|root| {
        root.sender == bot.me || root.unsigned["m.relations"]["m.thread"]["current_user_participated"] == true
    });
    Ok(!bot.mention_only && (has_written || is_saved(bot, id)?))
}

fn is_saved(bot: &Bot, root: &str) -> Result<bool, NotStored> {
    Ok(bot.store.recall::<SystemTime>(&format!("{PREFIX}{root}"))?.is_some())
}

pub async fn follow(bot: &Bot, root: &str) -> Result<(), NotStored> {
    if is_saved(bot, root)? {
        return Ok(());
    }
    let mut saved = Vec::from_iter(bot.store.recall_all::<SystemTime>(PREFIX)?);
    saved.sort_by_key(|(_, since)| *since);
    for (old, _) in saved.iter().rev().skip(MAX_KEPT - 1) {
        bot.store.forget(&format!("{PREFIX}{old}")).await?;
    }
    bot.store.save(&format!("{PREFIX}{root}"), &SystemTime::now()).await
}

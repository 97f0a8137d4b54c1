//! Messages that join a running turn between its tool calls.

use std::sync::Arc;

use anyhow::Result;

use crate::config::Config;
use crate::domain::{Body, Time, UserMessage, Work};
use crate::log::TurnLog;
use crate::store::{Db, Turn};

/// Adds the waiting messages that may steer the turn to the log. Their rows stay in the inbox, and
/// end when it does.
pub async fn take(log: &TurnLog, config: Arc<Config>) -> Result<bool> {
    if log.store.read(|db| db.queue_length(&log.turn.session))? < 2 {
        return Ok(false);
    }
    let take = move |db: &Db, turn: &Turn| {
        let queue = db.queue(&turn.session)?;
        let steering = steering(turn, &queue);
        for (waiting, text) in &steering {
            let stamp = Some(super::stamp(db, &config, waiting)?);
            let message = Body::User(UserMessage { steers: true, stamp, ..waiting.request.message(*text) });
            db.append_in(
                &turn.session,
                Some(turn.id),
                &waiting.request.source.label(),
                message,
                Time::now(),
            )?;
            db.mark_logged(waiting.id)?;
        }
        Ok(!steering.is_empty())
    };
    log.write(take).await
}

/// Only the turn's own person steers it, since it has their rights, and never past anything of
/// theirs that has to wait.
fn steering<'a>(turn: &Turn, queue: &'a [Turn]) -> Vec<(&'a Turn, &'a str)> {
    let theirs =
        queue.iter().filter(|other| other.id != turn.id && other.request.person == turn.request.person);
    let is_batons = |work: &Work| work.is_chore() || *work == Work::ProcessEnded;
    let waiting = theirs.filter(|other| !other.logged && !is_batons(&other.request.work));
    let ready = waiting.take_while(|other| !other.is_stopped());
    ready.map_while(|other| Some((other, other.request.work.plain_text()?))).collect()
}

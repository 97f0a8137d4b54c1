//! Messages that join a running turn between its tool calls.

use anyhow::Result;

use crate::domain::{Body, Time, Work};
use crate::store::{Db, Store, Turn};

/// Adds the waiting messages that may steer `turn` to the log. Their rows stay in the inbox, and
/// end when it does.
pub async fn take(store: &Store, turn: &Turn) -> Result<bool> {
    if store.read(|db| db.queue_length(&turn.session))? < 2 {
        return Ok(false);
    }
    let turn = turn.clone();
    let take = move |db: &Db| {
        let queue = db.queue(&turn.session)?;
        let steering = steering(&turn, &queue, Time::now());
        for (waiting, text) in &steering {
            let source = &waiting.request.source;
            let (person, speaker) = (waiting.request.person.clone(), source.speaker());
            let body =
                Body::User { person, speaker, text: text.to_string(), images: Vec::new(), steers: true };
            db.append(&turn.session, &source.label(), body)?;
            db.mark_logged(waiting.id)?;
        }
        Ok(!steering.is_empty())
    };
    store.write_lazily_retrying(take).await
}

/// Only the turn's own person steers it, since it has their rights, and never past anything of
/// theirs that has to wait.
fn steering<'a>(turn: &Turn, queue: &'a [Turn], now: Time) -> Vec<(&'a Turn, &'a str)> {
    let theirs =
        queue.iter().filter(|other| other.id != turn.id && other.request.person == turn.request.person);
    let waiting = theirs.filter(|other| !other.logged && !matches!(other.request.work, Work::Note { .. }));
    let plain_text = |other: &'a Turn| match &other.request.work {
        Work::Message { text, attachments, files } if attachments.is_empty() && files.is_empty() => {
            (other.held_until <= now && !other.stopped).then_some((other, text.as_str()))
        }
        _ => None,
    };
    waiting.map_while(plain_text).collect()
}

//! A `!command` runs outside the sandbox, so a lender takes the server's word for one only if it was typed here.
//! The note of that is in the store, since another lender on this machine may get the call.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Lender;
use crate::domain::{Moment, RunnerId, SessionId, random_hex};
use crate::store::{Db, blob_hash};

const PREFIX: &str = "typed:";
/// It may be queued behind a turn.
const HOLDS_FOR: Duration = Duration::from_mins(30);

/// It holds once, in its session, while its terminal is open.
#[derive(Serialize, Deserialize)]
struct Note {
    digest: String,
    terminal: RunnerId,
    at: Moment,
}

fn digest(session: &SessionId, script: &str) -> String {
    blob_hash(format!("{session} {}", script.trim()).as_bytes())
}

impl Lender {
    pub async fn note_typed(&self, session: &SessionId, script: &str) -> Result<()> {
        let note = Note { digest: digest(session, script), terminal: self.store.me(), at: Moment::now() };
        let (key, note) = (format!("{PREFIX}{}", random_hex(16)), serde_json::to_string(&note)?);
        self.store.write_lazily(move |db| db.set_fact(&key, Some(&note))).await
    }

    /// Uses the note up.
    pub(super) async fn was_typed(&self, session: &SessionId, script: &str) -> Result<bool> {
        let wanted = digest(session, script);
        let take = move |db: &Db| {
            for (key, note) in db.facts_under(PREFIX)? {
                let Note { digest, terminal, at } = serde_json::from_str(&note)?;
                let holds = db.is_alive(terminal) && at.elapsed() < HOLDS_FOR;
                if !holds || digest == wanted {
                    db.set_fact(&key, None)?;
                }
                if holds && digest == wanted {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        self.store.write_lazily(take).await
    }
}

//! What checkpoints need to know of the conversation, which may be on another machine.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::domain::{Body, SessionId, TurnId, Work};
use crate::store::Db;
use crate::words;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TurnFacts {
    /// What the turn was asked to do.
    pub label: String,
    /// The model has been asked something in this session.
    pub has_history: bool,
    /// The turn in which it last was.
    pub latest_turn: Option<TurnId>,
}

impl TurnFacts {
    pub fn read(db: &Db, session: &SessionId, turn: TurnId) -> Result<TurnFacts> {
        let latest = db.latest(session, Body::starts_turn)?;
        Ok(TurnFacts {
            label: label(db, session, turn)?,
            has_history: latest.is_some(),
            latest_turn: latest.and_then(|entry| entry.turn),
        })
    }
}

fn label(db: &Db, session: &SessionId, turn: TurnId) -> Result<String> {
    let text = if db.turn(turn)?.is_some_and(|turn| turn.request.work == Work::Goal) {
        db.goal(session)?.map(|goal| format!("/goal {}", goal.text))
    } else {
        match db.latest_request(session)?.as_ref().and_then(|request| request.own_words()) {
            Some(words) => Some(words.to_owned()),
            None => db.session(session)?.title,
        }
    };
    Ok(words::one_line(&text.unwrap_or_default(), 60))
}

/// Tells the model of something that happened to its files.
pub fn add_note(db: &Db, session: &SessionId, text: String) -> Result<()> {
    db.append(session, &db.session(session)?.origin, Body::Note { text })
}

//! Putting work in a session's inbox, within the limits, and taking it out again.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use baton_api::{Attachment, Event, TurnOutcome};

use crate::config::Config;
use crate::domain::{Body, Request, SessionId, TurnId, Work};
use crate::misuse::misuse;
use crate::store::{Db, Turn};
use crate::words;

/// What a person sent, from any surface.
#[derive(Default)]
pub struct Content {
    pub text: String,
    pub quote: Option<String>,
    pub attachments: Vec<Attachment>,
    pub files: Vec<PathBuf>,
    /// Paragraphs for the model alone.
    pub context: Vec<String>,
}

impl Content {
    pub fn check_size(&self, config: &Config) -> Result<()> {
        check_size(config, self.text.len() + self.quote.as_ref().map_or(0, String::len))
    }

    /// The quote as a Markdown block.
    pub fn quoted(&self) -> Option<String> {
        self.quote.as_ref().map(|quote| words::quoted(quote.trim()))
    }

    pub fn into_message(self) -> Result<Work> {
        let text = match self.quoted() {
            Some(quote) => format!("{quote}\n\n{}", self.text).trim_end().to_owned(),
            None => self.text,
        };
        if text.trim().is_empty() && self.attachments.is_empty() {
            return Err(misuse!("The message is empty. Write something, or see /help."));
        }
        Ok(Work::Message { text, attachments: self.attachments, files: self.files, context: self.context })
    }
}

pub fn check_size(config: &Config, bytes: usize) -> Result<()> {
    let limit = config.limits.message_bytes;
    if bytes > limit {
        let limit = words::count(limit as u64, "byte");
        return Err(misuse!(
            "The message is over the limit of {limit}. Send less of it, or raise `limits.message_bytes`."
        ));
    }
    Ok(())
}

pub struct Queued {
    pub turn: TurnId,
    /// The number of turns that it waits for.
    pub ahead: u64,
}

impl Queued {
    pub fn notice(&self, db: &Db, session: &SessionId) -> Result<Option<String>> {
        if self.ahead == 0 {
            return Ok(None);
        }
        let advice = match db.open_approval_in(session)? {
            Some(_) => "The one that is running waits for the owner's /approve or /deny.",
            None => "/stop ends the one that is running.",
        };
        Ok(Some(format!("Queued behind {}. {advice}", words::count(self.ahead, "turn"))))
    }
}

pub fn add(db: &Db, config: &Config, session: &SessionId, request: &Request) -> Result<Queued> {
    if let Some(parent) = db.session(session)?.parent() {
        ensure!(
            db.front(parent)?.is_none(),
            "This is a subagent's session, and it may still be at work. Send this again when its parent's turn has ended."
        );
    }
    let (ahead, limits) = (db.queue_length(session)?, &config.limits);
    ensure!(
        ahead < limits.queue_length,
        "This session already has {} waiting (`limits.queue_length`). Send this one again when they are answered.",
        words::count(ahead, "message")
    );
    let most = limits.concurrent_turns.get() as u64;
    ensure!(
        // Rows are counted far faster than sessions.
        ahead > 0 || db.inbox_length()? < most || db.busy_session_count()? < most,
        "Baton is running {} at once already (`limits.concurrent_turns`). Send this again in a moment.",
        words::count(most, "turn")
    );
    Ok(Queued { turn: db.enqueue(session, request)?, ahead })
}

/// Takes back a turn that has done nothing yet, so that its message can be queued anew. `false` if it
/// is too late for that.
pub fn withdraw(db: &Db, turn: &Turn) -> Result<bool> {
    if !turn.has_begun() {
        return db.finish(turn).map(|()| true);
    }
    // Speech would be transcribed, paid for and shown a second time.
    let is_message = matches!(turn.request.work, Work::Message { .. }) && !turn.request.work.is_spoken();
    // Queued anew, it would be answered after those that came later.
    if !is_message || turn.is_stopped() || turn.handoff.is_some() || db.queue_length(&turn.session)? > 1 {
        return Ok(false);
    }
    if turn.logged {
        match db.latest(&turn.session, |_| true)? {
            Some(head) if head.turn == Some(turn.id) && head.body.starts_turn() => {
                if head.parent.is_none() {
                    db.clear_title(&turn.session)?;
                }
                db.move_head(&turn.session, head.parent)?
            }
            _ => return Ok(false),
        }
    }
    db.finish(turn)?;
    db.append_to(turn, Body::shown(Event::TurnEnded { outcome: TurnOutcome::Stopped, next: None }))?;
    Ok(true)
}

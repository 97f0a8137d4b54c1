//! Putting work in a session's inbox, within the limits.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use baton_api::Attachment;

use crate::config::Config;
use crate::domain::{Address, Moment, Person, Request, SessionId, Source, TurnId, Work};
use crate::misuse::misuse;
use crate::store::{Db, Turn, Wake};
use crate::words;

/// What a person sent, from any surface.
#[derive(Default)]
pub struct Content {
    pub text: String,
    pub quote: Option<String>,
    pub attachments: Vec<Attachment>,
    pub files: Vec<PathBuf>,
    /// The sender's next message joins this one if it comes within this time.
    pub more_within: Option<Duration>,
}

impl Content {
    pub fn check_size(&self, config: &Config) -> Result<()> {
        check_size(config, self.text.len() + self.quote.as_ref().map_or(0, String::len))
    }

    /// The quote as a Markdown block.
    pub fn quoted(&self) -> Option<String> {
        self.quote.as_ref().map(|quote| words::quoted(quote.trim()))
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

/// Queues a message, or adds it to the piece that came just before it.
pub fn add_message(
    db: &Db,
    config: &Config,
    session: &SessionId,
    person: &Person,
    source: &Source,
    content: Content,
) -> Result<Queued> {
    let text = match content.quoted() {
        Some(quote) => format!("{quote}\n\n{}", content.text).trim_end().to_owned(),
        None => content.text,
    };
    let Content { attachments, files, more_within, .. } = content;
    let held_until = Moment::now() + more_within.unwrap_or_default();
    if let Some(chat) = source.chat()
        && let Some(held) = held_piece(db, chat, person)?
    {
        return join(db, config, held, &text, attachments, held_until);
    }
    if text.trim().is_empty() && attachments.is_empty() {
        return Err(misuse!("The message is empty. Write something, or see /help."));
    }
    let request = Request {
        person: person.clone(),
        source: source.clone(),
        work: Work::Message { text, attachments, files },
    };
    let queued = add(db, config, session, &request)?;
    if more_within.is_some() {
        db.hold(queued.turn, &request, held_until)?;
    }
    Ok(queued)
}

pub fn add(db: &Db, config: &Config, session: &SessionId, request: &Request) -> Result<Queued> {
    db.session(session)?;
    let (ahead, limits) = (db.queue_length(session)?, &config.limits);
    ensure!(
        ahead < limits.queue_length,
        "This session already has {} waiting (`limits.queue_length`). Send this one again when they are answered.",
        words::count(ahead, "message")
    );
    ensure!(
        ahead > 0 || db.busy_session_count()? < limits.concurrent_turns.get() as u64,
        "Baton is running {} at once already (`limits.concurrent_turns`). Send this again in a moment.",
        words::count(limits.concurrent_turns.get() as u64, "turn")
    );
    Ok(Queued { turn: db.enqueue(session, request)?, ahead })
}

/// The start of a split paste or an album that this person is still sending.
pub fn held_piece(db: &Db, chat: &Address, person: &Person) -> Result<Option<Turn>> {
    let Some(session) = db.chat(chat)?.session else { return Ok(None) };
    let theirs = |turn: &Turn| turn.request.person == *person && turn.request.source.chat() == Some(chat);
    Ok(db.held(&session)?.into_iter().rfind(theirs))
}

fn join(
    db: &Db,
    config: &Config,
    mut held: Turn,
    piece: &str,
    more: Vec<Attachment>,
    until: Moment,
) -> Result<Queued> {
    if let Work::Message { text, attachments, .. } = &mut held.request.work {
        if !text.is_empty() && !piece.is_empty() {
            text.push('\n');
        }
        text.push_str(piece);
        attachments.extend(more);
        check_size(config, text.len())?;
    }
    db.hold(held.id, &held.request, until)?;
    db.wake(Wake::Session(held.session));
    Ok(Queued { turn: held.id, ahead: 0 })
}

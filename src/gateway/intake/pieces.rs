//! Joining the pieces of a message. One that may be unfinished is held for a moment. Any other is
//! queued at once, and taken back if a piece follows before its turn has done anything.

use std::time::Duration;

use anyhow::Result;
use baton_api::Input;
use baton_api::commands::{Command, command_in};

use super::{Intake, serve};
use crate::commands;
use crate::domain::{Address, ChatMessage, Moment, Person, Request, Work};
use crate::session::queue;
use crate::store::{Db, StoredMessage};

/// A command such as `/goal` cannot be taken back, so it waits this long for forwards. So does a bare mention.
const FORWARDS_WAIT: Duration = Duration::from_secs(1);
/// A comment, and as many messages as Telegram forwards at once.
const MAX_PIECES: usize = 101;

/// The message that an input is another piece of, or an edit of.
pub fn message_of(db: &Db, chat: &Address, person: &Person, input: &Input) -> Result<Option<StoredMessage>> {
    if input.edited_at.is_some() {
        return db.message_with_piece(chat, person, &input.id);
    }
    let earlier = match (db.held_message(chat, person)?, &input.continues) {
        (Some(held), _) if held.message.is_unfinished => Some(held),
        (_, Some(id)) => db.message_with_piece(chat, person, id)?,
        (_, None) => None,
    };
    Ok(earlier.filter(|StoredMessage { message, .. }| {
        // Words to others can be the rest of a paste, but are no comment on a forward.
        let is_chatter = input.overheard && !input.text.is_empty() && input.attachments.is_empty();
        let ends_in_text =
            message.pieces.last().is_some_and(|last| !last.text.is_empty() && last.attachments.is_empty());
        message.pieces.len() < MAX_PIECES
            && joins(&message.text(), &input.text)
            && (ends_in_text || !is_chatter)
    }))
}

/// Whether nothing has been done about a message yet.
pub fn is_waiting(db: &Db, stored: &StoredMessage) -> Result<bool> {
    let turn = stored.turn.map(|turn| db.turn(turn)).transpose()?.flatten();
    Ok(stored.session.is_none() || turn.is_some_and(|turn| !turn.has_begun()))
}

/// Whether `next` can be a piece of a message that reads `text` so far. Forwards and files have no text.
fn joins(text: &str, next: &str) -> bool {
    match (text, next) {
        ("", own) | (own, "") => commands::takes_material(own),
        // The rest of a paste may start like a command, but `/stop` must not be taken for one.
        _ => command_in(next).is_none() || next.contains('\n'),
    }
}

/// How long to hold a message whose last piece is `input`.
fn wait_for_more(message: &ChatMessage, input: &Input) -> Option<Duration> {
    let text = message.text();
    let may_get_forwards = match command_in(&text) {
        None => false,
        Some(Command::Ask) => serve::is_bare_mention(message),
        Some(_) => commands::takes_material(&text),
    };
    input.more_within.or(may_get_forwards.then_some(FORWARDS_WAIT))
}

impl Intake<'_> {
    pub(super) fn take_piece(
        &mut self,
        earlier: Option<StoredMessage>,
        piece: ChatMessage,
        input: &Input,
    ) -> Result<()> {
        if let Some(earlier) = earlier {
            let whole = self.joined(earlier.message.clone(), &piece);
            if self.replace(&earlier, whole, input)? {
                return Ok(());
            }
        }
        self.hold_or_serve(piece, input)
    }

    fn joined(&self, mut message: ChatMessage, next: &ChatMessage) -> ChatMessage {
        if message.text().is_empty() && !next.text().is_empty() {
            message.source = next.source.clone();
        }
        // One that is over the limit is refused as a whole, once its last piece has come.
        if message.bytes() <= self.settings.current().limits.message_bytes {
            message.pieces.extend(next.pieces.clone());
        }
        ChatMessage { is_unfinished: next.is_unfinished, ..message }
    }

    /// Puts a new version in a message's place. `false` if its turn has gone too far.
    pub(super) fn replace(&mut self, old: &StoredMessage, new: ChatMessage, input: &Input) -> Result<bool> {
        let db = self.db;
        if old.session.is_some() {
            let Some(turn) = old.turn.map(|turn| db.turn(turn)).transpose()?.flatten() else {
                return Ok(false);
            };
            if !turn.has_begun()
                && let Some(work) = self.as_work(&new)
            {
                db.replace_request(turn.id, &Request { work, ..turn.request })?;
                return db.rewrite_message(old.id, &new).map(|()| true);
            }
            if db.chat(&new.chat)?.session != old.session || !queue::withdraw(db, &turn)? {
                return Ok(false);
            }
        }
        db.forget_message(old.id)?;
        self.hold_or_serve(new, input).map(|()| true)
    }

    /// `None` for a command, and for a message that would be refused.
    fn as_work(&self, message: &ChatMessage) -> Option<Work> {
        let mut content = serve::content(message);
        content.check_size(&self.settings.current()).ok()?;
        content.text = commands::as_message(&content.text)?.to_owned();
        content.into_message().ok()
    }

    fn hold_or_serve(&mut self, message: ChatMessage, input: &Input) -> Result<()> {
        if let Some(held) = self.db.held_message(&message.chat, &message.person)? {
            self.db.forget_message(held.id)?;
            self.serve(held.message)?;
        }
        match wait_for_more(&message, input) {
            Some(wait) => self.db.hold_message(&message, Moment::now() + wait),
            None => self.serve(message),
        }
    }

    /// Serves the messages for which no more pieces have come.
    pub fn release_due(&mut self) -> Result<()> {
        for StoredMessage { id, message, .. } in self.db.messages_due()? {
            self.db.forget_message(id)?;
            self.isolated(|intake| intake.serve(message))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_piece_joins_only_what_has_a_use_for_it() {
        for (text, next, expected) in [
            ("is this true?", "", true),
            ("", "is this true?", true),
            ("/goal check this", "", true),
            ("", "/cron add news daily | sum this up", true),
            ("/goal pause", "", false),
            ("/new", "", false),
            ("", "/stop", false),
            ("/deny a long reason", "and its end", true),
            ("a long paste", "/stop", false),
            ("a long paste", "/reset is a route\nof the server", true),
        ] {
            assert_eq!(joins(text, next), expected, "{text:?} and {next:?}");
        }
    }
}

//! A message that its sender has edited. The new version takes its place while that can be done,
//! and is otherwise offered for an answer of its own.

use anyhow::Result;
use baton_api::commands::{self as table, Command, Line};
use baton_api::{Button, Input};

use super::{Intake, tell};
use crate::commands::{self, Caller};
use crate::domain::{Body, ChatMessage};
use crate::misuse::misuse;
use crate::store::{Db, EditOffer, OutboundMessage, StoredMessage};

/// After `/retry`, with the number of an offer.
const FLAG: &str = "--edit";
const FOR_THE_MODEL: &str =
    "[The sender edited an earlier message, or a piece of one, to read as above. Go by this version.]";

/// Stands for what an input says. A file's address is left out, since platforms renew it.
pub fn digest(input: &Input) -> i64 {
    let files: Vec<_> = input.attachments.iter().map(|file| (&file.name, file.size)).collect();
    let hash = blake3::hash(serde_json::json!([input.text, files]).to_string().as_bytes());
    i64::from_le_bytes(std::array::from_fn(|at| hash.as_bytes()[at]))
}

impl Intake<'_> {
    pub(super) fn take_edit(
        &mut self,
        earlier: Option<StoredMessage>,
        edit: ChatMessage,
        input: &Input,
    ) -> Result<()> {
        let (db, mut edited) = (self.db, edit.clone());
        let (mut session, mut turn) = (None, None);
        if let Some(earlier) = earlier {
            edited = earlier.message.clone();
            for piece in &edit.pieces {
                edited
                    .pieces
                    .iter_mut()
                    .filter(|old| old.id == piece.id)
                    .for_each(|old| *old = piece.clone());
            }
            if self.replace(&earlier, edited.clone(), input)? {
                return Ok(());
            }
            db.rewrite_message(earlier.id, &edited)?;
            (session, turn) = (earlier.session, earlier.turn);
        }
        if input.overheard && edited.pieces.len() == 1 {
            return Ok(());
        }
        let (text, label) = match commands::as_message(&edited.text()) {
            Some(_) => (
                "Baton had already begun on that message when you edited it. To have the new text answered",
                "Answer the edit",
            ),
            None => ("An edited command does not run by itself. To run it as it reads now", "Run it"),
        };
        let ChatMessage { chat, person, pieces, .. } = edited;
        let current = db.session_of_chat(&chat, &person)?;
        let session = session.unwrap_or(current.clone());
        let go_back = match session == current {
            true => String::new(),
            false => format!(" It belongs to another session, so go back with `/resume {session}` first."),
        };
        let command =
            format!("/retry {FLAG} {}", db.offer_edit(&chat, &person, &EditOffer { session, pieces, turn })?);
        let offer = OutboundMessage::markdown(format!("{text}, use the button.{go_back}"));
        tell(db, &chat, &input.id, OutboundMessage { buttons: vec![Button::new(label, command)], ..offer })
    }
}

/// If a message is a `/retry` that accepts an offer, turns it into the edited message.
pub fn accept_offer(db: &Db, caller: &Caller, message: &mut ChatMessage) -> Result<()> {
    let text = message.text();
    let argument = match table::parse(&text) {
        Line::Command(spec, argument) if spec.command == Command::Retry => argument,
        _ => return Ok(()),
    };
    let offer = db.offered_edit(&message.chat, &message.person)?;
    let offer = offer.filter(|(_, offer)| offer.session == caller.session);
    let accepted = match argument.strip_prefix(FLAG) {
        Some(number) => Some(offer.filter(|(id, _)| id.to_string() == number.trim()).ok_or_else(|| {
            misuse!("That offer is used up, out of date, or for another person or session. Send the text as a new message.")
        })?),
        // A bare `/retry` is about the last turn, and nobody wants that answered as it read before.
        None => {
            let last = db.latest(&caller.session, Body::starts_turn)?.and_then(|entry| entry.turn);
            offer.filter(|(_, offer)| argument.is_empty() && last.is_some() && offer.turn == last)
        }
    };
    let Some((_, offer)) = accepted else { return Ok(()) };
    message.pieces = offer.pieces;
    message.context.extend(commands::as_message(&message.text()).map(|_| FOR_THE_MODEL.into()));
    db.forget_edit_offer(&message.chat, &message.person)
}

//! A message that its sender has edited. The new version takes its place while that can be done,
//! and is otherwise offered for an answer of its own.

use anyhow::Result;
use baton_api::commands::{self as table, Command, Line};
use baton_api::{Button, Input};

use super::{Intake, tell};
use crate::commands::{self, Caller};
use crate::domain::ChatMessage;
use crate::misuse::misuse;
use crate::store::{Db, OutboundMessage, StoredMessage};

/// After `/retry`, with the number of an offer.
const FLAG: &str = "--edit";
const FOR_THE_MODEL: &str = "[The sender edited an earlier message to read as above. Go by this version.]";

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
        let ChatMessage { chat, person, pieces, .. } = edit;
        let [piece] = &pieces[..] else { return Ok(()) };
        if let Some(earlier) = earlier {
            let mut edited = earlier.message.clone();
            edited.pieces.iter_mut().filter(|old| old.id == piece.id).for_each(|old| *old = piece.clone());
            if self.replace(&earlier, edited, input)? {
                return Ok(());
            }
        }
        let offer = self.db.offer_edit(&self.db.session_of_chat(&chat, &person)?, &chat, &person, piece)?;
        let (text, label) = match commands::as_message(&piece.text) {
            Some(_) => (
                "That message was already taken up when you edited it. /retry answers it as it reads now.",
                "Answer the edit",
            ),
            None => ("An edited command does not run by itself. /retry runs it as it reads now.", "Run it"),
        };
        let buttons = vec![Button::new(label, format!("/retry {FLAG} {offer}"))];
        tell(self.db, &chat, &piece.id, OutboundMessage { buttons, ..OutboundMessage::markdown(text) })
    }
}

/// If a message is a `/retry` that accepts an offer, turns it into the edited message.
pub fn accept_offer(db: &Db, caller: &Caller, message: &mut ChatMessage) -> Result<()> {
    let text = message.text();
    let Line::Command(spec, argument) = table::parse(&text) else { return Ok(()) };
    let number = argument.strip_prefix(FLAG).map(str::trim);
    if spec.command != Command::Retry || (number.is_none() && !argument.is_empty()) {
        return Ok(());
    }
    match db.offered_edit(&caller.session, &message.chat, &message.person)? {
        Some((id, piece)) if number.is_none_or(|number| number == id.to_string()) => {
            message.context.extend(commands::as_message(&piece.text).map(|_| FOR_THE_MODEL.into()));
            message.pieces = vec![piece];
            db.forget_edit_offer(&message.chat, &message.person)
        }
        _ if number.is_some() => Err(misuse!(
            "That offer is used up, out of date or someone else's. Send the text as a new message."
        )),
        _ => Ok(()),
    }
}

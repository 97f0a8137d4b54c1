//! Running or queueing a whole message, and what its chat is told at once.

use anyhow::Result;
use baton_api::commands::{Command, command_in};

use super::{Intake, edits, talk, tell};
use crate::commands::{self, Caller, FollowUp, Taken};
use crate::domain::{ChatMessage, ReplyTo, Work};
use crate::session::queue::{Content, Queued};
use crate::store::{self, Db, OutboundMessage};

struct Served {
    answer: Option<OutboundMessage>,
    follow_up: Option<FollowUp>,
}

impl Intake<'_> {
    pub(super) fn serve(&mut self, message: ChatMessage) -> Result<()> {
        let ReplyTo::Chat { chat, input } = message.source.reply_to() else { return Ok(()) };
        let session = self.db.session_of_chat(&chat, &message.person)?;
        let caller = Caller::new(self.settings, message.person.clone(), message.source.clone(), session);
        let served = match self.db.atomically(|db| serve(db, &caller, message)) {
            Ok(served) => served,
            Err(error) if store::is_transient(&error) => return Err(error),
            Err(error) => {
                Served { answer: Some(OutboundMessage::markdown(store::explain(&error))), follow_up: None }
            }
        };
        self.follow_ups.extend(served.follow_up);
        served.answer.map_or(Ok(()), |answer| tell(self.db, &chat, &input, answer))
    }
}

pub fn content(message: &ChatMessage) -> Content {
    Content {
        text: message.text(),
        quote: message.quote(),
        attachments: message.attachments(),
        files: Vec::new(),
        context: message.context.clone(),
    }
}

fn serve(db: &Db, caller: &Caller, mut message: ChatMessage) -> Result<Served> {
    edits::accept_offer(db, caller, &mut message)?;
    let (line, session) = (message.text(), Some(caller.session.clone()));
    if commands::is_report(&line) {
        let report = Some(caller.request(Work::Command { line }));
        let answer = OutboundMessage { report, session, ..OutboundMessage::markdown("") };
        return Ok(Served { answer: Some(answer), follow_up: None });
    }
    let pressed = answer_to_approval(db, caller, &message)?;
    let is_for_the_model = commands::takes_material(&line) && command_in(&line) != Some(Command::Cron);
    if pressed.is_none() && is_for_the_model {
        message.context.extend(talk::take(db, &message.chat)?);
        db.forget_edit_offer(&message.chat, &message.person)?;
    }
    Ok(match commands::take(db, caller, Content { text: pressed.unwrap_or(line), ..content(&message) })? {
        Taken::Answered(result) => {
            let answer = OutboundMessage {
                buttons: result.buttons,
                approval: result.asks,
                session: result.thread.as_ref().and(session),
                thread: result.thread,
                ..OutboundMessage::markdown(result.text)
            };
            Served { answer: Some(answer), follow_up: result.follow_up }
        }
        Taken::Queued(queued) => {
            db.keep_message(&message, queued.turn)?;
            Served { answer: acknowledgement(db, caller, &queued)?, follow_up: None }
        }
    })
}

/// For a message that has to wait for a running turn, or will steer it.
fn acknowledgement(db: &Db, caller: &Caller, queued: &Queued) -> Result<Option<OutboundMessage>> {
    let Some(notice) = queued.notice(db, &caller.session)? else { return Ok(None) };
    if !db.front(&caller.session)?.is_some_and(|front| front.has_begun()) {
        return Ok(None);
    }
    Ok(Some(OutboundMessage {
        while_waiting: Some(queued.turn),
        silent: true,
        // A reaction would not say that the turn waits for an answer.
        is_acknowledgement: db.open_approval_in(&caller.session)?.is_none(),
        ..OutboundMessage::markdown(notice)
    }))
}

/// A number, a yes or a no stands for a button, but only once the chat has been shown the question.
fn answer_to_approval(db: &Db, caller: &Caller, message: &ChatMessage) -> Result<Option<String>> {
    let [piece] = &message.pieces[..] else { return Ok(None) };
    if !caller.person.is_owner() || !piece.attachments.is_empty() {
        return Ok(None);
    }
    let approval = db.approval_shown_in(&message.chat, &caller.session)?;
    Ok(approval.and_then(|approval| approval.answer(&piece.text)).map(|button| button.command))
}

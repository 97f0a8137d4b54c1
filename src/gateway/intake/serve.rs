//! Running or queueing a whole message, and what its chat is told at once.

use anyhow::Result;
use baton_api::Input;
use baton_api::commands::{Command, command_in};

use super::{Intake, edits, talk, tell};
use crate::commands::{self, Caller, FollowUp, Taken};
use crate::domain::{ChatMessage, ReplyTo, TurnId, Work};
use crate::session::queue::{Content, Queued};
use crate::store::{self, Db, OutboundMessage};

/// In place of the words of a bare mention that brings talk along.
const NO_WORDS: &str = "(only your name)";

#[derive(Default)]
struct Served {
    answer: Option<OutboundMessage>,
    turn: Option<TurnId>,
    follow_up: Option<FollowUp>,
}

impl Intake<'_> {
    pub(super) fn serve(&mut self, mut message: ChatMessage) -> Result<()> {
        let ReplyTo::Chat { chat, input } = message.source.reply_to() else { return Ok(()) };
        let (db, session) = (self.db, self.db.session_of_chat(&chat, &message.person)?);
        let caller = Caller::new(self.settings, message.person.clone(), message.source.clone(), session);
        let served = match db.atomically(|db| serve(db, &caller, &mut message)) {
            Ok(served) => served,
            Err(error) if store::is_transient(&error) => return Err(error),
            Err(error) => Served {
                answer: Some(OutboundMessage::markdown(store::explain(&error))),
                ..Served::default()
            },
        };
        // An edit brings only one piece, so the others must be at hand.
        if (served.turn.is_some() || message.pieces.len() > 1) && db.find_session(&caller.session)?.is_some()
        {
            db.keep_message(&message, &caller.session, served.turn)?;
        }
        self.follow_ups.extend(served.follow_up);
        served.answer.map_or(Ok(()), |answer| tell(db, &chat, &input, answer))
    }
}

pub fn is_bare_mention(message: &ChatMessage) -> bool {
    matches!(&message.pieces[..], [only] if only.text == Input::BARE_MENTION && only.quote.is_none() && only.attachments.is_empty())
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

fn serve(db: &Db, caller: &Caller, message: &mut ChatMessage) -> Result<Served> {
    edits::accept_offer(db, caller, message)?;
    if is_bare_mention(message) {
        let has_subject = !message.context.is_empty() || !db.talk(&message.chat)?.is_empty();
        message.pieces[0].text = if has_subject { NO_WORDS } else { "/help" }.into();
    }
    let (line, session) = (message.text(), Some(caller.session.clone()));
    if commands::is_report(&line) {
        let report = Some(caller.request(Work::Command { line }));
        let answer = OutboundMessage { report, session, ..OutboundMessage::markdown("") };
        return Ok(Served { answer: Some(answer), ..Served::default() });
    }
    let pressed = answer_to_approval(db, caller, message)?;
    let is_for_the_model = commands::takes_material(&line) && command_in(&line) != Some(Command::Cron);
    if pressed.is_none() && is_for_the_model {
        message.context.extend(talk::take(db, &message.chat)?);
        db.forget_edit_offer(&message.chat, &message.person)?;
    }
    Ok(match commands::take(db, caller, Content { text: pressed.unwrap_or(line), ..content(message) })? {
        Taken::Answered(result) => {
            let answer = OutboundMessage {
                buttons: result.buttons,
                approval: result.asks,
                session: result.thread.as_ref().and(session),
                thread: result.thread.map(|thread| *thread),
                ..OutboundMessage::markdown(result.text)
            };
            Served { answer: Some(answer), turn: None, follow_up: result.follow_up }
        }
        Taken::Queued(queued) => {
            Served { answer: acknowledgement(db, caller, &queued)?, turn: Some(queued.turn), follow_up: None }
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

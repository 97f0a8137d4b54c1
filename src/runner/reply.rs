//! Sending a turn's output to those who do not follow the log: chats and scheduled jobs.

use anyhow::Result;
use baton_api::TurnOutcome;

use crate::config::Config;
use crate::domain::{Address, ReplyTo, Source, Work};
use crate::session::{EndedTurn, SHARED_NOTICE, access};
use crate::store::{Db, OutboundMessage, Session, StopKind, Turn};
use crate::{cron, words};

const MADE_PRIVATE: &str = "This is not answered here, because its session was made private.";

pub fn send(db: &Db, config: &Config, ended: &EndedTurn) -> Result<()> {
    if ended.output.message().is_none() {
        return Ok(());
    }
    let session = db.session(&ended.turn.session)?;
    let mut reply = Reply { db, config, session, ended, told: Vec::new() };
    let turns = || std::iter::once(&ended.turn).chain(&ended.steering);
    let mut is_watched = false;
    for turn in turns() {
        match turn.request.source.reply_to() {
            ReplyTo::Subscribers => is_watched |= access::is_watched(db, turn)?,
            ReplyTo::Chat { chat, input } => reply.answer(chat, input, turn)?,
            ReplyTo::CronRun(run) => cron::finish_agent_run(db, config, run, &ended.output)?,
        }
    }
    for chat in turns().filter_map(|turn| turn.handoff.clone()) {
        reply.forward(chat)?;
    }
    let from_a_client = matches!(ended.turn.request.source, Source::Terminal { .. });
    if from_a_client && ended.turn.request.work == Work::ProcessEnded {
        // The person may have gone on in a chat, and left the terminal open.
        for (chat, _) in db.chats_on(&ended.turn.session)?.into_iter().filter(|(chat, _)| chat.direct) {
            reply.forward(chat)?;
        }
    }
    if ended.output.reply.is_some() || ended.output.verdict.is_some() {
        reply.mirror()?;
    }
    if from_a_client
        && !is_watched
        && reply.told.is_empty()
        && is_news(ended)
        && let Some(chat) = access::owners_chat(db, config, Some(&ended.turn.session))?
    {
        reply.forward(chat)?;
    }
    if ended.turn.stop == Some(StopKind::Stop) {
        // Its remarks may run to many parts.
        db.cut_messages(None, &ended.turn.session, Some(&ended.turn.request.person))?;
    }
    Ok(())
}

/// Whether the owner would want a notification: for an answer, a failure or the end of a goal.
fn is_news(ended: &EndedTurn) -> bool {
    let was_their_doing = matches!(ended.outcome, TurnOutcome::Stopped | TurnOutcome::Refused);
    !was_their_doing && !ended.has_next && ended.output.command_result.is_none()
}

struct Reply<'a> {
    db: &'a Db,
    config: &'a Config,
    session: Session,
    ended: &'a EndedTurn,
    told: Vec<Address>,
}

impl Reply<'_> {
    fn answer(&mut self, chat: Address, input: String, asked: &Turn) -> Result<()> {
        // A process may end hours after the message that began it.
        let text = if asked.request.work == Work::ProcessEnded {
            self.text_with_session(&chat)?
        } else {
            self.text(&chat)
        };
        self.post(
            chat,
            OutboundMessage { answers: Some(input), ends: Some(asked.id), ..OutboundMessage::markdown(text) },
        )
    }

    /// To a chat that did not ask.
    fn forward(&mut self, chat: Address) -> Result<()> {
        if access::may_read(self.config, &chat, &self.session) {
            let text = self.text_with_session(&chat)?;
            self.post(chat, OutboundMessage::markdown(text))
        } else {
            Ok(())
        }
    }

    fn text(&self, chat: &Address) -> String {
        self.ended.output.on(chat.platform).message().unwrap_or_default()
    }

    /// Names the session, if the chat is on another.
    fn text_with_session(&self, chat: &Address) -> Result<String> {
        let mut text = self.text(chat);
        if self.db.chat(chat)?.session.as_ref() != Some(&self.session.id) {
            let prefix = chat.platform.spec().capabilities.command_prefix;
            let resume = words::code(&format!("{prefix}resume {}", self.session.handle()));
            text = format!("In session **{}** ({resume}):\n\n{text}", words::escape(self.session.label()));
            if self.db.goal(&self.session.id)?.is_some_and(|goal| goal.question.is_some()) {
                text += &format!("\n\nThis chat is on another session, so send {resume} before you answer.");
            }
        }
        Ok(text)
    }

    /// Copies the exchange to the session's other chats that asked for that.
    fn mirror(&mut self) -> Result<()> {
        for (chat, mirrors) in self.db.chats_on(&self.session.id)? {
            if mirrors && !self.told.contains(&chat) && access::may_read(self.config, &chat, &self.session) {
                let request = self.db.latest_request(&self.session.id)?;
                let unasked = if self.ended.turn.request.work == Work::ProcessEnded {
                    "a process ended"
                } else {
                    "/goal"
                };
                let request = request.as_ref().and_then(|request| request.own_words()).unwrap_or(unasked);
                let (origin, request) =
                    (self.ended.turn.request.source.label(), words::escape(&words::one_line(request, 500)));
                let text = format!("> **{origin}:** {request}\n\n{}", self.text(&chat));
                self.post(chat, OutboundMessage::markdown(text))?;
            }
        }
        Ok(())
    }

    /// Each chat is told once.
    fn post(&mut self, chat: Address, mut message: OutboundMessage) -> Result<()> {
        if !self.told.contains(&chat) {
            let EndedTurn { turn, steering, output, has_next, .. } = self.ended;
            message.footer = output.on(chat.platform).footer();
            match (chat.direct, self.session.shared) {
                (true, true) => {
                    message.text +=
                        &format!("\n\n{}", words::quoted(&chat.platform.with_prefix(SHARED_NOTICE)))
                }
                (false, false) => (message.text, message.footer) = (MADE_PRIVATE.into(), None),
                _ => {}
            }
            let message = OutboundMessage {
                session: Some(self.session.id.clone()),
                person: Some(turn.request.person.clone()),
                buttons: output.buttons.clone(),
                is_verbatim: true,
                // A goal's iteration notifies only if it is the last, or answers a message.
                silent: *has_next && steering.is_empty(),
                ..message
            };
            self.db.post(&chat, &message)?;
            crate::trace::turn(Some(&turn.session), Some(turn.id))
                .in_scope(|| tracing::debug!(%chat, bytes = message.text.len(), "reply queued"));
            self.told.push(chat);
        }
        Ok(())
    }
}

//! Getting one message of the outbox into its chat, a part at a time.

use std::time::Instant;

use anyhow::{Context, Result};
use baton_api::{Adapter, Format, Id, Outgoing, Part, SendError, Upload};

use super::chat::{ChatTask, counted, surely_failed};
use crate::commands::{self, Caller};
use crate::domain::{Moment, Request, Work};
use crate::store::{self, ApprovalMessage, Db, OutboundMessage, OutboxRow};
use crate::words;

/// A longer message goes as its first part and a file.
const MAX_PARTS: u32 = 10;
const REFUSED: &str = "The platform refused a message";

impl ChatTask {
    pub async fn deliver(&mut self, adapter: &dyn Adapter, mut row: OutboxRow) -> Result<()> {
        let id = row.id;
        if row.message.report.is_some() {
            let message = self.with_report(row.message).await;
            return self.write(move |db| db.replace_outbox_message(id, &message)).await;
        } else if row.message.thread.is_some() {
            return self.open_thread(adapter, row).await;
        }
        if row.message.format == Format::Markdown && !row.message.is_verbatim {
            row.message.text = self.address.platform.with_prefix(&row.message.text);
        }
        let parts = adapter.render(&row.message.text, row.message.format);
        let total = parts.len() as u32;
        if row.parts_sent >= total
            || self.reacted(adapter, &row.message).await?
            || self.delivery.store.read(|db| is_overtaken(db, &row.message))?
        {
            return self.write(move |db| db.remove_outbox_row(id)).await;
        }
        for part in parts.into_iter().skip(row.parts_sent as usize) {
            if row.parts_sent > 0 && self.delivery.store.read(|db| db.is_cut(id))? {
                return self.cut_short(id, total - row.parts_sent).await;
            }
            // What is to be approved has to be read in the chat.
            let is_too_long = total > MAX_PARTS && row.message.approval.is_none();
            if row.parts_sent == 1 && is_too_long && self.sent_as_file(adapter, &row, total).await? {
                return Ok(());
            }
            let is_last = row.parts_sent + 1 == total;
            self.deliver_part(adapter, &mut row, part, is_last).await?;
        }
        Ok(())
    }

    /// Whether a reaction has taken the message's place.
    async fn reacted(&self, adapter: &dyn Adapter, message: &OutboundMessage) -> Result<bool> {
        let (true, Some(input), Some(turn)) =
            (message.is_acknowledgement, &message.answers, message.while_waiting)
        else {
            return Ok(false);
        };
        if self.delivery.store.read(|db| db.turn(turn))?.is_none() {
            return Ok(false);
        }
        self.wait_for_platform_pace().await?;
        match counted(adapter.react(&self.chat(adapter).await?, input).await) {
            Ok(()) => Ok(true),
            Err(error @ SendError::Flood(_)) => Err(error.into()),
            Err(_) => Ok(false),
        }
    }

    /// `false` if the chat does not take the file, and has to get all the parts after all.
    async fn sent_as_file(&mut self, adapter: &dyn Adapter, row: &OutboxRow, parts: u32) -> Result<bool> {
        let message = &row.message;
        let caption = format!("That is the first of {parts} parts. This file has all of it.");
        let Some(caption) = adapter.render(&caption, Format::Plain).pop() else { return Ok(false) };
        let name = if message.format == Format::Markdown { "reply.md" } else { "reply.txt" };
        let outgoing = Outgoing {
            file: Some(Upload { name: name.into(), bytes: message.text.clone().into() }),
            buttons: if message.footer.is_none() { message.buttons.clone() } else { Vec::new() },
            nonce: format!("{}file", row.nonce),
            answers: message.answers.clone(),
            silent: true,
            ..Outgoing::new(self.chat(adapter).await?, caption)
        };
        if let Err(error) = self.send(adapter, row, outgoing, None).await {
            return match error.downcast()? {
                SendError::Rejected(_) | SendError::Blocked(_) => Ok(false),
                error => Err(error.into()),
            };
        }
        let footer = message.footer.clone().map(|text| OutboundMessage {
            text,
            footer: None,
            ends: None,
            ..message.clone()
        });
        let (chat, id) = (self.address.clone(), row.id);
        let record = move |db: &Db| {
            db.remove_outbox_row(id)?;
            footer.as_ref().map_or(Ok(()), |footer| db.post(&chat, footer))
        };
        self.delivery.store.write_lazily_retrying(record).await.map(|()| true)
    }

    /// Reports run here, so that a slow one delays only the chat that asked for it.
    async fn with_report(&self, mut message: OutboundMessage) -> OutboundMessage {
        if let (Some(Request { person, source, work: Work::Command { line } }), Some(session)) =
            (message.report.take(), message.session.take())
        {
            let caller = Caller::new(&self.delivery.settings, person, source, session);
            let result = self.delivery.store.read_aside(move |db| commands::report(db, &caller, &line)).await;
            let result = result.unwrap_or_else(|error| store::explain(&error).into());
            (message.text, message.buttons) = (result.text, result.buttons);
        }
        message
    }

    async fn cut_short(&self, row: i64, unsent: u32) -> Result<()> {
        let (chat, unsent) = (self.address.clone(), words::count(unsent.into(), "part"));
        let notice = OutboundMessage::markdown(format!(
            "/stop left {unsent} of a long message unsent. The session's transcript has all of it."
        ));
        self.write(move |db| db.remove_outbox_row(row).and_then(|()| db.post(&chat, &notice))).await
    }

    async fn deliver_part(
        &mut self,
        adapter: &dyn Adapter,
        row: &mut OutboxRow,
        part: Part,
        is_last: bool,
    ) -> Result<()> {
        let message = &row.message;
        let is_first = row.parts_sent == 0;
        let asks = message.approval.filter(|_| is_last).map(|approval| ApprovalMessage {
            row: row.id,
            approval,
            message: None,
            part: part.clone(),
        });
        let outgoing = Outgoing {
            buttons: if is_last { message.buttons.clone() } else { Vec::new() },
            file: message.file_name.clone().zip(row.file.take()).map(|(name, bytes)| Upload { name, bytes }),
            nonce: format!("{}{}", row.nonce, row.parts_sent),
            answers: message.answers.clone(),
            as_reply: is_first && !self.address.direct,
            silent: message.silent || !is_first,
            is_voice: message.is_voice,
            ..Outgoing::new(self.chat(adapter).await?, part)
        };
        let (sent, refusal) = match self.send(adapter, row, outgoing, asks.clone()).await {
            Ok(sent) => (Some(sent), None),
            Err(error) => match error.downcast()? {
                SendError::Rejected(why) => (None, (!message.text.starts_with(REFUSED)).then_some(why)),
                error => return Err(error.into()),
            },
        };
        (row.parts_sent, row.unsure_since) = (row.parts_sent + 1, None);

        let (chat, id, parts_sent) = (self.address.clone(), row.id, row.parts_sent);
        let is_reply = row.message.person.is_some();
        let record = move |db: &Db| {
            if is_reply {
                db.bury_approval_messages(&chat)?;
            }
            if let Some(asks) = &asks {
                db.save_approval_message(&chat, &ApprovalMessage { message: sent.clone(), ..asks.clone() })?;
            }
            if let Some(why) = &refusal {
                db.post(
                    &chat,
                    &OutboundMessage::plain(format!("{REFUSED}: {why}. The session's transcript has it.")),
                )?;
            }
            if is_last { db.remove_outbox_row(id) } else { db.record_progress(id, parts_sent, None) }
        };
        self.delivery.store.write_lazily_retrying(record).await
    }

    /// Records first that the message may have arrived, so that it is marked if it has to be repeated.
    async fn send(
        &mut self,
        adapter: &dyn Adapter,
        row: &OutboxRow,
        mut outgoing: Outgoing,
        asks: Option<ApprovalMessage>,
    ) -> Result<Id> {
        let (store, id, sent, unsure_since) =
            (&self.delivery.store, row.id, row.parts_sent, row.unsure_since);
        let nonce_lasts = self.address.platform.spec().capabilities.nonce_lasts;
        let ends = row.message.ends.filter(|_| sent == 0);
        let preview = ends.map(|turn| store.read(|db| db.preview(turn))).transpose()?.flatten();
        outgoing.unsure_for = unsure_since.map(|since| since.elapsed());
        outgoing.maybe_repeat = outgoing.unsure_for.is_some_and(|time| time >= nonce_lasts)
            || preview.is_some_and(|preview| self.is_untraceable(&preview));
        self.wait_for_pace().await?;
        let delivery = self.delivery.clone();
        let slot = delivery.send_slots[&self.address.platform].acquire();
        let _slot =
            delivery.tasks.closing().run_until_cancelled(slot).await.context("Baton is shutting down")??;
        let chat = self.address.clone();
        let announce = move |db: &Db| {
            // An answer can arrive before the platform has confirmed the question.
            asks.map_or(Ok(()), |asks| db.save_approval_message(&chat, &asks))?;
            db.record_progress(id, sent, unsure_since.or(Some(Moment::now())))
        };
        store.write(announce).await?;
        let began = Instant::now();
        let outcome = counted(adapter.send(&outgoing).await);
        let (chat, ms) = (&self.address, crate::trace::ms(began.elapsed()));
        let (what, part) = (kind(&row.message), sent + 1);
        match &outcome {
            Ok(_) => tracing::debug!(%chat, %what, part, ms, "delivered"),
            Err(error) => {
                tracing::debug!(%chat, %what, part, ms, error = %error.kind(), "not delivered")
            }
        }
        if surely_failed(&outcome) {
            self.write(move |db| {
                db.forget_approval_message(id).and_then(|()| db.record_progress(id, sent, unsure_since))
            })
            .await?;
        }
        let sent = outcome?;
        self.failures = 0;
        self.shown.note_message();
        Ok(sent)
    }
}

fn kind(message: &OutboundMessage) -> &'static str {
    match message {
        OutboundMessage { approval: Some(_), .. } => "approval",
        OutboundMessage { file_name: Some(_), .. } => "file",
        OutboundMessage { person: Some(_), .. } => "reply",
        _ => "notice",
    }
}

/// Word that a message is queued is no news once its turn has come, nor is a question once it is answered.
fn is_overtaken(db: &Db, message: &OutboundMessage) -> Result<bool> {
    Ok(match (message.while_waiting, message.approval) {
        (Some(turn), _) => db.turn(turn)?.is_none_or(|turn| turn.logged),
        (_, Some(id)) => db.open_approvals()?.iter().all(|open| open.approval.id != id),
        _ => false,
    })
}

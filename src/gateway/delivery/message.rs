//! Getting one message of the outbox into its chat, a part at a time.

use std::time::Duration;

use anyhow::Result;
use baton_api::{Adapter, Id, Outgoing, Part, SendError, Upload};

use super::chat::{ChatTask, counted, surely_failed};
use crate::commands::{self, Caller};
use crate::domain::{Moment, Request, TurnId, Work};
use crate::store::{self, ApprovalMessage, Db, OutboundMessage, OutboxRow, Preview};
use crate::words;

/// Platforms do not notify for an edit, so after this long the reply is sent as a message of its own.
const PREVIEW_GOES_STALE: Duration = Duration::from_mins(2);
const REFUSED: &str = "The platform refused a message";

impl ChatTask {
    pub async fn deliver(&mut self, adapter: &dyn Adapter, mut row: OutboxRow) -> Result<()> {
        let id = row.id;
        if row.message.report.is_some() {
            let message = self.with_report(row.message).await;
            return self.write(move |db| db.replace_outbox_message(id, &message)).await;
        }
        let parts = adapter.render(&row.message.text, row.message.format);
        let total = parts.len() as u32;
        if row.parts_sent >= total || self.delivery.store.read(|db| is_overtaken(db, &row.message))? {
            return self.write(move |db| db.remove_outbox_row(id)).await;
        }
        for part in parts.into_iter().skip(row.parts_sent as usize) {
            if row.parts_sent > 0 && self.delivery.store.read(|db| db.is_cut(id))? {
                return self.cut_short(id, total - row.parts_sent).await;
            }
            let is_last = row.parts_sent + 1 == total;
            self.deliver_part(adapter, &mut row, part, is_last).await?;
        }
        Ok(())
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
        let notice = OutboundMessage::plain(format!(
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
        let replaces = message.ends.filter(|_| row.parts_sent == 0);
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
            ..Outgoing::new(self.chat(adapter).await?, part)
        };
        let (sent, refusal) = match self.place(adapter, row, outgoing, replaces, asks.clone()).await {
            Ok(sent) => (Some(sent), None),
            Err(error) => match error.downcast()? {
                SendError::Rejected(why) => (None, (!message.text.starts_with(REFUSED)).then_some(why)),
                error => return Err(error.into()),
            },
        };
        (self.failures, self.shown.buried) = (0, message.ends.is_none());
        (row.parts_sent, row.unsure_since) = (row.parts_sent + 1, None);

        let (chat, id, parts_sent) = (self.address.clone(), row.id, row.parts_sent);
        let is_reply = row.message.person.is_some();
        let record = move |db: &Db| {
            if is_reply {
                db.bury_approval_messages(&chat)?;
            }
            replaces.map_or(Ok(()), |turn| db.forget_preview(turn))?;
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

    /// Gets one part into the chat: in place of the turn's preview if it can, or else as a new message.
    async fn place(
        &self,
        adapter: &dyn Adapter,
        row: &OutboxRow,
        mut outgoing: Outgoing,
        replaces: Option<TurnId>,
        asks: Option<ApprovalMessage>,
    ) -> Result<Id> {
        let (store, id, sent, mut unsure_since) =
            (&self.delivery.store, row.id, row.parts_sent, row.unsure_since);
        let preview = replaces.map(|turn| store.read(|db| db.preview(turn))).transpose()?.flatten();
        match replaces.zip(preview) {
            Some((turn, Preview { message: Some(shown), at, .. })) => {
                self.wait_for_pace().await?;
                store.write(move |db| db.record_progress(id, sent, unsure_since)).await?;
                let stale = self.shown.buried || at.elapsed() > PREVIEW_GOES_STALE;
                if !stale || counted(adapter.delete(&outgoing.chat, &shown).await).is_err() {
                    match counted(adapter.edit(&shown, &outgoing).await) {
                        Err(SendError::Rejected(_)) => {}
                        edited => return Ok(edited.map(|()| shown)?),
                    }
                }
                self.write(move |db| db.forget_preview(turn)).await?;
            }
            Some((_, Preview { message: None, nonce, at })) => {
                (outgoing.nonce, unsure_since) = (nonce, Some(at))
            }
            None => {}
        }
        let nonce_lasts = self.address.platform.spec().capabilities.nonce_lasts;
        outgoing.maybe_repeat = unsure_since.is_some_and(|since| since.elapsed() >= nonce_lasts);
        self.wait_for_pace().await?;
        let chat = self.address.clone();
        let announce = move |db: &Db| {
            // An answer can arrive before the platform has confirmed the question.
            asks.map_or(Ok(()), |asks| db.save_approval_message(&chat, &asks))?;
            db.record_progress(id, sent, unsure_since.or(Some(Moment::now())))
        };
        store.write(announce).await?;
        let outcome = counted(adapter.send(&outgoing).await);
        if surely_failed(&outcome) {
            let before = row.unsure_since;
            self.write(move |db| {
                db.forget_approval_message(id).and_then(|()| db.record_progress(id, sent, before))
            })
            .await?;
        }
        Ok(outcome?)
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

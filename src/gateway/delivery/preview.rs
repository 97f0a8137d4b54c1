//! The silent message that is edited to show a turn's progress. It is recorded before it is sent,
//! so that it is deleted even after a crash.

use std::time::Duration;

use anyhow::Result;
use baton_api::{Adapter, Format, Id, Outgoing, Part, SendError};

use super::chat::{ChatTask, counted, surely_failed};
use crate::domain::{Moment, random_hex};
use crate::runner::ChatTurn;
use crate::store::Preview;

const REMOVAL_RETRIES: u32 = 7;

impl ChatTask {
    pub async fn show_preview(
        &self,
        adapter: &dyn Adapter,
        running: &ChatTurn,
        known: Option<Preview>,
        part: Part,
    ) -> Result<()> {
        let is_first = known.is_none();
        let mut preview = known.unwrap_or_else(|| Preview {
            turn: running.id,
            nonce: random_hex(20),
            message: None,
            at: Moment::now(),
        });
        let message = Outgoing {
            answers: Some(running.input.clone()),
            unsure_for: (!is_first).then(|| preview.at.elapsed()),
            ..self.as_message(adapter, &preview, part).await?
        };
        if let Some(id) = &preview.message {
            return Ok(counted(adapter.edit(id, &message).await)?);
        } else if !is_first && self.is_untraceable(&preview) {
            return Ok(());
        }
        self.save(preview.clone()).await?;
        let sent = counted(adapter.send(&message).await);
        if is_first && surely_failed(&sent) {
            self.forget(&preview).await?;
        } else {
            preview.message = sent.as_ref().ok().cloned();
            self.save(preview).await?;
        }
        Ok(sent.map(drop)?)
    }

    /// Says how soon to try again. A failure must neither delay nor block the chat's answers.
    pub async fn remove_preview(&mut self, adapter: &dyn Adapter, preview: Preview) -> Result<Duration> {
        self.wait_for_platform_pace().await?;
        let removed = async {
            match self.find(adapter, &preview).await? {
                Some(id) => counted(adapter.delete(&self.chat(adapter).await?, &id).await),
                None => Ok(()),
            }
        };
        match removed.await {
            Err(error @ (SendError::Flood(_) | SendError::Moved(_))) => Err(error.into()),
            Err(SendError::Unsent(_) | SendError::Unknown(_)) if self.failed_removals < REMOVAL_RETRIES => {
                self.failed_removals += 1;
                Ok(Duration::from_millis(500 << self.failed_removals))
            }
            _ => {
                self.failed_removals = 0;
                self.forget(&preview).await.map(|()| Duration::ZERO)
            }
        }
    }

    /// It may have arrived, and sending it again could show it twice.
    pub fn is_untraceable(&self, preview: &Preview) -> bool {
        preview.message.is_none()
            && preview.at.elapsed() >= self.address.platform.spec().capabilities.nonce_lasts
    }

    /// Sending a nonce again gives the id of the message that has it.
    async fn find(&self, adapter: &dyn Adapter, preview: &Preview) -> Result<Option<Id>, SendError> {
        if preview.message.is_some() || self.is_untraceable(preview) {
            return Ok(preview.message.clone());
        }
        let Some(part) = adapter.render("…", Format::Plain).pop() else { return Ok(None) };
        let message = self.as_message(adapter, preview, part).await?;
        counted(adapter.send(&Outgoing { unsure_for: Some(preview.at.elapsed()), ..message }).await).map(Some)
    }

    async fn as_message(
        &self,
        adapter: &dyn Adapter,
        preview: &Preview,
        part: Part,
    ) -> Result<Outgoing, SendError> {
        Ok(Outgoing {
            nonce: preview.nonce.clone(),
            silent: true,
            as_reply: !self.address.direct,
            ..Outgoing::new(self.chat(adapter).await?, part)
        })
    }

    async fn save(&self, preview: Preview) -> Result<()> {
        let chat = self.address.clone();
        self.delivery.store.write_retrying(move |db| db.save_preview(&chat, &preview)).await
    }

    async fn forget(&self, &Preview { turn, .. }: &Preview) -> Result<()> {
        self.delivery.store.write_lazily_retrying(move |db| db.forget_preview(turn)).await
    }
}

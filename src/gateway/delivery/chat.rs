//! One chat's task: its outbox first, then stale previews and buttons, then the running turn's progress.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use baton_api::{Adapter, Chat, Outgoing, SendError};
use tokio::sync::watch;
use tracing::Instrument;

use super::Delivery;
use super::pace::Limit;
use super::progress::Shown;
use crate::domain::{Address, Moment};
use crate::log::Progress;
use crate::metrics::METRICS;
use crate::runner::ChatTurn;
use crate::store::{ApprovalMessage, Db};
use crate::tasks::Worker;
use crate::trace;

pub struct ChatTask {
    pub delivery: Arc<Delivery>,
    pub address: Address,
    pub shown: Shown,
    /// Calls in a row that failed.
    pub failures: u32,
    pub failed_removals: u32,
}

pub enum Next {
    Again,
    /// Sooner if woken.
    Within(Duration),
    /// Sooner if woken, or once the turn has something to show or has ended.
    OnProgress(watch::Receiver<Progress>, Duration),
    /// No sooner.
    After(Duration),
    Done,
}

impl Worker<Option<ChatTurn>> for ChatTask {
    /// A send in flight is seen through even while closing, since one that is cut short may have to be repeated.
    async fn work(&mut self, wakes: &mut watch::Receiver<Option<ChatTurn>>) {
        let closing = self.delivery.tasks.closing().clone();
        while !closing.is_cancelled() {
            let turn = wakes.borrow_and_update().clone();
            // Boxed, so that a chat which only waits stays small.
            let next = match Box::pin(self.step(turn)).await {
                Ok(next) => next,
                Err(error) => Box::pin(self.recover(error)).await,
            };
            match next {
                Next::Again => {}
                Next::Within(pause) => {
                    _ = closing.run_until_cancelled(tokio::time::timeout(pause, wakes.changed())).await
                }
                Next::OnProgress(mut progress, pause) => tokio::select! {
                    _ = progress.wait_for(|progress| !progress.is_blank()) => {}
                    _ = tokio::time::timeout(pause, wakes.changed()) => {}
                    () = closing.cancelled() => {}
                },
                Next::After(pause) => _ = closing.run_until_cancelled(tokio::time::sleep(pause)).await,
                Next::Done => return,
            }
        }
    }
}

impl ChatTask {
    pub fn new(delivery: Arc<Delivery>, address: Address) -> ChatTask {
        ChatTask { delivery, address, shown: Shown::default(), failures: 0, failed_removals: 0 }
    }

    async fn step(&mut self, turn: Option<ChatTurn>) -> Result<Next> {
        let (store, chat) = (&self.delivery.store, &self.address);
        let Some(adapter) = self.delivery.adapters.get(&chat.platform).map(|adapter| adapter.clone()) else {
            return Ok(Next::Done);
        };
        let (state, flood_until, row, preview, stale) = store.read(|db| {
            Ok((
                db.chat(chat)?,
                db.flood_until(chat)?,
                db.next_outbox_row(chat)?,
                db.stale_preview(chat)?,
                db.stale_approval_message(chat)?,
            ))
        })?;
        if state.blocked.is_some() {
            return Ok(Next::Done);
        }
        if !flood_until.remaining().is_zero() {
            return Ok(Next::After(flood_until.remaining()));
        }
        if let Some(row) = row {
            let span = trace::turn(row.message.session.as_ref(), row.message.ends);
            self.deliver(&*adapter, row).instrument(span).await?;
        } else if let Some(preview) = preview {
            return self.remove_preview(&*adapter, preview).await.map(Next::Within);
        } else if let Some(stale) = stale {
            let [_, platform] = self.limits();
            // Old buttons do no harm, and an answer may soon need the allowance.
            if !self.delivery.paces.has_spare(&platform, Instant::now()) {
                return Ok(Next::Within(Duration::from_secs(1)));
            }
            self.remove_buttons(&*adapter, stale).await?;
        } else if let Some(turn) = turn.filter(|turn| turn.progress.has_changed().is_ok()) {
            return self.show_progress(&adapter, &turn).await;
        } else {
            return Ok(Next::Done);
        }
        Ok(Next::Again)
    }

    async fn remove_buttons(&self, adapter: &dyn Adapter, stale: ApprovalMessage) -> Result<()> {
        if let Some(id) = &stale.message {
            self.wait_for_pace().await?;
            match counted(adapter.edit(id, &Outgoing::new(self.chat(adapter).await?, stale.part)).await) {
                Ok(()) | Err(SendError::Rejected(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        self.write(move |db| db.forget_approval_message(stale.row)).await
    }

    async fn recover(&mut self, error: anyhow::Error) -> Next {
        let address = self.address.clone();
        tracing::warn!(chat = %address, "delivery failed: {error:#}");
        self.failures += 1;
        let noted = match error.downcast::<SendError>() {
            Ok(SendError::Flood(wait)) => {
                for limit in self.limits() {
                    self.delivery.paces.note_flood(&limit, Instant::now());
                }
                self.write(move |db| db.set_flood_wait(&address, Moment::now() + wait)).await
            }
            Ok(SendError::Blocked(why)) => self.write(move |db| db.block(&address, &why)).await,
            Ok(SendError::Moved(chat)) => {
                let moved = address.leading_to(chat);
                self.write(move |db| {
                    if moved == address {
                        db.block(&address, "the chat is gone")
                    } else {
                        db.redirect(&address, &moved)
                    }
                })
                .await
            }
            _ => Ok(()),
        };
        if let Err(error) = noted {
            tracing::error!("cannot record a failed delivery: {error:#}");
        }
        Next::After(Duration::from_millis(250 << self.failures.min(10)).min(Duration::from_mins(2)))
    }

    pub fn limits(&self) -> [Limit; 2] {
        let platform = self.address.platform;
        let rate = self.delivery.settings.current().rate(platform);
        [Limit::of_chat(&self.address), Limit::of_platform(platform, rate)]
    }

    pub async fn wait_for_pace(&self) -> Result<()> {
        let [chat, platform] = self.limits();
        self.wait_for(&chat).await?;
        self.wait_for(&platform).await
    }

    /// For a call that writes nothing in the chat, and so does not count against its limit.
    pub async fn wait_for_platform_pace(&self) -> Result<()> {
        let [_, platform] = self.limits();
        self.wait_for(&platform).await
    }

    async fn wait_for(&self, limit: &Limit) -> Result<()> {
        let wait = self.delivery.paces.book(limit, Instant::now());
        if !wait.is_zero() {
            let waited = self.delivery.tasks.closing().run_until_cancelled(tokio::time::sleep(wait)).await;
            waited.context("Baton is shutting down")?;
        }
        Ok(())
    }

    /// The chat as its platform names it.
    pub async fn chat(&self, adapter: &dyn Adapter) -> Result<Chat, SendError> {
        let Address { platform, direct, id, topic } = self.address.clone();
        if !direct {
            return Ok(Chat { id, topic });
        }
        let (channels, account) = (&self.delivery.direct_channels, (platform, id));
        if let Some(channel) = channels.get(&account) {
            return Ok(Chat { id: channel.clone(), topic });
        }
        let channel = adapter.direct_chat(&account.1).await.map_err(|error| match error {
            SendError::Rejected(why) => SendError::Blocked(why),
            other => other,
        })?;
        channels.insert(account, channel.id.clone());
        Ok(Chat { id: channel.id, topic })
    }

    pub async fn write(&self, write: impl FnOnce(&Db) -> Result<()> + Send + 'static) -> Result<()> {
        self.delivery.store.write_lazily(write).await
    }
}

/// Whether a send failed in a way that cannot have left a message in the chat.
pub fn surely_failed<T>(outcome: &Result<T, SendError>) -> bool {
    !matches!(outcome, Ok(_) | Err(SendError::Unknown(_)))
}

pub fn counted<T>(outcome: Result<T, SendError>) -> Result<T, SendError> {
    METRICS.sent(outcome.is_err());
    outcome
}

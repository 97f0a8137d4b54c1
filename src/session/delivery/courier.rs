//! One chat's outbox, delivered in order and a part at a time.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use baton_api::{Adapter, Chat, Outgoing, Part, SendError, Upload};
use tokio::sync::watch;

use super::Show;
use super::pace::Limit;
use super::preview::Shown;
use crate::domain::{Address, Time, TurnId};
use crate::session::{App, lock};
use crate::store::{Db, OutboundMessage, OutboxRow, Preview};

/// An edit rings no bell, so after this long the reply is sent as a message of its own.
const PREVIEW_GOES_STALE: Duration = Duration::from_mins(2);
const REFUSED: &str = "The platform refused a message";

pub struct Courier {
    pub app: App,
    pub address: Address,
    pub calls: watch::Receiver<Option<Show>>,
    pub shown: Shown,
    /// Calls in a row that failed.
    pub failures: u32,
}

enum Next {
    Again,
    /// Sooner if called.
    Within(Duration),
    /// No sooner.
    After(Duration),
    Done,
}

impl Courier {
    pub fn new(app: App, address: Address, calls: watch::Receiver<Option<Show>>) -> Courier {
        Courier { app, address, calls, shown: Shown::default(), failures: 0 }
    }

    /// Returns when nothing is owed. A send in flight is seen through even while closing, since
    /// one that is cut short may have to be repeated.
    pub async fn work(&mut self) {
        let closing = self.app.closing.clone();
        while !closing.is_cancelled() {
            self.calls.mark_unchanged();
            let next = match self.step().await {
                Ok(next) => next,
                Err(error) => self.recover(error).await,
            };
            match next {
                Next::Again => {}
                Next::Within(pause) => {
                    _ = closing.run_until_cancelled(tokio::time::timeout(pause, self.calls.changed())).await
                }
                Next::After(pause) => _ = closing.run_until_cancelled(tokio::time::sleep(pause)).await,
                Next::Done => return,
            }
        }
    }

    async fn step(&mut self) -> Result<Next> {
        let Some(adapter) = self.app.platforms.listening(self.address.platform) else {
            return Ok(Next::Done);
        };
        let chat = &self.address;
        let (state, flood_until, row) = self
            .app
            .store
            .read(|db| Ok((db.chat(chat)?, db.flood_until(chat)?, db.next_outbox_row(chat)?)))?;
        if state.blocked.is_some() {
            return Ok(Next::Done);
        }
        if !flood_until.remaining().is_zero() {
            return Ok(Next::After(flood_until.remaining()));
        }
        match row {
            Some(row) => self.deliver(&*adapter, row).await.map(|()| Next::Again),
            None => Ok(self.show_progress(&adapter).await?.map_or(Next::Done, Next::Within)),
        }
    }

    async fn recover(&mut self, error: anyhow::Error) -> Next {
        let address = self.address.clone();
        tracing::warn!(chat = %address, "delivery failed: {error:#}");
        self.failures += 1;
        let noted = match error.downcast::<SendError>() {
            Ok(SendError::Flood(wait)) => {
                self.write(move |db| db.set_flood_wait(&address, Time::now() + wait)).await
            }
            Ok(SendError::Blocked(why)) => self.write(move |db| db.block(&address, &why)).await,
            Ok(SendError::Moved(chat)) => {
                let moved = Address {
                    id: if address.direct { address.id } else { chat.id },
                    topic: chat.topic,
                    ..address
                };
                let moves = moved != address;
                self.write(move |db| {
                    if moves { db.redirect(&address, &moved) } else { db.block(&address, "the chat is gone") }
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

    async fn deliver(&mut self, adapter: &dyn Adapter, mut row: OutboxRow) -> Result<()> {
        let (id, letter) = (row.id, row.letter.clone());
        let parts = adapter.render(&letter.text, letter.format);
        let total = if self.is_overtaken(&letter)? { 0 } else { parts.len() as u32 };
        for (number, part) in (0..total).zip(parts).skip(row.parts_sent as usize) {
            let replaces = letter.ends.filter(|_| number == 0);
            let message = self.outgoing(adapter, &mut row, part, number + 1 == total).await?;
            let refused =
                match self.place(adapter, &row, message, replaces).await.map_err(anyhow::Error::downcast) {
                    Ok(()) => None,
                    Err(Ok(SendError::Rejected(why))) => Some(why),
                    Err(Ok(error)) => return Err(error.into()),
                    Err(Err(error)) => return Err(error),
                };
            (self.failures, self.shown.buried) = (0, letter.ends.is_none());
            (row.parts_sent, row.unsure_since) = (number + 1, None);
            let (address, refused) =
                (self.address.clone(), refused.filter(|_| !letter.text.starts_with(REFUSED)));
            let record = move |db: &Db| {
                replaces.map_or(Ok(()), |turn| db.forget_preview(turn))?;
                if let Some(why) = &refused {
                    db.post(
                        &address,
                        &OutboundMessage::plain(format!(
                            "{REFUSED}: {why}. The session's transcript has it."
                        )),
                    )?;
                }
                if number + 1 == total {
                    db.remove_outbox_row(id)
                } else {
                    db.record_progress(id, number + 1, None)
                }
            };
            self.app.store.write_lazily_retrying(record).await?;
        }
        if row.parts_sent > total || total == 0 {
            self.write(move |db| db.remove_outbox_row(id)).await?;
        }
        Ok(())
    }

    /// Word that a message is queued is no news once its turn has come.
    fn is_overtaken(&self, letter: &OutboundMessage) -> Result<bool> {
        let Some(turn) = letter.while_waiting else { return Ok(false) };
        Ok(self.app.store.read(|db| db.turn(turn))?.is_none_or(|turn| turn.logged))
    }

    async fn outgoing(
        &self,
        adapter: &dyn Adapter,
        row: &mut OutboxRow,
        part: Part,
        last: bool,
    ) -> Result<Outgoing> {
        let letter = &row.letter;
        Ok(Outgoing {
            chat: self.chat(adapter).await?,
            part,
            buttons: if last { letter.buttons.clone() } else { Vec::new() },
            file: letter.file_name.clone().zip(row.file.take()).map(|(name, bytes)| Upload { name, bytes }),
            nonce: format!("{}{}", row.nonce, row.parts_sent),
            answers: letter.answers.clone(),
            maybe_repeat: false,
        })
    }

    /// Gets one part into the chat: in place of the turn's preview if it can, or else as a new message.
    async fn place(
        &self,
        adapter: &dyn Adapter,
        row: &OutboxRow,
        mut message: Outgoing,
        replaces: Option<TurnId>,
    ) -> Result<()> {
        let (id, sent, mut unsure_since) = (row.id, row.parts_sent, row.unsure_since);
        let preview = replaces.map(|turn| self.app.store.read(|db| db.preview(turn))).transpose()?.flatten();
        match replaces.zip(preview) {
            Some((turn, Preview { message: Some(shown), at, .. })) => {
                self.wait_for_pace(adapter).await?;
                self.app.store.write(move |db| db.record_progress(id, sent, unsure_since)).await?;
                let stale = self.shown.buried || at.elapsed() > PREVIEW_GOES_STALE;
                if !stale || self.counted(adapter.delete(&message.chat, shown).await).is_err() {
                    match self.counted(adapter.edit(shown, &message).await) {
                        Err(SendError::Rejected(_)) => {}
                        edited => return Ok(edited?),
                    }
                }
                self.write(move |db| db.forget_preview(turn)).await?;
            }
            Some((_, Preview { message: None, nonce, at })) => {
                (message.nonce, unsure_since) = (nonce, Some(at))
            }
            None => {}
        }
        message.maybe_repeat =
            unsure_since.is_some_and(|since| since.elapsed() >= adapter.capabilities().nonce_lasts);
        self.wait_for_pace(adapter).await?;
        self.app
            .store
            .write(move |db| db.record_progress(id, sent, unsure_since.or(Some(Time::now()))))
            .await?;
        let outcome = self.counted(adapter.send(&message).await);
        if matches!(&outcome, Err(error) if !matches!(error, SendError::Unknown(_))) {
            let before = row.unsure_since;
            self.write(move |db| db.record_progress(id, sent, before)).await?;
        }
        Ok(outcome.map(drop)?)
    }

    pub fn counted<T>(&self, outcome: Result<T, SendError>) -> Result<T, SendError> {
        self.app.metrics.sent(outcome.is_err());
        outcome
    }

    pub fn limits(&self, adapter: &dyn Adapter) -> [Limit; 2] {
        let (capabilities, platform) = (adapter.capabilities(), self.address.platform);
        let raised = self.app.config().platform(platform).sends_per_second;
        [
            Limit::of_chat(&self.address, &capabilities),
            Limit::of_platform(platform, raised.map_or(capabilities.sends_per_second, u32::from)),
        ]
    }

    async fn wait_for_pace(&self, adapter: &dyn Adapter) -> Result<()> {
        for limit in self.limits(adapter) {
            let wait = self.app.couriers.paces.book(limit, Instant::now());
            if !wait.is_zero() {
                self.app
                    .closing
                    .run_until_cancelled(tokio::time::sleep(wait))
                    .await
                    .context("Baton is shutting down")?;
            }
        }
        Ok(())
    }

    pub async fn chat(&self, adapter: &dyn Adapter) -> Result<Chat, SendError> {
        let Address { platform, direct, id, topic } = self.address;
        let known = lock(&self.app.couriers.direct_channels).get(&(platform, id)).copied();
        let id = match known {
            _ if !direct => id,
            Some(channel) => channel,
            None => {
                let channel = adapter.direct_chat(id).await.map_err(|error| match error {
                    SendError::Rejected(why) => SendError::Blocked(why),
                    other => other,
                })?;
                lock(&self.app.couriers.direct_channels).insert((platform, id), channel.id);
                channel.id
            }
        };
        Ok(Chat { platform, id, topic })
    }

    pub async fn write(&self, write: impl FnOnce(&Db) -> Result<()> + Send + 'static) -> Result<()> {
        self.app.store.write_lazily(write).await
    }
}

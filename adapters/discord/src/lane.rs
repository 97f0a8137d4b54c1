//! One channel's way into the inbox: what was missed first, then what is live, strictly in order.

use std::sync::Arc;

use baton_api::SendError;
use serde_json::Value;
use serenity::http::Route;
use tokio::sync::{Semaphore, mpsc, oneshot, watch};

use crate::bot::Bot;
use crate::cursor::{Cursor, Settling};
use crate::failure::{Failure, code, patiently};
use crate::interactions::Order;
use crate::model::{Message, read};
use crate::reader::Reader;
use crate::rest::get;

const PAGE: usize = 100;

pub(crate) enum Step {
    /// Messages may have been missed.
    Gap,
    /// Fetches them, if there was a gap.
    CatchUp,
    /// The server's description gave the id of the channel's latest message.
    Listed {
        latest: u64,
    },
    /// The server's description left the channel out: it is an archived thread, or gone.
    Unlisted,
    /// A catch-up that only channels in use are worth.
    Poll,
    Heartbeat,
    Message(Box<Message>),
    Edit(Box<Message>),
    Order(Box<Order>),
    /// The bot has opened this thread, so all of it is for the bot.
    Follow(oneshot::Sender<()>),
}

pub(crate) struct Lane {
    bot: Arc<Bot>,
    cursor: Cursor,
    /// There is a gap after the cursor, which must not move until that is fetched.
    is_behind: bool,
    /// The cursor is no longer in the database.
    is_forgotten: bool,
    settling: Settling,
    reader: Reader,
    fetches: Arc<Semaphore>,
    is_live: watch::Receiver<bool>,
}

impl Lane {
    pub fn new(
        bot: Arc<Bot>,
        cursor: Cursor,
        fetches: Arc<Semaphore>,
        is_live: watch::Receiver<bool>,
    ) -> Lane {
        let (settling, reader) = (Settling::default(), Reader::new(bot.clone()));
        Lane { bot, cursor, is_behind: false, is_forgotten: false, settling, reader, fetches, is_live }
    }

    pub async fn run(mut self, mut steps: mpsc::UnboundedReceiver<Step>) {
        while let Some(step) = steps.recv().await {
            self.take(step).await;
        }
    }

    async fn take(&mut self, step: Step) {
        match step {
            Step::Gap => self.is_behind = true,
            Step::CatchUp => self.catch_up().await,
            Step::Listed { latest } => {
                self.is_behind = latest > self.cursor.after;
                self.catch_up().await;
            }
            Step::Unlisted => {
                self.catch_up().await;
                if !self.is_behind && !self.cursor.joined {
                    self.forget().await;
                }
            }
            Step::Poll if !self.cursor.joined => {}
            Step::Poll => {
                self.is_behind = true;
                self.catch_up().await;
            }
            Step::Heartbeat => {
                let settled = self.settling.heartbeat();
                if !self.is_behind {
                    self.advance(settled).await;
                }
            }
            Step::Message(message) => {
                self.catch_up().await;
                let input = self.reader.message(&message, &mut self.cursor).await;
                self.bot.accept(Vec::from_iter(input)).await;
                self.settling.see(message.id.get());
            }
            Step::Edit(message) => {
                self.catch_up().await;
                let input = self.reader.edit(&message, &mut self.cursor).await;
                self.bot.accept(Vec::from_iter(input)).await;
            }
            Step::Order(order) => {
                self.catch_up().await;
                self.cursor.note(&self.bot, order.id.get(), &order.input).await;
                let input = self.reader.with_thread(order.input, &self.cursor).await;
                self.bot.accept(vec![input]).await;
                order.stored.send_replace(true);
            }
            Step::Follow(saved) => {
                if !self.cursor.joined {
                    // Someone may have written there already.
                    self.cursor.after = self.cursor.channel.get();
                    self.cursor.join(&self.bot, self.cursor.after).await;
                    self.is_behind = true;
                }
                saved.send(()).ok();
                self.catch_up().await;
            }
        }
    }

    async fn catch_up(&mut self) {
        // The server's cursor may move on while this waits for its turn.
        if self.is_behind && std::mem::take(&mut self.is_forgotten) {
            self.cursor.save(&self.bot).await;
        }
        while self.is_behind {
            let page = match patiently("fetch missed messages", || self.next_page()).await {
                Ok(page) => page,
                Err(failure) => return self.give_up(failure).await,
            };
            let is_last = page.len() < PAGE;
            let newest = page.iter().filter_map(|raw| raw["id"].as_str()?.parse().ok()).max().unwrap_or(0);
            let mut messages: Vec<Message> =
                page.into_iter().filter_map(|raw| read("message", raw)).collect();
            messages.sort_by_key(|message| message.id);
            let mut inputs = Vec::new();
            for message in &messages {
                inputs.extend(self.reader.message(message, &mut self.cursor).await);
            }
            self.bot.accept(inputs).await;
            self.is_behind = self.advance(newest).await && !is_last;
        }
    }

    /// Waits its turn among the other catch-ups, unless someone writes here meanwhile.
    async fn next_page(&self) -> Result<Vec<Value>, Failure> {
        let turn = async {
            let in_server = self.cursor.place.space().is_some();
            let fetch = if in_server { self.fetches.acquire().await.ok() } else { None };
            (fetch, self.bot.rest.limiter.background_slot().await)
        };
        let mut is_live = self.is_live.clone();
        let _turn = tokio::select! {
            biased;
            _ = is_live.wait_for(|&is_live| is_live) => None,
            turn = turn => Some(turn),
        };
        let query = vec![("after", self.cursor.after.to_string()), ("limit", PAGE.to_string())];
        let route = Route::ChannelMessages { channel_id: self.cursor.channel };
        self.bot.rest.fetch(get(route).params(Some(query))).await
    }

    /// Only a channel that is closed to the bot is given up on. Otherwise its next message tries again.
    async fn give_up(&mut self, failure: Failure) {
        self.is_behind = !matches!(failure.error, SendError::Blocked(_));
        if failure.code == code::UNKNOWN_CHANNEL || (!self.cursor.joined && !self.is_behind) {
            return self.forget().await;
        }
        tracing::warn!(channel = %self.cursor.channel, "could not fetch missed messages: {}", failure.error);
    }

    async fn forget(&mut self) {
        self.is_forgotten = true;
        self.cursor.forget(&self.bot).await;
    }

    /// Says whether the cursor moved.
    async fn advance(&mut self, to: u64) -> bool {
        let moves = to > self.cursor.after;
        if moves {
            self.cursor.after = to;
            self.cursor.save(&self.bot).await;
        }
        moves
    }
}

//! One channel's way into the inbox: what was missed first, then what is live, strictly in order.

use std::sync::Arc;

use baton_api::Input;
use serde_json::Value;
use serenity::http::Route;
use serenity::model::prelude::{ChannelType, Message};
use tokio::sync::{Semaphore, mpsc};

use crate::bot::{Bot, WITHOUT_CONTENT};
use crate::cursor::{Cursor, Settling};
use crate::gateway::read;
use crate::inbound::{self, Aim};
use crate::interactions::Order;
use crate::outbound;
use crate::rest::{Channel, Failure, code, get, patiently};

const PAGE: usize = 100;

pub(crate) enum Step {
    CatchUp,
    /// A catch-up that only channels in use are worth.
    Poll,
    Heartbeat,
    Message(Box<Message>),
    Order(Box<Order>),
}

pub(crate) struct Lane {
    bot: Arc<Bot>,
    cursor: Cursor,
    settling: Settling,
    fetches: Arc<Semaphore>,
    /// Where this lane joined, if it did. A catch-up can get there before earlier messages arrive live.
    joined_at: u64,
    is_thread: Option<bool>,
    explained_intent: bool,
}

impl Lane {
    pub fn new(bot: Arc<Bot>, cursor: Cursor, fetches: Arc<Semaphore>) -> Lane {
        Lane {
            bot,
            cursor,
            settling: Settling::default(),
            fetches,
            joined_at: 0,
            is_thread: None,
            explained_intent: false,
        }
    }

    pub async fn run(mut self, mut steps: mpsc::UnboundedReceiver<Step>) {
        while let Some(step) = steps.recv().await {
            match step {
                Step::Poll if !self.cursor.joined => {}
                Step::CatchUp | Step::Poll => self.catch_up().await,
                Step::Heartbeat => {
                    let settled = self.settling.heartbeat();
                    self.advance(settled).await;
                }
                Step::Message(message) => {
                    match self.input(&message).await {
                        Some(input) if is_blank(&input) => self.explain_intent(&input).await,
                        input => self.bot.accept(Vec::from_iter(input)).await,
                    }
                    self.settling.see(message.id.get());
                }
                Step::Order(order) => {
                    self.join(order.id.get()).await;
                    self.bot.accept(vec![order.input]).await;
                    order.stored.send_replace(true);
                }
            }
        }
    }

    async fn catch_up(&mut self) {
        loop {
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
                inputs.extend(self.input(message).await);
            }
            inputs.retain(|input| !is_blank(input));
            self.bot.accept(inputs).await;
            if !self.advance(newest).await || is_last {
                return;
            }
        }
    }

    async fn next_page(&self) -> Result<Vec<Value>, Failure> {
        let _turn = self.fetches.acquire().await;
        let query = vec![("after", self.cursor.after.to_string()), ("limit", PAGE.to_string())];
        let route = Route::ChannelMessages { channel_id: self.cursor.channel };
        self.bot.rest.fetch(get(route).params(Some(query))).await
    }

    async fn give_up(&self, failure: Failure) {
        if failure.code == code::UNKNOWN_CHANNEL || (!self.cursor.joined && !failure.bad_token) {
            return self.cursor.forget(&self.bot).await;
        }
        tracing::warn!(channel = %self.cursor.channel, "could not fetch missed messages: {}", failure.error);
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

    /// What came before `id` was not for the bot, and no later catch-up may take it to be.
    async fn join(&mut self, id: u64) {
        if !std::mem::replace(&mut self.cursor.joined, true) {
            self.joined_at = id;
            self.cursor.after = self.cursor.after.max(id - 1);
            self.cursor.save(&self.bot).await;
        }
    }

    /// The message as an input, if it is meant for the bot.
    async fn input(&mut self, message: &Message) -> Option<Input> {
        let space = self.cursor.place.space();
        let me = self.bot.me_in(space);
        let aim = inbound::aim(message, space, me);
        if aim == Aim::Elsewhere {
            return None;
        }
        let input = inbound::input(message, space, me);
        let admitted = self.bot.host.admits(&input.origin);
        if aim == Aim::AtNobody && !(admitted && self.follows_thread_at(message.id.get()).await) {
            return None;
        }
        if admitted {
            self.join(message.id.get()).await;
        }
        Some(input)
    }

    async fn follows_thread_at(&mut self, id: u64) -> bool {
        if self.bot.mention_only || !self.cursor.joined || id < self.joined_at {
            return false;
        }
        if self.is_thread.is_none() {
            let route = Route::Channel { channel_id: self.cursor.channel };
            let channel = patiently("look up a channel", || self.bot.rest.fetch::<Channel>(get(route))).await;
            self.is_thread = Some(channel.is_ok_and(|channel| {
                matches!(
                    channel.kind,
                    ChannelType::PublicThread | ChannelType::PrivateThread | ChannelType::NewsThread
                )
            }));
        }
        self.is_thread == Some(true)
    }

    /// Someone wrote to the bot, and Discord withheld the words.
    async fn explain_intent(&mut self, input: &Input) {
        if self.bot.reads_content() || self.explained_intent || !self.bot.host.admits(&input.origin) {
            return;
        }
        let text = format!("I could not read that: mention me, or use `/ask`.\n-# {WITHOUT_CONTENT}");
        self.explained_intent = outbound::remark(&self.bot.rest, self.cursor.channel, &text).await.is_ok();
    }
}

fn is_blank(input: &Input) -> bool {
    input.text.is_empty() && input.attachments.is_empty() && input.quote.is_none()
}

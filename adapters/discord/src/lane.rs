//! One channel's way into the inbox: what was missed first, then what is live.
//! Only a history that cannot be fetched is read out of order.

use std::sync::Arc;
use std::time::Duration;

use baton_api::commands::command_in;
use baton_api::http::backoff;
use baton_api::{Input, SendError};
use serde_json::Value;
use tokio::sync::{Semaphore, mpsc, oneshot, watch};
use tokio::time::{Instant, sleep_until};

use crate::bot::{Bot, now};
use crate::cursor::{Cursor, Settling, id_at, id_of_edit};
use crate::failure::{Failure, code};
use crate::interactions::Action;
use crate::model::{Message, read};
use crate::reader::Reader;
use crate::request::Request;

const PAGE: usize = 100;
/// After this many failed fetches in a row, what is live goes ahead of what was missed.
const TRIES_BEFORE_LIVE: u32 = 4;
/// So it does if the next try is further off than this.
const LONGEST_LIVE_WAIT: Duration = Duration::from_secs(5);
/// As long as the core keeps talk.
const TALK_LASTS: Duration = Duration::from_hours(24);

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
    Action(Box<Action>),
    /// The bot has opened this thread, so all of it is for the bot.
    Follow(oneshot::Sender<()>),
}

pub(crate) struct Lane {
    bot: Arc<Bot>,
    cursor: Cursor,
    /// There is a gap after the cursor, which must not move until that is fetched.
    is_behind: bool,
    /// Fetches that have failed in a row.
    failures: u32,
    retry_at: Option<Instant>,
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
        Lane {
            bot,
            cursor,
            is_behind: false,
            failures: 0,
            retry_at: None,
            is_forgotten: false,
            settling,
            reader,
            fetches,
            is_live,
        }
    }

    pub async fn run(mut self, mut steps: mpsc::UnboundedReceiver<Step>) {
        loop {
            tokio::select! {
                biased;
                step = steps.recv() => match step {
                    Some(step) => self.take(step).await,
                    None => return,
                },
                () = sleep_until(self.retry_at.unwrap_or_else(Instant::now)), if self.retry_at.is_some() => {
                    self.catch_up().await;
                }
            }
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
                self.prepare_for_live(message.id.get()).await;
                let mut batch = Vec::new();
                self.reader.message(&message, &mut self.cursor, 0, &mut batch).await;
                self.accept(batch, message.id.get()).await;
                self.settling.see(message.id.get());
            }
            Step::Edit(message) => {
                self.prepare_for_live(id_of_edit(&message)).await;
                let input = self.reader.edit(&message, &mut self.cursor).await;
                self.accept(Vec::from_iter(input), id_of_edit(&message)).await;
            }
            Step::Action(action) => {
                let at = action.id.get();
                self.prepare_for_live(at).await;
                self.cursor.join(&self.bot, at).await;
                let mut batch = Vec::new();
                self.reader.addressed(at, action.input, &self.cursor, &mut batch).await;
                self.accept(batch, at).await;
                action.stored.send_replace(true);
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

    /// Catches up before a live step with the id `at`, unless that keeps failing.
    async fn prepare_for_live(&mut self, at: u64) {
        self.catch_up().await;
        while let Some(retry_at) = self.retry_at
            && self.failures < TRIES_BEFORE_LIVE
            && retry_at <= Instant::now() + LONGEST_LIVE_WAIT
        {
            sleep_until(retry_at).await;
            self.catch_up().await;
        }
        self.cursor.check_listening(&self.bot, at).await;
    }

    /// `at` is the id of the batch's last input, which may be the one that switches listening.
    async fn accept(&mut self, batch: Vec<Input>, at: u64) {
        if !batch.is_empty() {
            self.bot.accept(batch).await;
            self.cursor.check_listening(&self.bot, at).await;
        }
    }

    /// After a transient fault, the lane stays behind and `retry_at` is set.
    async fn catch_up(&mut self) {
        self.retry_at = None;
        // The server's cursor may move on while this waits for its turn.
        if self.is_behind && std::mem::take(&mut self.is_forgotten) {
            self.cursor.save(&self.bot).await;
        }
        while self.is_behind {
            let page = match self.next_page().await {
                Ok(page) => page,
                Err(failure) if failure.error.is_transient() => return self.retry_later(failure.error),
                Err(failure) => return self.give_up(failure).await,
            };
            self.failures = 0;
            let is_last = page.len() < PAGE;
            let newest = page.iter().filter_map(|raw| raw["id"].as_str()?.parse().ok()).max().unwrap_or(0);
            let mut messages: Vec<Message> =
                page.into_iter().filter_map(|raw| read("message", raw)).collect();
            messages.sort_by_key(|message| message.id);
            self.accept_missed(&messages).await;
            self.is_behind = self.advance(newest).await && !is_last;
        }
    }

    async fn accept_missed(&mut self, messages: &[Message]) {
        let Some(last) = messages.last() else { return };
        // A crash may have come just after listening began, before the time of that was saved.
        self.cursor.check_listening(&self.bot, id_at(now())).await;
        let talk_from = id_at(now().saturating_sub(TALK_LASTS));
        let mut batch = Vec::new();
        for message in messages {
            self.reader.message(message, &mut self.cursor, talk_from, &mut batch).await;
            // A command may switch listening, which decides how the next message is read.
            if batch.last().is_some_and(|input| !input.overheard && command_in(&input.text).is_some()) {
                self.accept(std::mem::take(&mut batch), id_of_edit(message)).await;
            }
        }
        self.accept(batch, last.id.get()).await;
    }

    fn retry_later(&mut self, error: SendError) {
        let pause = match error {
            SendError::Flood(wait) => wait,
            error => {
                tracing::warn!(channel = %self.cursor.channel, "could not fetch missed messages, trying again: {error}");
                backoff(self.failures)
            }
        };
        self.failures = self.failures.saturating_add(1);
        self.retry_at = Some(Instant::now() + pause);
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
        let path =
            format!("channels/{}/messages?after={}&limit={PAGE}", self.cursor.channel, self.cursor.after);
        self.bot.rest.fetch(Request::get(path)).await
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

//! One channel's events, in order: first what was missed, then what arrives.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use baton_api::http::backoff;
use baton_api::{Input, SendError, until_stored};
use serde_json::json;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::event::{Action, Event};
use crate::history::{self, Reader};
use crate::inbound::{self, Context};
use crate::names::LOOKUP_TIMEOUT;
use crate::router::Shared;
use crate::send::is_thread_title;
use crate::state::{CHANNEL, Channel};
use crate::text::Names;
use crate::ts::Ts;

/// After these, new messages go ahead, and history is tried again later.
const ATTEMPTS: u32 = 6;
const RETRY_AFTER: Duration = Duration::from_mins(1);
const MAX_OPENINGS: usize = 20;
const NOT_A_MEMBER: &str = "Baton is not in this chat. Add it with /invite, or write to it under Apps.";
const NOT_CHECKED: &str = "Baton could not check with Slack that it is in this chat. Send that again.";

/// Told once an event is stored, with any answer for its sender alone.
pub type Done = oneshot::Sender<Option<&'static str>>;

pub enum Job {
    Handle(Box<Event>, Done),
    /// A socket has opened.
    Wake,
    /// The bot is no longer in the channel.
    Forget,
}

struct Waiting {
    event: Event,
    done: Option<Done>,
    moves_cursor: bool,
}

pub struct Lane {
    shared: Arc<Shared>,
    id: String,
    state: Channel,
    saved: Option<Channel>,
    jobs: UnboundedReceiver<Job>,
    backlog: VecDeque<Waiting>,
    /// The connection after which history was last read.
    read_after: u64,
    /// Set while history cannot be read. The cursor stays where it is until it can.
    retry_at: Option<Instant>,
    is_member: bool,
    openings: HashMap<Ts, Option<String>>,
}

impl Lane {
    pub fn new(shared: Arc<Shared>, id: String, state: Channel, jobs: UnboundedReceiver<Job>) -> Lane {
        let (saved, backlog, openings) = Default::default();
        Lane {
            shared,
            id,
            state,
            saved,
            jobs,
            backlog,
            read_after: 0,
            retry_at: None,
            is_member: false,
            openings,
        }
    }

    pub async fn run(mut self) {
        loop {
            self.take_jobs().await;
            let connection = self.shared.connections.load(Ordering::SeqCst);
            if connection != self.read_after || self.retry_at.is_some_and(|at| at <= Instant::now()) {
                self.read_after = connection;
                self.catch_up().await;
            } else if let Some(waiting) = self.backlog.pop_front() {
                self.handle(waiting).await;
            } else {
                self.save().await;
                let job = match self.retry_at {
                    Some(at) => timeout_at(at, self.jobs.recv()).await.unwrap_or(Some(Job::Wake)),
                    None => self.jobs.recv().await,
                };
                let Some(job) = job else { return };
                self.take(job).await;
            }
        }
    }

    async fn take_jobs(&mut self) {
        while let Ok(job) = self.jobs.try_recv() {
            self.take(job).await;
        }
    }

    async fn take(&mut self, job: Job) {
        match job {
            Job::Handle(event, done) => {
                self.backlog.push_back(Waiting { event: *event, done: Some(done), moves_cursor: true })
            }
            Job::Wake => {}
            Job::Forget => {
                self.read_after = self.shared.connections.load(Ordering::SeqCst);
                (self.is_member, self.saved, self.retry_at) = (false, None, None);
                self.shared.store.forget(&format!("{CHANNEL}{}", self.id)).await.ok();
            }
        }
    }

    /// If it fails, the same messages are read again, and the core drops them.
    async fn save(&mut self) {
        if self.is_member && self.saved.as_ref() != Some(&self.state) {
            let saved = self.shared.store.save(&format!("{CHANNEL}{}", self.id), &self.state).await;
            self.saved = saved.ok().map(|()| self.state.clone());
        }
    }

    async fn catch_up(&mut self) {
        let shared = self.shared.clone();
        // History has one rate limit for all channels. One in which somebody waits goes first.
        let mut _turn = None;
        while self.backlog.is_empty() && _turn.is_none() {
            tokio::select! {
                turn = shared.readers.acquire() => _turn = Some(turn),
                Some(job) = self.jobs.recv() => match job {
                    Job::Forget => return self.take(job).await,
                    job => self.take(job).await,
                },
            }
        }
        let reader = Reader { api: &shared.api, is_patient: true };
        let mut failures = if self.retry_at.take().is_some() { ATTEMPTS } else { 0 };
        let missed = loop {
            let failure = match reader.missed(&shared.me, &self.id, &self.state).await {
                Ok(missed) => break missed,
                Err(failure) => failure,
            };
            _turn = None;
            if !failure.error.is_transient() || failures == ATTEMPTS {
                tracing::warn!("cannot read what was missed in Slack's {}: {}", self.id, failure.error);
                self.retry_at = failure.error.is_transient().then(|| Instant::now() + RETRY_AFTER);
                return;
            }
            sleep(backoff(failures)).await;
            failures += 1;
        };
        self.is_member = true;
        self.take_jobs().await;
        for event in missed.events {
            let moves_cursor = event.time() <= missed.complete_to;
            self.backlog.push_back(Waiting { event, done: None, moves_cursor });
        }
        self.backlog.make_contiguous().sort_by_key(|waiting| waiting.event.time());
    }

    async fn handle(&mut self, Waiting { event, done, moves_cursor }: Waiting) {
        let refusal = match &event {
            Event::Action(action) => self.check_membership(action).await.err(),
            _ => {
                self.is_member = true;
                None
            }
        };
        if refusal.is_none()
            && let Some(input) = self.input(&event).await
        {
            let host = &*self.shared.host;
            until_stored(host, || host.accept(vec![input.clone()])).await;
        }
        if let Event::Message(message) = &event
            && moves_cursor
            && self.retry_at.is_none()
        {
            self.state.cursor = self.state.cursor.max(message.ts);
        }
        if let Some(done) = done {
            done.send(refusal).ok();
        }
    }

    /// A slash command can be typed anywhere, even in two people's direct chat, which is not the bot's.
    async fn check_membership(&mut self, action: &Action) -> Result<(), &'static str> {
        if !self.is_member {
            self.is_member =
                match self.shared.api.call("conversations.info", json!({ "channel": self.id })).await {
                    Ok(info) => {
                        info["channel"]["is_member"] == true || info["channel"]["user"] == *action.user
                    }
                    Err(failure) if matches!(failure.error, SendError::Blocked(_)) => false,
                    Err(_) => return Err(NOT_CHECKED),
                };
        }
        if self.is_member { Ok(()) } else { Err(NOT_A_MEMBER) }
    }

    /// `None` if the core has no use for it. Nothing is looked up for a stranger.
    async fn input(&mut self, event: &Event) -> Option<Input> {
        let shared = self.shared.clone();
        let Shared { api, host, me, .. } = &*shared;
        let (thread, written_at, is_under_mine, people) = match event {
            Event::Message(message) | Event::Edit(message) => {
                if let Some(thread) = message.thread().filter(|_| message.is_by(me)) {
                    self.state.join(thread, message.ts);
                }
                (
                    message.thread(),
                    message.ts,
                    message.parent_user_id.as_ref() == Some(me),
                    inbound::people(message),
                )
            }
            Event::Action(action) => (action.thread, action.at, false, vec![&*action.user]),
        };
        let has_joined = thread.is_some_and(|thread| self.state.had_joined(thread, written_at));
        let is_joined = !shared.mention_only && (has_joined || is_under_mine);
        let context = Context { me, channel: &self.id, is_joined, names: &Names::new() };
        let bare = inbound::input(event, &context)?;
        let is_served = !bare.overheard && host.admits(&bare.origin);
        if !is_served && !host.listens(&bare.origin.chat) {
            // The core hints at pairing, voids a code that a group has seen, and withdraws an edited request.
            return (!bare.overheard || bare.edited_at.is_some()).then_some(bare);
        }
        // The model is told who speaks only in a group.
        let people = people.into_iter().skip(inbound::is_direct(&self.id).into());
        let names = shared.names.of(api, people.filter(|user| user != me).collect()).await;
        let mut input = inbound::input(event, &Context { names: &names, ..context })?;
        if let (true, Some(thread), Some(branch)) = (is_served, thread, &mut input.thread) {
            self.state.join(thread, event.time());
            branch.opening = self.opening(thread).await;
        }
        Some(input)
    }

    async fn opening(&mut self, thread: Ts) -> Option<String> {
        if !self.openings.contains_key(&thread) {
            let Shared { api, names, .. } = &*self.shared;
            let first = timeout(LOOKUP_TIMEOUT, history::first_of_thread(api, &self.id, thread)).await;
            let opening = match first.ok().flatten().filter(|first| !is_thread_title(first)) {
                Some(first) => Some(inbound::opening(&first, &names.of(api, inbound::people(&first)).await)),
                None => None,
            };
            if self.openings.len() >= MAX_OPENINGS {
                self.openings.clear();
            }
            self.openings.insert(thread, opening);
        }
        self.openings.get(&thread)?.clone()
    }
}

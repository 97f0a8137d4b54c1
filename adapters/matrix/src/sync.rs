//! The sync loop: fetch, store, and only then save the position.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime};

use baton_api::{Health, Host, NotStored, Refusal, http};
use futures_util::{StreamExt, stream};
use reqwest::Method;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until};

use crate::api::{self, Failure};
use crate::bot::Bot;
use crate::chores::{self, Task};
use crate::direct;
use crate::event::{self, Event};
use crate::room::Room;
use crate::timeline::{self, News, Source, Start};

const POSITION: &str = "position";
const LONG_POLL: Duration = Duration::from_secs(25);
/// The first sync of an account with many rooms is slow.
const TIMEOUT: Duration = Duration::from_secs(90);
/// Keeps the loop from spinning on a server that does not hold a poll open.
const MIN_EMPTY_POLL: Duration = Duration::from_millis(250);
/// While nothing can be stored, `/stop` must still be seen soon.
const MAX_PAUSE_UNSTORED: Duration = Duration::from_secs(2);
const TIMELINE_LIMIT: u32 = 50;
const ROOMS_AT_ONCE: usize = 8;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Position {
    since: Option<String>,
    /// Rooms that could not be read, which the others do not wait for.
    behind: BTreeMap<String, Start>,
}

#[derive(Deserialize)]
struct Batch {
    next_batch: String,
    #[serde(default)]
    rooms: Rooms,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rooms {
    join: BTreeMap<String, Joined>,
    invite: BTreeMap<String, Invited>,
    leave: BTreeMap<String, IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Joined {
    state: Events,
    timeline: Events,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Invited {
    invite_state: Events,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Events {
    #[serde(deserialize_with = "event::readable")]
    events: Vec<Event>,
    /// Older events were left out.
    limited: bool,
}

pub async fn run(bot: &Bot) -> Refusal {
    let mut failures = 0;
    let position = loop {
        match bot.store.recall(POSITION) {
            Ok(position) => break position.unwrap_or_default(),
            Err(cause) => back_off(&*bot.host, &cause.into(), &mut failures).await,
        }
    };
    let mut reader = Reader { bot, position, rooms: HashMap::new(), retries: HashMap::new() };
    let mut wait = Duration::ZERO;
    loop {
        match reader.step(wait).await {
            Ok(()) => {
                bot.host.report(Health::Connected);
                failures = 0;
                wait = reader.longest_wait();
            }
            Err(failure) => {
                if let Some(refusal) = failure.refusal() {
                    return refusal;
                }
                back_off(&*bot.host, &failure, &mut failures).await;
                // Synapse answers an identical sync from its cache, without any `/stop` that came since.
                wait = Duration::from_millis((failures % 1000).into());
            }
        }
    }
}

pub async fn back_off(host: &dyn Host, failure: &Failure, failures: &mut u32) {
    let pause = match failure {
        Failure::NotStored(_) => http::backoff(*failures).min(MAX_PAUSE_UNSTORED),
        _ => http::backoff(*failures).max(failure.wait()),
    };
    *failures += 1;
    tracing::warn!(retry_in = ?pause, "Matrix: {failure}");
    host.report(Health::Trouble(failure.to_string()));
    sleep(pause).await;
}

struct Reader<'a> {
    bot: &'a Bot,
    position: Position,
    /// The state of the rooms that have been read.
    rooms: HashMap<String, Room>,
    /// For a room that is behind: how often it has failed, and when to try again.
    retries: HashMap<String, (u32, Instant)>,
}

impl Reader<'_> {
    fn longest_wait(&self) -> Duration {
        self.retries.values().map(|(_, at)| at.duration_since(Instant::now())).fold(LONG_POLL, Duration::min)
    }

    async fn step(&mut self, wait: Duration) -> Result<(), Failure> {
        let began = Instant::now();
        let Batch { next_batch, rooms: Rooms { join, invite, leave } } = self.fetch(wait).await?;
        let mut next = Position { since: Some(next_batch.clone()), ..self.position.clone() };
        let is_quiet = join.is_empty() && invite.is_empty() && leave.is_empty() && next.behind.is_empty();
        if is_quiet && self.position.since.is_some() {
            self.position = next;
            sleep_until(began + MIN_EMPTY_POLL.min(wait)).await;
            return Ok(());
        }
        for room in leave.keys() {
            next.behind.remove(room);
            self.rooms.remove(room);
            self.retries.remove(room);
        }
        let sources = self.sources(join, &mut next.behind);
        let news = self.read(sources, &next_batch, &mut next.behind).await;
        store_news(self.bot, &news).await?;
        for room in leave.keys() {
            direct::forget(self.bot, room).await?;
            chores::cancel(self.bot, room).await?;
        }
        for (room, invited) in &invite {
            if let Some(task) = invitation(&invited.invite_state.events, &self.bot.me) {
                chores::add(self.bot, room, task).await?;
            }
        }
        self.bot.store.save(POSITION, &next).await?;
        self.position = next;
        Ok(())
    }

    async fn fetch(&mut self, wait: Duration) -> Result<Batch, Failure> {
        let nothing = json!({"not_types": ["*"]});
        let kinds = timeline::kinds();
        let (state, limit) = match self.position.since {
            Some(_) => (json!({"types": kinds}), TIMELINE_LIMIT),
            None => (nothing.clone(), 1),
        };
        let timeline = json!({"types": kinds, "limit": limit});
        let room =
            json!({"state": state, "timeline": timeline, "ephemeral": nothing, "account_data": nothing});
        let filter = json!({"room": room, "presence": nothing, "account_data": nothing});
        let request = (self.bot.api.client(Method::GET, &["sync"]).timeout(TIMEOUT))
            .query(&[("filter", filter.to_string()), ("timeout", wait.as_millis().to_string())])
            .query(&[("since", &self.position.since)]);
        let batch = api::json::<Batch>(request).await;
        if batch.as_ref().is_err_and(|failure| failure.status() == Some(400) && !failure.is_transient()) {
            tracing::warn!(
                "Matrix: the homeserver does not know the saved position, so Baton continues from now"
            );
            self.position = Position::default();
            self.retries.clear();
        }
        batch
    }

    /// The rooms to read now. What comes for a room that is behind is read with the rest of its gap.
    fn sources(
        &mut self,
        joined: BTreeMap<String, Joined>,
        behind: &mut BTreeMap<String, Start>,
    ) -> Vec<(String, Source)> {
        // The very first sync is old history.
        let Some(since) = &self.position.since else { return Vec::new() };
        let mut sources = Vec::new();
        for (room, Joined { state, timeline }) in joined {
            if !state.events.is_empty() {
                self.rooms.remove(&room);
            }
            let mut events = state.events.iter().chain(&timeline.events);
            if events.any(|event| event.new_membership(&self.bot.me) == Some("join")) {
                behind.insert(room, Start::Invitation);
            } else if timeline.limited || behind.contains_key(&room) {
                behind.entry(room).or_insert(Start::After(since.clone()));
            } else if !timeline.events.is_empty() {
                sources.push((room, Source::Sync(timeline.events)));
            }
        }
        let is_due = |room: &String| self.retries.get(room).is_none_or(|(_, at)| *at <= Instant::now());
        let due = behind.iter().filter(|(room, _)| is_due(room));
        sources.extend(due.map(|(room, start)| (room.clone(), Source::History(start.clone()))));
        sources
    }

    async fn read(
        &mut self,
        sources: Vec<(String, Source)>,
        until: &str,
        behind: &mut BTreeMap<String, Start>,
    ) -> Vec<News> {
        let bot = self.bot;
        let mut readings = Vec::new();
        for (id, source) in sources {
            let known = self.rooms.remove(&id);
            readings.push(async move { (timeline::read(bot, &id, known, source, until).await, id) });
        }
        let mut all_news = Vec::new();
        for (outcome, id) in stream::iter(readings).buffered(ROOMS_AT_ONCE).collect::<Vec<_>>().await {
            match outcome {
                Ok((room, news)) => {
                    self.rooms.insert(id.clone(), room);
                    all_news.push(news);
                }
                Err(failure) if failure.is_transient() => {
                    tracing::warn!(
                        room = id,
                        "Matrix: a room's messages wait until they can be read: {failure}"
                    );
                    let (failures, at) = self.retries.entry(id.clone()).or_insert((0, Instant::now()));
                    *at = Instant::now() + http::backoff(*failures).max(failure.wait());
                    *failures += 1;
                    behind.entry(id).or_insert(Start::After(self.position.since.clone().unwrap_or_default()));
                    continue;
                }
                Err(failure) => tracing::warn!(room = id, "Matrix: a room cannot be read: {failure}"),
            }
            behind.remove(&id);
            self.retries.remove(&id);
        }
        all_news
    }
}

/// The homeserver puts the invitation itself last, after what the inviter's server says of the room.
fn invitation(state: &[Event], me: &str) -> Option<Task> {
    let event =
        state.iter().rfind(|event| event.kind == event::MEMBER && event.state_key.as_deref() == Some(me))?;
    let is_direct = event.content["is_direct"] == true;
    Some(Task::Join { inviter: event.sender.clone(), is_direct, seen: SystemTime::now() })
}

async fn store_news(bot: &Bot, all_news: &[News]) -> Result<(), NotStored> {
    // Over all rooms, so that a person's room is the one that they last wrote in.
    let mut by_time: Vec<_> = all_news.iter().collect();
    by_time.sort_by_key(|news| news.last_time);
    let inputs: Vec<_> = by_time.iter().flat_map(|news| news.inputs.clone()).collect();
    for news in by_time {
        if let Err(cause) = prepare(bot, news).await {
            inputs.iter().for_each(|input| bot.host.arrived(input));
            return Err(cause);
        }
    }
    if inputs.is_empty() { Ok(()) } else { bot.host.accept(inputs).await }
}

/// What has to be stored before a room's inputs are answered.
async fn prepare(bot: &Bot, news: &News) -> Result<(), NotStored> {
    if let Some(old) = &news.upgraded_from {
        bot.host.migrate(old.as_str().into(), news.room.as_str().into()).await?;
    }
    if let Some(input) = news.inputs.iter().rfind(|input| input.origin.space.is_none()) {
        direct::remember(bot, &input.origin.user.0, &news.room).await?;
    }
    if let Some(person) = news.encrypted_by.clone() {
        chores::add(bot, &news.room, Task::ExplainEncryption { person }).await?;
    }
    if news.is_deserted {
        chores::add(bot, &news.room, Task::LeaveUnlessServed).await?;
    }
    Ok(())
}

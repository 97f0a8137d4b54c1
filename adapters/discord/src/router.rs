//! Sorts what arrives into one lane a channel, and finds the channels that have something to catch up on.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use baton_api::Id;
use futures_util::future::join_all;
use serenity::model::prelude::{ChannelId, GuildId, RoleId};
use tokio::sync::{Semaphore, mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::bot::Bot;
use crate::cursor::{Cursor, Place, Settling, id_of_edit};
use crate::direct::Opener;
use crate::inbound::{self, Aim};
use crate::interactions::Action;
use crate::lane::{Lane, Step};
use crate::model::Message;
use crate::server::{NewRole, Server};

const SERVER_PREFIX: &str = "server/";
const ROLE_PREFIX: &str = "role/";
/// Of servers' channels. So few that a direct chat's catch-up never queues behind many.
const FETCHES_AT_ONCE: usize = 4;
/// After this, a server's known channels catch up without knowing which of them have changed.
const DESCRIBED_WITHIN: Duration = Duration::from_secs(5);

pub(crate) enum Arrival {
    /// A new session, which replays nothing.
    Ready,
    /// There is no connection for now.
    Poll,
    Heartbeat,
    Server(Server),
    Role(NewRole),
    Message(Box<Message>),
    Edit(Box<Message>),
    Action(Box<Action>),
    /// The bot has opened a thread. `saved` is told once a restart would follow it too.
    Opened {
        thread: ChannelId,
        server: GuildId,
        saved: oneshot::Sender<()>,
    },
}

/// A server's cursor stands in for all its channels that have none of their own.
struct Watched {
    after: u64,
    settling: Settling,
}

struct LaneHandle {
    place: Place,
    steps: mpsc::UnboundedSender<Step>,
    /// Someone may be waiting for an answer there.
    is_live: watch::Sender<bool>,
}

struct Router {
    bot: Arc<Bot>,
    lanes: HashMap<ChannelId, LaneHandle>,
    /// Those that this session has been told about.
    servers: HashMap<GuildId, Watched>,
    described_by: Option<Instant>,
    fetches: Arc<Semaphore>,
    tasks: JoinSet<()>,
    opener: Opener,
}

pub(crate) async fn run(bot: Arc<Bot>, arrivals: mpsc::UnboundedReceiver<Arrival>) {
    let (onward, to_route) = mpsc::unbounded_channel();
    tokio::join!(show_to_host(&bot, arrivals, onward), route_all(bot.clone(), to_route));
}

fn server_key(id: impl Into<i64>) -> String {
    format!("{SERVER_PREFIX}{}/", id.into())
}

/// The router and its lanes stand still while nothing can be stored, and this does not.
async fn show_to_host(
    bot: &Bot,
    mut arrivals: mpsc::UnboundedReceiver<Arrival>,
    onward: mpsc::UnboundedSender<Arrival>,
) {
    while let Some(arrival) = arrivals.recv().await {
        match &arrival {
            Arrival::Action(action) => bot.host.arrived(&action.input),
            Arrival::Message(message) => {
                let space = message.guild_id.map(i64::from);
                let me = bot.me_in(space);
                if inbound::aim(message, space, me) == Aim::AtBot {
                    bot.host.arrived(&inbound::input(message, space, me));
                }
            }
            _ => {}
        }
        onward.send(arrival).ok();
    }
}

async fn route_all(bot: Arc<Bot>, mut arrivals: mpsc::UnboundedReceiver<Arrival>) {
    // Catching up may begin before Discord has described the servers.
    let roles = bot.recall_all(ROLE_PREFIX).await;
    let roles = roles.into_iter().filter_map(|(server, role)| Some((server.parse().ok()?, role)));
    *bot.roles.lock().unwrap() = roles.collect();
    let cursors = Cursor::recall_all(&bot).await;
    let mut router = Router {
        bot,
        lanes: HashMap::new(),
        servers: HashMap::new(),
        described_by: None,
        fetches: Arc::new(Semaphore::new(FETCHES_AT_ONCE)),
        tasks: JoinSet::new(),
        opener: Opener::default(),
    };
    for cursor in cursors {
        router.start_lane(cursor);
    }
    router.tell_all(|| Step::Gap);
    loop {
        let described_by = router.described_by;
        tokio::select! {
            arrival = arrivals.recv() => match arrival {
                Some(arrival) => router.route(arrival).await,
                None => return,
            },
            opened = router.opener.opened() => {
                router.watch_behind(Vec::from_iter(opened)).await;
                router.opener.proceed(&router.bot).await;
            }
            () = sleep_until(described_by.unwrap_or_else(Instant::now)), if described_by.is_some() => {
                router.described_by = None;
                router.catch_up_where(|place| place.space().is_some_and(|id| !router.is_described(id)));
            }
        }
    }
}

impl Router {
    async fn route(&mut self, arrival: Arrival) {
        match arrival {
            Arrival::Ready => self.begin_session().await,
            Arrival::Poll => {
                self.lanes.values().for_each(|lane| _ = lane.is_live.send_replace(false));
                self.tell_all(|| Step::Poll);
            }
            Arrival::Heartbeat => {
                self.tell_all(|| Step::Heartbeat);
                for (id, server) in &mut self.servers {
                    let settled = server.settling.heartbeat();
                    if settled > server.after {
                        server.after = settled;
                        self.bot.save(&server_key(*id), &settled).await;
                    }
                }
            }
            Arrival::Server(server) if server.unavailable => {}
            Arrival::Server(server) => self.survey(server).await,
            Arrival::Role(new) => self.learn_role(new.guild_id, new.role.of_bot(self.bot.id)).await,
            Arrival::Message(message) => {
                if let Some(server) = message.guild_id.and_then(|id| self.servers.get_mut(&id)) {
                    server.settling.see(message.id.get());
                }
                self.prepare_lane(&message, message.id.get() - 1).await;
                self.tell(message.channel_id, Step::Message(message));
            }
            Arrival::Edit(message) => {
                // The message may be of any age, so its id says nothing about how far its channel was read.
                let server = message.guild_id.and_then(|id| self.servers.get(&id));
                self.prepare_lane(&message, server.map_or(id_of_edit(&message), |server| server.after)).await;
                self.tell(message.channel_id, Step::Edit(message));
            }
            Arrival::Action(action) => {
                self.watch_live(Cursor::new(
                    action.channel,
                    Place::of(&action.input.origin),
                    action.id.get(),
                ))
                .await;
                self.mark_live(action.channel);
                self.tell(action.channel, Step::Action(action));
            }
            Arrival::Opened { thread, server, saved } => {
                self.watch_live(Cursor::new(thread, Place::Server { id: server.into() }, thread.get())).await;
                self.mark_live(thread);
                self.tell(thread, Step::Follow(saved));
            }
        }
    }

    async fn begin_session(&mut self) {
        self.servers.clear();
        self.described_by = Some(Instant::now() + DESCRIBED_WITHIN);
        self.lanes.values().for_each(|lane| _ = lane.is_live.send_replace(false));
        self.tell_all(|| Step::Gap);
        self.catch_up_where(|place| place.space().is_none());

        let known: HashSet<_> = self.lanes.values().map(|lane| lane.place).collect();
        let mut users: VecDeque<_> = self.bot.host.accounts().iter().filter_map(Id::number).collect();
        users.retain(|&user| !known.contains(&Place::Direct { user }));
        self.opener = Opener::start(&self.bot, users).await;
    }

    /// Sees to it that the message's channel has a lane, reading on from `after`, if the message is of use.
    async fn prepare_lane(&mut self, message: &Message, after: u64) {
        let (channel, space) = (message.channel_id, message.guild_id.map(i64::from));
        let me = self.bot.me_in(space);
        let aim = inbound::aim(message, space, me);
        if !self.lanes.contains_key(&channel) && inbound::is_talk(message, me) {
            let input = inbound::input(message, space, me);
            // The comment that follows a forward may address the bot.
            let may_be_for_bot = aim == Aim::AtBot || (aim == Aim::AtNobody && message.forwarded().is_some());
            let is_served = || self.bot.host.admits(&input.origin) || inbound::is_pairing(&input);
            if (may_be_for_bot && is_served()) || self.bot.listens(&input.origin) {
                self.watch_live(Cursor::new(channel, Place::of(&input.origin), after)).await;
            } else if aim == Aim::AtBot && message.edited_timestamp.is_none() {
                // A stranger leaves no trace here. Whether to give a hint is for the core to say.
                self.bot.accept(vec![input]).await;
            }
        }
        if aim != Aim::Elsewhere {
            self.mark_live(channel);
        }
    }

    /// Gives a lane to a channel that has just spoken. It may have missed messages that nothing has looked for yet.
    async fn watch_live(&mut self, cursor: Cursor) {
        if self.lanes.contains_key(&cursor.channel) {
            return;
        }
        match self.unread_after(cursor.place).await {
            Some(unread) => {
                self.watch_behind(vec![Cursor { after: unread.min(cursor.after), ..cursor }]).await
            }
            None => {
                cursor.save(&self.bot).await;
                self.start_lane(cursor);
            }
        }
    }

    /// How far a place's channels without a lane were read, unless this session has dealt with them.
    async fn unread_after(&self, place: Place) -> Option<u64> {
        match place {
            Place::Direct { .. } => self.opener.unread_after(),
            Place::Server { id } if self.is_described(id) => None,
            Place::Server { id } => self.bot.recall(&server_key(id)).await,
        }
    }

    fn is_described(&self, server: i64) -> bool {
        self.servers.keys().any(|&known| i64::from(known) == server)
    }

    async fn learn_role(&self, server: GuildId, role: Option<RoleId>) {
        let Some(role) = role else { return };
        let known = self.bot.roles.lock().unwrap().insert(server.into(), role);
        if known != Some(role) {
            self.bot.save(&format!("{ROLE_PREFIX}{server}"), &role.get()).await;
        }
    }

    /// Catches up on each channel that the bot can read and that was written in since it was last heard.
    async fn survey(&mut self, server: Server) {
        self.learn_role(server.id, server.role_of(self.bot.id)).await;
        let (key, place) = (server_key(server.id), Place::Server { id: server.id.into() });
        let heard = self.bot.recall(&key).await;
        let mut unlisted: HashSet<_> = self.channels_where(|found| found == place).collect();
        let (mut newest, mut changed) = (heard.unwrap_or(0), Vec::new());
        for channel in server.channels_and_threads() {
            self.bot.remember_channel(channel, Some(server.id));
            newest = newest.max(channel.latest());
            let has_lane = unlisted.remove(&channel.id);
            match heard {
                _ if !server.can_read(self.bot.id, channel) => {}
                _ if has_lane => self.tell(channel.id, Step::Listed { latest: channel.latest() }),
                Some(after) if channel.latest() > after => {
                    changed.push(Cursor::new(channel.id, place, after))
                }
                // A server met for the first time has no downtime to make up for.
                _ => {}
            }
        }
        self.watch_behind(changed).await;
        unlisted.into_iter().for_each(|channel| self.tell(channel, Step::Unlisted));

        // `newest` may be a message that is yet to be dispatched, so it settles like any other.
        let after = heard.unwrap_or(newest);
        if heard.is_none() {
            self.bot.save(&key, &after).await;
        }
        let mut settling = Settling::default();
        settling.see(newest);
        self.servers.insert(server.id, Watched { after, settling });
    }

    /// Gives a lane, which catches up, to each of these channels that has none.
    async fn watch_behind(&mut self, mut cursors: Vec<Cursor>) {
        cursors.retain(|cursor| !self.lanes.contains_key(&cursor.channel));
        // Together, so that hundreds of them share a commit.
        join_all(cursors.iter().map(|cursor| cursor.save(&self.bot))).await;
        for cursor in cursors {
            let channel = cursor.channel;
            self.start_lane(cursor);
            self.tell(channel, Step::Gap);
            self.tell(channel, Step::CatchUp);
        }
    }

    fn start_lane(&mut self, cursor: Cursor) {
        let (steps, to_take) = mpsc::unbounded_channel();
        let (is_live, liveness) = watch::channel(false);
        self.lanes.insert(cursor.channel, LaneHandle { place: cursor.place, steps, is_live });
        self.tasks.spawn(Lane::new(self.bot.clone(), cursor, self.fetches.clone(), liveness).run(to_take));
    }

    fn channels_where(&self, matches: impl Fn(Place) -> bool) -> impl Iterator<Item = ChannelId> {
        self.lanes.iter().filter(move |(_, lane)| matches(lane.place)).map(|(&channel, _)| channel)
    }

    fn catch_up_where(&self, matches: impl Fn(Place) -> bool) {
        self.channels_where(matches).for_each(|channel| self.tell(channel, Step::CatchUp));
    }

    fn mark_live(&self, channel: ChannelId) {
        if let Some(lane) = self.lanes.get(&channel) {
            lane.is_live.send_replace(true);
        }
    }

    fn tell(&self, channel: ChannelId, step: Step) {
        if let Some(lane) = self.lanes.get(&channel) {
            drop(lane.steps.send(step));
        }
    }

    fn tell_all(&self, step: impl Fn() -> Step) {
        self.lanes.keys().for_each(|&channel| self.tell(channel, step()));
    }
}

//! Sorts what arrives into one lane a channel, and finds the channels that have something to catch up on.

use std::collections::HashMap;
use std::sync::Arc;

use baton_api::Id;
use serde::Deserialize;
use serenity::model::prelude::{ChannelId, ChannelType, GuildId, Message, RoleId, UserId};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;

use crate::bot::{Bot, now};
use crate::cursor::{Cursor, Place, Settling, id_at};
use crate::inbound::{self, Aim};
use crate::interactions::Order;
use crate::lane::{Lane, Step};
use crate::rest::{Channel, patiently};

const SERVER_PREFIX: &str = "server/";
const ROLE_PREFIX: &str = "role/";
/// The id up to which the direct chats of everyone served have a cursor.
const DIRECT_KEY: &str = "direct/";
const FETCHES_AT_ONCE: usize = 4;
/// Discord frowns on bots that open many direct chats.
const DIRECT_CHATS_OPENED: usize = 25;

pub(crate) enum Arrival {
    /// A new session, which replays nothing.
    Ready,
    /// There is no connection for now.
    Poll,
    Heartbeat,
    Server(Server),
    Message(Box<Message>),
    Order(Box<Order>),
}

/// What a new session is told about each server.
#[derive(Deserialize)]
pub(crate) struct Server {
    id: GuildId,
    #[serde(default)]
    unavailable: bool,
    #[serde(default)]
    channels: Vec<Channel>,
    #[serde(default)]
    threads: Vec<Channel>,
    #[serde(default)]
    roles: Vec<Role>,
}

#[derive(Deserialize)]
struct Role {
    id: RoleId,
    tags: Option<RoleTags>,
}

#[derive(Deserialize)]
struct RoleTags {
    bot_id: Option<UserId>,
}

/// A server's cursor stands in for all its channels that have none of their own.
struct Watched {
    after: u64,
    settling: Settling,
}

struct Router {
    bot: Arc<Bot>,
    lanes: HashMap<ChannelId, (Place, mpsc::UnboundedSender<Step>)>,
    /// Those that this session has been told about.
    servers: HashMap<GuildId, Watched>,
    fetches: Arc<Semaphore>,
    tasks: JoinSet<()>,
    /// Gives the id of the moment of connecting, and the direct chats that were opened then.
    opening: JoinSet<(u64, Vec<Cursor>)>,
}

pub(crate) async fn run(bot: Arc<Bot>, arrivals: mpsc::UnboundedReceiver<Arrival>) {
    let (onward, to_route) = mpsc::unbounded_channel();
    tokio::join!(show_to_host(&bot, arrivals, onward), route_all(bot.clone(), to_route));
}

/// Saved before connecting, so that a first session which ends before it has opened the direct chats loses nothing.
pub(crate) async fn mark_first_start(bot: &Bot) {
    if bot.recall(DIRECT_KEY).await.is_empty() {
        bot.save(DIRECT_KEY, Some(id_at(now()).to_string())).await;
    }
}

fn server_key(id: impl Into<i64>) -> String {
    format!("{SERVER_PREFIX}{}/", id.into())
}

async fn recall_id(bot: &Bot, key: &str) -> Option<u64> {
    bot.recall(key).await.pop()?.1.parse().ok()
}

/// The router and its lanes stand still while nothing can be stored, and this does not.
async fn show_to_host(
    bot: &Bot,
    mut arrivals: mpsc::UnboundedReceiver<Arrival>,
    onward: mpsc::UnboundedSender<Arrival>,
) {
    while let Some(arrival) = arrivals.recv().await {
        match &arrival {
            Arrival::Order(order) => bot.host.arrived(&order.input),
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
    // Catching up begins before Discord has described the servers.
    let roles = bot.recall(ROLE_PREFIX).await;
    let roles = roles.iter().filter_map(|(server, role)| Some((server.parse().ok()?, role.parse().ok()?)));
    *bot.roles.lock().unwrap() = roles.collect();
    let cursors = Cursor::recall_all(&bot).await;
    let mut router = Router {
        bot,
        lanes: HashMap::new(),
        servers: HashMap::new(),
        fetches: Arc::new(Semaphore::new(FETCHES_AT_ONCE)),
        tasks: JoinSet::new(),
        opening: JoinSet::new(),
    };
    cursors.into_iter().for_each(|cursor| router.start_lane(cursor));
    loop {
        tokio::select! {
            arrival = arrivals.recv() => match arrival {
                Some(arrival) => router.route(arrival).await,
                None => return,
            },
            Some(Ok((connected, cursors))) = router.opening.join_next() => {
                router.adopt_direct_chats(connected, cursors).await
            }
        }
    }
}

impl Router {
    async fn route(&mut self, arrival: Arrival) {
        match arrival {
            Arrival::Ready => {
                self.servers.clear();
                self.tell_all(|| Step::CatchUp);
                self.open_direct_chats();
            }
            Arrival::Poll => self.tell_all(|| Step::Poll),
            Arrival::Heartbeat => {
                self.tell_all(|| Step::Heartbeat);
                for (id, server) in &mut self.servers {
                    let settled = server.settling.heartbeat();
                    if settled > server.after {
                        server.after = settled;
                        self.bot.save(&server_key(*id), Some(settled.to_string())).await;
                    }
                }
            }
            Arrival::Server(server) if server.unavailable => {}
            Arrival::Server(server) => self.survey(server).await,
            Arrival::Message(message) => self.route_message(message).await,
            Arrival::Order(order) => {
                let (channel, origin) = (order.channel, &order.input.origin);
                self.watch_live(channel, Place::of(origin), order.id.get()).await;
                self.tell(channel, Step::Order(order));
            }
        }
    }

    async fn route_message(&mut self, message: Box<Message>) {
        if let Some(server) = message.guild_id.and_then(|id| self.servers.get_mut(&id)) {
            server.settling.see(message.id.get());
        }
        let channel = message.channel_id;
        if !self.lanes.contains_key(&channel) {
            let space = message.guild_id.map(i64::from);
            let me = self.bot.me_in(space);
            if inbound::aim(&message, space, me) != Aim::AtBot {
                return;
            }
            let input = inbound::input(&message, space, me);
            if !self.bot.host.admits(&input.origin) && !inbound::is_pairing(&input) {
                // A stranger leaves no trace here. Whether to give a hint is for the core to say.
                return self.bot.accept(vec![input]).await;
            }
            self.watch_live(channel, Place::of(&input.origin), message.id.get() - 1).await;
        }
        self.tell(channel, Step::Message(message));
    }

    /// Gives a lane to a channel that has just spoken. It may have missed messages that nothing has looked for yet.
    async fn watch_live(&mut self, channel: ChannelId, place: Place, after: u64) {
        if self.lanes.contains_key(&channel) {
            return;
        }
        match self.unread_after(place).await {
            Some(unread) => {
                let joined = matches!(place, Place::Direct { .. });
                self.watch(Cursor { channel, place, after: unread.min(after), joined }).await;
                self.tell(channel, Step::CatchUp);
            }
            None => self.watch(Cursor { channel, place, after, joined: true }).await,
        }
    }

    /// How far a place's channels without a lane were read, unless this session has dealt with them.
    async fn unread_after(&self, place: Place) -> Option<u64> {
        match place {
            Place::Direct { .. } if !self.opening.is_empty() => recall_id(&self.bot, DIRECT_KEY).await,
            Place::Server { id } if self.servers.keys().all(|&known| i64::from(known) != id) => {
                recall_id(&self.bot, &server_key(id)).await
            }
            _ => None,
        }
    }

    /// Gives a lane to each channel that was written in since the server was last heard.
    async fn survey(&mut self, server: Server) {
        let is_mine = |role: &&Role| role.tags.as_ref().is_some_and(|tags| tags.bot_id == Some(self.bot.id));
        if let Some(role) = server.roles.iter().find(is_mine) {
            let known = self.bot.roles.lock().unwrap().insert(server.id.into(), role.id);
            if known != Some(role.id) {
                self.bot.save(&format!("{ROLE_PREFIX}{}", server.id), Some(role.id.to_string())).await;
            }
        }
        let key = server_key(server.id);
        let heard = recall_id(&self.bot, &key).await;
        let mut newest = heard.unwrap_or(0);
        for channel in server.channels.iter().chain(&server.threads) {
            let latest = channel.last_message_id.map_or(0, u64::from);
            newest = newest.max(latest);
            // A server met for the first time has no downtime to make up for.
            let Some(after) = heard.filter(|&heard| latest > heard) else { continue };
            if channel.kind != ChannelType::Forum && !self.lanes.contains_key(&channel.id) {
                let place = Place::Server { id: server.id.into() };
                self.watch(Cursor { channel: channel.id, place, after, joined: false }).await;
                self.tell(channel.id, Step::CatchUp);
            }
        }
        // `newest` may be a message that is yet to be dispatched, so it settles like any other.
        let after = heard.unwrap_or(newest);
        if heard.is_none() {
            self.bot.save(&key, Some(after.to_string())).await;
        }
        let mut settling = Settling::default();
        settling.see(newest);
        self.servers.insert(server.id, Watched { after, settling });
    }

    /// Discord lists no direct chats, so each person's is opened ahead of their first message.
    fn open_direct_chats(&mut self) {
        let mut users: Vec<_> = self.bot.host.accounts().iter().filter_map(Id::number).collect();
        users.retain(|&user| self.lanes.values().all(|(place, _)| *place != Place::Direct { user }));
        users.truncate(DIRECT_CHATS_OPENED);
        let (bot, connected) = (self.bot.clone(), id_at(now()));
        // Dropping the old set aborts its task and leaves no result to collect.
        self.opening = JoinSet::new();
        self.opening.spawn(async move {
            // Someone added since the last session may have written while there was none.
            let earlier = recall_id(&bot, DIRECT_KEY).await;
            let mut cursors = Vec::new();
            for user in users {
                let account = Id::from(user);
                if let Ok(channel) =
                    patiently("open a direct chat", || bot.rest.direct_channel(&account)).await
                {
                    let after =
                        channel.last_message_id.map_or(0, u64::from).min(earlier.unwrap_or(connected));
                    cursors.push(Cursor {
                        channel: channel.id,
                        place: Place::Direct { user },
                        after,
                        joined: true,
                    });
                }
            }
            (connected, cursors)
        });
    }

    async fn adopt_direct_chats(&mut self, connected: u64, cursors: Vec<Cursor>) {
        for cursor in cursors {
            let channel = cursor.channel;
            self.watch(cursor).await;
            self.tell(channel, Step::CatchUp);
        }
        self.bot.save(DIRECT_KEY, Some(connected.to_string())).await;
    }

    /// Does nothing if the channel has a lane already.
    async fn watch(&mut self, cursor: Cursor) {
        if !self.lanes.contains_key(&cursor.channel) {
            cursor.save(&self.bot).await;
            self.start_lane(cursor);
        }
    }

    fn start_lane(&mut self, cursor: Cursor) {
        let (sender, steps) = mpsc::unbounded_channel();
        self.lanes.insert(cursor.channel, (cursor.place, sender));
        self.tasks.spawn(Lane::new(self.bot.clone(), cursor, self.fetches.clone()).run(steps));
    }

    fn tell(&self, channel: ChannelId, step: Step) {
        if let Some((_, lane)) = self.lanes.get(&channel) {
            drop(lane.send(step));
        }
    }

    fn tell_all(&self, step: impl Fn() -> Step) {
        self.lanes.keys().for_each(|&channel| self.tell(channel, step()));
    }
}

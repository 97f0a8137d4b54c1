//! A strict fake of Slack: the Web API and Socket Mode, for an app made from Baton's manifest.

mod api;
mod markup;
mod methods;
mod people;
mod socket;
mod state;

use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::routing::{get, post};
use serde_json::{Value, json};

pub use self::api::{Failure, scopes_for};
pub use self::state::manifest;
use self::state::{Kind, State};
use super::chat::{ChatPlatform, Fault, Place};
use super::provider::Gate;
use super::server::Server;
use super::world::{MEMBER, OWNER, World};
use super::{assert_nothing_refused, until, wait_for};

pub const TOKEN: &str = "xoxb-1-secret-bot";
pub const APP_TOKEN: &str = "xapp-1-A0BATON-secret-app";
pub const BOT: &str = "U0BATON";
/// The channel of [`Place::Group`].
pub const GROUP: &str = "C0GENERAL";

type Shared = Arc<Mutex<State>>;

pub struct Slack {
    state: Shared,
    server: Server,
}

pub fn account(user: i64) -> String {
    format!("U{user:08}")
}

impl World {
    pub fn add_slack(&self) -> Slack {
        let fake = Slack::start();
        self.configure(&format!(
            "slack = {{ token = '{TOKEN}', app_token = '{APP_TOKEN}', api_url = '{}' }}
             users.owner.slack = '{}'
             users.sam.slack = '{}'",
            fake.url(),
            account(OWNER),
            account(MEMBER),
        ));
        fake
    }
}

fn lock(state: &Shared) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

impl Slack {
    pub fn start() -> Slack {
        let state = Arc::new(Mutex::new(State::new()));
        let router = Router::new()
            .route("/api/{method}", post(api::call))
            .route("/upload/{file}", post(api::upload))
            .route("/files-pri/{file}", get(api::download))
            .route("/link", get(socket::upgrade));
        let server = Server::start(router.with_state(state.clone()));
        lock(&state).origin = server.url.clone();
        Slack { state, server }
    }

    /// The value of `slack.api_url`.
    pub fn url(&self) -> String {
        format!("{}/api", self.server.url)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Calls that are refused with this error do not fail the test.
    pub fn expect_refusals(&self, error: &'static str) {
        self.state().expected.push(error);
    }

    pub fn revoke_scope(&self, scope: &str) {
        self.state().scopes.retain(|granted| granted != scope);
    }

    /// The tokens now belong to a bot in another workspace.
    pub fn move_to_team(&self, team: &'static str) {
        self.state().team = team;
    }

    /// The bot token now belongs to another app than the app-level token.
    pub fn move_to_app(&self, app: &'static str) {
        self.state().app = app;
    }

    /// Befalls the next call of `method`.
    pub fn fail_next(&self, method: &str, failure: Failure) {
        self.state().failures.entry(method.into()).or_default().push_back(failure);
    }

    /// The next call of `method` takes effect, and is answered once the gate opens.
    pub fn hold_next(&self, method: &str) -> Gate {
        let gate = Gate::new();
        self.fail_next(method, Failure::Held(gate.clone()));
        gate
    }

    /// While this is on, reading the channel's history gets a 503.
    pub fn break_history(&self, channel: &str, is_broken: bool) {
        self.state().channel(channel).is_broken = is_broken;
    }

    pub fn calls(&self, method: &str) -> usize {
        self.state().calls.get(method).copied().unwrap_or(0)
    }

    /// The bot's messages in a channel or one of its threads, as history gives them.
    pub fn messages(&self, channel: &str, thread: Option<&str>) -> Vec<Value> {
        let state = self.state();
        let all = state.channels.get(channel).into_iter().flat_map(|channel| channel.messages.values());
        let is_here = |message: &&Value| state::thread_of(message) == thread;
        all.filter(|message| message["user"] == BOT && message["subtype"] != "channel_join")
            .filter(is_here)
            .cloned()
            .collect()
    }

    pub fn screen(&self, channel: &str, thread: Option<&str>) -> Vec<String> {
        self.messages(channel, thread).iter().map(markup::shown).collect()
    }

    #[track_caller]
    pub fn wait_for(&self, channel: &str, thread: Option<&str>, text: &str) {
        until(&format!("{text:?} in {channel}"), || self.screen(channel, thread).join("\n").contains(text));
    }

    pub fn reactions(&self, channel: &str, ts: &str) -> Value {
        self.state().channel(channel).messages[ts]["reactions"].clone()
    }

    fn locate<'a>(&self, place: &'a Place) -> (String, Option<&'a str>) {
        match place {
            Place::Direct(user) => (state::direct_id(&account(*user)), None),
            Place::Group => (GROUP.into(), None),
            Place::Thread(ts) => (GROUP.into(), Some(ts)),
        }
    }

    /// A channel that the bot is in. An id that starts with `G` makes a group DM.
    pub fn add_channel(&self, id: &str) {
        self.state().add_channel(id, if id.starts_with('G') { Kind::GroupDm } else { Kind::Public }, None);
    }

    /// The person's direct chat with the bot.
    pub fn dm(&self, user: i64) -> String {
        self.state().open_direct(&account(user))
    }
}

impl Drop for Slack {
    fn drop(&mut self) {
        self.drop_sockets();
        assert_nothing_refused("Slack", &self.state().refusals);
    }
}

impl ChatPlatform for Slack {
    fn add_to(world: &World) -> Slack {
        world.add_slack()
    }

    fn key(&self) -> &'static str {
        "slack"
    }

    fn command_prefix(&self) -> char {
        '!'
    }

    fn lift_limits(&self, world: &World) {
        self.state().has_rate_limits = false;
        world.configure("slack.sends_per_second = 1000");
    }

    fn account(&self, user: i64) -> String {
        account(user)
    }

    fn say(&self, user: i64, place: &Place, text: &str) {
        self.type_in(user, place, &markup::typed(text));
    }

    fn command(&self, user: i64, place: &Place, line: &str) {
        self.say(user, place, &format!("!{line}"));
    }

    fn mention(&self, user: i64, place: &Place, text: &str) {
        self.type_in(user, place, format!("<@{BOT}> {}", markup::typed(text)).trim_end());
    }

    fn send_file(&self, user: i64, name: &str, bytes: &[u8], caption: &str) {
        let files = [self.file(name, "text/plain", bytes)];
        let message = json!({ "subtype": "file_share", "text": markup::typed(caption), "files": files });
        self.post(user, &self.dm(user), message);
    }

    fn choose(&self, user: i64, place: &Place, label: &str) {
        let (channel, thread) = self.locate(place);
        let (message, button) = wait_for(&format!("the button {label:?}"), || {
            self.messages(&channel, thread).into_iter().rev().find_map(|message| {
                let button = markup::buttons(&message).find(|it| markup::label(it) == label)?.clone();
                Some((message, button))
            })
        });
        self.press(user, &channel, &message, &button);
    }

    fn texts(&self, place: &Place) -> Vec<String> {
        let (channel, thread) = self.locate(place);
        self.screen(&channel, thread)
    }

    fn files(&self, place: &Place) -> Vec<(String, Vec<u8>)> {
        let (channel, thread) = self.locate(place);
        let (messages, state) = (self.messages(&channel, thread), self.state());
        let files =
            messages.iter().filter_map(|message| state.files.get(message["files"][0]["id"].as_str()?));
        files.map(|file| (file.name.clone(), file.bytes.clone().unwrap())).collect()
    }

    fn threads(&self) -> Vec<Place> {
        let mut state = self.state();
        let mine = state.channel(GROUP).messages.values().filter(|message| message["user"] == BOT);
        let threads: std::collections::BTreeSet<_> = mine.filter_map(state::thread_of).collect();
        threads.into_iter().map(|ts| Place::Thread(ts.into())).collect()
    }

    fn pings(&self) -> usize {
        self.state().pings
    }

    fn break_next_send(&self, fault: Fault) {
        let failure = match fault {
            Fault::Flood => Failure::Flood,
            Fault::Outage => Failure::Outage,
            Fault::LostResponse => Failure::LostResponse,
        };
        self.fail_next(api::ANY_SEND, failure);
    }
}

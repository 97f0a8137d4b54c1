//! A strict fake of Discord, and what people do and see on it.
//!
//! `dm(user)` is a person's direct chat. Any other id is a channel or thread of one server.

mod api;
mod chat;
mod gateway;
mod interactions;
mod limits;
mod messages;
mod people;
mod server;
mod state;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::Value;

use self::gateway::Outbound;
pub use self::server::permission;
use self::state::{Response, State};
use super::server::Server;
use super::wait_for;

pub const TOKEN: &str = "NzAwMDAwMDAwMDAwMDAwMDA3.GtEsT0.only-the-fake-discord-takes-this-token";
pub const BOT: i64 = 700_000_000_000_000_007;
pub const OTHER_BOT: i64 = 700_000_000_000_000_008;
/// The role that Discord made for the bot, which has its name.
pub const ROLE: i64 = 700_000_000_000_000_009;
pub const SERVER: i64 = 600_000_000_000_000_006;

/// The channel of the threads that [`Discord::thread`] makes.
pub const LOBBY: i64 = 41;

/// A message's flags.
pub mod flag {
    pub const EPHEMERAL: u64 = 1 << 6;
    pub const LOADING: u64 = 1 << 7;
    pub const SILENT: u64 = 1 << 12;
    pub const VOICE: u64 = 1 << 13;
    pub const COMPONENTS_ONLY: u64 = 1 << 15;
}

/// The kinds of call that a fault can be aimed at.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    Send,
    Edit,
    Delete,
    React,
    History,
    /// The first response to an interaction.
    Callback,
    OpenDirectChat,
    OpenThread,
    FetchMessage,
    SignIn,
    FindGateway,
    Other,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// A 429 that asks for this many seconds. Calling again sooner counts as a refusal.
    Flood(f64),
    /// The same for all routes but those of interactions.
    GlobalFlood(f64),
    /// This status, with nothing done.
    Status(u16),
    /// This status and this code of Discord's, with nothing done.
    Refusal(u16, u32),
    /// The call takes effect, but its response never arrives.
    LostResponse,
}

type Shared = Arc<Mutex<State>>;

pub struct Discord {
    server: Server,
    state: Shared,
}

impl Discord {
    pub fn start() -> Discord {
        let state = Shared::default();
        let router = axum::Router::new()
            .route("/gateway", axum::routing::get(gateway::accept))
            .fallback(api::serve)
            .with_state(state.clone());
        let server = Server::start(router);
        state.lock().unwrap().url = server.url.clone();
        Discord { server, state }
    }

    pub fn url(&self) -> String {
        self.server.url.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    // How the application and the service are set up.

    pub fn turn_off_message_content(&self) {
        self.state().content_withheld = true;
    }

    pub fn heartbeat_every(&self, millis: u64) {
        self.state().heartbeat_ms = Some(millis);
    }

    /// New sessions are told nothing about the server, as when that is slow to come.
    pub fn keep_server_unavailable(&self) {
        self.state().server_unavailable = true;
    }

    /// From now on the bot may neither read nor post there. Slash commands still reach it.
    pub fn shut_out(&self, channel: i64) {
        self.deny(channel, permission::VIEW_CHANNEL);
    }

    /// The permissions that the bot lacks there from now on.
    pub fn deny(&self, channel: i64, permissions: u64) {
        self.state().denied.insert(channel, permissions);
    }

    /// Each channel takes so many sends in so much time, and the headers of each response say so.
    pub fn limit_sends(&self, count: u32, within: Duration) {
        self.state().limits.send_bucket = Some((count, within));
    }

    pub fn raise_global_limit(&self, calls_a_second: usize) {
        self.state().limits.raised_limit = Some(calls_a_second);
    }

    pub fn dm(&self, user: i64) -> i64 {
        self.state().direct_channel(user)
    }

    /// One that began from no message.
    pub fn thread(&self) -> i64 {
        let mut state = self.state();
        let id = state.next_id();
        state.add_thread(id, LOBBY, OTHER_BOT, "a thread")
    }

    // What people see.

    /// The id and text of each of the bot's messages, oldest first.
    pub fn messages(&self, channel: i64) -> Vec<(i64, String)> {
        self.state()
            .by_bot(channel)
            .map(|message| (id(&message["id"]), text(&message["content"]).into()))
            .collect()
    }

    pub fn screen(&self, channel: i64) -> String {
        self.messages(channel).into_iter().map(|(_, text)| text).collect::<Vec<_>>().join("\n")
    }

    /// Waits until the channel shows `wanted`, and gives the id of the message that does.
    #[track_caller]
    pub fn wait_for(&self, channel: i64, wanted: &str) -> i64 {
        wait_for(&format!("{wanted:?} on Discord"), || {
            self.messages(channel).into_iter().find_map(|(id, text)| text.contains(wanted).then_some(id))
        })
    }

    /// A message as Discord keeps it.
    pub fn message(&self, id: i64) -> Value {
        self.state().messages[&id].clone()
    }

    /// The text of each message of the bot that made a sound. An edit makes none.
    pub fn notifications(&self, channel: i64) -> Vec<String> {
        let state = self.state();
        state.notifications.iter().filter(|(at, _)| *at == channel).map(|(_, text)| text.clone()).collect()
    }

    /// The id and name of each thread that the bot opened in a channel.
    pub fn opened_threads(&self, channel: i64) -> Vec<(i64, String)> {
        let state = self.state();
        let opened =
            state.threads.iter().filter(|(_, thread)| (thread.parent, thread.owner) == (channel, BOT));
        opened.map(|(&id, thread)| (id, thread.name.clone())).collect()
    }

    /// What the bot showed to this person alone.
    pub fn whispers(&self, user: i64) -> Vec<String> {
        self.state().whispers.iter().filter(|(to, _)| *to == user).map(|(_, text)| text.clone()).collect()
    }

    /// The name and content of each file that the bot sent.
    pub fn uploads(&self, channel: i64) -> Vec<(String, Vec<u8>)> {
        let state = self.state();
        let files = state.by_bot(channel).flat_map(|message| list(&message["attachments"]));
        files.map(|file| (text(&file["filename"]).into(), state.files[&id(&file["id"])].clone())).collect()
    }

    /// How many interactions have no response yet, or still show "thinking".
    pub fn unresolved(&self) -> usize {
        let waits = |response: &Option<Response>| matches!(response, None | Some(Response::Thinking(_)));
        self.state().interactions.values().filter(|interaction| waits(&interaction.response)).count()
    }

    // Faults.

    pub fn fail_next(&self, call: Call, fault: Fault) {
        self.state().planned_faults.push((call, fault));
    }

    pub fn end_faults(&self) {
        self.state().planned_faults.clear();
    }

    /// Not at once, since a killed process's last call may still be on its way.
    pub fn end_flood_at_sign_in(&self, channel: i64) {
        self.state().limits.unsaved_floods.push(messages_route("POST", channel));
    }

    /// Fetches of the channel's history get no answer until [`Discord::end_stalls`].
    pub fn stall_history(&self, channel: i64) {
        self.state().stalled.insert(messages_route("GET", channel));
    }

    pub fn end_stalls(&self) {
        self.state().stalled.clear();
    }

    /// Cuts the WebSocket. The session can be resumed.
    pub fn drop_connection(&self) {
        self.state().hang_up(Outbound::Cut);
    }

    /// Closes the WebSocket with this code and forgets the session, so that nothing is replayed.
    pub fn end_session(&self, code: u16) {
        let mut state = self.state();
        state.hang_up(Outbound::Close(code));
        state.session = None;
    }

    /// The WebSocket stays open, and nothing more comes out of it.
    pub fn go_silent(&self) {
        self.state().hang_up(Outbound::Silence);
    }

    // What the service saw.

    pub fn connected(&self) -> bool {
        self.state()
            .session
            .as_ref()
            .and_then(|session| session.socket.as_ref())
            .is_some_and(|s| !s.is_closed())
    }

    pub fn identifies(&self) -> usize {
        self.state().identifies
    }

    /// How many calls of this kind have come, failed ones too.
    pub fn calls(&self, call: Call) -> usize {
        self.state().calls.iter().filter(|(made, _)| *made == call).count()
    }

    /// How often the channel's history has been asked for.
    pub fn history_fetches(&self, channel: i64) -> usize {
        let wanted = messages_route("GET", channel);
        self.state().calls.iter().filter(|(_, route)| *route == wanted).count()
    }

    /// Lets calls be refused for this reason without failing the test.
    pub fn expect_refusals(&self, reason: &'static str) {
        self.state().expected_refusals.push(reason);
    }

    /// How many of the channel's messages offer buttons.
    pub fn messages_with_buttons(&self, channel: i64) -> usize {
        self.state().by_bot(channel).filter(|message| state::buttons(message).next().is_some()).count()
    }
}

/// Calls that broke Discord's rules or could have pinged someone fail the test. Planned faults do not.
impl Drop for Discord {
    fn drop(&mut self) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let State { refusals, expected_refusals, .. } = &mut *state;
        refusals.retain(|refusal| !expected_refusals.iter().any(|reason| refusal.ends_with(reason)));
        super::assert_nothing_refused("Discord", refusals);
    }
}

fn messages_route(method: &str, channel: i64) -> String {
    format!("{method} /api/v10/channels/{channel}/messages")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn id(value: &Value) -> i64 {
    text(value).parse().unwrap_or_default()
}

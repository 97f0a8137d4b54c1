//! A strict fake of Telegram's Bot API, and the people who use it.
//!
//! A direct chat has the id of its user, and a group has a negative one.

mod api;
mod chat;
mod methods;
mod rules;

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, UNIX_EPOCH};

use serde_json::{Value, json};
use tokio::sync::Notify;

use super::server::Server;

pub const TOKEN: &str = "4242:fake-telegram-token-for-tests-0123456";
pub const BOT_ID: i64 = 4242;
pub const BOT_NAME: &str = "baton_test_bot";

/// One of the bot's messages, as it now reads.
#[derive(Clone, Debug)]
pub struct Message {
    pub id: i64,
    pub chat: i64,
    pub topic: Option<i64>,
    pub reply_to: Option<i64>,
    /// What a person sees: the text or the caption, without tags.
    pub text: String,
    pub html: String,
    pub buttons: Vec<Button>,
    pub kind: Kind,
    /// Its file's name and content.
    pub file: Option<(String, Vec<u8>)>,
    pub silent: bool,
    pub edits: usize,
    /// When it was sent or last edited.
    pub at: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Text,
    Document,
    Photo,
    Voice,
}

/// What a chat can be set to, by its people or by its age.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Setting {
    Topics,
    NoDrafts,
    NoReactions,
    NoVoiceMessages,
    NoDocuments,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Button {
    pub label: String,
    pub data: String,
}

#[derive(Clone, Debug)]
pub enum Fault {
    /// A 429. The chat refuses every call for this many seconds.
    Flood(u64),
    /// An error with this status and description. The call has no effect.
    Error(u16, &'static str),
    /// The call takes effect, and the connection breaks before its answer.
    LostResponse,
    /// The call is never answered, and has no effect.
    Hang,
    /// The call succeeds, which lets a later one be the one that fails.
    Pass,
}

#[derive(Default)]
struct State {
    last_id: i64,
    last_update: i64,
    unacknowledged: VecDeque<Value>,
    chats: HashMap<i64, ChatState>,
    files: Vec<(Vec<u8>, Duration)>,
    faults: HashMap<String, VecDeque<Fault>>,
    calls: HashMap<String, usize>,
    /// Why calls were refused as malformed. Any fails the test.
    refusals: Vec<String>,
    menu: Vec<String>,
    loses_next_topic: bool,
    /// The kinds of update that the last poll asked for. Others are dropped when they happen.
    allowed_updates: Vec<Value>,
    /// Set on a self-hosted server: its folder, and whether it runs with `--local`.
    disk: Option<(PathBuf, bool)>,
}

#[derive(Default)]
struct ChatState {
    messages: Vec<Message>,
    /// What people wrote, by id.
    written: HashMap<i64, Value>,
    reactions: HashMap<i64, String>,
    /// Its text, until a message dismisses it.
    draft: Option<String>,
    topics: Vec<(i64, String)>,
    settings: HashSet<Setting>,
    blocked: bool,
    migrated_to: Option<i64>,
    deleted_topics: HashSet<i64>,
    flooded_until: Option<Instant>,
    /// Calls made while the chat was blocked or flooded.
    unwelcome_calls: usize,
}

impl State {
    fn next_id(&mut self) -> i64 {
        self.last_id += 1;
        self.last_id
    }

    fn chat(&mut self, id: i64) -> &mut ChatState {
        self.chats.entry(id).or_default()
    }
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    /// Wakes the waiting poll: there is an update, or a newer poll.
    poll_news: Notify,
    /// Wakes tests that wait for the bot to write.
    bot_wrote: Condvar,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

pub struct Telegram {
    shared: Arc<Shared>,
    server: Server,
}

/// What people do.
impl Telegram {
    pub fn start() -> Telegram {
        let shared = Arc::new(Shared::default());
        Telegram { server: Server::start(api::router(shared.clone())), shared }
    }

    pub fn url(&self) -> String {
        self.server.url.clone()
    }

    /// Writes in the user's direct chat.
    pub fn write(&self, user: i64, text: &str) {
        self.write_in(user, user, text);
    }

    pub fn write_in(&self, chat: i64, user: i64, text: &str) {
        self.send(chat, user, json!({"text": text}));
    }

    /// Sends a message with any of the Bot API's fields, and gives its id.
    pub fn send(&self, chat: i64, user: i64, fields: Value) -> i64 {
        let id = self.shared.state().next_id();
        let mut message =
            json!({"message_id": id, "date": now(), "chat": wire_chat(chat), "from": wire_user(user)});
        message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.shared.state().chat(chat).written.insert(id, message.clone());
        self.push("message", message);
        id
    }

    pub fn forward(&self, chat: i64, user: i64, text: &str) -> i64 {
        let origin = json!({"type": "hidden_user", "sender_user_name": "Someone", "date": 1});
        self.send(chat, user, json!({"text": text, "forward_origin": origin}))
    }

    /// Telegram also reports edits that leave the text as it was.
    pub fn edit(&self, chat: i64, id: i64, text: &str) {
        let mut message = self.shared.state().chat(chat).written[&id].clone();
        (message["text"], message["edit_date"]) = (text.into(), now().into());
        self.push("edited_message", message);
    }

    pub fn set(&self, chat: i64, setting: Setting) {
        self.shared.state().chat(chat).settings.insert(setting);
    }

    /// From now on it is `telegram-bot-api --dir FOLDER`, which serves no files.
    pub fn self_host(&self, folder: &Path, is_local: bool) {
        self.shared.state().disk = Some((folder.into(), is_local));
    }

    /// Stores a file whose download takes `delay`, and gives the object for a message's `document`
    /// or `voice`, or for one size in its `photo`.
    pub fn file(&self, bytes: &[u8], delay: Duration) -> Value {
        let mut state = self.shared.state();
        state.files.push((bytes.to_vec(), delay));
        json!({"file_id": (state.files.len() - 1).to_string(), "file_size": bytes.len()})
    }

    pub fn press(&self, user: i64, message: &Message, button: &Button) {
        let id = self.shared.state().next_id().to_string();
        let query =
            json!({"id": id, "from": wire_user(user), "message": message.wire(), "data": button.data});
        self.push("callback_query", query);
    }

    pub fn set_blocked(&self, chat: i64, blocked: bool) {
        self.shared.state().chat(chat).blocked = blocked;
    }

    pub fn end_flood(&self, chat: i64) {
        self.shared.state().chat(chat).flooded_until = None;
    }

    pub fn delete_topic(&self, chat: i64, topic: i64) {
        self.shared.state().chat(chat).deleted_topics.insert(topic);
    }

    /// The next message to a topic is told that there is none, as happens to live ones.
    pub fn lose_next_topic(&self) {
        self.shared.state().loses_next_topic = true;
    }

    /// Upgrades a group, so that its old id is refused. Telegram's notices are left to the test.
    pub fn migrate(&self, from: i64, to: i64) {
        self.shared.state().chat(from).migrated_to = Some(to);
    }

    /// Queues faults for the next calls of a method, such as `sendMessage`.
    pub fn fail(&self, method: &str, faults: impl IntoIterator<Item = Fault>) {
        self.shared.state().faults.entry(method.to_lowercase()).or_default().extend(faults);
    }

    fn push(&self, kind: &str, content: Value) {
        let mut state = self.shared.state();
        if !state.allowed_updates.is_empty() && !state.allowed_updates.contains(&kind.into()) {
            return;
        }
        state.last_update += 1;
        let update = json!({"update_id": state.last_update, kind: content});
        state.unacknowledged.push_back(update);
        self.shared.poll_news.notify_waiters();
    }
}

/// What people see, and what the bot did.
impl Telegram {
    pub fn messages(&self, chat: i64) -> Vec<Message> {
        self.shared.state().chat(chat).messages.clone()
    }

    pub fn screen(&self, chat: i64) -> String {
        self.shared
            .state()
            .chat(chat)
            .messages
            .iter()
            .map(|message| &*message.text)
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// Waits, without polling, for a message that holds `text`, and gives the newest such.
    #[track_caller]
    pub fn wait_for(&self, chat: i64, text: &str) -> Message {
        let find =
            |state: &mut State| state.chat(chat).messages.iter().rfind(|it| it.text.contains(text)).cloned();
        let patience = Duration::from_secs(60);
        let waited = self
            .shared
            .bot_wrote
            .wait_timeout_while(self.shared.state(), patience, |state| find(state).is_none());
        let found = find(&mut waited.unwrap().0);
        let Some(message) = found else {
            panic!("no {text:?} in chat {chat}, which shows:\n{}", self.screen(chat))
        };
        message
    }

    pub fn draft(&self, chat: i64) -> Option<String> {
        self.shared.state().chat(chat).draft.clone()
    }

    #[track_caller]
    pub fn wait_for_draft(&self, chat: i64, text: &str) {
        super::until(&format!("a draft with {text:?}"), || {
            self.draft(chat).is_some_and(|draft| draft.contains(text))
        });
    }

    /// The texts of the messages that made a sound.
    pub fn notifications(&self, chat: i64) -> Vec<String> {
        self.messages(chat)
            .into_iter()
            .filter(|message| !message.silent)
            .map(|message| message.text)
            .collect()
    }

    /// The bot's, on a person's message.
    pub fn reaction(&self, chat: i64, message: i64) -> Option<String> {
        self.shared.state().chat(chat).reactions.get(&message).cloned()
    }

    /// The ids and names of those that the bot has opened.
    pub fn topics(&self, chat: i64) -> Vec<(i64, String)> {
        self.shared.state().chat(chat).topics.clone()
    }

    /// How often a method was called, whatever came of it.
    pub fn calls(&self, method: &str) -> usize {
        self.shared.state().calls.get(&method.to_lowercase()).copied().unwrap_or_default()
    }

    pub fn polls(&self) -> usize {
        self.calls("getUpdates")
    }

    pub fn unacknowledged(&self) -> usize {
        self.shared.state().unacknowledged.len()
    }

    /// Calls to a chat that had already told the bot to wait, or had blocked it.
    pub fn unwelcome_calls(&self, chat: i64) -> usize {
        self.shared.state().chat(chat).unwelcome_calls
    }

    pub fn menu(&self) -> Vec<String> {
        self.shared.state().menu.clone()
    }
}

impl Drop for Telegram {
    fn drop(&mut self) {
        let state = self.shared.state.lock().unwrap_or_else(PoisonError::into_inner);
        super::assert_nothing_refused("Telegram", &state.refusals);
    }
}

impl Message {
    /// As the Bot API gives it, in a `reply_to_message` for one.
    pub fn wire(&self) -> Value {
        let (chat, from) = (wire_chat(self.chat), wire_user(BOT_ID));
        let mut wire =
            json!({"message_id": self.id, "date": 1, "chat": chat, "from": from, "text": self.text});
        if let Some(topic) = self.topic {
            wire["message_thread_id"] = topic.into();
            wire["is_topic_message"] = true.into();
        }
        wire
    }
}

fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap().as_secs()
}

fn wire_chat(id: i64) -> Value {
    if id > 0 {
        json!({"id": id, "type": "private"})
    } else {
        json!({"id": id, "type": "supergroup", "title": "Group"})
    }
}

fn wire_user(id: i64) -> Value {
    match id {
        BOT_ID => json!({"id": id, "is_bot": true, "first_name": "Baton", "username": BOT_NAME}),
        _ => json!({"id": id, "is_bot": false, "first_name": format!("User{id}")}),
    }
}

//! What people do in Slack. Texts are as Slack encodes them, unless a method says otherwise.

use serde_json::{Value, json};

use super::state::merged;
use super::{BOT, Slack, account};
use crate::support::chat::Place;
use crate::support::wait_for;

impl Slack {
    /// Gives the message's `ts`.
    pub fn post(&self, user: i64, channel: &str, fields: Value) -> String {
        let message = self.state().add_message(channel, merged(json!({ "user": account(user) }), fields));
        message["ts"].as_str().unwrap().into()
    }

    pub fn write(&self, user: i64, channel: &str, text: &str) -> String {
        self.post(user, channel, json!({ "text": text }))
    }

    pub fn reply(&self, user: i64, channel: &str, thread: &str, text: &str) -> String {
        self.post(user, channel, json!({ "text": text, "thread_ts": thread }))
    }

    pub(super) fn type_in(&self, user: i64, place: &Place, text: &str) {
        if let Place::Direct(person) = place {
            self.dm(*person);
        }
        let (channel, thread) = self.locate(place);
        self.post(user, &channel, json!({ "text": text, "thread_ts": thread }));
    }

    pub fn edit(&self, channel: &str, ts: &str, text: &str) {
        let mut state = self.state();
        let now = state.next_ts();
        state.change_message(channel, ts, |message| {
            (message["text"], message["edited"]) =
                (text.into(), json!({ "user": message["user"], "ts": now }))
        });
    }

    /// Slack adds the preview of a link.
    pub fn unfurl(&self, channel: &str, ts: &str) {
        let preview = json!([{ "from_url": "https://a.test", "title": "A page", "text": "!reset" }]);
        self.state().change_message(channel, ts, |message| message["attachments"] = preview);
    }

    /// A file to put in a message's `files`.
    pub fn file(&self, name: &str, mime: &str, bytes: &[u8]) -> Value {
        let mut state = self.state();
        let id = state.add_file(name, mime, bytes.len(), Some(bytes.into()));
        state.describe_file(&id)
    }

    /// The file's address now redirects to `url`.
    pub fn move_file(&self, file: &Value, url: &str) {
        self.state().files.get_mut(file["id"].as_str().unwrap()).unwrap().moved_to = Some(url.into());
    }

    pub fn remove_bot(&self, channel: &str) {
        self.state().channel(channel).has_bot = false;
    }

    pub fn invite_bot(&self, channel: &str) {
        let mut state = self.state();
        state.channel(channel).has_bot = true;
        state.add_message(channel, json!({ "user": BOT, "subtype": "channel_join", "text": "has joined" }));
    }

    /// Sends an event about something that the fake does not hold.
    pub fn send_event(&self, event: Value) -> String {
        self.state().send_event(event).unwrap()
    }

    /// `/baton TEXT`. Gives the envelope's id.
    #[track_caller]
    pub fn slash(&self, user: i64, channel: &str, text: &str) -> String {
        let payload = json!({
            "command": "/baton", "text": text, "channel_id": channel, "user_id": account(user),
            "trigger_id": self.state().next_ts(),
        });
        wait_for("a socket", || self.state().sockets.send("slash_commands", payload.clone()))
    }

    #[track_caller]
    pub(super) fn press(&self, user: i64, channel: &str, message: &Value, button: &Value) {
        let action = merged(button.clone(), json!({ "action_ts": self.state().next_ts() }));
        let payload = json!({
            "type": "block_actions", "user": { "id": account(user) }, "channel": { "id": channel },
            "container": { "type": "message", "message_ts": message["ts"], "channel_id": channel },
            "message": message, "actions": [action],
        });
        wait_for("a socket", || self.state().sockets.send("interactive", payload.clone()));
    }
}

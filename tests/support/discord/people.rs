//! What people do on the fake Discord.

use serde_json::{Value, json};

use super::state::{self, Response};
use super::{Discord, SERVER, id, text};
use crate::support::{until, wait_for};

impl Discord {
    pub fn write(&self, user: i64, channel: i64, text: &str) -> i64 {
        self.state().post(user, channel, json!({ "content": text }))
    }

    /// A message with these fields of Discord's.
    pub fn write_fields(&self, user: i64, channel: i64, fields: Value) -> i64 {
        self.state().post(user, channel, fields)
    }

    pub fn write_hours_ago(&self, hours: i64, user: i64, channel: i64, text: &str) {
        let mut state = self.state();
        let id = state.next_id() - ((hours * 3_600_000) << 22);
        state.post_as(id, user, channel, json!({ "content": text }));
    }

    /// As when a bot is invited with permissions.
    pub fn create_role_for(&self, bot: i64) -> i64 {
        let mut state = self.state();
        let id = state.next_id();
        let role = json!({ "id": id.to_string(), "permissions": "0", "tags": { "bot_id": bot.to_string() } });
        state.dispatch("GUILD_ROLE_CREATE", json!({ "guild_id": SERVER.to_string(), "role": role }));
        id
    }

    pub fn edit(&self, message: i64, text: &str) {
        let time = json!({ "edited_timestamp": chrono::Utc::now().to_rfc3339() });
        self.state().update(message, state::merged(state::mentions_in(text), time));
    }

    /// Discord adds the preview of a link, which is an update but no edit.
    pub fn unfurl(&self, message: i64, title: &str) {
        self.state().update(message, json!({ "embeds": [{ "type": "link", "title": title }] }));
    }

    pub fn start_thread(&self, user: i64, on: i64) -> i64 {
        let mut state = self.state();
        let starter = state.messages[&on].clone();
        state.add_thread(on, id(&starter["channel_id"]), user, "a thread");
        state.post(user, on, json!({ "type": 21, "referenced_message": starter }));
        on
    }

    /// Gives the post's thread.
    pub fn start_post(&self, user: i64, forum: i64, title: &str, text: &str) -> i64 {
        self.state().add_post(forum, user, title, text)
    }

    pub fn archive(&self, thread: i64) {
        self.state().threads.get_mut(&thread).unwrap().is_archived = true;
    }

    /// A reply with its ping turned off.
    pub fn reply(&self, user: i64, channel: i64, to: i64, text: &str) -> i64 {
        let mut state = self.state();
        let fields = json!({ "content": text, "type": 19, "referenced_message": state.messages[&to] });
        state.post(user, channel, fields)
    }

    pub fn forward(&self, user: i64, channel: i64, original: i64) -> i64 {
        self.state().forward(user, channel, original)
    }

    /// The comment is a second message, straight after the forward.
    pub fn forward_with_comment(&self, user: i64, channel: i64, original: i64, comment: &str) {
        let mut state = self.state();
        state.forward(user, channel, original);
        state.post(user, channel, json!({ "content": comment }));
    }

    pub fn attach(
        &self,
        user: i64,
        channel: i64,
        text: &str,
        (name, mime): (&str, &str),
        bytes: &[u8],
    ) -> i64 {
        let mut state = self.state();
        let attachment = state.host_file(name, mime, bytes.into());
        state.post(user, channel, json!({ "content": text, "attachments": [attachment] }))
    }

    /// Waits until the bot is connected and has registered its commands. An empty argument is left out.
    pub fn slash(&self, user: i64, channel: i64, name: &str, argument: &str) {
        self.command(user, channel, name, argument, false);
    }

    /// The values that autocomplete offers for a command's argument.
    pub fn complete(&self, user: i64, channel: i64, name: &str, typed: &str) -> Vec<String> {
        let token = self.command(user, channel, name, typed, true);
        wait_for("autocomplete", || match &self.state().interactions[&token].response {
            Some(Response::Choices(values)) => Some(values.clone()),
            _ => None,
        })
    }

    fn command(&self, user: i64, channel: i64, name: &str, argument: &str, typing: bool) -> String {
        until("the bot to be online with its commands", || {
            self.connected() && !self.state().commands.is_empty()
        });
        let command = self.state().commands.iter().find(|command| command["name"] == name).cloned();
        let option = &command.unwrap_or_else(|| panic!("/{name} is not registered"))["options"][0];
        let mut data = json!({ "id": "1", "type": 1, "name": name });
        if typing || !argument.is_empty() {
            assert_eq!(option["type"], 3, "/{name} takes no text");
            assert!(!typing || option["autocomplete"] == true, "/{name} has no autocomplete");
            data["options"] = json!([{ "name": option["name"], "type": 3, "value": argument }]);
            if typing {
                data["options"][0]["focused"] = json!(true);
            }
        } else {
            assert_ne!(option["required"], true, "/{name} needs an argument");
        }
        self.state().interact(user, channel, json!({ "type": if typing { 4 } else { 2 }, "data": data }))
    }

    /// Waits for a button whose label contains `label`, and presses the newest.
    pub fn press(&self, user: i64, channel: i64, label: &str) {
        let fields = wait_for(&format!("a button that says {label:?}"), || {
            self.state().by_bot(channel).rev().find_map(|message| {
                let button = state::buttons(message).find(|button| text(&button["label"]).contains(label))?;
                let data = json!({ "component_type": 2, "custom_id": button["custom_id"] });
                Some(json!({ "type": 3, "data": data, "message": message }))
            })
        });
        self.state().interact(user, channel, fields);
    }
}

//! The fake's rules for fetching, posting, editing and reacting to messages.

use std::collections::{HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::api::{Asked, Refused, UNKNOWN_MESSAGE, length, require};
use super::state::{State, buttons};
use super::{BOT, flag, id, list, permission, text};

impl State {
    /// The oldest messages after the cursor, listed newest first.
    pub fn page(&self, channel: i64, query: &HashMap<String, String>) -> Result<Value, Refused> {
        let number = |name: &str| query.get(name).and_then(|value| value.parse::<i64>().ok());
        let limit = number("limit").unwrap_or(50);
        require((1..=100).contains(&limit), "limit is 1 to 100")?;
        let after = number("after").ok_or(Refused(400, 50035, "the fake pages forwards only"))?;
        if !self.may(channel, permission::READ_HISTORY) {
            return Ok(json!([]));
        }
        let page: Vec<_> = self.since(channel, after + 1).take(limit as usize).collect();
        Ok(page.iter().rev().map(|message| self.as_seen(message, !self.content_withheld)).collect())
    }

    pub fn message(&self, channel: i64, message: i64) -> Result<Value, Refused> {
        let found = self
            .since(channel, message)
            .next()
            .filter(|found| id(&found["id"]) == message)
            .ok_or(UNKNOWN_MESSAGE)?;
        Ok(self.as_seen(found, !self.content_withheld))
    }

    pub fn react(&mut self, channel: i64, message: i64, emoji: &str) -> Result<Value, Refused> {
        self.demand(channel, permission::ADD_REACTIONS | permission::READ_HISTORY)?;
        self.message(channel, message)?;
        let (emoji, _) = url::form_urlencoded::parse(emoji.as_bytes()).next().unwrap_or_default();
        if emoji.is_ascii() {
            return Err(Refused(400, 10014, "Unknown Emoji"));
        }
        self.messages.get_mut(&message).unwrap()["reactions"] =
            json!([{ "me": true, "emoji": { "name": emoji } }]);
        Ok(Value::Null)
    }

    /// Checks what every kind of message has in common.
    pub fn check(&mut self, body: &Value) -> Result<(), Refused> {
        require(length(&body["content"]) <= 2000, "content is at most 2000 characters")?;
        let rows = list(&body["components"]);
        let rows_fit = rows.iter().all(|row| (1..=5).contains(&list(&row["components"]).len()));
        require(rows.len() <= 5 && rows_fit, "at most five rows of one to five buttons")?;
        let mut ids = HashSet::new();
        for button in buttons(body) {
            require((1..=80).contains(&length(&button["label"])), "a label is 1 to 80 characters")?;
            require((1..=100).contains(&length(&button["custom_id"])), "a custom id is 1 to 100 characters")?;
            require(ids.insert(text(&button["custom_id"])), "custom ids are unique")?;
        }
        let allowed = &body["allowed_mentions"];
        if !allowed.is_object()
            || ["parse", "users", "roles"].iter().any(|key| !list(&allowed[key]).is_empty())
        {
            self.refusals.push(format!("mentions were left on for {}", body["content"]));
        }
        Ok(())
    }

    pub fn create(&mut self, channel: i64, Asked { body, files, .. }: Asked) -> Result<Value, Refused> {
        self.check(&body)?;
        require(length(&body["nonce"]) <= 25, "a nonce is at most 25 characters")?;
        let content = text(&body["content"]).trim();
        if content.is_empty() && files.is_empty() {
            return Err(Refused(400, 50006, "Cannot send an empty message"));
        }
        if files.iter().any(|(.., bytes)| bytes.len() > 10 << 20) {
            return Err(Refused(413, 40005, "Request entity too large"));
        }
        if !files.is_empty() {
            self.demand(channel, permission::ATTACH_FILES)?;
        }
        let flags = body["flags"].as_u64().unwrap_or(0);
        if flags & flag::VOICE != 0 {
            self.demand(channel, permission::SEND_VOICE)?;
            check_voice(&body, &files)?;
        }
        let replied = self.replied_to(channel, &body["message_reference"])?;
        if let Some(first) = self.nonces.get(text(&body["nonce"])).filter(|_| body["enforce_nonce"] == true) {
            return Ok(self.messages.get(&id(&first["id"])).unwrap_or(first).clone());
        }
        let mut attachments = Vec::new();
        for (index, (name, mime, bytes)) in files.into_iter().enumerate() {
            let mut hosted = self.host_file(&name, &mime, bytes);
            hosted["duration_secs"] = body["attachments"][index]["duration_secs"].clone();
            attachments.push(hosted);
        }
        let pinged = match &replied {
            Some(replied) if body["allowed_mentions"]["replied_user"] == true => vec![&replied["author"]],
            _ => Vec::new(),
        };
        let fields = json!({
            "content": content, "components": list(&body["components"]), "attachments": attachments, "flags": flags,
            "mentions": pinged, "referenced_message": replied,
        });
        if flags & flag::SILENT == 0 {
            self.notifications.push((channel, content.into()));
        }
        let id = self.post(BOT, channel, fields);
        if let Some(nonce) = body["nonce"].as_str() {
            self.nonces.insert(nonce.into(), self.messages[&id].clone());
        }
        Ok(self.messages[&id].clone())
    }

    fn replied_to(&mut self, channel: i64, reference: &Value) -> Result<Option<Value>, Refused> {
        if reference.is_null() {
            return Ok(None);
        }
        if !self.may(channel, permission::READ_HISTORY) {
            return Err(Refused(403, 160002, "Cannot reply without permission to read message history"));
        }
        let wanted = id(&reference["message_id"]);
        if self.interactions.values().any(|interaction| interaction.id == wanted) {
            self.refusals.push("an interaction's id was used as a message's".into());
        }
        let replied = self.message(channel, wanted).ok();
        require(
            replied.is_some() || reference["fail_if_not_exists"] == false,
            "the message to reply to is unknown",
        )?;
        Ok(replied)
    }

    pub fn edit(&mut self, message: i64, body: &Value) -> Result<Value, Refused> {
        self.check(body)?;
        let message = self.messages.get_mut(&message).ok_or(UNKNOWN_MESSAGE)?;
        if id(&message["author"]["id"]) != BOT {
            return Err(Refused(403, 50005, "Cannot edit a message authored by another user"));
        }
        let flags = message["flags"].as_u64().unwrap_or(0);
        if flags & flag::VOICE != 0 {
            return Err(Refused(400, 50162, "Voice messages cannot be edited"));
        }
        if let Some(content) = body["content"].as_str().map(str::trim) {
            if content.is_empty() && list(&message["attachments"]).is_empty() {
                return Err(Refused(400, 50006, "Cannot send an empty message"));
            }
            message["content"] = content.into();
        }
        if body["components"].is_array() {
            message["components"] = body["components"].clone();
        }
        message["flags"] = json!(flags & !flag::LOADING);
        let edited = id(&message["id"]);
        Ok(self.update(edited, json!({ "edited_timestamp": chrono::Utc::now().to_rfc3339() })))
    }
}

fn check_voice(body: &Value, files: &[(String, String, Vec<u8>)]) -> Result<(), Refused> {
    if length(&body["content"]) > 0 || !list(&body["components"]).is_empty() {
        return Err(Refused(400, 50159, "Voice messages do not support additional content"));
    }
    if !matches!(files, [(_, mime, _)] if mime.starts_with("audio/")) {
        return Err(Refused(400, 50160, "Voice messages must have a single audio attachment"));
    }
    let listed = &body["attachments"][0];
    let points = BASE64_STANDARD.decode(text(&listed["waveform"])).unwrap_or_default().len();
    if !listed["duration_secs"].is_number() || !(1..=256).contains(&points) {
        return Err(Refused(400, 50161, "Voice messages must have supporting metadata"));
    }
    Ok(())
}

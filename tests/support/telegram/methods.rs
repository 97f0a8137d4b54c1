//! What each method does to the chats.

use std::time::Instant;

use serde_json::{Value, json};

use super::api::{Document, Refusal};
use super::{BOT_ID, Kind, Message, Setting, State, TOKEN, rules, wire_user};

/// A few of the emoji that Telegram allows. ✅ is not among them.
const REACTIONS: [&str; 6] = ["👀", "👍", "👎", "👌", "🤔", "🎉"];

impl State {
    pub(super) fn perform(
        &mut self,
        method: &str,
        params: &Value,
        document: Document,
    ) -> Result<Value, Refusal> {
        match method {
            "getme" => {
                let mut me = wire_user(BOT_ID);
                me["can_read_all_group_messages"] = false.into();
                return Ok(me);
            }
            "sendmessage" => return self.store(Kind::Text, params, None),
            "senddocument" => return self.upload(Kind::Document, params, document),
            "sendphoto" => return self.upload(Kind::Photo, params, document),
            "sendvoice" => return self.upload(Kind::Voice, params, document),
            "sendmessagedraft" => self.show_draft(params)?,
            "setmessagereaction" => self.react(params)?,
            "createforumtopic" => return self.open_topic(params),
            "editmessagetext" => return self.edit(params),
            "getfile" => return self.locate(params),
            "deletemessage" => {
                let index = self.position(params, "Bad Request: message to delete not found")?;
                self.chat(chat_id(params)?).messages.remove(index);
            }
            "setmycommands" => self.menu = rules::menu(&params["commands"])?,
            "deletewebhook" if params["drop_pending_updates"] == true => self.unacknowledged.clear(),
            "deletewebhook" | "sendchataction" | "answercallbackquery" => {}
            _ => return Err(format!("there is no method {method}").into()),
        }
        Ok(true.into())
    }

    fn upload(&mut self, kind: Kind, params: &Value, file: Document) -> Result<Value, Refusal> {
        let field = format!("{kind:?}").to_lowercase();
        let Some((_, name, bytes)) =
            file.filter(|(sent_as, _, bytes)| *sent_as == field && !bytes.is_empty())
        else {
            return Err(format!("there is no {field} in the request").into());
        };
        let settings = &self.chat(chat_id(params)?).settings;
        let refusal = match kind {
            Kind::Photo => rules::photo(&bytes).err(),
            Kind::Voice if !bytes.starts_with(b"OggS") && !bytes.starts_with(b"ID3") => {
                return Err("not a voice message".to_owned().into());
            }
            Kind::Voice => settings
                .contains(&Setting::NoVoiceMessages)
                .then_some("Bad Request: VOICE_MESSAGES_FORBIDDEN"),
            _ => settings
                .contains(&Setting::NoDocuments)
                .then_some("Bad Request: not enough rights to send documents to the chat"),
        };
        match refusal {
            Some(description) => Err(Refusal::Status(400, description)),
            None => self.store(kind, params, Some((name, bytes))),
        }
    }

    fn store(
        &mut self,
        kind: Kind,
        params: &Value,
        file: Option<(String, Vec<u8>)>,
    ) -> Result<Value, Refusal> {
        let (html, text) = match &file {
            Some(_) => rules::text(params, "caption", 1024)?,
            None => rules::text(params, "text", 4096)?,
        };
        let message = Message {
            id: self.next_id(),
            chat: chat_id(params)?,
            topic: params["message_thread_id"].as_i64(),
            reply_to: params["reply_parameters"]["message_id"].as_i64(),
            text,
            html,
            buttons: rules::buttons(params)?,
            kind,
            file,
            silent: params["disable_notification"] == true,
            edits: 0,
            at: Instant::now(),
        };
        let wire = message.wire();
        let chat = self.chat(message.chat);
        chat.messages.push(message);
        chat.draft = None;
        Ok(wire)
    }

    fn show_draft(&mut self, params: &Value) -> Result<(), Refusal> {
        let (id, (_, text)) = (chat_id(params)?, rules::text(params, "text", 4096)?);
        if id < 0 || params["draft_id"].as_i64().unwrap_or_default() == 0 {
            return Err("a draft needs a private chat and a draft_id".to_owned().into());
        } else if self.chat(id).settings.contains(&Setting::NoDrafts) {
            return Err(Refusal::Status(400, "Bad Request: TEXTDRAFT_PEER_INVALID"));
        }
        self.chat(id).draft = Some(text);
        Ok(())
    }

    fn react(&mut self, params: &Value) -> Result<(), Refusal> {
        let (chat, id) = (self.chat(chat_id(params)?), params["message_id"].as_i64().unwrap_or_default());
        let emoji = params["reaction"][0]["emoji"].as_str().unwrap_or_default();
        if params["reaction"][0]["type"] != "emoji"
            || !REACTIONS.contains(&emoji)
            || !chat.written.contains_key(&id)
        {
            return Err("no such reaction, or no such message".to_owned().into());
        } else if chat.settings.contains(&Setting::NoReactions) {
            return Err(Refusal::Status(400, "Bad Request: REACTION_INVALID"));
        }
        chat.reactions.insert(id, emoji.into());
        Ok(())
    }

    fn open_topic(&mut self, params: &Value) -> Result<Value, Refusal> {
        let (id, name) = (self.next_id(), params["name"].as_str().unwrap_or_default());
        let chat = self.chat(chat_id(params)?);
        if !(1..=128).contains(&name.encode_utf16().count()) {
            return Err("TOPIC_TITLE_EMPTY".to_owned().into());
        } else if !chat.settings.contains(&Setting::Topics) {
            return Err(Refusal::Status(400, "Bad Request: the chat is not a forum"));
        }
        chat.topics.push((id, name.into()));
        Ok(json!({"message_thread_id": id, "name": name, "icon_color": 7_322_096}))
    }

    fn edit(&mut self, params: &Value) -> Result<Value, Refusal> {
        let ((html, text), buttons) = (rules::text(params, "text", 4096)?, rules::buttons(params)?);
        let index = self.position(params, "Bad Request: message to edit not found")?;
        let message = &mut self.chat(chat_id(params)?).messages[index];
        if message.file.is_some() {
            return Err("there is no text in the message to edit".to_owned().into());
        } else if message.html == html && message.buttons == buttons {
            return Err(Refusal::Status(400, "Bad Request: message is not modified"));
        }
        *message =
            Message { html, text, buttons, edits: message.edits + 1, at: Instant::now(), ..message.clone() };
        Ok(message.wire())
    }

    fn position(&mut self, params: &Value, if_missing: &'static str) -> Result<usize, Refusal> {
        let messages = &self.chat(chat_id(params)?).messages;
        messages
            .iter()
            .rposition(|message| params["message_id"] == message.id)
            .ok_or(Refusal::Status(400, if_missing))
    }

    fn locate(&self, params: &Value) -> Result<Value, Refusal> {
        let id = params["file_id"].as_str().unwrap_or_default();
        match id.parse().ok().and_then(|index: usize| self.files.get(index)) {
            None => Err(Refusal::Status(400, "Bad Request: invalid file_id")),
            Some((bytes, _)) if bytes.len() > 20 << 20 => {
                Err(Refusal::Status(400, "Bad Request: file is too big"))
            }
            Some((bytes, _)) => {
                let mut path = format!("files/{id}");
                if let Some((folder, is_local)) = &self.disk {
                    let file = folder.join(TOKEN).join(&path);
                    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
                    std::fs::write(&file, bytes).unwrap();
                    if *is_local {
                        path = file.to_str().unwrap().into();
                    }
                }
                Ok(json!({"file_id": id, "file_size": bytes.len(), "file_path": path}))
            }
        }
    }
}

fn chat_id(params: &Value) -> Result<i64, String> {
    params["chat_id"].as_i64().ok_or_else(|| "chat_id is empty".to_owned())
}

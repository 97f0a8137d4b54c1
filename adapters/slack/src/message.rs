//! A message, as events and history give it.

use baton_api::{Attachment, AttachmentKind};
use serde::Deserialize;
use serde_json::Value;

use crate::ts::Ts;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Message {
    pub ts: Ts,
    pub user: Option<String>,
    pub bot_id: Option<String>,
    pub subtype: Option<String>,
    pub text: String,
    pub thread_ts: Option<Ts>,
    pub parent_user_id: Option<String>,
    pub reply_count: u64,
    pub latest_reply: Option<Ts>,
    pub edited: Option<Edited>,
    pub files: Vec<File>,
    /// Shared messages, link previews, and what apps post. Their fields vary.
    pub attachments: Vec<Value>,
    pub blocks: Value,
    pub metadata: Value,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Edited {
    pub ts: Ts,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct File {
    id: String,
    name: Option<String>,
    mimetype: Option<String>,
    subtype: Option<String>,
    mode: Option<String>,
    size: Option<u64>,
    url_private: Option<String>,
}

impl Message {
    pub fn read(value: &Value) -> Option<Message> {
        let read = Message::deserialize(value);
        if read.is_err() {
            tracing::warn!("skipped a Slack message that could not be read");
        }
        read.ok().filter(|message| message.ts != Ts::default())
    }

    /// The thread that it is a reply in. A thread's first message is in the channel itself.
    pub fn thread(&self) -> Option<Ts> {
        self.thread_ts.filter(|parent| *parent != self.ts)
    }

    pub fn is_by(&self, user: &str) -> bool {
        self.user.as_deref() == Some(user)
    }

    /// Who wrote it, unless it is a bot's message or a notice such as "joined the channel".
    pub fn person(&self) -> Option<&str> {
        let is_talk =
            matches!(self.subtype.as_deref(), None | Some("file_share" | "thread_broadcast" | "me_message"));
        self.user.as_deref().filter(|user| is_talk && self.bot_id.is_none() && *user != "USLACKBOT")
    }

    /// The messages that it forwards or links to.
    pub fn shared(&self) -> impl Iterator<Item = &Value> {
        self.attachments.iter().filter(|it| it["is_share"] == true || it["is_msg_unfurl"] == true)
    }

    /// Its own files, and those of the messages that it shares.
    pub fn all_files(&self) -> Vec<Attachment> {
        let shared = self.shared().flat_map(|it| Vec::<File>::deserialize(&it["files"]).unwrap_or_default());
        let files = self.files.iter().cloned().chain(shared);
        files.filter(|file| file.mode.as_deref() != Some("tombstone")).map(File::into_attachment).collect()
    }
}

impl File {
    fn into_attachment(self) -> Attachment {
        let kind = match (self.subtype.as_deref(), self.mimetype.as_deref().unwrap_or_default()) {
            (Some("slack_audio"), _) => AttachmentKind::Voice,
            (Some("slack_video"), _) => AttachmentKind::VideoNote,
            (_, "image/png" | "image/jpeg" | "image/gif" | "image/webp") => AttachmentKind::Photo,
            (_, mime) if mime.starts_with("audio/") => AttachmentKind::Voice,
            _ => AttachmentKind::Document,
        };
        let name = self.name.unwrap_or_else(|| self.id.clone());
        // In a channel that is shared with another organisation, an event has only the file's id.
        Attachment {
            kind,
            name,
            mime: self.mimetype,
            size: self.size,
            source: self.url_private.unwrap_or(self.id),
        }
    }
}

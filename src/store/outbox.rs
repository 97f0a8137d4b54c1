//! The outbox: what each chat is owed, in order, and how much of it has arrived.

use anyhow::Result;
use baton_api::{Approval, Button, Format, Upload};
use bytes::Bytes;
use rusqlite::blob::{Blob, ZeroBlob};
use rusqlite::{MAIN_DB, params};
use serde::{Deserialize, Serialize};

use super::approvals::IS_CLOSED;
use super::{Db, Wake, from_json, to_json};
use crate::domain::{Address, Moment, Person, Request, SessionId, Source, TurnId, random_hex};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutboundMessage {
    pub text: String,
    pub format: Format,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub buttons: Vec<Button>,
    /// The id of the input that it answers.
    pub answers: Option<String>,
    /// The turn whose outcome it tells.
    pub ends: Option<TurnId>,
    /// It is worth sending only while this turn has not begun.
    pub while_waiting: Option<TurnId>,
    pub file_name: Option<String>,
    /// The approval that its buttons answer. It is worth sending only while that is open.
    pub approval: Option<i64>,
    /// The session that it quotes or reports on. `/stop` there cuts it short, and it is deleted with it.
    pub session: Option<SessionId>,
    /// For a turn's reply, the person who asked.
    pub person: Option<Person>,
    /// A command that only reads. Its result takes the place of `text` just before it is sent.
    pub report: Option<Request>,
    /// It is opened first, and word of that takes the place of `text`.
    pub thread: Option<NewThread>,
    /// It tells of progress, and so makes no sound.
    #[serde(default)]
    pub silent: bool,
    /// A reaction to the input that it answers says as much, and is sent in its place where that works.
    #[serde(default)]
    pub is_acknowledgement: bool,
    /// Its file is speech.
    #[serde(default)]
    pub is_voice: bool,
    /// The end of `text`, which is shown even if the rest goes as a file.
    pub footer: Option<String>,
    /// It holds the model's words or an action to approve, so no `/name` in it takes the chat's command prefix.
    #[serde(default)]
    pub is_verbatim: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NewThread {
    pub name: String,
    /// What followed `/thread`.
    pub argument: String,
    pub person: Person,
    pub source: Source,
}

impl OutboundMessage {
    pub fn markdown(text: impl Into<String>) -> OutboundMessage {
        let (text, format) = (text.into(), Format::Markdown);
        OutboundMessage {
            text,
            format,
            buttons: Vec::new(),
            answers: None,
            ends: None,
            while_waiting: None,
            file_name: None,
            approval: None,
            session: None,
            person: None,
            report: None,
            thread: None,
            silent: false,
            is_acknowledgement: false,
            is_voice: false,
            footer: None,
            is_verbatim: false,
        }
    }

    pub fn verbatim(markdown: impl Into<String>) -> OutboundMessage {
        OutboundMessage { is_verbatim: true, ..OutboundMessage::markdown(markdown) }
    }

    pub fn asking(approval: &Approval, session: &SessionId) -> OutboundMessage {
        OutboundMessage {
            buttons: approval.buttons(),
            approval: Some(approval.id),
            session: Some(session.clone()),
            ..OutboundMessage::verbatim(&approval.text)
        }
    }

    pub fn file(name: &str) -> OutboundMessage {
        OutboundMessage { file_name: Some(name.into()), ..OutboundMessage::plain(name) }
    }

    pub fn plain(text: impl Into<String>) -> OutboundMessage {
        OutboundMessage { format: Format::Plain, ..OutboundMessage::markdown(text) }
    }
}

/// A message on its way.
#[derive(Clone, Debug)]
pub struct OutboxRow {
    pub id: i64,
    pub message: OutboundMessage,
    pub file: Option<Bytes>,
    pub nonce: String,
    pub parts_sent: u32,
    /// Set from just before the next part is first sent until its fate is known.
    pub unsure_since: Option<Moment>,
}

impl Db {
    pub fn post(&self, chat: &Address, message: &OutboundMessage) -> Result<()> {
        self.post_with(chat, message, None)
    }

    pub fn post_file(&self, chat: &Address, file: &Upload) -> Result<()> {
        self.post_with(chat, &OutboundMessage::file(&file.name), Some(&file.bytes))
    }

    pub fn post_with(&self, chat: &Address, message: &OutboundMessage, file: Option<&[u8]>) -> Result<()> {
        let sql = "INSERT INTO outbox (chat, message, file, nonce, created_at) VALUES (?, ?, ?, ?, ?)";
        // Bound as a value, a large file would be copied twice.
        let room = file.map(|file| file.len().try_into().map(ZeroBlob)).transpose()?;
        self.run(sql, params![chat, to_json(message)?, room, random_hex(16), Moment::now()])?;
        if let Some(file) = file {
            self.outbox_file(self.connection.last_insert_rowid(), false)?.write_at(file, 0)?;
        }
        self.wake(Wake::Chat(chat.clone()));
        Ok(())
    }

    pub fn next_outbox_row(&self, chat: &Address) -> Result<Option<OutboxRow>> {
        let sql = "SELECT id, length(file), nonce, coalesce(parts_sent, 0), unsure_since, message
                   FROM outbox LEFT JOIN outbox_progress USING (id) WHERE chat = ? ORDER BY id LIMIT 1";
        self.one(sql, [chat], |row| {
            let (id, length, nonce, parts_sent, unsure_since) = row.try_into()?;
            let file = Option::map(length, |length| self.read_outbox_file(id, length)).transpose()?;
            Ok(OutboxRow { id, message: from_json(row, 5)?, file, nonce, parts_sent, unsure_since })
        })
    }

    fn outbox_file(&self, row: i64, read_only: bool) -> rusqlite::Result<Blob<'_>> {
        self.connection.blob_open(MAIN_DB, "outbox", "file", row, read_only)
    }

    fn read_outbox_file(&self, row: i64, length: u32) -> rusqlite::Result<Bytes> {
        let mut file = vec![0; length as usize];
        self.outbox_file(row, true)?.read_at_exact(&mut file, 0)?;
        Ok(file.into())
    }

    pub fn record_progress(&self, row: i64, parts_sent: u32, unsure_since: Option<Moment>) -> Result<()> {
        let sql = "INSERT INTO outbox_progress (id, parts_sent, unsure_since) SELECT id, ?1, ?2 FROM outbox WHERE id = ?3
                   ON CONFLICT DO UPDATE SET parts_sent = ?1, unsure_since = ?2";
        self.run(sql, params![parts_sent, unsure_since, row]).map(drop)
    }

    pub fn replace_outbox_message(&self, row: i64, message: &OutboundMessage) -> Result<()> {
        self.run("UPDATE outbox SET message = ? WHERE id = ?", params![to_json(message)?, row]).map(drop)
    }

    /// Cuts down to their first part the messages for `chat`, and those of `session` anywhere.
    /// With `only_for`, those that answer someone else are left alone.
    pub fn cut_messages(
        &self,
        chat: Option<&Address>,
        session: &SessionId,
        only_for: Option<&Person>,
    ) -> Result<()> {
        let sql = "INSERT INTO outbox_progress (id, cut) SELECT id, 1 FROM outbox
                   WHERE (chat = ?1 OR message ->> 'session' = ?2) AND (?3 IS NULL OR message ->> 'person' = ?3)
                   ON CONFLICT DO UPDATE SET cut = 1";
        self.run(sql, params![chat, session, only_for]).map(drop)
    }

    pub fn is_cut(&self, row: i64) -> Result<bool> {
        self.exists("SELECT 1 FROM outbox_progress WHERE id = ? AND cut", [row])
    }

    pub fn remove_outbox_row(&self, row: i64) -> Result<()> {
        self.run("DELETE FROM outbox WHERE id = ?", [row]).map(drop)
    }

    /// The chats that are owed something and have not blocked the bot.
    pub fn chats_owed(&self) -> Result<Vec<Address>> {
        let owed = format!(
            "SELECT chat FROM outbox UNION SELECT chat FROM previews
             UNION SELECT chat FROM approval_messages WHERE {IS_CLOSED}"
        );
        self.column(
            &format!("SELECT chat FROM ({owed}) LEFT JOIN chats USING (chat) WHERE blocked IS NULL"),
            [],
        )
    }

    /// How many messages those chats are owed, and since when. `/status` does not count itself.
    pub fn backlog(&self) -> Result<(u32, Option<Moment>)> {
        let sql = "SELECT count(*), min(created_at) FROM outbox LEFT JOIN chats USING (chat)
                   WHERE blocked IS NULL AND message ->> 'report' IS NULL";
        Ok(self.one(sql, [], |row| row.try_into())?.unwrap_or_default())
    }
}

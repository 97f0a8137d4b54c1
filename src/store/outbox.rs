//! The outbox: what each chat is owed, in order, and how much of it has arrived.

use anyhow::Result;
use baton_api::{Button, Format, Upload};
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{Db, Wake, from_json, to_json};
use crate::domain::{Address, Time, TurnId, random_hex};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutboundMessage {
    pub text: String,
    pub format: Format,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub buttons: Vec<Button>,
    /// The id of the input that it answers.
    pub answers: Option<String>,
    /// The turn whose preview it replaces.
    pub ends: Option<TurnId>,
    /// It is worth sending only while this turn has not begun.
    pub while_waiting: Option<TurnId>,
    pub file_name: Option<String>,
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
        }
    }

    pub fn plain(text: impl Into<String>) -> OutboundMessage {
        OutboundMessage { format: Format::Plain, ..OutboundMessage::markdown(text) }
    }
}

/// A letter on its way.
#[derive(Clone, Debug)]
pub struct OutboxRow {
    pub id: i64,
    pub letter: OutboundMessage,
    pub file: Option<Vec<u8>>,
    pub nonce: String,
    pub parts_sent: u32,
    /// Set from just before the next part is first sent until its fate is known.
    pub unsure_since: Option<Time>,
}

/// The message that shows a turn's progress.
#[derive(Clone, Debug)]
pub struct Preview {
    pub nonce: String,
    /// `None` while it is not known whether it arrived.
    pub message: Option<i64>,
    pub at: Time,
}

impl Db {
    pub fn post(&self, chat: &Address, letter: &OutboundMessage) -> Result<()> {
        self.post_with(chat, letter, None)
    }

    pub fn post_file(&self, chat: &Address, file: &Upload) -> Result<()> {
        let letter =
            OutboundMessage { file_name: Some(file.name.clone()), ..OutboundMessage::plain(&file.name) };
        self.post_with(chat, &letter, Some(&file.bytes))
    }

    fn post_with(&self, chat: &Address, letter: &OutboundMessage, file: Option<&[u8]>) -> Result<()> {
        let sql = "INSERT INTO outbox (chat, letter, file, nonce, created_at) VALUES (?, ?, ?, ?, ?)";
        self.run(sql, params![chat, to_json(letter)?, file, random_hex(16), Time::now()])?;
        self.wake(Wake::Chat(chat.clone()));
        Ok(())
    }

    pub fn next_outbox_row(&self, chat: &Address) -> Result<Option<OutboxRow>> {
        let sql = "SELECT id, file, nonce, parts_sent, unsure_since, letter FROM outbox WHERE chat = ? ORDER BY id LIMIT 1";
        self.one(sql, [chat], |row| {
            let (id, file, nonce, parts_sent, unsure_since) = row.try_into()?;
            Ok(OutboxRow { id, letter: from_json(row, 5)?, file, nonce, parts_sent, unsure_since })
        })
    }

    pub fn record_progress(&self, row: i64, parts_sent: u32, unsure_since: Option<Time>) -> Result<()> {
        let sql = "UPDATE outbox SET parts_sent = ?, unsure_since = ? WHERE id = ?";
        self.run(sql, params![parts_sent, unsure_since, row]).map(drop)
    }

    pub fn remove_outbox_row(&self, row: i64) -> Result<()> {
        self.run("DELETE FROM outbox WHERE id = ?", [row]).map(drop)
    }

    /// The chats that are owed something and have not blocked the bot.
    pub fn chats_owed(&self) -> Result<Vec<Address>> {
        self.column("SELECT DISTINCT chat FROM outbox LEFT JOIN chats USING (chat) WHERE blocked IS NULL", [])
    }

    /// How many letters those chats are owed, and since when.
    pub fn backlog(&self) -> Result<(u32, Option<Time>)> {
        let sql =
            "SELECT count(*), min(created_at) FROM outbox LEFT JOIN chats USING (chat) WHERE blocked IS NULL";
        Ok(self.one(sql, [], |row| row.try_into())?.unwrap_or_default())
    }

    pub fn preview(&self, turn: TurnId) -> Result<Option<Preview>> {
        self.one("SELECT nonce, message, at FROM previews WHERE turn = ?", [turn], |row| {
            Ok(Preview { nonce: row.get(0)?, message: row.get(1)?, at: row.get(2)? })
        })
    }

    pub fn save_preview(&self, turn: TurnId, preview: &Preview) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO previews VALUES (?, ?, ?, ?)";
        self.run(sql, params![turn, preview.nonce, preview.message, preview.at]).map(drop)
    }

    pub fn forget_preview(&self, turn: TurnId) -> Result<()> {
        self.run("DELETE FROM previews WHERE turn = ?", [turn]).map(drop)
    }
}

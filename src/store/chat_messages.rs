//! Chats' messages for as long as another piece or an edit can change them, and the edits that came later.

use anyhow::Result;
use rusqlite::{Row, params};

use super::{Db, from_json, to_json};
use crate::domain::{Address, ChatMessage, Moment, Person, Piece, SessionId, TurnId};

#[derive(Clone, Debug)]
pub struct StoredMessage {
    pub id: i64,
    pub message: ChatMessage,
    /// The turn that answers it. Until it has one, it is held for more pieces.
    pub turn: Option<TurnId>,
}

const SELECT: &str = "SELECT id, turn, message FROM chat_messages";

fn stored(row: &Row) -> rusqlite::Result<StoredMessage> {
    Ok(StoredMessage { id: row.get(0)?, turn: row.get(1)?, message: from_json(row, 2)? })
}

impl Db {
    pub fn hold_message(&self, message: &ChatMessage, until: Moment) -> Result<()> {
        let sql = "INSERT INTO chat_messages (chat, person, message, held_until) VALUES (?, ?, ?, ?)";
        self.run(sql, params![message.chat, message.person, to_json(message)?, until]).map(drop)
    }

    /// Keeps a message until its turn ends.
    pub fn keep_message(&self, message: &ChatMessage, turn: TurnId) -> Result<()> {
        let sql = "INSERT INTO chat_messages (chat, person, message, turn) VALUES (?, ?, ?, ?)";
        self.run(sql, params![message.chat, message.person, to_json(message)?, turn]).map(drop)
    }

    pub fn rewrite_message(&self, id: i64, message: &ChatMessage) -> Result<()> {
        self.run("UPDATE chat_messages SET message = ? WHERE id = ?", params![to_json(message)?, id])
            .map(drop)
    }

    pub fn forget_message(&self, id: i64) -> Result<()> {
        self.run("DELETE FROM chat_messages WHERE id = ?", [id]).map(drop)
    }

    /// A person has at most one in a chat.
    pub fn held_message(&self, chat: &Address, person: &Person) -> Result<Option<StoredMessage>> {
        self.one(
            &format!("{SELECT} WHERE chat = ? AND person = ? AND turn IS NULL"),
            params![chat, person],
            stored,
        )
    }

    pub fn message_with_piece(
        &self,
        chat: &Address,
        person: &Person,
        id: &str,
    ) -> Result<Option<StoredMessage>> {
        let all =
            self.all(&format!("{SELECT} WHERE chat = ? AND person = ?"), params![chat, person], stored)?;
        Ok(all.into_iter().rfind(|stored| stored.message.has_piece(id)))
    }

    pub fn next_release(&self) -> Result<Option<Moment>> {
        Ok(self.value("SELECT min(held_until) FROM chat_messages WHERE turn IS NULL", [])?.flatten())
    }

    pub fn messages_due(&self) -> Result<Vec<StoredMessage>> {
        self.all(
            &format!("{SELECT} WHERE turn IS NULL AND held_until <= ? ORDER BY id"),
            [Moment::now()],
            stored,
        )
    }

    /// It takes the place of this person's earlier offer in the chat.
    pub fn offer_edit(
        &self,
        session: &SessionId,
        chat: &Address,
        person: &Person,
        piece: &Piece,
    ) -> Result<i64> {
        let sql = "INSERT OR REPLACE INTO edit_offers (session, chat, person, piece) VALUES (?, ?, ?, ?)";
        self.run(sql, params![session, chat, person, to_json(piece)?])?;
        Ok(self.connection.last_insert_rowid())
    }

    pub fn offered_edit(
        &self,
        session: &SessionId,
        chat: &Address,
        person: &Person,
    ) -> Result<Option<(i64, Piece)>> {
        let sql = "SELECT id, piece FROM edit_offers WHERE session = ? AND chat = ? AND person = ?";
        self.one(sql, params![session, chat, person], |row| Ok((row.get(0)?, from_json(row, 1)?)))
    }

    pub fn forget_edit_offer(&self, chat: &Address, person: &Person) -> Result<()> {
        self.run("DELETE FROM edit_offers WHERE chat = ? AND person = ?", params![chat, person]).map(drop)
    }
}

//! Chats' messages for as long as another piece or an edit can change them, and the edits that came later.

use anyhow::Result;
use rusqlite::{Row, params};

use super::{Db, from_json, to_json};
use crate::domain::{Address, ChatMessage, Moment, Person, Piece, SessionId, TurnId};

#[derive(Clone, Debug)]
pub struct StoredMessage {
    pub id: i64,
    pub message: ChatMessage,
    /// `None` while it is held for more pieces.
    pub session: Option<SessionId>,
    /// The turn that it was queued as, which may have ended.
    pub turn: Option<TurnId>,
}

/// A message as it reads after an edit that came too late.
#[derive(Clone, Debug)]
pub struct EditOffer {
    pub session: SessionId,
    pub pieces: Vec<Piece>,
    /// The turn that answered its first version.
    pub turn: Option<TurnId>,
}

const SELECT: &str = "SELECT id, session, turn, message FROM chat_messages";

fn stored(row: &Row) -> rusqlite::Result<StoredMessage> {
    Ok(StoredMessage {
        id: row.get(0)?,
        session: row.get(1)?,
        turn: row.get(2)?,
        message: from_json(row, 3)?,
    })
}

impl Db {
    pub fn hold_message(&self, message: &ChatMessage, until: Moment) -> Result<()> {
        let sql = "INSERT INTO chat_messages (chat, person, message, held_until) VALUES (?, ?, ?, ?)";
        self.run(sql, params![message.chat, message.person, to_json(message)?, until]).map(drop)
    }

    /// It takes the place of its sender's earlier ones that have been answered.
    pub fn keep_message(
        &self,
        message: &ChatMessage,
        session: &SessionId,
        turn: Option<TurnId>,
    ) -> Result<()> {
        let ChatMessage { chat, person, .. } = message;
        let values = params![chat, person, to_json(message)?, session, turn];
        let answered = "chat = ?1 AND person = ?2 AND held_until IS NULL
                        AND NOT EXISTS (SELECT 1 FROM inbox WHERE inbox.id = chat_messages.turn)";
        // Reusing the row writes one page, where deleting and inserting write up to four.
        let reuse = format!(
            "UPDATE chat_messages SET message = ?3, session = ?4, turn = ?5
             WHERE {answered} AND (SELECT count(*) FROM chat_messages WHERE chat = ?1 AND person = ?2) = 1"
        );
        if self.run(&reuse, values)? == 0 {
            self.run(&format!("DELETE FROM chat_messages WHERE {answered}"), params![chat, person])?;
            let sql =
                "INSERT INTO chat_messages (chat, person, message, session, turn) VALUES (?, ?, ?, ?, ?)";
            self.run(sql, values)?;
        }
        Ok(())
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
            &format!("{SELECT} WHERE chat = ? AND person = ? AND held_until NOT NULL"),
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
        Ok(self.value("SELECT min(held_until) FROM chat_messages WHERE held_until NOT NULL", [])?.flatten())
    }

    pub fn messages_due(&self) -> Result<Vec<StoredMessage>> {
        self.all(&format!("{SELECT} WHERE held_until <= ? ORDER BY held_until"), [Moment::now()], stored)
    }

    /// It takes the place of this person's earlier offer in the chat. Gives its number.
    pub fn offer_edit(&self, chat: &Address, person: &Person, offer: &EditOffer) -> Result<i64> {
        let sql =
            "INSERT OR REPLACE INTO edit_offers (chat, person, session, pieces, turn) VALUES (?, ?, ?, ?, ?)";
        self.run(sql, params![chat, person, offer.session, to_json(&offer.pieces)?, offer.turn])?;
        Ok(self.connection.last_insert_rowid())
    }

    pub fn offered_edit(&self, chat: &Address, person: &Person) -> Result<Option<(i64, EditOffer)>> {
        let sql = "SELECT id, session, turn, pieces FROM edit_offers WHERE chat = ? AND person = ?";
        self.one(sql, params![chat, person], |row| {
            Ok((
                row.get(0)?,
                EditOffer { session: row.get(1)?, turn: row.get(2)?, pieces: from_json(row, 3)? },
            ))
        })
    }

    pub fn forget_edit_offer(&self, chat: &Address, person: &Person) -> Result<()> {
        self.run("DELETE FROM edit_offers WHERE chat = ? AND person = ?", params![chat, person]).map(drop)
    }
}

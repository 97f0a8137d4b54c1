//! The messages that show running turns' progress, from before they are sent until they are deleted.

use anyhow::Result;
use baton_api::Id;
use rusqlite::{Row, params};

use super::Db;
use crate::domain::{Address, Moment, TurnId};

#[derive(Clone, Debug)]
pub struct Preview {
    pub turn: TurnId,
    pub nonce: String,
    /// `None` while it is not known whether it arrived.
    pub message: Option<Id>,
    pub at: Moment,
}

const SELECT: &str = "SELECT turn, nonce, message, at FROM previews";

fn preview(row: &Row) -> rusqlite::Result<Preview> {
    let (turn, nonce, message, at): (_, _, Option<String>, _) = row.try_into()?;
    Ok(Preview { turn, nonce, message: message.map(Id), at })
}

impl Db {
    pub fn preview(&self, turn: TurnId) -> Result<Option<Preview>> {
        self.one(&format!("{SELECT} WHERE turn = ?"), [turn], preview)
    }

    /// One whose turn has ended.
    pub fn stale_preview(&self, chat: &Address) -> Result<Option<Preview>> {
        self.one(&format!("{SELECT} WHERE chat = ? AND turn NOT IN (SELECT id FROM inbox)"), [chat], preview)
    }

    pub fn save_preview(&self, chat: &Address, preview: &Preview) -> Result<()> {
        let Preview { turn, nonce, message, at } = preview;
        let sql = "INSERT OR REPLACE INTO previews (turn, nonce, message, at, chat) VALUES (?, ?, ?, ?, ?)";
        self.run(sql, params![turn, nonce, message.as_ref().map(|id| &id.0), at, chat]).map(drop)
    }

    pub fn forget_preview(&self, turn: TurnId) -> Result<()> {
        self.run("DELETE FROM previews WHERE turn = ?", [turn]).map(drop)
    }
}

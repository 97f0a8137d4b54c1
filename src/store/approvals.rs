//! Questions to the owner about what a tool may do, and the chat messages that show them.

use anyhow::Result;
use baton_api::{Approval, Event, Id, Part};
use rusqlite::{Row, params};

use super::{Db, Turn, Wake, from_json, to_json};
use crate::domain::{Address, Body, SessionId, Terms, TurnId};

#[derive(Clone, Debug, PartialEq)]
pub struct OpenApproval {
    pub approval: Approval,
    pub turn: TurnId,
    pub session: SessionId,
    /// What a standing approval would allow from then on.
    pub grants: String,
    pub terms: Terms,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    Allowed,
    Denied { reason: Option<String> },
}

/// A chat message whose buttons answer an approval.
#[derive(Clone)]
pub struct ApprovalMessage {
    /// Its row in the outbox, then and since.
    pub row: i64,
    pub approval: i64,
    /// `None` while it is not known whether it arrived.
    pub message: Option<Id>,
    pub part: Part,
}

pub(super) const IS_CLOSED: &str = "approval NOT IN (SELECT id FROM approvals WHERE allowed IS NULL)";

impl Db {
    pub fn ask(&self, turn: &Turn, text: &str, grants: &str, terms: &Terms) -> Result<Approval> {
        self.run(
            "INSERT INTO approvals (turn, question, grants, terms) VALUES (?, ?, ?, ?)",
            params![turn.id, text, grants, to_json(terms)?],
        )?;
        let approval = offer(self.connection.last_insert_rowid(), text.into(), terms);
        self.append_to(turn, Body::shown(Event::Approval(approval.clone()))).map(|()| approval)
    }

    pub fn open_approvals(&self) -> Result<Vec<OpenApproval>> {
        let sql = "SELECT approvals.id, question, terms, turn, session, grants
                   FROM approvals JOIN inbox ON inbox.id = turn WHERE allowed IS NULL ORDER BY approvals.id";
        self.all(sql, [], |row| {
            Ok(OpenApproval {
                approval: approval(row)?,
                terms: from_json(row, 2)?,
                turn: row.get(3)?,
                session: row.get(4)?,
                grants: row.get(5)?,
            })
        })
    }

    pub fn open_approval_in(&self, session: &SessionId) -> Result<Option<Approval>> {
        Ok(self.open_approvals()?.into_iter().find(|open| open.session == *session).map(|open| open.approval))
    }

    /// The first decision wins. `false` if this was not it.
    pub fn decide(&self, id: i64, decision: &Decision) -> Result<bool> {
        let (allowed, reason) = match decision {
            Decision::Allowed => (true, None),
            Decision::Denied { reason } => (false, reason.as_deref()),
        };
        let sql =
            "UPDATE approvals SET allowed = ?, reason = ? WHERE id = ? AND allowed IS NULL RETURNING turn";
        let Some(turn) = self.value(sql, params![allowed, reason, id])? else { return Ok(false) };
        if let Some(turn) = self.turn(turn)? {
            self.wake(Wake::Session(turn.session.clone()));
            self.append_to(&turn, Body::shown(Event::ApprovalAnswered { id, allowed }))?;
        }
        self.wake_chats_with_stale_buttons().map(|()| true)
    }

    /// Closes what a turn asked and no longer waits for.
    pub fn withdraw_approvals(&self, turn: TurnId) -> Result<()> {
        for id in self.column("SELECT id FROM approvals WHERE turn = ? AND allowed IS NULL", [turn])? {
            self.decide(id, &Decision::Denied { reason: None })?;
        }
        Ok(())
    }

    pub fn decision(&self, id: i64) -> Result<Option<Decision>> {
        self.one("SELECT allowed, reason FROM approvals WHERE id = ? AND allowed NOT NULL", [id], |row| {
            Ok(if row.get(0)? { Decision::Allowed } else { Decision::Denied { reason: row.get(1)? } })
        })
    }

    pub fn save_approval_message(&self, chat: &Address, shown: &ApprovalMessage) -> Result<()> {
        let message = shown.message.as_ref().map(|id| &id.0);
        let sql = "INSERT OR REPLACE INTO approval_messages (id, chat, approval, message, part) VALUES (?, ?, ?, ?, ?)";
        self.run(sql, params![shown.row, chat, shown.approval, message, shown.part.0]).map(drop)
    }

    pub fn forget_approval_message(&self, row: i64) -> Result<()> {
        self.run("DELETE FROM approval_messages WHERE id = ?", [row]).map(drop)
    }

    /// Notes that a reply of the model's has come after the chat's questions.
    pub fn bury_approval_messages(&self, chat: &Address) -> Result<()> {
        self.run("UPDATE approval_messages SET buried = 1 WHERE chat = ?", [chat]).map(drop)
    }

    /// The open approval that a bare yes in this chat answers: the latest that it was sent. One from
    /// another session counts only until the model replies here, since the yes may be meant for the model.
    pub fn approval_shown_in(&self, chat: &Address, session: &SessionId) -> Result<Option<Approval>> {
        let sql = "SELECT approval, question, terms FROM approval_messages
                   JOIN approvals ON approvals.id = approval JOIN inbox ON inbox.id = turn
                   WHERE chat = ? AND allowed IS NULL AND (session = ? OR NOT buried)
                   ORDER BY approval_messages.id DESC LIMIT 1";
        self.one(sql, params![chat, session], approval)
    }

    /// A message that still offers buttons for an approval that is closed.
    pub fn stale_approval_message(&self, chat: &Address) -> Result<Option<ApprovalMessage>> {
        let sql = format!(
            "SELECT id, approval, message, part FROM approval_messages WHERE chat = ? AND {IS_CLOSED}"
        );
        self.one(&sql, [chat], |row| {
            let (row, approval, message, part): (_, _, Option<String>, _) = row.try_into()?;
            Ok(ApprovalMessage { row, approval, message: message.map(Id), part: Part(part) })
        })
    }

    pub(super) fn wake_chats_with_stale_buttons(&self) -> Result<()> {
        let chats = self.column(&format!("SELECT chat FROM approval_messages WHERE {IS_CLOSED}"), [])?;
        chats.into_iter().for_each(|chat| self.wake(Wake::Chat(chat)));
        Ok(())
    }
}

fn approval(row: &Row) -> rusqlite::Result<Approval> {
    Ok(offer(row.get(0)?, row.get(1)?, &from_json(row, 2)?))
}

fn offer(id: i64, text: String, terms: &Terms) -> Approval {
    let prefix = terms.command.as_ref().and_then(|command| command.suggested.clone());
    Approval { id, text, prefix, lasts: terms.lasts, once: terms.once }
}

//! Chats: the session that each is on, and whether it can be written to.

use anyhow::Result;
use rusqlite::params;

use super::{Db, Session, Wake};
use crate::domain::{Address, Moment, Person, SessionId};

/// Matches the address of a direct chat, in `LIKE`.
const DIRECT: &str = "'%:@%'";

#[derive(Clone, Debug, Default)]
pub struct ChatState {
    pub session: Option<SessionId>,
    pub mirror: bool,
    /// `/listen` is on.
    pub listens: bool,
    /// `/voice` is on.
    pub speaks: bool,
    /// The platform's reason for taking nothing from the bot.
    pub blocked: Option<String>,
}

impl Db {
    pub fn chat(&self, chat: &Address) -> Result<ChatState> {
        let sql = "SELECT session, mirror, listens, speaks, blocked FROM chats WHERE chat = ?";
        let state = self.one(sql, [chat], |row| {
            let (session, mirror, listens, speaks, blocked) = row.try_into()?;
            Ok(ChatState { session, mirror, listens, speaks, blocked })
        })?;
        Ok(state.unwrap_or_default())
    }

    fn set_on_chat(&self, chat: &Address, column: &'static str, value: impl rusqlite::ToSql) -> Result<()> {
        let sql = format!(
            "INSERT INTO chats (chat, {column}) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET {column} = ?2"
        );
        self.run(&sql, params![chat, value]).map(drop)
    }

    pub fn bind(&self, chat: &Address, session: &SessionId) -> Result<()> {
        if !chat.direct {
            self.share(session, chat)?;
            // Whoever turned it on did so for the last session, and this one may be someone else's.
            self.run(
                "UPDATE chats SET mirror = 0 WHERE chat = ? AND session IS NOT ?",
                params![chat, session],
            )?;
        }
        self.set_on_chat(chat, "session", session)
    }

    /// The session that a chat is on, begun if need be. A direct chat is only ever on a session of
    /// its person's, even if the account has been paired with someone else since.
    pub fn session_of_chat(&self, chat: &Address, person: &Person) -> Result<SessionId> {
        if let Some(session) = self.chat(chat)?.session
            && (!chat.direct || self.session(&session)?.owner == *person)
        {
            return Ok(session);
        }
        let session = Session::of_chat(chat, person);
        self.create_session(&session)?;
        self.bind(chat, &session.id).map(|()| session.id)
    }

    pub fn set_mirror(&self, chat: &Address, on: bool) -> Result<()> {
        self.set_on_chat(chat, "mirror", on)
    }

    pub fn set_listens(&self, chat: &Address, on: bool) -> Result<()> {
        if !on {
            self.forget_talk(chat)?;
        }
        self.set_on_chat(chat, "listens", on)
    }

    pub fn set_speaks(&self, chat: &Address, on: bool) -> Result<()> {
        self.set_on_chat(chat, "speaks", on)
    }

    /// All the topics of a chat share one wait.
    pub fn flood_until(&self, chat: &Address) -> Result<Moment> {
        let sql = "SELECT flood_until FROM chats WHERE chat = ?";
        Ok(self.value(sql, [chat.without_topic()])?.unwrap_or_default())
    }

    pub fn set_flood_wait(&self, chat: &Address, until: Moment) -> Result<()> {
        self.set_on_chat(&chat.without_topic(), "flood_until", until)
    }

    pub fn block(&self, chat: &Address, why: &str) -> Result<()> {
        self.set_on_chat(chat, "blocked", why)
    }

    pub fn unblock(&self, chat: &Address) -> Result<()> {
        if self.run("UPDATE chats SET blocked = NULL WHERE chat = ? AND blocked NOT NULL", [chat])? > 0 {
            self.wake(Wake::Chat(chat.clone()));
        }
        Ok(())
    }

    pub fn blocked_chats(&self) -> Result<Vec<(Address, String)>> {
        self.all("SELECT chat, blocked FROM chats WHERE blocked NOT NULL", [], |row| row.try_into())
    }

    /// The chats that are on a session, each with whether it mirrors.
    pub fn chats_on(&self, session: &SessionId) -> Result<Vec<(Address, bool)>> {
        self.all("SELECT chat, mirror FROM chats WHERE session = ?", [session], |row| row.try_into())
    }

    pub fn share(&self, session: &SessionId, group: &Address) -> Result<()> {
        self.run("INSERT OR IGNORE INTO shares VALUES (?, ?)", params![session, group]).map(drop)
    }

    pub fn is_shared_with(&self, session: &SessionId, group: &Address) -> Result<bool> {
        self.exists("SELECT 1 FROM shares WHERE session = ? AND chat = ?", params![session, group])
    }

    /// Whether any group can read a session.
    pub fn is_shared(&self, session: &SessionId) -> Result<bool> {
        self.exists("SELECT 1 FROM shares WHERE session = ?", [session])
    }

    /// Takes a session from every group, with the work of theirs that a cap held back.
    pub fn unshare(&self, session: &SessionId) -> Result<()> {
        self.run("DELETE FROM shares WHERE session = ?", [session])?;
        let holds =
            format!("DELETE FROM holds WHERE session = ? AND request ->> '$.source.chat' NOT LIKE {DIRECT}");
        self.run(&holds, [session])?;
        self.unbind_unshared()
    }

    /// Takes each group off its session, unless it may read it.
    pub(super) fn unbind_unshared(&self) -> Result<()> {
        let sql = format!(
            "UPDATE chats SET session = NULL, mirror = 0 WHERE session NOT NULL AND chat NOT LIKE {DIRECT}
             AND NOT EXISTS (SELECT 1 FROM shares WHERE shares.session = chats.session AND shares.chat = chats.chat)"
        );
        self.run(&sql, []).map(drop)
    }

    pub fn shared_forks_of(&self, session: &SessionId) -> Result<Vec<SessionId>> {
        let sql = "SELECT id FROM sessions WHERE forked_from = ? AND id IN (SELECT session FROM shares)";
        self.column(sql, [session])
    }

    /// The groups that can read a session.
    pub fn groups_of(&self, session: &SessionId) -> Result<Vec<Address>> {
        self.column("SELECT chat FROM shares WHERE session = ?", [session])
    }

    /// Sends what was bound for `from` to `to`, now and for scheduled jobs.
    pub fn redirect(&self, from: &Address, to: &Address) -> Result<()> {
        self.run("UPDATE outbox SET chat = ?2 WHERE chat = ?1", [from, to])?;
        self.run("UPDATE OR IGNORE talk SET chat = ?2 WHERE chat = ?1", [from, to])?;
        // A message's id means nothing in another chat.
        self.run("DELETE FROM previews WHERE chat = ?", [from])?;
        self.run("UPDATE inbox SET handoff = ?2 WHERE handoff = ?1", [from, to])?;
        self.run("UPDATE OR IGNORE chats SET chat = ?2 WHERE chat = ?1", [from, to])?;
        let take_over = "UPDATE chats SET session = (SELECT session FROM chats WHERE chat = ?1)
                         WHERE chat = ?2 AND session IS NULL";
        self.run(take_over, [from, to])?;
        self.run("DELETE FROM chats WHERE chat = ?", [from])?;
        self.run("UPDATE OR IGNORE shares SET chat = ?2 WHERE chat = ?1", [from, to])?;
        self.run("UPDATE OR IGNORE sessions SET owner = ?2 WHERE owner = ?1", [from, to].map(Person::group))?;
        if from.topic.is_none() && !from.direct {
            let sql = "UPDATE OR IGNORE open_spaces SET space = ? WHERE platform = ? AND space = ?";
            self.run(sql, params![to.id.0, from.platform.key(), from.id.0])?;
        }
        self.redirect_jobs(from, to)?;
        self.wake(Wake::Chat(to.clone()));
        Ok(())
    }
}

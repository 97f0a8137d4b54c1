//! Sessions: their names, owners and settings.

use anyhow::Result;
use baton_api::Event;
use rusqlite::{Row, params};

use super::{Db, Wake};
use crate::domain::{Address, Body, Folder, Person, Seq, SessionId, Time, random_hex};
use crate::misuse::misuse;
use crate::words;

#[derive(Clone, Debug, PartialEq)]
pub struct Session {
    pub id: SessionId,
    pub owner: Person,
    pub name: Option<String>,
    /// The start of the first message.
    pub title: Option<String>,
    /// `None` means `tools.workspace`.
    pub cwd: Option<Folder>,
    /// `None` means `model.default`. [`Db::model_for`] says whose turns it serves.
    pub model: Option<String>,
    pub head: Option<Seq>,
    /// The original of a fork, or the parent of a subagent's session.
    pub forked_from: Option<SessionId>,
    /// The sessions of scheduled jobs and of subagents are left out of lists.
    pub listed: bool,
    /// A group can read it.
    pub shared: bool,
    /// Where it was last used.
    pub origin: String,
    pub created_at: Time,
    pub updated_at: Time,
}

impl Session {
    pub const SHARED_MARK: &str = " (shared with a group)";

    pub fn new(owner: Person, origin: impl Into<String>) -> Session {
        let now = Time::now();
        Session {
            id: SessionId(random_hex(10)),
            owner,
            name: None,
            title: None,
            cwd: None,
            model: None,
            head: None,
            forked_from: None,
            listed: true,
            shared: false,
            origin: origin.into(),
            created_at: now,
            updated_at: now,
        }
    }

    /// A new one for a chat: its person's if it is direct, and otherwise the group's.
    pub fn of_chat(chat: &Address, person: &Person) -> Session {
        let holder = if chat.direct { person.clone() } else { Person::group(chat) };
        Session::new(holder, chat.platform.to_string())
    }

    /// If it is a subagent's, the session that delegated to it.
    pub fn parent(&self) -> Option<&SessionId> {
        self.forked_from.as_ref().filter(|_| !self.listed)
    }

    /// What people know it by.
    pub fn label(&self) -> &str {
        self.name.as_deref().or(self.title.as_deref()).unwrap_or(&self.id.0)
    }

    /// What follows its name wherever it is shown.
    pub fn mark(&self) -> &'static str {
        if self.shared { Session::SHARED_MARK } else { "" }
    }

    pub fn is_blank(&self) -> bool {
        self.name.is_none() && self.title.is_none() && self.head.is_none()
    }

    /// What to type to get back to it.
    pub fn handle(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.id.0)
    }
}

/// The owner of a session that waits to be purged, and of one that a restore is still copying. No
/// person's name starts with a colon, so nobody finds these.
pub(super) const DELETED: &str = ":deleted";
pub(super) const STAGED: &str = ":staged";
/// In place of `DELETED`, once a search index without the session's words has been begun.
pub(super) const UNINDEXED: &str = ":unindexed";

const WAS_DELETED: &str = "This session was deleted. Start another with /new.";
const SELECT: &str = "SELECT id, owner, name, title, cwd, model, head, forked_from, listed, origin, created_at, \
                      updated_at, EXISTS (SELECT 1 FROM shares WHERE session = sessions.id) FROM sessions";

fn session(row: &Row) -> rusqlite::Result<Session> {
    Ok(Session {
        id: row.get(0)?,
        owner: row.get(1)?,
        name: row.get(2)?,
        title: row.get(3)?,
        cwd: row.get::<_, Option<String>>(4)?.map(Folder::from),
        model: row.get(5)?,
        head: row.get(6)?,
        forked_from: row.get(7)?,
        listed: row.get(8)?,
        origin: row.get(9)?,
        created_at: row.get(10)?,
        updated_at: row.get(11)?,
        shared: row.get(12)?,
    })
}

impl Db {
    pub fn create_session(&self, new: &Session) -> Result<()> {
        self.run(
            "INSERT INTO sessions (id, owner, name, folded_name, title, cwd, model, head, forked_from, listed, origin,
             created_at, updated_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                new.id,
                new.owner,
                new.name,
                new.name.as_deref().map(str::to_lowercase),
                new.title,
                new.cwd.as_ref().map(Folder::to_string),
                new.model,
                new.head,
                new.forked_from,
                new.listed,
                new.origin,
                new.created_at,
                new.updated_at,
            ],
        )?;
        Ok(())
    }

    pub fn find_session(&self, id: &SessionId) -> Result<Option<Session>> {
        self.one(&format!("{SELECT} WHERE id = ? AND owner NOT LIKE ':%'"), [id], session)
    }

    pub fn session(&self, id: &SessionId) -> Result<Session> {
        self.find_session(id)?.ok_or_else(|| misuse!("{WAS_DELETED}"))
    }

    /// As [`Db::session`], for the head alone.
    pub(super) fn head(&self, id: &SessionId) -> Result<Option<Seq>> {
        let sql = "SELECT head FROM sessions WHERE id = ? AND owner NOT LIKE ':%'";
        self.one(sql, [id], |row| row.get(0))?.ok_or_else(|| misuse!("{WAS_DELETED}"))
    }

    pub fn session_named(&self, owner: &Person, name: &str) -> Result<Option<Session>> {
        self.one(
            &format!("{SELECT} WHERE owner = ? AND folded_name = ?"),
            params![owner, name.to_lowercase()],
            session,
        )
    }

    /// Newest first, without those that have neither a name nor a message.
    pub fn sessions_of(&self, owner: &Person, limit: u32) -> Result<Vec<Session>> {
        let filter = "owner = ? AND listed = 1 AND (name IS NOT NULL OR title IS NOT NULL)";
        self.all(
            &format!("{SELECT} WHERE {filter} ORDER BY updated_at DESC LIMIT ?"),
            params![owner, limit],
            session,
        )
    }

    /// Those with a turn, listed or not.
    pub fn busy_sessions_of(&self, owner: &Person) -> Result<Vec<Session>> {
        // The plus keeps SQLite from going through all of the person's sessions.
        self.all(
            &format!("{SELECT} WHERE id IN (SELECT session FROM inbox) AND +owner = ?"),
            [owner],
            session,
        )
    }

    /// The sessions that have been in a group, newest first.
    pub fn sessions_in(&self, chat: &Address, limit: u32) -> Result<Vec<Session>> {
        let filter =
            "id IN (SELECT session FROM shares WHERE chat = ?) AND (name IS NOT NULL OR title IS NOT NULL)";
        self.all(
            &format!("{SELECT} WHERE {filter} ORDER BY updated_at DESC LIMIT ?"),
            params![chat, limit],
            session,
        )
    }

    /// Those of the session's subagents.
    pub(super) fn child_sessions(&self, parent: &SessionId) -> Result<Vec<SessionId>> {
        self.column("SELECT id FROM sessions WHERE forked_from = ? AND NOT listed AND name IS NULL", [parent])
    }

    pub fn name_session(&self, id: &SessionId, owner: &Person, name: &str) -> Result<()> {
        let sql = "UPDATE sessions SET owner = ?, name = ?, folded_name = ? WHERE id = ?";
        self.change_session(id, sql, params![owner, name, name.to_lowercase(), id])
    }

    /// The title is the start of `text`.
    pub fn title_if_untitled(&self, id: &SessionId, text: &str) -> Result<()> {
        let title = words::one_line(text, 48);
        self.run("UPDATE sessions SET title = ? WHERE id = ? AND title IS NULL", params![title, id]).map(drop)
    }

    pub fn clear_title(&self, id: &SessionId) -> Result<()> {
        self.run("UPDATE sessions SET title = NULL WHERE id = ?", [id]).map(drop)
    }

    pub fn set_cwd(&self, id: &SessionId, cwd: &Folder) -> Result<()> {
        self.change_session(id, "UPDATE sessions SET cwd = ? WHERE id = ?", params![cwd.to_string(), id])
    }

    pub fn set_model(&self, id: &SessionId, model: Option<&str>) -> Result<()> {
        self.change_session(id, "UPDATE sessions SET model = ? WHERE id = ?", params![model, id])
    }

    /// The model that serves a person's turns. The owner's turns have the host's tools and the
    /// owner's notes, so nobody else picks for them.
    pub fn model_for(&self, session: &Session, person: &Person) -> Result<Option<String>> {
        Ok(match (person.is_owner(), session.owner.is_group()) {
            (true, false) if !session.owner.is_owner() => None,
            (false, true) => self.members_model(&session.id)?.or_else(|| session.model.clone()),
            _ => session.model.clone(),
        })
    }

    /// `new` with the folder of `original`, and for each person the model that serves them there.
    pub fn inherit(&self, original: &Session, new: Session) -> Result<Session> {
        let mut model_of = new.owner.clone();
        if new.owner.is_group() {
            model_of = Person::owner();
            let members = match original.owner.is_group() {
                true => self.members_model(&original.id)?,
                false => original.model.clone().filter(|_| !original.owner.is_owner()),
            };
            self.set_members_model(&new.id, members.as_deref())?;
        }
        Ok(Session { cwd: original.cwd.clone(), model: self.model_for(original, &model_of)?, ..new })
    }

    /// What members have picked for their turns in a group's own session.
    pub fn members_model(&self, id: &SessionId) -> Result<Option<String>> {
        self.fact(&members_model_key(id))
    }

    pub fn set_members_model(&self, id: &SessionId, model: Option<&str>) -> Result<()> {
        self.wake(Wake::Session(id.clone()));
        self.set_fact(&members_model_key(id), model)
    }

    pub fn move_head(&self, id: &SessionId, head: Option<Seq>) -> Result<()> {
        self.change_session(id, "UPDATE sessions SET head = ? WHERE id = ?", params![head, id])?;
        let moved = Event::HeadMoved { head: head.map(|head| head.0) };
        self.append(id, &self.session(id)?.origin, Body::shown(moved))
    }

    fn change_session(&self, id: &SessionId, sql: &str, params: impl rusqlite::Params) -> Result<()> {
        self.wake(Wake::Session(id.clone()));
        self.run(sql, params).map(drop)
    }

    pub fn discard_if_unused(&self, id: &SessionId) -> Result<()> {
        let discarded = self.run(
            "DELETE FROM sessions WHERE id = ?1 AND name IS NULL AND title IS NULL AND head IS NULL
             AND NOT EXISTS (SELECT 1 FROM chats WHERE session = ?1) AND NOT EXISTS (SELECT 1 FROM inbox WHERE session = ?1)
             AND owner NOT LIKE ':%' AND NOT EXISTS (SELECT 1 FROM usage WHERE session = ?1)
             AND NOT EXISTS (SELECT 1 FROM requests WHERE session = ?1)
             AND NOT EXISTS (SELECT 1 FROM outbox WHERE message ->> 'session' = ?1)",
            [id],
        )?;
        if discarded > 0 { self.set_fact(&members_model_key(id), None) } else { Ok(()) }
    }
}

fn members_model_key(id: &SessionId) -> String {
    format!("members-model:{id}")
}

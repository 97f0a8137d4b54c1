//! Caps that were reached: what the owner may add to each, and the work that waits for it.

use anyhow::Result;
use rusqlite::{Row, params};

use super::{Db, Turn, from_json, to_json};
use crate::domain::{Person, Request, SessionId, Time, Work};

/// One cap, in one day or month.
#[derive(Clone, Debug, PartialEq)]
pub struct CapId {
    /// Its key under `[budget]`.
    pub setting: String,
    pub period: String,
    /// `None` for a cap on everyone together.
    pub person: Option<Person>,
}

#[derive(Clone, Debug)]
pub struct Raise {
    pub id: i64,
    pub cap: CapId,
    /// In the cap's own unit.
    pub amount: u64,
    pub granted: bool,
}

pub struct Hold {
    pub session: SessionId,
    pub request: Request,
    /// Its message is in the session's history.
    pub logged: bool,
}

const SELECT: &str = "SELECT id, setting, period, nullif(person, ''), amount, granted FROM raises";
const OF_CAP: &str = "setting = ?1 AND period = ?2 AND person = coalesce(?3, '')";
const OF_PERSON: &str = "session = ?1 AND request ->> 'person' = ?2";
const KIND: &str = "request ->> '$.work.kind'";
/// Offers that nobody took and no work waits for, from the months before that of the day `?1`.
const LAPSED: &str =
    "FROM raises WHERE NOT granted AND period < substr(?1, 1, 7) AND id NOT IN (SELECT raise_id FROM holds)";

fn raise(row: &Row) -> rusqlite::Result<Raise> {
    let (id, setting, period, person, amount, granted): (_, _, _, _, i64, _) = row.try_into()?;
    Ok(Raise { id, cap: CapId { setting, period, person }, amount: amount as u64, granted })
}

impl Db {
    /// The sum of the raises that were granted.
    pub fn raised_by(&self, CapId { setting, period, person }: &CapId) -> Result<u64> {
        self.count(
            &format!("SELECT sum(amount) FROM raises WHERE granted AND {OF_CAP}"),
            params![setting, period, person],
        )
    }

    /// A cap has one open offer at a time, and its amount stays what its buttons say.
    pub fn offer_raise(&self, cap: &CapId, amount: u64) -> Result<Raise> {
        let CapId { setting, period, person } = cap;
        let sql = format!("{SELECT} WHERE NOT granted AND {OF_CAP}");
        if let Some(open) = self.one(&sql, params![setting, period, person], raise)? {
            return Ok(open);
        }
        let sql = "INSERT INTO raises (setting, period, person, amount) VALUES (?, ?, coalesce(?, ''), ?)";
        self.run(sql, params![setting, period, person, amount as i64])?;
        Ok(Raise { id: self.connection.last_insert_rowid(), cap: cap.clone(), amount, granted: false })
    }

    pub fn raise(&self, id: i64) -> Result<Option<Raise>> {
        self.one(&format!("{SELECT} WHERE id = ?"), [id], raise)
    }

    /// The offer that this session waits for, or else the latest that is open.
    pub fn open_raise(&self, session: &SessionId) -> Result<Option<Raise>> {
        let order = "id IN (SELECT raise_id FROM holds WHERE session = ?) DESC, id DESC";
        self.one(&format!("{SELECT} WHERE NOT granted ORDER BY {order} LIMIT 1"), [session], raise)
    }

    pub(super) fn has_lapsed_offers(&self, day: &str) -> Result<bool> {
        self.exists(&format!("SELECT 1 {LAPSED}"), [day])
    }

    pub(super) fn forget_lapsed_offers(&self, day: &str) -> Result<()> {
        self.run(&format!("DELETE {LAPSED}"), [day]).map(drop)
    }

    /// `false` if the owner's chat was told of this offer before.
    pub fn mark_raise_told(&self, id: i64) -> Result<bool> {
        Ok(self.run("UPDATE raises SET told = 1 WHERE id = ? AND NOT told", [id])? == 1)
    }

    /// Whether a cap of today or this month holds back a person's work in a session.
    pub fn has_current_hold(&self, session: &SessionId, person: &Person) -> Result<bool> {
        let sql = "SELECT 1 FROM holds JOIN raises ON raises.id = raise_id
                   WHERE session = ? AND request ->> 'person' = ? AND ? LIKE period || '%'";
        self.exists(sql, params![session, person, Time::now().local_day()])
    }

    /// Those in which a cap of today or this month holds work back, and the model has not answered since.
    pub fn held_sessions(&self) -> Result<Vec<SessionId>> {
        let sql = "SELECT DISTINCT session FROM holds JOIN raises ON raises.id = raise_id
                   WHERE ? LIKE period || '%' AND NOT EXISTS (
                       SELECT 1 FROM entries WHERE entries.session = holds.session
                       AND seq > coalesce(holds.head, 0) AND body ->> 'kind' = 'assistant')";
        self.column(sql, [Time::now().local_day()])
    }

    /// Takes out the work that waited for it, and gives it oldest first.
    pub fn grant_raise(&self, id: i64) -> Result<Vec<Hold>> {
        self.run("UPDATE raises SET granted = 1 WHERE id = ?", [id])?;
        let holds = self.all(
            "SELECT session, request, logged FROM holds WHERE raise_id = ? ORDER BY id",
            [id],
            |row| Ok(Hold { session: row.get(0)?, request: from_json(row, 1)?, logged: row.get(2)? }),
        )?;
        self.run("DELETE FROM holds WHERE raise_id = ?", [id]).map(|_| holds)
    }

    /// One turn answers all of a person's messages in the history, so their latest hold replaces the earlier.
    pub fn add_hold(&self, raise: i64, turn: &Turn, logged: bool) -> Result<()> {
        let Turn { session, request, .. } = turn;
        if logged && request.work != Work::Goal {
            let sql = format!("DELETE FROM holds WHERE {OF_PERSON} AND logged AND {KIND} != 'goal'");
            self.run(&sql, params![session, request.person])?;
        }
        let sql = "INSERT INTO holds (raise_id, session, request, logged, head)
                   SELECT ?, id, ?, ?, head FROM sessions WHERE id = ?";
        self.run(sql, params![raise, to_json(request)?, logged, session]).map(drop)
    }

    /// Takes out the person's messages that never reached the history, if nothing has entered it since.
    pub fn take_held_messages(&self, session: &SessionId, person: &Person) -> Result<Vec<Request>> {
        let rows = format!(
            "FROM holds WHERE {OF_PERSON} AND NOT logged AND {KIND} = 'message'
             AND head IS (SELECT head FROM sessions WHERE id = ?1)"
        );
        let sql = format!("SELECT request {rows} ORDER BY id");
        let held = self.all(&sql, params![session, person], |row| from_json(row, 0))?;
        self.run(&format!("DELETE {rows}"), params![session, person]).map(|_| held)
    }
}

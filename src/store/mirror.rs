//! In a lender's own database: rows that stand for the server's sessions and turns, for checkpoints and
//! processes to refer to. They hold no conversation, and nothing runs them.

use anyhow::Result;
use rusqlite::params;

use super::{Db, Session, to_json};
use crate::domain::{Folder, Person, Request, SessionId, Source, TurnId, Work};

impl Db {
    pub fn mirror_turn(&self, session: &SessionId, turn: TurnId, folder: &Folder) -> Result<()> {
        if self.find_session(session)?.is_none() {
            self.create_session(&Session { id: session.clone(), ..Session::new(Person::owner(), "server") })?;
        }
        self.set_cwd(session, folder)?;
        // A server that went back to a copy of its database uses numbers again.
        self.run("DELETE FROM checkpoints WHERE turn = ? AND session != ?", params![turn, session])?;
        let source = Source::Terminal {
            runner: self.me,
            interactive: false,
            kind: Default::default(),
            input: None,
            remote: None,
        };
        let request = to_json(&Request { person: Person::owner(), source, work: Work::text("") })?;
        let sql = "INSERT OR REPLACE INTO inbox (id, session, request, runner) VALUES (?, ?, ?, ?)";
        self.run(sql, params![turn, session, request, self.me]).map(drop)
    }

    pub fn forget_mirrored_turn(&self, turn: TurnId) -> Result<()> {
        self.run("DELETE FROM inbox WHERE id = ? AND runner = ?", params![turn, self.me]).map(drop)
    }
}

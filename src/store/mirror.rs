//! In a lender's own database: rows that stand for the server's sessions and turns, for checkpoints and
//! processes to refer to. They hold no conversation, and nothing runs them.

use anyhow::Result;
use rusqlite::params;

use super::{Db, Session, to_json};
use crate::domain::{Folder, Person, Request, SessionId, Source, Time, TurnId, Work};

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
        const A_DAY_IN_MS: i64 = 24 * 60 * 60 * 1000;
        self.run("DELETE FROM inbox WHERE id = ? AND runner = ?", params![turn, self.me])?;
        // The server does not say when it deletes a session. One that is needed again is made again.
        let sql = "DELETE FROM sessions WHERE created_at < ?
                   AND NOT EXISTS (SELECT 1 FROM checkpoints WHERE session = sessions.id)
                   AND NOT EXISTS (SELECT 1 FROM processes WHERE session = sessions.id)
                   AND NOT EXISTS (SELECT 1 FROM inbox WHERE session = sessions.id)";
        self.run(sql, [Time::now().0 - A_DAY_IN_MS]).map(drop)
    }
}

//! Files that clients sent. They are stored with their message, and kept until it is in the log.

use std::path::{Path, PathBuf};

use anyhow::Result;
use baton_api::SentFile;
use rusqlite::params;

use super::Db;
use crate::domain::{Person, SessionId, random_hex};

impl Db {
    /// Gives its id.
    pub fn keep_sent_file(&self, session: &SessionId, file: &SentFile) -> Result<String> {
        let (id, path) = (random_hex(32), file.path.as_deref().map(Path::to_string_lossy));
        let values = params![id, session, file.name, path, file.is_sensitive, file.content];
        self.run("INSERT INTO sent_files VALUES (?, ?, ?, ?, ?, ?)", values).map(|_| id.clone())
    }

    pub fn sent_file(&self, id: &str) -> Result<Option<SentFile>> {
        self.one("SELECT name, path, is_sensitive, bytes FROM sent_files WHERE id = ?", [id], |row| {
            let (name, path, is_sensitive, content): (_, Option<String>, _, _) = row.try_into()?;
            Ok(SentFile { name, content, path: path.map(PathBuf::from), is_sensitive })
        })
    }

    pub fn unread_file_bytes(&self, owner: &Person) -> Result<u64> {
        let sql = "SELECT sum(length(bytes)) FROM sent_files WHERE session IN (SELECT id FROM sessions WHERE owner = ?)";
        self.count(sql, [owner])
    }

    /// Those that no waiting message and no goal names.
    pub fn forget_read_files(&self) -> Result<()> {
        let sql = "DELETE FROM sent_files AS file
                   WHERE NOT EXISTS (SELECT 1 FROM inbox WHERE session = file.session AND instr(request, file.id))
                   AND NOT EXISTS (SELECT 1 FROM holds WHERE session = file.session AND instr(request, file.id))
                   AND NOT EXISTS (SELECT 1 FROM goals WHERE session = file.session AND instr(goal, file.id))";
        self.run(sql, []).map(drop)
    }
}

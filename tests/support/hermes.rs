//! A home of Hermes Agent, whose database stays open in WAL mode as a running Hermes keeps it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, params};
use serde_json::json;

use super::world::World;

/// 2023-11-14T22:13:20.5Z. Each message is a second later than the one before.
const START: f64 = 1_700_000_000.5;

pub struct Hermes {
    pub folder: PathBuf,
    pub database: Connection,
}

impl Hermes {
    pub fn new(world: &World) -> Hermes {
        let folder = world.root.join(".hermes");
        std::fs::create_dir(&folder).unwrap();
        let database = Connection::open(folder.join("state.db")).unwrap();
        let schema = "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
            CREATE TABLE sessions (id TEXT PRIMARY KEY, source TEXT NOT NULL, user_id TEXT, model TEXT,
                parent_session_id TEXT, started_at REAL NOT NULL, cwd TEXT, title TEXT);
            CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT NOT NULL,
                role TEXT NOT NULL, content TEXT, tool_call_id TEXT, tool_calls TEXT, tool_name TEXT,
                timestamp REAL NOT NULL, active INTEGER NOT NULL DEFAULT 1, compacted INTEGER NOT NULL DEFAULT 0);";
        database.execute_batch(schema).unwrap();
        Hermes { folder, database }
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        let file = self.folder.join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, text).unwrap();
    }

    /// Its title is its id, and its first message is `opening` unless that is empty.
    pub fn session(&self, id: &str, source: &str, user: Option<i64>, opening: &str) {
        let sql = "INSERT INTO sessions VALUES (?1, ?2, ?3, 'old-model', NULL, ?4, '/no/such/folder', ?1)";
        self.database.execute(sql, params![id, source, user, START]).unwrap();
        if !opening.is_empty() {
            self.say(id, &[("user", opening)]);
        }
    }

    pub fn say(&self, session: &str, messages: &[(&str, &str)]) {
        let sql = "INSERT INTO messages (session_id, role, content, timestamp)
                   VALUES (?, ?, nullif(?, ''), ? + (SELECT count(*) FROM messages))";
        for (role, content) in messages {
            self.database.execute(sql, params![session, role, content, START]).unwrap();
        }
    }

    /// A call, and its result unless that is empty.
    pub fn call(&self, session: &str, id: &str, arguments: &str, result: &str) {
        let call =
            json!([{"id": id, "type": "function", "function": {"name": "terminal", "arguments": arguments}}]);
        self.say(session, &[("assistant", "")]);
        self.change_last(1, &format!("tool_calls = '{call}'"));
        if !result.is_empty() {
            self.say(session, &[("tool", result)]);
            self.change_last(1, &format!("tool_call_id = '{id}', tool_name = 'terminal'"));
        }
    }

    pub fn change_last(&self, count: usize, assignments: &str) {
        self.run(&format!(
            "UPDATE messages SET {assignments} WHERE id > (SELECT max(id) - {count} FROM messages)"
        ));
    }

    /// Retires the live rows and writes these in their place.
    pub fn compact(&self, session: &str, kept: &[(&str, &str)]) {
        self.run(&format!(
            "UPDATE messages SET active = 0, compacted = 1 WHERE active AND session_id = '{session}'"
        ));
        self.say(session, kept);
    }

    pub fn run(&self, sql: &str) {
        self.database.execute_batch(sql).unwrap();
    }
}

/// The size and time of last change of each file. Opening them here would drop SQLite's locks.
pub fn stamps(folder: &Path) -> BTreeMap<PathBuf, (u64, std::time::SystemTime)> {
    let stamp = |path: PathBuf| {
        let file = path.metadata().unwrap();
        (path, (file.len(), file.modified().unwrap()))
    };
    folder.read_dir().unwrap().map(|entry| stamp(entry.unwrap().path())).collect()
}

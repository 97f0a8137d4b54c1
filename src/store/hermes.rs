//! Reading the `state.db` of Hermes Agent.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rusqlite::{Connection, Row};
use tempfile::TempDir;

use crate::domain::Time;
use crate::misuse::misuse;

const SUFFIXES: [&str; 3] = ["", "-wal", "-journal"];
const COPY_TRIES: usize = 10;

/// A private copy. SQLite writes beside a database in WAL mode even to read it.
pub struct HermesDb {
    connection: Connection,
    _folder: TempDir,
}

#[derive(Clone, Debug)]
pub struct HermesSession {
    pub id: String,
    pub source: String,
    pub user_id: Option<String>,
    pub parent: Option<String>,
    pub title: Option<String>,
    pub model: Option<String>,
    pub cwd: Option<String>,
    pub started_at: Time,
    pub archived: bool,
    pub is_subagent: bool,
}

#[derive(Clone, Debug, Default)]
pub struct HermesMessage {
    pub id: i64,
    pub role: String,
    pub content: String,
    pub tool_calls: Option<String>,
    pub tool_call_id: Option<String>,
    pub tool_name: Option<String>,
    pub at: Time,
    pub active: bool,
    pub compacted: bool,
}

impl HermesDb {
    pub fn open(path: &Path) -> Result<HermesDb> {
        let folder = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
        let copy = folder.path().join("state.db");
        copy_at_rest(&path.canonicalize()?, &copy)?;
        let connection = Connection::open(copy)?;
        let shape = "SELECT s.source, s.started_at, m.role, m.content FROM sessions s, messages m";
        connection.prepare(shape).map_err(|error| unreadable(path, error))?;
        let verdict: String = connection
            .query_row("PRAGMA quick_check(messages)", [], |row| row.get(0))
            .map_err(|error| unreadable(path, error))?;
        match &*verdict {
            "ok" => Ok(HermesDb { connection, _folder: folder }),
            _ => Err(unreadable(path, "it is damaged")),
        }
    }

    /// Oldest first. Columns are read by name, since each version of Hermes has added some.
    pub fn sessions(&self) -> Result<Vec<HermesSession>> {
        self.rows("SELECT * FROM sessions ORDER BY started_at, id", &[], |row| {
            let source = text(row, "source").unwrap_or_default();
            let is_delegated =
                text(row, "model_config").is_some_and(|json| json.contains("\"_delegate_from\""));
            HermesSession {
                id: text(row, "id").unwrap_or_default(),
                user_id: text(row, "user_id"),
                parent: text(row, "parent_session_id"),
                title: text(row, "title"),
                model: text(row, "model"),
                cwd: text(row, "cwd"),
                started_at: time(row, "started_at"),
                archived: row.get("archived").unwrap_or(false),
                is_subagent: is_delegated || source == "subagent",
                source,
            }
        })
    }

    pub fn messages(&self, session: &str) -> Result<Vec<HermesMessage>> {
        self.rows("SELECT * FROM messages WHERE session_id = ? ORDER BY id", &[session], |row| {
            HermesMessage {
                id: row.get("id").unwrap_or(0),
                role: text(row, "role").unwrap_or_default(),
                content: text(row, "content").unwrap_or_default(),
                tool_calls: text(row, "tool_calls"),
                tool_call_id: text(row, "tool_call_id"),
                tool_name: text(row, "tool_name"),
                at: time(row, "timestamp"),
                active: row.get("active").unwrap_or(true),
                compacted: row.get("compacted").unwrap_or(false),
            }
        })
    }

    /// The error is plain text, or it would be taken for damage to Baton's own database.
    fn rows<T>(&self, sql: &str, params: &[&str], read: impl Fn(&Row) -> T) -> Result<Vec<T>> {
        let all = || -> rusqlite::Result<Vec<T>> {
            let mut statement = self.connection.prepare_cached(sql)?;
            statement.query_map(rusqlite::params_from_iter(params), |row| Ok(read(row)))?.collect()
        };
        all().map_err(|error| unreadable(Path::new("state.db"), error))
    }
}

fn unreadable(path: &Path, why: impl std::fmt::Display) -> anyhow::Error {
    misuse!(
        "{} cannot be read as a database of Hermes Agent: {why}. Check the folder, or restore a backup of it.",
        path.display()
    )
}

/// Copies a database with its log, and starts over if a running Hermes wrote meanwhile.
fn copy_at_rest(from: &Path, to: &Path) -> Result<()> {
    let with = |path: &Path, suffix: &str| {
        let mut name = path.as_os_str().to_owned();
        name.push(suffix);
        PathBuf::from(name)
    };
    let stamp = |file: std::fs::Metadata| (file.len(), file.mtime(), file.mtime_nsec());
    let stamps = || SUFFIXES.map(|suffix| with(from, suffix).metadata().ok().map(stamp));
    for _ in 0..COPY_TRIES {
        let before = stamps();
        let copied = SUFFIXES.iter().zip(before).try_for_each(|(suffix, stamp)| {
            std::fs::remove_file(with(to, suffix)).ok();
            let Some(_) = stamp else { return Ok(()) };
            let mut source = std::fs::File::open(with(from, suffix))?;
            std::io::copy(&mut source, &mut std::fs::File::create(with(to, suffix))?).map(drop)
        });
        if stamps() == before {
            return copied.with_context(|| {
                format!("Cannot copy {}; it must be readable, and TMPDIR must have room", from.display())
            });
        }
    }
    Err(misuse!("{} keeps changing. Stop Hermes Agent, then import again.", from.display()))
}

/// `None` for a blank value too.
fn text(row: &Row, column: &str) -> Option<String> {
    let value = row.get_ref(column).ok()?;
    let text = value.as_bytes().map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    text.ok().or_else(|| Some(value.as_i64().ok()?.to_string())).filter(|text| !text.trim().is_empty())
}

fn time(row: &Row, column: &str) -> Time {
    let millis = row.get::<_, f64>(column).unwrap_or(0.0) * 1000.0;
    Time((millis as i64).clamp(0, Time::now().0))
}

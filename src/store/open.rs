//! Opening `state.db` and bringing its format up to date.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, TransactionBehavior, ffi};

use super::{is_damage, is_transient};
use crate::config::Paths;
use crate::misuse::misuse;

/// A released migration never changes. `user_version` counts those that have been applied.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/1.sql"),
    include_str!("migrations/2.sql"),
    include_str!("migrations/3.sql"),
    include_str!("migrations/4.sql"),
    include_str!("migrations/5.sql"),
    include_str!("migrations/6.sql"),
    include_str!("migrations/7.sql"),
    include_str!("migrations/8.sql"),
    include_str!("migrations/9.sql"),
    include_str!("migrations/10.sql"),
];

pub const FORMAT: usize = MIGRATIONS.len();

const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// A commit writes each page that it touches whole, and a turn changes a few bytes in each of some thirty.
/// With `auto_vacuum`, a commit also gives back the pages that it frees.
const LAYOUT: &str = "PRAGMA page_size = 1024; PRAGMA auto_vacuum = FULL;";
/// Those before it have larger pages, and never shrink.
const FIRST_FORMAT_WITH_LAYOUT: usize = 10;

/// SQLite takes an empty file for a new database. Beside a snapshot, it is one that lost everything.
pub fn check_not_emptied(paths: &Paths) -> Result<()> {
    let has_snapshots =
        || paths.snapshots().read_dir().into_iter().flatten().flatten().any(|entry| entry.path().is_dir());
    if paths.database().metadata().is_ok_and(|file| file.len() == 0) && has_snapshots() {
        let cause = Some(format!("{} is empty", paths.database().display()));
        bail!(rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_CORRUPT), cause));
    }
    Ok(())
}

/// Whether there is a database in an older format. It writes nothing.
pub fn is_outdated(path: &Path) -> Result<bool> {
    Ok(path.exists() && (1..FORMAT).contains(&retrying(path, || version(&untouched(path)?, path))?))
}

pub fn for_writing(path: &Path) -> Result<Connection> {
    retrying(path, || prepare(untouched(path)?, path))
}

/// The same, but `None` for a database in an older format, which it leaves untouched.
pub fn unless_outdated(path: &Path) -> Result<Option<Connection>> {
    retrying(path, || {
        let connection = untouched(path)?;
        let is_outdated = (1..FORMAT).contains(&version(&connection, path)?);
        (!is_outdated).then(|| prepare(connection, path)).transpose()
    })
}

fn retrying<T>(path: &Path, open: impl Fn() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    loop {
        match open() {
            // Entering WAL mode does not wait for a process that is doing the same.
            Err(error) if is_transient(&error) && started.elapsed() < BUSY_TIMEOUT => {
                std::thread::sleep(Duration::from_millis(10));
            }
            Err(error) if is_damage(&error) || is_transient(&error) => {
                return Err(error.context(format!("Cannot open {}", path.display())));
            }
            outcome => return outcome,
        }
    }
}

pub fn for_reading(path: &Path) -> Result<Connection> {
    let connection = connect(path)?;
    connection.pragma_update(None, "query_only", true)?;
    Ok(connection)
}

fn connect(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(96);
    // Otherwise a statement such as `LIMIT ?` is prepared again for each value.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    Ok(connection)
}

/// Until the file is known to be ours and sound, closing must not write to it.
fn untouched(path: &Path) -> Result<Connection> {
    let connection = connect(path)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    Ok(connection)
}

/// All migrations share one transaction, so a kill leaves the old format whole.
fn prepare(mut connection: Connection, path: &Path) -> Result<Connection> {
    let applied = version(&connection, path)?;
    if applied == 0 {
        connection.execute_batch(LAYOUT)?;
    } else if applied < FIRST_FORMAT_WITH_LAYOUT {
        rewrite(&connection).context(
            "state.db was not upgraded, because it could not be rewritten. That takes as much free space as it \
             fills, both beside it and in the folder that TMPDIR names",
        )?;
    }
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;
         PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 8388608;
         PRAGMA wal_autocheckpoint = 7500;",
    )?;
    if applied < FORMAT {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for migration in &MIGRATIONS[version(&transaction, path)?..] {
            transaction.execute_batch(migration)?;
        }
        transaction.pragma_update(None, "user_version", FORMAT as i64)?;
        transaction.commit()?;
    }
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    Ok(connection)
}

/// Gives a database today's layout, in one transaction.
fn rewrite(connection: &Connection) -> Result<()> {
    // This fails while another program has the file open. Its pages then keep their size, and it still shrinks.
    connection.execute_batch("PRAGMA journal_mode = DELETE").ok();
    Ok(connection.execute_batch(&format!("{LAYOUT} VACUUM;"))?)
}

fn version(connection: &Connection, path: &Path) -> Result<usize> {
    let sql = "SELECT user_version, EXISTS (SELECT 1 FROM sqlite_schema) FROM pragma_user_version";
    let (found, has_tables): (i64, bool) = connection.query_row(sql, [], |row| row.try_into())?;
    let path = path.display();
    match usize::try_from(found) {
        Ok(0) if has_tables => Err(misuse!(
            "{path} belongs to another program, and was left untouched. Point BATON_HOME at another folder."
        )),
        Ok(found) if found <= FORMAT => Ok(found),
        _ => Err(misuse!(
            "{path} was written by a newer version of Baton (format {found}; this one reads up to {FORMAT}), \
             and was left untouched. Upgrade Baton."
        )),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn sqlite_is_newer_than_its_wal_reset_bug() {
        assert!(rusqlite::version_number() > 3_051_002, "{}", rusqlite::version());
    }
}

//! Replacing a damaged `state.db` with a snapshot's copy.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::config::Paths;
use crate::misuse::misuse;
use crate::store::{Store, process_lock};
use crate::sync::wait;
use crate::words;

/// A process that has the old file open would go on writing to it.
pub fn check_nothing_runs(live: &Paths) -> Result<()> {
    if process_lock::any_is_alive(&live.run()) {
        return Err(misuse!(
            "state.db is damaged, and cannot be replaced while Baton has it open. Stop the gateway and any \
             open chat, then run this again."
        ));
    }
    Ok(())
}

/// Makes `copy` the live database, and says what happened. The damaged file is named after `tag`.
pub fn rebuild(live: &Paths, copy: &Paths, tag: &str) -> Result<Vec<String>> {
    let (store, damaged) = (Store::open_copy(copy)?, live.database());
    let rescued = wait(store.write(move |db| db.succeed(&damaged)))?;
    store.close();
    File::open(copy.database())?.sync_all()?;

    check_nothing_runs(live)?;
    let existed = live.database().exists();
    let kept = with_suffix(&live.database(), &format!(".damaged-{tag}"));
    for sidecar in ["-wal", "-shm", "-journal", ""] {
        match fs::rename(with_suffix(&live.database(), sidecar), with_suffix(&kept, sidecar)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            moved => moved.context("Cannot set the damaged state.db aside")?,
        }
    }
    fs::rename(copy.database(), live.database()).context("Cannot put the new state.db in place")?;
    File::open(&live.home)?.sync_all()?;

    let kept = words::code(&kept.to_string_lossy());
    let mut lines = vec![match existed {
        true => {
            format!("state.db was damaged, and is rebuilt from the snapshot. The old file is kept as {kept}.")
        }
        false => "state.db was missing, and is rebuilt from the snapshot.".into(),
    }];
    if rescued > 0 {
        lines.push(format!("Rescued from the damaged file: {}.", words::count(rescued, "newer session")));
    }
    lines.push("Goals are paused. Groups that were open to everyone may need opening again.".into());
    Ok(lines)
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

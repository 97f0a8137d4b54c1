//! What must hold before an older `state.db` is migrated.

use anyhow::{Context, Result};

use super::snapshot::SnapshotDir;
use super::{open, process_lock};
use crate::config::Paths;
use crate::misuse::misuse;

pub fn upgrade(paths: &Paths) -> Result<()> {
    upgrade_with(&SnapshotDir::open(paths)?, paths)
}

/// Holding the snapshots' folder keeps two new processes from doing this at once.
pub fn upgrade_with(snapshots: &SnapshotDir, paths: &Paths) -> Result<()> {
    if !open::is_outdated(&paths.database())? {
        return Ok(());
    }
    check_nothing_older_runs(paths)?;
    snapshots
        .create(Some(format!("before-format-{}", open::FORMAT)), true)
        .context("state.db was not upgraded, because no snapshot of it could be taken first")?;
    // The copy may have taken a while.
    check_nothing_older_runs(paths)?;
    open::for_writing(&paths.database()).map(drop)
}

fn check_nothing_older_runs(paths: &Paths) -> Result<()> {
    if process_lock::any_is_alive(&paths.run()) {
        return Err(misuse!(
            "This version has to upgrade state.db, but an older Baton still has it open. Nothing was changed. \
             Close its terminals, and restart its gateway: `baton service install` does that for a service, and \
             otherwise stop it and run `baton gateway`."
        ));
    }
    Ok(())
}

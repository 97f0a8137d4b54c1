//! Removing what Baton keeps in temp folders, once it has gone unused. Not every system clears those.

use std::fs::{self, File, Metadata};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

/// For what can be made or downloaded again.
pub const CACHES_KEPT_FOR: Duration = Duration::from_hours(30 * 24);

/// Of this user's files and folders in `folder` whose names start with `prefix`, those in which nothing was
/// used for so long.
pub fn remove_unused(folder: &Path, prefix: &str, idle: Duration) {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes())) {
        let is_ours = entry.metadata().is_ok_and(|found| found.uid() == rustix::process::geteuid().as_raw());
        let path = entry.path();
        if is_ours && !is_in_use(&path, idle) {
            fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).ok();
        }
    }
}

pub fn mark_as_used(folder: &Path) {
    let opened = File::options().read(true).custom_flags(libc::O_DIRECTORY).open(folder);
    opened.and_then(|folder| folder.set_modified(SystemTime::now())).ok();
}

fn is_in_use(top: &Path, idle: Duration) -> bool {
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        let Ok(found) = path.symlink_metadata() else { continue };
        if was_used_within(&found, idle) {
            return true;
        } else if found.is_dir() {
            pending.extend(path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
    false
}

/// The search itself reads folders, so for those only changes count.
fn was_used_within(found: &Metadata, idle: Duration) -> bool {
    let read = found.accessed().ok().filter(|_| found.is_file());
    found.modified().into_iter().chain(read).any(|at| at.elapsed().unwrap_or_default() < idle)
}

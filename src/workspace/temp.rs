//! Baton's folders in the temp folder, and removing them once they go unused. Not every system clears it.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use crate::domain::random_hex;

/// For what can be made or downloaded again.
pub const CACHES_KEPT_FOR: Duration = Duration::from_hours(30 * 24);
/// The hex digits that follow a folder's prefix. They tell it from what a person has named alike.
pub const DIGITS: usize = 12;

/// Also removes the earlier ones with this prefix that have gone unused for so long. It blocks.
pub fn new_folder(prefix: &str, kept_for: Duration) -> io::Result<TempDir> {
    let is_id = |id: &str| id.len() == DIGITS && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    remove_unused(&std::env::temp_dir(), |name| name.strip_prefix(prefix).is_some_and(is_id), kept_for);
    let name = format!("{prefix}{}", random_hex(DIGITS));
    tempfile::Builder::new()
        .prefix(&name)
        .rand_bytes(0)
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir()
}

/// Of this user's files and folders in `folder` that have such a name, those in which nothing was used for so long.
pub fn remove_unused(folder: &Path, is_named: impl Fn(&str) -> bool, idle: Duration) {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    for entry in entries.filter(|entry| is_named(&entry.file_name().to_string_lossy())) {
        let is_ours = entry.metadata().is_ok_and(|found| found.uid() == rustix::process::geteuid().as_raw());
        let path = entry.path();
        if is_ours && !tree(&path).any(|(_, found)| was_used_within(&found, idle)) {
            fs::remove_file(&path).or_else(|_| remove_folder(&path)).ok();
        }
    }
}

pub fn mark_as_used(folder: &Path) {
    open_folder(folder).and_then(|folder| folder.set_modified(SystemTime::now())).ok();
}

/// Go makes the folders of its module cache read-only.
fn remove_folder(top: &Path) -> io::Result<()> {
    for (folder, _) in tree(top).filter(|(_, found)| found.is_dir() && found.permissions().readonly()) {
        open_folder(&folder)?.set_permissions(PermissionsExt::from_mode(0o700))?;
    }
    fs::remove_dir_all(top)
}

fn open_folder(folder: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_DIRECTORY | libc::O_NOFOLLOW).open(folder)
}

/// `top` and all that is below it, through no link.
fn tree(top: &Path) -> impl Iterator<Item = (PathBuf, Metadata)> {
    let mut pending = vec![top.to_owned()];
    std::iter::from_fn(move || {
        loop {
            let path = pending.pop()?;
            let Ok(found) = path.symlink_metadata() else { continue };
            if found.is_dir() {
                pending.extend(path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
            }
            return Some((path, found));
        }
    })
}

/// The search itself reads folders, so for those only changes count.
fn was_used_within(found: &Metadata, idle: Duration) -> bool {
    let read = found.accessed().ok().filter(|_| found.is_file());
    found.modified().into_iter().chain(read).any(|at| at.elapsed().unwrap_or_default() < idle)
}

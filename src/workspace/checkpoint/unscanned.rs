//! Finding changes by their time, where no copy is kept to compare with.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use super::ignores::is_repository;
use super::tree::{Tree, Why};

/// Every command waits for the search.
const PATIENCE: Duration = Duration::from_millis(100);

/// Seconds and nanoseconds on the file system's clock. No program can set this time back.
pub type ChangeTime = (i64, i64);

pub fn change_time(metadata: &Metadata) -> ChangeTime {
    (metadata.ctime(), metadata.ctime_nsec())
}

pub fn as_change_time(time: SystemTime) -> ChangeTime {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    (since.as_secs() as i64, since.subsec_nanos().into())
}

/// For something that is gone, that of the nearest folder above it.
pub fn last_change(path: &Path) -> Option<ChangeTime> {
    path.ancestors().find_map(|path| path.symlink_metadata().ok()).as_ref().map(change_time)
}

/// The paths that a scan left out for this reason, and in which something has changed since.
/// It looks level by level, for as long as it may.
pub fn changed(root: &Path, tree: &Tree, why: Why, since: ChangeTime) -> Vec<OsString> {
    let skipped = tree
        .iter()
        .filter(|(path, item)| item.node.skipped() == Some(why) && !is_repository(Path::new(path)));
    let mut pending: VecDeque<_> = skipped.map(|(path, _)| (&**path, root.join(path))).collect();
    let (mut found, started) = (Vec::<&OsStr>::new(), Instant::now());
    while let Some((top, path)) = pending.pop_front()
        && started.elapsed() < PATIENCE
    {
        let Ok(metadata) = path.symlink_metadata() else { continue };
        if change_time(&metadata) >= since {
            pending.retain(|(other, _)| *other != top);
            found.push(top);
        } else if metadata.is_dir() {
            let entries = path.read_dir().into_iter().flatten().flatten();
            pending.extend(
                entries.take_while(|_| started.elapsed() < PATIENCE).map(|entry| (top, entry.path())),
            );
        }
    }
    found.into_iter().map(Into::into).collect()
}

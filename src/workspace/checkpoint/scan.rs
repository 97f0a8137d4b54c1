//! Recording a workspace. It goes level by level, so in a huge folder what is near the top is covered.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirEntry, Metadata};
use std::io::ErrorKind;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicUsize};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, anyhow};

use super::capture::{OffLimits, capture, mode_of, resolve};
use super::ignores::Ignores;
use super::objects::{Objects, on_disk};
use super::restore::DRAFT;
use super::tree::{Item, Node, Stamp, Tree, Why};
use crate::workspace::disk;

#[derive(Clone, Copy)]
pub struct Limits {
    pub file_bytes: u64,
    /// The rest are for one scan.
    pub bytes: u64,
    pub entries: u64,
    pub time: Duration,
    /// The part of `time` in which to cover more than the earlier scan did.
    pub time_to_grow: Duration,
}

pub struct Scan<'a> {
    pub root: &'a Path,
    pub objects: &'a Objects,
    pub off_limits: &'a OffLimits,
    pub limits: Limits,
    /// An earlier scan. A file whose stamp matches is not read again.
    pub earlier: &'a Tree,
    /// Cover and skip just what `earlier` did, whatever became of the ignore files, and spend the
    /// limits on what is new. The two can then be compared.
    pub same_cover: bool,
}

/// A folder yet to be listed.
struct Pending {
    path: OsString,
    item: Item,
    ignores: Ignores,
}

#[derive(Default)]
struct Found {
    items: Vec<(OsString, Item)>,
    folders: Vec<Pending>,
}

struct Walk<'a> {
    scan: &'a Scan<'a>,
    started: SystemTime,
    clock: Instant,
    entries_left: AtomicI64,
    bytes_left: AtomicI64,
}

impl Scan<'_> {
    pub fn run(&self) -> Result<Tree> {
        let forbidden = |folder: &Path| {
            !folder.starts_with("/dev") && folder.metadata().is_ok_and(|found| self.off_limits.holds(&found))
        };
        if !self.root.is_dir() || resolve(self.root) != self.root || self.root.ancestors().any(forbidden) {
            return Ok(Tree::new());
        }
        let allowance = |limit: u64| AtomicI64::new(limit.try_into().unwrap_or(i64::MAX));
        let walk = Walk {
            scan: self,
            started: SystemTime::now(),
            clock: Instant::now(),
            entries_left: allowance(self.limits.entries),
            bytes_left: allowance(self.limits.bytes),
        };
        let mut found = Found::default();
        if let Some(why) = walk.list(OsStr::new(""), &Ignores::above(self.root), &mut found)? {
            let cause = if why == Why::Unreadable { "cannot be read" } else { "holds too many files" };
            return Err(anyhow!("{} {cause}.", self.root.display()));
        }
        while !found.folders.is_empty() {
            for share in walk.enter_all(&std::mem::take(&mut found.folders))? {
                found.items.extend(share.items);
                found.folders.extend(share.folders);
            }
        }
        Ok(found.items.into_iter().collect())
    }
}

impl Walk<'_> {
    /// Shares the folders of one level among threads.
    fn enter_all(&self, level: &[Pending]) -> Result<Vec<Found>> {
        let next = AtomicUsize::new(0);
        let work = || -> Result<Found> {
            let mut found = Found::default();
            while let Some(folder) = level.get(next.fetch_add(1, Relaxed)) {
                self.enter(folder, &mut found)?;
            }
            Ok(found)
        };
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(8).min(level.len());
        std::thread::scope(|scope| {
            let others: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
            let joined =
                others.into_iter().map(|other| other.join().map_err(|_| anyhow!("a scan failed"))?);
            std::iter::once(work()).chain(joined).collect()
        })
    }

    fn enter(&self, folder: &Pending, found: &mut Found) -> Result<()> {
        let earlier = self.scan.earlier.get(&folder.path);
        let must_see = self.scan.same_cover && earlier.is_some();
        let skipped = if must_see || (self.entries_left.load(Relaxed) > 0 && self.in_time(earlier)) {
            self.list(&folder.path, &folder.ignores, found)?
        } else {
            Some(Why::OverBudget)
        };
        let node = skipped.map_or_else(|| folder.item.node.clone(), Node::Skipped);
        found.items.push((folder.path.clone(), Item { node, ..folder.item }));
        Ok(())
    }

    /// Notes every name in a folder, or says why it notes none. A name that is not in a tree must
    /// be one that did not exist, or a rollback would delete it.
    fn list(&self, folder: &OsStr, outer: &Ignores, found: &mut Found) -> Result<Option<Why>> {
        const WIDEST: usize = 250_000;
        let location = self.scan.root.join(folder);
        let listing = fs::read_dir(&location).and_then(|entries| entries.take(WIDEST).collect());
        let Ok::<Vec<DirEntry>, _>(entries) = listing else { return Ok(Some(Why::Unreadable)) };
        if entries.len() == WIDEST {
            return Ok(Some(Why::OverBudget));
        }
        let ignores = outer.within(&location);
        let entries =
            entries.iter().filter(|entry| entry.file_name() != DRAFT && !disk::is_draft(&entry.file_name()));
        let mut entries: Vec<_> =
            entries.map(|entry| (Path::new(folder).join(entry.file_name()), entry)).collect();
        entries.sort_unstable_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
        for (path, entry) in entries {
            let path = path.into_os_string();
            match self.look_at(&path, entry, &ignores)? {
                Some(item) if item.node.is_folder() => {
                    found.folders.push(Pending { path, item, ignores: ignores.clone() });
                }
                item => found.items.extend(item.map(|item| (path, item))),
            }
        }
        Ok(None)
    }

    fn look_at(&self, path: &OsStr, entry: &DirEntry, ignores: &Ignores) -> Result<Option<Item>> {
        let unseen = |why| Ok(Some(Item { node: Node::Skipped(why), stamp: Stamp::default() }));
        let earlier = self.scan.earlier.get(path);
        let precedent = earlier.filter(|_| self.scan.same_cover);
        match precedent {
            Some(item) if item.stamp == Stamp::default() => return Ok(Some(item.clone())),
            None if !spend(&self.entries_left, 1) => return unseen(Why::OverBudget),
            _ => {}
        }
        let metadata = match entry.metadata() {
            Ok(metadata) => metadata,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(_) => return unseen(Why::Unreadable),
        };
        let stamp = Stamp::of(&metadata);
        let node = if let Some(why) = precedent.and_then(|item| item.node.skipped()) {
            Node::Skipped(why)
        } else if self.scan.off_limits.holds(&metadata) {
            Node::Skipped(Why::OffLimits)
        } else if precedent.is_none() && ignores.leave_out(&entry.path(), metadata.is_dir()) {
            Node::Skipped(Why::Ignored)
        } else if metadata.is_file() {
            self.file(entry, &metadata, stamp, earlier)?
        } else {
            capture(&entry.path(), &metadata, self.scan.objects)?
        };
        let stamp = if node.content().is_some() { stamp.distrusted_if_fresh(self.started) } else { stamp };
        Ok(Some(Item { node, stamp }))
    }

    fn file(
        &self,
        entry: &DirEntry,
        metadata: &Metadata,
        stamp: Stamp,
        earlier: Option<&Item>,
    ) -> Result<Node> {
        if stamp.size > self.scan.limits.file_bytes {
            return Ok(Node::Skipped(Why::TooLarge));
        }
        let known = earlier.filter(|item| item.stamp == stamp).and_then(|item| item.node.content());
        // Only reading it can tell whether such a file has changed.
        let must_see = self.scan.same_cover && earlier.is_some_and(|item| item.stamp.size == stamp.size);
        let affordable =
            || (known.is_some() || self.in_time(earlier)) && spend(&self.bytes_left, on_disk(stamp.size));
        match known {
            _ if !must_see && !affordable() => Ok(Node::Skipped(Why::OverBudget)),
            Some(content) => Ok(Node::File { mode: mode_of(metadata), content }),
            None => capture(&entry.path(), metadata, self.scan.objects),
        }
    }

    fn in_time(&self, earlier: Option<&Item>) -> bool {
        let Limits { time, time_to_grow, .. } = self.scan.limits;
        let was_covered = earlier.is_some_and(|item| item.node.skipped().is_none());
        self.clock.elapsed() < if was_covered { time } else { time_to_grow }
    }
}

fn spend(left: &AtomicI64, amount: u64) -> bool {
    let amount = amount as i64;
    left.fetch_update(Relaxed, Relaxed, |left| (left >= amount).then(|| left - amount)).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Paths;

    #[test]
    fn with_no_time_to_grow_what_was_covered_stays_covered() {
        let (home, workspace) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let paths = Paths { home: home.path().into(), config: home.path().join("bot.toml") };
        let (objects, off_limits) = (&Objects::open(&paths).unwrap(), &OffLimits::new(&paths, &[]));
        let root = &resolve(workspace.path());
        let scan = |earlier: &Tree, time_to_grow| {
            let limits =
                Limits { file_bytes: 99, bytes: 1 << 20, entries: 99, time: Duration::MAX, time_to_grow };
            Scan { root, objects, off_limits, limits, earlier, same_cover: false }.run().unwrap()
        };
        fs::create_dir(root.join("old")).unwrap();
        fs::write(root.join("old/file"), "one").unwrap();
        let earlier = scan(&Tree::new(), Duration::MAX);
        fs::write(root.join("old/file"), "changed").unwrap();
        fs::create_dir(root.join("new")).unwrap();

        let tree = scan(&earlier, Duration::ZERO);
        assert_eq!(tree[OsStr::new("old/file")].node.content(), Some(blake3::hash(b"changed")));
        assert_eq!(tree[OsStr::new("new")].node, Node::Skipped(Why::OverBudget));
    }
}

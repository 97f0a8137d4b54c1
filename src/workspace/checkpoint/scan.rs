//! Bringing a folder's index up to date. It goes level by level, so in a huge folder what is near the top
//! is covered.

use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, anyhow};

use super::capture::{OffLimits, capture, mode_of, resolve};
use super::ignores::{self, Ignores};
use super::index::{Index, Replaced, Rescan};
use super::objects::{Objects, on_disk};
use super::parallel;
use super::restore::DRAFT;
use super::stale::{self, Stale};
use super::tree::{Item, Node, Stamp, Why};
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
}

/// How much a walk looks at. None reads a file again whose stamp is as it was.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Everything, spending the limits from the top down.
    Everything,
    /// What has changed, and what was skipped for another reason than the limits.
    Changes,
    /// What has changed. It covers and skips just what the index did, whatever became of the ignore
    /// files, and spends the limits on what is new.
    SameCover,
}

impl Depth {
    pub fn keeps_skipping(self, why: Why) -> bool {
        self == Depth::SameCover || (self == Depth::Changes && why == Why::OverBudget)
    }
}

/// A folder yet to be listed.
struct Pending {
    path: OsString,
    item: Item,
    ignores: Ignores,
}

#[derive(Default)]
struct Found {
    /// `None` for what is gone.
    items: Vec<(OsString, Option<Item>)>,
    folders: Vec<Pending>,
}

struct Walk<'a> {
    scan: &'a Scan<'a>,
    earlier: &'a Index,
    depth: Depth,
    stale: Stale<'a>,
    device_with_folder_times: Option<u64>,
    started: SystemTime,
    clock: Instant,
    growing_since: OnceLock<Instant>,
    entries_left: AtomicI64,
    bytes_left: AtomicI64,
}

impl Scan<'_> {
    /// Covers what the ignore files and the limits now allow.
    pub fn with_fresh_cover(&self, index: Index) -> Result<Index> {
        let mut index = match index.rules {
            Some(_) => self.follow_changes(index, Depth::Changes)?.index,
            None => index,
        };
        if index.rules.is_none() || !self.fits_the_limits(&index) {
            self.walk(&mut index, Depth::Everything)?;
            index.rules = Some(ignores::digest(self.root, &index));
        }
        Ok(index)
    }

    /// Covers what the index did, so that the two states can be compared.
    pub fn with_same_cover(&self, index: Index) -> Result<Rescan> {
        self.follow_changes(index, Depth::SameCover)
    }

    fn follow_changes(&self, mut index: Index, depth: Depth) -> Result<Rescan> {
        let replaced = self.walk(&mut index, depth)?;
        let is_over_budget = |item: &Item| item.node.skipped() == Some(Why::OverBudget);
        // A rule may hold for folders alone, and what is new may lie nearer the top than what is covered.
        let upsets_the_cover = |(path, old): (&OsString, &Option<Item>)| match (old, index.get(path)) {
            (Some(old), Some(new)) if old.node.is_folder() != new.node.is_folder() => true,
            (old, new) => new.is_some_and(is_over_budget) && !old.as_ref().is_some_and(is_over_budget),
        };
        if replaced.iter().any(upsets_the_cover) || index.rules != Some(ignores::digest(self.root, &index)) {
            index.rules = None;
        }
        Ok(Rescan { index, replaced })
    }

    /// Within an eighth, so that a few files more or less do not shift what is covered.
    fn fits_the_limits(&self, index: &Index) -> bool {
        let (mut entries, mut bytes, mut is_partial) = (0, 0, false);
        for (_, Item { node, stamp }) in index.iter() {
            entries += u64::from(*stamp != Stamp::default());
            bytes += node.content().map_or(0, |_| on_disk(stamp.size));
            is_partial |= node.skipped() == Some(Why::OverBudget);
        }
        let used = (entries as f64 / self.limits.entries as f64).max(bytes as f64 / self.limits.bytes as f64);
        used <= 1.125 && (used >= 0.875 || !is_partial)
    }

    fn walk(&self, index: &mut Index, depth: Depth) -> Result<Replaced> {
        let mut replaced = Replaced::new();
        for (path, item) in self.differences_from(index, depth)? {
            index.set(path, item, &mut replaced);
        }
        Ok(replaced)
    }

    fn differences_from(&self, earlier: &Index, depth: Depth) -> Result<Vec<(OsString, Option<Item>)>> {
        let (started, clock) = (SystemTime::now(), Instant::now());
        let forbidden = |folder: &Path| {
            !folder.starts_with("/dev") && folder.metadata().is_ok_and(|found| self.off_limits.holds(&found))
        };
        let is_in_reach = resolve(self.root) == self.root && !self.root.ancestors().any(forbidden);
        let Some(top) = self.root.metadata().ok().filter(|top| top.is_dir() && is_in_reach) else {
            return Ok(earlier.iter().map(|(path, _)| (path.clone(), None)).collect());
        };
        let allowance = |limit: u64| AtomicI64::new(limit.try_into().unwrap_or(i64::MAX));
        let walk = Walk {
            scan: self,
            earlier,
            depth,
            stale: if depth == Depth::Everything { Stale::new() } else { stale::find(self, depth, earlier) },
            device_with_folder_times: stale::device_with_folder_times(self.root),
            started,
            clock,
            growing_since: OnceLock::new(),
            entries_left: allowance(self.limits.entries),
            bytes_left: allowance(self.limits.bytes),
        };
        let item = walk.item(Node::Folder { mode: mode_of(&top) }, &top);
        let top = Pending { path: OsString::new(), item, ignores: Ignores::above(self.root) };
        let mut found = Found::default();
        if let Some(why) = walk.list(&top, &mut found)? {
            let cause = if why == Why::Unreadable { "cannot be read" } else { "holds too many files" };
            return Err(anyhow!("{} {cause}.", self.root.display()));
        }
        found.items.push((top.path, Some(top.item)));
        while !found.folders.is_empty() {
            for share in parallel::map(&std::mem::take(&mut found.folders), |folder| walk.enter(folder)) {
                let share = share?;
                found.items.extend(share.items);
                found.folders.extend(share.folders);
            }
        }
        Ok(found.items)
    }
}

impl Walk<'_> {
    fn enter(&self, folder: &Pending) -> Result<Found> {
        let mut found = Found::default();
        let earlier = self.earlier.get(&folder.path);
        let must_see = self.depth == Depth::SameCover && earlier.is_some();
        let skipped = if must_see || (self.entries_left.load(Relaxed) > 0 && self.in_time(earlier)) {
            self.list(folder, &mut found)?
        } else {
            Some(Why::OverBudget)
        };
        let item = match skipped {
            Some(why) => Item { node: Node::Skipped(why), stamp: folder.item.stamp.identity_alone() },
            None => folder.item.clone(),
        };
        found.items.push((folder.path.clone(), Some(item)));
        Ok(found)
    }

    /// Accounts for every name in a folder, or says why it does for none. A name that is not in an index must
    /// be one that did not exist, or a rollback would delete it.
    fn list(&self, folder: &Pending, found: &mut Found) -> Result<Option<Why>> {
        let stale = self.stale.get(&*folder.path);
        let has_the_same_names = self.depth != Depth::Everything
            && folder.item.stamp.is_trusted()
            && self.earlier.get(&folder.path) == Some(&folder.item);
        let paths = if has_the_same_names {
            stale.into_iter().flatten().map(Into::into).collect()
        } else {
            let mut paths = match paths_in(self.scan.root, &folder.path) {
                Ok(paths) => paths,
                Err(why) => return Ok(Some(why)),
            };
            let gone = self.earlier.children(&folder.path).filter(|path| paths.binary_search(path).is_err());
            found.items.extend(gone.map(|path| (path.clone(), None)));
            if self.depth != Depth::Everything {
                let is_stale = |path: &OsStr| stale.is_some_and(|stale| stale.contains(path));
                paths.retain(|path| is_stale(path) || self.earlier.get(path).is_none());
            }
            paths
        };
        let ignores = folder.ignores.within(&self.scan.root.join(&folder.path));
        for path in paths {
            let earlier = self.earlier.get(&path);
            match self.look_at(&self.scan.root.join(&path), earlier, &ignores)? {
                Some(item) if item.node.is_folder() => {
                    found.folders.push(Pending { path, item, ignores: ignores.clone() });
                }
                item if item.as_ref() == earlier => {}
                item => found.items.push((path, item)),
            }
        }
        Ok(None)
    }

    fn look_at(&self, location: &Path, earlier: Option<&Item>, ignores: &Ignores) -> Result<Option<Item>> {
        let unseen = |why| Ok(Some(Item { node: Node::Skipped(why), stamp: Stamp::default() }));
        let precedent = earlier.filter(|item| match item.node.skipped() {
            Some(why) => self.depth.keeps_skipping(why),
            None => self.depth == Depth::SameCover,
        });
        match precedent {
            Some(item) if item.stamp == Stamp::default() => return Ok(Some(item.clone())),
            None if !spend(&self.entries_left, 1) => return unseen(Why::OverBudget),
            _ => {}
        }
        let metadata = match location.symlink_metadata() {
            Ok(metadata) => metadata,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(_) => return unseen(Why::Unreadable),
        };
        let node = if let Some(why) = precedent.and_then(|item| item.node.skipped()) {
            Node::Skipped(why)
        } else if self.scan.off_limits.holds(&metadata) {
            Node::Skipped(Why::OffLimits)
        } else if precedent.is_none() && ignores.leave_out(location, metadata.is_dir()) {
            Node::Skipped(Why::Ignored)
        } else if metadata.is_file() {
            self.file(location, &metadata, earlier)?
        } else {
            capture(location, &metadata, self.scan.objects)?
        };
        Ok(Some(self.item(node, &metadata)))
    }

    fn item(&self, node: Node, metadata: &Metadata) -> Item {
        let stamp = Stamp::of(metadata);
        let has_folder_times = self.device_with_folder_times == Some(metadata.dev());
        let stamp = match node {
            Node::Skipped(_) if metadata.is_dir() => stamp.identity_alone(),
            Node::Skipped(_) => stamp,
            Node::Folder { .. } if !has_folder_times => stamp.identity_alone(),
            _ => stamp.distrusted_if_fresh(self.started),
        };
        Item { node, stamp }
    }

    fn file(&self, location: &Path, metadata: &Metadata, earlier: Option<&Item>) -> Result<Node> {
        let stamp = Stamp::of(metadata);
        if stamp.size > self.scan.limits.file_bytes {
            return Ok(Node::Skipped(Why::TooLarge));
        }
        let known = earlier.filter(|item| item.stamp == stamp).and_then(|item| item.node.content());
        // Only reading it can tell whether such a file has changed.
        let must_see =
            self.depth == Depth::SameCover && earlier.is_some_and(|item| item.stamp.size == stamp.size);
        let affordable =
            || (known.is_some() || self.in_time(earlier)) && spend(&self.bytes_left, on_disk(stamp.size));
        match known {
            _ if !must_see && !affordable() => Ok(Node::Skipped(Why::OverBudget)),
            Some(content) => Ok(Node::File { mode: mode_of(metadata), content }),
            None => capture(location, metadata, self.scan.objects),
        }
    }

    fn in_time(&self, earlier: Option<&Item>) -> bool {
        let Limits { time, time_to_grow, .. } = self.scan.limits;
        let was_covered = earlier.is_some_and(|item| item.node.skipped().is_none());
        self.clock.elapsed() < time
            && (was_covered || self.growing_since.get_or_init(Instant::now).elapsed() < time_to_grow)
    }
}

/// Sorted, and relative to `root`.
fn paths_in(root: &Path, folder: &OsStr) -> Result<Vec<OsString>, Why> {
    const WIDEST: usize = 250_000;
    let entries = fs::read_dir(root.join(folder)).map_err(|_| Why::Unreadable)?.take(WIDEST);
    let names: Result<Vec<_>, _> = entries.map(|entry| entry.map(|entry| entry.file_name())).collect();
    let mut names = names.map_err(|_| Why::Unreadable)?;
    if names.len() == WIDEST {
        return Err(Why::OverBudget);
    }
    names.retain(|name| name != DRAFT && !disk::is_draft(name));
    names.sort_unstable();
    Ok(names.into_iter().map(|name| Path::new(folder).join(name).into()).collect())
}

fn spend(left: &AtomicI64, amount: u64) -> bool {
    let amount = amount as i64;
    left.fetch_update(Relaxed, Relaxed, |left| (left >= amount).then(|| left - amount)).is_ok()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;
    use crate::config::Paths;

    fn with_a_scan(test: impl FnOnce(Scan)) {
        let (home, workspace) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let paths = Paths { home: home.path().into(), config: home.path().join("bot.toml") };
        let (objects, off_limits) = (&Objects::open(&paths).unwrap(), &OffLimits::new(&paths, &[]));
        let time = Duration::MAX;
        let limits = Limits { file_bytes: 99, bytes: 1 << 30, entries: 9999, time, time_to_grow: time };
        test(Scan { root: &resolve(workspace.path()), objects, off_limits, limits });
    }

    fn nodes(index: &Index) -> Vec<(&OsString, &Node)> {
        index.iter().map(|(path, item)| (path, &item.node)).collect()
    }

    /// Until then a scan looks at them again whatever their stamps say.
    fn once_stamps_are_trusted(scan: &Scan, mut index: Index) -> Index {
        let has_folder_times = stale::device_with_folder_times(scan.root).is_some();
        let is_fresh = |(_, Item { node, stamp }): (&OsString, &Item)| {
            !stamp.is_trusted() && node.skipped().is_none() && (has_folder_times || !node.is_folder())
        };
        while index.iter().any(is_fresh) {
            std::thread::sleep(Duration::from_millis(10));
            index = scan.with_fresh_cover(index).unwrap();
        }
        Index::load(scan.objects, &index.store(scan.objects).unwrap()).unwrap()
    }

    #[test]
    fn with_no_time_to_grow_what_was_covered_stays_covered() {
        with_a_scan(|mut scan| {
            let root = scan.root;
            fs::create_dir(root.join("old")).unwrap();
            fs::write(root.join("old/file"), "one").unwrap();
            let earlier = scan.with_fresh_cover(Index::default()).unwrap();
            fs::write(root.join("old/file"), "changed").unwrap();
            fs::create_dir(root.join("new")).unwrap();

            scan.limits.time_to_grow = Duration::ZERO;
            let index = scan.with_fresh_cover(earlier).unwrap();
            let node = |path: &str| &index.get(path.as_ref()).unwrap().node;
            assert_eq!(node("old/file").content(), Some(blake3::hash(b"changed")));
            assert_eq!(*node("new"), Node::Skipped(Why::OverBudget));
        });
    }

    #[test]
    fn following_changes_gives_what_a_first_scan_would() {
        const NAMES: [&str; 10] = ["a", "a.b", "a/a", "a/b", "a/b/c", "a0", "b", "b/a", "many", "many/150"];
        const RULES: [&str; 4] = ["a", "b/", "*\n!c\n!*/", ""];
        with_a_scan(|scan| {
            let mut random = fastrand::Rng::with_seed(1);
            fs::create_dir(scan.root.join("many")).unwrap();
            (0..300).for_each(|name| fs::write(scan.root.join(format!("many/{name}")), "").unwrap());
            let mut index = scan.with_fresh_cover(Index::default()).unwrap();
            for round in 0..40 {
                index = once_stamps_are_trusted(&scan, index);
                for _ in 0..4 {
                    let [path, other] = [(); 2].map(|()| scan.root.join(random.choice(NAMES).unwrap()));
                    let mode = PermissionsExt::from_mode(0o700 + random.u32(..0o100));
                    // Many of these fail, as when a file is in the place of a folder.
                    _ = match random.u8(..9) {
                        0 | 1 => fs::write(path, random.alphabetic().to_string()),
                        2 => fs::write(path, [0; 100]),
                        3 => fs::create_dir_all(path),
                        4 => fs::remove_file(&path).or_else(|_| fs::remove_dir(&path)),
                        5 => fs::rename(path, other),
                        6 => symlink(other, path),
                        7 => fs::set_permissions(path, mode),
                        _ => fs::write(path.with_file_name(".gitignore"), random.choice(RULES).unwrap()),
                    };
                    if random.bool() {
                        index = scan.with_same_cover(index).unwrap().index;
                    }
                }
                index = scan.with_fresh_cover(index).unwrap();
                assert_eq!(
                    nodes(&index),
                    nodes(&scan.with_fresh_cover(Index::default()).unwrap()),
                    "{round}"
                );
            }
        });
    }

    #[test]
    fn a_scan_that_an_earlier_release_stored_is_still_compared() {
        with_a_scan(|scan| {
            ["kept", "gone"].iter().for_each(|name| fs::write(scan.root.join(name), name).unwrap());
            let index = scan.with_fresh_cover(Index::default()).unwrap();
            let tree = index.iter().skip(1).map(|(path, item)| (path.clone(), item.clone())).collect();
            let index = Index::load(scan.objects, &scan.objects.put_tree(&tree).unwrap()).unwrap();
            fs::remove_file(scan.root.join("gone")).unwrap();
            let rescan = scan.with_same_cover(index).unwrap();
            let changes = super::super::changes::compare(&rescan, &rescan.index.skipped()).changes;
            assert_eq!(changes.into_keys().collect::<Vec<_>>(), ["gone"]);
        });
    }
}

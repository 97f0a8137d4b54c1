//! Finding the items of an index that may no longer be as it says, with one `stat` each.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::Path;

use rustix::fs::{AtFlags, statat};

use super::index::{Index, Part};
use super::parallel;
use super::scan::{Depth, Scan};
use super::tree::{Item, Stamp};

/// By folder, the paths in it to look at again. The folders that lead to them are among those.
pub type Stale<'a> = BTreeMap<&'a OsStr, BTreeSet<&'a OsStr>>;

pub fn find<'a>(scan: &Scan, depth: Depth, index: &'a Index) -> Stale<'a> {
    let root = File::open(scan.root).ok();
    let is_unchanged = |path: &OsStr, item: &Item| {
        let stat = root.as_ref().and_then(|root| statat(root, path, AtFlags::SYMLINK_NOFOLLOW).ok());
        let Some(stat) = stat.filter(|stat| item.stamp.matches(stat)) else { return false };
        // The settings may have changed, or what counts as a credential.
        let is_too_large = item.node.content().is_some() && item.stamp.size > scan.limits.file_bytes;
        let is_off_limits = scan.off_limits.holds_inode(stat.st_dev as _, stat.st_ino as _);
        item.node.skipped().is_some() || !(is_too_large || is_off_limits)
    };
    let is_stale = |(path, item): &(&OsString, &Item)| match item.node.skipped() {
        Some(why) if !depth.keeps_skipping(why) => true,
        Some(_) if item.stamp == Stamp::default() => false,
        _ => !is_unchanged(path, item),
    };
    let in_part = |part: &'a Part| {
        let items = part.items.iter().filter(|(path, _)| !path.is_empty());
        items.filter(is_stale).map(|(path, _)| path.as_os_str()).collect::<Vec<_>>()
    };
    let mut stale = Stale::new();
    for mut path in parallel::map(&index.parts, in_part).into_iter().flatten() {
        while let Some(folder) = Path::new(path).parent().map(Path::as_os_str)
            && stale.entry(folder).or_default().insert(path)
        {
            path = folder;
        }
    }
    stale
}

/// The device of `root`, if its file system is known to change a folder's times with every name in it.
/// FAT does not, nor do some network and virtual file systems.
pub fn device_with_folder_times(root: &Path) -> Option<u64> {
    // ext2 to ext4, XFS, Btrfs, ZFS, F2FS, bcachefs, tmpfs and overlayfs.
    const KNOWN: [u32; 8] =
        [0xef53, 0x5846_5342, 0x9123_683e, 0x2fc1_2fc1, 0xf2f5_2010, 0xca45_1a4e, 0x0102_1994, 0x794c_7630];
    let is_known = cfg!(target_os = "linux") && KNOWN.contains(&(rustix::fs::statfs(root).ok()?.f_type as _));
    is_known.then_some(rustix::fs::stat(root).ok()?.st_dev as _)
}

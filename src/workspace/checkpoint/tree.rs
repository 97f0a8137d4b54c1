//! What a folder held at one moment, and how that is written down.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use blake3::Hash;
use rustix::fs::Stat;

/// Keyed by relative path. In byte order, a folder comes before all that it holds.
pub type Tree = BTreeMap<OsString, Item>;

#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub node: Node,
    pub stamp: Stamp,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    File {
        mode: u32,
        content: Hash,
    },
    Link(PathBuf),
    Folder {
        mode: u32,
    },
    /// Something is there, but nothing is known of it or of what lies beneath it.
    Skipped(Why),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Why {
    Ignored,
    /// Baton's own state, a socket, a device.
    OffLimits,
    TooLarge,
    Unreadable,
    /// The scan had run out of entries, bytes or time.
    OverBudget,
}

impl Why {
    const ALL: [Why; 5] = [Why::Ignored, Why::OffLimits, Why::TooLarge, Why::Unreadable, Why::OverBudget];
}

impl Node {
    pub fn is_folder(&self) -> bool {
        matches!(self, Node::Folder { .. })
    }

    pub fn skipped(&self) -> Option<Why> {
        if let Node::Skipped(why) = self { Some(*why) } else { None }
    }

    pub fn content(&self) -> Option<Hash> {
        if let Node::File { content, .. } = self { Some(*content) } else { None }
    }
}

/// What `stat` said, to tell without reading a file that it is as it was. Times are nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stamp {
    /// The inode and its time of birth, which both survive a rename.
    pub identity: (u64, u64),
    pub size: u64,
    modified: u64,
    changed: u64,
}

const SECOND: u64 = 1_000_000_000;

fn nanoseconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}

fn time(seconds: i64, nanos: i64) -> u64 {
    (seconds as u64).wrapping_mul(SECOND).wrapping_add(nanos as u64)
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Stamp {
        let modified = time(metadata.mtime(), metadata.mtime_nsec());
        let identity = (metadata.ino(), metadata.created().map_or(modified, nanoseconds));
        let changed = time(metadata.ctime(), metadata.ctime_nsec());
        Stamp { identity, size: metadata.len(), modified, changed }
    }

    /// For a folder whose times mean nothing, or are not followed.
    pub fn identity_alone(self) -> Stamp {
        Stamp { identity: self.identity, ..Stamp::default() }
    }

    pub fn is_trusted(self) -> bool {
        self.changed != 0
    }

    pub fn matches(self, stat: &Stat) -> bool {
        self.is_trusted()
            && self.changed == time(stat.st_ctime as _, stat.st_ctime_nsec as _)
            && self.modified == time(stat.st_mtime as _, stat.st_mtime_nsec as _)
            && (self.identity.0, self.size) == (stat.st_ino as _, stat.st_size as _)
    }

    /// A file that was written just before `now` can be written again within the same tick of the
    /// file system's clock, and look the same. It gets a stamp that will match nothing.
    pub fn distrusted_if_fresh(self, now: SystemTime) -> Stamp {
        let tick = if self.changed.is_multiple_of(SECOND) { 2 * SECOND } else { SECOND / 20 };
        if self.changed.saturating_add(tick) < nanoseconds(now) { self } else { Stamp { changed: 0, ..self } }
    }
}

/// The folders above a relative path, nearest first.
pub fn parents(path: &OsStr) -> impl Iterator<Item = &OsStr> {
    Path::new(path).ancestors().skip(1).map(Path::as_os_str).filter(|parent| !parent.is_empty())
}

const FORMAT: &[u8] = b"baton tree 1\n";

pub fn encode(tree: &Tree) -> Vec<u8> {
    let mut bytes = FORMAT.to_vec();
    for (path, Item { node, stamp }) in tree {
        let (kind, detail, extra): (u64, u64, &[u8]) = match node {
            Node::File { mode, content } => (0, (*mode).into(), content.as_bytes()),
            Node::Link(target) => (1, 0, target.as_os_str().as_bytes()),
            Node::Folder { mode } => (2, (*mode).into(), &[]),
            Node::Skipped(why) => (3, *why as u64, &[]),
        };
        let Stamp { identity: (inode, born), size, modified, changed } = *stamp;
        for number in [kind, detail, inode, born, size, modified, changed] {
            bytes.extend_from_slice(&number.to_le_bytes());
        }
        for text in [path.as_bytes(), extra] {
            bytes.extend_from_slice(&(text.len() as u32).to_le_bytes());
            bytes.extend_from_slice(text);
        }
    }
    bytes
}

pub fn decode(bytes: &[u8]) -> Option<Tree> {
    let mut rest = bytes.strip_prefix(FORMAT)?;
    std::iter::from_fn(|| (!rest.is_empty()).then(|| take_item(&mut rest))).collect()
}

fn take_item(rest: &mut &[u8]) -> Option<(OsString, Item)> {
    let mut number = || Some(u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?));
    let (kind, detail, identity) = (number()?, number()?, (number()?, number()?));
    let stamp = Stamp { identity, size: number()?, modified: number()?, changed: number()? };
    let (path, extra) = (take_text(rest)?, take_text(rest)?);
    let node = match kind {
        0 => Node::File { mode: detail as u32, content: Hash::from_slice(extra).ok()? },
        1 => Node::Link(OsStr::from_bytes(extra).into()),
        2 => Node::Folder { mode: detail as u32 },
        _ => Node::Skipped(*Why::ALL.get(detail as usize)?),
    };
    Some((OsStr::from_bytes(path).into(), Item { node, stamp }))
}

fn take_text<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?);
    rest.split_off(..length as usize)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_stamp_is_trusted_only_once_the_clock_has_moved_on() {
        let trusted = |changed, milliseconds| {
            let stamp = Stamp { changed, ..Stamp::default() };
            stamp.distrusted_if_fresh(UNIX_EPOCH + Duration::from_millis(milliseconds)) == stamp
        };
        assert!(!trusted(5 * SECOND + 1, 5_004));
        assert!(trusted(5 * SECOND + 1, 5_100));
        assert!(!trusted(5 * SECOND, 6_900), "whole seconds mean a coarse clock");
        assert!(trusted(5 * SECOND, 7_100));
    }
}

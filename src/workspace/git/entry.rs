//! One of git's files as it is on disk, and moving or writing it without following a link.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags, openat, renameat, symlinkat, unlinkat};

use crate::workspace::disk;

const MAX_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    File {
        bytes: Vec<u8>,
        mode: u32,
    },
    Link(PathBuf),
    Folder,
    /// Too large, unreadable or not a regular file. It cannot be written back.
    Other {
        inode: u64,
        size: u64,
        modified: (i64, i64),
    },
}

impl Entry {
    pub fn at(path: &Path) -> Option<Entry> {
        let found = path.symlink_metadata().ok()?;
        Some(match (path.read_link(), disk::read(path, MAX_BYTES)) {
            (Ok(target), _) => Entry::Link(target),
            (_, Ok(bytes)) => Entry::File { bytes, mode: found.mode() & 0o777 },
            _ if found.is_dir() => Entry::Folder,
            _ => Entry::Other {
                inode: found.ino(),
                size: found.len(),
                modified: (found.mtime(), found.mtime_nsec()),
            },
        })
    }

    /// For a diff.
    pub fn text(&self) -> String {
        match self {
            Entry::File { bytes, mode } => {
                let first = if mode & 0o100 == 0 { "" } else { "(executable)\n" };
                format!("{first}{}", String::from_utf8_lossy(bytes))
            }
            Entry::Link(target) => format!("(a link to {})\n", target.display()),
            Entry::Folder => "(a folder)\n".into(),
            Entry::Other { size, .. } => format!("({size} bytes that cannot be shown)\n"),
        }
    }

    /// Nothing may be at `path`.
    pub fn create(&self, path: &Path) -> io::Result<()> {
        let (folder, name) = disk::parent(path, true)?;
        match self {
            Entry::File { bytes, mode } => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let mut file = File::from(openat(folder, name, flags, Mode::RUSR | Mode::WUSR)?);
                file.write_all(bytes)?;
                file.set_permissions(PermissionsExt::from_mode(*mode))
            }
            Entry::Link(target) => Ok(symlinkat(target, folder, name)?),
            Entry::Folder | Entry::Other { .. } => Err(io::Error::other("no copy of it was kept")),
        }
    }
}

/// Makes the folders above `to`.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let (old_folder, old_name) = disk::parent(from, false)?;
    let (new_folder, new_name) = disk::parent(to, true)?;
    Ok(renameat(old_folder, old_name, new_folder, new_name)?)
}

/// A file, a link or an empty folder.
pub fn remove(path: &Path) -> io::Result<()> {
    let (folder, name) = disk::parent(path, false)?;
    Ok(unlinkat(&folder, name, AtFlags::empty()).or_else(|_| unlinkat(&folder, name, AtFlags::REMOVEDIR))?)
}

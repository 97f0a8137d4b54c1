//! Saving what is at one path, without following a link or opening Baton's own state.

use std::fs::{self, File, Metadata};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::objects::Objects;
use super::tree::{Node, Why};
use crate::config::Paths;

/// Known by device and inode, so that no link or mount hides them. Merely closing a descriptor of
/// the database would drop this process's locks on it.
pub struct OffLimits(Vec<(u64, u64)>);

impl OffLimits {
    /// Besides `hidden`, Baton's state and the system's own folders.
    pub fn new(paths: &Paths, hidden: &[PathBuf]) -> OffLimits {
        let state =
            ["", "state.db", "state.db-wal", "state.db-shm", ".env"].map(|name| paths.home.join(name));
        let system = ["/proc", "/sys", "/dev"].map(PathBuf::from);
        let all = state.iter().chain(&system).chain([&paths.config]).chain(hidden);
        OffLimits(all.filter_map(|path| path.metadata().ok()).map(|found| identity(&found)).collect())
    }

    pub fn holds(&self, metadata: &Metadata) -> bool {
        self.0.contains(&identity(metadata))
    }

    pub fn holds_inode(&self, device: u64, inode: u64) -> bool {
        self.0.contains(&(device, inode))
    }
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

pub fn mode_of(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}

/// Fails only if the store cannot be written.
pub fn capture(path: &Path, metadata: &Metadata, objects: &Objects) -> Result<Node> {
    const LARGEST_IN_MEMORY: u64 = 1 << 20;
    const UNREADABLE: Node = Node::Skipped(Why::Unreadable);
    let mode = mode_of(metadata);
    if metadata.is_dir() {
        return Ok(Node::Folder { mode });
    } else if metadata.is_symlink() {
        return Ok(fs::read_link(path).map_or(UNREADABLE, Node::Link));
    } else if !metadata.is_file() {
        return Ok(Node::Skipped(Why::OffLimits));
    }
    // It may have been swapped for a link or a pipe since it was listed, and it may be growing.
    let opened = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path);
    let Some(file) = opened.ok().filter(|file| file.metadata().is_ok_and(|now| now.is_file())) else {
        return Ok(UNREADABLE);
    };
    let mut file = file.take(metadata.len());
    if metadata.len() > LARGEST_IN_MEMORY {
        return Ok(Node::File { mode, content: objects.put_stream(file, metadata.len())? });
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    match file.read_to_end(&mut bytes) {
        Ok(_) => Ok(Node::File { mode, content: objects.put(&bytes)? }),
        Err(_) => Ok(UNREADABLE),
    }
}

/// A path without links, even if its end does not exist yet.
pub fn resolve(path: &Path) -> PathBuf {
    let real = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    path.ancestors().find_map(real).map_or_else(|| path.to_owned(), |real| real.components().collect())
}

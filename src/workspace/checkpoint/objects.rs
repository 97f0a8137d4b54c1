//! File contents and trees, each kept once under the hash of its bytes.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use blake3::Hash;
use tempfile::NamedTempFile;

use super::tree::{self, Tree};
use crate::config::Paths;

/// While one is open, in any process, no other can remove an object.
pub struct Objects {
    folder: PathBuf,
    lock: File,
    written: AtomicU64,
}

impl Objects {
    pub fn open(paths: &Paths) -> Result<Objects> {
        let home = paths.home.join("checkpoints");
        let folder = home.join("objects");
        let lock = fs::create_dir_all(&folder)
            .and_then(|()| File::create(home.join("lock")))
            .and_then(|lock| lock.lock_shared().map(|()| lock))
            .with_context(|| format!("Cannot open {}", home.display()))?;
        Ok(Objects { folder, lock, written: AtomicU64::new(0) })
    }

    /// The right to remove objects, unless someone else has them open.
    pub fn into_sole(self) -> Result<Option<SoleObjects>> {
        self.lock.unlock()?;
        match self.lock.try_lock() {
            Ok(()) => Ok(Some(SoleObjects(self))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    /// Bytes added through this handle.
    pub fn written(&self) -> u64 {
        self.written.load(Ordering::Relaxed)
    }

    fn path(&self, hash: Hash) -> PathBuf {
        self.folder.join(hash.to_hex().as_str())
    }

    pub fn put(&self, bytes: &[u8]) -> Result<Hash> {
        let hash = blake3::hash(bytes);
        // A power cut can leave an object short.
        if !self.path(hash).metadata().is_ok_and(|kept| kept.len() == bytes.len() as u64) {
            self.add(|file| file.write_all(bytes).map(|()| hash))?;
        }
        Ok(hash)
    }

    /// For content too large to hold in memory.
    pub fn put_stream(&self, mut source: impl io::Read) -> Result<Hash> {
        self.add(|file| {
            io::copy(&mut source, file.as_file_mut())?;
            hash_of(file.reopen()?)
        })
    }

    fn add(&self, fill: impl FnOnce(&mut NamedTempFile) -> io::Result<Hash>) -> Result<Hash> {
        let add = || -> io::Result<Hash> {
            let mut file = NamedTempFile::new_in(&self.folder)?;
            let hash = fill(&mut file)?;
            let size = file.persist(self.path(hash))?.metadata()?.len();
            self.written.fetch_add(on_disk(size), Ordering::Relaxed);
            Ok(hash)
        };
        add().with_context(|| format!("Cannot save a checkpoint in {}", self.folder.display()))
    }

    pub fn reader(&self, hash: Hash) -> io::Result<File> {
        File::open(self.path(hash))
    }

    pub fn is_intact(&self, hash: Hash) -> bool {
        self.reader(hash).and_then(hash_of).is_ok_and(|found| found == hash)
    }

    /// `None` if it is missing, damaged or larger than `limit`.
    pub fn get(&self, hash: Hash, limit: u64) -> Option<Vec<u8>> {
        let path = self.path(hash);
        path.metadata().ok().filter(|kept| kept.len() <= limit)?;
        fs::read(path).ok().filter(|bytes| blake3::hash(bytes) == hash)
    }

    pub fn put_tree(&self, tree: &Tree) -> Result<String> {
        Ok(self.put(&tree::encode(tree))?.to_string())
    }

    pub fn tree(&self, name: &str) -> Result<Tree> {
        let bytes = Hash::from_hex(name).ok().and_then(|hash| self.get(hash, u64::MAX));
        bytes.as_deref().and_then(tree::decode).with_context(|| {
            format!("This checkpoint's record is missing from {} or damaged", self.folder.display())
        })
    }
}

pub struct SoleObjects(pub Objects);

impl SoleObjects {
    /// The room that each object takes. Half-written files, left by a crash, are removed.
    pub fn sizes(&self) -> Result<HashMap<Hash, u64>> {
        let mut sizes = HashMap::new();
        for entry in fs::read_dir(&self.0.folder)? {
            let entry = entry?;
            match Hash::from_hex(entry.file_name().as_encoded_bytes()) {
                Ok(hash) => drop(sizes.insert(hash, on_disk(entry.metadata()?.len()))),
                Err(_) => remove(&entry.path()),
            }
        }
        Ok(sizes)
    }

    pub fn remove(&self, hash: Hash) {
        remove(&self.0.path(hash));
    }
}

fn remove(path: &Path) {
    if let Err(error) = fs::remove_file(path) {
        tracing::warn!("cannot remove {}: {error}", path.display());
    }
}

/// Even a tiny file takes a block.
pub fn on_disk(size: u64) -> u64 {
    size.next_multiple_of(4096)
}

fn hash_of(file: File) -> io::Result<Hash> {
    Ok(blake3::Hasher::new().update_reader(file)?.finalize())
}

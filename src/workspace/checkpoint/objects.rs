//! File contents and trees, each kept once under the hash of its bytes.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, ensure};
use blake3::Hash;
use tempfile::NamedTempFile;

use super::tree::{self, Tree};
use super::unscanned::{ChangeTime, change_time};
use crate::config::Paths;

const HOME: &str = "checkpoints";
const EXIT_MARK: &str = "exit-";

/// The most free space that checkpoints leave alone. On a fuller disk they leave half of what is free.
const RESERVE: u64 = 256 << 20;

/// While one is open, in any process, no other can remove an object.
pub struct Objects {
    folder: PathBuf,
    lock: File,
    /// Bytes that may still be added.
    room: AtomicU64,
    written: AtomicU64,
}

impl Objects {
    pub fn exist(paths: &Paths) -> bool {
        paths.home.join(HOME).exists()
    }

    pub fn open(paths: &Paths) -> Result<Objects> {
        let home = paths.home.join(HOME);
        let folder = home.join("objects");
        let lock = fs::create_dir_all(&home)
            .and_then(|()| File::create(home.join("lock")))
            .and_then(|lock| lock.lock_shared().and_then(|()| fs::create_dir_all(&folder)).map(|()| lock))
            .with_context(|| format!("Cannot open {}", home.display()))?;
        let disk = rustix::fs::fstatvfs(&lock)?;
        // Some network file systems report no size at all.
        let free = if disk.f_blocks == 0 { u64::MAX } else { disk.f_bavail.saturating_mul(disk.f_frsize) };
        let room = AtomicU64::new(free - RESERVE.min(free / 2));
        Ok(Objects { folder, lock, room, written: AtomicU64::new(0) })
    }

    /// Waits until no other rollback is running, in any process, and keeps it so while the file is open.
    pub fn lock_rollbacks(&self) -> Result<File> {
        let file = File::create(self.folder.with_file_name("rollback-lock"))?;
        file.lock()?;
        Ok(file)
    }

    /// The file that says when Baton died under the command with this record.
    pub fn exit_mark(&self, record: i64) -> PathBuf {
        self.folder.with_file_name(format!("{EXIT_MARK}{record}"))
    }

    /// The path of an exit mark, up to its record's id.
    pub fn exit_mark_prefix(&self) -> PathBuf {
        self.folder.with_file_name(EXIT_MARK)
    }

    /// The time that a file would get if it changed now, which lags behind the system's clock.
    pub fn clock(&self) -> Result<ChangeTime> {
        Ok(change_time(&tempfile::tempfile_in(&self.folder)?.metadata()?))
    }

    /// Makes all that was added safe from a power cut.
    pub fn sync(&self) -> Result<()> {
        #[cfg(target_os = "linux")]
        rustix::fs::syncfs(&self.lock)?;
        #[cfg(not(target_os = "linux"))]
        rustix::fs::sync();
        Ok(())
    }

    pub fn room(&self) -> u64 {
        self.room.load(Ordering::Relaxed)
    }

    /// The right to remove objects, unless someone else has them open.
    pub fn into_sole(self) -> Result<Option<SoleObjects>> {
        self.lock.unlock()?;
        match self.lock.try_lock() {
            Ok(()) => {
                // Another sweep may have removed the folder while it was unlocked.
                fs::create_dir_all(&self.folder)?;
                Ok(Some(SoleObjects(self)))
            }
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    /// Bytes added through this handle since it was last asked.
    pub fn take_written(&self) -> u64 {
        self.written.swap(0, Ordering::Relaxed)
    }

    fn path(&self, hash: Hash) -> PathBuf {
        self.folder.join(hash.to_hex().as_str())
    }

    pub fn put(&self, bytes: &[u8]) -> Result<Hash> {
        let hash = blake3::hash(bytes);
        let (path, size) = (self.path(hash), bytes.len() as u64);
        // A crash can leave an object short. Two that write one at once write the same bytes, so it needs no
        // other name meanwhile.
        let kept = path.metadata().map(|kept| kept.len()).ok();
        if kept != Some(size) {
            self.add(size, || {
                let mut options = File::options();
                options.write(true).create(true).truncate(kept > Some(size)).mode(0o600);
                options.open(&path)?.write_all(bytes).map(|()| hash)
            })?;
        }
        Ok(hash)
    }

    /// For content too large to hold in memory.
    pub fn put_stream(&self, mut source: impl Read, size: u64) -> Result<Hash> {
        self.add(size, || {
            let mut file = NamedTempFile::new_in(&self.folder)?;
            io::copy(&mut source, file.as_file_mut())?;
            let hash = hash_of(file.reopen()?)?;
            file.persist(self.path(hash))?;
            Ok(hash)
        })
    }

    fn add(&self, size: u64, write: impl FnOnce() -> io::Result<Hash>) -> Result<Hash> {
        let take = |room: u64| room.checked_sub(on_disk(size));
        ensure!(
            self.room.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).is_ok(),
            "The disk that holds {} has no room for it. Free some space, or /cd to a smaller folder.",
            self.folder.display()
        );
        self.written.fetch_add(on_disk(size), Ordering::Relaxed);
        write().with_context(|| format!("Cannot save a checkpoint in {}", self.folder.display()))
    }

    pub fn reader(&self, hash: Hash) -> io::Result<File> {
        File::open(self.path(hash))
    }

    pub fn is_intact(&self, hash: Hash) -> bool {
        self.reader(hash).and_then(hash_of).is_ok_and(|found| found == hash)
    }

    /// `None` if it is missing, damaged or larger than `limit`.
    pub fn get(&self, hash: Hash, limit: u64) -> Option<Vec<u8>> {
        let mut file = self.reader(hash).ok()?;
        let size = file.metadata().ok().map(|kept| kept.len()).filter(|size| *size <= limit)?;
        let mut bytes = vec![0; size.try_into().ok()?];
        file.read_exact(&mut bytes).ok()?;
        (blake3::hash(&bytes) == hash).then_some(bytes)
    }

    /// The same, and also `None` if it is not text.
    pub fn text(&self, hash: Hash, limit: u64) -> Option<String> {
        String::from_utf8(self.get(hash, limit)?).ok().filter(|text| !text.contains('\0'))
    }

    /// An empty tree has the empty name, and takes no room.
    pub fn put_tree(&self, tree: &Tree) -> Result<String> {
        if tree.is_empty() {
            return Ok(String::new());
        }
        Ok(self.put(&tree::encode(tree))?.to_string())
    }

    pub fn tree(&self, name: &str) -> Result<Tree> {
        if name.is_empty() {
            return Ok(Tree::new());
        }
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

    /// Exit marks but those of the `open` records, and the folder if it is empty: it keeps its largest size.
    pub fn remove_leftovers(&self, open: &[i64]) {
        let record_of = |name: &str| name.strip_prefix(EXIT_MARK)?.parse::<i64>().ok();
        for file in self.0.folder.parent().into_iter().flat_map(Path::read_dir).flatten().flatten() {
            if file.file_name().to_str().and_then(record_of).is_some_and(|record| !open.contains(&record)) {
                remove(&file.path());
            }
        }
        fs::remove_dir(&self.0.folder).ok();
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

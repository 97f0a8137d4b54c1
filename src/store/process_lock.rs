//! Which processes are alive. Each holds a file lock, which the OS frees however the process ends
//! and, unlike a timed lease, keeps while a laptop sleeps.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::blob_hash;
use crate::domain::RunnerId;

pub struct ProcessLock {
    pub id: RunnerId,
    folder: PathBuf,
    _lock: File,
}

impl ProcessLock {
    pub fn take(folder: PathBuf) -> Result<ProcessLock> {
        let id = RunnerId(fastrand::i64(1..));
        let lock = std::fs::create_dir_all(&folder)
            .and_then(|()| File::create_new(lock_file(&folder, id)))
            .and_then(|file| file.lock().map(|()| file))
            .with_context(|| format!("Cannot create a lock file in {}", folder.display()))?;
        Ok(ProcessLock { id, folder, _lock: lock })
    }

    pub fn sees_alive(&self, other: RunnerId) -> bool {
        let alive = other == self.id || is_held(&lock_file(&self.folder, other));
        if !alive {
            self.remove_files(other);
        }
        alive
    }

    /// Some of them may have died.
    pub fn others(&self) -> impl Iterator<Item = RunnerId> {
        registered(&self.folder).filter(|other| *other != self.id)
    }

    pub fn sweep(&self) {
        // A new file may be that of a process which is about to lock it.
        let is_old = |id: &RunnerId| {
            let modified = lock_file(&self.folder, *id).metadata().and_then(|file| file.modified());
            modified.ok().and_then(|at| at.elapsed().ok()) > Some(Duration::from_mins(1))
        };
        for id in self.others().filter(is_old) {
            self.sees_alive(id);
        }
    }

    /// Waits until nobody else is doing `work`, and keeps it so until the file is dropped.
    pub async fn exclusive(&self, work: &str) -> io::Result<File> {
        let file = File::create(self.folder.join(work))?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(20)).await,
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }

    pub fn release(&self) {
        self.remove_files(self.id);
    }

    fn remove_files(&self, process: RunnerId) {
        if let Some(socket) = address_of(process).ok().as_ref().and_then(|address| address.as_pathname()) {
            std::fs::remove_file(socket).ok();
        }
        std::fs::remove_file(lock_file(&self.folder, process)).ok();
    }
}

/// Whether any process, of whichever release, has the database open.
pub fn any_is_alive(folder: &Path) -> bool {
    registered(folder).any(|id| is_held(&lock_file(folder, id)))
}

fn is_held(path: &Path) -> bool {
    match File::open(path).map(|file| file.try_lock_shared()) {
        Ok(Ok(())) => false,
        Ok(Err(TryLockError::WouldBlock | TryLockError::Error(_))) => true,
        // When in doubt, such as out of descriptors, never run a turn twice.
        Err(error) => error.kind() != io::ErrorKind::NotFound,
    }
}

fn registered(folder: &Path) -> impl Iterator<Item = RunnerId> + use<> {
    let id_in = |name: &str| i64::from_str_radix(name.strip_suffix(".lock")?, 16).ok().map(RunnerId);
    std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(move |file| id_in(file.file_name().to_str()?))
}

fn lock_file(folder: &Path, id: RunnerId) -> PathBuf {
    folder.join(format!("{:016x}.lock", id.0))
}

/// Where a process is woken.
pub fn address_of(process: RunnerId) -> io::Result<SocketAddr> {
    local_address(&process.0.to_le_bytes())
}

/// A socket's address that does not give `secret` away. Not in the state folder, whose path may be too long for
/// a socket, and which people copy for backups.
pub fn local_address(secret: &[u8]) -> io::Result<SocketAddr> {
    let name = format!("baton-{}", blob_hash(secret));
    #[cfg(target_os = "linux")]
    return <SocketAddr as std::os::linux::net::SocketAddrExt>::from_abstract_name(name);
    #[cfg(not(target_os = "linux"))]
    return SocketAddr::from_pathname(std::env::temp_dir().join(name));
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn exclusive_work_waits_for_whoever_is_doing_it() {
        let folder = tempfile::tempdir().unwrap();
        let [first, second] = [(); 2].map(|()| ProcessLock::take(folder.path().into()).unwrap());
        let held = first.exclusive("purge").await.unwrap();
        assert!(second.exclusive("purge").now_or_never().is_none());
        drop(held);
        second.exclusive("purge").await.unwrap();
        assert_eq!(first.others().collect::<Vec<_>>(), [second.id]);
    }
}

//! Which processes are alive. Each holds a file lock, which the OS frees however the process ends
//! and, unlike a timed lease, keeps while a laptop sleeps.

use std::fs::{DirEntry, File, TryLockError};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::domain::RunnerId;

pub struct Runner {
    pub id: RunnerId,
    folder: PathBuf,
    _lock: File,
}

impl Runner {
    pub fn register(folder: PathBuf) -> Result<Runner> {
        let id = RunnerId(fastrand::i64(1..));
        let lock = std::fs::create_dir_all(&folder)
            .and_then(|()| File::create_new(folder.join(file_name(id))))
            .and_then(|file| file.lock().map(|()| file))
            .with_context(|| format!("Cannot create a lock file in {}", folder.display()))?;
        Ok(Runner { id, folder, _lock: lock })
    }

    pub fn sees_alive(&self, other: RunnerId) -> bool {
        if other == self.id {
            return true;
        }
        let path = self.folder.join(file_name(other));
        match File::open(&path).map(|file| file.try_lock_shared()) {
            Ok(Ok(())) => {
                std::fs::remove_file(path).ok();
                false
            }
            Ok(Err(TryLockError::WouldBlock | TryLockError::Error(_))) => true,
            // When in doubt, such as out of descriptors, never run a turn twice.
            Err(error) => error.kind() != std::io::ErrorKind::NotFound,
        }
    }

    pub fn sweep(&self) {
        let files = std::fs::read_dir(&self.folder).into_iter().flatten().flatten();
        // A new file may be that of a process which is about to lock it.
        let is_old = |file: &DirEntry| {
            let age =
                file.metadata().and_then(|facts| facts.modified()).ok().and_then(|at| at.elapsed().ok());
            age > Some(Duration::from_mins(1))
        };
        for id in files.filter(is_old).filter_map(|file| id_in(file.file_name().to_str()?)) {
            self.sees_alive(id);
        }
    }

    pub fn resign(&self) {
        std::fs::remove_file(self.folder.join(file_name(self.id))).ok();
    }
}

fn file_name(id: RunnerId) -> String {
    format!("{:016x}.lock", id.0)
}

fn id_in(file_name: &str) -> Option<RunnerId> {
    i64::from_str_radix(file_name.strip_suffix(".lock")?, 16).ok().map(RunnerId)
}

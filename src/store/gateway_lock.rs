//! One gateway a home: two would fight over the platforms' updates.

use std::fs::{File, TryLockError};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::config::Paths;
use crate::misuse::misuse;

const FILE: &str = "gateway.lock";

pub struct GatewayLock {
    _held: File,
}

impl GatewayLock {
    pub fn take(paths: &Paths) -> Result<GatewayLock> {
        paths.create_home()?;
        let path = paths.run().join(FILE);
        let file = std::fs::create_dir_all(paths.run()).and_then(|()| File::create(&path));
        let file = file.with_context(|| format!("Cannot create {}", path.display()))?;
        // `gateway_is_running` holds the lock for an instant.
        for _ in 0..20 {
            match file.try_lock() {
                Ok(()) => return Ok(GatewayLock { _held: file }),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(error)) => return Err(error).context("Cannot lock the state folder"),
            }
        }
        Err(misuse!(
            "A gateway is already running on {}. Stop it first, or set another BATON_HOME.",
            paths.home.display()
        ))
    }
}

pub fn gateway_is_running(paths: &Paths) -> bool {
    File::open(paths.run().join(FILE))
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

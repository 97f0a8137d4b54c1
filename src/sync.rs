//! Locking that outlives a panic, and waiting from a thread.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic in one turn must not spread to others through a poisoned lock.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits for the database from a thread that may block.
pub fn wait<T>(write: impl Future<Output = T>) -> T {
    tokio::runtime::Handle::current().block_on(write)
}

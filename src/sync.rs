//! Locking that outlives a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic in one turn must not spread to others through a poisoned lock.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

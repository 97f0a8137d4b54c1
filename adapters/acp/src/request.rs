//! A `session/prompt` request. Its thread answers it, unless it is cancelled while that thread is held up.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use serde_json::Value;

const WAITING: u8 = 0;
const TAKEN: u8 = 1;
const ANSWERED: u8 = 2;

#[derive(Clone)]
pub struct Request {
    pub id: Value,
    stage: Arc<AtomicU8>,
}

impl Request {
    pub fn new(id: Value) -> Request {
        Request { id, stage: Arc::new(WAITING.into()) }
    }

    /// Whether the thread may send its message, which it may unless it was withdrawn.
    pub fn take(&self) -> bool {
        self.stage.compare_exchange(WAITING, TAKEN, Relaxed, Relaxed).is_ok()
    }

    /// Whether it had not been taken. If so, the caller must answer it.
    pub fn withdraw(&self) -> bool {
        self.stage.compare_exchange(WAITING, ANSWERED, Relaxed, Relaxed).is_ok()
    }

    /// Whether it had not been answered. If so, the caller must answer it.
    pub fn claim(&self) -> bool {
        self.stage.swap(ANSWERED, Relaxed) != ANSWERED
    }

    pub fn is_answered(&self) -> bool {
        self.stage.load(Relaxed) == ANSWERED
    }
}

//! When a running command waited for the owner's answer. What changed then may be the owner's work.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use crate::sync::lock;

/// The clock that stamps files lags by up to this.
const FILE_CLOCK_LAG: Duration = Duration::from_millis(20);

#[derive(Clone, Default)]
pub struct Waits(Arc<Mutex<Vec<Range<SystemTime>>>>);

impl Waits {
    /// If this is dropped, the wait counts as going on.
    pub async fn during<T>(&self, question: impl Future<Output = T>) -> T {
        let began = SystemTime::now();
        lock(&self.0).push(began..began + Duration::from_hours(24 * 365));
        let answer = question.await;
        let ended = SystemTime::now();
        lock(&self.0).iter_mut().filter(|wait| wait.start == began).for_each(|wait| wait.end = ended);
        // What the command writes next must get a later stamp.
        tokio::time::sleep(FILE_CLOCK_LAG).await;
        answer
    }

    pub fn all(&self) -> Vec<Range<SystemTime>> {
        lock(&self.0).clone()
    }
}

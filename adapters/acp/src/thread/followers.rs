//! How many threads follow each session. After `/new` or `/resume`, two of them can show the same one.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::Mutex;

#[derive(Clone, Default)]
pub struct Followers(Arc<Mutex<HashMap<String, usize>>>);

impl Followers {
    pub async fn add(&self, session: &str) {
        *self.0.lock().await.entry(session.into()).or_default() += 1;
    }

    /// Gives whether that was the last.
    pub async fn remove(&self, session: &str) -> bool {
        let mut counts = self.0.lock().await;
        let left = counts.remove(session).unwrap_or(1) - 1;
        if left > 0 {
            counts.insert(session.into(), left);
        }
        left == 0
    }
}

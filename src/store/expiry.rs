//! Removing the records that nothing else removes, once they are of no more use.

use std::time::Duration;

use anyhow::Result;
use rusqlite::params;

use super::{Db, Store};
use crate::domain::Time;

/// Nothing younger is touched.
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);
const ROWS_A_BATCH: usize = 2000;

/// Rows of which the newest `kept` stay whatever their age.
struct Bounded {
    table: &'static str,
    key: &'static str,
    time: &'static str,
    filter: &'static str,
    kept: u32,
}

const BOUNDED: [Bounded; 3] = [
    // An edit, a client's repeat and a replayed webhook can all come much later than a redelivery.
    Bounded { table: "seen", key: "input", time: "at", filter: "true", kept: 100_000 },
    Bounded { table: "strangers", key: "account", time: "at", filter: "true", kept: 10_000 },
    // A snapshot may bring a deleted job back.
    Bounded {
        table: "job_clocks",
        key: "job",
        time: "coalesce(handled_until, 0)",
        filter: "job NOT IN (SELECT id FROM jobs)",
        kept: 10_000,
    },
];

impl Store {
    /// Looks without the write lock, and takes it only if there is something to remove.
    pub async fn expire_records(&self) -> Result<()> {
        let old = Time(Time::now().0 - KEPT_FOR.as_millis() as i64);
        let find = move |db: &Db| {
            let cutoffs: Vec<_> = BOUNDED.iter().map(|rows| db.cutoff(rows, old)).collect::<Result<_>>()?;
            let day = old.local_day();
            Ok((cutoffs, db.days_to_sum(&day)?, db.has_lapsed_offers(&day)?))
        };
        let (cutoffs, days, has_lapsed_offers) = self.read_aside(find).await?;
        for (rows, cutoff) in BOUNDED.iter().zip(cutoffs) {
            if let Some(cutoff) = cutoff {
                self.in_batches(move |db| db.remove_batch(rows, cutoff)).await?;
            }
        }
        for day in days {
            self.in_batches(move |db| db.sum_requests_of_deleted_sessions(&day)).await?;
        }
        if has_lapsed_offers {
            self.write_lazily(move |db| db.forget_lapsed_offers(&old.local_day())).await?;
        }
        Ok(())
    }
}

impl Db {
    /// The time before which rows go, if there are too many.
    fn cutoff(&self, Bounded { table, time, filter, kept, .. }: &Bounded, old: Time) -> Result<Option<Time>> {
        let sql = format!(
            "SELECT min({time}, ?) FROM {table} WHERE {filter} ORDER BY {time} DESC LIMIT 1 OFFSET ?"
        );
        self.value(&sql, params![old, kept - 1])
    }

    /// `true` if there may be more.
    fn remove_batch(&self, Bounded { table, key, time, filter, .. }: &Bounded, cutoff: Time) -> Result<bool> {
        let due = format!("SELECT {key} FROM {table} WHERE {filter} AND {time} < ? LIMIT {ROWS_A_BATCH}");
        Ok(self.run(&format!("DELETE FROM {table} WHERE {key} IN ({due})"), [cutoff])? == ROWS_A_BATCH)
    }
}

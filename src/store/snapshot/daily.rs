//! The daily snapshot. It only reads the database, so nothing waits for it.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::snapshot_dir::{Snapshot, SnapshotDir};
use crate::config::Paths;
use crate::domain::Time;
use crate::store;

const KEPT: usize = 7;
const EVERY: Duration = Duration::from_hours(24);
const LEAST_LEFT_FREE: u64 = 100 << 20;

/// The fact that says why the latest try failed.
pub const PROBLEM: &str = "daily-snapshot-problem";

pub enum Outcome {
    NotDue,
    /// With its id.
    Taken(String),
    Damaged,
    /// In bytes.
    NoRoom {
        free: u64,
        needed: u64,
    },
}

/// It blocks for as long as reading the whole database takes.
pub fn take_if_due(paths: &Paths) -> Result<Outcome> {
    let snapshot_dir = SnapshotDir::open(paths)?;
    let mut daily = snapshot_dir.list()?;
    daily.retain(|snapshot| snapshot.about.daily);
    if daily.iter().any(|snapshot| is_recent(snapshot.about.at, Time::now())) {
        return Ok(Outcome::NotDue);
    }
    // A copy of a damaged file may succeed, and would in time replace every good one.
    if !store::is_sound(&paths.database())? {
        return Ok(Outcome::Damaged);
    }
    let size = size_of_database(paths);
    // A restore needs room for a copy too.
    let (free, needed) = (free_space(&paths.snapshots())?, size + size.max(LEAST_LEFT_FREE));
    let sizes: Vec<_> = daily.iter().map(|snapshot| size_of_database(&snapshot.paths)).collect();
    let Some(fitting) = how_many_fit(&sizes, free, needed) else {
        return Ok(Outcome::NoRoom { free, needed });
    };
    let remove = |old: &[Snapshot]| old.iter().try_for_each(|snapshot| snapshot_dir.remove(snapshot));
    remove(&daily.split_off(fitting))?;
    let taken = snapshot_dir.create_daily()?;
    remove(daily.get(KEPT - 1..).unwrap_or_default())?;
    Ok(Outcome::Taken(taken.id))
}

/// One from far in the future was taken under a wrong clock, and must not hold up the next.
fn is_recent(taken: Time, now: Time) -> bool {
    now.since(taken).max(taken.since(now)) < EVERY
}

/// How many of the earlier ones, newest first, can stay beside a new one. The newest always stays.
fn how_many_fit(sizes: &[u64], free: u64, needed: u64) -> Option<usize> {
    let fits = |kept: &usize| free.saturating_add(sizes[*kept..].iter().sum()) >= needed;
    (sizes.len().min(1)..=sizes.len()).rev().find(fits)
}

fn size_of_database(paths: &Paths) -> u64 {
    let files = [paths.database(), paths.database().with_extension("db-wal")];
    files.iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
}

fn free_space(folder: &Path) -> Result<u64> {
    let disk = rustix::fs::statvfs(folder)?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_ones_give_way_only_if_that_makes_room_and_never_the_newest() {
        assert_eq!(
            [100, 90, 80, 79].map(|free| how_many_fit(&[10; 3], free, 100)),
            [Some(3), Some(2), Some(1), None]
        );
        assert_eq!([100, 99].map(|free| how_many_fit(&[], free, 100)), [Some(0), None]);
    }
}

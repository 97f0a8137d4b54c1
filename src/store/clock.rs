//! The saved reading from which every process continues the clock for waits.

use anyhow::Result;
use rusqlite::params;

use super::Db;
use crate::domain::ClockReading;

impl Db {
    pub(super) fn clock(&self) -> Result<Option<ClockReading>> {
        self.one("SELECT moment, wall, uptime FROM clock", [], |row| {
            let (moment, wall, uptime) = row.try_into()?;
            Ok(ClockReading { moment, wall, uptime })
        })
    }

    /// Catches up with the saved reading, and replaces it if it is a second old.
    pub(super) fn sync_clock(&self) -> Result<()> {
        let saved = self.clock()?.inspect(|saved| saved.resume());
        let now = ClockReading::now();
        if saved.is_none_or(|saved| now.moment.since(saved.moment).as_secs() > 0) {
            let sql = "INSERT OR REPLACE INTO clock VALUES (1, ?, ?, ?)";
            self.run(sql, params![now.moment, now.wall, now.uptime])?;
        }
        Ok(())
    }
}

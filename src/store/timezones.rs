//! The time zones that people have chosen with `/timezone`.

use anyhow::Result;
use rusqlite::params;

use super::Db;
use crate::config::Config;
use crate::domain::{Person, Zone};

impl Db {
    /// Their own choice, or else what the settings say.
    pub fn zone_of(&self, config: &Config, person: &Person) -> Result<Zone> {
        Ok(self.chosen_zone(person)?.unwrap_or_else(|| config.zone_for(person).0))
    }

    pub fn chosen_zone(&self, person: &Person) -> Result<Option<Zone>> {
        let name: Option<String> = self.value("SELECT zone FROM timezones WHERE person = ?", [person])?;
        Ok(name.and_then(|name| Zone::named(&name).ok()))
    }

    pub fn choose_zone(&self, person: &Person, zone: Option<Zone>) -> Result<()> {
        match zone {
            Some(zone) => {
                self.run("INSERT OR REPLACE INTO timezones VALUES (?, ?)", params![person, zone.name()])
            }
            None => self.run("DELETE FROM timezones WHERE person = ?", [person]),
        }
        .map(drop)
    }
}

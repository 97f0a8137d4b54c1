//! The time zone of someone who has chosen none.

use super::Config;
use crate::domain::{Person, Zone};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ZoneSource {
    User,
    Variable,
    System,
}

impl Config {
    pub fn zone_for(&self, person: &Person) -> (Zone, ZoneSource) {
        match self.users.get(&person.0).and_then(|user| user.timezone) {
            Some(zone) => (zone, ZoneSource::User),
            None => self.default_zone(),
        }
    }

    pub fn default_zone(&self) -> (Zone, ZoneSource) {
        match self.env("TZ").and_then(|value| Zone::of_variable(&value).ok()) {
            Some(zone) => (zone, ZoneSource::Variable),
            None => (Zone::system(), ZoneSource::System),
        }
    }

    /// It is no error, since other programs share the variable and take more forms of it.
    pub fn zone_warning(&self) -> Option<String> {
        let error = Zone::of_variable(&self.env("TZ")?).err()?;
        Some(format!("The variable TZ is ignored. {error}"))
    }
}

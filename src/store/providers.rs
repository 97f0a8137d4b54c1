//! What is known about providers: who is resting, and what each model has taught us.

use std::collections::BTreeSet;

use anyhow::Result;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{Db, from_json, to_json};
use crate::clock::Time;
use crate::provider::Quirk;

#[derive(Clone, Debug, PartialEq)]
pub struct Rest {
    pub provider: String,
    /// A fingerprint, or blank for every key.
    pub key: String,
    /// Blank for every model.
    pub model: String,
    pub reason: String,
    /// No request is sent before this.
    pub not_before: Time,
    /// Until this, any other route is preferred.
    pub until: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lessons {
    /// The settings under which these were learned. Under others they do not hold.
    pub setup: String,
    pub window: Option<u64>,
    /// When the window was last stated, or asked for in vain.
    pub window_checked: Time,
    pub output_limit: Option<u64>,
    pub quirks: BTreeSet<Quirk>,
    pub quirks_learned: Time,
}

impl Db {
    pub fn rests(&self, now: Time) -> Result<Vec<Rest>> {
        self.all(
            "SELECT provider, key, model, reason, not_before, until FROM rests WHERE until > ?",
            [now],
            |row| {
                let (provider, key, model, reason, not_before, until) = row.try_into()?;
                Ok(Rest { provider, key, model, reason, not_before, until })
            },
        )
    }

    pub fn begin_rest(&self, rest: &Rest) -> Result<()> {
        self.run("DELETE FROM rests WHERE until < ?", [Time::now()])?;
        let Rest { provider, key, model, reason, not_before, until } = rest;
        let values = params![provider, key, model, reason, not_before, until];
        self.run("INSERT OR REPLACE INTO rests VALUES (?, ?, ?, ?, ?, ?)", values).map(drop)
    }

    /// Leaves alone a newer rest in the same place.
    pub fn end_rest(&self, rest: &Rest) -> Result<()> {
        let sql = "DELETE FROM rests WHERE provider = ? AND key = ? AND model = ? AND until <= ?";
        self.run(sql, params![rest.provider, rest.key, rest.model, rest.until]).map(drop)
    }

    pub fn lessons(&self, model: &str) -> Result<Option<Lessons>> {
        self.one("SELECT lessons FROM models WHERE name = ?", [model], |row| from_json(row, 0))
    }

    pub fn set_lessons(&self, model: &str, lessons: &Lessons) -> Result<()> {
        self.run("INSERT OR REPLACE INTO models VALUES (?, ?)", [model, &to_json(lessons)?]).map(drop)
    }
}

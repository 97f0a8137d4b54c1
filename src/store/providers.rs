//! What is known about providers: their cooldowns, and what was learned about each model.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{Db, from_json, to_json};
use crate::domain::{ModelInfo, Moment, Quirk};

#[derive(Clone, Debug, PartialEq)]
pub struct Cooldown {
    pub provider: String,
    /// A fingerprint, or blank for every key.
    pub key: String,
    /// Blank for every model.
    pub model: String,
    pub reason: String,
    /// No request is sent before this.
    pub not_before: Moment,
    /// Until this, any other route is preferred.
    pub until: Moment,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelFacts {
    /// The settings under which these were learned. Under others they do not hold.
    pub setup: String,
    pub window: Option<u64>,
    /// When the window was last stated, or asked for in vain.
    pub window_checked: Moment,
    pub output_limit: Option<u64>,
    /// What the provider's list said, apart from the window.
    pub listed: ModelInfo,
    pub quirks: BTreeSet<Quirk>,
    /// By tool name.
    pub tool_fixes: BTreeMap<String, ToolFix>,
    /// The output cap that a reply has needed.
    pub raised_cap: Option<u64>,
    /// When the last three were last added to.
    pub quirks_learned: Moment,
}

/// What is done about a tool whose schema the provider refused.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ToolFix {
    Simplify,
    Omit,
}

impl Db {
    pub fn cooldowns(&self, now: Moment) -> Result<Vec<Cooldown>> {
        self.all(
            "SELECT provider, key, model, reason, not_before, until FROM cooldowns WHERE until > ?",
            [now],
            |row| {
                let (provider, key, model, reason, not_before, until) = row.try_into()?;
                Ok(Cooldown { provider, key, model, reason, not_before, until })
            },
        )
    }

    pub fn begin_cooldown(&self, cooldown: &Cooldown) -> Result<()> {
        self.run("DELETE FROM cooldowns WHERE until < ?", [Moment::now()])?;
        let Cooldown { provider, key, model, reason, not_before, until } = cooldown;
        let values = params![provider, key, model, reason, not_before, until];
        self.run("INSERT OR REPLACE INTO cooldowns VALUES (?, ?, ?, ?, ?, ?)", values).map(drop)
    }

    /// Leaves alone a newer cooldown in the same place.
    pub fn end_cooldown(&self, cooldown: &Cooldown) -> Result<()> {
        let sql = "DELETE FROM cooldowns WHERE provider = ? AND key = ? AND model = ? AND until <= ?";
        self.run(sql, params![cooldown.provider, cooldown.key, cooldown.model, cooldown.until]).map(drop)
    }

    pub fn model_facts(&self, model: &str) -> Result<Option<ModelFacts>> {
        self.one("SELECT facts FROM models WHERE name = ?", [model], |row| from_json(row, 0))
    }

    pub fn set_model_facts(&self, model: &str, facts: &ModelFacts) -> Result<()> {
        self.run("INSERT OR REPLACE INTO models VALUES (?, ?)", [model, &to_json(facts)?]).map(drop)
    }
}

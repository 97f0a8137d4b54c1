//! How each platform is doing, as the gateway last saved it.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Db, to_json};
use crate::domain::{Platform, Time};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PlatformHealth {
    pub heard_at: Option<Time>,
    pub trouble: Option<String>,
}

impl PlatformHealth {
    pub fn describe(&self) -> String {
        let heard = self.heard_at.map_or("not reached yet".into(), |at| format!("last heard {}", at.ago()));
        self.trouble.as_ref().map_or(heard.clone(), |trouble| format!("{heard}; {trouble}"))
    }
}

impl Db {
    pub fn platform_health(&self, platform: Platform) -> Result<PlatformHealth> {
        Ok(self.fact(&key(platform))?.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default())
    }

    pub fn save_platform_health(&self, platform: Platform, health: &PlatformHealth) -> Result<()> {
        self.set_fact(&key(platform), Some(&to_json(health)?))
    }
}

fn key(platform: Platform) -> String {
    format!("pulse/{}", platform.key())
}

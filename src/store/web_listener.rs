//! Where `baton web` listens, or last did.

use anyhow::Result;

use super::Db;
use crate::domain::RunnerId;

const PORT: &str = "web port";
const PROCESS: &str = "web process";

impl Db {
    pub fn register_web_listener(&self, port: u16) -> Result<()> {
        self.set_fact(PORT, Some(&port.to_string()))?;
        self.set_fact(PROCESS, Some(&self.me.to_string()))
    }

    pub fn web_port(&self) -> Result<Option<u16>> {
        Ok(self.fact(PORT)?.and_then(|port| port.parse().ok()))
    }

    /// `None` once its process has ended, since anything may have the port by then.
    pub fn live_web_port(&self) -> Result<Option<u16>> {
        let process = self.fact(PROCESS)?.and_then(|id| id.parse().ok()).map(RunnerId);
        if process.is_some_and(|process| self.is_alive(process)) { self.web_port() } else { Ok(None) }
    }
}

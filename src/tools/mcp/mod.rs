//! The tools of the owner's MCP servers. Each server's list of tools is remembered, so a server
//! starts only when one of them is called.

mod auth;
mod catalog;
mod failure;
mod given;
mod handshake;
mod http;
mod link;
mod offer;
mod on_demand;
mod output;
mod search;
mod server;
mod settings;
mod stdio;
mod tool;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;

pub use auth::sign_out;
pub use server::{Listing, McpServer};
pub use settings::check_mcp;

use super::Scope;
use super::tool::AnyTool;
use crate::domain::SessionId;
use crate::sync::lock;
use on_demand::Index;

#[derive(Default)]
pub struct Mcp {
    servers: Mutex<HashMap<String, Arc<McpServer>>>,
    /// Those that a client gave for one session.
    given: Mutex<HashMap<SessionId, Vec<Arc<McpServer>>>>,
}

impl Mcp {
    /// What the model is offered: the servers' tools or, if they are too many, the pair that finds and calls them.
    pub async fn tools(&self, scope: &Scope) -> Vec<Arc<dyn AnyTool>> {
        let servers = self.servers_for(scope);
        join_all(servers.iter().map(|server| server.refresh(&scope.config))).await;
        Index::of(servers, &scope.config).offered()
    }

    /// Also finds what is not offered now: the servers' lists may have changed since the model last saw them.
    pub fn find(&self, scope: &Scope, name: &str) -> Option<Arc<dyn AnyTool>> {
        Index::of(self.servers_for(scope), &scope.config).find(name)
    }

    pub async fn shut_down(&self) {
        let servers = std::mem::take(&mut *lock(&self.servers));
        let given = std::mem::take(&mut *lock(&self.given));
        join_all(servers.values().chain(given.values().flatten()).map(|server| server.close())).await;
    }

    /// The servers as the settings now stand, then the session's own. Those that were changed or removed are ended.
    fn servers_for(&self, scope: &Scope) -> Vec<Arc<McpServer>> {
        if !scope.may_use_mcp() {
            return Vec::new();
        }
        let mut known = lock(&self.servers);
        let mut current = Vec::new();
        for (name, settings) in &scope.config.mcp {
            let fingerprint = settings::fingerprint(&scope.config, settings);
            let unchanged = known.get(name).is_some_and(|server| server.catalog.fingerprint == fingerprint);
            let kept = if unchanged { known.remove(name) } else { None };
            current.push(kept.unwrap_or_else(|| Arc::new(McpServer::new(&scope.store, name, fingerprint))));
        }
        known.values().for_each(|old| old.retire());
        *known = current.iter().map(|server| (server.name.clone(), server.clone())).collect();
        let given = lock(&self.given).get(&scope.session).cloned().unwrap_or_default();
        current.extend(given.into_iter().filter(|server| !known.contains_key(&server.name)));
        current
    }
}

//! What is remembered of a server between its starts.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use rmcp::model::Tool;
use rmcp::{Peer, RoleClient};
use serde::{Deserialize, Serialize};

use super::failure;
use super::handshake::Handshake;
use crate::domain::Moment;
use crate::store::Store;
use crate::sync::lock;

const MAX_PAGES: usize = 50;
const TRY_AGAIN: Duration = Duration::from_mins(5);
const LIST_AGAIN: Duration = Duration::from_hours(24);

#[derive(Clone)]
pub struct Catalog {
    pub store: Store,
    place: Place,
    /// Of the server's settings. What was learnt under others does not count.
    pub fingerprint: String,
}

#[derive(Clone)]
enum Place {
    /// In the store, under this key.
    Fact(String),
    Memory(Arc<Mutex<Option<String>>>),
}

#[derive(Serialize, Deserialize)]
struct Remembered {
    fingerprint: String,
    tried_at: Moment,
    tools: Option<Vec<Tool>>,
    /// The one that last worked.
    handshake: Option<Handshake>,
}

impl Catalog {
    pub fn new(store: &Store, server: &str, fingerprint: String) -> Catalog {
        Catalog { store: store.clone(), place: Place::Fact(format!("mcp:{server}")), fingerprint }
    }

    /// For a server that no other process knows.
    pub fn in_memory(store: &Store) -> Catalog {
        Catalog { store: store.clone(), place: Place::Memory(Arc::default()), fingerprint: String::new() }
    }

    /// Hidden ones too. `None` until the server has answered once.
    pub fn tools(&self) -> Option<Vec<Tool>> {
        self.recall()?.tools
    }

    pub fn handshake(&self) -> Option<Handshake> {
        self.recall()?.handshake
    }

    fn recall(&self) -> Option<Remembered> {
        let text = match &self.place {
            Place::Fact(key) => self.store.read(|db| db.fact(key)).ok()??,
            Place::Memory(text) => lock(text).clone()?,
        };
        serde_json::from_str(&text).ok().filter(|known: &Remembered| known.fingerprint == self.fingerprint)
    }

    async fn remember(&self, tools: Option<Vec<Tool>>, handshake: Option<Handshake>) -> Result<()> {
        let fingerprint = self.fingerprint.clone();
        let remembered = Remembered { fingerprint, tried_at: Moment::now(), tools, handshake };
        let text = serde_json::to_string(&remembered)?;
        match self.place.clone() {
            Place::Fact(key) => self.store.write_lazily(move |db| db.set_fact(&key, Some(&text))).await?,
            Place::Memory(kept) => *lock(&kept) = Some(text),
        }
        Ok(())
    }

    /// If it is time to ask the server, notes the try and says whether it is the first.
    pub async fn take_try(&self) -> Option<bool> {
        let Some(known) = self.recall() else {
            return self.remember(None, None).await.ok().map(|()| true);
        };
        if known.tried_at.elapsed() < if known.tools.is_some() { LIST_AGAIN } else { TRY_AGAIN } {
            return None;
        }
        self.remember(known.tools, known.handshake).await.ok().map(|()| false)
    }

    pub async fn fetch(&self, server: &Peer<RoleClient>) -> Result<()> {
        let has_tools = server.peer_info().is_none_or(|info| info.capabilities.tools.is_some());
        let mut tools = if has_tools {
            server.list_all_tools_with_max_pages(MAX_PAGES).await.map_err(failure::of_request)?.items
        } else {
            Vec::new()
        };
        // In a fixed order, so that providers' prompt caches hold.
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        self.remember(Some(tools), Some(Handshake::of(server))).await
    }
}

//! The HTTP API: [`Client`](baton_api::Client) for other programs and machines.

mod access;
mod events;
mod extract;
mod failure;
mod hooks;
mod lending;
mod listener;
mod openapi;
mod routes;
mod sessions;
pub mod tokens;
pub mod wire;

use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use dashmap::DashMap;
use tokio::sync::watch;

pub use listener::{bind, serve, serve_pipe};

use crate::config::Settings;
use crate::domain::Person;
use crate::gateway::Rates;
use crate::store::{Store, Wake};

pub struct Server {
    store: Store,
    settings: Settings,
    /// Ticks when someone may have lost their access.
    access: watch::Sender<()>,
    messages: Rates<Person>,
    wrong_tokens: Rates<IpAddr>,
    /// An entry for each open stream of a member.
    streams: Mutex<Vec<Person>>,
    links: DashMap<u64, lending::Link>,
}

impl Server {
    pub fn start(store: Store, settings: Settings) -> Arc<Server> {
        let (access, messages, wrong_tokens, streams, links) = Default::default();
        let server = Arc::new(Server { store, settings, access, messages, wrong_tokens, streams, links });
        tokio::spawn(server.clone().follow_access());
        server
    }

    async fn follow_access(self: Arc<Self>) {
        let (mut wakes, mut settings) = (self.store.wakes(), self.settings.subscribe());
        loop {
            tokio::select! {
                () = wakes.wait_for(&Wake::Tokens) => {}
                Ok(()) = settings.changed() => {}
            }
            self.access.send_replace(());
        }
    }
}

//! The HTTP API: [`Client`](baton_api::Client) for other programs and machines.

mod access;
mod cookie;
mod extract;
mod failure;
mod listener;
mod openapi;
mod routes;
mod slots;
pub mod wire;

use std::net::IpAddr;
use std::sync::Arc;

use dashmap::DashMap;
use tokio::sync::watch;

pub use listener::{bind, serve, serve_on, serve_pipe};

use slots::Slots;

use crate::config::Settings;
use crate::domain::Person;
use crate::gateway::Rates;
use crate::store::{Store, Wake};

pub struct Server {
    store: Store,
    settings: Settings,
    /// Ticks when someone may have lost their access.
    access: watch::Sender<()>,
    /// Shared with the chats.
    messages: Arc<Rates<Person>>,
    wrong_tokens: Rates<IpAddr>,
    requests: Slots,
    streams: Slots,
    links: DashMap<u64, routes::Link>,
}

impl Server {
    pub fn start(store: Store, settings: Settings, messages: Arc<Rates<Person>>) -> Arc<Server> {
        let server = Arc::new(Server {
            store,
            settings,
            access: watch::Sender::default(),
            messages,
            wrong_tokens: Rates::default(),
            requests: Slots::new(4, "requests"),
            streams: Slots::new(20, "streams"),
            links: DashMap::new(),
        });
        tokio::spawn(server.clone().follow_access());
        server
    }

    /// Call this before the turns are dropped. A lender that heard of that would stop their calls, whose results
    /// the next process wants.
    pub fn disconnect_lenders(&self) {
        self.links.iter().for_each(|link| link.ended.cancel());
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

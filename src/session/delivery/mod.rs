//! Delivery: a task for each chat that is owed something, so that one stuck chat delays no other.

mod courier;
mod pace;
mod preview;

use std::collections::HashMap;
use std::sync::Mutex;

use baton_api::{Origin, Platform};
use tokio::sync::watch;

pub use preview::Show;

use super::{App, Mode, lock};
use crate::domain::Address;
use courier::Courier;

#[derive(Default)]
pub struct Couriers {
    /// Each channel ticks when its chat may be owed more, and holds the turn to show there.
    active: Mutex<HashMap<Address, watch::Sender<Option<Show>>>>,
    count: watch::Sender<usize>,
    paces: pace::Paces,
    /// The channel of each account's direct chat.
    direct_channels: Mutex<HashMap<(Platform, i64), i64>>,
}

impl Couriers {
    /// Saves asking the platform for a direct chat that has just spoken.
    pub fn learn(&self, origin: &Origin) {
        if origin.space.is_none() && origin.chat.id != origin.user {
            lock(&self.direct_channels).insert((origin.chat.platform, origin.user), origin.chat.id);
        }
    }

    pub async fn ended(&self) {
        self.count.subscribe().wait_for(|count| *count == 0).await.ok();
    }
}

pub fn wake(app: &App, chat: Address) {
    summon(app, chat, |_| {});
}

/// Shows a running turn's progress in a chat.
pub fn show(app: &App, chat: &Address, show: Show) {
    summon(app, chat.clone(), |shown| *shown = Some(show));
}

pub fn wake_all(app: &App) {
    if app.mode == Mode::Gateway {
        match app.store.read(|db| db.chats_owed()) {
            Ok(chats) => chats.into_iter().for_each(|chat| wake(app, chat)),
            Err(error) => tracing::error!("cannot read the outbox: {error:#}"),
        }
    }
}

fn summon(app: &App, chat: Address, update: impl FnOnce(&mut Option<Show>)) {
    if app.mode != Mode::Gateway || app.closing.is_cancelled() {
        return;
    }
    let mut active = lock(&app.couriers.active);
    let calls = active.entry(chat).or_insert_with_key(|chat| {
        let (sender, calls) = watch::channel(None);
        tokio::spawn(serve(Courier::new(app.clone(), chat.clone(), calls)));
        sender
    });
    calls.send_modify(update);
    app.couriers.count.send_replace(active.len());
}

async fn serve(mut courier: Courier) {
    loop {
        courier.work().await;
        let couriers = &courier.app.couriers;
        let mut active = lock(&couriers.active);
        if courier.app.closing.is_cancelled() || !courier.calls.has_changed().unwrap_or(false) {
            active.remove(&courier.address);
            couriers.count.send_replace(active.len());
            return;
        }
    }
}

//! `baton gateway`: the long-running process that serves the chats and the scheduled jobs.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

use super::core::Core;
use super::{model, monitor, system};
use crate::config::Paths;
use crate::domain::{OWNER, Platform};
use crate::gateway::housekeeping::keep_house;
use crate::gateway::snapshots::take_daily_snapshots;
use crate::media::uploads;
use crate::open_files;
use crate::runner::Runner;
use crate::server::{self, Server};
use crate::store::{Db, GatewayLock, Store, Wake};
use crate::workspace::{self, process};

pub async fn run(paths: &Paths) -> Result<ExitCode> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // Past a limit on file sizes a write must fail, as on a full disk, rather than end the process.
    let _survived = signal(SignalKind::from_raw(libc::SIGXFSZ))?;
    let _only_one = GatewayLock::take(paths)?;
    open_files::raise_limit();
    let (core, gateway) = Core::for_gateway(paths)?;
    let mut parts = JoinSet::new();
    if let Some(address) = core.settings.current().monitor.listen {
        parts.spawn(monitor::serve(gateway.clone(), monitor::bind(address).await?));
    }
    let listener = core.settings.current().server.listen.map(server::bind).transpose()?;
    let server = Server::start(core.store.clone(), core.settings.clone(), gateway.rates.clone());
    parts.spawn(server::serve(server.clone(), listener));
    process::clean_up(&core.store).await?;
    core.store.sweep_lock_files();
    core.store.announce(Wake::Everything);
    for platform in Platform::all() {
        parts.spawn(gateway.clone().serve(platform));
    }
    parts.spawn(core.scheduler().serve());
    parts.spawn(gateway.clone().keep_time());
    parts.spawn(workspace::keep_tidy(core.store.clone(), core.settings.clone()));
    parts.spawn(gateway.follow_settings());
    parts.spawn(finish_long_work(core.store.clone()));
    parts.spawn(clear_old_uploads(core.store.clone()));
    parts.spawn(keep_house(core.store.clone()));
    parts.spawn(take_daily_snapshots(core.store.clone(), core.settings.clone()));
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "the gateway is running");
    tokio::spawn(advise(core.runner.clone()));

    let status = tokio::select! {
        _ = terminate.recv() => ExitCode::SUCCESS,
        _ = interrupt.recv() => ExitCode::SUCCESS,
        // Better to be restarted than to stay up and deaf.
        _ = parts.join_next() => ExitCode::FAILURE,
    };
    tracing::info!("stopping");
    parts.abort_all();
    server.disconnect_lenders();
    core.close().await;
    Ok(status)
}

/// Forks and deletions that a crash interrupted, and the deletions of old runs' sessions.
async fn finish_long_work(store: Store) {
    let mut wakes = store.wakes();
    loop {
        if let Err(error) = store.purge_deleted().await {
            tracing::warn!("cannot purge deleted sessions: {error:#}");
        }
        while wakes.next().await != Wake::Purge {}
    }
}

async fn clear_old_uploads(store: Store) {
    loop {
        store.write_detached(Db::forget_read_files);
        tokio::task::spawn_blocking(uploads::clear_old).await.ok();
        tokio::time::sleep(Duration::from_hours(1)).await;
    }
}

async fn advise(runner: Arc<Runner>) {
    let config = runner.services.settings.current();
    system::gaps().iter().for_each(|gap| tracing::warn!("{gap}"));
    let served = config.served_platforms();
    if served.is_empty() && config.server.listen.is_none() {
        tracing::warn!("no chat platform has a token, so only scheduled jobs run; `baton setup` adds one");
    }
    for platform in Platform::all() {
        if let Some(key) = config.missing_setting(platform) {
            tracing::warn!(
                "{platform} is off, since {key} is not set; `baton setup {}` asks for it",
                platform.key()
            );
        }
    }
    for platform in served.into_iter().filter(|platform| config.account_of(OWNER, *platform).is_none()) {
        tracing::warn!("the owner has no {platform} account yet; `baton pair` links one");
    }
    if let Err(error) = model::find(&runner.services, false).await {
        tracing::warn!("{error:#}");
    }
}

//! `baton gateway`: the long-running process that serves the chats and the scheduled jobs.

use std::process::ExitCode;

use anyhow::Result;
use baton_api::Platform;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

use super::{monitor, opening};
use crate::config::Paths;
use crate::domain::OWNER;
use crate::session::{App, Mode, jobs, platforms, reload};
use crate::store::{GatewayLock, Wake};
use crate::workspace::process;

pub async fn run(paths: &Paths) -> Result<ExitCode> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // Past a limit on file sizes a write must fail, as on a full disk, rather than end the process.
    let _survived = signal(SignalKind::from_raw(libc::SIGXFSZ))?;
    let _only_one = GatewayLock::take(paths)?;
    allow_many_connections();
    let app = App::start(paths, Mode::Gateway)?;
    let mut parts = JoinSet::new();
    if let Some(address) = app.config().monitor.listen {
        parts.spawn(monitor::serve(app.clone(), monitor::bind(address).await?));
    }
    process::clean_up(&app.store).await?;
    app.store.sweep_lock_files();
    app.wake(Wake::Everything);
    for platform in Platform::ALL {
        parts.spawn(platforms::serve(app.clone(), platform));
    }
    parts.spawn(jobs::serve(app.clone()));
    parts.spawn(reload::follow(app.clone(), |problem| tracing::error!("{problem}")));
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "the gateway is running");
    tokio::spawn(advise(app.clone()));

    let status = tokio::select! {
        _ = terminate.recv() => ExitCode::SUCCESS,
        _ = interrupt.recv() => ExitCode::SUCCESS,
        // Better to be restarted than to stay up and deaf.
        _ = parts.join_next() => ExitCode::FAILURE,
    };
    tracing::info!("stopping");
    parts.abort_all();
    app.close().await;
    Ok(status)
}

async fn advise(app: App) {
    let config = app.config();
    let served: Vec<_> =
        Platform::ALL.into_iter().filter(|platform| config.token(*platform).is_some()).collect();
    if served.is_empty() {
        tracing::warn!(
            "neither Telegram nor Discord has a token, so only scheduled jobs run; `baton setup` adds them"
        );
    }
    for platform in served.into_iter().filter(|platform| config.account_of(OWNER, *platform).is_none()) {
        tracing::warn!("the owner has no {platform} account yet; `baton pair` links one");
    }
    if let Err(error) = opening::find_model(&app, false).await {
        tracing::warn!("{error:#}");
    }
}

/// Each running turn holds a connection, and the usual soft limit is 1,024.
fn allow_many_connections() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(10_240);
    if current.is_some_and(|current| current < wanted) {
        setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).ok();
    }
}

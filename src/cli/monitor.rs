//! The optional listener: `/healthz`, and `/metrics` for Prometheus.

use std::fmt::{Display, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use tokio::net::TcpListener;

use crate::domain::Platform;
use crate::gateway::Gateway;
use crate::metrics::METRICS;
use crate::misuse::misuse;
use crate::store::PlatformHealth;
use crate::words;

pub async fn bind(address: SocketAddr) -> Result<TcpListener> {
    let listener = TcpListener::bind(address).await;
    let listener =
        listener.map_err(|error| misuse!("Cannot listen on {address}: {error}. Change `monitor.listen`."))?;
    tracing::info!("serving /healthz and /metrics on http://{}", listener.local_addr()?);
    Ok(listener)
}

pub async fn serve(gateway: Arc<Gateway>, listener: TcpListener) {
    let routes = axum::Router::new()
        .route("/healthz", get(health))
        .route("/metrics", get(metrics))
        .with_state(gateway);
    if let Err(error) = axum::serve(listener, routes).await {
        tracing::error!("the monitor stopped: {error}");
    }
}

fn platforms(gateway: &Gateway) -> Vec<(Platform, PlatformHealth, bool)> {
    let config = gateway.settings.current();
    let state_of = |platform| {
        let health = gateway.health(platform);
        let heard = health.heard_at.is_some_and(|at| at.elapsed() <= config.monitor.unhealthy_after);
        (platform, health, heard)
    };
    config.served_platforms().into_iter().map(state_of).collect()
}

async fn health(State(gateway): State<Arc<Gateway>>) -> (StatusCode, String) {
    let quiet = platforms(&gateway).into_iter().filter(|(.., heard)| !heard);
    let mut problems: Vec<_> = quiet
        .map(|(platform, health, _)| format!("{platform} has gone quiet: {}", health.describe()))
        .collect();
    match gateway.store.read(|db| db.backlog()) {
        Ok((_, Some(since))) if since.elapsed() > gateway.settings.current().monitor.unhealthy_after => {
            problems.push(format!(
                "the outbox is stuck: a message has waited for {}",
                words::span(since.elapsed())
            ));
        }
        Ok(_) => {}
        Err(error) => problems.push(format!("state.db cannot be read: {error:#}")),
    }
    if problems.is_empty() {
        (StatusCode::OK, "ok\n".into())
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, problems.join("\n") + "\n")
    }
}

async fn metrics(State(gateway): State<Arc<Gateway>>) -> Result<impl IntoResponse, StatusCode> {
    let stored = gateway.store.read(|db| Ok((db.inbox_length()?, db.backlog()?)));
    let (inbox, (outbox, oldest)) = stored.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
    let (counts, mut page) = (METRICS.counts(), Page::default());
    page.single("inputs_total", "Messages, commands and presses accepted", counts.inputs);
    page.single("turns_total", "Turns ended", counts.turns);
    page.single("failed_turns_total", "Turns that failed or were stopped", counts.failed_turns);
    page.single("turn_seconds_total", "Time spent in turns", counts.turn_time.as_secs_f64());
    page.single("sends_total", "Sends, edits and deletions tried", counts.sends);
    page.single("failed_sends_total", "Those that failed", counts.failed_sends);
    page.single("inbox_turns", "Turns running or waiting", inbox);
    page.single("outbox_messages", "Messages not yet delivered", outbox);
    page.single(
        "outbox_age_seconds",
        "The wait of the oldest",
        oldest.map_or(Duration::ZERO, |at| at.elapsed()).as_secs_f64(),
    );
    page.labelled("provider_faults_total", "Provider faults", "reason", counts.faults);
    let heard = platforms(&gateway).into_iter().map(|(platform, _, heard)| (platform.key(), u8::from(heard)));
    page.labelled("platform_up", "Whether the platform was heard from lately", "platform", heard);
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4")], page.0))
}

#[derive(Default)]
struct Page(String);

impl Page {
    fn heading(&mut self, name: &str, help: &str) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        writeln!(self.0, "# HELP baton_{name} {help}.\n# TYPE baton_{name} {kind}").ok();
    }

    fn single(&mut self, name: &str, help: &str, value: impl Display) {
        self.heading(name, help);
        writeln!(self.0, "baton_{name} {value}").ok();
    }

    fn labelled(
        &mut self,
        name: &str,
        help: &str,
        label: &str,
        values: impl IntoIterator<Item = (impl Display, impl Display)>,
    ) {
        self.heading(name, help);
        for (key, value) in values {
            writeln!(self.0, "baton_{name}{{{label}=\"{key}\"}} {value}").ok();
        }
    }
}

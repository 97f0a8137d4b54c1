//! The route that reports how Baton's parts are doing. It reads the record, and contacts none of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use baton_api::markdown::without_markup;
use schemars::JsonSchema;
use serde::Serialize;

use super::Answer;
use crate::config::Config;
use crate::domain::{Platform, Time};
use crate::recovery::{self, ProviderRecord};
use crate::server::Server;
use crate::server::access::Who;
use crate::server::failure::Failure;
use crate::server::openapi::Route;
use crate::session::audience;
use crate::store::snapshot::{self, Snapshot};
use crate::store::{self, Db, LastOutcomes, LenderRow};
use crate::{commands, gateway, secrets, words};

/// An older answer or failure says nothing of how a provider is now.
const LATELY: Duration = Duration::from_hours(24);

#[derive(Serialize, JsonSchema)]
struct Health {
    version: String,
    gateway_running: bool,
    providers: Vec<PartHealth>,
    platforms: Vec<PartHealth>,
    /// Those that lend folders, or did until they went without a word.
    machines: Vec<PartHealth>,
    /// Newest first.
    snapshots: Vec<SnapshotView>,
    /// Markdown: undelivered messages, blocked chats, a failed daily snapshot, and faults kept from members.
    problems: Vec<String>,
}

/// A provider, a platform or a machine.
#[derive(Default, Serialize, JsonSchema)]
struct PartHealth {
    name: String,
    state: PartState,
    /// Plain text.
    detail: String,
    /// When a provider last answered, or a platform or a lost machine was last heard.
    at: Option<i64>,
    /// When a provider's last cooldown ends.
    until: Option<i64>,
    /// What a machine lends.
    #[serde(skip_serializing_if = "Option::is_none")]
    folders: Option<Vec<String>>,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum PartState {
    Ok,
    Warning,
    Down,
    #[default]
    Unknown,
}

#[derive(Serialize, JsonSchema)]
struct SnapshotView {
    /// Its id, which `/snapshot restore` takes.
    name: String,
    at: i64,
    bytes: u64,
    /// Plain text.
    label: Option<String>,
    /// The gateway took it by itself.
    daily: bool,
    /// If not, it holds the settings alone.
    has_database: bool,
}

pub fn routes() -> Vec<Route> {
    let summary = "How providers, platforms, lent machines and snapshots are doing. For the owner";
    vec![Route::get("/v1/health", health, summary).gives::<Health>()]
}

async fn health(State(server): State<Arc<Server>>, Extension(who): Extension<Who>) -> Answer<Health> {
    if !who.person.is_owner() {
        return Err(Failure(StatusCode::FORBIDDEN, "Only the owner can see how the server is doing.".into()));
    }
    let config = server.settings.current();
    Ok(Json(server.store.read_aside(move |db| read(db, &config)).await?))
}

fn read(db: &Db, config: &Config) -> Result<Health> {
    let gateway_running = store::gateway_is_running(&config.paths);
    let platforms =
        config.served_platforms().into_iter().map(|each| platform(db, config, each, gateway_running));
    let problems = [commands::problems(db)?, audience::recently_withheld(db)?].concat();
    Ok(Health {
        version: env!("CARGO_PKG_VERSION").into(),
        gateway_running,
        providers: recovery::provider_records(db, config)?.into_iter().map(provider).collect(),
        platforms: platforms.collect::<Result<_>>()?,
        machines: machines(db)?,
        snapshots: snapshot::list(&config.paths)?.into_iter().map(SnapshotView::from).collect(),
        problems: problems.iter().map(|problem| secrets::mask(problem)).collect(),
    })
}

fn provider(record: ProviderRecord) -> PartHealth {
    let LastOutcomes { answered_at, failed_at } = record.last;
    let is_recent = |at: Time| at.elapsed() < LATELY;
    let failed_at = failed_at.filter(|at| Some(*at) > answered_at && is_recent(*at));
    let answers = failed_at.is_none() && answered_at.is_some_and(is_recent);
    let (state, detail) = match (record.describe_cooldowns(), failed_at, answered_at) {
        // Another of its keys or models may be answering.
        (Some(cooldowns), ..) => {
            (if answers { PartState::Warning } else { PartState::Down }, without_markup(&cooldowns))
        }
        (None, Some(at), _) => (PartState::Warning, format!("its last request failed {}", at.ago())),
        (None, None, Some(at)) => {
            (if answers { PartState::Ok } else { PartState::Unknown }, format!("last answered {}", at.ago()))
        }
        (None, None, None) => (PartState::Unknown, "no recent answer on record".into()),
    };
    PartHealth {
        state,
        detail,
        at: answered_at.map(|at| at.0),
        until: record.cooldowns.iter().map(|cooldown| cooldown.until.on_wall_clock().0).max(),
        name: record.name,
        folders: None,
    }
}

fn platform(db: &Db, config: &Config, platform: Platform, gateway_running: bool) -> Result<PartHealth> {
    let saved = db.platform_health(platform)?;
    // The saved time lags behind the gateway's own.
    let patience = config.monitor.unhealthy_after.saturating_add(gateway::SAVE_EVERY);
    let was_heard = saved.heard_at.map(|at| at.elapsed() <= patience);
    let state = match (was_heard, &saved.trouble) {
        _ if !gateway_running => PartState::Down,
        (Some(true), None) => PartState::Ok,
        (Some(true), Some(_)) => PartState::Warning,
        (None, None) => PartState::Unknown,
        (Some(false), _) | (None, Some(_)) => PartState::Down,
    };
    Ok(PartHealth {
        name: platform.to_string(),
        state,
        detail: if gateway_running { saved.describe() } else { "the gateway is not running".into() },
        at: saved.heard_at.map(|at| at.0),
        ..PartHealth::default()
    })
}

fn machines(db: &Db) -> Result<Vec<PartHealth>> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for lender in db.lenders()? {
        by_name.entry(lender.offer.machine.clone()).or_default().push(lender);
    }
    Ok(by_name.into_iter().map(|(name, lenders)| machine(db, name, &lenders)).collect())
}

/// One machine may have several lenders.
fn machine(db: &Db, name: String, lenders: &[LenderRow]) -> PartHealth {
    let (connected, lost): (Vec<_>, Vec<_>) = lenders.iter().partition(|lender| lender.is_connected(db));
    let is_away = connected.is_empty();
    let shown = if is_away { lost } else { connected };
    let folders: BTreeSet<_> = shown.iter().flat_map(|lender| &lender.offer.folders).collect();
    let heard_at = shown.iter().filter_map(|lender| lender.dropped_at).max().map(|at| at.on_wall_clock());
    let (state, detail) = if is_away {
        let heard = heard_at.map(|at| format!(", last heard {}", at.ago())).unwrap_or_default();
        (PartState::Down, format!("away{heard}"))
    } else {
        (PartState::Ok, format!("lending {}", words::count(folders.len() as u64, "folder")))
    };
    PartHealth {
        name,
        state,
        detail,
        at: heard_at.map(|at| at.0),
        until: None,
        folders: Some(folders.iter().map(|folder| folder.display().to_string()).collect()),
    }
}

impl From<Snapshot> for SnapshotView {
    fn from(snapshot: Snapshot) -> SnapshotView {
        SnapshotView {
            bytes: snapshot.bytes(),
            has_database: snapshot.has_database(),
            name: snapshot.id,
            at: snapshot.about.at.0,
            label: snapshot.about.label,
            daily: snapshot.about.daily,
        }
    }
}

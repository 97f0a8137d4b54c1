//! Checkpoints of a workspace's files.
//!
//! A turn scans its workspace before and after. Only the paths that differ are kept as its
//! checkpoint, which is how a rollback leaves everything else alone.

mod capture;
mod changes;
mod checkpointer;
mod collect;
mod diff;
mod ignores;
mod objects;
mod plan;
mod report;
mod restore;
mod rollback;
mod scan;
mod tree;

use std::path::Path;

use anyhow::Result;

use crate::config::Config;
use crate::domain::{SessionId, TurnId};
use crate::store::Store;
use crate::words;
use checkpointer::Checkpointer;
use rollback::{Order, Rollback};

/// Records the workspace before a turn changes it. If the turn already has a record, that stands.
pub async fn begin(
    store: &Store,
    config: &Config,
    session: &SessionId,
    turn: TurnId,
    cwd: &Path,
    label: &str,
) -> Result<()> {
    if !config.checkpoints.enabled || store.read(|db| db.open_checkpoint_of(turn))?.is_some() {
        return Ok(());
    }
    let (session, cwd, label) = (session.clone(), cwd.to_owned(), words::one_line(label, 60));
    Checkpointer::with(store, config, move |checkpointer| {
        checkpointer.begin(session, turn, &capture::resolve(&cwd), label)
    })
    .await
}

/// Records what the turn changed. Gives a notice in Markdown if something could not be covered.
pub async fn end(store: &Store, config: &Config, turn: TurnId) -> Option<String> {
    let ended = try_to_end(store, config, turn).await;
    ended.unwrap_or_else(|error| Some(format!("This turn's checkpoint is incomplete: {error:#}")))
}

async fn try_to_end(store: &Store, config: &Config, turn: TurnId) -> Result<Option<String>> {
    let Some(open) = store.read(|db| db.open_checkpoint_of(turn))? else { return Ok(None) };
    Checkpointer::with(store, config, |checkpointer| {
        let notice = checkpointer.end(open)?;
        if let Err(error) = checkpointer.collect_garbage() {
            tracing::warn!("cannot remove old checkpoints: {error:#}");
        }
        Ok(notice)
    })
    .await
}

/// What a turn that has ended changed, as a unified diff of bounded size.
pub async fn diff_of(store: &Store, config: &Config, turn: TurnId) -> Result<String> {
    const EVIDENCE_BYTES: usize = 16_000;
    let checkpoints = store.read(|db| db.checkpoints_of(turn))?;
    if checkpoints.is_empty() {
        return Ok(String::new());
    }
    Checkpointer::with(store, config, move |checkpointer| {
        Ok(diff::unified(&checkpointer.objects, &checkpointer.sum(&checkpoints)?.changes, EVIDENCE_BYTES))
    })
    .await
}

/// All of `/rollback`. It must not run beside a turn of the same session.
pub async fn rollback_command(
    store: &Store,
    config: &Config,
    session: &SessionId,
    cwd: &Path,
    argument: &str,
) -> Result<String> {
    let (order, session, cwd) = (Order::parse(argument)?, session.clone(), cwd.to_owned());
    let off = !config.checkpoints.enabled && order == Order::List;
    let run = move |checkpointer| Rollback::new(&checkpointer, session, capture::resolve(&cwd))?.run(order);
    let reply = Checkpointer::with(store, config, run).await?;
    let warning = "Checkpoints are off. Set `enabled = true` under `[checkpoints]` in bot.toml.";
    Ok(if off { format!("{warning}\n\n{reply}") } else { reply })
}

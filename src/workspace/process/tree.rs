//! A command and everything that it starts, on record so that any Baton process can end it.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::process::{Child, Command};
use tokio::task::spawn_blocking;

use super::ExitStatus;
use super::process_scan::{self, Forks};
use crate::domain::{Person, SessionId, Source};
use crate::store::{Process, Store};
use crate::{secrets, words};

/// How many ended commands keep their output.
const KEPT: u32 = 50;
/// How long a kill waits for a database that is locked.
const WRITE_PATIENCE: Duration = Duration::from_secs(1);

/// Dropping it kills whatever of the command is still alive.
pub struct Tree {
    pub id: i64,
    tag: i64,
    forks_before: Option<Forks>,
    store: Store,
    ended: bool,
}

impl Tree {
    /// The record comes first, so no crash can leave a process that nobody knows of.
    pub async fn spawn(
        store: &Store,
        started_for: Option<(&SessionId, &Person)>,
        label: &str,
        mut command: Command,
    ) -> Result<(Tree, Child)> {
        let tag = process_scan::new_tag();
        let label = words::one_line(&secrets::mask(label), 200);
        let session = started_for.map(|(session, _)| session.clone());
        let person = started_for.map_or_else(Person::owner, |(_, person)| person.clone());
        let id = store.write_lazily(move |db| db.add_process(tag, session.as_ref(), &person, &label)).await?;
        let tree = Tree { id, tag, forks_before: Forks::now(), store: store.clone(), ended: false };
        process_scan::mark(&mut command, tag);
        crate::open_files::restore_limit(&mut command);
        let child = command.spawn();
        Ok((
            tree,
            child.with_context(|| format!("Cannot start {}", command.as_std().get_program().display()))?,
        ))
    }

    /// Waits for the first process. Past the limit, kills them all.
    pub async fn wait(&self, child: &mut Child, limit: Duration) -> Result<ExitStatus> {
        if let Ok(status) = tokio::time::timeout(limit, child.wait()).await {
            return Ok(status?.into());
        }
        self.kill().await?;
        Ok(ExitStatus::TimedOut(limit))
    }

    pub async fn kill(&self) -> Result<()> {
        kill(vec![self.tag]).await
    }

    pub async fn is_alive(&self) -> bool {
        let Tree { tag, forks_before, .. } = *self;
        spawn_blocking(move || process_scan::any_alive(tag, forks_before)).await.unwrap_or(true)
    }

    /// For a tree that is no longer alive. Without a status to remember, it leaves no record.
    pub async fn end(mut self, status: Option<ExitStatus>) -> Result<()> {
        self.ended = true;
        let id = self.id;
        let record = self.store.write_lazily(move |db| match status {
            Some(status) => db.end_process(id, &status.to_string()),
            None => db.forget_process(id),
        });
        record.await
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        if self.ended {
            return;
        }
        // At once, so that whoever dropped it can count on the files holding still.
        process_scan::kill(&[self.tag]);
        let (id, store) = (self.id, self.store.clone());
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                // As Baton exits this never runs, and the record that stays keeps its output.
                if store.write_lazily(move |db| db.forget_process(id)).await.is_ok() {
                    std::fs::remove_file(store.paths().output().join(id.to_string())).ok();
                }
            });
        }
    }
}

async fn kill(tags: Vec<i64>) -> Result<()> {
    Ok(spawn_blocking(move || process_scan::kill(&tags)).await?)
}

/// Kills those that have not ended, and says how many they were.
pub async fn stop(store: &Store, mut processes: Vec<Process>, status: &'static str) -> Result<usize> {
    processes.retain(|process| process.status.is_none());
    let count = processes.len();
    if count > 0 {
        // A lender kills its own once it hears that they are recorded as ended.
        kill(
            processes.iter().filter(|process| process.lender.is_none()).map(|process| process.tag).collect(),
        )
        .await?;
        // Another Baton process may be just about to start its command, and records the end itself.
        processes.retain(|process| process.runner == store.me() || !store.is_alive(process.runner));
        store
            .write_lazily(move |db| {
                processes.iter().try_for_each(|process| db.end_process(process.id, status))
            })
            .await?;
    }
    Ok(count)
}

/// Kills the commands of a session that `person` may stop, whichever Baton process started them.
pub async fn stop_session_processes(store: &Store, session: &SessionId, person: &Person) -> Result<usize> {
    let processes = store.read(|db| db.processes_of(session, person))?;
    cancel_reports(store, processes.iter()).await;
    stop(store, processes, "stopped").await
}

pub async fn stop_own(store: &Store) -> Result<()> {
    let mut processes = store.read(|db| db.processes())?;
    processes.retain(|process| process.runner == store.me());
    stop_orphans(store, processes, "stopped when Baton exited").await
}

/// Kills what dead Baton processes left behind.
pub async fn clean_up(store: &Store) -> Result<()> {
    let mut processes = store.read(|db| db.processes())?;
    processes.retain(|process| {
        process.status.is_none() && process.lender.is_none() && !store.is_alive(process.runner)
    });
    stop_orphans(store, processes, "stopped after Baton crashed").await
}

/// A chat is told that its command was cut short. Whoever closes a terminal expects as much.
async fn stop_orphans(store: &Store, processes: Vec<Process>, status: &'static str) -> Result<()> {
    let is_a_terminals = |process: &&Process| {
        let source = process.report.as_ref().map(|report| &report.source);
        matches!(source, Some(Source::Terminal { runner, .. }) if *runner == process.runner)
    };
    cancel_reports(store, processes.iter().filter(is_a_terminals)).await;
    if stop(store, processes, status).await? > 0 {
        prune(store).await?;
    }
    Ok(())
}

/// Comes before a kill, whose end would be reported at once. A failure must not hold up the kill.
async fn cancel_reports(store: &Store, processes: impl Iterator<Item = &Process>) {
    let ids: Vec<_> =
        processes.filter(|process| process.report.is_some()).map(|process| process.id).collect();
    if !ids.is_empty() {
        tokio::time::timeout(WRITE_PATIENCE, store.write_lazily(move |db| db.cancel_reports(&ids)))
            .await
            .ok();
    }
}

/// Kills a session's commands and deletes their output, before the session itself is deleted.
pub async fn forget_session_processes(store: &Store, session: &SessionId) -> Result<()> {
    forget(store, store.read(|db| db.processes_of(session, &Person::owner()))?).await
}

/// Stops these, and removes their records and their output.
pub async fn forget(store: &Store, processes: Vec<Process>) -> Result<()> {
    let ids: Vec<_> = processes.iter().map(|process| process.id).collect();
    cancel_reports(store, processes.iter()).await;
    stop(store, processes, "stopped").await?;
    store.write(move |db| ids.into_iter().try_for_each(|id| db.forget_process(id))).await?;
    prune(store).await
}

/// Forgets old commands, and deletes the output of all that are forgotten.
pub async fn prune(store: &Store) -> Result<()> {
    store.write_lazily(|db| db.prune_processes(KEPT)).await?;
    // Files first: a command's record is older than its file.
    let files: Vec<_> = store.paths().output().read_dir().into_iter().flatten().flatten().collect();
    let known = store.read(|db| db.processes())?;
    for file in files {
        let id = file.file_name().to_str().and_then(|name| name.parse::<i64>().ok());
        if id.is_some_and(|id| known.iter().all(|process| process.id != id)) {
            std::fs::remove_file(file.path()).ok();
        }
    }
    Ok(())
}

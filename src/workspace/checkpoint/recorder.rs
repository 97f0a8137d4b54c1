//! A turn's checkpoint from its first call to its end. A failure to record never fails a call.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::checkpointer::Checkpointer;
use super::command::OpenCommand;
use super::history::History;
use super::{CheckpointRef, Order, diff, listing, report, rollback, sweep};
use crate::domain::TurnId;
use crate::store::{Record, RecordKind};
use crate::sync::wait;
use crate::words;
use crate::workspace::waits::Waits;
use crate::workspace::{Local, MAX_FILE_BYTES, disk, housekeeping};

/// Tells apart the calls of a turn, which overlap when its subagents make them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallId(u64);

impl CallId {
    pub fn new() -> CallId {
        CallId(fastrand::u64(..))
    }
}

#[derive(Clone, Default)]
pub struct Recorder {
    state: Arc<Mutex<State>>,
    pub waits: Waits,
}

#[derive(Default)]
struct State {
    /// Calls that overlap share one record, from the start of the first to the end of the last.
    calls: HashSet<CallId>,
    command: Option<OpenCommand>,
    has_scanned: bool,
    /// Scanning has failed in this turn, and would only fail again.
    gave_up: bool,
    /// For the end of the turn.
    notices: Vec<String>,
}

impl Recorder {
    /// Runs `work` on a thread that may block. It goes on to its end even if the caller gives up,
    /// and whatever is asked next waits for it.
    async fn blocking<T: Send + 'static>(
        &self,
        local: &Local,
        work: impl FnOnce(&Local, &mut State) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (local, mut state) = (local.clone(), self.state.clone().lock_owned().await);
        tokio::task::spawn_blocking(move || work(&local, &mut state)).await?
    }

    pub async fn begin_command(&self, local: &Local, call: CallId) {
        let begin = move |local: &Local, state: &mut State| {
            state.calls.insert(call);
            if state.calls.len() > 1 {
                return Ok(());
            }
            state.settle(local);
            if local.config().checkpoints.enabled && !state.gave_up {
                let is_first = !std::mem::replace(&mut state.has_scanned, true);
                state.command = state.attempt(local, |it, notices| it.begin_command(is_first, notices));
                state.gave_up = state.command.is_none();
            }
            Ok(())
        };
        self.blocking(local, begin).await.ok();
    }

    pub async fn end_command(&self, local: &Local, call: CallId) {
        let end = move |local: &Local, state: &mut State| {
            if state.calls.remove(&call) && state.calls.is_empty() {
                state.settle(local);
            }
            Ok(())
        };
        self.blocking(local, end).await.ok();
    }

    /// Writes only if the file still holds `old`. A question may have been open since it was read, or a
    /// subagent at work.
    pub async fn write(
        &self,
        local: &Local,
        path: PathBuf,
        old: Option<Vec<u8>>,
        bytes: Vec<u8>,
    ) -> Result<()> {
        let write = move |local: &Local, state: &mut State| {
            ensure!(disk::read(&path, MAX_FILE_BYTES).ok() == old, "It changed meanwhile. Read it again.");
            if state.calls.is_empty() {
                state.settle(local);
            }
            let enabled = local.config().checkpoints.enabled;
            let open = enabled.then(|| state.attempt(local, |it, _| it.begin_write(&path, &bytes))).flatten();
            let written = disk::write(&path, &bytes);
            if let Some(open) = open {
                state.attempt(local, |it, _| it.end_write(open, written.is_ok()));
            }
            Ok(written?)
        };
        self.blocking(local, write).await
    }

    /// Gives a notice in Markdown if something could not be covered.
    pub async fn end_turn(&self, local: &Local) -> Option<String> {
        let is_used = !self.state.lock().await.notices.is_empty()
            || local.store.read(|db| db.records_of(local.turn)).is_ok_and(|records| !records.is_empty());
        if !is_used {
            return None;
        }
        let end = |local: &Local, state: &mut State| {
            state.calls.clear();
            state.settle(local);
            if let Err(error) = tidy(local, state.gave_up) {
                tracing::warn!("cannot tidy checkpoints: {error:#}");
            }
            Ok(std::mem::take(&mut state.notices))
        };
        let notices = report::distinct(self.blocking(local, end).await.ok()?);
        (!notices.is_empty()).then(|| words::paragraphs(notices))
    }

    /// What a turn changed, as a unified diff of bounded size.
    pub async fn diff_of(&self, local: &Local, turn: TurnId) -> Result<String> {
        const EVIDENCE_BYTES: usize = 16_000;
        let mut records = local.store.read(|db| db.records_of(turn))?;
        records.retain(|record| record.kind != RecordKind::Doubtful);
        if records.is_empty() {
            return Ok(String::new());
        }
        let show = move |local: &Local, _: &mut State| {
            let checkpointer = Checkpointer::open(local)?;
            Ok(diff::unified(&checkpointer.objects, &checkpointer.sum(&records)?, EVIDENCE_BYTES))
        };
        self.blocking(local, show).await
    }

    /// All of `/rollback` and `/diff`. Gives the reply, in Markdown.
    pub async fn carry_out(&self, local: &Local, order: Order) -> Result<String> {
        let run = move |local: &Local, _: &mut State| {
            let checkpointer = Checkpointer::open(local)?;
            let history = || History::load(&checkpointer);
            match order {
                Order::List => listing::list(&history()?),
                Order::Diff(number) => listing::diff(&history()?, number),
                Order::DiffOfLastTurn => listing::diff_of_last_turn(&history()?),
                Order::DiffOfSession => listing::diff_of_session(&history()?),
                Order::Undo { number, force } => {
                    rollback::undo(&checkpointer, CheckpointRef::Number(number), force)
                }
                Order::UndoById { id, force } => rollback::undo(&checkpointer, CheckpointRef::Id(id), force),
            }
        };
        let reply = self.blocking(local, run).await?;
        let warns = !local.config().checkpoints.enabled && !order.is_undo();
        Ok(if warns { format!("{}\n\n{reply}", report::OFF) } else { reply })
    }
}

impl State {
    /// Ends what the turn has open, be it from this process or from one that died.
    fn settle(&mut self, local: &Local) {
        if let Some(open) = self.command.take() {
            let id = open.record.id;
            let waits = local.recorder.waits.all();
            if self.attempt(local, |it, notices| it.end_command(open, &waits, notices)).is_none() {
                self.gave_up = true;
                wait(local.store.write_lazily(move |db| db.forget_record(id))).ok();
            }
            return;
        }
        let records = local.store.read(|db| db.records_of(local.turn)).unwrap_or_default();
        for record in records.into_iter().filter(|record| record.ended.is_none()) {
            let (id, is_command) = (record.id, record.after.is_none());
            let settle = |it: &Checkpointer, notices: &mut Vec<String>| match record.kind {
                RecordKind::Command => it.end_abandoned(record, notices),
                RecordKind::Write => it.close(record),
                _ => rollback::resume(it).map(|reply| notices.extend(reply)),
            };
            if self.attempt(local, settle).is_none() && is_command {
                wait(local.store.write_lazily(move |db| db.forget_record(id))).ok();
            }
        }
    }

    /// After a failure the disk gets its room back, and both the person and a later rollback are told.
    fn attempt<T>(
        &mut self,
        local: &Local,
        work: impl FnOnce(&Checkpointer, &mut Vec<String>) -> Result<T>,
    ) -> Option<T> {
        let error = match Checkpointer::open(local).and_then(|it| work(&it, &mut self.notices)) {
            Ok(done) => return Some(done),
            Err(error) => error,
        };
        let notice = format!(
            "A checkpoint could not be taken, so /rollback cannot undo all of this turn: {}",
            words::escape(&format!("{error:#}"))
        );
        let note = |it: Checkpointer| {
            it.close(Record { notice: Some(notice.clone()), ..it.new_record(RecordKind::Command)? })
        };
        let freed = sweep::give_room_back(&local.store, Duration::MAX);
        if let Err(error) = freed.and(Checkpointer::open(local).and_then(note)) {
            tracing::warn!("cannot clean up after a checkpoint that failed: {error:#}");
        }
        self.notices.push(notice);
        None
    }
}

fn tidy(local: &Local, has_failed: bool) -> Result<()> {
    fold_if_unchanged(local)?;
    // At the time of the failure, another session may have had the store open.
    if has_failed {
        sweep::give_room_back(&local.store, Duration::MAX).map(drop)
    } else {
        housekeeping::tidy_if_due(&local.store, &local.config()).map(drop)
    }
}

/// A turn whose changes cancel out, as with a scratch file, keeps one record that says so.
fn fold_if_unchanged(local: &Local) -> Result<()> {
    let records = local.store.read(|db| db.records_of(local.turn))?;
    if records.len() < 2 || records.iter().any(|it| it.notice.is_some()) {
        return Ok(());
    }
    let checkpointer = Checkpointer::open(local)?;
    if !checkpointer.sum(&records)?.is_empty() {
        return Ok(());
    }
    let folded = Record { ended: records[0].ended, ..checkpointer.new_record(RecordKind::Unchanged)? };
    wait(local.store.write_lazily(move |db| {
        db.forget_checkpoint(folded.turn)?;
        db.save_record(&folded).map(drop)
    }))
}

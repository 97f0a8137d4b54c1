//! One row of the inbox, from its claim to its end.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use baton_api::TurnOutcome;
use futures_util::FutureExt;
use tokio::sync::watch;

use super::finish::{self, Completed, MAX_ATTEMPTS, SetAside};
use super::search::TurnSearcher;
use super::{ChatTurn, Mode, Runner, process_end, speech};
use crate::agent::Agent;
use crate::budget::TurnMeter;
use crate::commands::{self, InTurn};
use crate::domain::{Attached, Source, Time, UserMessage, Work};
use crate::log::{Stopped, TurnLog};
use crate::metrics::METRICS;
use crate::session::approvals::Approvals;
use crate::session::attachments::Gathered;
use crate::session::audience::TurnAudience;
use crate::session::{self, access, attachments};
use crate::store::{StopKind, Turn};
use crate::tools::{Role, Scope};
use crate::trace::ms;
use crate::workspace::lending::Lent;
use crate::workspace::{Local, Workspace, process};
use crate::{goal, words};

const LENDER_AFTER_A_STOP: Duration = Duration::from_secs(2);

pub async fn run(runner: &Runner, turn: Turn, changes: watch::Receiver<()>) -> Result<()> {
    let (store, began) = (&runner.store, Instant::now());
    let log = Arc::new(TurnLog::new(store.clone(), turn));
    let turn = &log.turn;
    let queued_ms = turn.queued_at.map(|at| ms(Time::now().since(at)));
    tracing::debug!(attempt = turn.attempts, queued_ms, "turn claimed");
    if let (Mode::Gateway(chats), Source::Chat { chat, input, .. }) = (&runner.mode, &turn.request.source) {
        chats
            .send(ChatTurn {
                id: turn.id,
                chat: chat.clone(),
                input: input.clone(),
                progress: log.progress(),
                began,
            })
            .ok();
    }
    // Once begun, these are finished before the process leaves, and whatever stop comes.
    let must_finish = matches!(&turn.request.work, Work::Command { line } if commands::acts_on_files(line));
    let _step = if must_finish { Some(runner.services.steps.read().await) } else { None };
    let meter = Arc::new(TurnMeter::new(log.clone(), runner.services.settings.clone()));
    let scope = scope(runner, &log, &meter, changes.clone());
    let workspace = scope.as_ref().ok().map(|scope| scope.workspace.clone());
    let mut stop = None;
    let outcome = tokio::select! {
        biased;
        kind = stopped(runner, turn, changes.clone()), if !must_finish || turn.is_stopped() => {
            stop = Some(kind);
            Err(Stopped.into())
        }
        outcome = without_panics(Box::pin(work(runner, &log, &meter, scope, changes.clone()))) => outcome,
        refusal = meter.refused() => Err(refusal.into()),
        error = log.keep_flushing(changes.clone()) => Err(error),
    };
    if stop == Some(StopKind::Stop) {
        // `/stop` has done this too, but a process may have been starting just then.
        commands::stop_processes(store, &turn.session, &turn.request.person).await;
    }
    if turn.request.source.webhook().is_some() {
        // Nothing that a stranger's text has started may outlive its turn.
        commands::stop_processes(store, &turn.session, &turn.request.person).await;
    }
    let config = runner.services.settings.current();
    let notice = match workspace {
        // A stop does not wait to learn that the folder's machine is asleep. That completes the checkpoint by itself.
        Some(workspace) if stop.is_some() && workspace.folder().here().is_none() => {
            tokio::time::timeout(LENDER_AFTER_A_STOP, workspace.end_turn()).await.ok().flatten()
        }
        Some(workspace) => workspace.end_turn().await,
        None => None,
    };
    let outcome = Box::pin(finish::finish(&log, config, outcome, notice)).await?;
    runner.stops.remove(&turn.id);

    let failed = !matches!(outcome, TurnOutcome::Done | TurnOutcome::NotDone);
    tracing::info!(origin = %turn.request.source.label(), ?outcome, failed, ms = ms(began.elapsed()), "turn ended");
    METRICS.turn_ended(failed, began.elapsed());
    Ok(())
}

/// The rarer kinds of work are boxed, or each turn would be as large as the largest.
async fn work(
    runner: &Runner,
    log: &Arc<TurnLog>,
    meter: &TurnMeter,
    scope: Result<Scope>,
    changes: watch::Receiver<()>,
) -> Result<Completed> {
    let turn = &log.turn;
    if turn.logged {
        process::clean_up(&log.store).await?;
    }
    let audience = TurnAudience { log, settings: &runner.services.settings };
    let agent = Agent::new(&runner.services, log, meter, &audience, scope?, changes);
    ensure!(turn.attempts <= MAX_ATTEMPTS, SetAside);
    if turn.logged {
        Box::pin(agent.pick_up_crashed_calls()).await?;
    }
    Ok(match &turn.request.work {
        Work::Message { text, attachments, files, .. } => {
            if !turn.logged
                && let Some(attached) = Attached::new(&turn.request.source, attachments, files)
            {
                Box::pin(log_with_attachments(&agent, text, &attached)).await?;
            }
            Completed::Answer(agent.answer().await?)
        }
        Work::Command { line } => match Box::pin(commands::run_in_turn(&agent, line)).await? {
            InTurn::AnswerAgain => Completed::Answer(agent.answer().await?),
            InTurn::Change(change) => Completed::Command(change),
        },
        Work::ProcessEnded => {
            if !turn.logged {
                process_end::report(&agent).await?;
            }
            Completed::Answer(agent.answer().await?)
        }
        Work::Goal => Completed::Round(Box::pin(goal::iterate(&agent)).await?),
        Work::Note { text } => Completed::Note(text.clone()),
        Work::Speech { text } => Completed::Speech(Box::pin(speech::record(&agent, text)).await?),
    })
}

async fn log_with_attachments(agent: &Agent<'_>, written: &str, attached: &Attached) -> Result<()> {
    let Gathered { text, images, transcripts } = attachments::gather(agent, written, attached).await?;
    let names = attached
        .attachments
        .iter()
        .map(|attachment| format!("\n📎 {}", words::one_line(&attachment.name, 100)));
    let heard = transcripts.iter().map(|heard| format!("\n🎤 {heard}"));
    let written = Some(format!("{written}{}", heard.chain(names).collect::<String>()).trim().to_owned());
    let message = UserMessage { written, ..agent.turn().request.message(text) };
    let config = agent.scope().config;
    agent
        .log
        .write(move |db, turn| {
            let images = db.keep_images(&turn.session, &images)?;
            session::log_message(db, &config, turn, UserMessage { images, ..message.clone() })
        })
        .await
}

fn scope(
    runner: &Runner,
    log: &Arc<TurnLog>,
    meter: &Arc<TurnMeter>,
    changes: watch::Receiver<()>,
) -> Result<Scope> {
    let (settings, Turn { session, request, .. }) = (&runner.services.settings, &log.turn);
    let config = settings.current();
    let (folder, shared, served) = log.store.read(|db| {
        let folder = access::folder_of(&config, &request.person, &db.session(session)?);
        Ok((folder, db.is_shared(session)?, access::is_still_served(db, &config, request)?))
    })?;
    ensure!(served, "{} no longer has access to Baton.", words::escape(&request.person.0));
    let approver = Arc::new(Approvals {
        log: log.clone(),
        settings: settings.clone(),
        changes,
        leaving: runner.leaving.clone(),
        asking: Default::default(),
    });
    let local = Local {
        settings: settings.clone(),
        store: log.store.clone(),
        session: session.clone(),
        turn: log.turn.id,
        recorder: Default::default(),
        notices: Default::default(),
        person: request.person.clone(),
        folder: folder.here().map_or_else(|| config.workspace(), Into::into),
        approver: approver.clone(),
        loan: None,
    };
    let workspace: Arc<dyn Workspace> = match folder.here() {
        Some(_) => Arc::new(local),
        None => Arc::new(Lent::new(local, folder, request.source.remote().and_then(|remote| remote.lender))),
    };
    Ok(Scope {
        workspace,
        config,
        store: log.store.clone(),
        session: session.clone(),
        person: request.person.clone(),
        source: request.source.clone(),
        private: !shared && !matches!(request.source, Source::Job { private: false, .. }),
        role: Role::Worker,
        is_subagent: false,
        live: Default::default(),
        approver,
        searcher: Arc::new(TurnSearcher {
            log: log.clone(),
            settings: settings.clone(),
            recovery: runner.services.recovery.clone(),
            meter: meter.clone(),
        }),
    })
}

/// Returns once the turn is stopped or taken over, or its session is deleted.
async fn stopped(runner: &Runner, turn: &Turn, mut changes: watch::Receiver<()>) -> StopKind {
    loop {
        let stored = runner.store.read(|db| db.stop_kind(turn.id)).ok().flatten();
        if let Some(kind) = stored.or_else(|| runner.stops.get(&turn.id).map(|kind| *kind)) {
            return kind;
        }
        if changes.changed().await.is_err() {
            return StopKind::Interrupt;
        }
    }
}

async fn without_panics<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = AssertUnwindSafe(work).catch_unwind().await;
    outcome.unwrap_or_else(|_| {
        Err(anyhow!("A bug in Baton ended this turn. The log says where; please report it."))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_becomes_the_turns_error() {
        let outcome: Result<()> = without_panics(async { panic!("on purpose") }).await;
        assert!(outcome.unwrap_err().to_string().contains("A bug in Baton"));
    }
}

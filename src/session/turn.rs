//! One row of the inbox, from its claim to its end.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, anyhow, bail};
use baton_api::Event;
use futures_util::FutureExt;
use tokio::sync::watch;

use super::approvals::Approvals;
use super::ending::{self, Ending, Finish};
use super::live::Live;
use super::{App, attachments, commands, goal};
use crate::agent::{self, Agent, Said};
use crate::domain::{Body, Image, Source, Work};
use crate::recovery::Task;
use crate::store::{Db, Turn};
use crate::tools::{Role, Scope};
use crate::words;
use crate::workspace::{checkpoint, process};

const MAX_ATTEMPTS: u32 = 3;

#[derive(Debug, thiserror::Error)]
#[error("Stopped.")]
pub struct Stopped;

/// Takes the front row. A plain message enters the log in the same transaction.
pub fn claim(db: &Db, front: &Turn) -> Result<Option<Turn>> {
    let Some(turn) = db.claim(front.id, front.runner)? else { return Ok(None) };
    if turn.logged {
        agent::close_open_calls(db, &turn.session, &turn.request.source.label(), "Baton was restarted")?;
    } else if let Work::Message { text, attachments, files } = &turn.request.work
        && attachments.is_empty()
        && files.is_empty()
    {
        log_message(db, &turn, text, &[])?;
    }
    // What was found, not what was just logged: the turn tells a fresh start from a resumed one by it.
    Ok(Some(turn))
}

pub fn log_message(db: &Db, turn: &Turn, text: &str, images: &[Image]) -> Result<()> {
    let (session, request) = (&turn.session, &turn.request);
    let (person, speaker, images) =
        (request.person.clone(), request.source.speaker(), db.keep_images(session, images)?);
    db.append(
        session,
        &request.source.label(),
        Body::User { person, speaker, text: text.into(), images, steers: false },
    )?;
    db.title_if_untitled(session, &words::one_line(text, 48))?;
    db.mark_logged(turn.id)
}

pub async fn run(app: &App, turn: Turn, changes: watch::Receiver<()>) -> Result<()> {
    let started = std::time::Instant::now();
    let live = Arc::new(Live::begin(app, &turn));
    let checkpointed = AtomicBool::new(turn.logged);
    let emit = |event| live.emit(event);
    let work = async {
        let agent = Agent {
            recovery: &app.recovery,
            toolbox: &app.toolbox,
            scope: scope(app, &turn)?,
            turn: &turn,
            task: if matches!(turn.request.source, Source::Job { .. }) { Task::Cron } else { Task::Chat },
            patient: !turn.request.source.is_one_shot_of(app.store.me()),
            emit: &emit,
            changes: changes.clone(),
            checkpointed: &checkpointed,
        };
        work(app, &agent, &live).await
    };
    let outcome = tokio::select! {
        biased;
        () = stopped(app, &turn, changes.clone()) => Err(Stopped.into()),
        outcome = without_panics(work) => outcome,
        never = live.share_drafts(changes.clone()) => match never {},
    };
    if outcome.as_ref().is_err_and(anyhow::Error::is::<Stopped>) && checkpointed.load(Ordering::Relaxed) {
        // `/stop` has done this too, but a job may have been starting just then.
        commands::kill_jobs(app, &turn.session).await;
    }
    if checkpointed.load(Ordering::Relaxed) {
        end_checkpoint(app, &turn, &live).await;
    }
    let ending = ending::conclude(app, &turn, outcome, live.remarks()).await?;
    let failed = matches!(ending, Ending::Failed { .. });
    tracing::info!(origin = %turn.request.source.label(), failed, ms = started.elapsed().as_millis() as u64, "turn ended");
    app.metrics.turn_ended(failed, started.elapsed());
    live.end(ending);
    Ok(())
}

async fn work(app: &App, agent: &Agent<'_>, live: &Live) -> Result<Finish> {
    let turn = agent.turn;
    if turn.logged {
        process::clean_up(&app.store).await?;
    }
    if turn.attempts > MAX_ATTEMPTS {
        return Err(SetAside.into());
    }
    match &turn.request.work {
        Work::Message { text, attachments, files } => {
            if !turn.logged && attachments.len() + files.len() > 0 {
                let (text, images) = attachments::gather(app, agent, text, attachments, files).await?;
                let turn = turn.clone();
                app.store.write_lazily_retrying(move |db| log_message(db, &turn, &text, &images)).await?;
            }
            reply(agent).await
        }
        Work::Command { line } => commands::run_in_turn(app, agent, line).await,
        Work::Goal => goal::iterate(app, agent, live).await,
        Work::Note { text } => {
            let (session, origin, text) = (turn.session.clone(), turn.request.source.label(), text.clone());
            Ok(Box::new(move |db| {
                db.title_if_untitled(&session, &words::one_line(&text, 48))?;
                db.append_aside(&session, &origin, Body::Note { text: text.clone() }).map(|()| Ending::Silent)
            }))
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("Baton was cut short {MAX_ATTEMPTS} times while working on this message, so it has been set aside.")]
pub struct SetAside;

/// Answers the message at the end of the log.
pub async fn reply(agent: &Agent<'_>) -> Result<Finish> {
    let said = agent.answer().await?;
    remark_on(&said, agent);
    let (session, origin) = (agent.turn.session.clone(), agent.turn.request.source.label());
    Ok(Box::new(move |db| {
        said.record(db, &session, &origin)?;
        Ok(Ending::Reply(said.completion.answer.text.clone()))
    }))
}

pub fn remark_on(said: &Said, agent: &Agent<'_>) {
    if said.completion.fell_back {
        (agent.emit)(Event::notice(format!("Answered by {}.", words::code(&said.completion.model))));
    }
    if said.completion.cut_short {
        (agent.emit)(Event::notice(
            "The reply reached the output limit. Say \"continue\", or raise `model.max_tokens`.",
        ));
    }
}

fn scope(app: &App, turn: &Turn) -> Result<Scope> {
    let (config, request) = (app.config(), &turn.request);
    let (session, shared) =
        app.store.read(|db| Ok((db.session(&turn.session)?, db.is_shared(&turn.session)?)))?;
    if !app.store.read(|db| super::access::is_still_served(db, &config, request))? {
        bail!("{} no longer has access to Baton.", words::escape(&request.person.0));
    }
    Ok(Scope {
        cwd: session.cwd.unwrap_or_else(|| config.workspace()),
        config,
        store: app.store.clone(),
        session: session.id,
        person: request.person.clone(),
        source: request.source.clone(),
        private: !shared && !matches!(request.source, Source::Job { private: false, .. }),
        role: Role::Worker,
        approver: Arc::new(Approvals { app: app.clone(), turn: turn.clone() }),
    })
}

/// Returns once the turn is stopped, or its session is deleted.
async fn stopped(app: &App, turn: &Turn, mut changes: watch::Receiver<()>) {
    while !app.store.read(|db| db.is_stopped(turn.id)).unwrap_or(false) {
        if changes.changed().await.is_err() {
            return;
        }
    }
}

pub async fn end_checkpoint(app: &App, turn: &Turn, live: &Live) {
    match checkpoint::end(&app.store, &app.config(), turn.id).await {
        Ok(None) => {}
        Ok(Some(skipped)) => live.emit(Event::notice(skipped)),
        Err(error) => live.emit(Event::notice(format!("This turn's checkpoint is incomplete: {error:#}"))),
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

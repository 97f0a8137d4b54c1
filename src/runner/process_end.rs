//! Waking the model, and telling the person, when background processes have ended.

use std::ops::ControlFlow;

use anyhow::{Result, ensure};
use baton_api::Event;

use crate::agent::Agent;
use crate::domain::{Body, SessionId};
use crate::log::Stopped;
use crate::store::{Db, Process, Turn};
use crate::{secrets, session, words};

/// A model that is woken may start another process, so without a bound it could go on for ever.
const MAX_WAKES_IN_A_ROW: usize = 10;
/// The last lines of output that the model gets unasked.
const TAIL_BYTES: usize = 2000;

/// Logs the message that wakes the model. The same transaction makes sure that it is not sent twice.
pub async fn report(agent: &Agent<'_>) -> Result<()> {
    let Turn { session, request, .. } = agent.turn();
    let ended = agent.log.store.read(|db| db.unreported_processes(session, &request.person))?;
    ensure!(!ended.is_empty(), Stopped);
    let mut parts = Vec::new();
    for process in &ended {
        let output = agent.scope().workspace.output(process.id, None).await.unwrap_or_default();
        parts.push(for_the_model(process, &output));
    }
    let text = words::paragraphs(parts);
    let wakes = agent.log.store.read(|db| wakes_in_a_row(db, session))? < MAX_WAKES_IN_A_ROW;
    let config = agent.scope().config;
    let record = move |db: &Db, turn: &Turn| {
        db.cancel_reports(&ended.iter().map(|process| process.id).collect::<Vec<_>>())?;
        for process in &ended {
            db.append_to(turn, Body::shown(Event::notice(for_the_person(process))))?;
        }
        if wakes {
            let next = "Go on with the work that waited for this, if any, and tell the user the outcome.";
            session::log_message(
                db,
                &config,
                turn,
                turn.request.message(format!("[Note from Baton]\n{text}\n\n{next}")),
            )
        } else {
            db.append_to(turn, Body::Note { text: text.clone() })
        }
    };
    agent.log.write(record).await?;
    ensure!(
        wakes,
        "The model was not woken, since that has happened {MAX_WAKES_IN_A_ROW} times in a row. Say \"continue\" to continue."
    );
    Ok(())
}

fn for_the_model(Process { id, command, outcome, status, .. }: &Process, output: &str) -> String {
    let output = secrets::mask(output.trim_end());
    let tail = &output[output.ceil_char_boundary(output.len().saturating_sub(TAIL_BYTES))..];
    let printed = match tail {
        "" => "It printed nothing.".into(),
        _ if tail.len() < output.len() => {
            format!("The end of its output, of which jobs has more:\n{}", words::fenced("", tail))
        }
        _ => format!("Its output:\n{}", words::fenced("", tail)),
    };
    let rest = if status.is_none() { "\nSomething that it started is still running." } else { "" };
    format!("Job {id} has ended ({}): {command}\n{printed}{rest}", outcome.as_deref().unwrap_or_default())
}

fn for_the_person(Process { command, outcome, .. }: &Process) -> String {
    let command = words::code(&words::one_line(command, 80));
    format!("A background command has ended ({}): {command}", outcome.as_deref().unwrap_or_default())
}

/// Since a person last wrote.
fn wakes_in_a_row(db: &Db, session: &SessionId) -> Result<usize> {
    let mut count = 0;
    db.walk_back(session, |entry| match entry.body {
        Body::User(message) if !message.internal => ControlFlow::Break(()),
        Body::User(message) => {
            count += usize::from(message.wakes);
            ControlFlow::Continue(())
        }
        _ => ControlFlow::Continue(()),
    })?;
    Ok(count)
}

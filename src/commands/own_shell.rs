//! `!command`: the owner's own shell command, typed in a terminal.

use anyhow::Result;
use baton_api::Event;

use super::Caller;
use crate::agent::Agent;
use crate::domain::{Body, Work};
use crate::misuse::misuse;
use crate::session::queue::{self, Queued};
use crate::store::Db;
use crate::workspace::Finished;
use crate::{secrets, words};

/// It marks the line in the inbox, where every slash command starts with a slash.
pub const MARK: char = '!';
const NAME: &str = "shell";

pub fn queue_shell(db: &Db, caller: &Caller, script: &str) -> Result<Queued> {
    if !caller.person.is_owner() {
        return Err(misuse!("Only the owner can run a command with {MARK}."));
    } else if script.trim().is_empty() {
        return Err(misuse!("Write a command after the {MARK}, as in `{MARK}git status`."));
    }
    queue::check_size(&caller.config, script.len())?;
    let line = format!("{MARK}{script}");
    queue::add(db, &caller.config, &caller.session, &caller.request(Work::Command { line }))
}

/// Tells the model what happened, and gives the same for the person.
pub async fn run(agent: &Agent<'_>, script: &str) -> Result<String> {
    // A terminal that closes lets it finish, as it does a tool.
    let _step = agent.services.steps.read().await;
    let (workspace, shown) = (agent.scope().workspace, secrets::mask(script));
    agent.log.emit(Event::Tool {
        id: NAME.into(),
        name: NAME.into(),
        summary: words::one_line(&shown, 100),
        detail: None,
        parent: None,
    });
    let run = |live| async move { workspace.run_typed(script, &live).await };
    let Finished { status, output, .. } = agent.with_live_output(NAME, run).await?;
    let ok = status.succeeded();
    agent.log.emit(Event::ToolDone {
        id: NAME.into(),
        name: NAME.into(),
        ok,
        diff: None,
        output: String::new(),
    });

    let printed = match output.trim_end() {
        "" => "It printed nothing.".into(),
        output => words::fenced("", output),
    };
    let text = format!("The user ran {} themselves ({status}).\n{printed}", words::code(&shown));
    agent.log.append(Body::Note { text }).await?;
    Ok(if ok { printed } else { format!("{printed}\n\nIt failed: {status}.") })
}

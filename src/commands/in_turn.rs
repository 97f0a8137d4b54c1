//! The commands that wait their turn in the inbox.

use anyhow::{Result, bail, ensure};
use baton_api::Event;
use baton_api::commands::{self as table, Command, Line};

use super::{history, own_shell};
use crate::agent::Agent;
use crate::domain::{Body, Folder};
use crate::session::TurnEnd;
use crate::store::{Db, Turn, snapshot};
use crate::workspace::Order;
use crate::{goal, words};

pub enum InTurn {
    /// The history now ends where the model is to continue.
    AnswerAgain,
    Change(Change),
}

/// What a command does in the transaction that ends its turn.
pub enum Change {
    Undo,
    Reset,
    Cd(Folder),
    /// It is done already, and this is its result.
    Done(String),
}

pub async fn run_in_turn(agent: &Agent<'_>, line: &str) -> Result<InTurn> {
    if let Some(script) = line.strip_prefix(own_shell::MARK) {
        only_once(agent).await?;
        return Ok(InTurn::Change(Change::Done(own_shell::run(agent, script).await?)));
    }
    let Line::Command(spec, argument) = table::parse(line) else {
        bail!("This version of Baton has no such command.")
    };
    let scope = agent.scope();
    Ok(InTurn::Change(match spec.command {
        Command::Retry => {
            if !agent.turn().logged {
                agent.log.write(history::rewind_for_retry).await?;
            }
            return Ok(InTurn::AnswerAgain);
        }
        Command::Undo => Change::Undo,
        Command::Reset => Change::Reset,
        Command::Cd => Change::Cd(scope.workspace.find_folder(argument).await?),
        Command::Compress => Change::Done(history::compress(agent, spec, argument).await?),
        Command::Rollback => Change::Done(scope.workspace.checkpoints(Order::of_rollback(argument)?).await?),
        Command::Diff => Change::Done(scope.workspace.checkpoints(Order::of_diff(argument)?).await?),
        Command::Snapshot => {
            only_once(agent).await?;
            let text = snapshot::snapshot_command(&scope.store, &scope.config.paths, argument).await?;
            // A restore may have put other settings back. `Settings::follow` reports broken ones.
            agent.services.settings.reload().ok();
            Change::Done(text)
        }
        _ => bail!("/{} does not wait in line.", spec.name),
    }))
}

pub fn apply(db: &Db, turn: &Turn, change: &Change) -> Result<TurnEnd> {
    let text = match change {
        Change::Undo => history::undo(db, turn)?,
        Change::Reset => {
            db.append_to(turn, Body::Reset)?;
            "The model starts afresh. The transcript is kept, and /undo brings it back.".into()
        }
        Change::Cd(folder) => {
            db.set_cwd(&turn.session, folder)?;
            // It was set for other files.
            if let Some(waiting) = db.goal(&turn.session)?.filter(goal::is_waiting) {
                goal::pause(db, &turn.session, waiting, "the session moved to another folder")?;
            }
            format!("The working directory is now {}.", words::code(&folder.to_string()))
        }
        Change::Done(text) => text.clone(),
    };
    Ok(TurnEnd::done(vec![Body::shown(Event::CommandResult { text, input: None })]))
}

pub fn is_retry(line: &str) -> bool {
    table::command_in(line) == Some(Command::Retry)
}

/// A terminal that closes lets these finish, as it does a tool.
pub fn acts_on_files(line: &str) -> bool {
    matches!(table::command_in(line), Some(Command::Rollback | Command::Snapshot))
}

/// For commands that act outside the database, where doing it again would not be the same.
async fn only_once(agent: &Agent<'_>) -> Result<()> {
    ensure!(
        !agent.turn().logged,
        "Baton was restarted during this command. Check what it did before you repeat it."
    );
    agent.log.write_durably(|db, turn| db.mark_logged(turn.id)).await
}

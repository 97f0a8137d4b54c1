//! What each slash command does. Most are answered in the transaction that accepts them, so they
//! never wait behind a turn; those that rewrite a session take their place in its inbox.

mod approvals;
mod goals;
mod history;
mod memory;
mod models;
mod people;
mod sessions;
mod status;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use baton_api::commands::{self as table, Command, Line, Spec, TABLE};
use baton_api::{Button, Choice};

pub use memory::search_results;

use super::ending::{Ending, Finish};
use super::{App, access, lookup, reload};
use crate::agent::Agent;
use crate::config::Config;
use crate::domain::{Address, Person, SessionId, Source};
use crate::misuse::misuse;
use crate::store::{Db, Session};
use crate::workspace::{checkpoint, process};
use crate::{cron, provider, words};

/// Who gave a command, and where.
pub struct Caller<'a> {
    pub app: &'a App,
    pub config: &'a Config,
    pub person: Person,
    pub source: Source,
    pub session: SessionId,
    /// The terminal's folder.
    pub cwd: Option<&'a Path>,
}

#[derive(Debug, Default)]
pub struct Answer {
    /// Markdown.
    pub text: String,
    pub buttons: Vec<Button>,
    /// The session that the caller is on from now on.
    pub switched_to: Option<SessionId>,
    /// It queued work, whose outcome is the real answer.
    pub starts_work: bool,
    /// To be done after the commit.
    pub kill_jobs_of: Option<SessionId>,
}

impl<T: Into<String>> From<T> for Answer {
    fn from(text: T) -> Answer {
        Answer { text: text.into(), ..Answer::default() }
    }
}

impl Caller<'_> {
    /// The current session, if the caller may change it.
    fn managed(&self, db: &Db) -> Result<Session> {
        let session = db.session(&self.session)?;
        if !access::may_manage(&self.person, &session) {
            return Err(misuse!(
                "Only the person who brought this session here can do that. /new starts one for the group."
            ));
        }
        Ok(session)
    }

    fn working_directory(&self, db: &Db) -> Result<PathBuf> {
        Ok(db.session(&self.session)?.cwd.unwrap_or_else(|| self.config.workspace()))
    }

    /// Whether nobody else can read the answer.
    fn in_private(&self) -> bool {
        self.source.group().is_none()
    }
}

/// `None` means that the command has to wait its turn in the inbox.
pub fn run_now(db: &Db, caller: &Caller, spec: &Spec, argument: &str) -> Result<Option<Answer>> {
    if spec.owner_only && !caller.person.is_owner() {
        return Err(misuse!("Only the owner can use /{}.", spec.name));
    }
    if spec.needs_argument() && argument.is_empty() {
        return Err(usage(spec.command));
    }
    // Ignoring the 3 of `/undo 3` would change the history in a way that was not asked for.
    if matches!(spec.command, Command::Undo | Command::Retry | Command::Reset) && !argument.is_empty() {
        return Err(misuse!("Send /{} with nothing after it. {}.", spec.name, spec.about));
    }
    Ok(Some(match spec.command {
        Command::New => sessions::new(db, caller, argument)?,
        Command::Resume | Command::Sessions if argument.is_empty() => sessions::list(db, caller)?,
        Command::Resume | Command::Sessions => sessions::resume(db, caller, argument)?,
        Command::Title => sessions::title(db, caller, argument)?,
        Command::Fork => sessions::fork(db, caller, argument)?,
        Command::Mirror => sessions::mirror(db, caller, argument)?,
        Command::Stop => goals::stop(db, caller)?,
        Command::Goal => goals::goal(db, caller, argument)?,
        Command::Subgoal => goals::subgoal(db, caller, argument)?,
        Command::Status => status::status(db, caller)?,
        Command::Usage => status::usage(db, caller)?,
        Command::Help | Command::Ask => status::help(caller),
        Command::Search => memory::search(db, caller, argument)?,
        Command::Memory => memory::notes(db, caller, argument)?,
        Command::Model => models::model(db, caller, argument)?,
        Command::Handoff => models::handoff(db, caller, argument)?,
        Command::Approve => approvals::answer(db, caller, argument, true)?,
        Command::Deny => approvals::answer(db, caller, argument, false)?,
        Command::Pair => people::misplaced_code(db, argument)?,
        Command::Open => people::open(db, caller, argument)?,
        Command::Cron => cron::command(
            db,
            caller.config,
            &caller.person,
            &caller.source,
            &caller.working_directory(db)?,
            argument,
        )?
        .into(),
        Command::Cd if argument.is_empty() => format!(
            "The working directory is {}.",
            words::code(&caller.working_directory(db)?.to_string_lossy())
        )
        .into(),
        Command::Snapshot if !caller.in_private() => {
            return Err(misuse!("Use /snapshot in a direct chat or the terminal."));
        }
        Command::Cd | Command::Rollback | Command::Snapshot => return Ok(None),
        Command::Reset | Command::Undo | Command::Compress => return caller.managed(db).map(|_| None),
        Command::Retry => return Ok(None),
    }))
}

pub async fn run_in_turn(app: &App, agent: &Agent<'_>, line: &str) -> Result<Finish> {
    let Line::Command(spec, argument) = table::parse(line) else {
        bail!("This version of Baton has no such command.")
    };
    let scope = &agent.scope;
    let text = match spec.command {
        Command::Retry => return history::retry(app, agent).await,
        Command::Undo => return Ok(history::undo(agent.turn)),
        Command::Reset => return Ok(history::reset(agent.turn)),
        Command::Cd => return history::cd(scope, argument),
        Command::Compress => history::compress(agent, argument).await?,
        Command::Rollback => {
            only_once(app, agent).await?;
            checkpoint::rollback_command(&scope.store, &scope.config, &scope.session, &scope.cwd, argument)
                .await?
        }
        Command::Snapshot => {
            only_once(app, agent).await?;
            let text =
                crate::store::snapshot::snapshot_command(&scope.store, &scope.config.paths, argument).await?;
            // A restore may have put other settings back. Broken ones are reported by `reload::follow`.
            reload::apply(app).ok();
            text
        }
        _ => bail!("/{} does not wait in line.", spec.name),
    };
    Ok(Box::new(move |_| Ok(Ending::Notice(text.clone()))))
}

/// For commands that act outside the database, where doing it again would not be the same.
async fn only_once(app: &App, agent: &Agent<'_>) -> Result<()> {
    anyhow::ensure!(
        !agent.turn.logged,
        "Baton was restarted during this command. Check what it did before you repeat it."
    );
    let turn = agent.turn.id;
    app.store.write_retrying(move |db| db.mark_logged(turn)).await
}

pub fn is_retry(line: &str) -> bool {
    matches!(table::parse(line), Line::Command(spec, _) if spec.command == Command::Retry)
}

pub async fn kill_jobs(app: &App, session: &SessionId) {
    if let Err(error) = process::stop_session_processes(&app.store, session).await {
        tracing::error!(%session, "cannot stop background jobs: {error:#}");
    }
}

/// The command that an unknown word is one slip away from. Short words are more likely folders.
pub fn slip_for(word: &str) -> Option<&'static str> {
    let is_near = |name: &&str| {
        (4..=32).contains(&word.len()) && strsim::damerau_levenshtein(&word.to_lowercase(), name) == 1
    };
    TABLE.iter().map(|spec| spec.name).find(is_near)
}

fn usage(command: Command) -> anyhow::Error {
    let spec = TABLE.iter().find(|spec| spec.command == command);
    misuse!(
        "{}",
        spec.map(|spec| format!("Usage: `/{} {}`. {}.", spec.name, spec.argument, spec.about))
            .unwrap_or_default()
    )
}

/// `on`, `off`, or nothing.
fn switch(argument: &str, command: Command) -> Result<Option<bool>> {
    match argument.to_lowercase().as_str() {
        "" => Ok(None),
        "on" => Ok(Some(true)),
        "off" => Ok(Some(false)),
        _ => Err(usage(command)),
    }
}

/// Only the person typing sees these, even in a group.
pub fn complete(
    db: &Db,
    config: &Config,
    person: &Person,
    group: Option<&Address>,
    command: &str,
    typed: &str,
) -> Result<Vec<Choice>> {
    let same = |value: String| Choice { label: value.clone(), value };
    let choices: Vec<Choice> = match table::find(command).map(|spec| spec.command) {
        Some(Command::Resume | Command::Sessions) => {
            let choice = |session: &Session| Choice {
                value: session.handle().into(),
                label: format!("{} ({}, {})", session.label(), session.origin, session.updated_at.ago()),
            };
            lookup::within_reach(db, person, group, 500)?.iter().map(choice).collect()
        }
        Some(Command::Model) => provider::known_models(config).into_iter().map(same).collect(),
        Some(Command::Handoff) => provider::known_models(config)
            .into_iter()
            .chain(["telegram".into(), "discord".into()])
            .map(same)
            .collect(),
        _ => Vec::new(),
    };
    let typed = typed.trim().to_lowercase();
    let fits = |choice: &Choice| {
        choice.value.to_lowercase().contains(&typed) || choice.label.to_lowercase().starts_with(&typed)
    };
    Ok(choices.into_iter().filter(fits).take(25).collect())
}

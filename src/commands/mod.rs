//! What each slash command does. A command runs in one of three places:
//!
//! - one that only reads is a *report*, and runs outside any write;
//! - one that rewrites a session takes its place in the inbox, as a turn;
//! - the rest run in the transaction that accepts them, and so never wait behind a turn.

mod approvals;
mod budget;
mod caller;
mod chat_settings;
mod complete;
mod folder;
mod goals;
mod grants;
mod help;
mod history;
mod in_turn;
mod memory;
mod models;
mod own_shell;
mod people;
mod sessions;
mod sharing;
mod status;
mod stop;
mod threads;
mod timezone;
mod web;

use anyhow::{Result, bail};
use baton_api::Event;
use baton_api::commands::{self as table, Command, Line, Spec, TABLE};

pub use caller::{Caller, CommandResult, FollowUp, may_use};
pub use complete::complete;
pub use in_turn::{Change, InTurn, acts_on_files, apply, is_retry, run_in_turn};
pub use memory::search_results;
pub use own_shell::queue_shell;
pub use status::problems;
pub use stop::{interrupt, is_stop, stop_processes, stop_without_writing};
pub use threads::enter_thread;

use crate::domain::{Body, Work};
use crate::misuse::misuse;
use crate::session::queue::{self, Content, Queued};
use crate::store::Db;
use crate::{cron, words};

pub enum Taken {
    Answered(CommandResult),
    Queued(Queued),
}

/// Runs a command or queues a message. Reports are left to [`report`].
pub fn take(db: &Db, caller: &Caller, mut content: Content) -> Result<Taken> {
    content.check_size(&caller.config)?;
    match table::parse(&content.text) {
        Line::Command(spec, argument) if spec.command == Command::Ask => {
            if argument.is_empty() && content.quote.is_none() && content.attachments.is_empty() {
                return Err(usage(Command::Ask));
            }
            content.text = argument.to_owned();
        }
        Line::Command(spec, argument) => return command(db, caller, spec, argument, &content),
        Line::Unknown(word) => {
            if let Some(meant) = slip_for(word) {
                return Err(misuse!(
                    "There is no /{word}. Did you mean /{meant}? To send it as a message, start with /ask."
                ));
            }
        }
        Line::Message => {}
    }
    queue::add(db, &caller.config, &caller.session, &caller.request(content.into_message()?))
        .map(Taken::Queued)
}

/// The words for the model, if `text` is a message and no other command.
pub fn as_message(text: &str) -> Option<&str> {
    match table::parse(text) {
        Line::Command(spec, argument) => (spec.command == Command::Ask).then_some(argument),
        Line::Unknown(word) => slip_for(word).is_none().then_some(text),
        Line::Message => Some(text),
    }
}

/// Whether a text has a use for the forwards and files that are sent with it.
pub fn takes_material(text: &str) -> bool {
    let Line::Command(spec, argument) = table::parse(text) else { return true };
    let (verb, _) = words::first_word(argument);
    match spec.command {
        Command::Ask => true,
        Command::Goal => goals::sets_goal(argument),
        Command::Subgoal => !matches!(&*verb, "" | "list" | "remove" | "clear"),
        Command::Cron => matches!(&*verb, "add" | "create"),
        _ => false,
    }
}

fn command(db: &Db, caller: &Caller, spec: &Spec, argument: &str, content: &Content) -> Result<Taken> {
    check(caller, spec, argument)?;
    let line = format!("/{} {argument}", spec.name);
    let request = caller.request(Work::Command { line: line.clone() });
    let Some(result) = run_now(db, caller, spec.command, argument, content)? else {
        return queue::add(db, &caller.config, &caller.session, &request).map(Taken::Queued);
    };
    if concerns_the_session(spec.command) && !result.unlogged && db.find_session(&caller.session)?.is_some() {
        let answer = Event::CommandResult { text: result.text.clone(), input: request.message("").input };
        for event in [request.as_event(line.trim_end()), answer] {
            db.append(&caller.session, &caller.source.label(), Body::shown(event))?;
        }
    }
    Ok(Taken::Answered(result))
}

/// These go into the log, for everyone who follows the session. The others concern only their sender.
fn concerns_the_session(command: Command) -> bool {
    use Command::*;
    matches!(command, Title | Mirror | Unshare | Stop | Goal | Subgoal | Model | Handoff | Approve | Deny)
}

fn check(caller: &Caller, spec: &Spec, argument: &str) -> Result<()> {
    if !caller.may_use(spec) {
        return Err(misuse!("Only the owner can use /{}.", spec.name));
    }
    if spec.needs_argument() && argument.is_empty() {
        return Err(usage(spec.command));
    }
    // Ignoring the 3 of `/undo 3` would change the history in a way that was not asked for.
    if matches!(spec.command, Command::Undo | Command::Retry) && !argument.is_empty() {
        return Err(misuse!("Send /{} with nothing after it. {}.", spec.name, spec.about));
    }
    Ok(())
}

/// `None` means that the command has to wait its turn in the inbox.
fn run_now(
    db: &Db,
    caller: &Caller,
    command: Command,
    argument: &str,
    content: &Content,
) -> Result<Option<CommandResult>> {
    Ok(Some(match command {
        Command::Reset if sessions::names_another(db, caller, argument)? => {
            sessions::new(db, caller, argument)?
        }
        Command::New => sessions::new(db, caller, argument)?,
        Command::Resume | Command::Sessions => sessions::resume(db, caller, argument)?,
        Command::Title => sessions::title(db, caller, argument)?,
        Command::Fork => sessions::fork(db, caller, argument)?,
        Command::Mirror => sessions::mirror(db, caller, argument)?,
        Command::Unshare => sharing::unshare(db, caller, argument)?,
        Command::Stop => stop::stop(db, caller)?,
        Command::Goal => goals::goal(db, caller, argument, content)?,
        Command::Subgoal => goals::subgoal(db, caller, argument, content)?,
        Command::Memory => memory::notes(db, caller, argument)?,
        Command::Model => models::model(db, caller, argument)?,
        Command::Handoff => models::handoff(db, caller, argument)?,
        Command::Approve => approvals::approve(db, caller, argument)?,
        Command::Deny => approvals::deny(db, caller, argument)?,
        Command::Approvals => grants::approvals(db, caller, argument)?,
        Command::Pair => people::misplaced_code(db, argument)?,
        Command::Web => web::web(db, caller, argument)?,
        Command::Open => people::open(db, caller, argument)?,
        Command::Listen => chat_settings::listen(db, caller, argument)?,
        Command::Voice => chat_settings::voice(db, caller, argument)?,
        Command::Thread => threads::thread(db, caller, argument)?,
        Command::Budget => budget::budget(db, caller, argument)?,
        Command::Cron => scheduled_jobs(db, caller, argument, content)?,
        Command::Timezone => timezone::timezone(db, caller, argument)?,
        Command::Cd if argument.is_empty() => folder::show(db, caller)?.into(),
        Command::Snapshot if !caller.in_private() => {
            return Err(misuse!("Use /snapshot in a direct chat or the terminal."));
        }
        Command::Retry => return budget::retry_held(db, caller),
        Command::Cd | Command::Rollback | Command::Diff | Command::Snapshot => return Ok(None),
        Command::Reset | Command::Undo | Command::Compress => return caller.managed(db).map(|_| None),
        Command::Status
        | Command::Usage
        | Command::Help
        | Command::Start
        | Command::Search
        | Command::Soul
        | Command::Ask => {
            bail!("That command changes nothing.")
        }
    }))
}

fn scheduled_jobs(db: &Db, caller: &Caller, argument: &str, content: &Content) -> Result<CommandResult> {
    let (cwd, quote) = (caller.working_directory(db)?, content.quoted());
    let text =
        cron::command(db, &caller.config, &caller.person, &caller.source, &cwd, argument, quote.as_deref())?;
    let left_out =
        if content.attachments.is_empty() { "" } else { "A job takes no attachment, so that was left out." };
    Ok(words::paragraphs([&*text, left_out]).into())
}

type Report = fn(&Db, &Caller, &str) -> Result<CommandResult>;

fn as_report(text: &str) -> Option<(Report, &'static Spec, &str)> {
    let Line::Command(spec, argument) = table::parse(text) else { return None };
    let report: Report = match spec.command {
        Command::Status => |db, caller, _| status::status(db, caller),
        Command::Usage => |db, caller, _| budget::spending(db, caller),
        Command::Help => |_, caller, _| Ok(help::help(caller)),
        Command::Start => |_, caller, _| Ok(help::welcome(caller)),
        Command::Search => memory::search,
        Command::Soul => |_, caller, argument| memory::soul(caller, argument),
        Command::Resume | Command::Sessions if argument.is_empty() => {
            |db, caller, _| sessions::list(db, caller)
        }
        _ => return None,
    };
    Some((report, spec, argument))
}

pub fn is_report(text: &str) -> bool {
    as_report(text).is_some()
}

pub fn report(db: &Db, caller: &Caller, line: &str) -> Result<CommandResult> {
    let Some((report, spec, argument)) = as_report(line) else {
        bail!("This version of Baton has no such command.")
    };
    queue::check_size(&caller.config, line.len())?;
    check(caller, spec, argument)?;
    report(db, caller, argument)
}

/// The command that an unknown word is one slip away from. Short words are more likely folders, and so
/// is `/host`, which is near an alias.
fn slip_for(word: &str) -> Option<&'static str> {
    let is_near = |name: &&str| {
        (4..=32).contains(&word.len()) && strsim::damerau_levenshtein(&word.to_lowercase(), name) == 1
    };
    TABLE.iter().filter(|spec| !spec.is_alias()).map(|spec| spec.name).find(is_near)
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

//! Values to offer for a command's argument.

use anyhow::Result;
use baton_api::Choice;
use baton_api::commands::{self as table, Command};

use crate::config::Config;
use crate::domain::{Address, Person, Platform};
use crate::provider;
use crate::session::lookup;
use crate::store::{Db, Session};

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
        Some(command @ (Command::Resume | Command::Sessions | Command::Thread | Command::Unshare)) => {
            let choice = |session: &Session| Choice {
                value: session.handle().into(),
                label: format!(
                    "{}{} ({}, {})",
                    session.label(),
                    session.mark(),
                    session.origin,
                    session.updated_at.ago()
                ),
            };
            let mut sessions = lookup::within_reach(db, person, group, 500)?;
            if command == Command::Unshare {
                sessions.retain(|session| session.shared && session.owner == *person);
            }
            sessions.iter().map(choice).collect()
        }
        Some(Command::Model) => provider::known_models(config).into_iter().map(same).collect(),
        Some(Command::Handoff) => provider::known_models(config)
            .into_iter()
            .chain(Platform::all().map(|platform| platform.key().into()))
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

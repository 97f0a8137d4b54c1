//! `baton snapshot`. It loads neither the settings nor the database up front, since it fixes both.

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::Result;
use baton_api::markdown::without_markup;
use clap::Subcommand;

use super::{say, show};
use crate::config::Paths;
use crate::store::snapshot::snapshot_offline;

#[derive(Subcommand)]
pub enum Action {
    /// List the snapshots, newest first (the default)
    List,
    /// Save the settings and a consistent copy of the database
    Create { label: Vec<String> },
    /// Go back to a snapshot, or rebuild a damaged state.db from it
    Restore {
        /// May be left out when state.db is damaged, to take the newest
        #[arg(value_name = "ID_OR_LABEL")]
        name: Vec<String>,
    },
    /// Delete all but the newest N, counting daily ones apart
    Prune {
        #[arg(value_name = "N")]
        keep: usize,
    },
}

pub async fn run(paths: &Paths, action: Option<Action>) -> Result<ExitCode> {
    let argument = match action.unwrap_or(Action::List) {
        Action::List => "list".into(),
        Action::Create { label } => format!("create {}", label.join(" ")),
        Action::Restore { name } => format!("restore {}", name.join(" ")),
        Action::Prune { keep } => format!("prune {keep}"),
    };
    let answer = snapshot_offline(paths, &argument).await?;
    if std::io::stdout().is_terminal() {
        show(&answer)
    } else {
        say(&without_markup(&answer))
    }
    Ok(ExitCode::SUCCESS)
}

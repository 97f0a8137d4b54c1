//! `baton mcp`.

use std::process::ExitCode;

use anyhow::{Result, bail};

use crate::config::Paths;

#[derive(clap::Subcommand)]
pub enum Action {}

pub async fn run(_: &Paths, _: Action) -> Result<ExitCode> {
    bail!("This command is not built yet.")
}

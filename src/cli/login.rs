//! `baton login`.

use std::process::ExitCode;

use anyhow::{Result, bail};

use crate::config::Paths;

#[derive(clap::Args)]
pub struct Arguments {}

pub async fn run(_: &Paths, _: Arguments) -> Result<ExitCode> {
    bail!("This command is not built yet.")
}

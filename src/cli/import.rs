//! `baton import`: moving in from another agent.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Subcommand;

use super::{say, wrap};
use crate::config::{Config, Paths, expand_home};
use crate::import::{Hermes, Report};
use crate::misuse::misuse;
use crate::store;

#[derive(Subcommand)]
pub enum Source {
    /// Sessions, memories, settings and jobs from a Hermes Agent home, which is left as it is
    Hermes {
        /// By default $HERMES_HOME, or ~/.hermes
        #[arg(value_name = "FOLDER")]
        dir: Option<PathBuf>,
        /// Say what would be imported, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

pub async fn run(paths: &Paths, Source::Hermes { dir, dry_run }: Source) -> Result<ExitCode> {
    let named =
        dir.or_else(|| std::env::var_os("HERMES_HOME").filter(|home| !home.is_empty()).map(Into::into));
    let folder = std::path::absolute(expand_home(&named.unwrap_or("~/.hermes".into())))?;
    if folder.canonicalize().is_ok_and(|folder| paths.home.canonicalize().is_ok_and(|home| home == folder)) {
        return Err(misuse!("{} is Baton's own state folder. The two need a folder each.", folder.display()));
    }
    Config::load(paths)?;
    let hermes = Hermes::open(&folder)?;
    let report = if dry_run { rehearse(&hermes, paths).await? } else { hermes.import(paths).await? };
    print(&report, &folder, dry_run);
    Ok(ExitCode::SUCCESS)
}

/// The real import, into a copy of the state folder, so that the two cannot differ.
async fn rehearse(hermes: &Hermes, paths: &Paths) -> Result<Report> {
    let folder = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
    let copy = Paths { home: folder.path().into(), config: folder.path().join("bot.toml") };
    for (from, to) in
        [(&paths.config, &copy.config), (&paths.env_file(), &copy.env_file()), (&paths.soul(), &copy.soul())]
    {
        if from.exists() {
            std::fs::copy(from, to).with_context(|| format!("Cannot copy {}", from.display()))?;
        }
    }
    if paths.database().exists() {
        store::copy_database(&paths.database(), &copy.database())?;
    }
    hermes.import(&copy).await
}

fn print(report: &Report, folder: &Path, dry_run: bool) {
    let list = |heading: &str, lines: &[String]| {
        if !lines.is_empty() {
            say(heading);
            lines.iter().for_each(|line| wrap::item("  - ", line));
        }
    };
    if report.added.is_empty() {
        say(&format!("There is nothing new in {}.", folder.display()));
    }
    let verb = if dry_run { "Would import" } else { "Imported" };
    list(&format!("{verb} from {}:", folder.display()), &report.added);
    list("\nLeft out:", &report.left_out);
    list("\nTo do:", &report.to_do);
    if dry_run {
        say("\nNothing was changed. Leave out --dry-run to import.");
    } else if !report.added.is_empty() {
        say("\n`baton sessions list` shows your sessions, and `baton doctor` checks the rest.");
    }
}

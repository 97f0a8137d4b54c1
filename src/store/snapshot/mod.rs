//! Snapshots of Baton's own settings and database: `/snapshot` and `baton snapshot`.

pub mod daily;
mod rebuild;
mod settings;
mod snapshot_dir;

use anyhow::{Context, Result};

use crate::config::Paths;
use crate::misuse::misuse;
use crate::store::{self, Restored, Store};
use crate::sync::wait;
use crate::words;

pub(super) use snapshot_dir::SnapshotDir;
pub use snapshot_dir::{Snapshot, list};

const BEFORE_RESTORE: &str = "before-restore";
const LONGEST_LABEL: usize = 80;
const LISTED: usize = 30;

/// All of `/snapshot`, as Markdown.
pub async fn snapshot_command(store: &Store, paths: &Paths, argument: &str) -> Result<String> {
    run(Some(store.clone()), paths, argument).await
}

/// The same for a process that has not opened the database, which may be damaged.
pub async fn snapshot_offline(paths: &Paths, argument: &str) -> Result<String> {
    run(None, paths, argument).await
}

async fn run(store: Option<Store>, paths: &Paths, argument: &str) -> Result<String> {
    let (verb, rest) = words::first_word(argument);
    let (paths, rest) = (paths.clone(), words::one_line(rest.trim_matches(['"', '\'']), LONGEST_LABEL + 1));
    let work = move || {
        let command = Command { snapshot_dir: SnapshotDir::open(&paths)?, paths, store };
        match (verb.as_str(), rest.as_str()) {
            ("" | "list", "") => command.list(),
            ("create", label) => command.create(label),
            ("restore", name) => command.restore(name),
            ("prune", keep) => command.prune(keep),
            _ => Err(misuse!("That is not something to do with snapshots. {}", command.usage())),
        }
    };
    tokio::task::spawn_blocking(work).await?
}

struct Command {
    snapshot_dir: SnapshotDir,
    paths: Paths,
    store: Option<Store>,
}

impl Command {
    fn store(&self) -> Result<Store> {
        if let Some(store) = &self.store {
            return Ok(store.clone());
        }
        store::upgrade::upgrade_with(&self.snapshot_dir, &self.paths)?;
        Store::open(&self.paths)
    }

    fn usage(&self) -> String {
        let name = if self.store.is_some() { "/snapshot" } else { "baton snapshot" };
        format!(
            "`{name} create [label]` takes one, `{name} restore ID_OR_LABEL` goes back to one, and \
             `{name} prune N` keeps only the newest N."
        )
    }

    fn list(&self) -> Result<String> {
        let snapshots = self.snapshot_dir.list()?;
        if snapshots.is_empty() {
            return Ok(format!("No snapshots yet. {}", self.usage()));
        }
        let line = |snapshot: &Snapshot| {
            let partial = if snapshot.has_database() { "" } else { ", settings only" };
            format!("- {}, {}{partial}", snapshot.title(), snapshot.about.at.ago())
        };
        let mut lines: Vec<_> = snapshots.iter().take(LISTED).map(line).collect();
        if snapshots.len() > LISTED {
            lines.push(format!("- and {} older", snapshots.len() - LISTED));
        }
        Ok(format!("Snapshots, newest first:\n\n{}\n\n{}", lines.join("\n"), self.usage()))
    }

    fn create(&self, label: &str) -> Result<String> {
        if label.chars().count() > LONGEST_LABEL || label.contains(char::is_control) {
            return Err(misuse!("A label is plain text of at most {LONGEST_LABEL} characters."));
        }
        let _exists = self.store()?;
        let snapshot =
            self.snapshot_dir.create(Some(label.to_owned()).filter(|label| !label.is_empty()), true)?;
        Ok(format!("Saved snapshot {}.", snapshot.title()))
    }

    fn prune(&self, keep: &str) -> Result<String> {
        let keep = keep.parse().map_err(|_| misuse!("Say how many to keep, as in `/snapshot prune 5`."))?;
        // Counted apart, so that daily ones never push out those that a person took.
        let snapshots = self.snapshot_dir.list()?;
        let (daily, others): (Vec<_>, Vec<_>) = snapshots.iter().partition(|snapshot| snapshot.about.daily);
        let old: Vec<_> = daily.iter().skip(keep).chain(others.iter().skip(keep)).collect();
        old.iter().try_for_each(|snapshot| self.snapshot_dir.remove(snapshot))?;
        let (removed, kept) = (words::count(old.len() as u64, "snapshot"), others.len().min(keep));
        Ok(match daily.len().min(keep) {
            0 => format!("Removed {removed} and kept {kept}."),
            daily => format!("Removed {removed} and kept {kept}, and {daily} daily."),
        })
    }

    fn restore(&self, name: &str) -> Result<String> {
        let rebuilding = self.store.is_none() && !store::is_sound(&self.paths.database())?;
        let snapshot = self.chosen(name, rebuilding)?;
        let copy = snapshot.has_database().then(|| self.snapshot_dir.working_copy(&snapshot)).transpose()?;
        let (safety, mut lines) = match &copy {
            None if rebuilding => {
                return Err(misuse!("Snapshot {} holds no database. Restore another.", snapshot.title()));
            }
            Some((_, copy)) if rebuilding => {
                rebuild::check_nothing_runs(&self.paths)?;
                let safety = self.snapshot_dir.create(Some(BEFORE_RESTORE.into()), false)?;
                let lines = rebuild::rebuild(&self.paths, copy, &safety.id)?;
                (safety, lines)
            }
            _ => {
                let store = self.store()?;
                let safety = self.snapshot_dir.create(Some(BEFORE_RESTORE.into()), true)?;
                let restored = copy.as_ref().map(|(_, copy)| merge(&store, copy)).transpose()?;
                (safety, restored.as_ref().map(describe).unwrap_or_default())
            }
        };
        let settings = settings::restore(&self.paths, &snapshot, &self.snapshot_dir.list()?);
        lines.push(settings.context("The database is restored, but the settings are not")?.into());
        lines.extend(settings::restore_soul(&self.paths, &snapshot)?.map(String::from));
        let (title, lines) = (snapshot.title(), lines.join("\n- "));
        Ok(format!(
            "Restored snapshot {title}.\n\n- {lines}\n\nWhat it replaced is in snapshot {}.",
            safety.title()
        ))
    }

    /// With a damaged database there is no need to ask which: the newest loses least.
    fn chosen(&self, name: &str, rebuilding: bool) -> Result<Snapshot> {
        if !name.is_empty() {
            return self.snapshot_dir.find(name);
        }
        match self.snapshot_dir.list()?.into_iter().find(Snapshot::has_database) {
            Some(newest) if rebuilding => Ok(newest),
            Some(newest) => {
                Err(misuse!("Name a snapshot by its id or label. The newest is {}.", newest.title()))
            }
            None if rebuilding && self.paths.database().exists() => Err(misuse!(
                "There are no snapshots to rebuild from. To start afresh, move {} and the files whose names \
                 begin the same way to another folder.",
                self.paths.database().display()
            )),
            None => Err(misuse!("There are no snapshots yet. {}", self.usage())),
        }
    }
}

fn merge(store: &Store, copy: &Paths) -> Result<Restored> {
    wait(store.restore_from(Store::open_copy(copy)?))
}

fn describe(restored: &Restored) -> Vec<String> {
    let counts = [
        (restored.moved, "session", "Put back to that point"),
        (restored.revived, "deleted session", "Brought back"),
        (restored.busy, "busy session", "To be put back when the running turn ends"),
        (restored.paused_goals, "goal", "Paused until `/goal resume`"),
        (restored.jobs_put_back, "job", "Put back"),
        (restored.jobs_removed, "newer job", "Removed"),
    ];
    let counts = counts.into_iter().filter(|(number, ..)| *number > 0);
    let lines = counts.map(|(number, noun, what)| format!("{what}: {}.", words::count(number, noun)));
    lines.chain(["Newer sessions are kept.".into()]).collect()
}

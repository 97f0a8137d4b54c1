//! The snapshots on disk: a folder each, named by the time, which appears whole or not at all.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use chrono::{Local, TimeDelta};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::config::{Paths, write_private};
use crate::domain::Time;
use crate::misuse::misuse;
use crate::{store, words};

const ABOUT: &str = "about.json";
const SCRATCH: &str = ".scratch-";

pub struct Snapshot {
    pub id: String,
    pub about: About,
    /// A snapshot is laid out as a state folder is.
    pub paths: Paths,
}

#[derive(Serialize, Deserialize)]
pub struct About {
    pub at: Time,
    pub label: Option<String>,
    /// The gateway took it, and may remove it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub daily: bool,
}

impl Snapshot {
    pub fn title(&self) -> String {
        let label = self.about.label.iter().map(|label| format!(" ({})", words::escape(label)));
        label.fold(words::code(&self.id), |title, label| title + &label)
    }

    pub fn bytes(&self) -> u64 {
        let files = fs::read_dir(&self.paths.home).into_iter().flatten().flatten();
        files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
    }

    /// A snapshot taken beside a damaged database holds the settings alone.
    pub fn has_database(&self) -> bool {
        self.paths.database().metadata().is_ok_and(|file| file.len() > 0)
    }
}

/// One process at a time has it open.
pub struct SnapshotDir {
    folder: PathBuf,
    live: Paths,
    _lock: File,
}

impl SnapshotDir {
    pub fn open(live: &Paths) -> Result<SnapshotDir> {
        live.create_home()?;
        let folder = live.snapshots();
        let lock = fs::create_dir_all(&folder)
            .and_then(|()| File::create(folder.join(".lock")))
            .and_then(|lock| lock.lock().map(|()| lock))
            .with_context(|| format!("Cannot open {}", folder.display()))?;
        for entry in fs::read_dir(&folder)?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(SCRATCH) {
                fs::remove_dir_all(entry.path()).ok();
            }
        }
        Ok(SnapshotDir { folder, live: live.clone(), _lock: lock })
    }

    /// Newest first.
    pub fn list(&self) -> Result<Vec<Snapshot>> {
        list(&self.live)
    }

    /// By id, or else the newest with that label.
    pub fn find(&self, name: &str) -> Result<Snapshot> {
        let mut snapshots = self.list()?;
        let folded = Some(name.to_lowercase());
        let by_label = |snapshot: &Snapshot| snapshot.about.label.as_deref().map(str::to_lowercase) == folded;
        let by_id = snapshots.iter().position(|snapshot| snapshot.id == name);
        if let Some(index) = by_id.or_else(|| snapshots.iter().position(by_label)) {
            return Ok(snapshots.swap_remove(index));
        }
        let names = snapshots.iter().flat_map(|snapshot| snapshot.about.label.iter().chain([&snapshot.id]));
        let hint = match words::nearest(name, names.map(String::as_str)) {
            Some(nearest) => format!("Did you mean {}?", words::code(nearest)),
            None => "`/snapshot` or `baton snapshot` lists them.".into(),
        };
        Err(misuse!("There is no snapshot {}. {hint}", words::code(&words::clip(name, 80))))
    }

    pub fn create(&self, label: Option<String>, with_database: bool) -> Result<Snapshot> {
        self.save(label, with_database, false)
    }

    pub fn create_daily(&self) -> Result<Snapshot> {
        self.save(Some("daily".into()), true, true)
    }

    fn save(&self, label: Option<String>, with_database: bool, daily: bool) -> Result<Snapshot> {
        let scratch = self.scratch()?;
        let draft = paths_in(scratch.path());
        if with_database {
            store::copy_database(&self.live.database(), &draft.database())?;
        }
        copy_if_present(&self.live.config, &draft.config)?;
        copy_if_present(&self.live.env_file(), &draft.env_file())?;
        if self.live.checked_soul().is_ok_and(|soul| soul.is_file()) {
            copy_if_present(&self.live.soul(), &draft.soul())?;
        }
        let about = About { at: Time::now(), label, daily };
        write_private(&draft.home.join(ABOUT), &serde_json::to_vec(&about)?)?;

        let id = self.free_id();
        let home = self.folder.join(&id);
        fs::rename(scratch.path(), &home)?;
        File::open(&self.folder)?.sync_all()?;
        Ok(Snapshot { id, about, paths: paths_in(&home) })
    }

    /// The local time, or the next second that no snapshot has taken.
    fn free_id(&self) -> String {
        let mut time = Local::now();
        loop {
            let id = time.format("%Y%m%d_%H%M%S").to_string();
            if !self.folder.join(&id).exists() {
                return id;
            }
            time += TimeDelta::seconds(1);
        }
    }

    pub fn remove(&self, snapshot: &Snapshot) -> Result<()> {
        let scratch = self.scratch()?;
        fs::rename(&snapshot.paths.home, scratch.path().join("pruned"))?;
        Ok(scratch.close()?)
    }

    /// A copy of a snapshot's database to work on, since opening one may migrate it.
    pub fn working_copy(&self, snapshot: &Snapshot) -> Result<(TempDir, Paths)> {
        let scratch = self.scratch()?;
        let copy = paths_in(scratch.path());
        fs::copy(snapshot.paths.database(), copy.database()).context("Cannot copy the snapshot")?;
        if !store::is_sound(&copy.database())? {
            return Err(misuse!("Snapshot {} is damaged itself. Restore another.", snapshot.title()));
        }
        Ok((scratch, copy))
    }

    fn scratch(&self) -> Result<TempDir> {
        let made = tempfile::Builder::new().prefix(SCRATCH).tempdir_in(&self.folder);
        made.with_context(|| format!("Cannot write in {}", self.folder.display()))
    }
}

/// Newest first. It takes no lock, and so does not wait for a snapshot that is being taken.
pub fn list(live: &Paths) -> Result<Vec<Snapshot>> {
    let read = |entry: fs::DirEntry| {
        let about = serde_json::from_slice(&fs::read(entry.path().join(ABOUT)).ok()?).ok()?;
        let id = entry.file_name().into_string().ok().filter(|id| !id.starts_with('.'))?;
        Some(Snapshot { id, about, paths: paths_in(&entry.path()) })
    };
    let entries = match fs::read_dir(live.snapshots()) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut snapshots: Vec<_> = entries.flatten().filter_map(read).collect();
    snapshots.sort_by(|a, b| (b.about.at, &b.id).cmp(&(a.about.at, &a.id)));
    Ok(snapshots)
}

fn paths_in(folder: &Path) -> Paths {
    Paths { home: folder.to_owned(), config: folder.join("bot.toml") }
}

pub fn copy_if_present(from: &Path, to: &Path) -> Result<()> {
    match fs::read(from) {
        Ok(bytes) => write_private(to, &bytes),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error).with_context(|| format!("Cannot read {}", from.display())),
    }
}

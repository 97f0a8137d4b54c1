//! A repository's hooks and settings at one moment, and what has changed in them since.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use similar::TextDiff;

use super::config::{self, Setting};
use super::controls;
use super::entry::Entry;
use super::repository::Repository;
use crate::workspace::bounds::Bounds;
use crate::workspace::links::real;

pub struct Snapshot {
    pub repository: Repository,
    /// The device and inode of a `.git` folder.
    identity: Option<(u64, u64)>,
    git_dirs: Vec<PathBuf>,
    entries: BTreeMap<PathBuf, Entry>,
}

pub struct Change {
    pub path: PathBuf,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

impl Snapshot {
    pub fn of(repository: Repository) -> Snapshot {
        let git_dirs = controls::git_dirs(&repository.common_dir);
        Snapshot::over(repository, git_dirs)
    }

    fn over(repository: Repository, git_dirs: Vec<PathBuf>) -> Snapshot {
        let files = git_dirs.iter().flat_map(|git_dir| controls::files_in(git_dir));
        let files = files.chain([repository.work_tree.join(".git")]);
        let entries = files.filter_map(|file| Some((file.clone(), Entry::at(&file)?))).collect();
        let identity = folder_identity(&repository.work_tree.join(".git"));
        Snapshot { repository, identity, git_dirs, entries }
    }

    /// Where the `.git` folder is now, if a file or a link in its place points to it.
    pub fn moved_to(&self) -> Option<PathBuf> {
        let now = Repository::at(&self.repository.work_tree)?.git_dir;
        (folder_identity(&now) == Some(self.identity?)).then_some(now)
    }

    /// Those that everyday git does not make, each before any inside it.
    pub fn changes(&self, bounds: &Bounds) -> Vec<Change> {
        let known: BTreeSet<_> =
            self.git_dirs.iter().cloned().chain(controls::git_dirs(&self.repository.common_dir)).collect();
        // A repository, worktree or submodule that is gone has nothing left to run.
        let present = known.into_iter().filter(|git_dir| git_dir.is_dir() && real(git_dir) == *git_dir);
        let now = Snapshot::over(self.repository.clone(), present.collect());
        let paths: BTreeSet<_> = self.entries.keys().chain(now.entries.keys()).collect();
        let changes = paths.into_iter().map(|path| Change {
            path: path.clone(),
            old: self.entries.get(path).cloned(),
            new: now.entries.get(path).cloned(),
        });
        changes
            .filter(|change| change.old != change.new && bounds.lets_write(&change.path))
            .filter(|change| !self.is_everyday(bounds, change, &now))
            .collect()
    }

    fn is_everyday(&self, bounds: &Bounds, Change { path, old, new }: &Change, now: &Snapshot) -> bool {
        if *path == self.repository.work_tree.join(".git") {
            return new.is_none();
        }
        let mut folders = path.ancestors().skip(1);
        let owner = folders.find(|it| self.git_dirs.iter().chain(&now.git_dirs).any(|git_dir| git_dir == it));
        let Some(git_dir) = owner.filter(|owner| now.git_dirs.iter().any(|git_dir| git_dir == owner)) else {
            return true;
        };
        let is_new = !self.git_dirs.iter().any(|known| known == git_dir);
        let is_main = git_dir == self.repository.common_dir;
        match (path.strip_prefix(git_dir).ok().and_then(Path::to_str), new) {
            (Some("commondir"), Some(Entry::File { bytes, .. })) => is_new && bytes.trim_ascii() == b"../..",
            (Some("config" | "config.worktree"), _) => {
                // Git writes these for a submodule.
                let is_expected = |setting: &Setting| {
                    (is_new && setting.is_address()) || (!is_main && setting.is("core.worktree"))
                };
                let risky = |entry: &Option<Entry>| match entry {
                    None => Some(Vec::new()),
                    Some(Entry::File { bytes, .. }) => config::parse(bounds, bytes).map(|mut settings| {
                        settings.retain(|setting| !setting.is_harmless() && !is_expected(setting));
                        settings
                    }),
                    Some(_) => None,
                };
                // A new worktree starts with a copy of this one's.
                let original = self.entries.get(&self.repository.git_dir.join("config.worktree"));
                (is_new && new.as_ref() == original) || risky(old).is_some_and(|old| Some(old) == risky(new))
            }
            _ => false,
        }
    }
}

fn folder_identity(path: &Path) -> Option<(u64, u64)> {
    path.symlink_metadata().ok().filter(|found| found.is_dir()).map(|found| (found.dev(), found.ino()))
}

impl Change {
    pub fn diff(&self, name: &str) -> String {
        let text = |entry: &Option<Entry>| entry.as_ref().map(Entry::text).unwrap_or_default();
        let (old, new) = (text(&self.old), text(&self.new));
        let lines =
            TextDiff::configure().timeout(std::time::Duration::from_millis(200)).diff_lines(&old, &new);
        let verb = match (&self.old, &self.new) {
            (None, _) => "create",
            (_, None) => "delete",
            _ => "change",
        };
        format!("{verb} {name}\n{}", lines.unified_diff().context_radius(1))
    }
}

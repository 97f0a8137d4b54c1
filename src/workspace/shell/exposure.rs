//! What a command outside the sandbox could run that the model may have written.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tokio::task::spawn_blocking;

use super::reach::Reach;
use crate::config::expand_home;
use crate::domain::random_hex;
use crate::words;
use crate::workspace::bounds::Bounds;
use crate::workspace::git::{self, Setup};
use crate::workspace::{process, sandbox};

/// Beyond this many, the files count as changed every time.
const MAX_FILES: usize = 200_000;
const MAX_LISTED: usize = 30;

#[derive(Default)]
pub struct Exposure {
    pub git: Setup,
    /// A digest of the workspace, if the command can run files from it.
    pub files: Option<String>,
    /// Folders that are taken off its `PATH`.
    left_out: Vec<PathBuf>,
}

impl Exposure {
    pub async fn of(bounds: &Bounds, script: &str, cwd: &Path) -> Result<Exposure> {
        let mut exposure =
            Exposure { git: Exposure::git_setup(bounds, script, cwd).await?, ..Exposure::default() };
        if binds_files(&Reach::of(bounds, script, cwd)) {
            exposure.files = Some(Exposure::files_now(bounds, script, cwd).await);
            exposure.left_out = process::folders_on_path();
            exposure.left_out.retain(|folder| bounds.can_supply(folder));
        }
        Ok(exposure)
    }

    pub async fn git_setup(bounds: &Bounds, script: &str, cwd: &Path) -> Result<Setup> {
        let (bounds, reach) = (bounds.clone(), Reach::of(bounds, script, cwd));
        let (uses_git, wrapped) =
            (reach.uses_git, sandbox::why_no_sandbox().is_none() && !reach.frees_hooks());
        if !uses_git && !binds_files(&reach) {
            return Ok(Setup::default());
        }
        let mut setup =
            spawn_blocking(move || git::inspect(&bounds, &reach.folders, &reach.remotes, wrapped)).await??;
        if !uses_git {
            setup.remotes.clear();
            setup.confined_hooks.clear();
        }
        Ok(setup)
    }

    pub async fn files_now(bounds: &Bounds, script: &str, cwd: &Path) -> String {
        let (bounds, reach) = (bounds.clone(), Reach::of(bounds, script, cwd));
        spawn_blocking(move || digest_files(&bounds, &reach)).await.unwrap_or_else(|_| random_hex(32))
    }

    pub fn digests(&self) -> BTreeSet<String> {
        self.git.digests.iter().chain(&self.files).cloned().collect()
    }

    /// For the question, in Markdown.
    pub fn notes(&self) -> Vec<String> {
        let Setup { remotes, settings, confined_hooks, unconfined_hooks, .. } = &self.git;
        let left_out = self.left_out.iter().map(|folder| folder.display().to_string()).collect();
        let files = "**It can run the workspace's own files,** such as scripts and build files, which the model \
                     can change unasked.";
        let lists = [
            ("**These git settings apply,** and may run a program or redirect git:", settings),
            ("**These hooks run outside the sandbox too:**", unconfined_hooks),
            ("These hooks stay in the sandbox:", confined_hooks),
            ("Git's remotes:", remotes),
            ("Left off its PATH, since the model can write there:", &left_out),
        ];
        let lists = lists.into_iter().filter(|(_, items)| !items.is_empty());
        let lists = lists.map(|(title, items)| format!("{title} {}.", list(items)));
        self.files.iter().map(|_| files.to_owned()).chain(lists).collect()
    }
}

/// Without a sandbox every build and test would count, and each edit would ask again.
fn binds_files(reach: &Reach) -> bool {
    reach.runs_files && sandbox::why_no_sandbox().is_none()
}

fn list(items: &BTreeSet<String>) -> String {
    let show = |item: &String| words::code(&words::head_and_tail(&words::visible(item), 400));
    let mut shown: Vec<_> = items.iter().take(MAX_LISTED).map(show).collect();
    if items.len() > MAX_LISTED {
        shown.push(format!("**and {} more that are not shown**", items.len() - MAX_LISTED));
    }
    shown.join(", ")
}

/// Ignored files count too, since `node_modules` is code. No program can set a file's change time.
fn digest_files(bounds: &Bounds, reach: &Reach) -> String {
    let top = bounds.checkout.as_ref().unwrap_or(&bounds.workspace);
    let elsewhere = |path: &PathBuf| !path.starts_with(top) && bounds.can_supply(path);
    let mut walk = ignore::WalkBuilder::new(top);
    for folder in reach.folders.iter().filter(|folder| elsewhere(folder)) {
        walk.add(folder);
    }
    let hidden = bounds.hidden.clone();
    walk.standard_filters(false).sort_by_file_name(Ord::cmp);
    walk.filter_entry(move |entry| {
        entry.file_name() != ".git" && !hidden.iter().any(|it| it == entry.path())
    });
    let words =
        reach.words.iter().map(|word| expand_home(Path::new(word.rsplit('=').next().unwrap_or(word))));
    let named = words.flat_map(|word| reach.folders.iter().map(move |folder| folder.join(&word)));
    let named = named.filter(|path| bounds.can_supply(path));

    let mut hasher = blake3::Hasher::new();
    for (count, path) in walk.build().flatten().map(ignore::DirEntry::into_path).chain(named).enumerate() {
        if count > MAX_FILES {
            return random_hex(32);
        }
        if let Some(found) = path.metadata().ok().filter(Metadata::is_file) {
            let stamp = (&path, found.ino(), found.len(), found.ctime(), found.ctime_nsec());
            hasher.update(format!("{stamp:?}").as_bytes());
        }
    }
    hasher.finalize().to_hex()[..32].to_owned()
}

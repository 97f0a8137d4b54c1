//! A project's rules: each folder's `AGENTS.md`, from the top of the repository down.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::git::Repository;
use super::links::real;
use super::{Local, Unreadable, text};

/// A folder's rules are in the first of these that is there and not blank.
const NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];

#[derive(Debug, Serialize, Deserialize)]
pub struct RulesFile {
    /// Relative to the top of the repository, so that it stays the same after `/cd`.
    pub name: String,
    pub text: String,
}

/// The top of the repository that the working folder is in, if it is in one and is not the top.
pub fn root_above(local: &Local) -> Option<PathBuf> {
    // An operator's folder may lie in a repository that is not theirs.
    if !local.person.is_owner() {
        return None;
    }
    let folder = real(&local.folder);
    let root = Repository::around(&folder)?.work_tree;
    // A repository of dotfiles is around every project, and is part of none.
    let holds_home = std::env::home_dir().is_some_and(|home| real(&home).starts_with(&root));
    // Any user can make a `.git` in a shared folder such as /tmp.
    let user_of = |path: &Path| path.symlink_metadata().ok().map(|found| found.uid());
    let trusted = [user_of(&folder), Some(rustix::process::geteuid().as_raw())];
    (root != folder && !holds_home && trusted.contains(&user_of(&root.join(".git")))).then_some(root)
}

/// Outermost first.
pub fn read(local: &Local, root: Option<&Path>) -> (Vec<RulesFile>, Vec<Unreadable>) {
    let (folder, bounds) = (real(&local.folder), LazyCell::new(|| local.bounds()));
    let root = root.unwrap_or(&folder);
    let folders: Vec<_> = folder.ancestors().take_while(|above| above.starts_with(root)).collect();
    let (mut files, mut unreadable, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for folder in folders.into_iter().rev() {
        for path in NAMES.map(|name| folder.join(name)).into_iter().filter(|path| text::is_present(path)) {
            // It may be a link to something that the model must not see.
            match bounds.visible(&path.to_string_lossy()).and_then(|found| text::read(&found)) {
                Ok(text) if text.trim().is_empty() => continue,
                Ok(text) if seen.insert(real(&path)) => {
                    let name = path.strip_prefix(root).unwrap_or(&path).display().to_string();
                    files.push(RulesFile { name, text });
                }
                Ok(_) => {}
                Err(error) => unreadable.push(Unreadable::new(path, &error)),
            }
            break;
        }
    }
    (files, unreadable)
}

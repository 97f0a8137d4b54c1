//! Which of git's folders a workspace may write, though they lie outside it.
//!
//! The model can write a `.git` file or link that names any repository. So a folder counts only on
//! the word of a file that the model cannot write.

use std::path::{Path, PathBuf};

use ignore::gitignore::Gitignore;

use super::query::query;
use super::repository::{Repository, text};
use crate::workspace::bounds::Bounds;
use crate::workspace::links::real;

/// The git dir, and the top of the checkout.
/// `workspace` is free of links, and `writable` is what the sandbox can write anyway.
pub fn repository_to_write(workspace: &Path, writable: &[PathBuf]) -> Option<(PathBuf, PathBuf)> {
    let Repository { work_tree, git_dir, .. } = Repository::around(workspace)?;
    // A repository of dotfiles is around every project, and is part of none.
    let holds_home = std::env::home_dir().is_some_and(|home| real(&home).starts_with(&work_tree));
    let is_writable = writable.iter().any(|folder| git_dir.starts_with(folder));
    if holds_home || is_writable || is_ignored(workspace, &work_tree) {
        return None;
    }
    if git_dir == work_tree.join(".git") {
        return Some((git_dir, work_tree));
    }
    let git_dir = main_git_dir(&work_tree, &git_dir).or_else(|| {
        let (superproject, _) = repository_to_write(work_tree.parent()?, writable)?;
        is_module(&git_dir, &superproject).then_some(git_dir)
    })?;
    Some((git_dir, work_tree))
}

/// Whether a commit differs from `HEAD` in files outside the workspace. `false` if it names none.
pub fn differs_outside(bounds: &Bounds, commit: &str) -> bool {
    let arguments = ["diff-tree", "-r", "--name-only", "HEAD", commit, "--", ":/", ":!."];
    matches!(query(bounds, &bounds.workspace, &arguments, &[]), Ok(Some(names)) if !names.is_empty())
}

/// For a linked worktree. Its entry in the main repository names it in turn.
fn main_git_dir(work_tree: &Path, git_dir: &Path) -> Option<PathBuf> {
    let named = git_dir.join(text(&git_dir.join("gitdir"))?.trim());
    let main = git_dir.parent().filter(|folder| folder.ends_with("worktrees"))?.parent()?;
    (real(named.parent()?) == work_tree && main.join("objects").is_dir()).then(|| main.to_owned())
}

fn is_module(git_dir: &Path, superproject: &Path) -> bool {
    git_dir.strip_prefix(superproject).is_ok_and(|rest| rest.iter().any(|part| part == "modules"))
}

fn is_ignored(folder: &Path, work_tree: &Path) -> bool {
    let above = folder.ancestors().skip(1).take_while(|above| above.starts_with(work_tree));
    let files = above.map(|above| above.join(".gitignore")).filter(|file| file.is_file());
    let mut verdicts =
        files.map(|file| Gitignore::new(file).0.matched_path_or_any_parents(folder, true).map(drop));
    verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
}

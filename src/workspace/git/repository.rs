//! Finding a repository's folders.

use std::path::{Path, PathBuf};

use crate::workspace::disk;
use crate::workspace::links::real;

#[derive(Clone, Debug, PartialEq)]
pub struct Repository {
    /// The top of the checkout.
    pub work_tree: PathBuf,
    /// Holds `HEAD` and the index.
    pub git_dir: PathBuf,
    /// Holds what worktrees share: objects, branches, hooks and the configuration.
    pub common_dir: PathBuf,
}

impl Repository {
    /// The repository that git would use in `folder`.
    pub fn around(folder: &Path) -> Option<Repository> {
        folder.ancestors().find_map(Repository::at)
    }

    pub fn at(work_tree: &Path) -> Option<Repository> {
        let marker = work_tree.join(".git");
        let git_dir = if marker.is_dir() {
            real(&marker)
        } else {
            real(&work_tree.join(text(&marker)?.strip_prefix("gitdir:")?.trim()))
        };
        let common_dir = text(&git_dir.join("commondir")).map(|path| real(&git_dir.join(path.trim())));
        let common_dir = common_dir.unwrap_or_else(|| git_dir.clone());
        git_dir.join("HEAD").is_file().then(|| Repository {
            work_tree: work_tree.into(),
            git_dir,
            common_dir,
        })
    }
}

/// One of git's own files. A link or a pipe in its place counts as nothing.
pub(super) fn text(file: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&disk::read(file, disk::MAX_FILE_BYTES).ok()?).into_owned())
}

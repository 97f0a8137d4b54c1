//! Which paths the ignore files leave out.

use std::path::Path;
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// A later file overrides an earlier one.
const FILES: [&str; 3] = [".git/info/exclude", ".gitignore", ".ignore"];

/// Putting back some of a repository's own files would corrupt it.
const REPOSITORIES: [&str; 4] = [".git", ".hg", ".jj", ".svn"];

/// The rules in force in one folder, outermost first.
#[derive(Clone, Default)]
pub struct Ignores(Vec<Arc<Gitignore>>);

impl Ignores {
    /// The rules that reach `root` from the repository around it, unless they leave all of it out.
    pub fn above(root: &Path) -> Ignores {
        let Some(depth) = root.ancestors().position(|folder| folder.join(".git").exists()) else {
            return Ignores::default();
        };
        let chain: Vec<&Path> = root.ancestors().take(depth + 1).collect();
        let mut rules = Ignores::default();
        for pair in chain.windows(2).rev() {
            rules = rules.within(pair[1]);
            if rules.leave_out(pair[0], true) {
                return Ignores::default();
            }
        }
        rules
    }

    /// These rules and those of `folder` itself.
    pub fn within(&self, folder: &Path) -> Ignores {
        let is_plain = |file: &Path| file.symlink_metadata().is_ok_and(|f| f.is_file() && f.len() < 1 << 20);
        let files: Vec<_> =
            FILES.iter().map(|name| folder.join(name)).filter(|file| is_plain(file)).collect();
        let mut rules = self.clone();
        if !files.is_empty() {
            let mut builder = GitignoreBuilder::new(folder);
            for file in files {
                // As in git, a bad line is passed over.
                builder.add(file);
            }
            rules.0.extend(builder.build().map(Arc::new));
        }
        rules
    }

    pub fn leave_out(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.0.iter().rev().map(|rules| rules.matched(path, is_folder));
        is_repository(path)
            || verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

pub fn is_repository(path: &Path) -> bool {
    path.file_name().is_some_and(|name| REPOSITORIES.iter().any(|repository| name == *repository))
}

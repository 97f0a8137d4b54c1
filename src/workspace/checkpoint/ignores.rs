//! Which paths the ignore files leave out.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use blake3::Hash;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::index::Index;
use crate::workspace::disk;

/// A later file overrides an earlier one.
const FILES: [&str; 3] = [".git/info/exclude", ".gitignore", ".ignore"];

const LARGEST_FILE: u64 = 1 << 20;

/// Putting back some of a repository's own files would corrupt it.
const REPOSITORIES: [&str; 4] = [".git", ".hg", ".jj", ".svn"];

/// The rules in force in one folder, outermost first.
#[derive(Clone, Default)]
pub struct Ignores(Vec<Arc<Rules>>);

/// One folder's. They are read when first needed, since most scans find nothing new to check.
struct Rules {
    folder: PathBuf,
    matcher: OnceLock<Option<Gitignore>>,
}

impl Rules {
    fn matcher(&self) -> Option<&Gitignore> {
        let is_plain =
            |file: &PathBuf| file.symlink_metadata().is_ok_and(|f| f.is_file() && f.len() < LARGEST_FILE);
        let read = || {
            let mut files = FILES.iter().map(|name| self.folder.join(name)).filter(is_plain).peekable();
            files.peek()?;
            let mut builder = GitignoreBuilder::new(&self.folder);
            for file in files {
                // As in git, a bad line is passed over.
                builder.add(file);
            }
            builder.build().ok()
        };
        self.matcher.get_or_init(read).as_ref()
    }
}

impl Ignores {
    /// The rules that reach `root` from the repository around it, unless they leave all of it out.
    pub fn above(root: &Path) -> Ignores {
        let chain = up_to_the_repository(root);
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
        let mut rules = self.clone();
        rules.0.push(Arc::new(Rules { folder: folder.into(), matcher: OnceLock::new() }));
        rules
    }

    pub fn leave_out(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts =
            self.0.iter().rev().filter_map(|rules| Some(rules.matcher()?.matched(path, is_folder)));
        is_repository(path)
            || verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

/// From `root` up to the top of its checkout. Empty if it is in none.
fn up_to_the_repository(root: &Path) -> Vec<&Path> {
    let depth = root.ancestors().position(|folder| folder.join(".git").exists());
    root.ancestors().take(depth.map_or(0, |depth| depth + 1)).collect()
}

/// It changes with any ignore file that bears on the folders of an index.
pub fn digest(root: &Path, index: &Index) -> Hash {
    let paths = index.iter().map(|(path, _)| path).filter(|path| {
        let path = path.as_bytes();
        path.ends_with(b".git") || path.ends_with(b".gitignore") || path.ends_with(b".ignore")
    });
    let mut folders: Vec<_> = paths.filter_map(|path| Some(root.join(Path::new(path).parent()?))).collect();
    folders.dedup();
    folders.extend(up_to_the_repository(root).into_iter().skip(1).map(Into::into));
    let mut digest = blake3::Hasher::new();
    for file in folders.iter().flat_map(|folder| FILES.map(|name| folder.join(name))) {
        if let Ok(text) = disk::read(&file, LARGEST_FILE) {
            digest.update(file.as_os_str().as_bytes()).update(b"\0").update(&text).update(b"\0");
        }
    }
    digest.finalize()
}

pub fn is_repository(path: &Path) -> bool {
    path.file_name().is_some_and(|name| REPOSITORIES.iter().any(|repository| name == *repository))
}

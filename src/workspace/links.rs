//! Where a path really leads.

use std::path::{Component, Path, PathBuf};

pub fn real(path: &Path) -> PathBuf {
    follow(path).unwrap_or_else(|| path.to_owned())
}

/// Like `canonicalize`, but the path, or the target of a link in it, need not exist yet.
pub fn follow(path: &Path) -> Option<PathBuf> {
    fn walk(mut at: PathBuf, path: &Path, links_left: &mut u8) -> Option<PathBuf> {
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => _ = at.pop(),
                _ => at.push(part),
            }
            if let Ok(target) = at.read_link() {
                *links_left = links_left.checked_sub(1)?;
                at.pop();
                at = walk(at, &target, links_left)?;
            }
        }
        Some(at)
    }
    walk(PathBuf::new(), &std::path::absolute(path).ok()?, &mut 40)
}

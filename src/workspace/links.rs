//! Where a path really leads.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

pub fn real(path: &Path) -> PathBuf {
    follow(path).unwrap_or_else(|| path.to_owned())
}

/// The same for many paths, looking at each folder above them once.
pub fn all_real(paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut folders = HashMap::new();
    paths.map(|path| real_below(&path, &mut folders)).collect()
}

fn real_below(path: &Path, folders: &mut HashMap<OsString, PathBuf>) -> PathBuf {
    let Some((folder, name)) = path.parent().zip(path.file_name()).filter(|_| path.is_absolute()) else {
        return real(path);
    };
    if !folders.contains_key(folder.as_os_str()) {
        let found = real_below(folder, folders);
        folders.insert(folder.into(), found);
    }
    let found = folders[folder.as_os_str()].join(name);
    if found.read_link().is_ok() { real(&found) } else { found }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_paths_lead_where_each_does_alone() {
        let folder = tempfile::tempdir().unwrap();
        let at = |path: &str| folder.path().join(path);
        std::fs::create_dir_all(at("dotfiles/config")).unwrap();
        for (link, target) in [("config", "dotfiles/config"), ("config/gh", "../gh"), ("gone", "no/where")] {
            std::os::unix::fs::symlink(target, at(link)).unwrap();
        }
        let paths = ["config/gh/hosts", "config/op", "config/../key", "config/..", "gone/key", "config/gh"];
        let paths = paths.map(at);
        assert_eq!(all_real(paths.iter().cloned()), paths.each_ref().map(|path| real(path)));
        assert!(real(&paths[0]).ends_with("dotfiles/gh/hosts"));
    }
}

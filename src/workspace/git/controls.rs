//! The files that control what git runs: hooks, settings, and what says where those are.

use std::path::{Path, PathBuf};

use super::config::{self, Setting};
use super::hooks::HOOKS;
use super::repository::Repository;
use crate::config::expand_home;
use crate::workspace::bounds::Bounds;
use crate::workspace::links::real;

const IN_A_GIT_DIR: [&str; 3] = ["config", "config.worktree", "commondir"];
/// The last two hold remotes in an old format.
const FOLDERS: [&str; 3] = ["hooks", "remotes", "branches"];
/// Far more than real repositories have.
const MAX_FOLDERS: usize = 2000;

/// `common_dir`, and the git dirs of its worktrees and submodules.
pub fn git_dirs(common_dir: &Path) -> Vec<PathBuf> {
    let (mut found, mut pending) = (Vec::new(), vec![common_dir.to_owned()]);
    for _ in 0..MAX_FOLDERS {
        let Some(folder) = pending.pop() else { break };
        if folder == common_dir || folder.join("HEAD").symlink_metadata().is_ok() {
            pending.extend(["worktrees", "modules"].iter().flat_map(|name| children(&folder.join(name))));
            found.push(folder);
        } else {
            // A submodule's name may have slashes.
            pending.extend(children(&folder));
        }
        pending.retain(|path| is_folder(path));
    }
    found
}

/// Those of one git dir that exist. A link in the place of a folder is listed itself.
pub fn files_in(git_dir: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = IN_A_GIT_DIR.iter().map(|name| git_dir.join(name)).collect();
    for folder in FOLDERS.map(|name| git_dir.join(name)) {
        files.extend(if is_folder(&folder) { children(&folder) } else { vec![folder] });
    }
    files.retain(|file| file.extension().is_none_or(|it| it != "sample") && file.symlink_metadata().is_ok());
    files
}

/// Sorted. A link has none.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = is_folder(folder).then(|| folder.read_dir().ok()).flatten();
    let mut paths: Vec<_> = entries.into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

pub fn hooks_folder(top: &Path, common_dir: &Path, settings: &[Setting]) -> PathBuf {
    let set = settings.iter().rfind(|setting| setting.is("core.hookspath"));
    set.map_or_else(|| real(&common_dir.join("hooks")), |setting| setting.path_from(top))
}

/// Whether git takes hooks or settings from this file, or would if it were there. It is free of links.
pub fn is_control(bounds: &Bounds, file: &Path) -> bool {
    let global = ["~/.gitconfig", "~/.config/git/config"].map(|path| real(&expand_home(Path::new(path))));
    if file.iter().any(|part| part.eq_ignore_ascii_case(".git")) || global.iter().any(|path| path == file) {
        return true;
    }
    let mut repositories: Vec<_> =
        [&bounds.workspace, file].into_iter().filter_map(Repository::around).collect();
    repositories.dedup();
    repositories.iter().any(|repository| controls(bounds, repository, file))
}

fn controls(
    bounds: &Bounds,
    Repository { work_tree, git_dir, common_dir }: &Repository,
    file: &Path,
) -> bool {
    let Ok(settings) = config::in_effect(bounds, work_tree, git_dir) else { return true };
    let hooks = hooks_folder(work_tree, common_dir, &settings);
    // Husky's hooks are in `.husky/_`, and each runs its namesake in `.husky`.
    let folder = hooks.parent().filter(|_| hooks.ends_with("_")).unwrap_or(&hooks);
    let includes = |setting: &Setting| {
        setting.is("include.path includeif.*.path")
            && setting.file.parent().is_some_and(|folder| setting.path_from(folder) == file)
    };
    file.starts_with(git_dir)
        || file.starts_with(common_dir)
        || (file.starts_with(folder) && !work_tree.starts_with(folder))
        || HOOKS.split_whitespace().any(|name| real(&hooks.join(name)) == file)
        || settings.iter().any(|setting| setting.file == file || includes(setting))
}

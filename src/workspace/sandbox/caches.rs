//! Gives package managers and other programs somewhere to write, since their own caches are out of bounds.

use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rustix::fs::{Mode, OFlags};
use tokio::process::Command;

use crate::config::{Config, cargo_home, expand_home};
use crate::workspace::bounds::{Bounds, OPERATORS_SCRATCH};
use crate::workspace::links::{all_real, real};
use crate::workspace::temp;

/// The variable that moves a cache, and where the cache is without it.
const CACHES: [(&str, &str); 13] = [
    ("npm_config_cache", "~/.npm"),
    ("npm_config_devdir", "~/.cache/node-gyp"),
    ("YARN_CACHE_FOLDER", "~/.cache/yarn"),
    ("BUN_INSTALL_CACHE_DIR", "~/.bun/install/cache"),
    ("DENO_DIR", "~/.cache/deno"),
    ("PIP_CACHE_DIR", "~/.cache/pip"),
    ("UV_CACHE_DIR", "~/.cache/uv"),
    ("POETRY_CACHE_DIR", "~/.cache/pypoetry"),
    ("PRE_COMMIT_HOME", "~/.cache/pre-commit"),
    ("GOCACHE", "~/.cache/go-build"),
    ("GOMODCACHE", "~/go/pkg/mod"),
    ("CCACHE_DIR", "~/.cache/ccache"),
    ("MPLCONFIGDIR", "~/.config/matplotlib"),
];
const CARGO: &str = "cargo";

/// An operator's own folder, or else this user's in the temp folder.
pub fn scratch(bounds: &Bounds) -> Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let scratch = bounds.scratch.clone().unwrap_or_else(owners_scratch);
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&scratch).ok();
    ensure!(
        scratch.symlink_metadata().is_ok(),
        "Cannot create {}. Point TMPDIR at a folder that you can write.",
        scratch.display()
    );
    ensure!(
        scratch.symlink_metadata().is_ok_and(|found| found.is_dir() && found.uid() == user),
        "The sandbox needs {} to be a folder of this user's. Remove it, or set TMPDIR.",
        scratch.display()
    );
    Ok(scratch)
}

fn owners_scratch() -> PathBuf {
    std::env::temp_dir().join(format!("baton-{}", rustix::process::geteuid().as_raw()))
}

pub fn remove_unused_caches(config: &Config) {
    // The owner's commands may have left work of their own beside the caches.
    let is_cache =
        |name: &str| name == CARGO || CACHES.iter().any(|(variable, _)| variable.to_lowercase() == name);
    if let Some(scratch) = HeldFolder::open(&owners_scratch()) {
        temp::remove_unused(&scratch.path(), is_cache, temp::CACHES_KEPT_FOR);
    }
    let Some(operators) = HeldFolder::open(&expand_home(Path::new(OPERATORS_SCRATCH))) else { return };
    for scratch in config.users.keys().filter_map(|name| HeldFolder::open(&operators.path().join(name))) {
        temp::remove_unused(&scratch.path(), |_| true, temp::CACHES_KEPT_FOR);
    }
}

/// A command may put a link in a folder's place at any time, so the folder is reached by its descriptor.
struct HeldFolder(OwnedFd);

impl HeldFolder {
    /// `None` for a link.
    fn open(path: &Path) -> Option<HeldFolder> {
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        rustix::fs::open(path, flags, Mode::empty()).ok().map(HeldFolder)
    }

    fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }
}

pub fn redirect(command: &mut Command, bounds: &Bounds, scratch: &Path) {
    let place = |(variable, usual): (&str, &str)| {
        std::env::var_os(variable).map_or_else(|| expand_home(Path::new(usual)), PathBuf::from)
    };
    for ((variable, _), cache) in CACHES.into_iter().zip(all_real(CACHES.into_iter().map(place))) {
        if !bounds.lets_write(&cache) {
            command.env(variable, scratch.join(variable.to_lowercase()));
        }
    }
    // Cargo cannot move its downloads alone, so it gets another home with the same settings.
    if !bounds.lets_write(&real(&cargo_home().join("registry"))) {
        let home = scratch.join(CARGO);
        std::fs::create_dir(&home).ok();
        symlink(cargo_home().join("config.toml"), home.join("config.toml")).ok();
        command.env("CARGO_HOME", home);
    }
}

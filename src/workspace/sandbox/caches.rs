//! Gives package managers and other programs somewhere to write, since their own caches are out of bounds.

use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rustix::fs::{Mode, OFlags};
use tokio::process::Command;

use crate::config::{Config, cargo_home, expand_home};
use crate::workspace::bounds::{Bounds, operators_scratch};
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
    for scratch in config.users.keys().map(|name| operators_scratch(name)).chain([owners_scratch()]) {
        // A command may put a link in the folder's place at any time, so it is reached by its descriptor.
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        if let Ok(folder) = rustix::fs::open(&scratch, flags, Mode::empty()) {
            let folder = format!("/proc/self/fd/{}", folder.as_raw_fd());
            temp::remove_unused(Path::new(&folder), "", temp::CACHES_KEPT_FOR);
        }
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
        let home = scratch.join("cargo");
        std::fs::create_dir(&home).ok();
        symlink(cargo_home().join("config.toml"), home.join("config.toml")).ok();
        command.env("CARGO_HOME", home);
    }
}

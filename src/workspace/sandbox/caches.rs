//! Gives package managers and other programs somewhere to write, since their own caches are out of bounds.

use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tokio::process::Command;

use crate::config::{cargo_home, expand_home};
use crate::workspace::bounds::Bounds;
use crate::workspace::links::real;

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
    let scratch =
        bounds.scratch.clone().unwrap_or_else(|| std::env::temp_dir().join(format!("baton-{user}")));
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&scratch).ok();
    ensure!(
        scratch.symlink_metadata().is_ok_and(|found| found.is_dir() && found.uid() == user),
        "The sandbox needs {} to be a folder of this user's. Remove it, or set TMPDIR.",
        scratch.display()
    );
    Ok(scratch)
}

pub fn redirect(command: &mut Command, bounds: &Bounds, scratch: &Path) {
    for (variable, usual) in CACHES {
        let cache = std::env::var_os(variable).map_or_else(|| expand_home(Path::new(usual)), PathBuf::from);
        if !bounds.lets_write(&real(&cache)) {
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

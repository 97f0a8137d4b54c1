//! Where Baton keeps things.

use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::misuse::misuse;

#[derive(Clone, Debug, Default)]
pub struct Paths {
    /// The state folder.
    pub home: PathBuf,
    pub config: PathBuf,
}

impl Paths {
    pub const LOG: &str = "gateway.log";

    pub fn find(config: Option<&Path>) -> Result<Paths> {
        let home = match std::env::var_os("BATON_HOME").filter(|home| !home.is_empty()) {
            Some(home) => std::path::absolute(expand_home(Path::new(&home)))?,
            None => std::env::home_dir().ok_or_else(|| misuse!("Set HOME or BATON_HOME."))?.join(".baton"),
        };
        let config = config.map(|path| std::path::absolute(expand_home(path))).transpose()?;
        Ok(Paths { config: config.unwrap_or_else(|| home.join("bot.toml")), home })
    }

    /// Makes the state folder exist, for this user alone.
    pub fn create_home(&self) -> Result<()> {
        let created = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.home);
        let mode = created.and_then(|()| self.home.metadata()).map(|folder| folder.permissions().mode());
        let mode = mode.map_err(|error| {
            misuse!("Cannot create {}: {error}. Point BATON_HOME at a folder of yours.", self.home.display())
        })?;
        // A sticky folder, such as /tmp, is shared on purpose.
        if mode & 0o077 != 0 && mode & 0o1000 == 0 {
            std::fs::set_permissions(&self.home, PermissionsExt::from_mode(0o700)).ok();
        }
        can_write(&self.home).map_err(|error| {
            misuse!(
                "Cannot write in {}: {error}. Make it a writable folder of user {}, or point BATON_HOME at one.",
                self.home.display(),
                rustix::process::geteuid().as_raw()
            )
        })
    }

    pub fn env_file(&self) -> PathBuf {
        self.home.join(".env")
    }

    /// Sign-ins. A refresh token works once, so a copy of this folder soon goes stale.
    pub fn credentials(&self) -> PathBuf {
        self.home.join("credentials")
    }

    pub fn database(&self) -> PathBuf {
        self.home.join("state.db")
    }

    /// What commands printed, for the model to page through.
    pub fn output(&self) -> PathBuf {
        self.home.join("output")
    }

    /// The lines typed in the terminal.
    pub fn history(&self) -> PathBuf {
        self.home.join("history")
    }

    /// Where launchd puts the gateway's standard error.
    pub fn log(&self) -> PathBuf {
        self.home.join(Paths::LOG)
    }

    pub fn snapshots(&self) -> PathBuf {
        self.home.join("snapshots")
    }

    /// The owner's standing instructions.
    pub fn soul(&self) -> PathBuf {
        self.home.join("SOUL.md")
    }

    /// The same, unless it is a link to another kind of file. Tools may be able to redirect a link at a secret.
    pub fn checked_soul(&self) -> Result<PathBuf> {
        let is_markdown = |file: PathBuf| file.extension().is_some_and(|end| end.eq_ignore_ascii_case("md"));
        ensure!(
            self.soul().canonicalize().map_or(true, is_markdown),
            "it is a link to a file whose name does not end in .md"
        );
        Ok(self.soul())
    }

    pub fn skills(&self) -> PathBuf {
        self.home.join("skills")
    }

    /// For each server that this machine lends folders to, the checkpoints and processes of its turns.
    pub fn lent(&self) -> PathBuf {
        self.home.join("lent")
    }

    /// The server that `baton connect` named, and its token.
    pub fn connection(&self) -> PathBuf {
        self.credentials().join("server.toml")
    }

    /// Lock files, which mean nothing once their process has ended.
    pub fn run(&self) -> PathBuf {
        self.home.join("run")
    }
}

/// For a user with no home, `~` is `/`, as in Bash. Left as it is, it would become a folder named `~`.
pub fn expand_home(path: &Path) -> PathBuf {
    let Ok(rest) = path.strip_prefix("~") else { return path.to_owned() };
    std::env::home_dir().unwrap_or_else(|| "/".into()).join(rest).components().collect()
}

/// Whether this user can write in a folder, or else create it.
pub fn can_write(folder: &Path) -> io::Result<()> {
    let nearest = folder.ancestors().find(|folder| folder.exists()).unwrap_or(folder);
    if !nearest.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    Ok(rustix::fs::access(nearest, rustix::fs::Access::WRITE_OK)?)
}

pub fn cargo_home() -> PathBuf {
    let named = std::env::var_os("CARGO_HOME").filter(|home| !home.is_empty());
    named.map_or_else(|| expand_home(Path::new("~/.cargo")), PathBuf::from)
}

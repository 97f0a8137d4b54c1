//! What may be read and written. The sandbox and the file tools both go by this.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::credentials::credentials;
use super::links::{all_real, follow, real};
use super::{git, process};
use crate::config::{Approval, Config, Paths, expand_home};
use crate::domain::{OWNER, Person};
use crate::media::uploads;

/// Holds a temp folder for each operator.
pub const OPERATORS_SCRATCH: &str = "~/.cache/baton-operators";

/// Every path in here is free of links and `..`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bounds {
    pub workspace: PathBuf,
    pub writable: Vec<PathBuf>,
    /// Neither readable nor writable, even inside a writable folder.
    pub hidden: Vec<PathBuf>,
    /// The top of the repository that the workspace is a subfolder of. Only git may write there.
    pub checkout: Option<PathBuf>,
    /// Takes the place of the temp folders, for someone who may not write those.
    pub scratch: Option<PathBuf>,
    /// If set, the file tools reach nothing outside these.
    #[serde(skip)]
    lent: Option<Vec<PathBuf>>,
    /// The device and inode of Baton's own files, which a hard link gives another name.
    own_files: Vec<(u64, u64)>,
    /// For the owner, `SOUL.md` and the folder of skills. The file tools reach them, and commands do not.
    #[serde(skip)]
    instructions: Vec<PathBuf>,
}

impl Bounds {
    pub fn new(config: &Config, person: &Person, cwd: &Path) -> Bounds {
        let database = ["state.db", "state.db-wal", "state.db-shm"].map(|name| config.paths.home.join(name));
        let own: Vec<_> =
            database.into_iter().chain([config.paths.env_file(), config.paths.config.clone()]).collect();
        let own_files =
            own.iter().filter_map(|file| file.metadata().ok()).map(|file| identity(&file)).collect();

        let state = real(&config.paths.home);
        let mut hidden = all_real(own.into_iter());
        hidden.extend(state_folder(config, &state));
        if config.approval_for(person) != Approval::Off {
            hidden.extend(all_real(credentials()).into_iter().filter(|path| *path != state));
        }
        let workspace = real(cwd);
        let (writable, checkout, scratch, lent, instructions) = Default::default();
        let bounds = Bounds { workspace, writable, hidden, checkout, scratch, lent, own_files, instructions };
        let bounds =
            if person.is_owner() { bounds.for_owner(config) } else { bounds.for_operator(config, person) };
        Bounds { writable: outermost(bounds.writable), hidden: outermost(bounds.hidden), ..bounds }
    }

    fn for_owner(self, config: &Config) -> Bounds {
        let mut writable = vec![PathBuf::from("/")];
        if config.tools.approval != Approval::Off {
            writable = vec![self.workspace.clone(), std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
            writable.extend(config.tools.writable.iter().map(|path| config.resolve(path)));
        }
        let mut writable = all_real(writable.into_iter());
        let (git_dir, checkout) = git::repository_to_write(&self.workspace, &writable).unzip();
        writable.extend(git_dir);
        let checkout = checkout.filter(|checkout| *checkout != self.workspace);
        Bounds { writable, checkout, instructions: instructions(&config.paths), ..self }
    }

    /// Nothing that they write is shared, since the owner's commands run what is in temp folders and caches.
    fn for_operator(mut self, config: &Config, person: &Person) -> Bounds {
        let scratch_of = |name: &str| real(&expand_home(Path::new(OPERATORS_SCRATCH)).join(name));
        let others = config.users.keys().filter(|name| **name != person.0);
        let theirs = others.flat_map(|name| [real(&config.workspace_of(name)), scratch_of(name)]);
        let theirs = theirs.chain([real(&config.workspace())]);
        self.hidden.extend(theirs.filter(|folder| !self.workspace.starts_with(folder)));
        // The sandbox can leave out only what exists, and then lets in nothing that is later made beside it.
        for name in [OWNER, &person.0] {
            uploads::create_folder_of(name).ok();
        }
        self.hidden.extend(uploads::folders_of_others(&person.0).map(|folder| real(&folder)));
        let scratch = scratch_of(&person.0);
        Bounds { writable: vec![self.workspace.clone(), scratch.clone()], scratch: Some(scratch), ..self }
    }

    pub fn with_checkout(mut self) -> Bounds {
        self.writable.extend(self.checkout.clone());
        Bounds { writable: outermost(self.writable), ..self }
    }

    /// For another machine's turn, whose file tools reach only `lent`, and which sees nothing of `hidden`.
    pub fn narrowed(mut self, lent: Vec<PathBuf>, hidden: Vec<PathBuf>) -> Bounds {
        self.hidden.extend(hidden);
        Bounds { lent: Some(lent), hidden: outermost(self.hidden), instructions: Vec::new(), ..self }
    }

    /// Where a path from the model really leads, if the file tools may read that.
    pub fn readable(&self, path: &str) -> Result<PathBuf> {
        let found = real(&self.workspace.join(expand_home(Path::new(path))));
        ensure!(
            self.lent.as_ref().is_none_or(|lent| lent.iter().any(|folder| found.starts_with(folder))),
            "{path} is outside the folders that this machine lends. The owner can add one with `baton lend`, or lend.readable."
        );
        self.visible(path)
    }

    /// The same for what commands may read too.
    pub fn visible(&self, path: &str) -> Result<PathBuf> {
        ensure!(!path.is_empty(), "Bad arguments: the path is empty.");
        let found = follow(&self.workspace.join(expand_home(Path::new(path))))
            .with_context(|| format!("{path} leads through a loop of links."))?;
        ensure!(
            !self.hides(&found),
            "{path} is off limits: it holds credentials, Baton's own state or another person's work."
        );
        Ok(found)
    }

    pub fn writable(&self, path: &str) -> Result<PathBuf> {
        let found = self.readable(path)?;
        let is_operators = self.scratch.is_some();
        let fix = if is_operators { "" } else { " The owner can allow it with /cd or tools.writable." };
        ensure!(
            self.lets_write(&found),
            "{} is outside the workspace, {}.{fix}",
            found.display(),
            self.workspace.display()
        );
        Ok(found)
    }

    /// Where a path from the model really leads, if that is one of the owner's instructions.
    pub fn instruction_file(&self, path: &str) -> Option<PathBuf> {
        follow(&self.workspace.join(expand_home(Path::new(path)))).filter(|found| self.is_instruction(found))
    }

    /// Where the owner has made one a link, a command may be able to redirect it. So nothing hidden is
    /// reached that way, and in the workspace it is an ordinary file.
    pub fn is_instruction(&self, path: &Path) -> bool {
        let is_linked = |place: &PathBuf| {
            path.starts_with(real(place)) && !self.hides(path) && !path.starts_with(&self.workspace)
        };
        self.instructions.iter().any(|place| path.starts_with(place) || is_linked(place))
            && !self.is_own_file(path)
    }

    pub fn lets_write(&self, path: &Path) -> bool {
        self.writable.iter().any(|folder| path.starts_with(folder))
    }

    /// Whether the model could choose what is at this path, by writing there or on the way there.
    pub fn can_supply(&self, path: &Path) -> bool {
        let is_reached =
            |part: PathBuf| self.lets_write(&part) || self.checkout.iter().any(|top| part.starts_with(top));
        path.is_relative() || path.ancestors().map(real).any(is_reached)
    }

    /// The folders on `PATH` where the model can put no program.
    pub fn trusted_path(&self) -> Vec<PathBuf> {
        let mut folders = process::folders_on_path();
        folders.retain(|folder| !self.can_supply(folder));
        // An empty `PATH` means the working directory.
        if folders.is_empty() { vec!["/usr/bin".into(), "/bin".into()] } else { folders }
    }

    pub fn hides(&self, path: &Path) -> bool {
        // File tools run inside Baton, whose entry in /proc shows its keys.
        let in_proc = path.strip_prefix("/proc").ok().and_then(Path::to_str);
        in_proc.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()) || rest == "kcore")
            || self.hidden.iter().any(|hidden| path.starts_with(hidden))
            || self.is_own_file(path)
    }

    fn is_own_file(&self, path: &Path) -> bool {
        path.symlink_metadata().is_ok_and(|file| self.own_files.contains(&identity(&file)))
    }

    /// Relative to the workspace, where it is inside.
    pub fn name(&self, path: &Path) -> String {
        let relative = path.strip_prefix(&self.workspace).ok().filter(|rest| !rest.as_os_str().is_empty());
        relative.unwrap_or(path).display().to_string()
    }
}

/// Whether even the owner's tools may not read this file.
pub fn is_off_limits(config: &Config, file: &Path) -> bool {
    Bounds::new(config, &Person::owner(), file).hides(&real(file))
}

/// `SOUL.md` and the folder of skills, in the real state folder.
pub fn instructions(paths: &Paths) -> Vec<PathBuf> {
    let paths = Paths { home: real(&paths.home), ..paths.clone() };
    vec![paths.soul(), paths.skills()]
}

fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

/// All of it, unless the owner put the workspace inside: then everything beside the workspace.
fn state_folder(config: &Config, state: &Path) -> Vec<PathBuf> {
    let workspace = real(&config.workspace());
    match state.read_dir() {
        Ok(entries) if workspace.starts_with(state) => {
            // These are hidden even before they exist, so that no command can plant one.
            let beside = entries.flatten().map(|entry| entry.path()).chain(instructions(&config.paths));
            beside.filter(|path| !workspace.starts_with(path)).collect()
        }
        _ => vec![state.to_owned()],
    }
}

fn outermost(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    paths
}

//! The terms on which this machine does another's turn. They come from its own settings.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::frames::TurnSetup;
use crate::config::{Approval, Config, Network, expand_home};
use crate::media::uploads;
use crate::workspace::bounds::Bounds;
use crate::workspace::checkpoint::TurnFacts;
use crate::workspace::links::real;
use crate::workspace::process;

pub const TO_LEAVE_SANDBOX: &str =
    "The owner can set `unsandboxed = true` under `[lend]` in that machine's bot.toml.";

pub struct Loan {
    folders: Vec<PathBuf>,
    pub may_leave_sandbox: bool,
    /// As of the latest call.
    pub facts: Mutex<TurnFacts>,
    /// For the model's history, until they are sent.
    pub notes: Mutex<Vec<String>>,
}

impl Loan {
    pub fn new(folders: Vec<PathBuf>, config: &Config) -> Loan {
        let (facts, notes) = Default::default();
        Loan { folders, may_leave_sandbox: may_leave_sandbox(config), facts, notes }
    }

    pub fn covers(&self, folder: &Path) -> bool {
        is_within(&real(folder), &self.folders)
    }

    /// The file tools keep to the lent folders. Commands also need the system and their toolchains, so only the
    /// rest of the home folder is hidden from them.
    pub(in crate::workspace) fn narrow(&self, mut bounds: Bounds, config: &Config) -> Bounds {
        let named =
            config.lend.readable.iter().chain(&config.tools.writable).map(|path| config.resolve(path));
        let temporary =
            [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into(), expand_home(Path::new(uploads::ROOT))];
        let lent: Vec<_> =
            named.chain(temporary).map(|path| real(&path)).chain(self.folders.clone()).collect();
        if !is_within(&bounds.workspace, &self.folders) {
            // A command has just put a link in the folder's place.
            (bounds.writable, bounds.checkout) = (Vec::new(), None);
        }
        let hidden = std::env::home_dir().map(|home| real(&home)).map(|home| {
            let repository =
                bounds.writable.iter().chain(&bounds.checkout).filter(|path| path.parent().is_some());
            let kept: Vec<_> = lent.iter().chain(repository).cloned().chain(tools_in(&home)).collect();
            all_but(&home, &kept)
        });
        bounds.narrowed(lent, hidden.unwrap_or_default())
    }
}

pub fn may_leave_sandbox(config: &Config) -> bool {
    config.lend.unsandboxed || config.tools.approval == Approval::Off
}

/// This machine's settings, with the server's where those are stricter.
pub fn stricter(mut config: Config, turn: &TurnSetup) -> Config {
    if turn.approval == Approval::Ask {
        config.tools.approval = Approval::Ask;
    }
    if config.tools.network == Network::Open {
        config.tools.network_hosts.clone_from(&turn.network_hosts);
    }
    config.tools.network = config.tools.network.max(turn.network);
    config
}

fn is_within(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

/// Where programs and their settings are: the dotfiles, wherever those lead, and the folders around those on `PATH`.
fn tools_in(home: &Path) -> Vec<PathBuf> {
    let entries = home.read_dir().into_iter().flatten().flatten();
    let dotfiles = entries
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"."))
        .map(|entry| real(&entry.path()));
    let installed = process::folders_on_path().into_iter().map(|folder| real(&folder)).map(|folder| {
        match folder.parent() {
            Some(prefix) if folder.ends_with("bin") && prefix != home => prefix.to_owned(),
            _ => folder,
        }
    });
    dotfiles.chain(installed).filter(|path| !home.starts_with(path)).collect()
}

/// The fewest paths that hold all of `path` but what is `kept`. A link holds nothing.
fn all_but(path: &Path, kept: &[PathBuf]) -> Vec<PathBuf> {
    if is_within(path, kept) || path.is_symlink() {
        Vec::new()
    } else if kept.iter().any(|inner| inner.starts_with(path)) {
        path.read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .flat_map(|entry| all_but(&entry.path(), kept))
            .collect()
    } else {
        vec![path.to_owned()]
    }
}

//! The editor's project, and the folder where the session works. The two may differ.

use std::path::{Path, PathBuf};

use baton_api::{ClientError, Op};

use super::Thread;
use crate::rpc::{self, Error};

/// The editor's project.
#[derive(Default)]
pub struct Folder {
    pub given: PathBuf,
    /// Free of links, as sessions name it.
    pub real: PathBuf,
}

impl Folder {
    pub fn find(cwd: &Path) -> Result<Folder, Error> {
        match cwd.canonicalize() {
            Ok(real) if cwd.is_absolute() && real.is_dir() && real.to_str().is_some() => {
                Ok(Folder { given: cwd.into(), real })
            }
            _ => Err(Error(
                rpc::INVALID_PARAMS,
                format!("`cwd` must be the absolute path of a folder, and {cwd:?} is not."),
            )),
        }
    }
}

impl Thread {
    pub(super) fn works_here(&self) -> bool {
        self.status.folder == self.folder.real && self.status.machine.as_deref() == self.client.machine()
    }

    fn command_to_move(&self) -> String {
        format!("/cd {}", located(self.client.machine(), &self.folder.real))
    }

    /// `None` if it works in the editor's folder, or the person has no tools.
    pub(super) fn where_it_works(&self) -> Option<String> {
        if self.works_here() || self.status.folder.as_os_str().is_empty() {
            return None;
        }
        let folder = located(self.status.machine.as_deref(), &self.status.folder);
        if !self.client.offers_folder() {
            return Some(format!("This session works in `{folder}` on the server, and not in this project."));
        }
        let how = match self.status.in_default_folder {
            true => "Your next message".into(),
            false => format!("`{}`", self.command_to_move()),
        };
        Some(format!("This session works in `{folder}`. {how} moves it to this project."))
    }

    /// A session that began in a chat has no folder of its own, and takes the one where it is first put to work.
    pub(super) async fn move_if_in_default_folder(&mut self) -> Result<bool, ClientError> {
        if self.status.in_default_folder {
            self.refresh().await;
        }
        let moves = self.status.in_default_folder && !self.works_here();
        if moves {
            self.submit(Op::text(self.command_to_move())).await?;
        }
        Ok(moves)
    }
}

/// A folder as `/cd` takes it.
fn located(machine: Option<&str>, path: &Path) -> String {
    format!("{}{}", machine.map(|machine| format!("{machine}:")).unwrap_or_default(), path.display())
}

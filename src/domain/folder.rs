//! Where a session's tools work.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// What the machine that has the store is called, as in `/cd server:notes`.
pub const SERVER: &str = "server";

/// As text it is an absolute path, or `machine:path`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub struct Folder {
    /// The machine that lends it. `None` for the one that has the store.
    pub machine: Option<String>,
    pub path: PathBuf,
}

impl Folder {
    pub fn on(machine: &str, path: impl Into<PathBuf>) -> Folder {
        Folder { machine: Some(machine.into()), path: path.into() }
    }

    /// The path, unless it is another machine's.
    pub fn here(&self) -> Option<&Path> {
        self.machine.is_none().then_some(&self.path)
    }
}

/// Splits `machine:rest`.
pub fn split_machine(text: &str) -> Option<(&str, &str)> {
    text.split_once(':').filter(|(machine, _)| is_machine_name(machine))
}

/// Whether a machine other than the server may go by it.
pub fn is_lender_name(name: &str) -> bool {
    is_machine_name(name) && !name.eq_ignore_ascii_case(SERVER)
}

fn is_machine_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(is_plain)
}

impl From<PathBuf> for Folder {
    fn from(path: PathBuf) -> Folder {
        Folder { machine: None, path }
    }
}

impl From<String> for Folder {
    fn from(text: String) -> Folder {
        split_machine(&text)
            .map_or_else(|| PathBuf::from(&text).into(), |(machine, path)| Folder::on(machine, path))
    }
}

impl From<Folder> for String {
    fn from(folder: Folder) -> String {
        folder.to_string()
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.machine.as_ref().map_or(Ok(()), |machine| write!(f, "{machine}:"))?;
        self.path.display().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colon_in_a_path_names_no_machine() {
        for folder in [PathBuf::from("/srv/a:b").into(), Folder::on("laptop", "/home/kim/a:b")] {
            assert_eq!(Folder::from(folder.to_string()), folder);
        }
    }
}

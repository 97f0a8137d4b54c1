//! Finding skills, and reading their front matter.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::bundle::{MAIN_FILE, Reader, is_clutter};
use crate::words;
use crate::workspace::{Local, Unreadable};

const MAX_FOLDERS: usize = 2000;
pub const MAX_DEPTH: usize = 3;
pub const MAX_NAME_CHARS: usize = 64;

pub struct Skill {
    pub description: String,
    pub folder: PathBuf,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
pub struct FrontMatter {
    pub name: Option<String>,
    pub description: Option<String>,
}

/// The skills' folders, those of the project first. They may be sorted into subfolders.
fn folders(local: &Local) -> impl Iterator<Item = PathBuf> {
    let config = local.config();
    let configured = config.tools.skills.iter().map(|path| config.resolve(path));
    let roots =
        [local.folder.join(".agents/skills")].into_iter().chain(configured).chain([config.paths.skills()]);
    let mut pending: Vec<(PathBuf, usize)> = roots.rev().map(|root| (root, 0)).collect();
    let visits = std::iter::from_fn(move || {
        let (folder, depth) = pending.pop()?;
        if folder.join(MAIN_FILE).is_file() {
            return Some(Some(folder));
        }
        let entries =
            folder.read_dir().into_iter().flatten().flatten().filter(|_| depth < MAX_DEPTH).take(MAX_FOLDERS);
        let mut inner: Vec<PathBuf> =
            entries.filter(|entry| !is_clutter(&entry.file_name())).map(|entry| entry.path()).collect();
        inner.sort();
        pending.extend(inner.into_iter().rev().filter(|path| path.is_dir()).map(|path| (path, depth + 1)));
        Some(None)
    });
    visits.take(MAX_FOLDERS).flatten()
}

pub fn find(local: &Local) -> (BTreeMap<String, Skill>, Vec<Unreadable>) {
    let (mut skills, mut unreadable) = (BTreeMap::new(), Vec::new());
    let reader = LazyCell::new(|| Reader::new(local));
    for folder in folders(local) {
        match reader.text(&folder, Path::new(MAIN_FILE)).and_then(|text| describe(&folder, &text)) {
            Ok((name, description)) => _ = skills.entry(name).or_insert(Skill { description, folder }),
            // An operator can fix only their own.
            Err(error) if local.person.is_owner() || folder.starts_with(&local.folder) => {
                unreadable.push(Unreadable::new(folder.join(MAIN_FILE), &error));
            }
            Err(_) => {}
        }
    }
    (skills, unreadable)
}

/// The name and description. The folder's name and the first line stand in for missing ones.
fn describe(folder: &Path, text: &str) -> Result<(String, String)> {
    let (front, body) = split(text);
    let is_unclosed = body.len() == text.len() && text.trim_start().starts_with("---");
    ensure!(!is_unclosed, "its front matter has no end. Add a line of `---` after it");
    let name = front.name.filter(|name| !name.trim().is_empty());
    let name = name.unwrap_or_else(|| folder.file_name().unwrap_or_default().to_string_lossy().into_owned());
    let first_line = || {
        let line = body.lines().find(|line| !line.trim().is_empty());
        line.unwrap_or_default().trim_start_matches('#').to_owned()
    };
    Ok((words::one_line(&name, MAX_NAME_CHARS), front.description.unwrap_or_else(first_line)))
}

pub fn split(text: &str) -> (FrontMatter, &str) {
    let Some((yaml, body)) = text.trim_start().strip_prefix("---").and_then(|rest| rest.split_once("\n---"))
    else {
        return (FrontMatter::default(), text);
    };
    // Many published skills have a colon in an unquoted description, which YAML refuses.
    let field = |key: &str| {
        yaml.lines()
            .find_map(|line| Some(line.strip_prefix(key)?.trim().trim_matches(['"', '\'']).to_owned()))
    };
    let by_line = |_| FrontMatter { name: field("name:"), description: field("description:") };
    (serde_yaml_ng::from_str(yaml).unwrap_or_else(by_line), body.trim_start_matches('-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn front_matter_is_read_as_people_write_it() {
        for description in ["\"Use when: asked\"", "Use when: asked", ">-\n  Use when:\n  asked"] {
            let text =
                format!("---\nname: pdf\ndescription: {description}\nmetadata:\n  version: 1\n---\nBody");
            let front = FrontMatter { name: Some("pdf".into()), description: Some("Use when: asked".into()) };
            assert_eq!(split(&text), (front, "\nBody"));
        }
        assert_eq!(split("# Title"), (FrontMatter::default(), "# Title"));
    }
}

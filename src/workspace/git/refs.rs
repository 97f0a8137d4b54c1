//! Where a repository's branches and tags point, and how that has changed.

use std::collections::{BTreeMap, BTreeSet};

use super::repository::{Repository, text};
use crate::words;

/// The reftable format is binary. Its list of tables changes whenever a ref does.
const REFTABLE: &str = "reftable/tables.list";

#[derive(Clone, Debug, Default)]
pub struct Refs {
    /// By full name, `HEAD` included: a commit, or `ref: ` and another name.
    targets: BTreeMap<String, String>,
    /// Their commits. Only the newest has a ref.
    stashes: BTreeSet<String>,
}

impl Refs {
    pub fn of(Repository { git_dir, common_dir, .. }: &Repository) -> Refs {
        let packed = text(&common_dir.join("packed-refs")).unwrap_or_default();
        let packed = packed.lines().filter_map(|line| line.split_once(' '));
        let mut refs: BTreeMap<_, _> = packed
            .filter(|(_, name)| name.starts_with("refs/"))
            .map(|(commit, name)| (name.to_owned(), commit.to_owned()))
            .collect();
        let loose = ignore::WalkBuilder::new(common_dir.join("refs")).standard_filters(false).build();
        let loose = loose.flatten().filter_map(|entry| {
            let name = entry.path().strip_prefix(common_dir).ok()?.to_string_lossy().into_owned();
            Some((name, entry.into_path()))
        });
        let others = [("HEAD".into(), git_dir.join("HEAD")), (REFTABLE.into(), common_dir.join(REFTABLE))];
        for (name, file) in loose.chain(others).filter(|(name, _)| !name.ends_with(".lock")) {
            refs.extend(text(&file).map(|target| (name, target.trim().to_owned())));
        }
        let log = text(&common_dir.join("logs/refs/stash")).unwrap_or_default();
        let logged = log.lines().filter_map(|line| line.split(' ').nth(1)).map(String::from);
        Refs { stashes: logged.chain(refs.remove("refs/stash")).collect(), targets: refs }
    }

    /// Phrases in Markdown, such as "moved `main` from `1a2b3c4` to `5d6e7f8`".
    pub fn moves_to(&self, after: &Refs) -> Vec<String> {
        let names: BTreeSet<_> = self.targets.keys().chain(after.targets.keys()).collect();
        let phrase = |name: &String| {
            Some(match (self.targets.get(name), after.targets.get(name)) {
                (old, new) if old == new => return None,
                _ if name == REFTABLE => "moved a branch or a tag (see `git reflog`)".into(),
                (Some(old), Some(new)) => {
                    format!("moved {} from {} to {}", short(name), short(old), short(new))
                }
                (None, new) => format!("created {} at {}", short(name), short(new?)),
                (Some(old), None) => format!("deleted {}, which was at {}", short(name), short(old)),
            })
        };
        let made = after.stashes.difference(&self.stashes).map(|it| format!("made the stash {}", short(it)));
        let dropped =
            self.stashes.difference(&after.stashes).map(|it| format!("removed the stash {}", short(it)));
        names.into_iter().filter_map(phrase).chain(made).chain(dropped).collect()
    }
}

/// A name or a commit as git shows it.
fn short(text: &str) -> String {
    let text = text.strip_prefix("ref: ").unwrap_or(text);
    let name = ["refs/heads/", "refs/remotes/", "refs/"].iter().find_map(|prefix| text.strip_prefix(prefix));
    let is_commit = text.len() >= 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    words::code(&match name {
        Some(name) => words::one_line(name, 100),
        None if is_commit => text[..7].to_owned(),
        // The file may be a hard link to anything.
        None if text == "HEAD" => text.to_owned(),
        None => "?".to_owned(),
    })
}

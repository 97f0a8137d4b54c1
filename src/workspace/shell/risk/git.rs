//! The risks of a git command.

use super::{Risk, among, has_flag};
use crate::workspace::git::is_harmless;

pub fn risk(mut arguments: &[&str]) -> Option<Risk> {
    loop {
        arguments = match arguments {
            ["-c", setting, ..] if setting.starts_with("alias.") => return Some(Risk::Unreadable),
            ["-C" | "-c" | "--git-dir" | "--work-tree" | "--namespace", _, rest @ ..] => rest,
            [option, rest @ ..] if option.starts_with('-') => rest,
            ["push" | "send-pack" | "send-email", ..] | ["subtree" | "lfs", "push", ..] => {
                return Some(Risk::Publishes);
            }
            ["clean", rest @ ..] if !has_flag(rest, 'n') && !rest.contains(&"--dry-run") => {
                return Some(Risk::DeletesFolders);
            }
            ["stash", "drop" | "clear", ..]
            | ["reflog", "expire" | "delete", ..]
            | ["filter-branch" | "filter-repo", ..] => {
                return Some(Risk::DropsHistory);
            }
            ["remote", "add" | "set-url" | "rename" | "remove" | "rm", ..]
            | ["lfs", "install" | "uninstall", ..] => return Some(Risk::GitSetup),
            ["config", rest @ ..] => return changes_a_risky_setting(rest).then_some(Risk::GitSetup),
            [verb, ..] if verb.contains('$') => return Some(Risk::Unreadable),
            _ => return None,
        }
    }
}

fn changes_a_risky_setting(mut arguments: &[&str]) -> bool {
    let mut removes = false;
    loop {
        arguments = match arguments {
            ["-f" | "--file", file, ..] if !file.contains(".git/") && !file.contains("gitconfig") => {
                return false;
            }
            ["-f" | "--file" | "--type" | "--default" | "--comment", _, rest @ ..] => rest,
            [word, ..] if word.starts_with("--get") || among("get list -l --list", word) => return false,
            [word, ..] if among("e edit rename-section remove-section", word.trim_start_matches('-')) => {
                return true;
            }
            [word, rest @ ..] if word.starts_with('-') || among("set unset", word) => {
                removes |= word.contains("unset");
                rest
            }
            [key, value, ..] => return !is_harmless(key, value),
            [key] => return removes && !is_harmless(key, ""),
            [] => return false,
        }
    }
}

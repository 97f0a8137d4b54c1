//! Wording for what checkpoints cover, what they leave out and what a rollback did.

use std::collections::{BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::CheckpointRef;
use super::plan::Plan;
use super::tree::{Tree, Why};
use crate::domain::TurnId;
use crate::store::Record;
use crate::words;

pub const DOUBT: &str = "it cannot be told who made the change (another session was at work, a question was open, or Baton was off)";

pub const OFF: &str = "Checkpoints are off. Set `enabled = true` under `[checkpoints]` in bot.toml.";

/// A path as text that no terminal will act on.
pub fn name(path: &OsStr) -> String {
    path.to_string_lossy().replace(char::is_control, "\u{fffd}")
}

/// "`a`, `b` and 3 more".
pub fn names(paths: impl IntoIterator<Item = impl AsRef<OsStr>>, shown: usize) -> String {
    let mut paths = paths.into_iter();
    let span = |path: &OsStr| words::code(&words::clip(&name(path), 200));
    let first: Vec<_> = paths.by_ref().take(shown).map(|path| span(path.as_ref())).collect();
    match paths.count() {
        0 => first.join(", "),
        more => format!("{} and {} more", first.join(", "), words::grouped(more as u64)),
    }
}

pub fn gone(id: TurnId) -> String {
    format!(
        "There is no checkpoint @{id} in this session's folder. It may have been cleared, or the session may have \
         moved. `/rollback` lists them."
    )
}

pub fn beyond_undo(paths: &[OsString]) -> Option<String> {
    (!paths.is_empty()).then(|| {
        format!(
            "A rollback cannot undo the change to {}: too large or unreadable, so no copy was kept.",
            names(paths, 5)
        )
    })
}

pub fn ignored(paths: &[OsString]) -> Option<String> {
    (!paths.is_empty())
        .then(|| format!("The turn also changed {}: ignored, so no copy was kept.", names(paths, 5)))
}

pub fn renamed(pairs: &[(OsString, OsString)]) -> Option<String> {
    (!pairs.is_empty()).then(|| {
        format!(
            "The turn moved {} to {}. A rollback does not move back what is ignored or too large: do that yourself.",
            names(pairs.iter().map(|(from, _)| from), 10),
            names(pairs.iter().map(|(_, to)| to), 10)
        )
    })
}

/// What a command did to the refs of a repository, which may lie in a folder of the workspace.
pub fn moves(folder: Option<&Path>, moves: &[String]) -> Option<String> {
    const SHOWN: usize = 6;
    let place = folder.map(|folder| format!(" at {}", names([folder], 1))).unwrap_or_default();
    let more =
        moves.get(SHOWN..).filter(|more| !more.is_empty()).map(|more| format!("and {} more", more.len()));
    let shown: Vec<_> = moves.iter().take(SHOWN).cloned().chain(more).collect();
    (!moves.is_empty())
        .then(|| format!("In git{place}, the turn {}. A rollback leaves that as it is.", shown.join("; ")))
}

/// The records' notices, each once.
pub fn notices(records: &[Record]) -> Vec<String> {
    const SHOWN: usize = 10;
    let all = records.iter().filter(|record| !record.kind.is_rollback()).flat_map(|record| &record.notice);
    let mut all = distinct(all.flat_map(|notice| notice.split("\n\n")).map(String::from).collect());
    if all.len() > SHOWN {
        let more = words::count((all.len() - SHOWN) as u64, "more note");
        all.splice(SHOWN.., [format!("And {more} like these. `/rollback diff N` shows one turn's.")]);
    }
    all
}

pub fn distinct(mut paragraphs: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    paragraphs.retain(|paragraph| seen.insert(paragraph.clone()));
    paragraphs
}

/// A list of what a rollback does and leaves. `itself` names the checkpoint that it makes.
pub fn outcome(plan: &Plan, itself: CheckpointRef) -> Option<String> {
    let steps = |kept: bool| {
        let steps = plan.steps.iter().filter(move |(_, step)| step.after.is_some() == kept);
        names(steps.map(|(path, _)| path), 10)
    };
    let mut groups = vec![
        ("Restored".to_owned(), steps(true)),
        ("Removed".to_owned(), steps(false)),
        (
            "Changed since, by you or by other work, and those changes are kept".to_owned(),
            names(&plan.merged, 10),
        ),
        (
            format!(
                "Changed since, by you or by other work. Those changes went too, and `/rollback {itself}` brings them back"
            ),
            names(&plan.overwritten, 10),
        ),
    ];
    for reason in plan.left.values().collect::<BTreeSet<_>>() {
        let paths = plan.left.iter().filter(|(_, other)| *other == reason).map(|(path, _)| path);
        groups.push((format!("Left as it is, because {reason}"), names(paths, 10)));
    }
    let groups = groups.into_iter().filter(|(_, paths)| !paths.is_empty());
    groups
        .map(|(heading, paths)| format!("- {heading}: {paths}"))
        .reduce(|list, line| format!("{list}\n{line}"))
}

pub fn is_partial(tree: &Tree) -> bool {
    tree.values().any(|item| item.node.skipped() == Some(Why::OverBudget))
}

/// A list item for each reason that something was skipped.
pub fn skipped(tree: &Tree) -> Vec<String> {
    let reasons = [
        (Why::TooLarge, "larger than `checkpoints.max_file_mib`"),
        (Why::OverBudget, "past the limits of one checkpoint"),
        (Why::Unreadable, "unreadable"),
        (Why::Ignored, "ignored"),
    ];
    let line = |(why, reason)| {
        let paths = tree.iter().filter(|(_, item)| item.node.skipped() == Some(why));
        let paths = names(paths.map(|(path, _)| path), 4);
        (!paths.is_empty()).then(|| format!("- {reason}: {paths}"))
    };
    reasons.into_iter().filter_map(line).collect()
}

//! Which commands may write the whole checkout when the workspace is only a subfolder of it.
//!
//! Held to the subfolder, `git switch` would move the branch and leave the other files behind.

use std::path::Path;

use super::reach::names_a_program;
use super::risk::lexer::{self, Simple};
use super::risk::{among, has_flag};

/// Unless forced, they refuse to overwrite what is not committed or stashed.
const MOVE_THE_CHECKOUT: &str = "switch checkout stash merge pull rebase cherry-pick revert";
const COMPANIONS: &str = "status log diff branch add commit fetch";
const FILTERS: &str = "head tail cat grep echo true";
const PLAIN_CHECKOUT_OPTIONS: &str = "- -b -q --quiet -t --track --detach";

/// Whether it is such a git command, with nothing beside it that writes files.
pub fn needs_checkout(script: &str, cwd: &Path) -> bool {
    let commands = lexer::commands(script).unwrap_or_default();
    let moves = |command: &Simple| {
        command.words.get(1).is_some_and(|verb| command.words[0] == "git" && among(MOVE_THE_CHECKOUT, verb))
    };
    commands.iter().any(moves) && commands.iter().all(|command| loses_nothing(command, cwd))
}

fn loses_nothing(Simple { words, targets, .. }: &Simple, cwd: &Path) -> bool {
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let is_risky = |word: &&str| {
        word.contains('$')
            || names_a_program(word)
            || ["--fo", "--disc", "--out"].iter().any(|it| word.starts_with(it))
    };
    // Given a path, `git checkout` discards the changes to it.
    let is_branch = |word: &&str| {
        among(PLAIN_CHECKOUT_OPTIONS, word)
            || !(word.starts_with('-')
                || word.contains([':', '*', '?', '[', '{', '~'])
                || word.contains("..")
                || cwd.join(word).exists())
    };
    let is_safe = match &words[..] {
        ["git", _, rest @ ..] if rest.iter().any(is_risky) || has_flag(rest, 'f') || has_flag(rest, 'x') => {
            false
        }
        ["git", "checkout", rest @ ..] => rest.iter().all(is_branch),
        ["git", verb, ..] => among(MOVE_THE_CHECKOUT, verb) || among(COMPANIONS, verb),
        [program, ..] => among(FILTERS, program),
        [] => true,
    };
    is_safe && targets.iter().all(|target| among("/dev/null 1 2", target))
}

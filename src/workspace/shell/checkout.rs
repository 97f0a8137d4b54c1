//! Which commands may write the whole checkout when the workspace is only a subfolder of it.
//!
//! Held to the subfolder, `git switch` would move the branch, leave the other files behind, and succeed.

use std::path::Path;

use anyhow::{Result, ensure};

use super::reach::names_a_program;
use super::risk::lexer::{self, Simple};
use super::risk::{KEYWORDS, among, has_flag};
use crate::workspace::bounds::Bounds;
use crate::workspace::git;

/// Unless forced, they refuse to overwrite what is not committed or stashed.
const MOVE_THE_CHECKOUT: &str = "switch checkout stash merge pull rebase cherry-pick revert";
const COMPANIONS: &str = "status log show diff branch add commit fetch rev-parse describe ls-files";
const FILTERS: &str = "head tail cat grep wc ls pwd echo true";
const PLAIN_CHECKOUT_OPTIONS: &str = "- -b -q --quiet -t --track --detach";

#[derive(Clone, Copy, PartialEq)]
pub enum Checkout {
    NotNeeded,
    /// By git commands that lose nothing, with nothing beside them that writes files.
    Needed,
    /// By git commands that may discard what is not committed.
    NeededByForce,
}

/// It blocks. The error is for a script that needs the checkout and runs other programs too.
pub fn need(bounds: &Bounds, script: &str, cwd: &Path) -> Result<Checkout> {
    let commands = bounds.checkout.as_ref().and_then(|_| lexer::commands(script)).unwrap_or_default();
    let moves = |command: &Simple| git_call(command).is_some_and(|(verb, _)| among(MOVE_THE_CHECKOUT, verb));
    if commands.iter().any(moves) && commands.iter().all(|command| loses_nothing(command, cwd)) {
        return Ok(Checkout::Needed);
    }
    let mut calls = commands.iter().filter_map(git_call);
    let Some((verb, _)) = calls.find(|(verb, rest)| reaches_outside(bounds, verb, rest)) else {
        return Ok(Checkout::NotNeeded);
    };
    ensure!(
        commands.iter().all(|command| git_call(command).is_some() || loses_nothing(command, cwd)),
        "Not run: this `git {verb}` can change files outside the working directory, which only git may do. \
         Run it as a command of its own."
    );
    Ok(Checkout::NeededByForce)
}

/// The verb and its arguments.
fn git_call(command: &Simple) -> Option<(&str, Vec<&str>)> {
    let words = command.words.iter().map(String::as_str).skip_while(|word| among(KEYWORDS, word));
    let words: Vec<_> = words.collect();
    let mut arguments = words.strip_prefix(&["git"])?;
    loop {
        arguments = match arguments {
            ["-C" | "-c", _, rest @ ..] => rest,
            [option, rest @ ..] if option.starts_with('-') => rest,
            _ => return arguments.split_first().map(|(verb, rest)| (*verb, rest.to_vec())),
        }
    }
}

/// Whether it goes to a commit that differs outside the workspace. What a pull brings is not known yet.
fn reaches_outside(bounds: &Bounds, verb: &str, arguments: &[&str]) -> bool {
    let goes_to_a_commit = match verb {
        "pull" => return true,
        "reset" => arguments.iter().any(|word| among("--hard --merge --keep", word)),
        "checkout" => !arguments.contains(&"--"),
        _ => among("switch merge rebase cherry-pick", verb),
    };
    let operands = arguments.iter().map(|word| if *word == "-" { "@{-1}" } else { word });
    // Git makes a branch from the remote's one of the same name.
    let mut commits = operands
        .filter(|word| !word.starts_with('-'))
        .flat_map(|name| [name.into(), format!("origin/{name}")]);
    goes_to_a_commit && commits.any(|commit| git::differs_outside(bounds, &commit))
}

fn loses_nothing(Simple { words, targets, .. }: &Simple, cwd: &Path) -> bool {
    let words: Vec<_> = words.iter().map(String::as_str).filter(|word| *word != "--no-pager").collect();
    let is_risky = |word: &&str| {
        word.contains('$')
            || names_a_program(word)
            || ["--fo", "--disc", "--out"].iter().any(|it| word.starts_with(it))
    };
    // Given a path, `git checkout` discards the changes to it.
    let is_branch = |word: &&str| {
        among(PLAIN_CHECKOUT_OPTIONS, word)
            || !(word.starts_with(['-', '~'])
                || word.contains([':', '*', '?', '[', '{'])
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

//! Completion of commands, their arguments and `@paths`.

use std::path::{Path, PathBuf};

use baton_api::commands::{self, Command, Spec, TABLE};
use reedline::{Completer, CompletionResult, IdeMenu, MenuBuilder, ReedlineMenu, Span, Suggestion};

use super::prompt::INDICATOR;
use crate::connection::Console;
use crate::controls::visible;
use crate::theme::{ACCENT, PLAIN};

pub const MENU: &str = "completions";
const MAX_PATHS: usize = 500;

pub fn menu() -> ReedlineMenu {
    let menu = IdeMenu::default()
        .with_name(MENU)
        .with_marker(INDICATOR)
        .with_text_style(PLAIN)
        .with_match_text_style(ACCENT)
        .with_selected_text_style(ACCENT.reverse())
        .with_selected_match_text_style(ACCENT.reverse())
        .with_correct_cursor_pos(true)
        .with_max_completion_width(76)
        .with_max_completion_height(8);
    ReedlineMenu::EngineCompleter(Box::new(menu))
}

pub struct Completions(pub Console);

impl Completer for Completions {
    fn complete(&mut self, line: &str, cursor: usize) -> CompletionResult {
        let typed = line.get(..cursor).unwrap_or(line);
        let (replaced, offers) = self.offers(typed);
        let span = Span::new(typed.len() - replaced.len(), typed.len());
        let column = offers.iter().map(|offer| offer.value.chars().count()).max().unwrap_or(0);
        let suggestion = |offer: Offer| Suggestion {
            display_override: Some(visible(format!("{:column$}  {}", offer.value, offer.about).trim_end())),
            append_whitespace: !offer.value.ends_with('/'),
            value: offer.value,
            span,
            ..Suggestion::default()
        };
        CompletionResult::fresh(offers.into_iter().map(suggestion).collect::<Vec<_>>())
    }
}

struct Offer {
    value: String,
    about: String,
}

impl Offer {
    fn bare(value: String) -> Offer {
        Offer { value, about: String::new() }
    }
}

impl Completions {
    /// The end of `typed` that is to be replaced, and what may replace it.
    fn offers<'a>(&self, typed: &'a str) -> (&'a str, Vec<Offer>) {
        let word = last_word(typed);
        if let Some(path) = word.strip_prefix('@') {
            let mention = |path: String| Offer::bare(format!("@{}", path.replace(' ', "\\ ")));
            return (word, paths(&path.replace("\\ ", " "), &folder()).into_iter().map(mention).collect());
        }
        let Some(command) = typed.strip_prefix('/') else { return ("", Vec::new()) };
        match command.split_once(' ') {
            None => (typed, command_names(command)),
            Some((name, argument)) => {
                let argument = argument.trim_start();
                (
                    argument,
                    commands::find(name).map(|spec| self.arguments(spec, argument)).unwrap_or_default(),
                )
            }
        }
    }

    fn arguments(&self, spec: &Spec, typed: &str) -> Vec<Offer> {
        if spec.completes() {
            let offer = |choice: baton_api::Choice| {
                let about = choice.label.strip_prefix(&choice.value).unwrap_or(&choice.label);
                Offer { about: about.trim_start_matches(' ').to_owned(), value: choice.value }
            };
            return self.0.complete(spec.name, typed).into_iter().map(offer).collect();
        }
        let values = match spec.command {
            Command::Cd => paths(typed, &folder()).into_iter().filter(|path| path.ends_with('/')).collect(),
            command => keywords(command)
                .iter()
                .filter(|word| word.starts_with(typed))
                .map(|word| word.to_string())
                .collect::<Vec<_>>(),
        };
        values.into_iter().map(Offer::bare).collect()
    }
}

fn folder() -> PathBuf {
    std::env::current_dir().unwrap_or_default()
}

fn command_names(typed: &str) -> Vec<Offer> {
    let all = TABLE.iter().map(|spec| (spec.name, spec.about)).chain([("exit", "Leave the chat")]);
    let typed = typed.to_ascii_lowercase();
    let offer = |(name, about): (&str, &str)| Offer { value: format!("/{name}"), about: about.to_owned() };
    all.filter(|(name, _)| name.starts_with(&typed)).map(offer).collect()
}

fn keywords(command: Command) -> &'static [&'static str] {
    match command {
        Command::Mirror | Command::Open => &["on", "off"],
        Command::Memory => &["add", "forget", "clear"],
        Command::Compress => &["here", "focus"],
        Command::Approve => &["session"],
        Command::Rollback => &["diff"],
        Command::Snapshot => &["create", "restore", "prune"],
        Command::Goal => &["pause", "resume", "clear"],
        Command::Subgoal => &["remove"],
        Command::Cron => &["add", "run", "pause", "resume", "remove", "history"],
        _ => &[],
    }
}

/// A space after a backslash is part of the word.
fn last_word(text: &str) -> &str {
    let gap = text.rmatch_indices([' ', '\n', '\t']).find(|(at, _)| !text[..*at].ends_with('\\'));
    &text[gap.map_or(0, |(at, _)| at + 1)..]
}

/// The paths that start with `typed`. Those of folders end in a slash.
fn paths(typed: &str, cwd: &Path) -> Vec<String> {
    let (parent, start) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
    let folder = match (parent.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => cwd.join(parent),
    };
    let wanted = |name: &String| {
        name.starts_with(start)
            && (start.starts_with('.') || !name.starts_with('.'))
            && !name.contains(char::is_control)
    };
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let names =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(wanted).take(MAX_PATHS);
    let path = |name: String| format!("{parent}{name}{}", if folder.join(&name).is_dir() { "/" } else { "" });
    let mut paths: Vec<String> = names.map(path).collect();
    paths.sort();
    paths
}

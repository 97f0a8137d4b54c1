//! A TOML error as a line number, a cause and a fix. It never quotes a value, which may be a key.

use super::platforms::Problem;
use crate::domain::Platform;
use crate::words;

pub fn explain(problem: &Problem, text: &str) -> String {
    let number = line_at(text, problem.at);
    let line = text.lines().nth(number - 1).unwrap_or_default();
    let message = problem.message.trim();
    let cause =
        unknown_name(message).or_else(|| wrong_type(message, line)).unwrap_or_else(|| syntax(message, line));
    format!("line {number}: {cause}")
}

pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

fn unknown_name(message: &str) -> Option<String> {
    let kind = if message.starts_with("unknown field") {
        "key"
    } else if message.starts_with("unknown variant") {
        "value"
    } else {
        return None;
    };
    let mut names = message.split('`').skip(1).step_by(2);
    let (typed, mut valid): (_, Vec<_>) = (names.next()?, names.collect());
    // At the top of the file, the platforms' tables are valid too.
    if valid.contains(&"providers") {
        valid.extend(Platform::all().map(|platform| -> &str { platform.key() }));
    }
    let shown = words::clip(typed, 24);
    Some(match words::nearest(typed, valid.iter().copied()) {
        Some(nearest) => format!("unknown {kind} `{shown}`. Did you mean `{nearest}`?"),
        None => format!("unknown {kind} `{shown}`. Valid here: {}.", valid.join(", ")),
    })
}

fn wrong_type(message: &str, line: &str) -> Option<String> {
    let is_about_a_value =
        |rest: &&str| ["type", "value", "length"].iter().any(|kind| rest.starts_with(kind));
    let (_, expected) =
        message.strip_prefix("invalid ").filter(is_about_a_value)?.rsplit_once(", expected ")?;
    let expected = match expected {
        "a sequence" if line.contains("[webhook]") => "written in double brackets, as [[webhook]]",
        "a sequence" if line.trim_start().starts_with('[') => "written in double brackets, such as [[cron]]",
        "a sequence" => "a list, such as [\"a\", \"b\"]",
        "a boolean" => "true or false, without quotes",
        "a string" | "path string" => "text in quotes",
        "u32" | "u64" | "usize" => "a whole number, without quotes",
        _ if expected.starts_with("a nonzero") => "a whole number above zero",
        _ if expected.starts_with("struct ") || expected == "a map" => "a table, with its own [heading]",
        _ => expected,
    };
    let key = line.split_once('=').map_or(line, |(key, _)| key).trim();
    Some(format!("`{}` must be {expected}.", words::clip(key, 24)))
}

fn syntax(message: &str, line: &str) -> String {
    let fix = if line.contains(['“', '”', '‘', '’']) {
        " Use straight quotes (\"), not curly ones."
    } else if line.contains('\u{a0}') {
        " The line has a no-break space; type a plain one."
    } else if message.contains("escape") || message.contains("unicode") {
        " Put text that has backslashes in 'single quotes'."
    } else if message.contains("string, expected `") {
        " Close the quotes on the same line."
    } else if message.contains("duplicate") {
        " Keep one of the two."
    } else {
        ""
    };
    format!("{}.{fix}", message.replace('\n', "; ").trim_end_matches('.'))
}

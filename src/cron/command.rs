//! `/cron`, typed on a phone as often as not: with curly quotes, long dashes or no quotes at all.

use anyhow::Result;
use chrono::Weekday;

use super::{JobFields, JobManager, JobSpec};
use crate::config::Config;
use crate::domain::{Folder, Person, Source};
use crate::misuse::misuse;
use crate::store::Db;
use crate::words;

const USAGE: &str = "Add a job with `/cron add NAME SCHEDULE | PROMPT`, such as \
    `/cron add news weekdays at 8 | Sum up the news`, or with the options `--schedule`, `--prompt`, `--script`, \
    `--gate`, `--deliver`, `--timezone`, `--grace` and `--timeout`. `/cron edit NAME` takes the same, and \
    `--rename`. `/cron show`, `run`, `pause`, `resume`, `remove` and `history` take a job's name.";
/// The last is for `edit` alone.
const OPTIONS: [&str; 9] =
    ["schedule", "prompt", "script", "gate", "deliver", "timezone", "grace", "timeout", "rename"];
const QUOTES: [(char, char); 5] = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’'), ('„', '“')];

pub fn command(
    db: &Db,
    config: &Config,
    person: &Person,
    source: &Source,
    cwd: &Folder,
    argument: &str,
    quote: Option<&str>,
) -> Result<String> {
    let manager = JobManager::open(db, config, person, Some(source))?;
    let (verb, rest) = words::first_word(argument);
    let name = Some(unquoted(rest)).filter(|name| !name.is_empty());
    match (&*verb, name) {
        ("", _) => Ok(format!("{}\n\n{USAGE}", manager.list()?)),
        ("list" | "ls", _) => manager.list(),
        ("history", _) => manager.history(name),
        ("add" | "create", Some(_)) => manager.add(spec(rest, quote)?, Some(cwd.to_owned())),
        ("edit" | "update", Some(_)) => {
            let (name, mut edit) = fields(rest, &OPTIONS)?;
            edit.prompt = edit.prompt.map(|prompt| words::paragraphs([&*prompt, quote.unwrap_or_default()]));
            manager.edit(name, &edit)
        }
        ("show", Some(name)) => manager.show(name),
        ("run", Some(name)) => manager.run(name),
        ("pause", Some(name)) => manager.pause(name),
        ("resume", Some(name)) => manager.resume(name),
        ("remove" | "rm" | "delete", Some(name)) => manager.remove(name),
        ("help", _) => Ok(USAGE.into()),
        _ => Err(misuse!("{USAGE}")),
    }
}

/// A message that the command replied to becomes part of the prompt.
fn spec(text: &str, quote: Option<&str>) -> Result<JobSpec> {
    let options = &OPTIONS[..OPTIONS.len() - 1];
    if starts_with_schedule(&text[..end_of_value(text, options)]) {
        return Err(misuse!("Give the job a name before its schedule. {USAGE}"));
    }
    let (name, mut given) = fields(text, options)?;
    if let (Some(quote), None) = (quote, &given.script) {
        given.prompt = Some(words::paragraphs([given.prompt.as_deref().unwrap_or_default(), quote]));
    }
    if given.schedule.as_ref().is_none_or(String::is_empty)
        || (given.prompt.is_none() && given.script.is_none())
    {
        return Err(misuse!("A job needs a name, a schedule and a prompt or script. {USAGE}"));
    }
    JobFields { name: Some(name.into()), ..given }.into_spec()
}

/// The job's name, and whatever is given after it.
fn fields<'a>(text: &'a str, options: &[&'static str]) -> Result<(&'a str, JobFields)> {
    let (head, mut rest) = text.split_at(end_of_value(text, options));
    let (name, head) = first_item(head);
    let (schedule, prompt) = match head.split_once('|') {
        _ if closing_quote(head).is_some() => first_item(head),
        Some(halves) => halves,
        None => (head, ""),
    };
    let filled = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let prompt = filled(unquoted(prompt.trim_start_matches('|')));
    let mut given = JobFields { schedule: filled(schedule.trim()), prompt, ..JobFields::default() };
    while let Some((option, after)) = option_at(rest, options) {
        let (value, more) = after.split_at(end_of_value(after, options));
        let field = match option {
            "schedule" if given.schedule.is_some() => {
                return Err(misuse!("Put a name of several words in quotes."));
            }
            "schedule" => &mut given.schedule,
            "prompt" => &mut given.prompt,
            "script" => &mut given.script,
            "gate" => &mut given.gate,
            "deliver" => &mut given.deliver,
            "timezone" => &mut given.timezone,
            "grace" => &mut given.grace,
            "timeout" => &mut given.timeout,
            _ => &mut given.name,
        };
        *field = Some(unquoted(value).to_owned());
        rest = more;
    }
    Ok((name, given))
}

/// Else "every monday at 9" would be a job named "every" that runs once.
fn starts_with_schedule(text: &str) -> bool {
    const REPEATS: [&str; 5] = ["daily", "everyday", "weekends", "weekly", "monthly"];
    let (first, rest) = words::first_word(text);
    let repeats = REPEATS.contains(&&*first) || first.ends_with("days");
    let is_day = first.parse::<Weekday>().is_ok() || matches!(&*first, "today" | "weekday");
    let second = words::first_word(rest).0;
    !rest.is_empty()
        && (matches!(&*first, "every" | "each" | "in" | "at" | "on" | "tomorrow" | "tonight")
            || (repeats && matches!(&*second, "at" | "on"))
            || (is_day && (second == "at" || is_time_of_day(&second)))
            || (first == "next" && second.parse::<Weekday>().is_ok()))
}

fn is_time_of_day(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit())
        && (word.contains(':') || word.ends_with("am") || word.ends_with("pm"))
}

/// The option that `text` starts with, and what follows it.
fn option_at<'a>(text: &'a str, options: &[&'static str]) -> Option<(&'static str, &'a str)> {
    let text = ["--", "—", "–"].into_iter().find_map(|dash| text.trim_start().strip_prefix(dash))?;
    let (word, rest) = text.split_once(|c: char| c.is_whitespace() || c == '=').unwrap_or((text, ""));
    options
        .iter()
        .copied()
        .find(|option| word.eq_ignore_ascii_case(option))
        .map(|option| (option, rest.trim_start()))
}

/// A value runs to the next option that is not inside its quotes.
fn end_of_value(text: &str, options: &[&'static str]) -> usize {
    let from = closing_quote(text).unwrap_or(0);
    let starts_option = |at: &usize| {
        let after_space = *at == 0 || text[..*at].ends_with(char::is_whitespace);
        after_space && option_at(&text[*at..], options).is_some()
    };
    text[from..]
        .match_indices(['-', '—', '–'])
        .map(|(at, _)| from + at)
        .find(starts_option)
        .unwrap_or(text.len())
}

/// Where the quote that `text` opens is closed, at the end of a word.
fn closing_quote(text: &str) -> Option<usize> {
    let (open, close) = QUOTES.into_iter().find(|(open, _)| text.starts_with(*open))?;
    let ends_word = |at: &usize| text[at + close.len_utf8()..].chars().next().is_none_or(char::is_whitespace);
    text.match_indices(close).map(|(at, _)| at).filter(|at| *at >= open.len_utf8()).find(ends_word)
}

/// A word or a quotation, and the rest.
fn first_item(text: &str) -> (&str, &str) {
    let from = closing_quote(text).unwrap_or(0);
    let (item, rest) =
        text.split_at(text[from..].find(char::is_whitespace).map_or(text.len(), |at| from + at));
    (unquoted(item), rest.trim())
}

/// Without the quotes around it, if they are one pair.
fn unquoted(text: &str) -> &str {
    let text = text.trim();
    let inside = |(open, close): (char, char)| text.strip_prefix(open)?.strip_suffix(close);
    let closes_at_end = closing_quote(text).is_some_and(|at| text[at..].chars().nth(1).is_none());
    QUOTES.into_iter().find_map(inside).filter(|_| closes_at_end).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_can_be_typed_in_many_ways() {
        let prompt = Some("Say what's new".to_owned());
        let expected =
            JobSpec { name: "news".into(), schedule: "every day at 9".into(), prompt, ..JobSpec::default() };
        for text in [
            "news every day at 9 | Say what's new",
            "news \"every day at 9\" Say what's new",
            "news --schedule 'every day at 9' --prompt 'Say what's new'",
            "news —schedule “every day at 9” —prompt “Say what's new”",
            "news --prompt Say what's new\n--schedule=every day at 9",
            "'news' every day at 9 --prompt Say what's new",
        ] {
            assert_eq!(spec(text, None).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn a_schedule_does_not_lose_its_first_word_to_a_missing_name() {
        for text in [
            "every monday at 9 | x",
            "Weekdays at 18:30 | x",
            "daily at 9 | x",
            "tomorrow 9:00 | x",
            "friday at 5pm | x",
            "Mon 9:30 | x",
            "next monday 9am | x",
        ] {
            assert!(spec(text, None).unwrap_err().to_string().starts_with("Give the job a name"), "{text}");
        }
        assert_eq!(spec("friday 0 9 * * FRI | x", None).unwrap().name, "friday");
        for text in ["daily every day at 9 | x", "daily --schedule @daily --prompt x", "'daily' at 9 | x"] {
            assert_eq!(spec(text, None).unwrap().name, "daily");
        }
    }

    #[test]
    fn a_script_keeps_its_own_quotes_and_options() {
        let script = |text: &str| {
            spec(&format!("a --schedule @daily --script {text} --deliver none"), None)
                .unwrap()
                .script
                .unwrap()
        };
        assert_eq!(script("df -h --output=pcent | grep '9'"), "df -h --output=pcent | grep '9'");
        assert_eq!(script("'wget --timeout 5 x'"), "wget --timeout 5 x");
        assert_eq!(script("\"$HOME/bin/a\" \"b c\""), "\"$HOME/bin/a\" \"b c\"");
    }
}

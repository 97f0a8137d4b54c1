//! Jobs and their runs as Markdown, which also reads well unrendered.

use super::doubt::DoubtKind;
use super::schedule::{self, Schedule};
use super::{destination, names};
use crate::config::Config;
use crate::domain::{Address, Person, Time, Zone};
use crate::store::{Action, Destination, Job, Run};
use crate::words;

/// For whom a report is written, and where.
pub struct Reader<'a> {
    pub config: &'a Config,
    pub person: &'a Person,
    pub zone: Zone,
    pub chat: Option<&'a Address>,
    /// Others will read it too.
    pub overheard: bool,
}

/// Seconds show only for what is about to happen or just has.
fn local(time: Time, schedule: &Schedule) -> String {
    let near = time.elapsed().max(time.remaining()).as_secs() < 600;
    schedule.zone.show(time, near && time.0 % 60_000 >= 1000)
}

pub fn moment(time: Time, schedule: &Schedule) -> String {
    format!("{} ({})", local(time, schedule), schedule.zone.name())
}

/// Blank if the reader's clock shows the same as the job's.
fn for_reader(reader: &Reader, time: Time, schedule: &Schedule) -> String {
    match reader.zone.local(time) {
        same if same == schedule.zone.local(time) => String::new(),
        other => format!(", {} your time", other.format("%a %H:%M")),
    }
}

pub fn place(reader: &Reader, job: &Job) -> String {
    let whose = if job.person == *reader.person { "your" } else { "their" };
    match destination::resolve(reader.config, job) {
        Some(chat) if Some(&chat) == reader.chat => "this chat".into(),
        Some(chat) if chat.direct => format!("{whose} {} chat", chat.platform),
        Some(chat) => words::code(&chat.to_string()),
        None if job.destination == Destination::Nowhere => "its history alone".into(),
        None => "its history alone, until `baton pair` links a chat".into(),
    }
}

pub fn result_goes(reader: &Reader, job: &Job) -> String {
    format!("The result goes to {}.", place(reader, job))
}

fn action(job: &Job, limit: usize) -> String {
    let code = |text: &str| words::code(&words::one_line(text, limit));
    match (&job.action, &job.gate) {
        (Action::Prompt(prompt), Some(gate)) => format!("Gate: {} Prompt: {}", code(gate), code(prompt)),
        (Action::Prompt(prompt), None) => format!("Prompt: {}", code(prompt)),
        (Action::Script(script), _) => format!("Script: {}", code(script)),
    }
}

/// `verb` is what was done to the job.
pub fn saved(reader: &Reader, verb: &str, job: &Job, schedule: &Schedule) -> String {
    let head =
        format!("{verb} {}. {} {}", words::code(&job.name), result_goes(reader, job), action(job, 300));
    words::paragraphs([head, outlook(reader, job, schedule, job.edited_at.unwrap_or(job.created_at))])
}

/// The next runs, and what to know about them.
fn outlook(reader: &Reader, job: &Job, schedule: &Schedule, now: Time) -> String {
    let line = |run: Time| {
        let theirs = for_reader(reader, run, schedule);
        format!("\n- {}{theirs}, in {}", local(run, schedule), words::span(run.since(now)))
    };
    let lines: String = schedule.after(now).take(3).map(line).collect();
    if lines.is_empty() {
        return String::new();
    }
    let title = if schedule.once().is_some() { "It runs once" } else { "Next runs" };
    let paused = if job.paused { "It is paused, and runs only after it is resumed." } else { "" };
    let doubt = schedule::doubt_about(job).map(|doubt| doubt.explain(&job.schedule)).unwrap_or_default();
    // Scripts may rely on `EST`, which the database has, so it is taken with a remark.
    let zone = schedule.zone.name();
    let fixed =
        Zone::chosen(zone).err().map(|choices| format!("This zone has no daylight saving. {choices}"));
    words::paragraphs([&format!("{title} ({zone}):{lines}"), paused, &doubt, &fixed.unwrap_or_default()])
}

/// All of a job, with nothing cut short.
pub fn in_full(reader: &Reader, job: &Job, schedule: &Schedule) -> String {
    let (name, text) = (words::code(&names::label(job, reader.person)), words::code(&job.schedule));
    let mut head = format!("{name}: {text} in {}. {}", words::code(&job.zone), result_goes(reader, job));
    for (setting, length) in [("Grace", job.grace), ("Timeout", job.timeout)] {
        head.extend(length.map(|length| format!(" {setting}: {}.", words::span(length))));
    }
    words::paragraphs([head, gate_and_action(job), outlook(reader, job, schedule, Time::now())])
}

fn gate_and_action(job: &Job) -> String {
    let block = |title: &str, text: &str| format!("{title}:\n{}", words::fenced("", text));
    let action = match &job.action {
        Action::Prompt(prompt) => block("Prompt", prompt),
        Action::Script(script) => block("Script", script),
    };
    let gate = job.gate.as_ref().map(|gate| block("Gate", gate)).unwrap_or_default();
    words::paragraphs([gate, action])
}

pub fn webhook_in_full(reader: &Reader, job: &Job) -> String {
    let mut head = format!("{}. {}", webhook_heading(job), result_goes(reader, job));
    if let Some(hook) = reader.config.webhook_named(&job.name) {
        let list = |names: Vec<&str>, empty: &str| match names.is_empty() {
            true => empty.to_owned(),
            false => names.into_iter().map(words::code).collect::<Vec<_>>().join(", "),
        };
        let events = list(hook.events.iter().map(String::as_str).collect(), "all");
        let tools = list(hook.tools.iter().map(|group| group.name()).collect(), "none");
        head += &format!(" Events: {events}. Tools: {tools}. At most {} an hour.", hook.max_per_hour);
    }
    head.extend(job.timeout.map(|length| format!(" Timeout: {}.", words::span(length))));
    head.extend(job.paused.then_some(" It is paused."));
    words::paragraphs([head, gate_and_action(job)])
}

pub fn webhook_listed(reader: &Reader, job: &Job, last: Option<Run>) -> String {
    let paused = if job.paused { " Paused." } else { "" };
    let last = last.map(|run| format!(" Last delivery: {}, {}.", run.state.word(), run.started_at.ago()));
    let (heading, place) = (webhook_heading(job), place(reader, job));
    format!("- {heading}, to {place}.{paused}{} {}", last.unwrap_or_default(), action(job, 80))
}

fn webhook_heading(job: &Job) -> String {
    format!(
        "{}: the webhook {} in bot.toml",
        words::code(&job.name),
        words::code(&format!("/hooks/{}", job.name))
    )
}

pub fn listed(
    reader: &Reader,
    job: &Job,
    schedule: &Schedule,
    next: Option<Time>,
    last: Option<Run>,
) -> String {
    let doubt = schedule::doubt_about(job).filter(|doubt| doubt.kind != DoubtKind::Caveat && next.is_some());
    let doubt = doubt.map(|doubt| format!(" ⚠️ {}", doubt.explain(&job.schedule)));
    let next = match next {
        None => "Finished".into(),
        Some(_) if job.paused => "Paused".into(),
        Some(next) => format!("Next {}{}", moment(next, schedule), for_reader(reader, next, schedule)),
    };
    let last = last.map(|run| format!(" Last run: {}, {}.", run.state.word(), run.started_at.ago()));
    let is_private = reader.overheard && job.person != *reader.person;
    let action = if is_private { String::new() } else { format!(" {}", action(job, 80)) };
    format!(
        "- {}: {}{}, to {}. {next}.{}{action}{}",
        words::code(&names::label(job, reader.person)),
        words::code(&job.schedule),
        if job.declared.is_some() { " in bot.toml" } else { "" },
        place(reader, job),
        last.unwrap_or_default(),
        doubt.unwrap_or_default(),
    )
}

pub fn ran(reader: &Reader, job: &Job, run: &Run) -> String {
    let when = reader.zone.show(run.due_at.unwrap_or(run.started_at), true);
    let mut line =
        format!("- {when} {} {}", words::code(&names::label(job, reader.person)), run.state.word());
    if run.times > 1 {
        line += &format!(" {} times", words::grouped(run.times.into()));
    }
    if let Some(event) = &run.event {
        line.extend((!event.is_empty()).then(|| format!(", for {}", words::code(event))));
    } else if run.late {
        line += &format!(", {} late", words::span(run.started_at.since(run.due_at.unwrap_or_default())));
    } else if run.due_at.is_none() {
        line += ", on request";
    }
    if let Some(session) = &run.session {
        line += &format!(", in session {session}");
    }
    if !run.detail.is_empty() {
        line += &format!(": {}", words::code(&words::one_line(&run.detail, 160)));
    }
    line
}

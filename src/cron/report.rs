//! Jobs and their runs as Markdown, which also reads well unrendered.

use super::schedule::Schedule;
use super::{destination, names, zone};
use crate::config::Config;
use crate::domain::{Address, Person, Time};
use crate::store::{Action, Destination, Job, Run};
use crate::words;

/// For whom a report is written, and where.
pub struct Reader<'a> {
    pub config: &'a Config,
    pub person: &'a Person,
    pub chat: Option<&'a Address>,
    /// Others will read it too.
    pub overheard: bool,
}

/// Seconds show only for what is about to happen or just has.
fn local(time: Time, schedule: &Schedule) -> String {
    let near = time.elapsed().max(time.remaining()).as_secs() < 600;
    zone::show(time, schedule.zone, near && time.0 % 60_000 >= 1000)
}

pub fn moment(time: Time, schedule: &Schedule) -> String {
    format!("{} ({})", local(time, schedule), schedule.zone.name())
}

fn place(reader: &Reader, job: &Job) -> String {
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

pub fn added(reader: &Reader, job: &Job, schedule: &Schedule) -> String {
    let runs: Vec<Time> = schedule.after(job.created_at).take(3).collect();
    let lines = runs
        .iter()
        .map(|run| format!("- {}, in {}", local(*run, schedule), words::span(run.since(job.created_at))));
    format!(
        "Added {}. {} {}\n\n{} ({}):\n{}",
        words::code(&job.name),
        result_goes(reader, job),
        action(job, 300),
        if schedule.once().is_some() { "It runs once" } else { "Next runs" },
        schedule.zone.name(),
        lines.collect::<Vec<_>>().join("\n")
    )
}

pub fn listed(
    reader: &Reader,
    job: &Job,
    schedule: &Schedule,
    next: Option<Time>,
    last: Option<Run>,
) -> String {
    let next = match next {
        None => "Finished".into(),
        Some(_) if job.paused => "Paused".into(),
        Some(next) => format!("Next {}", moment(next, schedule)),
    };
    let last = last.map(|run| format!(" Last run: {}, {}.", run.state.word(), run.started_at.ago()));
    let is_private = reader.overheard && job.person != *reader.person;
    let action = if is_private { String::new() } else { format!(" {}", action(job, 80)) };
    format!(
        "- {}: {}{}, to {}. {next}.{}{action}",
        words::code(&names::label(job, reader.person)),
        words::code(&job.schedule),
        if job.declared.is_some() { " in bot.toml" } else { "" },
        place(reader, job),
        last.unwrap_or_default(),
    )
}

pub fn ran(reader: &Reader, job: &Job, schedule: &Schedule, run: &Run) -> String {
    let when = zone::show(run.due_at.unwrap_or(run.started_at), schedule.zone, true);
    let mut line =
        format!("- {when} {} {}", words::code(&names::label(job, reader.person)), run.state.word());
    if run.times > 1 {
        line += &format!(" {} times", words::grouped(run.times.into()));
    }
    if run.late {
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

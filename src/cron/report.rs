//! Jobs and their runs as Markdown, which also reads well unrendered.

use super::schedule::Schedule;
use super::{destination, zone};
use crate::config::Config;
use crate::domain::{Address, Time};
use crate::store::{Action, Destination, Job, Run};
use crate::words;

/// Seconds show only for what is about to happen or just has.
fn local(time: Time, schedule: &Schedule) -> String {
    let near = time.elapsed().max(time.remaining()).as_secs() < 600;
    zone::show(time, schedule.zone, near && time.0 % 60_000 >= 1000)
}

pub fn moment(time: Time, schedule: &Schedule) -> String {
    format!("{} ({})", local(time, schedule), schedule.zone.name())
}

fn place(config: &Config, job: &Job, here: Option<&Address>) -> String {
    match destination::resolve(config, job) {
        Some(chat) if Some(&chat) == here => "this chat".into(),
        Some(chat) if chat.direct => format!("your {} chat", chat.platform),
        Some(chat) => words::code(&chat.to_string()),
        None if job.destination == Destination::Nowhere => "its history alone".into(),
        None => "its history alone, until `baton pair` links a chat".into(),
    }
}

pub fn result_goes(config: &Config, job: &Job, here: Option<&Address>) -> String {
    format!("The result goes to {}.", place(config, job, here))
}

fn action(job: &Job, limit: usize) -> String {
    match &job.action {
        Action::Prompt(prompt) => format!("Prompt: {}", words::code(&words::one_line(prompt, limit))),
        Action::Script(script) => format!("Script: {}", words::code(&words::one_line(script, limit))),
    }
}

pub fn added(config: &Config, job: &Job, schedule: &Schedule, here: Option<&Address>) -> String {
    let runs: Vec<Time> = schedule.after(job.created_at).take(3).collect();
    let lines = runs
        .iter()
        .map(|run| format!("- {}, in {}", local(*run, schedule), words::span(run.since(job.created_at))));
    format!(
        "Added {}. {} {}\n\n{} ({}):\n{}",
        words::code(&job.name),
        result_goes(config, job, here),
        action(job, 300),
        if schedule.once().is_some() { "It runs once" } else { "Next runs" },
        schedule.zone.name(),
        lines.collect::<Vec<_>>().join("\n")
    )
}

pub fn listed(
    config: &Config,
    job: &Job,
    schedule: &Schedule,
    next: Option<Time>,
    last: Option<Run>,
    here: Option<&Address>,
) -> String {
    let next = match next {
        None => "Finished".into(),
        Some(_) if job.paused => "Paused".into(),
        Some(next) => format!("Next {}", moment(next, schedule)),
    };
    let last = last.map(|run| format!(" Last run: {}, {}.", run.state.word(), run.started_at.ago()));
    format!(
        "- {}: {}{}, to {}. {next}.{} {}",
        words::code(&job.name),
        words::code(&job.schedule),
        if job.declared.is_some() { " in bot.toml" } else { "" },
        place(config, job, here),
        last.unwrap_or_default(),
        action(job, 80)
    )
}

pub fn ran(job: &Job, schedule: &Schedule, run: &Run) -> String {
    let when = zone::show(run.due_at.unwrap_or(run.started_at), schedule.zone, true);
    let mut line = format!("- {when} {} {}", words::code(&job.name), run.state.word());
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

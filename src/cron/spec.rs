//! A job as someone asks for it, and the checks that make it a [`Job`].

use std::time::Duration;

use anyhow::Result;

use super::destination;
use super::doubt::DoubtKind;
use super::schedule::{self, Schedule};
use crate::domain::{Person, Time, Zone, random_hex};
use crate::misuse::misuse;
use crate::store::{Action, Job};
use crate::words;

const LONGEST_NAME: usize = 80;
const LARGEST_ACTION: usize = 64 << 10;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct JobSpec {
    pub name: String,
    pub schedule: String,
    pub prompt: Option<String>,
    pub script: Option<String>,
    pub gate: Option<String>,
    pub deliver: Option<String>,
    pub timezone: Option<String>,
    pub grace: Option<Duration>,
    pub timeout: Option<Duration>,
    pub is_from_model: bool,
}

impl JobSpec {
    /// Words such as "tomorrow" count from `now`. `zone` holds unless the spec names one.
    pub fn into_job(self, person: &Person, zone: Zone, now: Time) -> Result<Job> {
        let name = self.name.trim();
        if name.is_empty() || name.chars().count() > LONGEST_NAME || name.contains(char::is_control) {
            return Err(misuse!("A job needs a name of 1 to {LONGEST_NAME} characters, on one line."));
        }
        let (schedule, zone_in_schedule) = schedule::split_zone(&self.schedule);
        let zone_given = filled(self.timezone).as_deref().map(Zone::named).transpose()?;
        let zone = zone_in_schedule.or(zone_given).unwrap_or(zone);
        if Schedule::parse(schedule, zone, now)?.next_after(Time(0)).is_none() {
            return Err(misuse!(
                "The schedule {} never comes. Check its day and month.",
                words::code(schedule)
            ));
        }
        if self.timeout.is_some_and(|timeout| timeout.is_zero()) {
            return Err(misuse!("A job's timeout must be above zero."));
        }
        let action = action(filled(self.prompt), filled(self.script), person)?;
        Ok(Job {
            id: random_hex(16),
            person: person.clone(),
            name: name.to_owned(),
            schedule: schedule.to_owned(),
            zone: zone.name().to_owned(),
            created_at: now,
            edited_at: None,
            gate: filled(self.gate).map(|script| gate(script, &action, person)).transpose()?,
            action,
            is_from_model: self.is_from_model,
            destination: destination::parse(self.deliver.as_deref().unwrap_or_default())?,
            space: None,
            cwd: None,
            grace: self.grace,
            timeout: self.timeout,
            paused: false,
            declared: None,
            declares_zone: false,
            is_webhook: false,
        })
    }
}

/// For a schedule that is given just now, as `written`, where someone is there to choose.
pub fn refuse_unclear_schedule(job: &Job, written: &str, is_from_model: bool) -> Result<()> {
    let Some(mut doubt) = schedule::doubt_about(job) else { return Ok(()) };
    // Whoever runs a script "daily at 3" most likely means the night, and is told of the doubt.
    let is_routine =
        matches!(job.action, Action::Script(_)) && !is_from_model && Schedule::of(job)?.once().is_none();
    if doubt.kind == DoubtKind::Caveat || (doubt.kind == DoubtKind::HalfOfDay && is_routine) {
        return Ok(());
    }
    if let Some(zone) = schedule::split_zone(written).1 {
        doubt.choices.iter_mut().for_each(|choice| *choice += &format!(" {}", zone.name()));
    }
    Err(misuse!("{}", doubt.explain(written)))
}

pub fn filled(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}

pub fn action(prompt: Option<String>, script: Option<String>, person: &Person) -> Result<Action> {
    match (prompt, script) {
        (Some(text), _) | (_, Some(text)) if text.len() > LARGEST_ACTION => {
            Err(misuse!("A job's prompt or script may be 64 KiB at most. Put the rest in a file."))
        }
        (Some(prompt), None) => Ok(Action::Prompt(prompt)),
        (None, Some(script)) if person.is_owner() => Ok(Action::Script(script)),
        (None, Some(_)) => Err(misuse!("Only the owner can schedule a script. Give a prompt instead.")),
        _ => Err(misuse!(
            "A job needs either a prompt for the model or a script, and not both. \
             To run a script before a prompt, make it the gate."
        )),
    }
}

pub fn gate(script: String, action: &Action, person: &Person) -> Result<String> {
    if !person.is_owner() {
        Err(misuse!("A gate is a script, and only the owner can schedule one. Leave the gate out."))
    } else if matches!(action, Action::Script(_)) {
        Err(misuse!("A gate goes with a prompt. A script job is silent already while it prints nothing."))
    } else if script.len() > LARGEST_ACTION {
        Err(misuse!("A job's gate may be 64 KiB at most. Put the rest in a file."))
    } else {
        Ok(script)
    }
}

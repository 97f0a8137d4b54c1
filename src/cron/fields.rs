//! A job's fields as they are typed, for a new job or for a change to one.

use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::JobSpec;
use super::schedule::{self, Schedule};
use crate::domain::{Time, Zone};
use crate::misuse::misuse;
use crate::store::{Action, Job};
use crate::words;

/// In an edit, what is `None` stays as it is, and the word `none` takes off `gate`, `grace` or `timeout`.
// The fields' comments are descriptions in `/openapi.json`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct JobFields {
    pub name: Option<String>,
    /// Such as `weekdays at 8`, `in 2 hours` or `0 9 * * MON`.
    pub schedule: Option<String>,
    pub prompt: Option<String>,
    /// A shell command that runs in `tools.workspace` with no model. For the owner.
    pub script: Option<String>,
    /// A shell command that runs before the prompt, which is asked only if it prints. For the owner.
    pub gate: Option<String>,
    /// A platform for your direct chat there, `PLATFORM:ID` for another chat, or `none`.
    pub deliver: Option<String>,
    pub timezone: Option<String>,
    /// How late a missed run may still start, such as `2h`.
    pub grace: Option<String>,
    /// How long a run may take, such as `10m`.
    pub timeout: Option<String>,
    #[serde(skip)]
    pub is_from_model: bool,
}

impl JobFields {
    /// For a new job. A missing name or schedule is refused later, as a blank one is.
    pub fn into_spec(self) -> Result<JobSpec> {
        Ok(JobSpec {
            name: self.name.unwrap_or_default(),
            schedule: self.schedule.unwrap_or_default(),
            prompt: self.prompt,
            script: self.script,
            gate: self.gate,
            deliver: self.deliver,
            timezone: self.timezone,
            grace: self.grace.as_deref().map(duration).transpose()?,
            timeout: self.timeout.as_deref().map(duration).transpose()?,
            is_from_model: self.is_from_model,
        })
    }

    /// The job as it would be. Its `created_at` is `now` if its schedule counts afresh.
    pub fn applied_to(&self, old: &Job, now: Time) -> Result<Job> {
        if *self == (JobFields { is_from_model: self.is_from_model, ..JobFields::default() }) {
            return Err(misuse!("Say what to change, such as the schedule or the prompt."));
        }
        // A blank would take the gate off, or move the job's results, without having been asked to.
        for (option, value) in
            [("gate", &self.gate), ("deliver", &self.deliver), ("timezone", &self.timezone)]
        {
            if value.as_ref().is_some_and(|value| value.trim().is_empty()) {
                return Err(misuse!("Give `--{option}` a value, or leave it out."));
            }
        }
        // The same words again move a reminder, and leave a repeating job in step.
        let repeats = Schedule::of(old)?.once().is_none();
        let is_same = |text: &String| repeats && schedule::split_zone(text).0 == old.schedule;
        let start = if self.schedule.as_ref().is_none_or(is_same) { old.created_at } else { now };
        let new = self.merged_with(old)?.into_job(&old.person, Zone::named(&old.zone)?, start)?;
        let (destination, space) = match self.deliver {
            Some(_) => (new.destination.clone(), None),
            None => (old.destination.clone(), old.space.clone()),
        };
        Ok(Job {
            id: old.id.clone(),
            edited_at: Some(now),
            // It decides how the script runs, so it goes by who wrote that.
            is_from_model: if new.script() == old.script() { old.is_from_model } else { self.is_from_model },
            destination,
            space,
            cwd: old.cwd.clone(),
            paused: old.paused,
            ..new
        })
    }

    fn merged_with(&self, old: &Job) -> Result<JobSpec> {
        let JobFields { name, schedule, prompt, script, gate, deliver, timezone, grace, timeout, .. } =
            self.clone();
        let (prompt, script) = match (prompt, script, old.action.clone()) {
            (None, None, Action::Prompt(prompt)) => (Some(prompt), None),
            (None, None, Action::Script(script)) => (None, Some(script)),
            (prompt, script, _) => (prompt, script),
        };
        let length = |given: Option<String>, old| match given {
            Some(text) if is_none(&text) => Ok(None),
            Some(text) => duration(&text).map(Some),
            None => Ok(old),
        };
        Ok(JobSpec {
            name: name.unwrap_or_else(|| old.name.clone()),
            schedule: schedule.unwrap_or_else(|| old.schedule.clone()),
            prompt,
            script,
            gate: gate.map_or_else(|| old.gate.clone(), |gate| (!is_none(&gate)).then_some(gate)),
            deliver,
            timezone,
            grace: length(grace, old.grace)?,
            timeout: length(timeout, old.timeout)?,
            is_from_model: self.is_from_model,
        })
    }
}

pub fn is_none(text: &str) -> bool {
    text.trim().eq_ignore_ascii_case("none")
}

/// Reads the value of `--grace` or `--timeout`.
fn duration(text: &str) -> Result<Duration> {
    let seconds = text.trim().parse().map(Duration::from_secs);
    let duration = seconds.or_else(|_| humantime::parse_duration(text.trim())).map_err(|_| {
        misuse!("{} is not a length of time, such as 90s, 15m or 6h.", words::code(&words::clip(text, 40)))
    })?;
    Ok(duration.min(Duration::from_hours(10 * 365 * 24)))
}

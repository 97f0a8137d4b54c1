//! A change to a job, and the checks that it passes as a new job would.

use anyhow::Result;

use super::Draft;
use super::schedule::{self, Schedule};
use crate::domain::{Time, Zone};
use crate::misuse::misuse;
use crate::store::{Action, Job};

/// What is `None` stays as it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Edit {
    pub rename: Option<String>,
    pub schedule: Option<String>,
    pub prompt: Option<String>,
    pub script: Option<String>,
    /// This, `grace` and `timeout` are taken off by the word `none`.
    pub gate: Option<String>,
    pub deliver: Option<String>,
    pub timezone: Option<String>,
    pub grace: Option<String>,
    pub timeout: Option<String>,
    pub is_from_model: bool,
}

impl Edit {
    /// The job as it would be. Its `created_at` is `now` if its schedule counts afresh.
    pub fn applied_to(&self, old: &Job, now: Time) -> Result<Job> {
        if *self == (Edit { is_from_model: self.is_from_model, ..Edit::default() }) {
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
        let new = self.draft(old)?.into_job(&old.person, Zone::named(&old.zone)?, start)?;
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

    fn draft(&self, old: &Job) -> Result<Draft> {
        let Edit { rename, schedule, prompt, script, gate, deliver, timezone, grace, timeout, .. } =
            self.clone();
        let (prompt, script) = match (prompt, script, old.action.clone()) {
            (None, None, Action::Prompt(prompt)) => (Some(prompt), None),
            (None, None, Action::Script(script)) => (None, Some(script)),
            (prompt, script, _) => (prompt, script),
        };
        let length = |given: Option<String>, old| match given {
            Some(text) if is_none(&text) => Ok(None),
            Some(text) => Draft::duration(&text).map(Some),
            None => Ok(old),
        };
        Ok(Draft {
            name: rename.unwrap_or_else(|| old.name.clone()),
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

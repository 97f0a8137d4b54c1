//! Scheduled jobs. What a job is lives apart from how far it has got, so that putting back an
//! older definition never runs an occurrence again.

use std::time::Duration;

use anyhow::Result;
use baton_api::Id;
use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::{Db, Wake, from_json, to_json};
use crate::domain::{Address, Folder, Moment, Person, Platform, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub id: String,
    pub person: Person,
    pub name: String,
    /// As it was typed. Words such as "tomorrow" count from `created_at`.
    pub schedule: String,
    pub zone: String,
    /// When the schedule was set.
    pub created_at: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edited_at: Option<Time>,
    pub action: Action,
    /// A script that runs before the prompt, which is asked only if it prints.
    /// It is left out when absent, because `declared` is a hash of this JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gate: Option<String>,
    /// The model wrote it, and not a person.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_from_model: bool,
    pub destination: Destination,
    /// The group or server where it was made, which a guest's job needs to stay open.
    pub space: Option<Id>,
    /// `None` means `tools.workspace`.
    pub cwd: Option<Folder>,
    pub grace: Option<Duration>,
    pub timeout: Option<Duration>,
    pub paused: bool,
    /// A hash of the `[[cron]]` entry that it mirrors.
    pub declared: Option<String>,
    /// That entry names a zone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub declares_zone: bool,
    /// It mirrors a `[[webhook]]` entry, so it has deliveries in place of a schedule.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_webhook: bool,
}

impl Job {
    /// The command that a run starts with: the script or the gate.
    pub fn script(&self) -> Option<&str> {
        match &self.action {
            Action::Script(script) => Some(script),
            Action::Prompt(_) => self.gate.as_deref(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Prompt(String),
    Script(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Destination {
    /// The person's direct chat, on this platform or on the first that has one.
    Direct(Option<Platform>),
    Chat(Address),
    Nowhere,
}

/// The failure that a job's chat was last told of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    pub fingerprint: String,
    pub count: u32,
    pub since: Moment,
}

fn job(row: &Row) -> rusqlite::Result<Job> {
    from_json(row, 0)
}

/// A key in `job_clocks` that no job has as its id.
fn guest_key(guest: &Person) -> String {
    format!("person:{}", guest.0)
}

impl Db {
    /// Adds a job, or replaces the one with its id.
    pub fn save_job(&self, job: &Job) -> Result<()> {
        self.wake(Wake::Jobs);
        let sql = "INSERT INTO jobs VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET person = ?2, job = ?3";
        self.run(sql, params![job.id, job.person, to_json(job)?]).map(drop)
    }

    pub fn job(&self, id: &str) -> Result<Option<Job>> {
        self.one("SELECT job FROM jobs WHERE id = ?", [id], job)
    }

    pub fn jobs(&self) -> Result<Vec<Job>> {
        self.all("SELECT job FROM jobs ORDER BY rowid", [], job)
    }

    pub fn jobs_of(&self, person: &Person) -> Result<Vec<Job>> {
        self.all("SELECT job FROM jobs WHERE person = ? ORDER BY rowid", [person], job)
    }

    /// Its clock stays, in case a snapshot brings it back.
    pub fn delete_job(&self, id: &str) -> Result<()> {
        self.wake(Wake::Jobs);
        self.forget_runs(id, 0)?;
        self.set_job_alert(id, None)?;
        self.run("DELETE FROM jobs WHERE id = ?", [id]).map(drop)
    }

    pub(super) fn redirect_jobs(&self, from: &Address, to: &Address) -> Result<()> {
        for mut job in self.jobs()? {
            if job.destination == Destination::Chat(from.clone()) {
                job.destination = Destination::Chat(to.clone());
                job.space = job.space.map(|space| if space == from.id { to.id.clone() } else { space });
                self.save_job(&job)?;
            }
        }
        Ok(())
    }

    /// Every occurrence up to this time has been run or skipped.
    pub fn job_clock(&self, id: &str) -> Result<Option<Time>> {
        self.value("SELECT handled_until FROM job_clocks WHERE job = ?", [id])
    }

    pub fn set_job_clock(&self, id: &str, handled_until: Time) -> Result<()> {
        let sql = "INSERT INTO job_clocks (job, handled_until) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET handled_until = ?2";
        self.run(sql, params![id, handled_until]).map(drop)
    }

    /// When a run of any of the guest's jobs last began. It outlives the job.
    pub fn guest_clock(&self, guest: &Person) -> Result<Option<Time>> {
        self.job_clock(&guest_key(guest))
    }

    pub fn set_guest_clock(&self, guest: &Person, began: Time) -> Result<()> {
        self.set_job_clock(&guest_key(guest), began)
    }

    pub fn job_alert(&self, id: &str) -> Result<Option<Alert>> {
        self.one("SELECT alert FROM job_clocks WHERE job = ? AND alert NOT NULL", [id], |row| {
            from_json(row, 0)
        })
    }

    pub fn set_job_alert(&self, id: &str, alert: Option<&Alert>) -> Result<()> {
        let sql = "INSERT INTO job_clocks (job, alert) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET alert = ?2";
        self.run(sql, params![id, alert.map(to_json).transpose()?]).map(drop)
    }
}

//! What webhooks were sent. An accepted delivery is a run of its webhook's job.

use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::params;

use super::job_runs::{KEPT, OPEN};
use super::{Db, Wake};
use crate::domain::{Moment, Time};

/// The time over which a webhook's rate is counted.
pub const RATE_WINDOW: Duration = Duration::from_hours(1);

#[derive(Clone, Debug, PartialEq)]
pub struct WebhookDelivery {
    /// Such as `issues.opened`. Blank if the sender names none.
    pub event: String,
    pub received_at: Moment,
    /// What the model is given of the payload.
    pub excerpt: String,
    /// All of it, for the gate.
    pub payload: Vec<u8>,
}

impl Db {
    /// Gives the id of its run, which is waiting.
    pub fn add_webhook_delivery(&self, job: &str, delivery: &WebhookDelivery) -> Result<i64> {
        let WebhookDelivery { event, received_at, excerpt, payload } = delivery;
        let forget = format!(
            "DELETE FROM webhook_deliveries WHERE received_at <= ? - ? AND run NOT IN (SELECT id FROM job_runs WHERE {OPEN})"
        );
        self.run(&forget, params![received_at, RATE_WINDOW.as_millis() as i64])?;
        let run = self.add_run(job, None, false)?.context("The run could not be recorded")?.id;
        self.run("UPDATE job_runs SET event = ? WHERE id = ?", params![event, run])?;
        self.run(
            "INSERT INTO webhook_deliveries (run, job, received_at, excerpt, payload) VALUES (?, ?, ?, ?, ?)",
            params![run, job, received_at, excerpt, payload],
        )?;
        Ok(run)
    }

    /// Records a delivery that does not run. Those of one event and reason share a record, so that they
    /// do not push the runs out of the history.
    pub fn skip_webhook_delivery(&self, job: &str, event: &str, why: &str) -> Result<()> {
        let earlier = self.count(
            "DELETE FROM job_runs WHERE job = ? AND state = 'skipped' AND event = ? AND detail = ? RETURNING times",
            params![job, event, why],
        )?;
        self.run(
            "INSERT INTO job_runs (job, started_at, state, event, detail, times, runner)
             VALUES (?, ?, 'skipped', ?, ?, ?, ?)",
            params![job, Time::now(), event, why, earlier as i64 + 1, self.me],
        )?;
        self.forget_runs(job, KEPT)
    }

    pub fn webhook_delivery(&self, run: i64) -> Result<Option<WebhookDelivery>> {
        let sql = "SELECT event, received_at, excerpt, payload FROM webhook_deliveries
                   JOIN job_runs ON id = run WHERE run = ?";
        self.one(sql, [run], |row| {
            let (event, received_at, excerpt, payload) = row.try_into()?;
            Ok(WebhookDelivery { event, received_at, excerpt, payload })
        })
    }

    /// When each of the deliveries that count towards the rate came, oldest first.
    pub fn recent_webhook_deliveries(&self, job: &str, now: Moment) -> Result<Vec<Moment>> {
        let sql =
            "SELECT received_at FROM webhook_deliveries WHERE job = ? AND received_at > ? - ? ORDER BY 1";
        self.column(sql, params![job, now, RATE_WINDOW.as_millis() as i64])
    }

    /// The deliveries that are waiting or running.
    pub fn open_webhook_deliveries(&self, job: &str) -> Result<u64> {
        self.count(&format!("SELECT count(*) FROM job_runs WHERE {OPEN} AND +job = ?"), [job])
    }

    /// Makes a delivery's run wait again. `false` if it has had `most` restarts, or is no delivery's.
    pub fn restart_webhook_delivery(&self, run: i64, most: u32) -> Result<bool> {
        let count = "UPDATE webhook_deliveries SET restarts = restarts + 1 WHERE run = ? AND restarts < ?";
        if self.run(count, params![run, most])? == 0 {
            return Ok(false);
        }
        self.wake(Wake::Jobs);
        self.run("UPDATE job_runs SET state = 'waiting' WHERE id = ?", [run]).map(|_| true)
    }

    pub(super) fn empty_webhook_delivery(&self, run: i64) -> Result<()> {
        self.run("UPDATE webhook_deliveries SET excerpt = '', payload = x'' WHERE run = ?", [run]).map(drop)
    }
}

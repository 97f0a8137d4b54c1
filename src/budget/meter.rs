//! A turn's meter. Each request is checked and recorded in one transaction, before it is sent.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use async_trait::async_trait;
use baton_api::Event;
use tokio::sync::SetOnce;

use super::caps::{self, Verdict};
use super::{OverBudget, milestones};
use crate::config::{Config, Settings};
use crate::domain::{Charge, Moment, Source, Spending};
use crate::log::TurnLog;
use crate::recovery::{Meter, Quote};
use crate::store::{Db, Payer, Turn};

/// A process that is suspended must not keep others waiting for ever.
const RESERVED_FOR: Duration = Duration::from_mins(10);
const POLL: Duration = Duration::from_millis(200);
const QUIET_WAIT: Duration = Duration::from_secs(3);

pub struct TurnMeter {
    log: Arc<TurnLog>,
    settings: Settings,
    refusal: SetOnce<OverBudget>,
}

enum Admission {
    Admitted(i64),
    Wait,
    Refused(OverBudget),
}

impl TurnMeter {
    pub fn new(log: Arc<TurnLog>, settings: Settings) -> TurnMeter {
        TurnMeter { log, settings, refusal: SetOnce::new() }
    }

    /// Returns once a cap has refused a request. That request then waits for ever, and the caller ends the
    /// turn. An error would not do, since a turn goes on without a summary or a transcript that failed.
    pub async fn refused(&self) -> OverBudget {
        self.refusal.wait().await.clone()
    }
}

#[async_trait]
impl Meter for TurnMeter {
    async fn begin(&self, quote: Quote) -> Result<i64> {
        let began = Instant::now();
        loop {
            let (config, quote) = (self.settings.current(), quote.clone());
            match self.log.write(move |db, turn| admit(db, &config, turn, &quote)).await? {
                Admission::Admitted(request) => return Ok(request),
                Admission::Wait => {
                    if began.elapsed() > QUIET_WAIT {
                        let text = "This waits for other requests to end, since together they could pass a spending cap.";
                        self.log.emit(Event::notice(text));
                    }
                    tokio::time::sleep(POLL).await;
                }
                Admission::Refused(refusal) => {
                    self.refusal.set(refusal).ok();
                    std::future::pending::<()>().await;
                }
            }
        }
    }

    fn settle(&self, request: i64, charge: Option<Charge>) {
        self.log.store.write_detached_retrying(move |db| db.charge_request(request, charge));
    }
}

/// The prompt is charged at once, so a crash cannot hide it.
fn admit(db: &Db, config: &Config, turn: &Turn, quote: &Quote) -> Result<Admission> {
    milestones::tell_of_milestones(db, config, turn)?;
    let person = &turn.request.person;
    let caps = caps::caps_on(db, &config.budget, person)?;
    let reserved = if caps.is_empty() { Vec::new() } else { db.reservations()? };
    let first_to = |verdict| caps.iter().find(|cap| cap.judge(quote, &reserved) == verdict);
    if let Some(cap) = first_to(Verdict::Refuse) {
        return Ok(Admission::Refused(OverBudget::new(cap, quote)));
    }
    if first_to(Verdict::Wait).is_some() {
        return Ok(Admission::Wait);
    }
    let request = db.add_request(&payer(db, turn)?, &quote.model, quote.least)?;
    if !caps.is_empty() {
        let reply = Spending::of(quote.most).beyond(Spending::of(quote.least));
        db.reserve(turn.id, request, person, reply, Moment::now() + RESERVED_FOR)?;
    }
    Ok(Admission::Admitted(request))
}

fn payer(db: &Db, turn: &Turn) -> Result<Payer> {
    let run = match turn.request.source {
        Source::Job { run, .. } => db.job_run(run)?,
        _ => None,
    };
    let job = run.map(|run| db.job(&run.job)).transpose()?.flatten().map(|job| job.name);
    Ok(Payer { person: turn.request.person.clone(), session: Some(turn.session.clone()), job })
}

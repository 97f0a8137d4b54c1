//! Taking the daily snapshot, and saying when that fails.

use std::time::Duration;

use anyhow::Result;
use tokio::sync::oneshot;

use crate::config::{Paths, Settings};
use crate::session::access;
use crate::store::snapshot::daily::{self, Outcome, PROBLEM};
use crate::store::{OutboundMessage, Store};
use crate::words;

/// A long sleep would not count the time that the machine is suspended.
const LOOK_EVERY: Duration = Duration::from_secs(60);
const RETRY_AFTER: Duration = Duration::from_hours(1);
const TRIES_A_DAY: u32 = 24;

/// Runs until it is dropped.
pub async fn take_daily_snapshots(store: Store, settings: Settings) {
    let mut failures = 0;
    loop {
        let config = settings.current();
        let outcome = on_own_thread(config.paths.clone()).await;
        if let Ok(Outcome::Taken(id)) = &outcome {
            tracing::info!(id, "took the daily snapshot");
        }
        let problem = problem_in(&outcome);
        failures = if problem.is_some() { failures + 1 } else { 0 };
        // Other causes than damage may pass by the next try.
        let tells_at = if matches!(outcome, Ok(Outcome::Damaged)) { 1 } else { 2 };
        let tells = failures % TRIES_A_DAY == tells_at;
        problem.iter().for_each(|problem| tracing::warn!("{problem}"));
        if store.read(|db| db.fact(PROBLEM)).is_ok_and(|known| known != problem) || tells {
            store.write_detached(move |db| {
                db.set_fact(PROBLEM, problem.as_deref())?;
                match (problem, access::owners_chat(db, &config, None)?) {
                    (Some(problem), Some(chat)) if tells => {
                        db.post(&chat, &OutboundMessage::markdown(problem))
                    }
                    _ => Ok(()),
                }
            });
        }
        tokio::time::sleep(if failures > 0 { RETRY_AFTER } else { LOOK_EVERY }).await;
    }
}

/// The runtime waits for its blocking tasks when it shuts down, and a copy is safe to abandon.
async fn on_own_thread(paths: Paths) -> Result<Outcome> {
    let (done, outcome) = oneshot::channel();
    std::thread::Builder::new()
        .name("snapshot".into())
        .spawn(move || drop(done.send(daily::take_if_due(&paths))))?;
    outcome.await?
}

/// In Markdown.
fn problem_in(outcome: &Result<Outcome>) -> Option<String> {
    let why = match outcome {
        Ok(Outcome::NotDue | Outcome::Taken(_)) => return None,
        Ok(Outcome::Damaged) => {
            "state.db is damaged. Earlier snapshots are kept. Stop the gateway and any open \
             chat, then run `baton snapshot restore`."
                .into()
        }
        Ok(Outcome::NoRoom { free, needed }) => format!(
            "it needs {} MiB of free disk space, and there is {} MiB. Free some, and it is taken within an hour.",
            words::grouped(needed.div_ceil(1 << 20)),
            words::grouped(free >> 20)
        ),
        Err(error) => words::escape(&format!("{error:#}")),
    };
    Some(format!("The daily snapshot was skipped: {why}"))
}

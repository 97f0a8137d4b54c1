//! What becomes of a verified delivery. One transaction marks it as seen and queues its run, so no
//! crash can lose it or run it twice.

use std::time::Duration;

use anyhow::Result;

use super::Answer;
use super::payload::Incoming;
use crate::config::{Config, WebhookKind, WebhookSettings};
use crate::domain::{Moment, Time};
use crate::store::{Db, Job, RATE_WINDOW};
use crate::{cron, words};

/// With the one that is running.
pub const MAX_QUEUE: u64 = 100;

/// A webhook's state when a delivery comes.
#[derive(Default)]
struct State {
    has_seen_it: bool,
    is_paused: bool,
    queued: u64,
    /// When the deliveries within [`RATE_WINDOW`] came, oldest first.
    recent: Vec<Moment>,
}

pub fn admit(db: &Db, config: &Config, hook: &WebhookSettings, incoming: &Incoming) -> Result<Answer> {
    let (Incoming { identities, delivery }, now) = (incoming, Moment::now());
    let job = cron::webhook::stored_job(db, hook)?;
    let keys: Vec<_> = identities.iter().map(|identity| format!("{}:{identity}", job.id)).collect();
    let state = State {
        has_seen_it: keys.iter().map(|key| db.has_seen(key)).collect::<Result<Vec<_>>>()?.contains(&true),
        is_paused: job.paused,
        queued: db.open_webhook_deliveries(&job.id)?,
        recent: db.recent_webhook_deliveries(&job.id, now)?,
    };
    let answer = decide(hook, &delivery.event, &state, now);
    // A filtered one too: GitHub does not sign the event's name, so its body could come back under another.
    if answer.status().is_success() {
        keys.iter().try_for_each(|key| db.first_sight(key, None).map(drop))?;
    }
    match answer {
        Answer::Accepted => db.add_webhook_delivery(&job.id, delivery).map(drop)?,
        _ => db.skip_webhook_delivery(&job.id, &delivery.event, &answer.to_string().replace('`', ""))?,
    }
    if matches!(answer, Answer::OverRate { .. } | Answer::QueueFull) {
        alert_once_a_day(db, config, &job, &answer)?;
    }
    Ok(answer)
}

fn decide(hook: &WebhookSettings, event: &str, state: &State, now: Moment) -> Answer {
    if hook.kind == WebhookKind::Github && event == "ping" {
        Answer::Ping
    } else if state.has_seen_it {
        Answer::Repeated
    } else if !is_wanted(&hook.events, event) {
        Answer::Filtered
    } else if state.is_paused {
        Answer::Paused
    } else if let Some(wait) = wait_for_rate(&state.recent, hook.max_per_hour.get() as usize, now) {
        Answer::OverRate { wait }
    } else if state.queued >= MAX_QUEUE {
        Answer::QueueFull
    } else {
        Answer::Accepted
    }
}

/// `issues` stands for `issues.opened` too.
fn is_wanted(filter: &[String], event: &str) -> bool {
    let covers = |wanted: &String| {
        event.strip_prefix(wanted.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    filter.is_empty() || filter.iter().any(covers)
}

/// `None` if there is room now.
fn wait_for_rate(recent: &[Moment], most: usize, now: Moment) -> Option<Duration> {
    let in_the_way = recent.get(recent.len().checked_sub(most)?)?;
    Some((*in_the_way + RATE_WINDOW).since(now))
}

/// Some senders never try again, so the owner must hear that deliveries are being lost.
fn alert_once_a_day(db: &Db, config: &Config, job: &Job, refusal: &Answer) -> Result<()> {
    if !db.first_sight(&format!("{}:refused:{}", job.id, Time::now().local_day()), None)? {
        return Ok(());
    }
    let text = format!(
        "⚠️ A delivery to the webhook {} was not run. {refusal} It runs only if its sender sends it again.\n\n\
         This alert comes at most once a day; {} shows what was refused.",
        words::code(&job.name),
        words::code(&format!("/cron history {}", job.name)),
    );
    cron::webhook::alert(db, config, job, text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hook(more: &str) -> WebhookSettings {
        toml::from_str(&format!("name = 'a'\nkind = 'github'\nprompt = 'b'\n{more}")).unwrap()
    }

    #[test]
    fn a_filter_covers_whole_parts_of_an_events_name() {
        let hook = hook("events = ['pull_request', 'issues.opened']");
        let answer = |event| decide(&hook, event, &State::default(), Moment(0));
        for event in ["pull_request", "pull_request.closed", "issues.opened"] {
            assert_eq!(answer(event), Answer::Accepted, "{event}");
        }
        for event in ["pull_request_review.submitted", "issues", "issues.closed", ""] {
            assert_eq!(answer(event), Answer::Filtered, "{event}");
        }
    }

    #[test]
    fn the_wait_ends_when_there_is_room_even_under_a_lowered_rate() {
        let minutes = |minutes| Moment(0) + Duration::from_mins(minutes);
        let recent = [minutes(0), minutes(10), minutes(20)];
        assert_eq!(wait_for_rate(&recent, 4, minutes(30)), None);
        assert_eq!(wait_for_rate(&recent, 3, minutes(30)), Some(Duration::from_mins(30)));
        assert_eq!(wait_for_rate(&recent, 1, minutes(30)), Some(Duration::from_mins(50)));
    }

    #[test]
    fn a_delivery_that_is_stored_is_acknowledged_past_every_bound() {
        let full = State { has_seen_it: true, is_paused: true, queued: MAX_QUEUE, recent: vec![Moment(0)] };
        assert_eq!(decide(&hook("max_per_hour = 1"), "push", &full, Moment(0)), Answer::Repeated);
    }
}

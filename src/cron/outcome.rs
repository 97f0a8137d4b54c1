//! The end of a run: its record, its delivery and its alert.

use std::time::Duration;

use anyhow::Result;

use super::schedule::Schedule;
use super::{destination, gate, webhook};
use crate::config::Config;
use crate::domain::{Address, Moment, Request, Source, Work};
use crate::session::TurnOutput;
use crate::store::{Action, Alert, Db, Job, OutboundMessage, Run, RunState, blob_hash};
use crate::{secrets, words};

/// The reply of an agent job that has nothing to say.
pub const SILENT: &str = "[SILENT]";
/// How much of a result the job's history and the chat's session keep.
const KEPT_BYTES: usize = 16 << 10;
/// A reminder that the model took this long over is late too.
const SLOW: Duration = Duration::from_mins(10);
const ALERT_AGAIN: Duration = Duration::from_hours(24);
const MAX_ALERTS: u32 = 3;
/// In characters.
const SHORTEST_REPORT: usize = 200;

#[derive(Clone, Debug)]
pub enum RunOutcome {
    /// Blank to stay silent.
    Said(String),
    /// With the remarks that only the job's history gets.
    Silent(String),
    Failed {
        why: String,
        output: String,
    },
    Interrupted,
}

pub fn finish_agent_run(db: &Db, config: &Config, run: i64, output: &TurnOutput) -> Result<()> {
    let outcome = match &output.reply {
        Some(reply) => outcome_of(&output.remarks, reply),
        None => RunOutcome::Failed {
            why: why_unfinished(db, run)?,
            output: words::paragraphs(output.message().into_iter().chain(gate_output(db, run)?)),
        },
    };
    finish(db, config, run, outcome)
}

/// A model may write its report beside a last call, and then have nothing to add. But "Let me check"
/// before a silent reply is no report.
fn outcome_of(remarks: &[String], reply: &str) -> RunOutcome {
    let remarks = remarks.iter().map(String::as_str).filter(|remark| !is_silent(remark));
    if !is_silent(reply) {
        RunOutcome::Said(words::paragraphs(remarks.chain([reply])))
    } else if remarks.clone().any(|remark| remark.trim().chars().count() >= SHORTEST_REPORT) {
        RunOutcome::Said(words::paragraphs(remarks))
    } else {
        RunOutcome::Silent(words::paragraphs(remarks))
    }
}

/// A gate prints each thing once, so it must not be lost with a turn that failed.
fn gate_output(db: &Db, run: i64) -> Result<Option<String>> {
    let scheduled = db.job_run(run)?.filter(|run| run.event.is_none());
    let Some(session) = scheduled.and_then(|run| run.session) else { return Ok(None) };
    let prompt = db.latest_request(&session)?.map(|request| request.text).unwrap_or_default();
    Ok(gate::printed_in(&prompt).map(|printed| format!("Its gate printed:\n{printed}")))
}

fn why_unfinished(db: &Db, run: i64) -> Result<String> {
    if let Some(run) = db.job_run(run)?
        && let Some(timeout) = db.job(&run.job)?.and_then(|job| job.timeout)
        && run.timer.elapsed() >= timeout
    {
        return Ok(format!("timed out after {}", words::span(timeout)));
    }
    Ok("its turn did not finish".into())
}

/// Models dress the marker up, and explain themselves before or after it.
fn is_silent(reply: &str) -> bool {
    let is_marker =
        |line: &str| line.trim_matches([' ', '*', '`', '_', '.', '\r']).eq_ignore_ascii_case(SILENT);
    let mut lines = reply.trim().lines();
    lines.next().is_none_or(is_marker) || lines.next_back().is_some_and(is_marker)
}

pub fn finish(db: &Db, config: &Config, run: i64, outcome: RunOutcome) -> Result<()> {
    let Some(run) = db.job_run(run)?.filter(|run| run.state.is_open()) else { return Ok(()) };
    let (state, detail) = match &outcome {
        RunOutcome::Said(text) if text.trim().is_empty() => (RunState::Silent, String::new()),
        RunOutcome::Silent(remarks) => (RunState::Silent, remarks.clone()),
        RunOutcome::Said(text) => (RunState::Done, text.clone()),
        RunOutcome::Failed { why, output } => (RunState::Failed, format!("{why}\n{output}")),
        RunOutcome::Interrupted => (RunState::Interrupted, "It was cut short, and is not run again.".into()),
    };
    db.end_run(&run, state, &words::head_and_tail(&secrets::mask(&detail), KEPT_BYTES))?;
    let Some(job) = db.job(&run.job)? else { return Ok(()) };
    let unnoted = match &outcome {
        RunOutcome::Failed { output, .. } if run.session.is_some() => output_block(output),
        _ => None,
    };
    let messages = messages(db, config, &job, &run, outcome)?;
    match destination::resolve(config, &job) {
        Some(chat) if !messages.is_empty() && destination::has_access(db, config, &job)? => {
            deliver(db, config, &job, &run, &chat, &messages, unnoted)
        }
        _ => Ok(()),
    }
}

fn messages(
    db: &Db,
    config: &Config,
    job: &Job,
    run: &Run,
    outcome: RunOutcome,
) -> Result<Vec<OutboundMessage>> {
    let (name, once) = (words::code(&job.name), runs_once(job)?);
    let noun = if job.is_webhook { "webhook" } else { "job" };
    let late = run.due_at.filter(|due| once && (run.late || due.elapsed() > SLOW));
    let zone = db.zone_of(config, &job.person)?;
    let late = late.map(|due| format!("⏰ This is late: it was due {}.", zone.show(due, false)));
    let mut alert = match outcome {
        RunOutcome::Said(text) => {
            db.set_job_alert(&job.id, None)?;
            return Ok(match &job.action {
                _ if text.trim().is_empty() => Vec::new(),
                Action::Prompt(_) => {
                    vec![OutboundMessage::verbatim(
                        late.map(|late| late + "\n\n").unwrap_or_default() + &text,
                    )]
                }
                Action::Script(_) => late.into_iter().chain([text]).map(OutboundMessage::plain).collect(),
            });
        }
        RunOutcome::Silent(_) => return db.set_job_alert(&job.id, None).map(|()| Vec::new()),
        RunOutcome::Interrupted if job.is_webhook => {
            vec![format!("⚠️ A delivery to the webhook {name} was interrupted, and is not run again.")]
        }
        RunOutcome::Interrupted if once && run.due_at.is_some() => {
            vec![format!("⚠️ The job {name} was interrupted, and is not run again.")]
        }
        RunOutcome::Interrupted => return Ok(Vec::new()),
        RunOutcome::Failed { why, output } => {
            match next_alert(db.job_alert(&job.id)?, &format!("{why}{output}"), Moment::now()) {
                Some(alert) => db.set_job_alert(&job.id, Some(&alert))?,
                None if once || (run.due_at.is_none() && !job.is_webhook) => {}
                None => return Ok(Vec::new()),
            }
            let mut alert = vec![format!("⚠️ The {noun} {name} failed: {}.", words::escape(&why))];
            alert.extend(output_block(&output));
            alert.extend(
                (!once)
                    .then(|| "This alert comes at most once a day; `/cron history` shows every run.".into()),
            );
            alert
        }
    };
    // The reminder itself must arrive, even if no model could word it.
    if let (true, Action::Prompt(prompt)) = (once, &job.action) {
        alert.push(format!("It said: {}", words::escape(prompt)));
        alert.extend(late);
    }
    Ok(vec![OutboundMessage::markdown(alert.join("\n\n"))])
}

fn runs_once(job: &Job) -> Result<bool> {
    Ok(!job.is_webhook && Schedule::of(job)?.once().is_some())
}

fn output_block(output: &str) -> Option<String> {
    let output = words::head_and_tail(&secrets::mask(output.trim()), 2000);
    (!output.is_empty()).then(|| words::fenced("", &output))
}

/// What to remember if a failure is news. Digits are left out, being mostly times and process ids.
fn next_alert(last: Option<Alert>, failure: &str, now: Moment) -> Option<Alert> {
    let fingerprint = blob_hash(failure.replace(|c: char| c.is_ascii_digit(), "").as_bytes());
    match last.filter(|last| now.since(last.since) < ALERT_AGAIN) {
        None => Some(Alert { fingerprint, count: 1, since: now }),
        Some(last) if last.fingerprint == fingerprint || last.count >= MAX_ALERTS => None,
        Some(last) => Some(Alert { fingerprint, count: last.count + 1, since: last.since }),
    }
}

/// `unnoted` stays out of the chat's session, which a group may come to read: it quotes a provider's error.
fn deliver(
    db: &Db,
    config: &Config,
    job: &Job,
    run: &Run,
    chat: &Address,
    messages: &[OutboundMessage],
    unnoted: Option<String>,
) -> Result<()> {
    // A chat that has blocked the bot should not come back to a month of reports.
    if db.chat(chat)?.blocked.is_some() && !runs_once(job)? {
        return Ok(());
    }
    let mut sent = Vec::new();
    for message in messages {
        let message = OutboundMessage { text: secrets::mask(&message.text), ..message.clone() };
        db.post(chat, &message)?;
        sent.push(match &unnoted {
            Some(part) => message.text.replace(part, "(The job's history has the details.)"),
            None => message.text,
        });
    }
    let session = db.session_of_chat(chat, &job.person)?;
    // Behind a long turn, a frequent job must not take the room of people's own messages.
    if db.queue_length(&session)? * 2 < config.limits.queue_length {
        let sent = words::head_and_tail(&sent.join("\n"), KEPT_BYTES);
        let text = match job.is_webhook {
            true => webhook::note(job),
            false => format!("The scheduled job \"{}\" sent this to the chat:\n{sent}", job.name),
        };
        let work = Work::Note { text };
        let source = Source::Job { run: run.id, private: chat.direct, webhook: None };
        db.enqueue(&session, &Request { person: job.person.clone(), source, work })?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silence_is_the_marker_on_a_line_of_its_own() {
        assert!(["[SILENT]", "**[silent]**.", "Nothing new.\n\n[SILENT]\n"].into_iter().all(is_silent));
        assert!(
            !["The server is silent.", "I would say [SILENT], but the disk is full."]
                .into_iter()
                .any(is_silent)
        );
    }

    #[test]
    fn a_failure_is_news_when_it_changes_or_a_day_has_passed() {
        let first = next_alert(None, "12:00 no route", Moment(0));
        assert_eq!(next_alert(first.clone(), "12:05 no route", Moment(1)), None);
        assert!(next_alert(first.clone(), "12:05 no route", Moment(0) + ALERT_AGAIN).is_some());
        let third = next_alert(next_alert(first, "disk full", Moment(2)), "no memory", Moment(3));
        assert_eq!(third.as_ref().map(|alert| alert.count), Some(3));
        assert_eq!(next_alert(third, "yet another", Moment(4)), None);
    }
}

//! Where a goal stands after an iteration, and whether it goes round again.

use anyhow::{Result, ensure};
use baton_api::{Event, TurnOutcome};

use super::calls::Calls;
use super::iteration::Round;
use crate::agent::Verdict;
use crate::config::{Config, GoalSettings};
use crate::domain::{Body, Goal, GoalStatus, Person, Request, SessionId, Work};
use crate::log::Stopped;
use crate::session::TurnEnd;
use crate::store::{Db, StopKind, Turn, blob_hash};
use crate::words;

const MAX_ERRORS: u32 = 3;
const MAX_STALLS: u32 = 3;
const EVIDENCE_KEPT_BYTES: usize = 24_000;
const CALLS_REMEMBERED: usize = 500;
const AT_CAP: &str = "a spending cap was reached";

pub fn conclude(db: &Db, config: &Config, turn: &Turn, round: &Round) -> Result<TurnEnd> {
    ensure!(!turn.is_stopped(), Stopped);
    let (goal, line) = after_round(db.goal(&turn.session)?.ok_or(Stopped)?, round);
    // A criterion that came meanwhile may be the answer.
    let blocked_on = round.verdict.blocked_on.as_deref().filter(|_| round.revision == goal.revision);
    advance(db, config, turn, goal, &line, blocked_on)
}

/// The goal after a judged round, and a line that says how it went.
fn after_round(mut goal: Goal, round: &Round) -> (Goal, String) {
    let Verdict { done, reason, .. } = &round.verdict;
    let stale = round.revision != goal.revision;
    let objection = Some(reason).filter(|_| !done);
    let missing = objection.into_iter().chain(&round.failed_checks).cloned().collect::<Vec<_>>().join("\n\n");
    let outcome = blob_hash(round.result.as_bytes());
    goal.stalls_in_a_row =
        if stale || made_progress(&goal, round, &outcome) { 0 } else { goal.stalls_in_a_row + 1 };
    goal.calls_seen.retain(|seen| !round.calls.fingerprints.contains(seen));
    goal.calls_seen.extend(round.calls.fingerprints.iter().cloned());
    goal.calls_seen.drain(..goal.calls_seen.len().saturating_sub(CALLS_REMEMBERED));
    if goal.best_attempt.is_none() || round.failed_checks.len() <= goal.best_failed_checks {
        goal.best_attempt = Some(words::head_and_tail(&round.result, 6000));
        goal.best_failed_checks = round.failed_checks.len();
    }
    (goal.errors_in_a_row, goal.last_outcome) = (0, Some(outcome));
    goal.missing = Some(missing).filter(|missing| !missing.is_empty());
    goal.evidence = words::head_and_tail(&round.evidence, EVIDENCE_KEPT_BYTES);
    goal.unjudged.clear();
    let reason = words::escape(&words::one_line(reason, 400));
    let line = match (done, round.failed_checks.len()) {
        (true, 0) if stale => "The criteria changed while the judge was at work.".into(),
        (true, 0) => {
            goal.status = GoalStatus::Done(reason.clone());
            reason
        }
        (true, failed) => format!("{} failed.", words::count(failed as u64, "check")),
        (false, _) => reason,
    };
    (goal, line)
}

/// New words alone are no progress, unless the judge finds them better.
fn made_progress(goal: &Goal, round: &Round, outcome: &str) -> bool {
    let Some(last_outcome) = &goal.last_outcome else { return true };
    let has_new_calls = round.calls.fingerprints.iter().any(|call| !goal.calls_seen.contains(call));
    round.changed_files
        || round.failed_checks.len() < goal.best_failed_checks
        || match round.verdict.progress {
            Some(true) => has_new_calls || last_outcome != outcome,
            Some(false) => false,
            None => has_new_calls,
        }
}

/// An iteration that was stopped or failed. `for_good` says that another try would fail too.
pub fn interrupted(db: &Db, config: &Config, turn: &Turn, stopped: bool, for_good: bool) -> Result<TurnEnd> {
    keep_evidence(db, turn)?;
    match active(db, &turn.session)? {
        Some(mut goal) if !stopped && !turn.is_stopped() => {
            goal.errors_in_a_row = if for_good { MAX_ERRORS } else { goal.errors_in_a_row + 1 };
            return advance(db, config, turn, goal, "", None);
        }
        // The stop could not be stored, so nothing has paused the goal yet.
        Some(goal) if !turn.is_stopped() => pause(db, &turn.session, goal, "stopped")?,
        _ => {}
    }
    let verdict = Event::Verdict { text: "**Goal stopped.** /goal shows where it stands.".into() };
    Ok(TurnEnd { entries: vec![Body::shown(verdict)], outcome: TurnOutcome::Stopped, next: None })
}

/// An iteration whose request a spending cap refused. It does not count as one.
pub fn pause_at_cap(db: &Db, turn: &Turn) -> Result<TurnEnd> {
    keep_evidence(db, turn)?;
    if let Some(mut goal) = active(db, &turn.session)? {
        goal.count_tokens(db.tokens_used(&turn.session)?);
        goal.status = GoalStatus::Paused(AT_CAP.into());
        if turn.logged {
            goal.unjudged_report = db.final_answer(&turn.session)?;
        }
        db.save_goal(&turn.session, &goal)?;
    }
    let text = format!("**Goal paused:** {AT_CAP}. Once there is room again, `/goal resume` continues.");
    Ok(TurnEnd {
        entries: vec![Body::shown(Event::Verdict { text })],
        outcome: TurnOutcome::NotDone,
        next: None,
    })
}

/// Makes the goal active again, if it is this person's and still paused for that reason. The caller queues its
/// iteration.
pub fn resume_after_cap(db: &Db, session: &SessionId, person: &Person) -> Result<bool> {
    let waits = |goal: &Goal| goal.person == *person && goal.status == GoalStatus::Paused(AT_CAP.into());
    let Some(goal) = db.goal(session)?.filter(waits) else { return Ok(false) };
    reactivate(db, session, goal).map(|()| true)
}

/// What the session spent during the pause does not count against the goal.
pub(super) fn reactivate(db: &Db, session: &SessionId, goal: Goal) -> Result<()> {
    db.save_goal(
        session,
        &Goal { status: GoalStatus::Active, session_tokens: db.tokens_used(session)?, ..goal },
    )
}

pub(super) fn active(db: &Db, session: &SessionId) -> Result<Option<Goal>> {
    Ok(db.goal(session)?.filter(|goal| goal.status == GoalStatus::Active))
}

pub(super) fn next_iteration(goal: &Goal) -> Request {
    Request { person: goal.person.clone(), source: goal.source.clone(), work: Work::Goal }
}

/// Work that no judge ruled on is not done again, so the next judge must see it.
pub(super) fn keep_evidence(db: &Db, turn: &Turn) -> Result<()> {
    let Some(mut goal) = db.goal(&turn.session)?.filter(|_| turn.logged) else { return Ok(()) };
    let calls = Calls::of_latest_turn(db, &turn.session)?.report();
    let evidence = format!("{}\n\n## An iteration that was cut short\n{calls}\n", goal.evidence);
    goal.evidence = words::head_and_tail(&evidence, EVIDENCE_KEPT_BYTES);
    goal.unjudged.push(turn.id);
    db.save_goal(&turn.session, &goal)
}

/// Saves the goal, and asks for its next iteration if there is to be one.
fn advance(
    db: &Db,
    config: &Config,
    turn: &Turn,
    mut goal: Goal,
    line: &str,
    blocked_on: Option<&str>,
) -> Result<TurnEnd> {
    goal.iterations += 1;
    goal.unjudged_report = None;
    goal.count_tokens(db.tokens_used(&turn.session)?);
    if goal.status == GoalStatus::Active {
        if let Some(why) = limit_reached(&goal, &config.goal) {
            goal.status = GoalStatus::Paused(why);
        } else if let Some((why, text)) = reason_to_ask(&goal, blocked_on) {
            let earlier = db.queue(&turn.session)?.iter().map(|queued| queued.id).collect();
            goal.ask(why, text, earlier);
        }
    }
    db.save_goal(&turn.session, &goal)?;
    let after = words::count(goal.iterations.into(), "iteration");
    let (text, outcome) = match &goal.status {
        GoalStatus::Active => {
            (format!("**Iteration {}: not done yet.** {line}", goal.iterations), TurnOutcome::NotDone)
        }
        GoalStatus::Done(_) => (format!("**Goal done** after {after}. {line}"), TurnOutcome::Done),
        GoalStatus::Paused(why) => {
            let paused = format!("**Goal paused** after {after}: {why}.");
            let text = match open_question(&goal) {
                Some(question) if blocked_on.is_some() => format!("{paused}\n\n{question}"),
                Some(question) => format!("{line}\n\n{paused}\n\n{question}"),
                None => format!("{line}\n\n{paused} `/goal resume` continues."),
            };
            (text, TurnOutcome::NotDone)
        }
    };
    let next = (goal.status == GoalStatus::Active).then(|| next_iteration(&goal));
    Ok(TurnEnd { entries: vec![Body::shown(Event::Verdict { text: text.trim().into() })], outcome, next })
}

/// Why it pauses, and what its person is asked.
fn reason_to_ask(goal: &Goal, blocked_on: Option<&str>) -> Option<(String, String)> {
    match blocked_on {
        Some(question) => Some(("it needs your answer".into(), words::one_line(question, 1000))),
        None if goal.stalls_in_a_row >= MAX_STALLS => Some((
            format!("no progress in the last {MAX_STALLS} iterations"),
            "What should it try instead, or what does it need to know?".into(),
        )),
        None => None,
    }
}

/// The question, and how to answer it.
pub fn open_question(goal: &Goal) -> Option<String> {
    let question = goal.question.as_ref()?;
    Some(format!(
        "**Question:** {}\n\nYour next message in this session answers it, and the goal continues. \
         To talk about something else, send `/goal pause` first.",
        words::escape(&question.text)
    ))
}

/// Only `/goal resume` lifts these.
fn limit_reached(goal: &Goal, limits: &GoalSettings) -> Option<String> {
    let (iterations, tokens) = (goal.iterations - goal.resumed_at.0, goal.tokens - goal.resumed_at.1);
    if goal.errors_in_a_row >= MAX_ERRORS {
        Some("repeated errors".into())
    } else if iterations >= limits.max_iterations {
        Some(format!(
            "it reached the limit of {} (`goal.max_iterations`)",
            words::count(iterations.into(), "iteration")
        ))
    } else if tokens >= limits.max_tokens {
        Some(format!(
            "it spent its budget of {} (`goal.max_tokens`)",
            words::count(limits.max_tokens, "token")
        ))
    } else {
        None
    }
}

/// Also ends the iteration that is running or waiting. No message resumes a goal that was paused here.
pub fn pause(db: &Db, session: &SessionId, mut goal: Goal, why: &str) -> Result<()> {
    if goal.status == GoalStatus::Active {
        goal.count_tokens(db.tokens_used(session)?);
    }
    goal.status = GoalStatus::Paused(why.into());
    goal.question = None;
    db.save_goal(session, &goal)?;
    let queue = db.queue(session)?;
    queue
        .iter()
        .filter(|turn| turn.request.work == Work::Goal)
        .try_for_each(|turn| db.stop(turn, StopKind::Interrupt))
}

pub fn is_queued(db: &Db, session: &SessionId) -> Result<bool> {
    Ok(db.queue(session)?.iter().any(|turn| turn.request.work == Work::Goal && !turn.is_stopped()))
}

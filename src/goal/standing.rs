//! Where a goal stands after an iteration, and whether it goes round again.

use anyhow::{Result, ensure};
use baton_api::{Event, TurnOutcome};

use super::iteration::{Round, calls_made};
use crate::agent::Verdict;
use crate::config::{Config, GoalSettings};
use crate::domain::{Body, Goal, GoalStatus, Request, SessionId, Work};
use crate::log::Stopped;
use crate::session::TurnEnd;
use crate::store::{Db, StopKind, Turn, blob_hash};
use crate::words;

const MAX_ERRORS: u32 = 3;
const MAX_STALLS: u32 = 3;
const EVIDENCE_KEPT_BYTES: usize = 24_000;

pub fn conclude(db: &Db, config: &Config, turn: &Turn, round: &Round) -> Result<TurnEnd> {
    ensure!(!turn.is_stopped(), Stopped);
    let (goal, line) = after_round(db.goal(&turn.session)?.ok_or(Stopped)?, round);
    advance(db, config, turn, goal, &line)
}

/// The goal after a judged round, and a line that says how it went.
fn after_round(mut goal: Goal, round: &Round) -> (Goal, String) {
    let Verdict { done, reason } = &round.verdict;
    let stale = round.revision != goal.revision;
    let objection = Some(reason).filter(|_| !done);
    let missing = objection.into_iter().chain(&round.failed_checks).cloned().collect::<Vec<_>>().join("\n\n");
    let outcome = blob_hash(round.result.as_bytes());
    let repeats = goal.last_outcome.as_ref() == Some(&outcome) || goal.missing.as_ref() == Some(&missing);
    goal.stalls_in_a_row =
        if repeats && !round.changed_files && !stale { goal.stalls_in_a_row + 1 } else { 0 };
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

/// An iteration that was stopped or failed. `for_good` says that another try would fail too.
pub fn interrupted(db: &Db, config: &Config, turn: &Turn, stopped: bool, for_good: bool) -> Result<TurnEnd> {
    keep_evidence(db, turn)?;
    match db.goal(&turn.session)?.filter(|goal| goal.status == GoalStatus::Active) {
        Some(mut goal) if !stopped && !turn.is_stopped() => {
            goal.errors_in_a_row = if for_good { MAX_ERRORS } else { goal.errors_in_a_row + 1 };
            return advance(db, config, turn, goal, "");
        }
        // The stop could not be stored, so nothing has paused the goal yet.
        Some(goal) if !turn.is_stopped() => pause(db, &turn.session, goal, "stopped")?,
        _ => {}
    }
    let verdict = Event::Verdict { text: "**Goal stopped.** /goal shows where it stands.".into() };
    Ok(TurnEnd { entries: vec![Body::shown(verdict)], outcome: TurnOutcome::Stopped, next: None })
}

/// Work that no judge ruled on is not done again, so the next judge must see it.
fn keep_evidence(db: &Db, turn: &Turn) -> Result<()> {
    let Some(mut goal) = db.goal(&turn.session)?.filter(|_| turn.logged) else { return Ok(()) };
    let calls = calls_made(db, &turn.session)?;
    let evidence = format!("{}\n\n## An iteration that was cut short\n{calls}\n", goal.evidence);
    goal.evidence = words::head_and_tail(&evidence, EVIDENCE_KEPT_BYTES);
    goal.unjudged.push(turn.id);
    db.save_goal(&turn.session, &goal)
}

/// Saves the goal, and asks for its next iteration if there is to be one.
fn advance(db: &Db, config: &Config, turn: &Turn, mut goal: Goal, line: &str) -> Result<TurnEnd> {
    goal.iterations += 1;
    goal.count_tokens(db.tokens_used(&turn.session)?);
    if goal.status == GoalStatus::Active
        && let Some(why) = reason_to_pause(&goal, &config.goal)
    {
        goal.status = GoalStatus::Paused(why);
    }
    db.save_goal(&turn.session, &goal)?;
    let after = words::count(goal.iterations.into(), "iteration");
    let (text, outcome) = match &goal.status {
        GoalStatus::Active => {
            (format!("**Iteration {}: not done yet.** {line}", goal.iterations), TurnOutcome::NotDone)
        }
        GoalStatus::Done(_) => (format!("**Goal done** after {after}. {line}"), TurnOutcome::Done),
        GoalStatus::Paused(why) => (
            format!("{line}\n\n**Goal paused** after {after}: {why}. `/goal resume` continues."),
            TurnOutcome::NotDone,
        ),
    };
    let next = (goal.status == GoalStatus::Active).then_some(Request {
        person: goal.person,
        source: goal.source,
        work: Work::Goal,
    });
    Ok(TurnEnd { entries: vec![Body::shown(Event::Verdict { text: text.trim().into() })], outcome, next })
}

fn reason_to_pause(goal: &Goal, limits: &GoalSettings) -> Option<String> {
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
        (goal.stalls_in_a_row >= MAX_STALLS).then(|| format!("no progress in the last {MAX_STALLS}"))
    }
}

/// Also ends the iteration that is running or waiting.
pub fn pause(db: &Db, session: &SessionId, mut goal: Goal, why: &str) -> Result<()> {
    if goal.status == GoalStatus::Active {
        goal.count_tokens(db.tokens_used(session)?);
    }
    goal.status = GoalStatus::Paused(why.into());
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

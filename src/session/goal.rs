//! One iteration of a goal: work, check, judge, and decide whether to go round again.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering;

use anyhow::Result;
use baton_api::Event;

use super::App;
use super::ending::{Ending, Finish};
use super::live::{Live, News};
use super::turn::{self, Stopped};
use crate::agent::{Agent, Case, Verdict};
use crate::config::{Config, GoalSettings};
use crate::domain::{Body, Request, SessionId, ToolCall, Work};
use crate::store::{Db, Goal, GoalStatus, Turn, blob_hash};
use crate::words;
use crate::workspace::checkpoint;

const MAX_ERRORS: u32 = 3;
const CHECK_SECONDS: u64 = 1800;
const MAX_STALLS: u32 = 3;
const EVIDENCE_KEPT_BYTES: usize = 24_000;

/// What one iteration came to.
struct Round {
    /// The revision of the criteria that it was judged by.
    revision: u32,
    result: String,
    evidence: String,
    changed_files: bool,
    failed_checks: Vec<String>,
    verdict: Verdict,
}

pub async fn iterate(app: &App, agent: &Agent<'_>, live: &Live) -> Result<Finish> {
    let (store, turn) = (&app.store, agent.turn);
    let current = || {
        store
            .read(|db| db.goal(&turn.session))?
            .filter(|goal| goal.status == GoalStatus::Active)
            .ok_or(anyhow::Error::new(Stopped))
    };
    let result = work(app, agent, &current()?).await?;
    live.report(News::Event(Event::Reply { session: turn.session.to_string(), text: result.clone() }));

    // Read again: criteria added while the worker worked count already.
    let goal = current()?;
    let (mut checked, mut failed_checks) = (String::new(), Vec::new());
    for command in goal.checks() {
        let arguments = serde_json::json!({ "command": command, "timeout_s": CHECK_SECONDS }).to_string();
        let output = agent.use_tool(&ToolCall { id: "check".into(), name: "shell".into(), arguments }).await;
        let outcome = if output.failed { "failed" } else { "passed" };
        let report =
            format!("The check `{command}` {outcome}:\n{}", words::head_and_tail(&output.text, 3000));
        checked += &format!("\n\n{report}");
        failed_checks.extend(output.failed.then_some(report));
    }
    if agent.checkpointed.swap(false, Ordering::Relaxed) {
        turn::end_checkpoint(app, turn, live).await;
    }
    let diff = checkpoint::diff_of(store, &agent.scope.config, turn.id).await.unwrap_or_default();
    let mut earlier = goal.evidence.clone();
    for unjudged in &goal.unjudged {
        earlier += &checkpoint::diff_of(store, &agent.scope.config, *unjudged).await.unwrap_or_default();
    }
    let calls = store.read(|db| calls_made(db, &turn.session))?;
    let changes = if diff.is_empty() { "No file changes were recorded." } else { &diff };
    let evidence = format!("{earlier}\n\n## Iteration {}\n{calls}\n{changes}", goal.iterations + 1);
    let case = Case {
        brief: brief(&goal),
        result: result.clone(),
        evidence: format!("{}{checked}", evidence.trim()),
    };

    (agent.emit)(Event::Tool { name: "judge".into(), summary: format!("iteration {}", goal.iterations + 1) });
    let verdict = agent.judge(&case).await;
    (agent.emit)(Event::ToolDone { name: "judge".into(), ok: verdict.is_ok(), diff: None });
    let round = Round {
        revision: goal.revision,
        result,
        evidence,
        changed_files: !diff.is_empty(),
        failed_checks,
        verdict: verdict?,
    };
    let (turn, config) = (turn.clone(), agent.scope.config.clone());
    Ok(Box::new(move |db| {
        let goal =
            db.goal(&turn.session)?.filter(|_| !db.is_stopped(turn.id).unwrap_or(true)).ok_or(Stopped)?;
        let (goal, verdict) = after_round(goal, &round);
        advance(db, &config, &turn, goal, round.result.clone(), verdict)
    }))
}

/// The worker's turn, unless it was already over when a crash came.
async fn work(app: &App, agent: &Agent<'_>, goal: &Goal) -> Result<String> {
    let (store, turn) = (&app.store, agent.turn.clone());
    if !turn.logged {
        let (turn, title, text) = (turn.clone(), words::one_line(&goal.text, 48), assignment(goal));
        let log = move |db: &Db| {
            db.title_if_untitled(&turn.session, &title)?;
            turn::log_message(db, &turn, &text, &[])
        };
        store.write_lazily_retrying(log).await?;
    } else if let Some(Body::Assistant { answer, .. }) =
        store.read(|db| db.latest(&turn.session, |_| true))?.map(|entry| entry.body)
    {
        return Ok(answer.text);
    }
    let said = agent.answer().await?;
    turn::remark_on(&said, agent);
    let result = said.completion.answer.text.clone();
    store
        .write_lazily_retrying(move |db| said.record(db, &turn.session, &turn.request.source.label()))
        .await?;
    Ok(result)
}

fn brief(goal: &Goal) -> String {
    let criteria: String = goal.subgoals.iter().map(|criterion| format!("\n- {criterion}")).collect();
    format!(
        "# Goal\n{}{}{criteria}",
        goal.text,
        if criteria.is_empty() { "" } else { "\n\n# Further criteria" }
    )
}

fn assignment(goal: &Goal) -> String {
    let section = |heading, text: &Option<String>| {
        text.as_ref().map(|text| format!("\n\n# {heading}\n{text}")).unwrap_or_default()
    };
    format!(
        "{}{}{}\n\nWork on the goal now, then report the result. A separate judge will check it, and Baton runs each \
         `check:` line itself. If you are blocked, say by what.",
        brief(goal),
        section("Your best attempt so far", &goal.best_attempt),
        section("What is still missing", &goal.missing),
    )
}

/// The latest turn's tool calls and their results, without a word of the worker's own.
fn calls_made(db: &Db, session: &SessionId) -> Result<String> {
    let (mut results, mut reports) = (Vec::new(), Vec::new());
    db.walk_back(session, |entry| {
        match entry.body {
            Body::ToolResult { call_id, text, .. } => {
                results.push((call_id, words::head_and_tail(&text, 1500)))
            }
            Body::Assistant { answer, .. } => {
                for call in answer.calls.iter().rev() {
                    let result = results.iter().rfind(|(id, _)| *id == call.id).map_or("", |(_, text)| text);
                    reports.push(format!(
                        "{} {}\n→ {result}\n",
                        call.name,
                        words::head_and_tail(&call.arguments, 800)
                    ));
                }
            }
            body if body.starts_turn() => return ControlFlow::Break(()),
            _ => {}
        }
        ControlFlow::Continue(())
    })?;
    reports.reverse();
    Ok(if reports.is_empty() { "The worker called no tools.".into() } else { reports.join("\n") })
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

/// An iteration that was stopped, set aside or failed.
pub fn interrupted(db: &Db, config: &Config, turn: &Turn, why: &str, for_good: bool) -> Result<Ending> {
    keep_evidence(db, turn)?;
    let active = db.goal(&turn.session)?.filter(|goal| goal.status == GoalStatus::Active && !turn.stopped);
    let Some(mut goal) = active else {
        let verdict = "**Goal stopped.** /goal shows where it stands.".into();
        return Ok(Ending::Iteration {
            result: String::new(),
            verdict,
            status: GoalStatus::Paused(why.into()),
        });
    };
    goal.errors_in_a_row = if for_good { MAX_ERRORS } else { goal.errors_in_a_row + 1 };
    advance(db, config, turn, goal, String::new(), why.into())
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

/// Saves the goal, and queues its next iteration behind whatever came meanwhile.
fn advance(
    db: &Db,
    config: &Config,
    turn: &Turn,
    mut goal: Goal,
    result: String,
    line: String,
) -> Result<Ending> {
    goal.iterations += 1;
    goal.count_tokens(db.tokens_used(&turn.session)?);
    if goal.status == GoalStatus::Active
        && let Some(why) = reason_to_pause(&goal, &config.goal)
    {
        goal.status = GoalStatus::Paused(why);
    }
    let after = words::count(goal.iterations.into(), "iteration");
    let verdict = match &goal.status {
        GoalStatus::Active => format!("**Iteration {}: not done yet.** {line}", goal.iterations),
        GoalStatus::Done(_) => format!("**Goal done** after {after}. {line}"),
        GoalStatus::Paused(why) => {
            format!("{line}\n\n**Goal paused** after {after}: {why}. `/goal resume` continues.")
        }
    };
    db.save_goal(&turn.session, &goal)?;
    if goal.status == GoalStatus::Active {
        db.enqueue(
            &turn.session,
            &Request { person: goal.person.clone(), source: goal.source.clone(), work: Work::Goal },
        )?;
    }
    Ok(Ending::Iteration { result, verdict, status: goal.status })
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

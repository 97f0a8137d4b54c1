//! One iteration of a goal: work, check and judge.

use std::ops::ControlFlow;

use anyhow::Result;
use baton_api::Event;

use super::checks;
use crate::agent::{Agent, Case, Verdict};
use crate::domain::{Body, Goal, GoalStatus, Image, SessionId, ToolCall, UserMessage};
use crate::log::Stopped;
use crate::session::{self, attachments};
use crate::store::{Db, Turn};
use crate::words;
use crate::workspace::checkpoint;

const CHECK_SECONDS: u64 = 1800;
/// Of an attached file, later iterations and the judge get this much.
const MATERIAL_KEPT_BYTES: usize = 8000;

/// What one iteration came to.
pub struct Round {
    /// The revision of the criteria that it was judged by.
    pub(super) revision: u32,
    pub(super) result: String,
    pub(super) evidence: String,
    pub(super) changed_files: bool,
    pub(super) failed_checks: Vec<String>,
    pub(super) verdict: Verdict,
}

pub async fn iterate(agent: &Agent<'_>) -> Result<Round> {
    let (store, turn, config) = (&agent.log.store, agent.turn(), agent.services.settings.current());
    let result = work(agent, &store.read(|db| active_goal(db, &turn.session))?).await?;

    // Read again: criteria added while the worker worked count already.
    let goal = store.read(|db| active_goal(db, &turn.session))?;
    let (mut checked, mut failed_checks) = (String::new(), Vec::new());
    for command in checks(&goal) {
        let arguments = serde_json::json!({ "command": command, "timeout_s": CHECK_SECONDS }).to_string();
        let output =
            agent.use_tool(&ToolCall { id: "check".into(), name: "shell".into(), arguments }).await?;
        let outcome = if output.failed { "failed" } else { "passed" };
        let report =
            format!("The check `{command}` {outcome}:\n{}", words::head_and_tail(&output.text, 3000));
        checked += &format!("\n\n{report}");
        failed_checks.extend(output.failed.then_some(report));
    }
    if let Some(notice) = checkpoint::end(store, &config, turn.id).await {
        agent.log.emit(Event::notice(notice));
    }
    let diff = checkpoint::diff_of(store, &config, turn.id).await.unwrap_or_default();
    let mut earlier = goal.evidence.clone();
    for unjudged in &goal.unjudged {
        earlier += &checkpoint::diff_of(store, &config, *unjudged).await.unwrap_or_default();
    }
    let calls = store.read(|db| calls_made(db, &turn.session))?;
    let changes = if diff.is_empty() { "No file changes were recorded." } else { &diff };
    let evidence = format!("{earlier}\n\n## Iteration {}\n{calls}\n{changes}", goal.iterations + 1);
    let case = Case {
        brief: brief(&goal),
        result: result.clone(),
        evidence: format!("{}{checked}", evidence.trim()),
    };
    let verdict =
        agent.show_step("judge", format!("iteration {}", goal.iterations + 1), agent.judge(&case)).await?;
    Ok(Round {
        revision: goal.revision,
        result,
        evidence,
        changed_files: !diff.is_empty(),
        failed_checks,
        verdict,
    })
}

fn active_goal(db: &Db, session: &SessionId) -> Result<Goal> {
    Ok(db.goal(session)?.filter(|goal| goal.status == GoalStatus::Active).ok_or(Stopped)?)
}

/// The worker's turn, unless it was already over when a crash came.
async fn work(agent: &Agent<'_>, goal: &Goal) -> Result<String> {
    let turn = agent.turn();
    if !turn.logged {
        assign(agent, goal.clone()).await?;
    } else if let Some(Body::Assistant { answer, .. }) =
        agent.log.store.read(|db| db.latest(&turn.session, |_| true))?.map(|entry| entry.body)
    {
        return Ok(answer.text);
    }
    let said = agent.answer().await?;
    let result = said.text().to_owned();
    agent.log.write(move |db, turn| said.record(db, turn)).await.map(|()| result)
}

/// Logs the message that starts the worker, with any attachments that it has not seen.
async fn assign(agent: &Agent<'_>, mut goal: Goal) -> Result<()> {
    let (mut read, mut images) = (Vec::new(), Vec::<Image>::new());
    for attached in &goal.unread {
        let (text, more) = attachments::gather(agent, "Attached:", attached).await?;
        read.push(text);
        images.extend(more);
    }
    goal.material = words::paragraphs(std::iter::once(&goal.material).chain(&read));
    let log = move |db: &Db, turn: &Turn| {
        let mut stored = active_goal(db, &turn.session)?;
        stored.unread.retain(|attached| !goal.unread.contains(attached));
        let kept = read.iter().map(|text| words::head_and_tail(text, MATERIAL_KEPT_BYTES));
        stored.material = words::paragraphs(std::iter::once(stored.material).chain(kept));
        db.save_goal(&turn.session, &stored)?;
        db.title_if_untitled(&turn.session, &goal.text)?;
        let images = db.keep_images(&turn.session, &images)?;
        session::log_message(db, turn, UserMessage { images, ..turn.request.message(assignment(&goal)) })
    };
    agent.log.write(log).await
}

fn brief(goal: &Goal) -> String {
    let criteria: Vec<_> = goal.subgoals.iter().map(|criterion| format!("- {criterion}")).collect();
    let criteria = section("Further criteria", Some(&criteria.join("\n")));
    format!("# Goal\n{}{criteria}{}", goal.text, section("Quoted or attached with it", Some(&goal.material)))
}

fn section(heading: &str, text: Option<&String>) -> String {
    text.filter(|text| !text.is_empty()).map(|text| format!("\n\n# {heading}\n{text}")).unwrap_or_default()
}

fn assignment(goal: &Goal) -> String {
    format!(
        "{}{}{}\n\nWork on the goal now, then report the result. A separate judge will check it, and Baton runs each \
         `check:` line itself. If you are blocked, say by what.",
        brief(goal),
        section("Your best attempt so far", goal.best_attempt.as_ref()),
        section("What is still missing", goal.missing.as_ref()),
    )
}

/// The latest turn's tool calls and their results, without a word of the worker's own.
pub(super) fn calls_made(db: &Db, session: &SessionId) -> Result<String> {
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

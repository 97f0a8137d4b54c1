//! One iteration of a goal: work, check and judge.

use anyhow::Result;
use baton_api::Event;

use super::calls::Calls;
use super::checks;
use crate::agent::{Agent, Case, Verdict};
use crate::domain::{Goal, GoalStatus, Image, ToolCall, UserMessage};
use crate::log::Stopped;
use crate::session::{self, attachments};
use crate::store::{Db, Turn};
use crate::words;

const CHECK_SECONDS: u64 = 1800;
/// Of an attached file, later iterations and the judge get this much.
const MATERIAL_KEPT_BYTES: usize = 8000;
/// The same for an answer to the goal's question.
const ANSWER_KEPT_CHARS: usize = 8000;

/// What one iteration came to.
pub struct Round {
    /// The revision of the criteria that it was judged by.
    pub(super) revision: u32,
    pub(super) result: String,
    pub(super) evidence: String,
    pub(super) changed_files: bool,
    pub(super) calls: Calls,
    pub(super) failed_checks: Vec<String>,
    pub(super) verdict: Verdict,
}

pub async fn iterate(agent: &Agent<'_>) -> Result<Round> {
    let (store, turn) = (&agent.log.store, agent.turn());
    // Nothing is asked of a model, and nothing is judged, while the folder is away.
    let workspace = agent.scope().workspace;
    workspace.reach().await?;
    let result = work(agent, &store.read(|db| active_goal(db, turn))?).await?;

    // Read again: criteria added while the worker worked count already.
    let goal = store.read(|db| active_goal(db, turn))?;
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
    workspace.reach().await?;
    if let Some(notice) = workspace.end_turn().await {
        agent.log.emit(Event::notice(notice));
    }
    let diff = workspace.diff_of(turn.id).await.unwrap_or_default();
    let mut earlier = goal.evidence.clone();
    for unjudged in &goal.unjudged {
        earlier += &workspace.diff_of(*unjudged).await.unwrap_or_default();
    }
    let calls = store.read(|db| Calls::of_latest_turn(db, &turn.session))?;
    let changes = if diff.is_empty() { "No file changes were recorded." } else { &diff };
    let evidence =
        format!("{earlier}\n\n## Iteration {}\n{}\n{changes}", goal.iterations + 1, calls.report());
    let case = Case {
        brief: brief(&goal),
        result: result.clone(),
        earlier_result: goal.best_attempt.clone(),
        evidence: format!("{}{checked}", evidence.trim()),
    };
    let verdict =
        agent.show_step("judge", format!("iteration {}", goal.iterations + 1), agent.judge(&case)).await?;
    Ok(Round {
        revision: goal.revision,
        result,
        evidence,
        changed_files: !diff.is_empty() || earlier.len() > goal.evidence.len(),
        calls,
        failed_checks,
        verdict,
    })
}

/// A turn has its person's rights, so it works on nobody else's goal.
fn active_goal(db: &Db, turn: &Turn) -> Result<Goal> {
    let is_its = |goal: &Goal| goal.status == GoalStatus::Active && goal.person == turn.request.person;
    Ok(db.goal(&turn.session)?.filter(is_its).ok_or(Stopped)?)
}

/// The worker's turn, unless it was already over when a crash or a cap came.
async fn work(agent: &Agent<'_>, goal: &Goal) -> Result<String> {
    let turn = agent.turn();
    if turn.logged {
        if let Some(report) = agent.log.store.read(|db| db.final_answer(&turn.session))? {
            return Ok(report);
        }
    } else if let (Some(report), true) = (&goal.unjudged_report, goal.unread.is_empty()) {
        agent.log.emit(Event::Reply { session: turn.session.to_string(), text: report.clone() });
        return Ok(report.clone());
    } else {
        assign(agent, goal.clone()).await?;
    }
    let said = agent.answer().await?;
    let result = said.text().to_owned();
    agent.log.write(move |db, turn| said.record(db, turn)).await.map(|()| result)
}

/// Logs the message that starts the worker, with any attachments that it has not seen.
async fn assign(agent: &Agent<'_>, mut goal: Goal) -> Result<()> {
    let (mut read, mut images) = (Vec::new(), Vec::<Image>::new());
    for attached in &goal.unread {
        let gathered = attachments::gather(agent, "Attached:", attached).await?;
        read.push(gathered.text);
        images.extend(gathered.images);
    }
    goal.material = words::paragraphs(std::iter::once(&goal.material).chain(&read));
    let config = agent.scope().config;
    let log = move |db: &Db, turn: &Turn| {
        let mut stored = active_goal(db, turn)?;
        stored.unread.retain(|attached| !goal.unread.contains(attached));
        let kept = read.iter().map(|text| words::head_and_tail(text, MATERIAL_KEPT_BYTES));
        stored.material = words::paragraphs(std::iter::once(stored.material).chain(kept));
        for clarification in &mut stored.clarifications {
            clarification.answer = words::clip(&clarification.answer, ANSWER_KEPT_CHARS);
        }
        db.save_goal(&turn.session, &stored)?;
        db.title_if_untitled(&turn.session, &goal.text)?;
        let images = db.keep_images(&turn.session, &images)?;
        session::log_message(
            db,
            &config,
            turn,
            UserMessage { images, ..turn.request.message(assignment(&goal)) },
        )
    };
    agent.log.write(log).await
}

fn brief(goal: &Goal) -> String {
    let criteria: Vec<_> = goal.subgoals.iter().map(|criterion| format!("- {criterion}")).collect();
    let criteria = section("Further criteria", Some(&criteria.join("\n")));
    let answers =
        goal.clarifications.iter().map(|it| format!("Asked: {}\nAnswer: {}", it.question, it.answer));
    let answers = section("What the goal's owner has answered", Some(&words::paragraphs(answers)));
    let material = section("Quoted or attached with it", Some(&goal.material));
    format!("# Goal\n{}{criteria}{answers}{material}", goal.text)
}

fn section(heading: &str, text: Option<&String>) -> String {
    text.filter(|text| !text.is_empty()).map(|text| format!("\n\n# {heading}\n{text}")).unwrap_or_default()
}

fn assignment(goal: &Goal) -> String {
    format!(
        "{}{}{}\n\nWork on the goal now, then report the result. A separate judge will check it, and Baton runs each \
         `check:` line itself. If you cannot go on without its owner, say what you need from them.",
        brief(goal),
        section("Your best attempt so far", goal.best_attempt.as_ref()),
        section("What is still missing", goal.missing.as_ref()),
    )
}

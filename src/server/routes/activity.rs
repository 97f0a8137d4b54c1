//! What a session is doing and what it waits for. Unlike its status, this is cheap enough to poll.

use std::sync::Arc;

use anyhow::Result;
use axum::extract::{Path, State};
use axum::{Extension, Json};
use baton_api::InputId;
use schemars::JsonSchema;
use serde::Serialize;

use super::Answer;
use super::approvals::ApprovalView;
use crate::domain::{Goal, GoalStatus, Person, SessionId, Work};
use crate::goal;
use crate::server::Server;
use crate::server::access::Who;
use crate::server::openapi::Route;
use crate::store::{Db, Turn};

#[derive(Serialize, JsonSchema)]
struct Activity {
    id: String,
    name: Option<String>,
    title: Option<String>,
    /// The turn that is running, or is about to.
    turn: Option<i64>,
    /// Messages and commands that are stored, and not in the log yet.
    queued: Vec<QueuedInput>,
    /// For the owner alone.
    approval: Option<ApprovalView>,
    goal: Option<GoalView>,
}

#[derive(Serialize, JsonSchema)]
struct QueuedInput {
    turn: i64,
    origin: String,
    /// Plain text, with the names of its files.
    text: String,
    /// The id that a client gave it.
    input: Option<InputId>,
}

/// Its texts are plain.
#[derive(Serialize, JsonSchema)]
struct GoalView {
    text: String,
    subgoals: Vec<String>,
    /// The commands that must pass.
    checks: Vec<String>,
    state: GoalState,
    /// Why it is paused, or why the judge found it done.
    reason: Option<String>,
    /// What the judge last found wanting.
    missing: Option<String>,
    /// The caller's next message answers it.
    question: Option<String>,
    iterations: u32,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum GoalState {
    Active,
    Paused,
    Done,
}

pub fn routes() -> Vec<Route> {
    let summary = "A session's queue, open question and goal";
    vec![Route::get("/v1/sessions/{name}/activity", activity, summary).gives::<Activity>()]
}

async fn activity(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    Path(name): Path<String>,
) -> Answer<Activity> {
    let session = server.session(&who, &name)?;
    Ok(Json(server.store.read(|db| read(db, &who.person, &session))?))
}

fn read(db: &Db, person: &Person, id: &SessionId) -> Result<Activity> {
    let session = db.session(id)?;
    let mut queue = db.queue(id)?;
    queue.retain(|turn| !turn.request.work.is_chore());
    Ok(Activity {
        id: session.id.0,
        name: session.name,
        title: session.title,
        turn: queue.first().map(|turn| turn.id.0),
        queued: queue.iter().filter_map(unlogged_input).collect(),
        approval: if person.is_owner() { db.open_approval_in(id)?.map(Into::into) } else { None },
        goal: db.goal(id)?.map(|goal| view_of(goal, person)),
    })
}

fn unlogged_input(turn: &Turn) -> Option<QueuedInput> {
    let text = match &turn.request.work {
        Work::Message { text, attachments, .. } if !turn.logged => {
            let names = attachments.iter().map(|file| format!("\n📎 {}", file.name));
            format!("{text}{}", names.collect::<String>())
        }
        Work::Command { line } if !turn.has_begun() => line.clone(),
        _ => return None,
    };
    let message = turn.request.message(text.trim());
    Some(QueuedInput {
        turn: turn.id.0,
        origin: turn.request.source.label(),
        text: message.own_words()?.to_owned(),
        input: message.input,
    })
}

fn view_of(goal: Goal, reader: &Person) -> GoalView {
    let checks = goal::checks(&goal);
    let (state, reason) = match goal.status {
        GoalStatus::Active => (GoalState::Active, None),
        GoalStatus::Paused(why) => (GoalState::Paused, Some(why)),
        GoalStatus::Done(why) => (GoalState::Done, Some(why)),
    };
    GoalView {
        question: if goal.person == *reader { goal.question.map(|question| question.text) } else { None },
        text: goal.text,
        subgoals: goal.subgoals,
        checks,
        state,
        reason,
        missing: goal.missing,
        iterations: goal.iterations,
    }
}

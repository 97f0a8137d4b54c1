//! Answering the questions that tools put to the owner.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use baton_api::{Accepted, Approval, InputId, Op};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Answer;
use crate::server::Server;
use crate::server::access::Who;
use crate::server::extract::JsonBody;
use crate::server::failure::Failure;
use crate::server::openapi::Route;
use crate::server::wire::Decision;
use crate::store::Db;

#[derive(Serialize, JsonSchema)]
pub struct ApprovalView {
    id: i64,
    /// Markdown, with the exact command.
    text: String,
    choices: Vec<ApprovalChoice>,
}

#[derive(Serialize, JsonSchema)]
struct ApprovalChoice {
    number: usize,
    label: String,
}

impl From<Approval> for ApprovalView {
    fn from(approval: Approval) -> ApprovalView {
        let choices = approval
            .choices()
            .into_iter()
            .map(|(number, button)| ApprovalChoice { number, label: button.label });
        ApprovalView { choices: choices.collect(), id: approval.id, text: approval.text }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TypedAnswer {
    /// As in the terminal: the number of a choice, or `n` and a reason.
    line: String,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::post("/v1/sessions/{name}/approvals/{id}", decide, "Answer the question with this id")
            .takes::<Decision>()
            .gives::<Accepted>(),
        Route::post("/v1/approvals/{id}", choose, "Answer a question in anyone's session. For the owner")
            .takes::<TypedAnswer>()
            .gives::<Accepted>(),
    ]
}

async fn decide(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    Path((name, id)): Path<(String, i64)>,
    JsonBody(decision): JsonBody<Decision>,
) -> Answer<Accepted> {
    let session = server.session(&who, &name)?;
    let open = server.store.read(|db| db.open_approval_in(&session))?;
    if open.is_none_or(|open| open.id != id) {
        let why =
            format!("Question {id} is not open in this session. It may have been answered, or have expired.");
        return Err(Failure(StatusCode::NOT_FOUND, why));
    }
    let command = match decision {
        Decision::Once {} => format!("/approve {id}"),
        Decision::Session {} => format!("/approve {id} session"),
        Decision::Always {} => format!("/approve {id} always"),
        Decision::Deny { reason } => format!("/deny {id} {}", reason.unwrap_or_default()),
    };
    Ok(Json(server.client(&who, None).carry_out(InputId::random(), session, Op::text(command)).await?))
}

async fn choose(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    Path(id): Path<i64>,
    JsonBody(TypedAnswer { line }): JsonBody<TypedAnswer>,
) -> Answer<Accepted> {
    let open = server.store.read(Db::open_approvals)?.into_iter().find(|open| open.approval.id == id);
    let Some(open) = open.filter(|_| who.person.is_owner()) else {
        let why = "That question is not open. It may have been answered, or have expired.";
        return Err(Failure(StatusCode::NOT_FOUND, why.into()));
    };
    let choice = open.approval.answer(&line);
    let choice =
        choice.ok_or_else(|| Failure::bad_request("Give the number of a choice, or `n` and a reason."))?;
    Ok(Json(
        server
            .client(&who, None)
            .carry_out(InputId::random(), open.session, Op::text(choice.command))
            .await?,
    ))
}

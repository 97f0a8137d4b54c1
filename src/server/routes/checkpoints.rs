//! The routes that show what a session's turns changed in its folder, and roll that back.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use baton_api::{Accepted, InputId, Op};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Answer;
use super::sessions::{Stored, accept};
use crate::domain::{SessionId, TurnId};
use crate::server::Server;
use crate::server::access::Who;
use crate::server::extract::JsonBody;
use crate::server::failure::Failure;
use crate::server::openapi::Route;
use crate::session::access;
use crate::workspace::{self, CheckpointDiff, CheckpointList, CheckpointRef, Review};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RollbackRequest {
    /// As for a message.
    #[schemars(length(min = 1, max = 200))]
    id: String,
    /// Also undo changes that may be someone else's.
    #[serde(default)]
    force: bool,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/v1/sessions/{name}/checkpoints", list, "The checkpoints in a session's folder")
            .gives::<CheckpointList>(),
        Route::get("/v1/sessions/{name}/checkpoints/{id}", diff, "What a checkpoint changed, by file")
            .gives::<CheckpointDiff>(),
        Route::post(
            "/v1/sessions/{name}/checkpoints/{id}/rollback",
            roll_back,
            "Queue a turn that takes the files back to before this checkpoint",
        )
        .takes::<RollbackRequest>()
        .statuses(&[202])
        .gives::<Accepted>(),
    ]
}

fn review(server: &Server, who: &Who, session: &SessionId) -> Result<Review, Failure> {
    let config = server.settings.current();
    if !config.has_host_tools(&who.person) {
        return Err(Failure(StatusCode::FORBIDDEN, "Only the owner and operators have checkpoints.".into()));
    }
    let folder = access::folder_of(&config, &who.person, &server.store.read(|db| db.session(session))?);
    Ok(Review::new(
        server.settings.clone(),
        server.store.clone(),
        session.clone(),
        who.person.clone(),
        folder,
    ))
}

fn not_found(id: TurnId) -> Failure {
    Failure(StatusCode::NOT_FOUND, workspace::gone(id))
}

async fn list(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    Path(name): Path<String>,
) -> Answer<CheckpointList> {
    Ok(Json(review(&server, &who, &server.session(&who, &name)?)?.list().await?))
}

async fn diff(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    Path((name, id)): Path<(String, TurnId)>,
) -> Answer<CheckpointDiff> {
    let review = review(&server, &who, &server.session(&who, &name)?)?;
    review.diff(id).await?.map(Json).ok_or_else(|| not_found(id))
}

async fn roll_back(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    Path((name, checkpoint)): Path<(String, TurnId)>,
    JsonBody(RollbackRequest { id, force }): JsonBody<RollbackRequest>,
) -> Stored {
    let session = async {
        let session = server.session(&who, &name)?;
        let review = review(&server, &who, &session)?;
        review.find(checkpoint).await?.map(|_| session).ok_or_else(|| not_found(checkpoint))
    };
    let op = Op::text(CheckpointRef::Id(checkpoint).command(force));
    accept(&server, &who, &server.client(&who, None), InputId(id), op, session).await
}

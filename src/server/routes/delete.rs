//! Deleting a session.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Serialize;

use super::Answer;
use crate::server::Server;
use crate::server::access::Who;
use crate::server::openapi::Route;
use crate::session::delete;
use crate::words;

#[derive(Serialize, JsonSchema)]
struct SessionDeleted {
    /// What was done, and where copies may be left. In Markdown.
    text: String,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::post("/v1/sessions/{name}/delete", remove, "Delete a session and its text for good")
            .gives::<SessionDeleted>(),
    ]
}

async fn remove(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    Path(name): Path<String>,
) -> Answer<SessionDeleted> {
    let session = server.session(&who, &name)?;
    server.count_input(&who)?;
    let (store, config) = (server.store.clone(), server.settings.current());
    // In a task of its own, which a dropped connection does not cut short.
    let deleting = tokio::spawn(async move {
        let deleted = delete::begin(&store, &config, store.read(|db| db.session(&session))?).await?;
        let heading = format!("Deleted **{}**.", words::escape(deleted.session.label()));
        let slow = deleted.is_long.then_some("Overwriting its text may take minutes.");
        let text = [&*heading].into_iter().chain(slow).chain(deleted.caveats()).collect::<Vec<_>>().join(" ");
        tokio::spawn(async move {
            match deleted.finish(&store).await {
                Ok(true) => tracing::info!("a deleted session has been overwritten"),
                Ok(false) => tracing::warn!(
                    "a reader of state.db keeps traces of a deleted session in its write-ahead log"
                ),
                Err(error) => tracing::error!("{error:#}"),
            }
        });
        anyhow::Ok(SessionDeleted { text })
    });
    Ok(Json(deleting.await.map_err(anyhow::Error::from)??))
}

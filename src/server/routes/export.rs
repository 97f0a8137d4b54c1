//! Exporting a session.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::server::Server;
use crate::server::access::Who;
use crate::server::failure::Failure;
use crate::server::openapi::Route;
use crate::server::wire::SessionSummary;
use crate::session::export::Export;
use crate::store::Db;

#[derive(Deserialize, JsonSchema)]
struct ExportQuery {
    /// By default, `markdown`.
    #[serde(default)]
    format: ExportFormat,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum ExportFormat {
    #[default]
    Markdown,
    Json,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::get(
            "/v1/sessions/{name}/export",
            export,
            "A whole transcript, as `baton sessions export` prints it",
        )
        .query::<ExportQuery>()
        .gives_markdown_or::<Value>(),
    ]
}

async fn export(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    Path(name): Path<String>,
    Query(ExportQuery { format }): Query<ExportQuery>,
) -> Result<Response, Failure> {
    let (session, config) = (server.whole_session(&who, &name).await?, server.settings.current());
    let write = move |db: &Db| {
        let export = Export::read(db, &session)?;
        Ok(match format {
            ExportFormat::Json => {
                Json(export.json(json!(SessionSummary::from(export.session.clone())))).into_response()
            }
            ExportFormat::Markdown => {
                let text = export.markdown(db.zone_of(&config, &who.person)?) + "\n";
                ([(CONTENT_TYPE, "text/markdown; charset=utf-8")], text).into_response()
            }
        })
    };
    Ok(server.store.read_aside(write).await?)
}

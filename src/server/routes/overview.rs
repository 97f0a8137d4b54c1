//! The routes that survey, export and delete a person's sessions.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Answer;
use super::activity::OpenApproval;
use crate::server::Server;
use crate::server::access::Who;
use crate::server::failure::Failure;
use crate::server::openapi::Route;
use crate::server::wire::SessionSummary;
use crate::session::delete;
use crate::session::export::Export;
use crate::session::overview::{self, Row, SessionState};
use crate::store::Db;
use crate::words;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct OverviewQuery {
    /// Only the sessions that have all of these words in their name and title, or in one message.
    search: String,
    /// Sessions that are not idle are given even beyond it.
    #[schemars(range(max = u32::MAX))]
    limit: u32,
}

impl Default for OverviewQuery {
    fn default() -> OverviewQuery {
        OverviewQuery { search: String::new(), limit: 50 }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct SessionOverview {
    /// Those that wait come first, then those that run, then the idle. Each kind is newest first.
    sessions: Vec<SessionRow>,
    /// A higher `limit` gives more.
    more: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct SessionRow {
    id: String,
    name: Option<String>,
    /// The start of its first message. Plain text.
    title: Option<String>,
    /// Where it was last used, such as "terminal".
    origin: String,
    /// A group can read it.
    shared: bool,
    /// In Unix milliseconds.
    updated_at: i64,
    state: SessionState,
    /// The open question. Only the owner is given it.
    approval: Option<OpenApproval>,
    /// Plain text from the newest message that holds the words searched for.
    excerpt: Option<String>,
    /// That message's place in the log.
    seq: Option<i64>,
}

impl From<Row> for SessionRow {
    fn from(Row { session, state, approval, hit }: Row) -> SessionRow {
        let (seq, excerpt) = hit.unzip();
        SessionRow {
            id: session.id.0,
            name: session.name,
            title: session.title,
            origin: session.origin,
            shared: session.shared,
            updated_at: session.updated_at.0,
            state,
            approval: approval.map(Into::into),
            excerpt,
            seq: seq.map(|seq| seq.0),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct ExportQuery {
    /// By default, `markdown`.
    #[serde(default)]
    format: ExportFormat,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum ExportFormat {
    #[default]
    Markdown,
    Json,
}

#[derive(Serialize, JsonSchema)]
pub struct SessionDeleted {
    /// What was done, and where copies may be left. In Markdown.
    text: String,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/v1/overview", survey, "Your sessions, with what runs and what waits for you")
            .query::<OverviewQuery>()
            .gives::<SessionOverview>(),
        Route::get(
            "/v1/sessions/{name}/export",
            export,
            "A whole transcript, as `baton sessions export` prints it",
        )
        .query::<ExportQuery>()
        .gives_markdown_or::<Value>(),
        Route::post("/v1/sessions/{name}/delete", remove, "Delete a session and its text for good")
            .gives::<SessionDeleted>(),
    ]
}

async fn survey(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    Query(OverviewQuery { search, limit }): Query<OverviewQuery>,
) -> Answer<SessionOverview> {
    let (rows, more) =
        server.store.read_aside(move |db| overview::read(db, &who.person, &search, limit)).await?;
    Ok(Json(SessionOverview { sessions: rows.into_iter().map(Into::into).collect(), more }))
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

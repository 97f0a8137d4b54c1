//! A person's sessions at a glance.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Answer;
use super::approvals::ApprovalView;
use crate::server::Server;
use crate::server::access::Who;
use crate::server::openapi::Route;
use crate::session::overview::{self, Row, SessionState};
use crate::store::Db;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct OverviewQuery {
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
struct SessionOverview {
    /// Those that wait come first, then those that run, then the idle. Each kind is newest first.
    sessions: Vec<SessionRow>,
    /// A higher `limit` gives more.
    more: bool,
    /// For the owner: the open questions in sessions that are someone else's, or a group's.
    other_approvals: Vec<ApprovalView>,
}

#[derive(Serialize, JsonSchema)]
struct SessionRow {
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
    approval: Option<ApprovalView>,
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

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/v1/overview", list, "Your sessions, with what runs and what waits for you")
            .query::<OverviewQuery>()
            .gives::<SessionOverview>(),
    ]
}

async fn list(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    Query(OverviewQuery { search, limit }): Query<OverviewQuery>,
) -> Answer<SessionOverview> {
    let read = move |db: &Db| {
        let (rows, more) = overview::read(db, &who.person, &search, limit)?;
        let other_approvals =
            overview::other_approvals(db, &who.person)?.into_iter().map(Into::into).collect();
        Ok(SessionOverview { sessions: rows.into_iter().map(Into::into).collect(), more, other_approvals })
    };
    Ok(Json(server.store.read_aside(read).await?))
}

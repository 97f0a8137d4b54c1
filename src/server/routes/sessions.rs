//! The routes that list, open and talk to a person's sessions.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use baton_api::{Accepted, InputId, Op, SentFile, SessionChoice, SessionStatus};

use super::Answer;
use crate::client::LocalClient;
use crate::domain::{Folder, LenderId, Remote, SessionId, Source};
use crate::server::Server;
use crate::server::access::Who;
use crate::server::extract::JsonBody;
use crate::server::failure::Failure;
use crate::server::openapi::Route;
use crate::server::wire::{MAX_FILES, Message, Open, Recap, SessionSummary, Submission, Terminal};
use crate::session::lookup;
use crate::store::Session;
use crate::{commands, words};

const MAX_ID_CHARS: usize = 200;
const MAX_PATH_BYTES: usize = 4096;

pub(super) type Stored = Result<(StatusCode, Json<Accepted>), Failure>;

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/v1/sessions", list, "Your sessions, newest first").gives::<Vec<SessionSummary>>(),
        Route::post("/v1/sessions", open, "Find or create a session")
            .takes::<Open>()
            .gives::<SessionStatus>(),
        Route::get("/v1/sessions/{name}", status, "How a session stands, with any open question")
            .gives::<SessionStatus>(),
        Route::get("/v1/sessions/{name}/recap", recap, "Where a session left off").gives::<Recap>(),
        Route::post(
            "/v1/sessions/{name}/messages",
            message,
            "Send a message or a command. Creates the session",
        )
        .takes::<Message>()
        .statuses(&[202])
        .gives::<Accepted>(),
        Route::post("/v1/sessions/{name}/ops", submit, "Do anything that a terminal can")
            .takes::<Submission>()
            .statuses(&[202])
            .gives::<Accepted>(),
    ]
}

impl Server {
    /// Only a lent folder is taken from a terminal, so that no path of its machine is read as one of the server's.
    pub(super) fn client(&self, who: &Who, terminal: Option<Terminal>) -> LocalClient {
        let (label, terminal) = match terminal {
            _ if who.is_browser() => (Source::PAGE_LABEL, None),
            Some(terminal) => (terminal.kind.label(), Some(terminal)),
            None => ("API", None),
        };
        let Terminal { interactive, kind, folder, lender } =
            terminal.unwrap_or(Terminal { interactive: true, ..Terminal::default() });
        LocalClient {
            store: self.store.clone(),
            settings: self.settings.clone(),
            person: who.person.clone(),
            cwd: folder.map(Folder::from).filter(|folder| folder.here().is_none() && who.person.is_owner()),
            remote: Some(Remote { label: label.into(), lender: lender.map(LenderId) }),
            interactive,
            kind,
            mcp: None,
        }
    }

    /// By id or name. `None` if there is none, and an error if the id is of someone else's.
    fn find_session(&self, who: &Who, name: &str) -> Result<Option<Session>, Failure> {
        let (by_id, by_name) = self.store.read(|db| {
            Ok((
                db.find_session(&SessionId(name.into()))?,
                db.session_named(&who.person, &lookup::tidy(name))?,
            ))
        })?;
        match (by_id, by_name) {
            (Some(session), _) if session.owner == who.person => Ok(Some(session)),
            (Some(_), None) => Err(not_found(name)),
            (_, by_name) => Ok(by_name),
        }
    }

    pub(super) fn session(&self, who: &Who, name: &str) -> Result<SessionId, Failure> {
        self.find_session(who, name)?.map(|session| session.id).ok_or_else(|| not_found(name))
    }

    /// The same, once a fork has all of its history.
    pub(super) async fn whole_session(&self, who: &Who, name: &str) -> Result<SessionId, Failure> {
        let session = self.session(who, name)?;
        if self.store.read(|db| db.is_being_copied(&session))? {
            self.store.finish_forks().await?;
        }
        Ok(session)
    }

    pub(super) fn count_input(&self, who: &Who) -> Result<(), Failure> {
        let limit = self.settings.current().limits.member_messages_per_minute;
        if !who.person.is_owner() && self.messages.count(&who.person) > limit {
            let why =
                format!("That is more than {limit} messages in a minute. Wait a minute, then send it again.");
            return Err(Failure(StatusCode::TOO_MANY_REQUESTS, why));
        }
        Ok(())
    }
}

fn not_found(name: &str) -> Failure {
    let name = words::code(&words::one_line(name, 64));
    Failure(
        StatusCode::NOT_FOUND,
        format!("You have no session {name}. It may have been deleted, and /new starts another."),
    )
}

fn check(id: &str, op: &Op) -> Result<(), Failure> {
    let files = if let Op::Send { files, .. } = op { &files[..] } else { &[] };
    let is_too_long = |file: &SentFile| {
        file.name.len().max(file.path.as_ref().map_or(0, |path| path.as_os_str().len())) > MAX_PATH_BYTES
    };
    Err(Failure::bad_request(if !(1..=MAX_ID_CHARS).contains(&id.chars().count()) {
        format!("`id` is 1 to {MAX_ID_CHARS} characters, new for each message.")
    } else if files.len() > MAX_FILES {
        format!("A message takes {MAX_FILES} files at most. Send them in an archive.")
    } else if files.iter().any(is_too_long) {
        format!("A file's name or path is over {MAX_PATH_BYTES} bytes. Shorten it.")
    } else {
        return Ok(());
    }))
}

/// Whoever is over their limit can still stop.
fn is_counted(op: &Op) -> bool {
    match op {
        Op::Send { text, .. } => !commands::is_stop(text),
        Op::Run { .. } => true,
        Op::Interrupt { .. } | Op::Leave => false,
    }
}

async fn list(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
) -> Answer<Vec<SessionSummary>> {
    // A member's copy of the owner's session has the owner's folder.
    let is_owner = who.person.is_owner();
    let summary = |session: Session| Session { cwd: session.cwd.filter(|_| is_owner), ..session }.into();
    let sessions = server.store.read_aside(move |db| db.sessions_of(&who.person, u32::MAX)).await?;
    Ok(Json(sessions.into_iter().map(summary).collect()))
}

async fn open(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    JsonBody(Open { choice, terminal }): JsonBody<Open>,
) -> Answer<SessionStatus> {
    server.count_input(&who)?;
    let client = server.client(&who, terminal);
    Ok(Json(client.status_of(&client.find_or_create(choice).await?.id)?))
}

async fn status(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    Path(name): Path<String>,
) -> Answer<SessionStatus> {
    let (client, session) = (server.client(&who, None), server.session(&who, &name)?);
    // Measuring a long context takes a while.
    Ok(Json(server.store.read_aside(move |db| client.status_in(db, &session)).await?))
}

async fn recap(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    Path(name): Path<String>,
) -> Answer<Recap> {
    Ok(Json(Recap { text: server.client(&who, None).recap(&server.session(&who, &name)?)? }))
}

async fn message(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    Path(name): Path<String>,
    JsonBody(Message { id, text, files }): JsonBody<Message>,
) -> Stored {
    let (client, op) = (server.client(&who, None), Op::Send { text, piped: String::new(), files });
    let session = async {
        match server.find_session(&who, &name)? {
            Some(session) => Ok(session.id),
            None => Ok(client.find_or_create(SessionChoice::Named(name.clone())).await?.id),
        }
    };
    accept(&server, &who, &client, InputId(id), op, session).await
}

/// `session` is looked for only if the input is new: a repeat must not bring back one that was renamed or deleted.
pub(super) async fn accept(
    server: &Server,
    who: &Who,
    client: &LocalClient,
    id: InputId,
    op: Op,
    session: impl Future<Output = Result<SessionId, Failure>>,
) -> Stored {
    check(&id.0, &op)?;
    if let Some(accepted) = client.receipt(&id)? {
        return Ok((StatusCode::ACCEPTED, Json(accepted)));
    }
    if is_counted(&op) {
        server.count_input(who)?;
    }
    Ok((StatusCode::ACCEPTED, Json(client.carry_out(id, session.await?, op).await?)))
}

async fn submit(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    Path(name): Path<String>,
    JsonBody(Submission { id, op, terminal }): JsonBody<Submission>,
) -> Stored {
    let session = async { server.session(&who, &name) };
    accept(&server, &who, &server.client(&who, terminal), InputId(id), op, session).await
}

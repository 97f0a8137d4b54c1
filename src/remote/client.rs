//! The [`Client`] of a terminal or an editor whose sessions are on another machine.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use baton_api::{
    Accepted, Client, ClientError, ClientKind, Envelope, InputId, ListedSession, McpCommand, Op, Query,
    QueryResult, SentFile, SessionChoice, SessionStatus,
};
use futures_util::stream::BoxStream;
use serde::Serialize;

use super::connection::Connection;
use super::events::{self, Subscription};
use super::lending::Lending;
use super::transport::Request;
use crate::config::Config;
use crate::domain::{Folder, SessionId};
use crate::server::wire::{MAX_BODY_BYTES, Open, Recap, SessionSummary, Submission, Terminal};
use crate::session::attachments::{read_mentioned, without_secrets};
use crate::{client, commands, media, secrets, store};

const COMPLETION_TIME: Duration = Duration::from_secs(1);

pub struct RemoteClient {
    pub connection: Arc<Connection>,
    /// `None` for anyone but the owner, and where there is no folder.
    pub lending: Option<Arc<Lending>>,
    /// This machine's.
    pub config: Arc<Config>,
    pub cwd: Option<PathBuf>,
    pub interactive: bool,
    pub kind: ClientKind,
}

#[async_trait]
impl Client for RemoteClient {
    async fn open(&self, choice: SessionChoice) -> Result<SessionStatus, ClientError> {
        self.connection
            .ask(&self.post(&["sessions"], &Open { choice, terminal: Some(self.terminal()) })?)
            .await
    }

    async fn submit(&self, id: InputId, session: &str, op: Op) -> Result<Accepted, ClientError> {
        let is_leave = op == Op::Leave;
        let op = self
            .with_what_is_here(session, op)
            .await
            .map_err(|error| ClientError::Refused(store::explain(&error)))?;
        let request = self.post(
            &["sessions", session, "ops"],
            &Submission { id: id.0, op, terminal: Some(self.terminal()) },
        )?;
        if request.size() > MAX_BODY_BYTES {
            let limit = (MAX_BODY_BYTES >> 20) * 3 / 4;
            return Err(ClientError::Refused(format!(
                "A message and its files may take {limit} MB in all. Send fewer at once."
            )));
        }
        if is_leave {
            self.connection.ask_once(&request).await
        } else {
            self.connection.submit(&request).await
        }
    }

    fn subscribe(&self, session: &str, after: i64) -> BoxStream<'static, Envelope> {
        let (connection, lending) = (self.connection.clone(), self.lending.clone());
        Subscription { connection, lending, session: session.into(), interactive: self.interactive }
            .start(after)
    }

    async fn query(&self, query: Query) -> Result<QueryResult, ClientError> {
        match query {
            Query::Status { session } => {
                self.connection.ask(&Request::get(&["sessions", &session])).await.map(QueryResult::Status)
            }
            Query::Recap { session } => {
                let Recap { text } =
                    self.connection.ask(&Request::get(&["sessions", &session, "recap"])).await?;
                Ok(QueryResult::Recap(text))
            }
            Query::Completions { command, typed } => {
                let request = Request::get(&["completions"]).with("command", command).with("typed", typed);
                // Typing waits for these.
                let offered = tokio::time::timeout(COMPLETION_TIME, self.connection.ask_once(&request)).await;
                offered.unwrap_or(Ok(Vec::new())).map(QueryResult::Completions)
            }
            Query::Sessions => self.list().await.map(QueryResult::Sessions),
            Query::History { session } => {
                events::history(&self.connection, &session).await.map(QueryResult::History)
            }
        }
    }

    async fn set_mcp_servers(&self, _: &str, servers: Vec<McpCommand>) -> Vec<String> {
        client::not_connected(&servers)
    }

    fn machine(&self) -> Option<&str> {
        self.lending.as_ref().map(|lending| &*lending.lender.offer.machine)
    }

    fn offers_folder(&self) -> bool {
        self.lending.is_some()
    }

    fn stop_reconnecting(&self) {
        self.connection.stop_reconnecting();
    }
}

impl RemoteClient {
    fn post(&self, path: &[&str], body: &impl Serialize) -> Result<Request, ClientError> {
        Request::post(path, body).map_err(|fault| self.connection.transport.explain(fault))
    }

    async fn list(&self) -> Result<Vec<ListedSession>, ClientError> {
        let machine = self.connection.target().machine(&self.connection.about().await?);
        let listed = |session: SessionSummary| {
            let folder = session.cwd.map(Folder::from);
            ListedSession {
                id: session.id,
                label: session.name.or(session.title),
                is_elsewhere: folder.as_ref().is_some_and(|folder| folder.machine.as_ref() != Some(&machine)),
                folder: folder.map(|folder| folder.path),
                updated_at: session.updated_at,
            }
        };
        Ok(self.connection.sessions().await?.into_iter().map(listed).collect())
    }

    fn terminal(&self) -> Terminal {
        Terminal {
            interactive: self.interactive,
            kind: self.kind,
            folder: self
                .machine()
                .zip(self.cwd.as_ref())
                .map(|(machine, cwd)| Folder::on(machine, cwd).to_string()),
            lender: self.lending.as_ref().map(|lending| lending.lender.id().0),
        }
    }

    /// Only this machine has the files that `@path` names, and knows its own secrets.
    async fn with_what_is_here(&self, session: &str, op: Op) -> anyhow::Result<Op> {
        match (op, &self.lending) {
            (Op::Send { text, piped, mut files }, _) => {
                let mentioned = self.cwd.iter().flat_map(|cwd| media::mentioned_files(&text, cwd));
                for path in mentioned.filter(|_| commands::takes_material(&text)).collect::<Vec<_>>() {
                    files.push(read_mentioned(&self.config, &path).await?);
                }
                let masked = |file: SentFile| SentFile { content: without_secrets(file.content), ..file };
                Ok(Op::Send {
                    text,
                    piped: secrets::mask(&piped),
                    files: files.into_iter().map(masked).collect(),
                })
            }
            (Op::Run { command }, Some(lending)) => lending
                .lender
                .note_typed(&SessionId(session.into()), &command)
                .await
                .map(|()| Op::Run { command }),
            (op, _) => Ok(op),
        }
    }
}

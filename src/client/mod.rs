//! The [`Client`] of a process that has the store open.

mod status;

use std::sync::Arc;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use baton_api::{
    Accepted, Attachment, AttachmentKind, Choice, Client, ClientError, ClientKind, Envelope, InputId,
    ListedSession, McpCommand, Op, Query, QueryResult, SentFile, SessionChoice, SessionStatus,
};
use futures_util::stream::{BoxStream, StreamExt};

use crate::commands::{self, Caller, CommandResult, Taken};
use crate::config::Settings;
use crate::domain::{Folder, Person, Remote, Seq, SessionId, Source, TurnId};
use crate::misuse::{Misuse, misuse};
use crate::session::queue::{Content, Queued};
use crate::session::{SHARED_NOTICE, lookup, recap, sign_in};
use crate::store::{self, Db, Session, StopKind, Store};
use crate::tools::Mcp;
use crate::{log, media, secrets, words};

/// With this much waiting, a member can send no more.
const MEMBERS_UNREAD_FILE_BYTES: u64 = 50 << 20;

const NOT_STORED: &str =
    "Stopping. state.db takes no writes, so this is not on record yet. Check that the disk has room.";

#[derive(Clone)]
pub struct LocalClient {
    pub store: Store,
    pub settings: Settings,
    pub person: Person,
    /// Where new sessions work. If it is on this machine, `@path` is relative to it.
    pub cwd: Option<Folder>,
    pub remote: Option<Remote>,
    /// A person is there to read, to wait and to approve.
    pub interactive: bool,
    pub kind: ClientKind,
    /// This process's servers. `None` for a caller over a connection, who must not start programs here.
    pub mcp: Option<Arc<Mcp>>,
}

#[async_trait]
impl Client for LocalClient {
    async fn open(&self, choice: SessionChoice) -> Result<SessionStatus, ClientError> {
        let session = self.find_or_create(choice).await.map_err(client_error)?;
        self.status(&session.id.0).await
    }

    async fn submit(&self, id: InputId, session: &str, op: Op) -> Result<Accepted, ClientError> {
        self.carry_out(id, SessionId(session.into()), op).await.map_err(client_error)
    }

    fn subscribe(&self, session: &str, after: i64) -> BoxStream<'static, Envelope> {
        log::subscribe(&self.store, SessionId(session.into()), Seq(after), self.interactive)
    }

    async fn query(&self, query: Query) -> Result<QueryResult, ClientError> {
        match query {
            Query::Status { session } => {
                self.status_of(&SessionId(session)).map(Box::new).map(QueryResult::Status)
            }
            Query::Recap { session } => self.recap(&SessionId(session)).map(QueryResult::Recap),
            Query::Completions { command, typed } => {
                self.complete(&command, &typed).map(QueryResult::Completions)
            }
            Query::Sessions => self.list().await.map(QueryResult::Sessions),
            Query::History { session } => self.read_log(SessionId(session)).await.map(QueryResult::History),
        }
        .map_err(client_error)
    }

    async fn set_mcp_servers(&self, session: &str, servers: Vec<McpCommand>) -> Vec<String> {
        match (&self.mcp, self.cwd.as_ref().and_then(Folder::here)) {
            (Some(mcp), Some(folder)) if self.person.is_owner() => {
                let (config, session) = (self.settings.current(), SessionId(session.into()));
                mcp.set_for_session(&config, &self.store, session, folder, servers).await
            }
            _ => not_connected(&servers),
        }
    }
}

/// None of these checks whose session it is given.
impl LocalClient {
    pub async fn carry_out(&self, id: InputId, session: SessionId, op: Op) -> Result<Accepted> {
        let source = Source::Terminal {
            runner: self.store.me(),
            interactive: self.interactive,
            kind: self.kind,
            input: Some(id.clone()),
            remote: self.remote.clone(),
        };
        let caller = Caller::new(&self.settings, self.person.clone(), source, session);
        let caller = Caller { cwd: self.cwd.clone(), ..caller };
        match op {
            Op::Send { text, piped, files } => self.send(id, caller, &text, &piped, files).await,
            Op::Run { command } => self.run(id, caller, command).await,
            Op::Interrupt { turn } => self.interrupt(id, caller, turn.map(TurnId)).await,
            Op::Leave => self.leave(caller.session).await.map(|()| Accepted::Done),
        }
    }

    /// What became of an input, if it has come before.
    pub fn receipt(&self, id: &InputId) -> Result<Option<Accepted>> {
        let input = input_key(&self.person, id);
        self.store.read(|db| Ok(db.receipt(&input)?.or(db.has_seen(&input)?.then_some(Accepted::Done))))
    }

    pub fn status_of(&self, session: &SessionId) -> Result<SessionStatus> {
        self.store.read(|db| self.status_in(db, session))
    }

    pub fn status_in(&self, db: &Db, session: &SessionId) -> Result<SessionStatus> {
        status::read(db, &self.settings, &self.person, db.session(session)?)
    }

    pub fn recap(&self, session: &SessionId) -> Result<Option<String>> {
        self.store.read(|db| {
            let session = db.session(session)?;
            Ok(match session.head {
                Some(_) => Some(recap(db, &session)?),
                None => session.shared.then(|| SHARED_NOTICE.into()),
            })
        })
    }

    pub fn complete(&self, command: &str, typed: &str) -> Result<Vec<Choice>> {
        self.store
            .read(|db| commands::complete(db, &self.settings.current(), &self.person, None, command, typed))
    }

    async fn list(&self) -> Result<Vec<ListedSession>> {
        let person = self.person.clone();
        let listed = |session: Session| ListedSession {
            is_elsewhere: session.cwd.as_ref().is_some_and(|folder| folder.here().is_none()),
            folder: session.cwd.map(|folder| folder.path),
            label: session.name.or(session.title),
            updated_at: session.updated_at.timestamp(),
            id: session.id.0,
        };
        let sessions = self.store.read_aside(move |db| db.sessions_of(&person, u32::MAX)).await?;
        Ok(sessions.into_iter().map(listed).collect())
    }

    async fn read_log(&self, session: SessionId) -> Result<Vec<Envelope>> {
        if self.store.read(|db| db.is_being_copied(&session))? {
            self.store.finish_forks().await?;
        }
        Ok(log::replay(&self.store, session, Seq(0)).collect().await)
    }

    pub async fn find_or_create(&self, choice: SessionChoice) -> Result<Session> {
        let name = match choice {
            SessionChoice::Existing(wanted) => {
                return self.store.read(|db| lookup::find(db, &self.person, None, &wanted));
            }
            SessionChoice::Latest => {
                let latest = self.store.read(|db| db.sessions_of(&self.person, 1))?.pop();
                return latest.ok_or_else(|| misuse!("There is no session to continue. `baton` starts one."));
            }
            SessionChoice::Named(name) => Some(lookup::tidy(&name)),
            SessionChoice::New => None,
        };
        let (person, cwd) = (self.person.clone(), self.cwd.clone());
        let origin = self.remote.as_ref().map_or(self.kind.label(), |remote| &remote.label).to_owned();
        let named = |db: &Db, person: &Person, name: &Option<String>| {
            name.as_ref().map_or(Ok(None), |name| db.session_named(person, name))
        };
        // Reading first lets `/stop` through while the disk is full.
        if let Some(existing) = self.store.read(|db| named(db, &person, &name))? {
            return Ok(existing);
        }
        let create = move |db: &Db| {
            if let Some(existing) = named(db, &person, &name)? {
                return Ok(existing);
            }
            let name = name.map(|name| lookup::free_name(db, &person, &name, None)).transpose()?;
            let session = Session { name, cwd, ..Session::new(person, origin) };
            db.create_session(&session).map(|()| session)
        };
        self.store.write_lazily(create).await
    }

    async fn send(
        &self,
        id: InputId,
        caller: Caller,
        typed: &str,
        piped: &str,
        sent: Vec<SentFile>,
    ) -> Result<Accepted> {
        let text = [typed, &secrets::mask(piped)]
            .into_iter()
            .filter(|part| !part.trim().is_empty())
            .collect::<Vec<_>>()
            .join("\n\n");
        let text = sign_in::hide_codes(&text);
        if commands::is_report(&text) {
            return self.store.read_aside(move |db| commands::report(db, &caller, &text)).await.map(accepted);
        }
        for file in &sent {
            media::check_size(&words::code(&words::one_line(&file.name, 100)), file.content.len() as u64)
                .map_err(|error| misuse!("{error}"))?;
        }
        let here = self.cwd.as_ref().and_then(Folder::here);
        let files = here.map(|cwd| media::mentioned_files(typed, cwd)).unwrap_or_default();
        let sender = caller.clone();
        let take = move |db: &Db| {
            let mut follow_up = None;
            let accepted = once(db, &sender, &id, || {
                let attachments =
                    if commands::takes_material(&text) { keep(db, &sender, &sent)? } else { Vec::new() };
                match commands::take(db, &sender, Content { text, files, attachments, ..Content::default() })?
                {
                    Taken::Queued(queued) => as_queued(db, &sender, queued),
                    Taken::Answered(mut result) => {
                        follow_up = result.follow_up.take();
                        Ok(accepted(result))
                    }
                }
            })?;
            Ok((accepted, follow_up))
        };
        match self.store.write(take).await {
            Ok((accepted, Some(follow_up))) => {
                // A connection that drops must not cut it short.
                tokio::spawn(follow_up.run(self.store.clone())).await?;
                Ok(accepted)
            }
            Err(error) if store::is_transient(&error) && commands::is_stop(typed) => {
                commands::stop_without_writing(&self.store, &caller, StopKind::Stop, None).await?;
                Ok(accepted(NOT_STORED.into()))
            }
            taken => Ok(taken?.0),
        }
    }

    async fn run(&self, id: InputId, caller: Caller, command: String) -> Result<Accepted> {
        let queue = move |db: &Db| {
            once(db, &caller, &id, || as_queued(db, &caller, commands::queue_shell(db, &caller, &command)?))
        };
        self.store.write(queue).await
    }

    async fn interrupt(&self, id: InputId, caller: Caller, turn: Option<TurnId>) -> Result<Accepted> {
        let sender = caller.clone();
        let interrupt = move |db: &Db| {
            once(db, &sender, &id, || commands::interrupt(db, &sender, turn).map(|()| Accepted::Done))
        };
        match self.store.write(interrupt).await {
            Err(error) if store::is_transient(&error) => {
                commands::stop_without_writing(&self.store, &caller, StopKind::Interrupt, turn).await?;
                Ok(Accepted::Done)
            }
            done => done,
        }
    }

    async fn leave(&self, session: SessionId) -> Result<()> {
        if self.store.read(|db| db.find_session(&session))?.is_some_and(|found| found.is_blank()) {
            self.store.write_lazily(move |db| db.discard_if_unused(&session)).await?;
        }
        Ok(())
    }
}

/// Takes an input, unless it has come before. A remote client that sends it again is told what it missed.
fn once(db: &Db, sender: &Caller, id: &InputId, take: impl FnOnce() -> Result<Accepted>) -> Result<Accepted> {
    let input = input_key(&sender.person, id);
    if !db.first_sight(&input, None)? {
        return Ok(db.receipt(&input)?.unwrap_or(Accepted::Done));
    }
    let accepted = take()?;
    if sender.source.remote().is_some() {
        db.keep_receipt(&input, &accepted)?;
    }
    Ok(accepted)
}

fn input_key(person: &Person, id: &InputId) -> String {
    format!("client:{person}:{}", id.0)
}

fn keep(db: &Db, Caller { session, person, .. }: &Caller, files: &[SentFile]) -> Result<Vec<Attachment>> {
    if !files.is_empty() {
        db.forget_read_files()?;
        ensure!(
            person.is_owner() || db.unread_file_bytes(person)? < MEMBERS_UNREAD_FILE_BYTES,
            "Your earlier files have not been read yet. Send this again when they are answered."
        );
    }
    let keep = |file: &SentFile| {
        Ok(Attachment {
            kind: AttachmentKind::Document,
            name: file.name.clone(),
            mime: None,
            size: Some(file.content.len() as u64),
            source: db.keep_sent_file(session, file)?,
        })
    };
    files.iter().map(keep).collect()
}

fn as_queued(db: &Db, sender: &Caller, queued: Queued) -> Result<Accepted> {
    Ok(Accepted::Queued { turn: queued.turn.0, notice: queued.notice(db, &sender.session)? })
}

fn accepted(CommandResult { text, buttons, switched_to, started, .. }: CommandResult) -> Accepted {
    match started {
        Some(turn) => Accepted::Queued { turn: turn.0, notice: Some(text) },
        None => Accepted::Answered { text, buttons, switched_to: switched_to.map(|session| session.0) },
    }
}

/// The answer to [`Client::set_mcp_servers`] where turns run on a server.
pub fn not_connected(servers: &[McpCommand]) -> Vec<String> {
    if servers.is_empty() {
        return Vec::new();
    }
    let names: Vec<_> =
        servers.iter().map(|server| words::code(&words::one_line(&server.name, 40))).collect();
    vec![format!(
        "These MCP servers are not connected, because turns run on the server: {}. Add them to its bot.toml.",
        names.join(", ")
    )]
}

/// Whether the person has to change something before another try can work.
pub fn is_refusal(error: &anyhow::Error) -> bool {
    error.is::<Misuse>()
        || store::is_damage(error)
        || matches!(error.downcast_ref(), Some(ClientError::Refused(_)))
}

fn client_error(error: anyhow::Error) -> ClientError {
    let text = store::explain(&error);
    if is_refusal(&error) { ClientError::Refused(text) } else { ClientError::Failed(text) }
}

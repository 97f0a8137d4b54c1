//! The [`Client`] of a process that has the store open.

use std::path::PathBuf;

use anyhow::Result;
use async_trait::async_trait;
use baton_api::{
    Accepted, Client, ClientError, Envelope, InputId, Op, Query, QueryResult, SessionChoice, SessionStatus,
};
use futures_util::stream::BoxStream;

use crate::agent::Context;
use crate::commands::{self, Caller, CommandResult, Taken};
use crate::config::Settings;
use crate::domain::{Person, Seq, SessionId, Source, TurnId, Usd};
use crate::misuse::{Misuse, misuse};
use crate::session::queue::Content;
use crate::session::{SHARED_NOTICE, lookup, recap};
use crate::store::{self, Db, Grouping, Process, Selection, Session, StopKind, Store};
use crate::{log, media, recovery, secrets};

const NOT_STORED: &str =
    "Stopping. state.db takes no writes, so this is not on record yet. Check that the disk has room.";

#[derive(Clone)]
pub struct LocalClient {
    pub store: Store,
    pub settings: Settings,
    pub person: Person,
    /// Where new sessions work, and what `@path` is relative to.
    pub cwd: PathBuf,
    /// A person is there to read, to wait and to approve.
    pub interactive: bool,
}

#[async_trait]
impl Client for LocalClient {
    async fn open(&self, choice: SessionChoice) -> Result<SessionStatus, ClientError> {
        let session = self.find_or_create(choice).await.map_err(client_error)?;
        self.status(&session.id.0).await
    }

    async fn submit(&self, id: InputId, session: &str, op: Op) -> Result<Accepted, ClientError> {
        let source = Source::Terminal {
            runner: self.store.me(),
            interactive: self.interactive,
            input: Some(id.clone()),
        };
        let caller = Caller::new(&self.settings, self.person.clone(), source, SessionId(session.into()));
        let caller = Caller { cwd: Some(self.cwd.clone()), ..caller };
        match op {
            Op::Send { text, piped } => self.send(id, caller, &text, &piped).await,
            Op::Run { command } => self.run(id, caller, command).await,
            Op::Interrupt { turn } => self.interrupt(caller, turn.map(TurnId)).await.map(|()| Accepted::Done),
            Op::Leave => self.leave(caller.session).await.map(|()| Accepted::Done),
        }
        .map_err(client_error)
    }

    fn subscribe(&self, session: &str, after: i64) -> BoxStream<'static, Envelope> {
        log::subscribe(&self.store, SessionId(session.into()), Seq(after), self.interactive)
    }

    async fn query(&self, query: Query) -> Result<QueryResult, ClientError> {
        let answer = |db: &Db| match query {
            Query::Status { session } => {
                self.status_of(db, db.session(&SessionId(session))?).map(Box::new).map(QueryResult::Status)
            }
            Query::Recap { session } => {
                let session = db.session(&SessionId(session))?;
                let recap = match session.head {
                    Some(_) => Some(recap(db, &session)?),
                    None => session.shared.then(|| SHARED_NOTICE.into()),
                };
                Ok(QueryResult::Recap(recap))
            }
            Query::Completions { command, typed } => {
                commands::complete(db, &self.settings.current(), &self.person, None, &command, &typed)
                    .map(QueryResult::Completions)
            }
        };
        self.store.read(answer).map_err(client_error)
    }
}

impl LocalClient {
    async fn find_or_create(&self, choice: SessionChoice) -> Result<Session> {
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
        let (person, cwd) = (self.person.clone(), Some(self.cwd.clone()));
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
            let session = Session { name, cwd, ..Session::new(person, "terminal") };
            db.create_session(&session).map(|()| session)
        };
        self.store.write_lazily(create).await
    }

    async fn send(&self, id: InputId, caller: Caller, typed: &str, piped: &str) -> Result<Accepted> {
        let text = [typed, &secrets::mask(piped)]
            .into_iter()
            .filter(|part| !part.trim().is_empty())
            .collect::<Vec<_>>()
            .join("\n\n");
        if commands::is_report(&text) {
            return self.store.read_aside(move |db| commands::report(db, &caller, &text)).await.map(accepted);
        }
        let content = Content { text, files: media::mentioned_files(typed, &self.cwd), ..Content::default() };
        let sender = caller.clone();
        let take = move |db: &Db| {
            if !is_new(db, &sender, &id)? {
                return Ok((Accepted::Done, None));
            }
            Ok(match commands::take(db, &sender, content)? {
                Taken::Queued(queued) => (
                    Accepted::Queued { turn: queued.turn.0, notice: queued.notice(db, &sender.session)? },
                    None,
                ),
                Taken::Answered(mut result) => {
                    let follow_up = result.follow_up.take();
                    (accepted(result), follow_up)
                }
            })
        };
        match self.store.write(take).await {
            Ok((accepted, Some(follow_up))) => {
                follow_up.run(self.store.clone()).await;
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
        let take = move |db: &Db| {
            if !is_new(db, &caller, &id)? {
                return Ok(Accepted::Done);
            }
            let queued = commands::queue_shell(db, &caller, &command)?;
            Ok(Accepted::Queued { turn: queued.turn.0, notice: queued.notice(db, &caller.session)? })
        };
        self.store.write(take).await
    }

    async fn interrupt(&self, caller: Caller, turn: Option<TurnId>) -> Result<()> {
        let sender = caller.clone();
        match self.store.write(move |db| commands::interrupt(db, &sender, turn)).await {
            Err(error) if store::is_transient(&error) => {
                commands::stop_without_writing(&self.store, &caller, StopKind::Interrupt, turn).await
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

    fn status_of(&self, db: &Db, session: Session) -> Result<SessionStatus> {
        let model = db.model_for(&session, &self.person)?.or_else(|| self.settings.default_model());
        let front = db.front(&session.id)?;
        let window =
            model.as_ref().map(|model| recovery::window(db, &self.settings.current(), model)).transpose()?;
        let context_percent = match window.flatten() {
            Some(window) => Some((Context::load(db, &session.id)?.size(0) * 100 / window.max(1)) as u32),
            None => None,
        };
        let spent = db.totals(Selection::Session(&session.id), Grouping::All)?.pop().map(|total| total.usd);
        let processes = db.processes_of(&session.id, &self.person)?;
        let is_running = |process: &&Process| process.is_running(db);
        Ok(SessionStatus {
            processes: processes.iter().filter(is_running).count(),
            cost: spent.filter(|usd| *usd > Usd(0)).map(Usd::dollars),
            folder: session.cwd.unwrap_or_else(|| self.settings.current().workspace()),
            name: session.name,
            title: session.title,
            shared: session.shared,
            model,
            context_percent,
            last_seq: db.last_seq(&session.id)?.0,
            turn: front.as_ref().map(|turn| turn.id.0),
            parked: front.is_some_and(|turn| turn.parked_since.is_some()),
            approval: db.open_approval_in(&session.id)?,
            id: session.id.0,
        })
    }
}

fn is_new(db: &Db, sender: &Caller, id: &InputId) -> Result<bool> {
    db.first_sight(&format!("client:{}:{}", sender.person, id.0), None)
}

fn accepted(CommandResult { text, buttons, switched_to, started, .. }: CommandResult) -> Accepted {
    match started {
        Some(turn) => Accepted::Queued { turn: turn.0, notice: Some(text) },
        None => Accepted::Answered { text, buttons, switched_to: switched_to.map(|session| session.0) },
    }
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

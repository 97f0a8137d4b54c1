//! What a command is given, and what it gives back.

use std::sync::Arc;

use anyhow::Result;
use baton_api::Button;
use baton_api::commands::{Needs, Spec};

use super::stop_processes;
use crate::config::{Config, Settings};
use crate::domain::{Folder, Person, Request, SessionId, Source, TurnId, Work};
use crate::misuse::misuse;
use crate::session::access;
use crate::store::{Db, NewThread, Session, Store};

/// Who gave a command, and where.
#[derive(Clone)]
pub struct Caller {
    pub settings: Settings,
    /// The settings as they were when the command came.
    pub config: Arc<Config>,
    pub person: Person,
    pub source: Source,
    pub session: SessionId,
    /// A terminal's folder.
    pub cwd: Option<Folder>,
}

impl Caller {
    pub fn new(settings: &Settings, person: Person, source: Source, session: SessionId) -> Caller {
        Caller { settings: settings.clone(), config: settings.current(), person, source, session, cwd: None }
    }

    pub fn request(&self, work: Work) -> Request {
        Request { person: self.person.clone(), source: self.source.clone(), work }
    }

    pub(super) fn may_use(&self, spec: &Spec) -> bool {
        may_use(&self.config, &self.person, spec)
    }

    /// The current session, if the caller may change it.
    pub(super) fn managed(&self, db: &Db) -> Result<Session> {
        let session = db.session(&self.session)?;
        if !access::may_manage(&self.person, &session) {
            return Err(misuse!(
                "Only the person who brought this session here can do that. /new starts one for the group."
            ));
        }
        Ok(session)
    }

    pub(super) fn working_directory(&self, db: &Db) -> Result<Folder> {
        Ok(db.session(&self.session)?.cwd.unwrap_or_else(|| self.config.workspace().into()))
    }

    /// Whether nobody else can read the answer.
    pub(super) fn in_private(&self) -> bool {
        self.source.group().is_none()
    }
}

pub fn may_use(config: &Config, person: &Person, spec: &Spec) -> bool {
    match spec.needs {
        Needs::Nothing => true,
        Needs::HostTools => config.has_host_tools(person),
        Needs::Owner => person.is_owner(),
    }
}

#[derive(Debug, Default)]
pub struct CommandResult {
    /// Markdown.
    pub text: String,
    pub buttons: Vec<Button>,
    /// The approval that `buttons` answer.
    pub asks: Option<i64>,
    /// The session that the caller is on from now on.
    pub switched_to: Option<SessionId>,
    /// A turn that it queued, whose outcome is the real answer.
    pub started: Option<TurnId>,
    /// It may quote another session, and so stays out of this one's log.
    pub unlogged: bool,
    /// For the platform to open. Word of that is the real answer.
    pub thread: Option<Box<NewThread>>,
    pub follow_up: Option<FollowUp>,
}

impl<T: Into<String>> From<T> for CommandResult {
    fn from(text: T) -> CommandResult {
        CommandResult { text: text.into(), ..CommandResult::default() }
    }
}

/// What a command has left to do once its transaction is committed.
#[derive(Debug)]
pub enum FollowUp {
    StopProcesses(SessionId, Person),
    FinishFork,
}

impl FollowUp {
    pub async fn run(self, store: Store) {
        match self {
            FollowUp::StopProcesses(session, person) => stop_processes(&store, &session, &person).await,
            FollowUp::FinishFork => {
                if let Err(error) = store.finish_forks().await {
                    tracing::warn!("a fork will be finished before its first turn instead: {error:#}");
                }
            }
        }
    }
}

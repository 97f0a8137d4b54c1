//! Carries what is typed to the client, and the session's events to the screen.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use baton_api::{
    Accepted, Choice, Client, ClientError, Envelope, Event, InputId, Op, Query, QueryResult, SessionStatus,
};
use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::runtime::Handle;
use tokio::sync::mpsc::UnboundedSender;

use crate::view::Update;

/// The screen's end of the connection. It is used from the editor's thread.
#[derive(Clone)]
pub struct Console {
    pub client: Arc<dyn Client>,
    pub ops: UnboundedSender<Op>,
    pub runtime: Handle,
}

impl Console {
    pub fn submit(&self, text: String) {
        self.ops.send(Op::text(text)).ok();
    }

    pub fn run(&self, command: String) {
        self.ops.send(Op::Run { command }).ok();
    }

    pub fn interrupt(&self) {
        self.ops.send(Op::Interrupt { turn: None }).ok();
    }

    pub fn complete(&self, command: &str, typed: &str) -> Vec<Choice> {
        let query = Query::Completions { command: command.into(), typed: typed.into() };
        match self.runtime.block_on(self.client.query(query)) {
            Ok(QueryResult::Completions(choices)) => choices,
            _ => Vec::new(),
        }
    }
}

pub struct Connection {
    client: Arc<dyn Client>,
    screen: Sender<Update>,
    session: String,
    pub events: BoxStream<'static, Envelope>,
    /// What was typed here is on the screen already.
    sent: HashSet<InputId>,
}

impl Connection {
    pub async fn open(client: Arc<dyn Client>, session: SessionStatus, screen: Sender<Update>) -> Connection {
        let recap = client.query(Query::Recap { session: session.id.clone() }).await;
        let mut connection = Connection {
            client,
            screen,
            session: String::new(),
            events: stream::pending().boxed(),
            sent: HashSet::new(),
        };
        if let Ok(QueryResult::Recap(Some(recap))) = recap {
            connection.show(Event::notice(recap));
        }
        connection.follow(session);
        connection
    }

    pub async fn submit(&mut self, op: Op) {
        if let Err(error) = self.try_submit(op).await {
            self.show_problem(error.to_string());
        }
    }

    async fn try_submit(&mut self, op: Op) -> Result<(), ClientError> {
        let id = InputId::random();
        self.sent.insert(id.clone());
        match self.client.submit(id, &self.session, op).await? {
            Accepted::Queued { notice: Some(notice), .. } => self.show(Event::notice(notice)),
            Accepted::Queued { .. } | Accepted::Done => {}
            Accepted::Answered { text, buttons, switched_to } => {
                let next = switched_to.filter(|next| *next != self.session);
                if next.is_some()
                    && let Some(left) = self.leave().await.filter(|left| left.turn.is_some())
                {
                    self.show(Event::notice(format!(
                        "The turn continues out of sight. `/resume {}` shows its reply.",
                        left.handle()
                    )));
                }
                self.show(Event::Notice { text, buttons });
                if let Some(next) = next {
                    self.follow(self.client.status(&next).await?);
                }
            }
        }
        Ok(())
    }

    /// `None` is the end of the events.
    pub async fn hear(&mut self, envelope: Option<Envelope>) {
        let Some(Envelope { event, .. }) = envelope else {
            self.events = stream::pending().boxed();
            self.screen.send(Update::Left).ok();
            return self.show_problem("This session was deleted. Start another with /new.".into());
        };
        let changes_status = matches!(
            event,
            Event::Message { .. }
                | Event::ToolDone { .. }
                | Event::CommandResult { .. }
                | Event::HeadMoved { .. }
                | Event::TurnEnded { .. }
        );
        match &event {
            Event::Message { input: Some(id), .. } | Event::CommandResult { input: Some(id), .. }
                if self.sent.contains(id) => {}
            _ => self.show(event),
        }
        if changes_status && let Ok(status) = self.client.status(&self.session).await {
            self.screen.send(Update::Status(status.into())).ok();
        }
    }

    /// Stops following the session, and says how it was left unless it is gone.
    pub async fn leave(&mut self) -> Option<SessionStatus> {
        self.events = stream::pending().boxed();
        self.screen.send(Update::Left).ok();
        self.client.submit(InputId::random(), &self.session, Op::Leave).await.ok();
        self.client.status(&self.session).await.ok()
    }

    pub fn show_problem(&self, text: String) {
        self.screen.send(Update::Problem(text)).ok();
    }

    fn follow(&mut self, session: SessionStatus) {
        self.events = self.client.subscribe(&session.id, session.last_seq);
        self.session.clone_from(&session.id);
        if let Some(notice) = other_folder(&session) {
            self.show(Event::notice(notice));
        }
        if session.turn.is_some() {
            self.show(Event::TurnStarted);
        }
        session.approval.clone().into_iter().for_each(|approval| self.show(Event::Approval(approval)));
        self.screen.send(Update::Status(session.into())).ok();
    }

    fn show(&self, event: Event) {
        self.screen.send(Update::Event(event)).ok();
    }
}

/// What to say if the session's tools work elsewhere than this terminal.
fn other_folder(session: &SessionStatus) -> Option<String> {
    let here = std::env::current_dir().ok()?;
    if session.folder.canonicalize().is_ok_and(|folder| folder == here) {
        return None;
    }
    Some(format!(
        "This session works in another folder, `` {} ``. To move it here: `` /cd {} ``",
        session.folder.display(),
        here.display()
    ))
}

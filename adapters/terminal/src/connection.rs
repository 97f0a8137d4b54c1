//! Carries what is typed to the client, and the session's events to the screen.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use baton_api::{
    Accepted, Choice, Client, ClientError, Envelope, Event, InputId, Op, Query, QueryResult, SessionStatus,
};
use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::runtime::Handle;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::sync::oneshot;

use crate::Left;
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
    events: BoxStream<'static, Envelope>,
    /// Its events have stopped, so going to the same session follows it again.
    has_ended: bool,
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
            has_ended: false,
            sent: HashSet::new(),
        };
        if let Ok(QueryResult::Recap(Some(recap))) = recap {
            connection.show(Event::notice(recap));
        }
        connection.follow(session);
        connection
    }

    pub async fn serve(
        mut self,
        mut entered: UnboundedReceiver<Op>,
        mut leaving: oneshot::Receiver<()>,
    ) -> Left {
        let mut unsent = Vec::new();
        loop {
            tokio::select! {
                biased;
                // A line that was entered just before leaving still counts.
                Some(op) = entered.recv() => {
                    let typed = typed_for(&op);
                    if let Err(error) = self.submit(op).await {
                        self.show_problem(error.to_string());
                        unsent.extend(typed.filter(|_| !leaving.is_empty()));
                    }
                }
                _ = &mut leaving => return Left { session: self.leave().await, unsent },
                envelope = self.events.next() => self.hear(envelope).await,
            }
        }
    }

    async fn submit(&mut self, op: Op) -> Result<(), ClientError> {
        let id = InputId::random();
        self.sent.insert(id.clone());
        match self.client.submit(id, &self.session, op).await? {
            Accepted::Queued { notice: Some(notice), .. } => self.show(Event::notice(notice)),
            Accepted::Queued { .. } | Accepted::Done => {}
            Accepted::Answered { text, buttons, switched_to } => {
                let next = switched_to.filter(|next| *next != self.session || self.has_ended);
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
    async fn hear(&mut self, envelope: Option<Envelope>) {
        let Some(Envelope { event, .. }) = envelope else {
            (self.events, self.has_ended) = (stream::pending().boxed(), true);
            self.screen.send(Update::Left).ok();
            let why = self.client.status(&self.session).await.err().map(|error| error.to_string());
            return self.show_problem(
                why.unwrap_or("This session's events have stopped. /resume it to continue.".into()),
            );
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
    async fn leave(&mut self) -> Option<SessionStatus> {
        self.events = stream::pending().boxed();
        self.screen.send(Update::Left).ok();
        self.client.submit(InputId::random(), &self.session, Op::Leave).await.ok();
        self.client.status(&self.session).await.ok()
    }

    fn show_problem(&self, text: String) {
        self.screen.send(Update::Problem(text)).ok();
    }

    fn follow(&mut self, session: SessionStatus) {
        self.events = self.client.subscribe(&session.id, session.last_seq);
        self.has_ended = false;
        self.session.clone_from(&session.id);
        if let Some(notice) = other_folder(&session, self.client.machine()) {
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

fn typed_for(op: &Op) -> Option<String> {
    match op {
        Op::Send { text, .. } => Some(text.clone()),
        Op::Run { command } => Some(format!("!{command}")),
        Op::Interrupt { .. } | Op::Leave => None,
    }
}

/// What to say if the session's tools work elsewhere than this terminal, which is on `machine`.
fn other_folder(session: &SessionStatus, machine: Option<&str>) -> Option<String> {
    let (here, is_same_machine) = (std::env::current_dir().ok()?, session.machine.as_deref() == machine);
    let is_here = is_same_machine && session.folder.canonicalize().is_ok_and(|folder| folder == here);
    if is_here || session.folder.as_os_str().is_empty() {
        return None;
    }
    let on = |machine: Option<&str>| {
        if is_same_machine { String::new() } else { format!("{}:", machine.unwrap_or("server")) }
    };
    Some(format!(
        "This session works in another folder, `` {}{} ``. To move it here: `` /cd {}{} ``",
        on(session.machine.as_deref()),
        session.folder.display(),
        on(machine),
        here.display()
    ))
}

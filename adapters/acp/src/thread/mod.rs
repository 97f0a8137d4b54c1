//! One of the editor's threads: it follows a session, and sends it the editor's prompts and answers.

mod folder;
mod followers;
mod opening;
mod permission;
mod prompts;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use baton_api::{
    Accepted, Approval, Client, ClientError, Envelope, Event, InputId, McpCommand, Op, SessionStatus,
};
use futures_util::stream::{self, BoxStream, StreamExt};
use serde_json::Value;
use tokio::sync::mpsc::UnboundedReceiver;

pub use folder::Folder;
pub use followers::Followers;

use crate::content::Content;
use crate::request::Request;
use crate::rpc::{Error, Peer};
use crate::turn::Prompt;
use crate::view::View;
use permission::Question;

/// A goal that is paused takes its next iteration out of the queue with no event.
const QUEUE_POLL: Duration = Duration::from_secs(2);

pub struct Opening {
    pub request: Value,
    /// The answer to it.
    pub result: Value,
    pub client: Arc<dyn Client>,
    pub folder: Folder,
    pub status: SessionStatus,
    /// To replay before that answer.
    pub history: Option<Vec<Envelope>>,
    pub servers: Vec<McpCommand>,
    /// To tell once the session is open.
    pub problems: Vec<String>,
}

/// A `Value` alone is the id of the editor's request.
pub enum Input {
    Open(Box<Opening>),
    Prompt(Request, Content),
    Cancel,
    CancelRequest(Value),
    Response { id: Value, result: Value },
    Tell(String),
    Close(Value),
}

struct Thread {
    peer: Peer,
    /// The editor's `sessionId`. It stays the same when a command such as `/new` goes to another session.
    id: String,
    followers: Followers,
    client: Arc<dyn Client>,
    folder: Folder,
    servers: Vec<McpCommand>,
    status: SessionStatus,
    events: BoxStream<'static, Envelope>,
    /// The last entry that was heard.
    seq: i64,
    view: View,
    /// The inputs whose echo in the log the editor does not need.
    sent: HashSet<InputId>,
    prompts: Vec<Prompt>,
    question: Option<Question>,
}

pub async fn run(
    peer: Peer,
    id: String,
    followers: Followers,
    opening: Opening,
    mut inputs: UnboundedReceiver<Input>,
) {
    let mut thread = Thread {
        peer,
        id,
        followers,
        client: opening.client.clone(),
        folder: Folder::default(),
        servers: Vec::new(),
        status: opening.status.clone(),
        events: stream::pending().boxed(),
        seq: opening.status.last_seq,
        view: View::default(),
        sent: HashSet::new(),
        prompts: Vec::new(),
        question: None,
    };
    thread.followers.add(&thread.status.id).await;
    thread.open(opening).await;
    loop {
        thread.flush();
        let is_queued = thread.prompts.iter().any(|prompt| !prompt.has_begun);
        tokio::select! {
            input = inputs.recv() => match input {
                Some(Input::Open(opening)) => thread.open(*opening).await,
                Some(Input::Prompt(request, content)) => thread.prompt(request, content).await,
                Some(Input::Cancel) => thread.cancel(None).await,
                Some(Input::CancelRequest(request)) => thread.cancel(Some(&request)).await,
                Some(Input::Response { id, result }) => thread.answer_question(&id, &result).await,
                Some(Input::Tell(text)) => thread.view.say(&text, &[]),
                Some(Input::Close(request)) => return thread.close(request).await,
                None => return thread.leave().await,
            },
            envelope = thread.events.next() => match envelope {
                Some(envelope) => thread.hear(envelope).await,
                None => thread.lose_session().await,
            },
            () = tokio::time::sleep(QUEUE_POLL), if is_queued => thread.refresh().await,
        }
    }
}

impl Thread {
    async fn hear(&mut self, envelope: Envelope) {
        self.seq = envelope.seq.unwrap_or(self.seq);
        match &envelope.event {
            Event::Message { input: Some(input), .. } | Event::CommandResult { input: Some(input), .. }
                if self.sent.contains(input) => {}
            _ => self.view.apply(&envelope),
        }
        let asked = self.question.as_ref().map(|question| question.approval.id);
        match &envelope.event {
            Event::Approval(Approval { id, .. }) => {
                // The status has it only if it is still open, and this person may answer it.
                self.refresh().await;
                if let Some(approval) = self.status.approval.clone().filter(|open| open.id == *id) {
                    self.ask(approval);
                }
            }
            Event::ApprovalAnswered { id, allowed } if asked == Some(*id) => self.withdraw_question(*allowed),
            Event::ToolDone { .. } | Event::TurnEnded { .. } if asked.is_some() => {
                self.refresh().await;
                if self.status.approval.as_ref().map(|open| open.id) != asked {
                    self.withdraw_question(false);
                }
            }
            Event::TurnEnded { .. } | Event::CommandResult { .. } => self.refresh().await,
            _ => {}
        }
        // The iteration that was to be stopped had just ended.
        if let Some(request) = self.advance_prompts(&envelope) {
            self.cancel(Some(&request)).await;
        }
    }

    async fn submit(&mut self, op: Op) -> Result<(InputId, Accepted), ClientError> {
        let input = InputId::random();
        self.sent.insert(input.clone());
        Ok((input.clone(), self.client.submit(input, &self.status.id, op).await?))
    }

    fn set_status(&mut self, status: SessionStatus) {
        self.status = status;
        self.view.root = if self.works_here() { &self.folder.given } else { &self.status.folder }.clone();
    }

    async fn refresh(&mut self) {
        let Ok(status) = self.client.status(&self.status.id).await else { return };
        self.view.show_status(&status);
        let (front, is_current) = (status.turn, self.seq >= status.last_seq);
        self.set_status(status);
        self.end_prompts(|prompt| {
            is_current && !prompt.has_begun && front.is_none_or(|front| front > prompt.own)
        });
    }

    /// After the updates that led to it.
    fn respond(&mut self, request: Value, outcome: Result<Value, Error>) {
        self.flush();
        self.view.has_unasked_text = false;
        self.peer.respond(request, outcome);
    }

    fn flush(&mut self) {
        for update in self.view.updates.drain(..) {
            self.peer.update(&self.id, update);
        }
    }
}

//! A turn's connection to a relay, and what must outlast it: the open calls and the lender's questions.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use futures_util::future::{BoxFuture, Shared};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::frames::{FromVisit, Id, Outcome, ToVisit, TurnSetup};
use super::lines;
use crate::domain::LenderId;
use crate::store::{self, LenderRow};
use crate::sync::lock;
use crate::words;
use crate::workspace::{Approver, LiveOutput, Permission};

/// The channel is lost once this is closed.
pub type Channel = UnboundedSender<ToVisit>;

/// A question's id, and why it was refused if it was.
type Answer = Shared<BoxFuture<'static, (Id, Option<String>)>>;

pub struct Exchange {
    visit: Id,
    machine: String,
    approver: Arc<dyn Approver>,
    calls: Mutex<HashMap<Id, Caller>>,
    questions: Mutex<HashMap<Id, Answer>>,
    /// For each lender that has exited in good order, the calls that it had begun.
    exited: Mutex<HashMap<LenderId, Vec<Id>>>,
}

struct Caller {
    live: Option<LiveOutput>,
    done: oneshot::Sender<Outcome>,
}

/// A connection to the lender's relay, on which the frames of `visit` pass.
pub async fn dial(lender: &LenderRow, visit: Id) -> io::Result<UnixStream> {
    let socket = std::os::unix::net::UnixStream::connect_addr(&store::local_address(lender.key.as_bytes())?)?;
    socket.set_nonblocking(true)?;
    let mut socket = UnixStream::from_std(socket)?;
    // Anyone can listen at the address once its relay is gone.
    if socket.peer_cred()?.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    socket.write_all(&[lender.key.as_bytes(), &visit.to_be_bytes()].concat()).await?;
    Ok(socket)
}

impl Exchange {
    pub fn new(visit: Id, machine: String, approver: Arc<dyn Approver>) -> Arc<Exchange> {
        let (calls, questions, exited) = Default::default();
        Arc::new(Exchange { visit, machine, approver, calls, questions, exited })
    }

    pub fn expect(&self, call: Id, live: Option<LiveOutput>) -> oneshot::Receiver<Outcome> {
        let (done, outcome) = oneshot::channel();
        lock(&self.calls).insert(call, Caller { live, done });
        outcome
    }

    pub fn forget(&self, call: Id) {
        lock(&self.calls).remove(&call);
    }

    pub fn may_have_begun(&self, lender: LenderId, call: Id) -> bool {
        lock(&self.exited).get(&lender).is_none_or(|begun| begun.contains(&call))
    }

    pub fn withdraw_questions(&self) {
        lock(&self.questions).clear();
    }

    pub async fn connect(self: &Arc<Self>, lender: &LenderRow, turn: TurnSetup) -> io::Result<Channel> {
        let socket = dial(lender, self.visit).await?;
        let (channel, frames) = mpsc::unbounded_channel();
        channel.send(ToVisit::Begin { turn, open: lock(&self.calls).keys().copied().collect() }).ok();
        tokio::spawn(self.clone().pump(lender.id, socket, frames));
        Ok(channel)
    }

    async fn pump(
        self: Arc<Self>,
        lender: LenderId,
        socket: UnixStream,
        mut frames: UnboundedReceiver<ToVisit>,
    ) -> Option<()> {
        let (reader, mut writer) = socket.into_split();
        let (mut reader, mut answers) = (BufReader::new(reader).lines(), FuturesUnordered::new());
        loop {
            let frame = tokio::select! {
                frame = frames.recv() => frame?,
                Some((question, refusal)) = answers.next() => ToVisit::Answer { question, refusal },
                heard = lines::read(&mut reader) => {
                    self.hear(lender, heard?, &mut answers).await;
                    continue;
                }
            };
            // After a failure, results may still be there to read.
            lines::write(&mut writer, &frame).await.ok();
        }
    }

    async fn hear(&self, lender: LenderId, frame: FromVisit, answers: &mut FuturesUnordered<Answer>) {
        match frame {
            FromVisit::Output(call, text) => {
                if let Some(Caller { live: Some(live), .. }) = lock(&self.calls).get(&call) {
                    live.send_replace(text);
                }
            }
            FromVisit::Done(call, outcome) => {
                if let Some(caller) = lock(&self.calls).remove(&call) {
                    caller.done.send(outcome).ok();
                }
            }
            FromVisit::Exited(begun) => _ = lock(&self.exited).insert(lender, begun),
            FromVisit::Questions(open) => {
                let mut known = lock(&self.questions);
                let answer =
                    |(id, permission)| (id, known.remove(&id).unwrap_or_else(|| self.ask(id, permission)));
                *known = open.into_iter().map(answer).collect();
                *answers = known.values().cloned().collect();
            }
            FromVisit::Renew { permission, from, to } => {
                self.approver.renew(self.placed(*permission), from, to).await
            }
        }
    }

    /// In a task of its own, so that the question stays open while the connection is down.
    fn ask(&self, id: Id, permission: Permission) -> Answer {
        let (approver, permission) = (self.approver.clone(), self.placed(permission));
        let asking = AbortOnDropHandle::new(tokio::spawn(async move { approver.approve(permission).await }));
        async move { (id, async { asking.await? }.await.err().map(|error| format!("{error:#}"))) }
            .boxed()
            .shared()
    }

    /// A standing approval holds on one machine, since the same path or port on another is something else.
    fn placed(&self, mut permission: Permission) -> Permission {
        let places = permission.terms.command.iter_mut().map(|command| &mut command.place);
        places
            .chain([&mut permission.grants])
            .for_each(|subject| subject.insert_str(0, &format!("@{} ", self.machine)));
        Permission {
            why: format!("This is on {}. {}", words::escape(&self.machine), permission.why),
            ..permission
        }
    }
}

//! A turn, on the machine that lends its folder: running its calls, and keeping their results.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures_util::future::{AbortHandle, BoxFuture, abortable};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::watch;

use super::Lender;
use super::frames::{Call, CallError, FromVisit, Id, Outcome, ToVisit, TurnSetup};
use super::loan::{self, Loan, TO_LEAVE_SANDBOX};
use super::questions::Questions;
use crate::config::{Config, Settings};
use crate::misuse::misuse;
use crate::sync::lock;
use crate::workspace::checkpoint::TurnFacts;
use crate::workspace::{Finished, LiveOutput, Local, Ran, Workspace};
use crate::{secrets, words};

enum State {
    Running(AbortHandle),
    Done(Outcome),
}

struct Visit {
    id: Id,
    lender: Arc<Lender>,
    questions: Arc<Questions>,
    /// After a failure, each call is answered with it.
    local: Result<Local, CallError>,
    calls: HashMap<Id, State>,
    running: FuturesUnordered<BoxFuture<'static, Option<(Id, Outcome)>>>,
}

/// Serves `frames` until they end. Calls that are still running then are stopped.
pub async fn serve(lender: Arc<Lender>, id: Id, turn: TurnSetup, mut frames: UnboundedReceiver<ToVisit>) {
    let _one_at_a_time = lender.lock_session(&turn.session).await;
    let questions = Arc::new(Questions::new(lender.clone(), id));
    let local = open(&lender, &turn, questions.clone()).await.map_err(CallError::from);
    let mut visit =
        Visit { id, lender, questions, local, calls: HashMap::new(), running: FuturesUnordered::new() };
    loop {
        tokio::select! {
            biased;
            Some(ended) = visit.running.next() => ended.into_iter().for_each(|(id, outcome)| visit.finish(id, outcome)),
            frame = frames.recv() => match frame {
                Some(frame) => visit.hear(frame),
                None => break,
            },
        }
    }
    visit.running.clear();
    // Another lender on this machine may have taken the turn up, and have a command of it running.
    if let Ok(local) = visit.local
        && local.store.read(|db| db.holds(turn.id)).unwrap_or(false)
    {
        local.end_turn().await;
        local.store.write_detached(move |db| db.forget_mirrored_turn(turn.id));
    }
}

async fn open(lender: &Lender, turn: &TurnSetup, questions: Arc<Questions>) -> Result<Local> {
    let local = Local { turn: turn.id, approver: questions, ..local_for(lender, turn)? };
    let (session, id, folder) = (turn.session.clone(), turn.id, turn.folder.clone().into());
    lender.store.write_lazily(move |db| db.mirror_turn(&session, id, &folder)).await?;
    Ok(local)
}

/// The folder on this machine's terms, with no turn yet.
pub fn local_for(lender: &Lender, turn: &TurnSetup) -> Result<Local> {
    ensure!(turn.person.is_owner(), "This machine lends its folders to their owner alone.");
    let config = Config::load(&lender.paths)
        .context("The settings of the machine that lends the folder do not load")?;
    let loan = Some(Arc::new(Loan::new(lender.offer.folders.clone(), &config)));
    let settings = Settings::fixed(loan::stricter(config, turn));
    let TurnSetup { session, person, folder, .. } = turn.clone();
    Ok(Local { loan, ..Local::outside_a_turn(settings, lender.store.clone(), session, person, folder) })
}

/// Fails unless the folder is, just now, one that is lent.
pub fn loan_of(lender: &Lender, local: &Local) -> Result<Arc<Loan>> {
    let loan = local.loan.clone().filter(|loan| loan.covers(&local.folder) && local.folder.is_dir());
    loan.ok_or_else(|| {
        let folder = words::code(&local.folder.to_string_lossy());
        misuse!(
            "{folder} on {} does not exist, or leads out of the lent folders. /cd chooses another.",
            lender.offer.machine
        )
    })
}

impl Visit {
    fn hear(&mut self, frame: ToVisit) {
        match frame {
            ToVisit::Begin { open, .. } => {
                let unwanted: Vec<_> = self.calls.keys().copied().filter(|id| !open.contains(id)).collect();
                unwanted.into_iter().for_each(|id| self.forget(id));
                if !self.calls.is_empty() {
                    self.questions.send_all();
                }
            }
            ToVisit::Call { id, call, facts } if !self.calls.contains_key(&id) => {
                self.start(id, call, facts).unwrap_or_else(|fault| self.finish(id, fault.into()))
            }
            ToVisit::Call { id, .. } | ToVisit::PickUp(id) => match self.calls.get(&id) {
                Some(State::Done(outcome)) => self.lender.send(self.id, FromVisit::Done(id, outcome.clone())),
                Some(State::Running(_)) => {}
                None => self.finish(id, CallError::Forgotten.into()),
            },
            ToVisit::Forget(id) => self.forget(id),
            ToVisit::Answer { question, refusal } => self.questions.answer(question, refusal),
            ToVisit::Look { .. } | ToVisit::End => {}
        }
    }

    fn start(&mut self, id: Id, call: Call, facts: Option<TurnFacts>) -> Result<(), CallError> {
        let (lender, visit) = (self.lender.clone(), self.id);
        let Some(busy) = lender.admit(visit, id, &call)? else { return Ok(()) };
        let local = self.local.clone()?;
        let loan = loan_of(&lender, &local)?;
        facts.into_iter().for_each(|facts| *lock(&loan.facts) = facts);
        let (work, stop) = abortable(async move {
            let (live, mut printed) = watch::channel(String::new());
            let show = async {
                while printed.changed().await.is_ok() {
                    lender.send(visit, FromVisit::Output(id, secrets::mask(&printed.borrow_and_update())));
                }
            };
            let (result, ()) = tokio::join!(carry_out(&lender, &local, call, live), show);
            drop(busy);
            (
                id,
                Outcome {
                    result: result.map_err(CallError::from),
                    notes: std::mem::take(&mut *lock(&loan.notes)),
                },
            )
        });
        self.calls.insert(id, State::Running(stop));
        self.running.push(work.map(Result::ok).boxed());
        Ok(())
    }

    fn finish(&mut self, id: Id, outcome: Outcome) {
        self.calls.insert(id, State::Done(outcome.clone()));
        self.lender.send(self.id, FromVisit::Done(id, outcome));
    }

    fn forget(&mut self, id: Id) {
        if let Some(State::Running(call)) = self.calls.remove(&id) {
            call.abort();
        }
    }
}

async fn carry_out(lender: &Lender, local: &Local, call: Call, live: LiveOutput) -> Result<Value> {
    let id_of = |tag| {
        let found = local.store.read(|db| db.process_tagged(tag))?;
        found.map(|process| process.id).context("This machine has no record of that job.")
    };
    let tagged = |finished: Finished| {
        anyhow::Ok(Finished { process: lender.track(local, finished.process)?, ..finished })
    };
    match call {
        Call::Locate => as_it_is(local.folder.canonicalize()?),
        Call::Overview => masked(local.overview().await?),
        Call::Read { path, max_bytes } => {
            let file = local.read(&path, max_bytes).await?;
            let known = secrets::known_in(&crate::text::decode(&file.bytes, None).text);
            as_it_is((file, known))
        }
        Call::Search(search) => masked(local.search(search).await?),
        Call::Edit { path, edit } => masked(local.edit(&path, edit).await?),
        Call::KeepUpload { name, bytes } => as_it_is(local.keep_upload(&name, &bytes).await?),
        Call::Run(command) => masked(match local.run(command, &live).await? {
            Ran::Started(id) => Ran::Started(lender.track(local, id)?),
            Ran::Finished(finished) => Ran::Finished(tagged(finished)?),
        }),
        Call::RunTyped(script) => {
            ensure!(
                lender.was_typed(&local.session, &script).await? || local.may_leave_sandbox(),
                "Not run: that was not typed in a terminal that is open on {}, and would run outside its sandbox. {TO_LEAVE_SANDBOX}",
                lender.offer.machine
            );
            masked(tagged(local.run_typed(&script, &live).await?)?)
        }
        Call::Output { tag, offset } => masked(local.output(id_of(tag)?, offset).await?),
        Call::Kill { tag } => as_it_is(local.kill(id_of(tag)?).await?),
        Call::Screenshot(screenshot) => as_it_is(local.screenshot(screenshot).await?),
        Call::ReadSkill { name, file } => masked(local.read_skill(&name, file).await?),
        Call::BeginRecord(call) => local.begin_call(call).map(as_it_is).await,
        Call::EndRecord(call) => local.end_call(call).map(as_it_is).await,
        Call::EndTurn => masked(local.end_turn().await),
        Call::DiffOf(turn) => masked(local.diff_of(turn).await?),
        Call::Checkpoints(order) => masked(local.checkpoints(order).await?),
    }
}

fn as_it_is(result: impl Serialize) -> Result<Value> {
    Ok(serde_json::to_value(result)?)
}

/// Neither machine knows the other's secrets.
pub fn masked(result: impl Serialize) -> Result<Value> {
    fn mask(value: &mut Value) {
        match value {
            Value::String(text) => *text = secrets::mask(text),
            Value::Array(items) => items.iter_mut().for_each(mask),
            Value::Object(fields) => fields.values_mut().for_each(mask),
            _ => {}
        }
    }
    let mut value = as_it_is(result)?;
    mask(&mut value);
    Ok(value)
}

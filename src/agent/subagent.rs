//! Subagents. Each keeps its conversation in a child session, and in all else is part of its parent's
//! turn: it has the same rights, folder, checkpoint, approvals and budget, and ends when the turn does.

use std::sync::atomic::Ordering;

use anyhow::Result;
use futures_util::future::BoxFuture;
use tracing::Instrument;

use super::Agent;
use super::open_calls::{self, OpenCalls};
use super::run::Transcript;
use super::runaway::Runaway;
use crate::domain::{Body, Seq, SessionId, ToolCall, UserMessage};
use crate::log::{Stopped, TurnLog};
use crate::store::{Db, Session, Turn};
use crate::tools::{self, Output, Role, Scope};
use crate::words;

const MAX_PER_TURN: usize = 20;
const CALLS_SHOWN_BYTES: usize = 4000;

const INSTRUCTIONS: &str = "[Note from Baton]\nYou are a subagent. Another agent gave you the task below, and will \
    see only your final reply, so make that a full report. Nobody can answer your questions. Other subagents may be \
    at work in the same folder.\n[End of note]";

/// What makes an agent a subagent.
pub(super) struct Delegation {
    /// Its place among the turn's subagents, from 1.
    pub number: usize,
    /// The id of the call that began it.
    pub call: String,
}

impl Agent<'_> {
    /// Has a subagent do the task of an open call, or continue it. Boxed, since the subagent runs the loop
    /// that calls this.
    pub(super) fn delegate<'a>(&'a self, call: &'a ToolCall, task: String) -> BoxFuture<'a, Result<Output>> {
        Box::pin(async move {
            let number = self.subagents.fetch_add(1, Ordering::Relaxed) + 1;
            if number > MAX_PER_TURN {
                let text =
                    format!("Not run: a turn may have {MAX_PER_TURN} subagents. Do the rest yourself.");
                return Ok(Output::failure(text));
            }
            let delegation = Delegation { number, call: call.id.clone() };
            let call = call.clone();
            let child = self.log.write(move |db, turn| open_child(db, turn, &call, &task)).await?;
            let history = TurnLog::new(self.log.store.clone(), child);
            let subagent = Agent {
                history: &history,
                delegation: Some(delegation),
                subagents: Default::default(),
                scope: Scope { is_subagent: true, ..self.scope() },
                changes: self.changes.clone(),
                ..*self
            };
            match subagent.report().instrument(tracing::error_span!("subagent", number)).await {
                Ok(report) => Ok(Output::text(tools::fit(&report))),
                Err(error) if error.is::<Stopped>() => Err(error),
                Err(error) => {
                    self.log.store.read(|db| result_so_far(db, &history.turn.session, &format!("{error:#}")))
                }
            }
        })
    }

    /// After a crash, finishes the subagents of the step that was cut short. Its other calls are not run.
    pub(super) async fn continue_subagents(&self, transcript: &mut impl Transcript) -> Result<()> {
        let (open, first) = self.log.store.read(|db| {
            let open = OpenCalls::load(db, &self.history.turn.session)?;
            open.first_with_subagent(db).map(|first| (open.calls, first))
        })?;
        let (Some(0), Some(batch)) = (first, self.first_batch(Role::Worker, &open)) else {
            return Ok(());
        };
        let rest = open[batch.calls.len()..].to_vec();
        self.run_batch(batch, Role::Worker, &mut Runaway::new(1), transcript).await?;
        self.log.write(move |db, turn| open_calls::close_as_crashed(db, turn, &rest)).await
    }

    async fn report(&self) -> Result<String> {
        let session = &self.history.turn.session;
        if let Some(report) = self.log.store.read(|db| db.final_answer(session))? {
            return Ok(report);
        }
        let said = self.answer().await?;
        let cut = if said.is_cut_short() { "\n\n[The report was cut at the output limit.]" } else { "" };
        let report = format!("{}{cut}", said.text());
        self.history.write(move |db, turn| said.record(db, turn)).await?;
        Ok(report)
    }
}

/// Gives the parent's turn as it applies to the child session, which is made or else readied to continue.
fn open_child(db: &Db, parent: &Turn, call: &ToolCall, task: &str) -> Result<Turn> {
    let id = OpenCalls::load(db, &parent.session)?.child_session(call);
    let child = Turn { session: id.clone(), ..parent.clone() };
    if db.find_session(&id)?.is_some() {
        return open_calls::close_crashed_calls(db, &child).map(|()| child);
    }
    let person = &parent.request.person;
    // A member who delegates in someone else's shared session must not get a copy of it to keep.
    let Session { owner, cwd, .. } = db.session(&parent.session)?;
    db.create_session(&Session {
        id,
        cwd,
        forked_from: Some(parent.session.clone()),
        listed: false,
        ..Session::new(owner, parent.request.source.label())
    })?;
    db.title_if_untitled(&child.session, &format!("Subagent: {task}"))?;
    let message = UserMessage::new(person.clone(), format!("{INSTRUCTIONS}\n\n{task}"));
    db.append_to(&child, Body::User(UserMessage { internal: true, ..message }))?;
    Ok(child)
}

/// The subagent's report or, if it has none for the reason `why`, what its parent needs so as not to do its work twice.
pub(super) fn result_so_far(db: &Db, child: &SessionId, why: &str) -> Result<Output> {
    if let Some(report) = db.final_answer(child)? {
        return Ok(Output::text(tools::fit(&report)));
    }
    let mut calls = Vec::new();
    let mut last_words = String::new();
    for entry in db.history_after(child, Seq(0))? {
        let Body::Assistant { answer, .. } = entry.body else { continue };
        let line = |call: &ToolCall| words::one_line(&format!("{} {}", call.name, call.arguments), 200);
        calls.extend(answer.calls.iter().map(line));
        if !answer.text.trim().is_empty() {
            last_words = format!("It last wrote:\n{}", answer.text);
        }
    }
    let calls = match &calls[..] {
        [] => "It made no calls.".into(),
        _ => format!(
            "What it changed stays as it is. Its calls, of which the last may not have ended:\n{}",
            words::head_and_tail(&calls.join("\n"), CALLS_SHOWN_BYTES)
        ),
    };
    let text = words::paragraphs([format!("The subagent did not finish. {why}"), calls, last_words]);
    Ok(Output::failure(tools::fit(&text)))
}

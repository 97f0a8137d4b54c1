//! The calls at the end of a history that have no result, because they are running or were cut short.

use std::ops::ControlFlow;

use anyhow::Result;
use baton_api::Event;

use super::subagent;
use crate::domain::{Body, Seq, SessionId, Time, ToolCall};
use crate::store::{Db, Turn};
use crate::tools::Output;

pub struct OpenCalls {
    session: SessionId,
    /// The entry that made them, and its time.
    step: (Seq, Time),
    pub calls: Vec<ToolCall>,
}

impl OpenCalls {
    pub fn load(db: &Db, session: &SessionId) -> Result<OpenCalls> {
        let mut open = OpenCalls { session: session.clone(), step: (Seq(0), Time(0)), calls: Vec::new() };
        let mut answered = Vec::new();
        db.walk_back(session, |entry| {
            match entry.body {
                Body::ToolResult { call_id, .. } => {
                    answered.push(call_id);
                    return ControlFlow::Continue(());
                }
                Body::Assistant { answer, .. } => {
                    (open.step, open.calls) = ((entry.seq, entry.at), answer.calls)
                }
                _ => {}
            }
            ControlFlow::Break(())
        })?;
        open.calls.retain(|call| !answered.contains(&call.id));
        Ok(open)
    }

    /// No other call has it. It is derived, so that it is found again after a crash.
    pub fn name_of(&self, call: &ToolCall) -> String {
        let (Seq(seq), Time(at)) = self.step;
        format!("{} {seq} {at} {}", self.session, call.id)
    }

    /// The id for the session of this call's subagent.
    pub fn child_session(&self, call: &ToolCall) -> SessionId {
        SessionId(blake3::hash(self.name_of(call).as_bytes()).to_hex()[..10].into())
    }

    /// The place of the first call whose subagent has begun.
    pub fn first_with_subagent(&self, db: &Db) -> Result<Option<usize>> {
        for (place, call) in self.calls.iter().enumerate() {
            if db.find_session(&self.child_session(call))?.is_some() {
                return Ok(Some(place));
            }
        }
        Ok(None)
    }
}

pub fn close_stopped_calls(db: &Db, turn: &Turn) -> Result<()> {
    let open = OpenCalls::load(db, &turn.session)?;
    if open.calls.is_empty() {
        return Ok(());
    }
    let since = db.entries_after(&turn.session, open.step.0, u32::MAX)?;
    for (place, call) in open.calls.iter().enumerate() {
        let is_its_start =
            |body: &Body| matches!(body, Body::Shown { event: Event::Tool { id, .. } } if *id == call.id);
        let child = open.child_session(call);
        let output = if db.find_session(&child)?.is_some() {
            subagent::result_so_far(db, &child, "The turn was cut short.")?
        } else if place == 0 || since.iter().any(|entry| is_its_start(&entry.body)) {
            outcome_unknown("the turn was stopped")
        } else {
            Output::failure("Not run: the turn was stopped first.")
        };
        close(db, turn, call, output)?;
    }
    Ok(())
}

/// Stops at a call whose subagent can continue from its own log.
pub fn close_crashed_calls(db: &Db, turn: &Turn) -> Result<()> {
    let open = OpenCalls::load(db, &turn.session)?;
    close_as_crashed(db, turn, &open.calls[..open.first_with_subagent(db)?.unwrap_or(open.calls.len())])
}

/// A power cut may have lost the results of any of them.
pub fn close_as_crashed(db: &Db, turn: &Turn, calls: &[ToolCall]) -> Result<()> {
    calls.iter().try_for_each(|call| close(db, turn, call, outcome_unknown("Baton was restarted")))
}

fn outcome_unknown(why: &str) -> Output {
    Output::failure(format!(
        "Outcome unknown: {why}. The call may or may not have taken effect; check before repeating it."
    ))
}

pub fn close(db: &Db, turn: &Turn, call: &ToolCall, Output { text, failed, diff, .. }: Output) -> Result<()> {
    let call_id = call.id.clone();
    let name = call.name.clone();
    db.append_to(turn, Body::ToolResult { call_id, name, text, ok: !failed, images: Vec::new(), diff })
}

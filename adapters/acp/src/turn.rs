//! Following a prompt through the session's events, to the end of its turn or of its goal.

use baton_api::{Envelope, Event, InputId, TurnOutcome};
use serde_json::{Value, json};

use crate::request::Request;
use crate::rpc::{self, Error};

/// A `session/prompt` that has not been answered.
pub struct Prompt {
    pub request: Request,
    input: InputId,
    /// Its place in the session's queue, or that of its goal's iteration.
    pub own: i64,
    /// Another turn than `own`, if the message has joined that one.
    pub followed: i64,
    pub has_begun: bool,
    pub is_cancelled: bool,
    has_reply: bool,
    is_cut_short: bool,
    failure: Option<String>,
}

pub enum Step {
    Wait,
    NextIteration,
    End(Result<Value, Error>),
}

pub fn stop(reason: &str) -> Result<Value, Error> {
    Ok(json!({"stopReason": reason}))
}

impl Prompt {
    pub fn new(request: Request, input: InputId, turn: i64) -> Prompt {
        let (has_begun, is_cancelled, has_reply, is_cut_short, failure) = Default::default();
        Prompt {
            request,
            input,
            own: turn,
            followed: turn,
            has_begun,
            is_cancelled,
            has_reply,
            is_cut_short,
            failure,
        }
    }

    pub fn hear(&mut self, Envelope { event, turn, .. }: &Envelope) -> Step {
        if let (Event::Message { input: Some(input), .. }, Some(turn)) = (event, turn)
            && *input == self.input
        {
            self.followed = *turn;
        }
        if *turn != Some(self.followed) {
            return Step::Wait;
        }
        self.has_begun = true;
        match event {
            Event::Reply { .. } => self.has_reply = true,
            Event::Notice { text, .. } => self.is_cut_short |= text.starts_with(Event::OUTPUT_LIMIT),
            Event::Failed { text } => self.failure = Some(text.clone()),
            Event::TurnEnded { next: Some(next), .. } if self.followed == self.own => {
                let next = Prompt::new(self.request.clone(), self.input.clone(), *next);
                *self = Prompt { is_cancelled: self.is_cancelled, ..next };
                return Step::NextIteration;
            }
            Event::TurnEnded { outcome, .. } => return Step::End(self.answer(*outcome)),
            _ => {}
        }
        Step::Wait
    }

    /// Never `refusal`, which tells the editor that the message has left the history.
    pub fn answer(&self, outcome: TurnOutcome) -> Result<Value, Error> {
        match (outcome, &self.failure) {
            _ if self.is_cancelled => stop("cancelled"),
            (TurnOutcome::Stopped, _) => stop("cancelled"),
            (_, Some(why)) if why.starts_with(Event::STEP_LIMIT) => stop("max_turn_requests"),
            (TurnOutcome::Failed, Some(why)) if !self.has_reply => {
                Err(Error(rpc::INTERNAL_ERROR, why.clone()))
            }
            _ if self.is_cut_short => stop("max_tokens"),
            _ => stop("end_turn"),
        }
    }
}

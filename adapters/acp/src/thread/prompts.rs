//! Sending a prompt, cancelling it and answering it.

use baton_api::commands::{Command, command_in};
use baton_api::{Accepted, ClientError, Envelope, Op, TurnOutcome};
use serde_json::Value;

use super::Thread;
use crate::content::Content;
use crate::request::Request;
use crate::rpc::{self, Error};
use crate::turn::{Prompt, Step, stop};

impl Thread {
    pub(super) async fn prompt(&mut self, request: Request, content: Content) {
        if !request.take() {
            return self.view.saw_withdrawal();
        }
        self.view.saw_prompt();
        let is_command = !matches!(command_in(&content.text), None | Some(Command::Ask));
        match self.send_prompt(&request, content).await {
            Ok(Some(prompt)) => self.prompts.push(prompt),
            Ok(None) => self.answer(request, stop("end_turn")),
            Err(ClientError::Refused(why)) if is_command => {
                self.view.say(&why, &[]);
                self.answer(request, stop("end_turn"));
            }
            Err(error) => self.answer(request, Err(error.into())),
        }
    }

    /// `None` if it needed no turn.
    async fn send_prompt(
        &mut self,
        request: &Request,
        content: Content,
    ) -> Result<Option<Prompt>, ClientError> {
        let is_work = matches!(command_in(&content.text), None | Some(Command::Ask | Command::Goal));
        let has_moved = is_work && self.move_if_in_default_folder().await?;
        let op = Op::Send { text: content.text, piped: String::new(), files: content.files };
        match self.submit(op).await? {
            (input, Accepted::Queued { turn, notice }) => {
                if let Some(notice) = notice.filter(|_| !has_moved) {
                    self.view.say(&notice, &[]);
                }
                return Ok(Some(Prompt::new(request.clone(), input, turn)));
            }
            (_, Accepted::Answered { text, buttons, switched_to }) => {
                self.view.say(&text, &buttons);
                match switched_to {
                    Some(session) if session != self.status.id => self.switch_to(&session).await?,
                    _ => self.refresh().await,
                }
            }
            (_, Accepted::Done) => {}
        }
        Ok(None)
    }

    /// Answers the prompts that end with this event. Gives one that was cancelled, if its goal continues.
    pub(super) fn advance_prompts(&mut self, envelope: &Envelope) -> Option<Value> {
        let mut goes_on = None;
        for mut prompt in std::mem::take(&mut self.prompts) {
            match prompt.hear(envelope) {
                Step::End(answer) => {
                    self.answer(prompt.request, answer);
                    continue;
                }
                Step::NextIteration if prompt.is_cancelled => goes_on = Some(prompt.request.id.clone()),
                Step::NextIteration | Step::Wait => {}
            }
            self.prompts.push(prompt);
        }
        goes_on
    }

    /// Stops the turn of one prompt, or of all. A turn from another surface continues.
    pub(super) async fn cancel(&mut self, request: Option<&Value>) {
        let mut turns = Vec::new();
        for prompt in
            self.prompts.iter_mut().filter(|prompt| request.is_none_or(|id| *id == prompt.request.id))
        {
            prompt.is_cancelled = true;
            turns.push(prompt.own);
        }
        if turns.is_empty() {
            return;
        }
        // The last first, or it would begin when the one before it ends.
        for turn in turns.into_iter().rev() {
            if let Err(error) = self.submit(Op::Interrupt { turn: Some(turn) }).await {
                self.view.say(&error.to_string(), &[]);
            }
        }
        self.refresh().await;
        // A running turn has last updates to come. One that is behind another, or has joined it, has none.
        let front = self.status.turn;
        self.end_prompts(|prompt| prompt.is_cancelled && front.is_some_and(|front| front < prompt.own));
    }

    pub(super) fn end_prompts(&mut self, is_over: impl Fn(&Prompt) -> bool) {
        for prompt in self.prompts.extract_if(.., |prompt| is_over(prompt)).collect::<Vec<_>>() {
            let answer = prompt.answer(TurnOutcome::Done);
            self.answer(prompt.request, answer);
        }
    }

    pub(super) fn fail_prompts(&mut self, why: &str) {
        for prompt in std::mem::take(&mut self.prompts) {
            self.answer(prompt.request, Err(Error(rpc::INTERNAL_ERROR, why.into())));
        }
    }

    fn answer(&mut self, request: Request, outcome: Result<Value, Error>) {
        if request.claim() {
            self.respond(request.id, outcome);
        }
    }
}

//! The one loop. It serves chats, scheduled jobs, goals, subagents and the judge, which differ in their transcript.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::Agent;
use super::runaway::Runaway;
use crate::domain::{ToolCall, ToolSchema};
use crate::recovery::{Completion, Subject, Task};
use crate::tools::{Effect, Output, Role, Scope};

/// What the model is shown, and where each step is kept.
#[async_trait]
pub trait Transcript: Subject {
    /// Called before each request, with the tools that are on offer by then.
    fn begin_step(&mut self, tools: Vec<Arc<ToolSchema>>) -> Result<()>;

    /// Keeps an answer that calls tools. None of them has run yet.
    async fn add_calls(&mut self, completion: &Completion) -> Result<()>;

    async fn add_result(&mut self, call: &ToolCall, output: Output) -> Result<()>;

    /// Takes in what a person has written meanwhile, and says whether there was any.
    async fn add_steering(&mut self) -> Result<bool> {
        Ok(false)
    }
}

impl Agent<'_> {
    /// Gives the first answer that calls no tool. The caller keeps it.
    ///
    /// Tools' work is boxed, so that a turn stays small while it waits for the model.
    pub(super) async fn run(
        &self,
        transcript: &mut impl Transcript,
        task: Task,
        max_steps: u32,
    ) -> Result<Completion> {
        let role = if task == Task::Judge { Role::Judge } else { Role::Worker };
        let mut runaway = Runaway::new(max_steps);
        loop {
            // A process that is handing its turns over makes no more requests.
            drop(self.services.steps.read().await);
            let scope = Scope { role, ..self.scope() };
            let tools = if scope.config.model.tools {
                Box::pin(self.services.toolbox.schemas(&scope)).await
            } else {
                Vec::new()
            };
            transcript.begin_step(tools)?;
            let completion = self.complete(task, transcript).await?;
            if completion.answer.calls.is_empty() {
                return Ok(completion);
            }

            let mut step = self.services.steps.read().await;
            transcript.add_calls(&completion).await?;
            let mut calls = &completion.answer.calls[..];
            while let Some(batch) = self.first_batch(role, calls) {
                calls = &calls[batch.calls.len()..];
                if batch.effect == Effect::Delegates {
                    // Subagents are handed over between their own steps.
                    drop(step);
                    Box::pin(self.run_batch(batch, role, &mut runaway, transcript)).await?;
                    step = self.services.steps.read().await;
                } else {
                    Box::pin(self.run_batch(batch, role, &mut runaway, transcript)).await?;
                }
            }
            runaway.end_of_step()?;
            if transcript.add_steering().await? {
                runaway.forget_repeats();
            }
        }
    }
}

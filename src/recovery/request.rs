//! The kinds of request that recovery carries.

use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use baton_api::Event;

use super::sample::{self, Expected};
use crate::domain::Prompt;
use crate::provider::{Flaw, Line, Metered, Output, ProviderError, Reply, Target};

#[async_trait]
pub trait ModelRequest: Sync {
    type Output: Send;

    /// One request, with no retry.
    async fn send(&self, attempt: Attempt<'_>) -> Result<Self::Output, ProviderError>;
}

pub struct Attempt<'a> {
    pub line: Line<'a>,
    pub target: &'a Target,
    pub prompt: Prompt,
    /// What was wrong with the last sample.
    pub hint: Option<Flaw>,
    pub metered: &'a mut Metered,
}

pub struct Generate<'a> {
    pub emit: &'a (dyn Fn(Event) + Send + Sync),
    /// A text that the output limit has cut is of no use.
    pub whole_text: bool,
}

#[async_trait]
impl ModelRequest for Generate<'_> {
    type Output = Reply;

    async fn send(&self, attempt: Attempt<'_>) -> Result<Reply, ProviderError> {
        let Attempt { line, target, mut prompt, hint, metered } = attempt;
        let expected = Expected::of(&prompt, self.whole_text, hint);
        prompt.messages.extend(hint.map(sample::hint));
        let shown = AtomicBool::new(false);
        let mut show = |output: Output| {
            if !matches!(output, Output::Reasoning(_)) {
                shown.store(matches!(output, Output::Text(_)), Ordering::Relaxed);
            }
            (self.emit)(match output {
                Output::Text(text) => Event::Delta { text: text.into() },
                Output::Reasoning(text) => Event::Reasoning { text: text.into() },
                Output::Retract => Event::Discard,
            });
        };
        let reply = line.generate(target, prompt, &mut show, metered).await.and_then(|mut reply| {
            // Some models sign their reasoning together with the prompt, and later prompts lack the hint.
            reply.answer.reasoning.take_if(|_| hint.is_some());
            expected.flaw_in(&reply).map_or(Ok(reply), |flaw| Err(ProviderError::Unusable(flaw)))
        });
        if reply.is_err() && shown.load(Ordering::Relaxed) {
            (self.emit)(Event::Discard);
        }
        reply
    }
}

pub struct Transcribe<'a> {
    pub name: &'a str,
    pub audio: &'a [u8],
}

#[async_trait]
impl ModelRequest for Transcribe<'_> {
    type Output = String;

    async fn send(&self, attempt: Attempt<'_>) -> Result<String, ProviderError> {
        attempt.line.transcribe(attempt.target, self.name, self.audio, attempt.metered).await
    }
}

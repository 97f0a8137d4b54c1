//! The kinds of request that recovery carries.

use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use baton_api::Event;

use crate::domain::Prompt;
use crate::provider::{Line, Output, ProviderError, Reply, Target};

#[async_trait]
pub trait ModelRequest: Sync {
    type Output: Send;

    /// One request, with no retry.
    async fn send(
        &self,
        line: Line<'_>,
        target: &Target,
        prompt: Prompt,
    ) -> Result<Self::Output, ProviderError>;
}

pub struct Generate<'a> {
    pub emit: &'a (dyn Fn(Event) + Send + Sync),
}

#[async_trait]
impl ModelRequest for Generate<'_> {
    type Output = Reply;

    async fn send(&self, line: Line<'_>, target: &Target, prompt: Prompt) -> Result<Reply, ProviderError> {
        let shown = AtomicBool::new(false);
        let mut show = |output: Output| {
            shown.store(matches!(output, Output::Text(_)), Ordering::Relaxed);
            (self.emit)(match output {
                Output::Text(text) => Event::Delta { text: text.into() },
                Output::Retract => Event::Discard,
            });
        };
        let reply = line.generate(target, prompt, &mut show).await;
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

    async fn send(&self, line: Line<'_>, target: &Target, _: Prompt) -> Result<String, ProviderError> {
        line.transcribe(target, self.name, self.audio).await
    }
}

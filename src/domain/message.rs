//! A conversation as plain data, the same for every provider.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prompt {
    pub system: String,
    /// Starts with a user message, and never has two user messages or two answers side by side.
    /// Every call is followed by exactly one result.
    pub messages: Vec<Message>,
    pub tools: Vec<Arc<ToolSchema>>,
    /// The same for requests that share a prefix.
    pub cache_key: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    User { text: String, images: Vec<Image> },
    Assistant(Answer),
    ToolResult { call_id: String, text: String, ok: bool, images: Vec<Image> },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<Reasoning>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, so perhaps not JSON.
    pub arguments: String,
}

/// State that only the model that made it can read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reasoning {
    /// `provider/model`.
    pub author: String,
    pub state: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    pub mime: String,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolSchema {
    pub name: String,
    pub description: String,
    pub parameters: Value,
    /// A guess, made once, since each request is measured several times.
    tokens: u64,
}

/// A guess for when no provider has counted: four ASCII characters a token, or one of any other.
pub fn estimate_tokens(text: &str) -> u64 {
    let wide = if text.is_ascii() { 0 } else { text.chars().filter(|c| !c.is_ascii()).count() };
    let ascii = if wide == 0 { text.len() } else { text.bytes().filter(u8::is_ascii).count() };
    (ascii.div_ceil(4) + wide) as u64
}

impl Answer {
    pub fn estimate_tokens(&self) -> u64 {
        let calls = self.calls.iter().map(|call| Message::FRAMING_TOKENS + estimate_tokens(&call.arguments));
        estimate_tokens(&self.text) + calls.sum::<u64>()
    }
}

impl Message {
    pub const FRAMING_TOKENS: u64 = 8;
    pub const IMAGE_TOKENS: u64 = 1200;

    pub fn user(text: impl Into<String>) -> Message {
        Message::User { text: text.into(), images: Vec::new() }
    }

    pub fn remove_images(&mut self) {
        if let Message::User { text, images } | Message::ToolResult { text, images, .. } = self
            && !std::mem::take(images).is_empty()
        {
            text.push_str("\n[An image was here. It was left out because the model refused it.]");
        }
    }

    pub fn has_images(&self) -> bool {
        matches!(self, Message::User { images, .. } | Message::ToolResult { images, .. } if !images.is_empty())
    }

    pub fn estimate_tokens(&self) -> u64 {
        let content = match self {
            Message::User { text, images } | Message::ToolResult { text, images, .. } => {
                estimate_tokens(text) + images.len() as u64 * Self::IMAGE_TOKENS
            }
            Message::Assistant(answer) => answer.estimate_tokens(),
        };
        content + Self::FRAMING_TOKENS
    }
}

impl ToolSchema {
    pub fn new(name: String, description: String, parameters: Value) -> ToolSchema {
        let tokens = estimate_tokens(&description) + estimate_tokens(&parameters.to_string()) + 16;
        ToolSchema { name, description, parameters, tokens }
    }

    pub fn estimate_tokens(&self) -> u64 {
        self.tokens
    }
}

impl Prompt {
    pub fn estimate_tokens(&self) -> u64 {
        estimate_tokens(&self.system)
            + self.tools.iter().map(|tool| tool.estimate_tokens()).sum::<u64>()
            + self.messages.iter().map(Message::estimate_tokens).sum::<u64>()
    }
}

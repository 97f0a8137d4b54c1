//! How a model or a server differs from its wire format.

use serde::{Deserialize, Serialize};

/// Known from a preset, or learned from a refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Quirk {
    /// The cap is `max_completion_tokens`.
    CompletionTokens,
    /// The cap is `max_tokens` after all, whatever the preset says.
    PlainMaxTokens,
    /// Without a cap, credit is checked against the model's maximum.
    AlwaysCap,
    /// Takes `prompt_cache_key`.
    CacheKey,
    /// Caches a Chat Completions prompt only up to `cache_control` marks.
    CacheMarks,
    /// Takes `session_id`, and keeps such requests at one upstream, where their cache is.
    SessionId,
    /// Takes tools only in the Responses format.
    Responses,
    /// The server has no Responses route after all.
    NoResponses,
    /// Takes tools in Chat Completions only with reasoning turned off.
    EffortNone,
    /// The key goes in `api-key`.
    KeyHeader,
    /// Wants `reasoning_content` on every assistant message.
    EchoReasoning,
    /// Wants a thought signature on each step's first call.
    SignedCalls,
    /// Call ids are nine letters or digits, and a user message cannot follow a tool result.
    StrictHistory,
    /// Refuses the fields that only help: usage, caching, encrypted reasoning.
    NoExtras,
    /// Refuses its own earlier reasoning.
    NoReasoning,
    /// Refuses the `thinking` setting.
    NoThinking,
    NoSystem,
    NoTools,
    NoImages,
}

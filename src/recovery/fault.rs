//! Why a request failed, and what that allows.

use std::time::Duration;

use crate::domain::Quirk;
use crate::provider::Flaw;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    RateLimit,
    Overloaded,
    ContextOverflow,
    PayloadTooLarge,
    LongContextTier,
    Auth,
    Billing,
    ContentPolicyBlocked,
    SslCertVerification,
    Timeout,
    StreamDrop,
    ThinkingSignature,
    ModelIncompatible,
    InvalidRequest,
    OutputCap,
    ServerError,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Reason::RateLimit => "rate_limit",
            Reason::Overloaded => "overloaded",
            Reason::ContextOverflow => "context_overflow",
            Reason::PayloadTooLarge => "payload_too_large",
            Reason::LongContextTier => "long_context_tier",
            Reason::Auth => "auth",
            Reason::Billing => "billing",
            Reason::ContentPolicyBlocked => "content_policy_blocked",
            Reason::SslCertVerification => "ssl_cert_verification",
            Reason::Timeout => "timeout",
            Reason::StreamDrop => "stream_drop",
            Reason::ThinkingSignature => "thinking_signature",
            Reason::ModelIncompatible => "model_incompatible",
            Reason::InvalidRequest => "invalid_request",
            Reason::OutputCap => "output_cap",
            Reason::ServerError => "server_error",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub reason: Reason,
    /// The same request to the same route may succeed later.
    pub retryable: bool,
    pub should_fallback: bool,
    pub should_compress: bool,
    /// Changes to the request that may fix it, the best first.
    pub remedies: Vec<Remedy>,
    pub outlook: Outlook,
    /// The provider's own words, for people to read.
    pub message: String,
    /// As stated, however long.
    pub retry_after: Option<Duration>,
    pub context_limit: Option<u64>,
    /// The largest output cap that would be accepted.
    pub output_limit: Option<u64>,
    pub cause: Option<Cause>,
    /// A router passed it on from one model's host, so it says nothing of the key or of other models.
    pub upstream: bool,
}

/// What is to blame, where that is narrower than the reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Sample(Flaw),
    /// With the tool's place in the request, if that is stated.
    ToolSchema(Option<usize>),
    /// Nothing at that address speaks this format.
    Address,
    /// A transcription server cannot decode the sound's format.
    AudioFormat,
    Region,
    PlanSpent,
    /// The account's plan or settings rule it out.
    NotEntitled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outlook {
    /// Likely to pass in seconds.
    Passing,
    /// Short waits rarely outlast it.
    Lingering,
    /// Each try takes minutes to fail.
    Slow,
    /// If a few more tries do not fix it, time will not.
    Stubborn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    Adopt(Quirk),
    DropReasoning,
    /// Those of the latest message that has any, if no answer has followed it yet.
    DropNewImages,
    DropImages,
    /// For this call. They leave the history only if that proves to be the cure.
    HideImages,
    /// Simplifies the schema of the tool that is blamed or, failing that, leaves the tool out.
    FixTool,
    /// This and the next two apply only where the cap was Baton's own choice.
    LowerCap,
    /// For this call, to what the account's credit covers.
    AffordCap,
    RaiseCap,
    /// Asks again, and tells the model what was wrong with its last sample.
    Hint(Flaw),
    /// For this call, take the window to be so many tokens.
    FitWithin(u64),
    /// The same for an hour, at the size that every account may use.
    LeaveLongContext,
    Shrink,
}

impl Fault {
    /// Whether it tells of the owner's credit, plan or keys.
    pub fn concerns_the_account(&self) -> bool {
        matches!(self.reason, Reason::Auth | Reason::Billing)
            || matches!(self.cause, Some(Cause::PlanSpent | Cause::NotEntitled))
    }

    pub fn new(reason: Reason, message: impl Into<String>) -> Fault {
        use Reason::*;
        Fault {
            reason,
            retryable: matches!(reason, RateLimit | Overloaded | Timeout | StreamDrop | ServerError),
            should_fallback: !matches!(reason, ContentPolicyBlocked | OutputCap),
            should_compress: matches!(reason, ContextOverflow | PayloadTooLarge | LongContextTier),
            remedies: match reason {
                PayloadTooLarge => vec![Remedy::DropImages],
                LongContextTier => vec![Remedy::LeaveLongContext],
                ThinkingSignature => vec![Remedy::DropReasoning],
                OutputCap => vec![Remedy::LowerCap],
                _ => Vec::new(),
            },
            outlook: if matches!(reason, Auth | Billing) { Outlook::Lingering } else { Outlook::Passing },
            message: message.into(),
            retry_after: None,
            context_limit: None,
            output_limit: None,
            cause: None,
            upstream: false,
        }
    }
}

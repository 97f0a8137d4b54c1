//! The one pure function that says why a request failed.
//!
//! The body outranks the status, since providers send an empty balance as a 500 and a rate limit
//! as a 413. The status decides only where the words do not.

mod remedies;
mod report;
mod sizes;
#[cfg(test)]
mod tests;
mod wait;
mod wording;

use std::sync::LazyLock;

use regex::Regex;
use reqwest::header::HeaderMap;

use super::fault::{Cause, Fault, Outlook, Reason, Remedy};
use crate::domain::{Quirk, Time};
use crate::provider::{Flaw, ProviderError};
use crate::words;
use report::Report;
use sizes::Sizes;
use wording::*;

/// Compiled at first use, so a process that meets no fault pays nothing.
type Pattern = LazyLock<Regex>;

macro_rules! pattern {
    ($source:expr) => {
        std::sync::LazyLock::new(|| regex::Regex::new($source).expect("the pattern is valid"))
    };
}
pub(crate) use pattern;

pub fn classify(error: &ProviderError, now: Time) -> Fault {
    use Reason::*;
    match error {
        ProviderError::Refused { status, headers, body } => {
            refusal(&Report::read(*status, body), headers, now)
        }
        ProviderError::Unreachable(cause) if cause.contains("certificate") => {
            Fault::new(SslCertVerification, cause)
        }
        ProviderError::Unreachable(cause) => Fault::new(Timeout, format!("Cannot connect: {cause}.")),
        ProviderError::Dropped(cause) => Fault::new(StreamDrop, cause),
        ProviderError::Stalled(time) => Fault {
            outlook: Outlook::Slow,
            ..Fault::new(Timeout, format!("Nothing came for {}.", words::span(*time)))
        },
        ProviderError::Oversized => Fault {
            retryable: false,
            ..Fault::new(ServerError, "The response outgrew limits.response_bytes.")
        },
        ProviderError::NoKey(problem) => Fault { outlook: Outlook::Stubborn, ..Fault::new(Auth, problem) },
        ProviderError::Filtered => Fault::new(ContentPolicyBlocked, "The reply was withheld."),
        ProviderError::WindowFull => {
            Fault::new(ContextOverflow, "The window filled before the reply was complete.")
        }
        ProviderError::Unusable(flaw) => bad_sample(*flaw),
    }
}

fn bad_sample(flaw: Flaw) -> Fault {
    let (reason, message) = match flaw {
        Flaw::Empty | Flaw::Silent => (Reason::ServerError, "The reply was empty."),
        Flaw::CallAsText => (Reason::ServerError, "The model wrote a tool call as text, so it was not run."),
        Flaw::BadCall => (Reason::ServerError, "The model wrote a tool call that its server could not read."),
        Flaw::CutThinking => {
            (Reason::OutputCap, "The output limit was reached before the model wrote any answer.")
        }
        Flaw::CutCall => (Reason::OutputCap, "The output limit cut a tool call short, so it was not run."),
        Flaw::CutText => (Reason::OutputCap, "The output limit cut the answer short, so it was not used."),
    };
    let remedies = match reason {
        _ if flaw == Flaw::Empty => Vec::new(),
        Reason::OutputCap => vec![Remedy::RaiseCap, Remedy::Hint(flaw)],
        _ => vec![Remedy::Hint(flaw)],
    };
    Fault {
        retryable: flaw == Flaw::Empty,
        remedies,
        outlook: Outlook::Stubborn,
        cause: Some(Cause::Sample(flaw)),
        ..Fault::new(reason, message)
    }
}

fn refusal(report: &Report, headers: &HeaderMap, now: Time) -> Fault {
    if report.says(&BAD_CALL) {
        return Fault { message: report.message.clone(), ..bad_sample(Flaw::BadCall) };
    }
    let sizes = Sizes::read(report);
    let upstream = report.json.pointer("/error/metadata/raw").is_some();
    let reason = match by_wording(report, &sizes).unwrap_or_else(|| by_status(report)) {
        // OpenRouter holds credit back for requests in flight, and says when it will be free.
        _ if report.status == 402 && headers.contains_key("retry-after") => Reason::RateLimit,
        Reason::Auth if upstream => Reason::ModelIncompatible,
        reason => reason,
    };
    let mut fault = Fault { upstream, cause: cause(report, reason), ..Fault::new(reason, &report.message) };
    fault.retry_after = wait::stated(report, headers, fault.reason == Reason::RateLimit, now);
    match fault.reason {
        Reason::ContextOverflow => fault.context_limit = sizes.window,
        Reason::OutputCap => (fault.context_limit, fault.output_limit) = (sizes.window, sizes.output_limit()),
        Reason::RateLimit if let Some(limit) = sizes::bucket_too_small(report) => {
            (fault.retryable, fault.should_compress) = (false, true);
            fault.remedies.push(Remedy::FitWithin(limit));
        }
        Reason::RateLimit if report.says(&SPENT_FOR_THE_DAY) => fault.outlook = Outlook::Lingering,
        Reason::Overloaded if report.has_code("1305") => fault.outlook = Outlook::Lingering,
        Reason::ThinkingSignature if report.says(&WANTS_SIGNED_CALLS) => {
            fault.remedies.insert(0, Remedy::Adopt(Quirk::SignedCalls));
        }
        Reason::ThinkingSignature if report.says(&WANTS_REASONING_BACK) => {
            fault.remedies.insert(0, Remedy::Adopt(Quirk::EchoReasoning));
        }
        Reason::Billing if fault.cause == Some(Cause::PlanSpent) => fault.outlook = Outlook::Stubborn,
        Reason::Billing if let Some(tokens) = sizes::affordable(report) => {
            (fault.output_limit, fault.remedies) = (Some(tokens), vec![Remedy::AffordCap]);
        }
        Reason::PayloadTooLarge if report.says(&ONE_IMAGE) => fault.remedies.insert(0, Remedy::DropNewImages),
        Reason::InvalidRequest | Reason::ModelIncompatible => {
            fault.remedies = remedies::named_in(report, &fault)
        }
        _ => {}
    }
    match headers.get("x-should-retry").map(|advice| advice == "true") {
        Some(true) => fault.retryable = true,
        Some(false) if fault.retry_after.is_none() => fault.retryable = false,
        _ if fault.retry_after.is_some() && fault.reason == Reason::InvalidRequest => fault.retryable = true,
        _ => {}
    }
    fault
}

fn cause(report: &Report, reason: Reason) -> Option<Cause> {
    let finds_no_api = match report.status {
        404 => report.json.is_null() || report.says(&NO_SUCH_ROUTE),
        300..=399 | 405 => true,
        status => report.is_page && status < 300,
    };
    Some(match () {
        _ if report.says(&BAD_SCHEMA) => Cause::ToolSchema(sizes::place_of_tool(report)),
        _ if report.says(&UNREADABLE_AUDIO) => Cause::AudioFormat,
        _ if report.says(&WRONG_REGION) => Cause::Region,
        _ if report.says(&PLAN_SPENT) => Cause::PlanSpent,
        _ if report.says(&NOT_ENTITLED) && reason == Reason::ModelIncompatible => Cause::NotEntitled,
        _ if finds_no_api && reason != Reason::ModelIncompatible => Cause::Address,
        _ => return None,
    })
}

/// The order matters: each test may assume that those above it failed.
fn by_wording(report: &Report, sizes: &Sizes) -> Option<Reason> {
    use Reason::*;
    let says = |pattern| report.says(pattern);
    let has_code = |codes: &[&str]| codes.iter().any(|code| report.has_code(code));
    let throttled = report.status == 429;
    Some(match () {
        _ if report.is_page => return None,
        _ if says(&BAD_SCHEMA) || says(&UNREADABLE_AUDIO) => InvalidRequest,
        _ if says(&PLAN_SPENT) => Billing,
        _ if says(&LONG_CONTEXT) => LongContextTier,
        _ if says(&CERTIFICATE) => SslCertVerification,
        _ if says(&REASONING_STATE) && !says(&UNKNOWN_FIELD) => ThinkingSignature,
        _ if says(&BAD_KEY) => Auth,
        _ if says(&CONTENT_POLICY) && report.status != 401 || has_code(&["1301"]) => ContentPolicyBlocked,
        _ if says(&NO_MONEY) || has_code(&["1113"]) => Billing,
        _ if says(&TIMED_BUCKET) && report.status != 402 => RateLimit,
        _ if report.status == 402 && says(&THROTTLED) && says(&COME_BACK) => RateLimit,
        // Only the link tells Qwen's throttle from OpenAI's spent quota.
        _ if throttled && report.written.contains("#token-limit") => RateLimit,
        _ if says(&QUOTA_SPENT) || report.status == 402 => Billing,
        _ if says(&NOT_ENTITLED) => ModelIncompatible,
        _ if says(&BUSY) || has_code(&["1305"]) => Overloaded,
        _ if says(&HEAVY_PAYLOAD) && sizes.window.is_none() && !says(&OVERFLOW) => PayloadTooLarge,
        _ if !throttled && let Some(reason) = sizes.verdict() => reason,
        _ if says(&OVERFLOW) && !(throttled && says(&THROTTLED)) => ContextOverflow,
        _ if says(&THROTTLED) && !matches!(report.status, 401 | 413) => RateLimit,
        _ if says(&UNKNOWN_FIELD) && !says(&MISSING_ABILITY) => InvalidRequest,
        _ if says(&MISSING_ABILITY) || says(&NO_SUCH_MODEL) && !throttled && report.status != 503 => {
            ModelIncompatible
        }
        _ if says(&MALFORMED) && !throttled => InvalidRequest,
        _ if says(&NOT_ALLOWED) && !throttled => Auth,
        _ if matches!(report.status, 401..=407 | 409..=499) => return None,
        _ if says(&TIMED_OUT) => Timeout,
        _ if says(&CUT_OFF) && report.status != 503 => StreamDrop,
        _ if says(&CALLERS_FAULT) && report.status < 500 => InvalidRequest,
        _ => return None,
    })
}

fn by_status(report: &Report) -> Reason {
    match report.status {
        // A firewall's challenge page says nothing about the key.
        403 if report.is_page => Reason::ServerError,
        401 | 403 | 407 => Reason::Auth,
        402 => Reason::Billing,
        404 if report.text.contains("model") => Reason::ModelIncompatible,
        408 | 504 | 522 | 524 | 598 | 599 => Reason::Timeout,
        413 => Reason::PayloadTooLarge,
        429 => Reason::RateLimit,
        451 => Reason::ContentPolicyBlocked,
        495 | 526 => Reason::SslCertVerification,
        498 | 503 | 529 => Reason::Overloaded,
        499 => Reason::StreamDrop,
        409 | 424 | 425 => Reason::ServerError,
        300..=499 => Reason::InvalidRequest,
        _ if report.says(&TIMED_OUT) && report.is_page => Reason::Timeout,
        _ => Reason::ServerError,
    }
}

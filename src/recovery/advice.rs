//! What people are told about a fault: its cause and its fix.

use super::fault::{Fault, Outlook, Reason};
use crate::config::Config;
use crate::provider::{Endpoint, Target};
use crate::{secrets, words};

pub fn quote(fault: &Fault) -> String {
    words::one_line(&secrets::mask(&fault.message), 300)
}

/// In Markdown.
pub fn explain(fault: &Fault, target: &Target, config: &Config) -> String {
    let (model, reason) = (words::code(&target.name()), words::code(fault.reason.name()));
    let mut said = words::escape(&quote(fault));
    if !said.ends_with(['.', '!', '?', '…', '。']) {
        said.push('.');
    }
    format!("{model} failed ({reason}): {said} {}", fix(fault, &target.endpoint, config))
}

/// It never names `/retry`: after a failure outside the history, that would repeat an earlier turn.
pub fn fix(fault: &Fault, endpoint: &Endpoint, config: &Config) -> String {
    const SWITCH: &str = "switch with `/handoff PROVIDER/MODEL`";
    let (name, host) = (&endpoint.name, endpoint.host());
    match fault.reason {
        Reason::Auth => match &endpoint.key_variable {
            Some(variable) => {
                format!("Put a working key in `{variable}`, in `{}`.", config.paths.env_file().display())
            }
            None => format!("Check the key under `[providers.{name}]` in bot.toml, or run `baton setup`."),
        },
        Reason::Billing => format!("Add credit to the account at {host}, or {SWITCH}."),
        Reason::ContentPolicyBlocked => format!(
            "The provider's content filter blocked this, so it is not retried. Rephrase the message, `/undo` an earlier one, or {SWITCH}."
        ),
        Reason::SslCertVerification => format!(
            "The TLS certificate of {host} could not be verified. If it is your own server or your network's proxy, add its CA certificate to the system's store or point `SSL_CERT_FILE` at it. Otherwise check `base_url` and this machine's clock."
        ),
        Reason::OutputCap => match (fault.output_limit, config.model.max_tokens) {
            (Some(limit), _) => format!("Set `model.max_tokens` to {limit} or less in bot.toml."),
            _ if fault.remedies.is_empty() => {
                "Raise `model.max_tokens` in bot.toml, or ask for less at once.".into()
            }
            _ => "Lower `model.max_tokens` in bot.toml, or remove it.".into(),
        },
        _ if fault.should_compress => {
            format!("The request cannot be made small enough. Use `/compress` or `/new`, or {SWITCH}.")
        }
        Reason::ThinkingSignature => format!("Start afresh with `/new`, or {SWITCH}."),
        Reason::ModelIncompatible => format!("Check the model's name, or {SWITCH}."),
        Reason::InvalidRequest => {
            format!("Check `base_url` and `api` under `[providers.{name}]`, or {SWITCH}.")
        }
        _ if fault.outlook == Outlook::Stubborn || !fault.retryable => format!("Try again, or {SWITCH}."),
        Reason::Timeout | Reason::StreamDrop => {
            format!("Check that {host} is up and can be reached.")
        }
        _ => "Try again later, or add a spare model to `model.fallback_chain` in bot.toml.".into(),
    }
}

/// The lines of a status block, in plain text. The surfaces add the countdown and the time elapsed.
pub fn status(reason: &str, target: &Target, detail: Option<String>, tokens: u64) -> String {
    let head = format!("{} at {}, model {}", reason.replace('_', " "), target.endpoint.name, target.model);
    let foot = format!("Context: about {}", words::count(tokens, "token"));
    [Some(format!("Waiting: {head}")), detail, Some(foot)]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("\n")
}

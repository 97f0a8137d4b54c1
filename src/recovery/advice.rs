//! What people are told about a fault: its cause and its fix.

use super::fault::{Cause, Fault, Outlook, Reason};
use crate::config::Config;
use crate::domain::ModelInfo;
use crate::provider::{Endpoint, Flaw, Target, Trait};
use crate::{secrets, words};

pub fn quote(fault: &Fault) -> String {
    words::one_line(&secrets::mask(&fault.message), 300)
}

/// What to do about a fault, which depends on the kind of request.
pub type Fix = fn(&Fault, &Target, &Config) -> String;

/// In Markdown.
pub fn explain(fault: &Fault, target: &Target, config: &Config, fix: Fix) -> String {
    let model = words::code(&target.name());
    let reason = words::code(fault.reason.name());
    let mut said = words::escape(&quote(fault));
    if !said.ends_with(['.', '!', '?', '…', '。']) {
        said.push('.');
    }
    format!("{model} failed ({reason}): {said} {}", fix(fault, target, config))
}

/// For others than the owner. It quotes nothing, since any of a provider's errors may name the account,
/// its balance or a key.
pub fn explain_in_public(fault: &Fault, target: &Target, config: &Config, fix: Fix) -> String {
    let model = words::code(&target.name());
    let reason = words::code(fault.reason.name());
    if fault.concerns_the_account() {
        format!("{model} is unavailable. {ASK_THE_OWNER}")
    } else if fix_outside_a_chat(fault, &target.endpoint, config).is_some() {
        format!("{model} failed ({reason}). {ASK_THE_OWNER}")
    } else {
        format!("{model} failed ({reason}). {} {ASK_THE_OWNER}", fix(fault, target, config))
    }
}

/// A cooldown's reason, for others than the owner.
pub fn public_reason(reason: &str) -> &str {
    if [Reason::Auth, Reason::Billing].map(Reason::name).contains(&reason) { "unavailable" } else { reason }
}

pub const ASK_THE_OWNER: &str = "The owner can see why with /status, in a direct chat or the terminal.";
const SWITCH: &str = "switch with `/handoff PROVIDER/MODEL`";

/// It never names `/retry`: after a failure outside the history, that would repeat an earlier turn.
pub fn fix(fault: &Fault, target: &Target, config: &Config) -> String {
    if let Some(fix) = fix_outside_a_chat(fault, &target.endpoint, config) {
        return fix;
    }
    let host = target.endpoint.host();
    match (fault.cause, fault.reason) {
        (Some(Cause::Sample(Flaw::CallAsText)), _) => format!(
            "If the server is your own, turn on its tool-call parser: `--jinja` for llama.cpp, \
             `--enable-auto-tool-choice` for vLLM. Otherwise {SWITCH}."
        ),
        (Some(Cause::Sample(_)), Reason::OutputCap) => match config.model.max_tokens {
            Some(_) => "Raise `model.max_tokens` in bot.toml, or ask for less at once.".into(),
            None => format!("Ask for less at once, or {SWITCH}."),
        },
        (Some(Cause::ToolSchema(_)), _) => {
            format!("Hide that tool under its `[mcp]` table in bot.toml, or {SWITCH}.")
        }
        (Some(Cause::PlanSpent), _) => {
            format!("The plan's allowance is used up. Wait until it is renewed, or {SWITCH}.")
        }
        (_, Reason::Billing) => format!("Add credit to the account at {host}, or {SWITCH}."),
        (_, Reason::ContentPolicyBlocked) => format!(
            "The provider's content filter blocked this, so it is not retried. Rephrase the message, `/undo` an earlier one, or {SWITCH}."
        ),
        (_, Reason::OutputCap) => match fault.output_limit {
            Some(limit) => format!("Set `model.max_tokens` to {limit} or less in bot.toml."),
            None => "Lower `model.max_tokens` in bot.toml, or remove it.".into(),
        },
        _ if fault.should_compress => {
            format!("The request cannot be made small enough. Use `/compress` or `/new`, or {SWITCH}.")
        }
        (_, Reason::ThinkingSignature) => format!("Start afresh with `/new`, or {SWITCH}."),
        (_, Reason::ModelIncompatible) if fault.upstream => {
            format!("The key is sound, but that model's host refuses. Try later, or {SWITCH}.")
        }
        (_, Reason::ModelIncompatible | Reason::InvalidRequest)
            if let Some(retired) = retirement(target, target.catalogued) =>
        {
            retired
        }
        (_, Reason::ModelIncompatible) => format!("Check the model's name, or {SWITCH}."),
        (_, Reason::InvalidRequest) => format!(
            "The provider refused something in this request. If `/new` works, it is in this conversation. \
             Otherwise {SWITCH}."
        ),
        _ if fault.outlook == Outlook::Stubborn || !fault.retryable => format!("Try again, or {SWITCH}."),
        (_, Reason::Timeout | Reason::StreamDrop) => format!("Check that {host} is up and can be reached."),
        _ => "Try again later, or add a spare model to `model.fallback_chain` in bot.toml.".into(),
    }
}

/// A chat's commands change neither the sound nor the model that transcribes it.
pub fn fix_for_transcription(fault: &Fault, target: &Target, config: &Config) -> String {
    fix_without_commands(fault, &target.endpoint, config).unwrap_or_else(|| match fault.reason {
        Reason::PayloadTooLarge => "Send a shorter recording.".into(),
        _ => "Type the message, or check `model` under `[tasks.transcribe]` in bot.toml.".into(),
    })
}

/// The fixes that name no slash command.
fn fix_outside_a_chat(fault: &Fault, endpoint: &Endpoint, config: &Config) -> Option<String> {
    let name = &endpoint.name;
    let host = endpoint.host();
    Some(match (fault.cause, fault.reason) {
        (Some(Cause::Region), _) => {
            "That model is not served in this machine's region. Choose another.".into()
        }
        (Some(Cause::AudioFormat), _) => format!(
            "The server at {host} cannot decode this sound, and voice notes are Ogg Opus. whisper.cpp reads them \
             only if it is started with `--convert` and ffmpeg is installed. If it is, the recording is damaged."
        ),
        (Some(Cause::NotEntitled), _) => {
            format!(
                "The account's plan or settings at {host} rule this out. Change them, or choose another model."
            )
        }
        (Some(Cause::Address), _) => {
            format!(
                "{host} has no such API at that path. Check `base_url` and `api` under `[providers.{name}]`."
            )
        }
        (_, Reason::Auth) if endpoint.is(Trait::Subscription) => "Sign in with `baton login openai`.".into(),
        (_, Reason::Auth) => match &endpoint.key_variable {
            Some(variable) => {
                format!("Put a working key in `{variable}`, in `{}`.", config.paths.env_file().display())
            }
            None => format!("Check the key under `[providers.{name}]` in bot.toml, or run `baton setup`."),
        },
        (_, Reason::SslCertVerification) if crate::http::has_no_roots() => {
            format!("{}.", crate::http::NO_ROOTS)
        }
        (_, Reason::SslCertVerification) => format!(
            "The TLS certificate of {host} could not be verified. If it is your own server or your network's proxy, add its CA certificate to the system's store or point `SSL_CERT_FILE` at it. Otherwise check this machine's clock."
        ),
        _ => return None,
    })
}

/// For where a chat's slash commands are of no use. `None` if the request itself is at fault.
pub fn fix_without_commands(fault: &Fault, endpoint: &Endpoint, config: &Config) -> Option<String> {
    let host = endpoint.host();
    fix_outside_a_chat(fault, endpoint, config).or_else(|| match fault.reason {
        _ if fault.cause == Some(Cause::PlanSpent) => {
            Some("Wait until the plan's allowance is renewed.".into())
        }
        Reason::Billing => Some(format!("Add credit to the account at {host}.")),
        Reason::Timeout | Reason::StreamDrop => Some(format!("Check that {host} is up and can be reached.")),
        _ if fault.retryable => Some("The provider is busy or in trouble. Try again later.".into()),
        _ => None,
    })
}

pub fn retirement(target: &Target, info: ModelInfo) -> Option<String> {
    let day = info.retired_on()?;
    let usual = target.endpoint.preset.and_then(|preset| preset.model);
    let example = usual.map(|usual| format!(", such as `{}/{usual}`", target.endpoint.name));
    Some(format!("It was retired on {day}. Choose a current model{}.", example.unwrap_or_default()))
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

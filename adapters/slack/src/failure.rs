//! Slack's errors, as what the outbox should do next and what the owner can do about them.

use baton_api::SendError;
use serde_json::Value;

#[derive(Debug)]
pub struct Failure {
    /// Slack's name for the error. Empty if it gave none.
    pub code: String,
    pub error: SendError,
}

const BAD_TOKEN: [&str; 6] = [
    "invalid_auth",
    "not_authed",
    "token_revoked",
    "token_expired",
    "account_inactive",
    "not_allowed_token_type",
];

pub fn lacks_scope(scopes: &str) -> String {
    format!(
        "the Slack app lacks the scope {scopes}. Add it under OAuth & Permissions at \
         https://api.slack.com/apps, and reinstall the app"
    )
}

impl Failure {
    /// Reads an answer with `ok: false`.
    pub fn of(answer: &Value) -> Failure {
        let code = answer["error"].as_str().unwrap_or("fatal_error");
        let error = match code {
            _ if BAD_TOKEN.contains(&code) => SendError::Unsent(format!("Slack refuses the token ({code})")),
            "missing_scope" => {
                SendError::Rejected(lacks_scope(answer["needed"].as_str().unwrap_or("for this")))
            }
            // Slack documents that these may come after the call has taken effect.
            "internal_error" | "fatal_error" | "request_timeout" => {
                SendError::Unknown(format!("Slack failed ({code})"))
            }
            "service_unavailable"
            | "ratelimited"
            | "rate_limited"
            | "message_limit_exceeded"
            | "team_added_to_org"
            | "org_login_required" => SendError::Unsent(format!("Slack takes no calls for now ({code})")),
            "channel_not_found" | "not_in_channel" => {
                SendError::Blocked(format!("the bot is not in this chat ({code}). Add it with /invite"))
            }
            "is_archived"
            | "channel_is_archived"
            | "user_disabled"
            | "messages_tab_disabled"
            | "ekm_access_denied"
            | "restricted_action"
            | "restricted_action_read_only_channel"
            | "restricted_action_thread_only_channel"
            | "restricted_action_thread_locked" => {
                SendError::Blocked(format!("Slack does not let the bot write here ({code})"))
            }
            _ => SendError::Rejected(format!("Slack answered {code}")),
        };
        Failure { code: code.into(), error }
    }

    pub fn is_bad_token(&self) -> bool {
        BAD_TOKEN.contains(&&*self.code)
    }

    /// Each method has a limit of its own, and a `Flood` would hold up the chat's answers too.
    pub fn without_pausing_the_chat(self) -> SendError {
        match self.error {
            error @ SendError::Flood(_) => SendError::Unsent(error.to_string()),
            error => error,
        }
    }
}

impl From<SendError> for Failure {
    fn from(error: SendError) -> Failure {
        Failure { code: String::new(), error }
    }
}

impl From<Failure> for SendError {
    fn from(failure: Failure) -> SendError {
        failure.error
    }
}

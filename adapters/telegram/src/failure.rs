//! How a Bot API call can fail, and what each failure means for the caller.

use std::fmt;
use std::time::Duration;

use baton_api::{Chat, Refusal, SendError};

/// For a 429 that names no wait.
const DEFAULT_FLOOD_WAIT: Duration = Duration::from_secs(5);
/// Said with a 400 about a chat that takes no messages. Most such refusals are a 403.
const CLOSED_CHAT: [&str; 8] = [
    "chat not found",
    "peer_id_invalid",
    "deactivated",
    "chat_write_forbidden",
    "chat_restricted",
    "topic_closed",
    "no rights to send a message",
    "not enough rights to send text",
];

#[derive(Debug)]
pub enum Failure {
    /// No connection was made, so nothing was sent.
    Unreachable(String),
    /// The request may have arrived, but its answer did not.
    Interrupted(String),
    /// An answer with this status that is not the Bot API's, such as a proxy's error page.
    Garbled(u16),
    Refused {
        status: u16,
        description: String,
        retry_after: Option<Duration>,
        migrated_to: Option<i64>,
    },
}

impl Failure {
    /// Whether Telegram's description holds one of these lowercase phrases.
    pub fn says(&self, phrases: &[&str]) -> bool {
        let Failure::Refused { description, .. } = self else { return false };
        let description = description.to_lowercase();
        phrases.iter().any(|phrase| description.contains(phrase))
    }

    pub fn status(&self) -> Option<u16> {
        match self {
            Failure::Garbled(status) | Failure::Refused { status, .. } => Some(*status),
            _ => None,
        }
    }

    pub fn flood_wait(&self) -> Option<Duration> {
        match self {
            Failure::Refused { retry_after: Some(wait), .. } => Some(*wait),
            _ => (self.status() == Some(429)).then_some(DEFAULT_FLOOD_WAIT),
        }
    }

    /// Set if only the owner can fix it, should it last. A token of the wrong shape gets a 404.
    pub fn refusal(&self) -> Option<Refusal> {
        match self {
            Failure::Refused { status: 401 | 404, .. } => Some(Refusal(
                "Telegram does not accept the bot token. Get the current one from @BotFather (/mybots, API Token), \
                 and put it in TELEGRAM_BOT_TOKEN or in telegram.token in bot.toml."
                    .to_owned(),
            )),
            _ => None,
        }
    }

    /// Telegram says this of a deleted topic, and now and then of a live one.
    pub fn is_lost_topic(&self) -> bool {
        self.says(&["thread not found", "topic_deleted"])
    }

    /// For a call that names a chat.
    pub fn in_chat(self) -> SendError {
        match self {
            Failure::Refused { migrated_to: Some(id), .. } => SendError::Moved(Chat::new(id)),
            Failure::Refused { status: 403, .. } => SendError::Blocked(self.to_string()),
            _ if self.says(&CLOSED_CHAT) => SendError::Blocked(self.to_string()),
            _ => self.into(),
        }
    }

    /// For a draft or a reaction. That it is refused says nothing about the chat, and an older
    /// self-hosted server does not know the method.
    pub fn of_an_extra(self) -> SendError {
        match self.status() {
            Some(404) => SendError::Rejected(self.to_string()),
            _ => self.into(),
        }
    }
}

impl From<Failure> for SendError {
    fn from(failure: Failure) -> SendError {
        if let Some(wait) = failure.flood_wait() {
            return SendError::Flood(wait);
        }
        let text = failure.to_string();
        match failure {
            Failure::Unreachable(_) => SendError::Unsent(text),
            Failure::Refused { status: 400 | 403 | 413, .. } | Failure::Garbled(413) => {
                SendError::Rejected(text)
            }
            // A bad token or a proxy in the way can be fixed, so the message is kept.
            _ if matches!(failure.status(), Some(400..=499 | 503)) => SendError::Unsent(text),
            // Telegram's front end gives a 502 or 504 also when the server behind it went on to send.
            _ => SendError::Unknown(text),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Failure::Unreachable(cause) => write!(f, "Telegram cannot be reached: {cause}"),
            Failure::Interrupted(cause) => write!(f, "Telegram's answer did not arrive: {cause}"),
            Failure::Garbled(status) => {
                write!(f, "Telegram's address gave an unexpected answer (HTTP {status})")
            }
            Failure::Refused { status, description, .. } => {
                write!(f, "Telegram answered {status}: {description}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused(status: u16, description: &str) -> Failure {
        Failure::Refused { status, description: description.to_owned(), retry_after: None, migrated_to: None }
    }

    #[test]
    fn each_failure_tells_the_outbox_what_to_do() {
        for (failure, expected) in [
            (Failure::Unreachable(String::new()), "Unsent"),
            (Failure::Interrupted(String::new()), "Unknown"),
            (Failure::Garbled(200), "Unknown"),
            (Failure::Garbled(403), "Unsent"),
            (Failure::Garbled(413), "Rejected"),
            (Failure::Garbled(429), "Flood(5s)"),
            (Failure::Garbled(503), "Unsent"),
            (refused(502, "Bad Gateway"), "Unknown"),
            (refused(401, "Unauthorized"), "Unsent"),
            (refused(403, "Forbidden: bot was blocked by the user"), "Blocked"),
            (refused(400, "Bad Request: chat not found"), "Blocked"),
            (refused(400, "Bad Request: TOPIC_CLOSED"), "Blocked"),
            (refused(400, "Bad Request: not enough rights to send documents to the chat"), "Rejected"),
            (refused(400, "Bad Request: message to edit not found"), "Rejected"),
        ] {
            let (cause, error) = (failure.to_string(), format!("{:?}", failure.in_chat()));
            assert!(error.starts_with(expected), "{cause} gave {error}");
        }
    }
}

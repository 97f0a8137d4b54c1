//! What the sender is told.

use std::time::Duration;

use axum::http::StatusCode;

use super::admit::MAX_QUEUE;
use super::signature::Unverified;

/// For a refusal whose end is not known.
const TRY_AGAIN: Duration = Duration::from_mins(1);

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Answer {
    #[error("Accepted.")]
    Accepted,
    #[error("It has come before, and is not run again.")]
    Repeated,
    #[error("The ping arrived, and its signature is right.")]
    Ping,
    #[error("It is not among the webhook's `events`.")]
    Filtered,
    #[error("There is no such webhook.")]
    NoSuchWebhook,
    #[error("{0}")]
    Unverified(Unverified),
    #[error("{0}")]
    Malformed(&'static str),
    #[error("Refused, because the webhook has reached its `max_per_hour`.")]
    OverRate { wait: Duration },
    #[error("Refused, because {MAX_QUEUE} deliveries are in the webhook's queue.")]
    QueueFull,
    #[error("Refused, because the webhook is paused.")]
    Paused,
    #[error("The variable that the webhook's `secret_env` names is not set.")]
    NoSecret,
    #[error("It could not be stored. Send it again.")]
    NotStored,
}

impl Answer {
    pub fn status(&self) -> StatusCode {
        match self {
            Answer::Accepted => StatusCode::ACCEPTED,
            Answer::Repeated | Answer::Ping | Answer::Filtered => StatusCode::OK,
            Answer::NoSuchWebhook => StatusCode::NOT_FOUND,
            Answer::Unverified(_) => StatusCode::UNAUTHORIZED,
            Answer::Malformed(_) => StatusCode::BAD_REQUEST,
            Answer::OverRate { .. } | Answer::QueueFull => StatusCode::TOO_MANY_REQUESTS,
            Answer::Paused | Answer::NoSecret | Answer::NotStored => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    /// Set if the same delivery may be accepted later.
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Answer::OverRate { wait } => Some(*wait),
            Answer::QueueFull | Answer::Paused | Answer::NoSecret | Answer::NotStored => Some(TRY_AGAIN),
            _ => None,
        }
    }
}

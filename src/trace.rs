//! What log lines share. None may hold a message, a tool's arguments or output, or a provider's words.

use std::time::Duration;

use tracing::{Span, error_span};

use crate::domain::{SessionId, TurnId};

/// Heads each line that is logged within it, at any level.
pub fn turn(session: Option<&SessionId>, turn: Option<TurnId>) -> Span {
    if session.is_none() && turn.is_none() {
        return Span::none();
    }
    error_span!("turn", session = session.map(display), turn = turn.map(display))
}

pub fn ms(time: Duration) -> u64 {
    time.as_millis() as u64
}

//! Which of a log's events still stand.

use baton_api::commands::{Command, command_in};
use baton_api::{Envelope, Event};

/// Leaves out what `/undo`, `/retry` or a restore took back. What a command did stays done.
pub fn standing(log: Vec<Envelope>) -> Vec<Envelope> {
    let mut head = i64::MAX;
    // `/retry` answers a turn's messages again, so it takes none of them back.
    let mut messages_head = i64::MAX;
    let mut kept = Vec::new();
    for (place, envelope) in log.iter().enumerate().rev() {
        let seq = envelope.seq.unwrap_or(0);
        kept.push(match &envelope.event {
            Event::HeadMoved { head: to } => {
                if seq <= head {
                    head = to.unwrap_or(0);
                }
                if seq <= messages_head && last_command(&log[..place]) != Some(Command::Retry) {
                    messages_head = to.unwrap_or(0);
                }
                false
            }
            Event::Message { text, .. } => seq <= messages_head || command_in(text).is_some(),
            Event::CommandResult { .. } | Event::TurnEnded { .. } => true,
            _ => seq <= head,
        });
    }
    log.into_iter()
        .zip(kept.into_iter().rev())
        .filter_map(|(envelope, stands)| stands.then_some(envelope))
        .collect()
}

/// The command of the latest turn, if that was one.
fn last_command(log: &[Envelope]) -> Option<Command> {
    log.iter().rev().filter(|envelope| envelope.turn.is_some()).find_map(|envelope| {
        match &envelope.event {
            Event::Message { text, .. } => Some(command_in(text)),
            _ => None,
        }
    })?
}

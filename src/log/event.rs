//! What a person is shown of an entry. Every surface, in every process, goes by this.

use baton_api::{Envelope, Event};

use crate::domain::{Body, Entry, SessionId};

/// `None` for what is written for the model alone.
pub fn envelope_of(session: &SessionId, entry: Entry) -> Option<Envelope> {
    let pictures = entry.body.images().iter().map(|image| image.hash.clone()).collect();
    let event = match entry.body {
        Body::Shown { event } => event,
        Body::User(message) if message.repeated => return None,
        Body::User(message) => Event::Message {
            origin: entry.origin,
            text: message.own_words()?.to_owned(),
            speaker: message.speaker.unwrap_or(message.person.0),
            input: message.input,
        },
        Body::Assistant { answer, .. } if answer.calls.is_empty() => {
            Event::Reply { session: session.to_string(), text: answer.text }
        }
        Body::Assistant { answer, .. } if answer.text.trim().is_empty() => return None,
        Body::Assistant { answer, .. } => Event::Remark { text: answer.text },
        Body::ToolResult { call_id, name, ok, diff, text, .. } => {
            Event::ToolDone { id: call_id, name, ok, diff, output: text }
        }
        Body::Unfinished { why, .. } => Event::Failed { text: why },
        Body::Note { .. }
        | Body::Clock { .. }
        | Body::Summary { .. }
        | Body::Trimmed { .. }
        | Body::Reset => return None,
    };
    let turn = entry.turn.map(|turn| turn.0);
    Some(Envelope { event, seq: Some(entry.seq.0), turn, at: Some(entry.at.0), pictures })
}

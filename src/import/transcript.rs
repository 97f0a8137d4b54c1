//! Turns a session's rows into a log that holds each message once and gives the model the same context.
//!
//! To compact, Hermes retires every row, then writes a copy of the first few, a summary, and a
//! copy of the last few.

use super::content::Line;
use crate::domain::{Body, UserMessage};

/// `older` are the compacted rows, and `live` the active ones.
pub fn arrange(older: Vec<Line>, mut live: Vec<Line>) -> Vec<Line> {
    let mut log = without_copies(&older);
    let mut tail = live.split_off(live.iter().rposition(is_summary).map_or(0, |place| place + 1));
    let mut boundary = match live.pop() {
        Some(summary) => {
            let summary = quoting(summary, &live, |quoted, text| {
                format!("The conversation began:\n{quoted}\n\n{text}")
            });
            live.retain(|line| !is_summary(line));
            let copied = shared_start(&log, &live);
            log.extend(live.drain(copied..));
            Some(summary)
        }
        None => log.last().map(|last| Line { at: last.at, body: Body::Reset, images: Vec::new() }),
    };
    let (start, length) = longest_run(&log, &tail);
    if start + length == log.len() {
        for (copy, original) in tail.iter_mut().zip(log.drain(start..)) {
            copy.at = original.at;
        }
    } else if let Some(summary) = boundary.take_if(|line| is_summary(line)) {
        // Hermes dropped later rows from the context. Moving the copied ones past them would
        // reorder the history, so they stay in place and the summary quotes them.
        let answered = tail[..length].iter().rposition(|line| !matches!(line.body, Body::User(_)));
        let copies: Vec<_> = tail.drain(..answered.map_or(0, |place| place + 1)).collect();
        boundary = Some(quoting(summary, &copies, |quoted, text| format!("{text}\n\nIt went on:\n{quoted}")));
    }
    log.into_iter().chain(boundary).chain(tail).collect()
}

/// Earlier summaries go too, since the rows that they stood for are kept.
fn without_copies(older: &[Line]) -> Vec<Line> {
    let mut log: Vec<Line> = Vec::new();
    for (generation, rows) in older.split(is_summary).enumerate() {
        if generation > 0 {
            let repeats = |count: &usize| shared_start(&log, &log[log.len() - count..]) == *count;
            log.truncate(log.len() - (1..=log.len() / 2).rfind(repeats).unwrap_or(0));
        }
        log.extend_from_slice(&rows[longest_run(&log, rows).1..]);
    }
    log
}

/// A summary in Baton stands for all that came before, so it quotes the rows that Hermes kept there.
fn quoting(mut summary: Line, kept: &[Line], join: fn(&str, &str) -> String) -> Line {
    let quote = |line: &Line| match &line.body {
        Body::User(UserMessage { text, .. }) => format!("User: {text}"),
        Body::Assistant { answer, .. } => {
            answer.calls.iter().fold(format!("Assistant: {}", answer.text), |text, call| {
                format!("{text}\n(called {} with {})", call.name, call.arguments)
            })
        }
        Body::ToolResult { name, text, .. } => format!("Result of {name}: {text}"),
        Body::Summary { text, .. } => text.clone(),
        _ => String::new(),
    };
    if let (Body::Summary { text, .. }, false) = (&mut summary.body, kept.is_empty()) {
        let quoted: Vec<_> = kept.iter().map(quote).collect();
        *text = join(&quoted.join("\n"), text);
    }
    summary
}

/// The place and length of the longest run in `log` that `rows` starts with; the latest, if several.
fn longest_run(log: &[Line], rows: &[Line]) -> (usize, usize) {
    let runs = (0..log.len()).map(|start| (start, shared_start(&log[start..], rows)));
    runs.max_by_key(|(_, length)| *length).unwrap_or_default()
}

fn shared_start(a: &[Line], b: &[Line]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| is_copy(&a.body, &b.body)).count()
}

/// A copy may have had its tool output or arguments shortened.
fn is_copy(a: &Body, b: &Body) -> bool {
    match (a, b) {
        (Body::User(UserMessage { text: a, .. }), Body::User(UserMessage { text: b, .. })) => {
            a.trim() == b.trim()
        }
        (Body::ToolResult { call_id: a, .. }, Body::ToolResult { call_id: b, .. }) => a == b,
        (Body::Assistant { answer: a, .. }, Body::Assistant { answer: b, .. }) => {
            a.text.trim() == b.text.trim()
                && a.calls.iter().map(|call| &call.id).eq(b.calls.iter().map(|call| &call.id))
        }
        _ => false,
    }
}

fn is_summary(line: &Line) -> bool {
    matches!(line.body, Body::Summary { .. })
}

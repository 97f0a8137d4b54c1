//! The part of the log that the model is shown, and the messages that it becomes.

use std::collections::HashMap;
use std::ops::ControlFlow;

use anyhow::Result;

use crate::domain::{
    Answer, Body, Entry, Image, ImageRef, Message, Seq, SessionId, ToolCall, Trim, UserMessage,
    estimate_tokens,
};
use crate::store::{Db, Turn};
use crate::words;

/// What is kept of a tool's output once it is old.
pub const TRIMMED_OUTPUT_BYTES: usize = 400;

#[derive(Debug, Default)]
pub struct Context {
    pub summary: Option<String>,
    /// Oldest first, with every trim applied.
    pub entries: Vec<Entry>,
    /// The last summary or trim. Token counts and reasoning from before it no longer fit.
    edited_at: Option<Seq>,
}

impl Context {
    /// Reads back only as far as the last summary or reset, however long the log is.
    pub fn load(db: &Db, session: &SessionId) -> Result<Context> {
        let mut context = Context::default();
        let (mut trims, mut oldest_kept) = (Vec::new(), None);
        db.walk_back(session, |mut entry| {
            if oldest_kept.is_some_and(|oldest| entry.seq < oldest) {
                return ControlFlow::Break(());
            }
            match &entry.body {
                Body::Reset => return ControlFlow::Break(()),
                Body::Summary { text, keep_from } => {
                    context.edited_at.get_or_insert(entry.seq);
                    context.summary.get_or_insert_with(|| text.clone());
                    oldest_kept.get_or_insert(keep_from.unwrap_or(entry.seq));
                }
                Body::Trimmed { what, through } => {
                    context.edited_at.get_or_insert(entry.seq);
                    trims.push((*what, *through));
                }
                _ => {
                    let applying = trims.iter().filter(|(_, through)| entry.seq <= *through);
                    applying.for_each(|(what, _)| trim(&mut entry.body, *what));
                    context.entries.push(entry);
                }
            }
            ControlFlow::Continue(())
        })?;
        context.entries.reverse();
        context.entries = without_unanswered(context.entries);
        Ok(context)
    }

    pub fn images(&self) -> impl Iterator<Item = &ImageRef> {
        self.entries.iter().flat_map(|entry| entry.body.images())
    }

    pub fn estimate(&self) -> u64 {
        let entries = self.entries.iter().map(|entry| tokens_of(&entry.body));
        self.summary.as_deref().map_or(0, estimate_tokens) + entries.sum::<u64>()
    }

    /// The prompt's size in tokens: the provider's last count where it still holds, plus a guess
    /// at the rest. `overhead` is the system prompt and the tools.
    pub fn size(&self, overhead: u64) -> u64 {
        let mut counted = 0;
        for entry in &self.entries {
            let tokens = tokens_of(&entry.body);
            counted = match &entry.body {
                Body::Assistant { usage, .. } if Some(entry.seq) > self.edited_at => usage.input + tokens,
                _ => counted + tokens,
            };
        }
        counted.max(overhead + self.estimate())
    }

    /// `system` is the hash of the system prompt, and `images` holds the images' bytes by hash.
    pub fn messages(&self, system: &str, images: &HashMap<String, Vec<u8>>) -> Vec<Message> {
        let load = |wanted: &[ImageRef]| -> Vec<Image> {
            let load = |image: &ImageRef| {
                Some(Image { mime: image.mime.clone(), bytes: images.get(&image.hash)?.clone() })
            };
            wanted.iter().filter_map(load).collect()
        };
        let mut messages = Alternating::default();
        if let Some(summary) = &self.summary {
            messages.user(
                format!("[Summary of the conversation so far]\n{summary}\n[End of summary]"),
                Vec::new(),
            );
        }
        for entry in &self.entries {
            match &entry.body {
                Body::User(UserMessage { speaker, text, images, .. }) => {
                    messages.user(spoken(speaker, text), load(images))
                }
                Body::Note { text } => messages.user(format!("[Note from Baton]\n{text}"), Vec::new()),
                Body::Assistant { answer, system: written_under, .. } => {
                    // Some models sign their reasoning together with everything before it.
                    let intact = written_under == system && Some(entry.seq) > self.edited_at;
                    let reasoning = answer.reasoning.clone().filter(|_| intact);
                    messages.assistant(Answer {
                        reasoning,
                        text: answer.text.clone(),
                        calls: answer.calls.clone(),
                    });
                }
                Body::ToolResult { call_id, text, ok, images, .. } => {
                    messages.result(call_id, text, *ok, load(images))
                }
                Body::Unfinished { stopped, .. } => {
                    let what =
                        if *stopped { "The user stopped this turn" } else { "This turn was cut short" };
                    let text = format!("[{what}. I continue it only if asked to.]");
                    messages.assistant(Answer { text, ..Answer::default() });
                }
                Body::Summary { .. } | Body::Trimmed { .. } | Body::Reset | Body::Shown { .. } => {}
            }
        }
        messages.finish()
    }
}

pub fn spoken(speaker: &Option<String>, text: &str) -> String {
    speaker.as_ref().map_or_else(|| text.to_owned(), |speaker| format!("[{speaker}] {text}"))
}

pub fn tokens_of(body: &Body) -> u64 {
    let text = match body {
        Body::User(UserMessage { text, .. }) | Body::ToolResult { text, .. } | Body::Note { text } => {
            estimate_tokens(text)
        }
        Body::Assistant { answer, .. } => answer.estimate_tokens(),
        _ => 0,
    };
    text + Message::FRAMING_TOKENS + body.images().len() as u64 * Message::IMAGE_TOKENS
}

fn trim(body: &mut Body, what: Trim) {
    match (what, body) {
        (Trim::ToolOutput, Body::ToolResult { text, .. }) if is_worth_trimming(text) => {
            *text = words::head_and_tail(text, TRIMMED_OUTPUT_BYTES);
        }
        (
            Trim::Images,
            Body::User(UserMessage { text, images, .. }) | Body::ToolResult { text, images, .. },
        ) if !images.is_empty() => {
            text.push_str("\n[An image was here. It was left out to save space.]");
            images.clear();
        }
        (Trim::Reasoning, Body::Assistant { answer, .. }) => answer.reasoning = None,
        _ => {}
    }
}

pub fn is_worth_trimming(output: &str) -> bool {
    output.len() > 2 * TRIMMED_OUTPUT_BYTES
}

/// A message that failed before the model did anything is not sent again, since it may be the cause.
/// One that was stopped stays, because the next may refer to it.
fn without_unanswered(entries: Vec<Entry>) -> Vec<Entry> {
    let mut kept: Vec<Entry> = Vec::with_capacity(entries.len());
    for entry in entries {
        let unanswered = kept.last().is_none_or(|last| last.body.starts_turn());
        if matches!(entry.body, Body::Unfinished { stopped: false, .. }) && unanswered {
            kept.pop();
        } else {
            kept.push(entry);
        }
    }
    kept
}

/// Calls run in order, so after a stop only the first open one can have begun.
pub fn close_stopped_calls(db: &Db, turn: &Turn) -> Result<()> {
    let not_run = std::iter::repeat("Not run: the turn was stopped first.".into());
    close_calls(db, turn, std::iter::once(outcome_unknown("the turn was stopped")).chain(not_run))
}

/// A power cut may have lost the results of several.
pub fn close_crashed_calls(db: &Db, turn: &Turn) -> Result<()> {
    close_calls(db, turn, std::iter::repeat(outcome_unknown("Baton was restarted")))
}

fn outcome_unknown(why: &str) -> String {
    format!("Outcome unknown: {why}. The call may or may not have taken effect; check before repeating it.")
}

fn close_calls(db: &Db, turn: &Turn, results: impl Iterator<Item = String>) -> Result<()> {
    for (ToolCall { id: call_id, name, .. }, text) in open_calls(db, &turn.session)?.into_iter().zip(results)
    {
        db.append_to(
            turn,
            Body::ToolResult { call_id, name, text, ok: false, images: Vec::new(), diff: None },
        )?;
    }
    Ok(())
}

/// The calls at the end of the history that have no result.
fn open_calls(db: &Db, session: &SessionId) -> Result<Vec<ToolCall>> {
    let (mut answered, mut open) = (Vec::new(), Vec::new());
    db.walk_back(session, |entry| {
        match entry.body {
            Body::ToolResult { call_id, .. } => {
                answered.push(call_id);
                return ControlFlow::Continue(());
            }
            Body::Assistant { answer, .. } => open = answer.calls,
            _ => {}
        }
        ControlFlow::Break(())
    })?;
    open.retain(|call| !answered.contains(&call.id));
    Ok(open)
}

/// Builds messages in the strictest shape that any provider asks for.
#[derive(Default)]
struct Alternating {
    messages: Vec<Message>,
    awaited: Vec<String>,
}

impl Alternating {
    fn user(&mut self, text: String, images: Vec<Image>) {
        self.close_calls();
        match self.messages.last_mut() {
            Some(Message::User { text: earlier, images: shown }) => {
                *earlier = format!("{earlier}\n\n{text}");
                shown.extend(images);
            }
            _ => self.messages.push(Message::User { text, images }),
        }
    }

    fn assistant(&mut self, mut answer: Answer) {
        if answer.text.trim().is_empty() && answer.calls.is_empty() {
            return;
        }
        self.close_calls();
        if self.messages.is_empty() {
            self.messages.push(Message::user("[The start of the conversation is not shown.]"));
        }
        if let Some(Message::Assistant(earlier)) =
            self.messages.pop_if(|last| matches!(last, Message::Assistant(_)))
        {
            answer.text = format!("{}\n\n{}", earlier.text, answer.text);
            answer.reasoning = None;
        }
        self.awaited = answer.calls.iter().map(|call| call.id.clone()).collect();
        self.messages.push(Message::Assistant(answer));
    }

    fn result(&mut self, call_id: &str, text: &str, ok: bool, images: Vec<Image>) {
        if let Some(place) = self.awaited.iter().position(|id| id == call_id) {
            let (call_id, text) =
                (self.awaited.remove(place), if text.trim().is_empty() { "(no output)" } else { text });
            self.messages.push(Message::ToolResult { call_id, text: text.into(), ok, images });
        }
    }

    fn close_calls(&mut self) {
        while let Some(call_id) = self.awaited.first().cloned() {
            self.result(&call_id, "No result was recorded.", false, Vec::new());
        }
    }

    fn finish(mut self) -> Vec<Message> {
        self.close_calls();
        self.messages
    }
}

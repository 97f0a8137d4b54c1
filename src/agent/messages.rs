//! The messages that a context becomes.

use std::collections::HashMap;

use super::context::Context;
use crate::domain::{Answer, Body, Image, ImageRef, Message, Seq, UserMessage};

/// `system` is the hash of the system prompt, `news` holds what to say before some of the entries, and
/// `images` holds the images' bytes by hash.
pub fn of(
    context: &Context,
    system: &str,
    news: &HashMap<Seq, String>,
    images: &HashMap<String, Vec<u8>>,
) -> Vec<Message> {
    let load = |wanted: &[ImageRef]| -> Vec<Image> {
        let load = |image: &ImageRef| {
            Some(Image { mime: image.mime.clone(), bytes: images.get(&image.hash)?.clone() })
        };
        wanted.iter().filter_map(load).collect()
    };
    let mut messages = Alternating::default();
    if let Some(summary) = &context.summary {
        messages
            .user(format!("[Summary of the conversation so far]\n{summary}\n[End of summary]"), Vec::new());
    }
    for entry in &context.entries {
        if let Some(news) = news.get(&entry.seq) {
            messages.user(format!("[Note from Baton]\n{news}\n[End of note]"), Vec::new());
        }
        match &entry.body {
            Body::User(message) => messages.user(spoken(message), load(&message.images)),
            Body::Note { text } => messages.user(format!("[Note from Baton]\n{text}"), Vec::new()),
            Body::Assistant { answer, system: written_under, .. } => {
                // Some models sign their reasoning together with everything before it.
                let intact = written_under == system && context.is_unedited_since(entry.seq);
                let reasoning = if intact { answer.reasoning.clone() } else { None };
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
                let what = if *stopped { "The user stopped this turn" } else { "This turn was cut short" };
                let text = format!("[{what}. I continue it only if asked to.]");
                messages.assistant(Answer { text, ..Answer::default() });
            }
            Body::Clock { .. }
            | Body::Summary { .. }
            | Body::Trimmed { .. }
            | Body::Reset
            | Body::Shown { .. } => {}
        }
    }
    messages.finish()
}

pub fn spoken(UserMessage { stamp, speaker, text, .. }: &UserMessage) -> String {
    let stamp = stamp.as_ref().map(|stamp| format!("{stamp}\n"));
    let speaker = speaker.as_ref().map(|speaker| format!("[{speaker}] "));
    format!("{}{}{text}", stamp.unwrap_or_default(), speaker.unwrap_or_default())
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
            let call_id = self.awaited.remove(place);
            let text = if text.trim().is_empty() { "(no output)" } else { text };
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

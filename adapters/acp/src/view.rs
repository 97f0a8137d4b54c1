//! A session's events, as the editor's updates. Text that has been sent cannot be taken back.

use std::path::PathBuf;

use baton_api::commands::{self, Command};
use baton_api::{Button, ClientKind, Envelope, Event, FaultReport, SessionStatus};
use serde_json::{Value, json};

use crate::calls::Calls;

#[derive(Default)]
pub struct View {
    /// Not yet sent.
    pub updates: Vec<Value>,
    pub calls: Calls,
    /// Where the session's tools work.
    pub root: PathBuf,
    session: String,
    /// What the model has written in this step.
    draft: String,
    /// What the editor has of this step. After a `Discard` it is longer than `draft`, which may come to repeat it.
    shown: String,
    last: Block,
    /// Text has been sent since the last response, so it may have crossed a prompt on its way.
    pub has_unasked_text: bool,
    wait: Option<String>,
    title: Option<String>,
    usage: Option<Value>,
}

/// What the thread ends with.
#[derive(Clone, Copy, Default, PartialEq)]
enum Block {
    #[default]
    Other,
    User,
    Answer,
    Notice,
    /// A prompt, or text that crossed it.
    Unknown,
}

impl View {
    pub fn apply(&mut self, Envelope { event, seq, .. }: &Envelope) {
        let call_id = || format!("{}-{}", self.session, seq.unwrap_or(0));
        match event {
            Event::Message { origin, speaker, text, .. } => self.message(origin, speaker, text),
            Event::Delta { text } => {
                self.draft += if self.draft.is_empty() { text.trim_start() } else { text };
                self.stream();
            }
            Event::Reasoning { text } => self.push(chunk("agent_thought_chunk", text)),
            Event::Discard if self.last == Block::Answer => self.draft.clear(),
            Event::Discard => self.complete(""),
            Event::Remark { text } | Event::Reply { text, .. } => self.complete(text),
            Event::Tool { id, name, summary, detail, .. } if !self.calls.is_open(id) => {
                let update = self.calls.begin(call_id(), id, name, summary, detail.as_deref(), &self.root);
                self.end_step();
                self.push(update);
            }
            Event::ToolOutput { id, text } => self.updates.extend(self.calls.output(id, text)),
            Event::ToolDone { id, name, ok, diff, output } => {
                if !self.calls.is_open(id) {
                    let update = self.calls.begin(call_id(), id, name, "", None, &self.root);
                    self.push(update);
                }
                self.updates.extend(self.calls.end(id, *ok, diff.as_deref(), output, &self.root));
            }
            Event::Fault(report @ FaultReport { provider, model, .. }) => {
                self.say(&format!("⚠️ `{provider}/{model}`: {}", report.summary()), &[]);
            }
            Event::Waiting(wait) if self.wait.as_ref() != Some(&wait.text) => {
                self.say(&format!("⏳ {}", wait.text), &[]);
                self.wait = Some(wait.text.clone());
            }
            Event::Notice { text, buttons } => self.say(text, buttons),
            Event::CommandResult { text, .. } | Event::Verdict { text } | Event::Failed { text } => {
                self.say(text, &[])
            }
            Event::File { name, .. } => self.say(&format!("{name} is on the web page."), &[]),
            Event::TurnEnded { .. } => self.end_turn(),
            Event::Tool { .. }
            | Event::Waiting(_)
            | Event::TurnStarted
            | Event::HeadMoved { .. }
            | Event::Approval(_)
            | Event::ApprovalAnswered { .. } => {}
        }
    }

    /// Baton's own words, with the commands to type in place of buttons.
    pub fn say(&mut self, text: &str, buttons: &[Button]) {
        if self.draft != self.shown {
            self.take_back();
        }
        let choice = |button: &Button| format!("\n- {}: `{}`", button.label, button.command);
        let choices: String = buttons.iter().map(choice).collect();
        self.write(Block::Notice, format!("{text}\n{choices}").trim_end());
    }

    /// The editor has shown a prompt by itself.
    pub fn saw_prompt(&mut self) {
        self.last = if self.has_unasked_text { Block::Unknown } else { Block::User };
    }

    /// The editor has shown a prompt, and then that it was not sent.
    pub fn saw_withdrawal(&mut self) {
        self.last = Block::Notice;
    }

    pub fn push(&mut self, update: Value) {
        self.last = Block::Other;
        self.updates.push(update);
    }

    /// Events from now on are this session's.
    pub fn turn_to(&mut self, session: &str) {
        self.end_turn();
        self.session = session.into();
    }

    pub fn end_turn(&mut self) {
        self.end_step();
        self.updates.extend(self.calls.end_all());
    }

    /// Sends the title and the usage, if they have changed.
    pub fn show_status(&mut self, status: &SessionStatus) {
        let title = status.name.clone().or_else(|| status.title.clone());
        if title != self.title {
            self.updates.push(json!({"sessionUpdate": "session_info_update", "title": title}));
            self.title = title;
        }
        let cost = status.cost.map(|amount| json!({"amount": amount, "currency": "USD"}));
        let usage = (status.context_tokens.zip(status.context_window)).map(
            |(used, size)| json!({"sessionUpdate": "usage_update", "used": used, "size": size, "cost": cost}),
        );
        if usage != self.usage {
            self.updates.extend(usage.clone());
            self.usage = usage;
        }
    }

    pub fn show_commands(&mut self) {
        let describe = |spec: &commands::Spec| {
            let input = (!spec.argument.is_empty()).then(|| json!({"hint": spec.argument}));
            json!({"name": spec.name, "description": spec.about, "input": input})
        };
        let all: Value = commands::TABLE.iter().map(describe).collect();
        self.updates.push(json!({"sessionUpdate": "available_commands_update", "availableCommands": all}));
    }

    fn message(&mut self, origin: &str, speaker: &str, text: &str) {
        match commands::command_in(text) {
            // Its result says as much.
            Some(Command::Approve | Command::Deny) => {}
            _ if origin == ClientKind::Editor.label() => self.write(Block::User, text),
            _ => self.write(Block::User, &format!("[{origin} · {speaker}] {text}")),
        }
    }

    /// Sends what the editor lacks of the draft.
    fn stream(&mut self) {
        self.wait = None;
        if self.shown.starts_with(&self.draft) {
            return;
        }
        if !self.draft.starts_with(&self.shown) {
            self.take_back();
        }
        let rest = self.draft[self.shown.len()..].to_owned();
        if self.last == Block::Answer && !self.shown.is_empty() {
            self.updates.push(chunk("agent_message_chunk", &rest));
        } else {
            self.write(Block::Answer, &rest);
        }
        self.shown += &rest;
    }

    /// `text` is all that the model wrote in this step.
    fn complete(&mut self, text: &str) {
        self.draft = text.trim().into();
        if self.shown.trim_end() != self.draft {
            if !self.draft.starts_with(&self.shown) {
                self.take_back();
            }
            self.stream();
        }
        self.draft.clear();
        self.shown.clear();
    }

    fn end_step(&mut self) {
        let draft = self.draft.clone();
        self.complete(&draft);
        self.wait = None;
    }

    /// Says that what was shown of this step does not count.
    fn take_back(&mut self) {
        let shown = std::mem::take(&mut self.shown);
        if shown.is_empty() {
            return;
        }
        let fences = shown.lines().filter(|line| line.trim_start().starts_with("```")).count();
        if fences % 2 == 1 && self.last == Block::Answer {
            self.updates.push(chunk("agent_message_chunk", "\n```"));
        }
        self.write(Block::Notice, Event::CUT_SHORT);
    }

    /// Begins a paragraph. An editor joins the chunks of one speaker.
    fn write(&mut self, block: Block, text: &str) {
        let is_user = block == Block::User;
        let joins = match self.last {
            Block::Other => false,
            Block::Unknown => true,
            Block::User => is_user,
            Block::Answer | Block::Notice => !is_user,
        };
        let kind = if is_user { "user_message_chunk" } else { "agent_message_chunk" };
        self.updates.push(chunk(kind, &format!("{}{text}", if joins { "\n\n" } else { "" })));
        self.last = block;
        self.has_unasked_text = true;
    }
}

pub fn chunk(kind: &str, text: &str) -> Value {
    json!({"sessionUpdate": kind, "content": {"type": "text", "text": text}})
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `!` is a `Discard`, `=` begins the reply, `#` a notice, and anything else is a delta.
    fn shown(events: &[&str]) -> String {
        let mut view = View::default();
        for event in events {
            let event = match event.split_at(1) {
                ("!", _) => Event::Discard,
                ("=", text) => Event::Reply { session: String::new(), text: text.into() },
                ("#", text) => Event::notice(text),
                _ => Event::Delta { text: event.to_string() },
            };
            view.apply(&event.into());
        }
        let text: String =
            view.updates.iter().filter_map(|update| update["content"]["text"].as_str()).collect();
        text.replace(Event::CUT_SHORT, "↻").replace("\n\n", "|")
    }

    #[test]
    fn no_word_is_repeated_or_lost() {
        assert_eq!(shown(&["=whole"]), "whole");
        assert_eq!(shown(&["\n", "one ", "t", "=\none two"]), "one two");
        assert_eq!(shown(&["one ", "=one", "=two"]), "one |two");
        assert_eq!(shown(&["one t", "!", "one", " two", "=one two"]), "one two");
        assert_eq!(shown(&["one t", "!", "=one two"]), "one two");
        assert_eq!(shown(&["one ", "#note", "two", "=one two"]), "one |note|two");
    }

    #[test]
    fn what_does_not_stand_is_marked() {
        assert_eq!(shown(&["wrong", "!", "w", "e", "=well"]), "wrong|↻|well");
        assert_eq!(shown(&["one two", "!", "one", "=one"]), "one two|↻|one");
        assert_eq!(shown(&["one", "!", "#fault", "one", "=one two"]), "one|↻|fault|one two");
        assert_eq!(shown(&["one", "#fault", "!", "one", "=one two"]), "one|fault|↻|one two");
        assert_eq!(shown(&["```sh\nls", "!", "=no"]), "```sh\nls\n```|↻|no");
    }
}

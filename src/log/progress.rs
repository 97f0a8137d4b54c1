//! A running turn's events, folded into what there is to show at this moment.

use baton_api::{Event, Wait};

const STEPS_KEPT: usize = 6;

#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// A line for each of the latest tool calls.
    pub steps: Vec<String>,
    /// What the model wrote before those calls.
    pub remarks: String,
    /// What it is writing now.
    pub draft: String,
    pub waiting: Option<Wait>,
}

impl Progress {
    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Delta { text } => {
                self.waiting = None;
                self.draft.push_str(text);
            }
            Event::Reasoning { .. } => self.waiting = None,
            Event::Discard => self.draft.clear(),
            Event::Waiting(wait) => self.waiting = Some(wait.clone()),
            Event::Tool { name, summary, .. } => {
                let remark = std::mem::take(&mut self.draft);
                if !remark.trim().is_empty() {
                    self.remarks += &format!("{}\n\n", remark.trim());
                }
                self.steps.push(format!("{name} {summary}"));
                self.steps.drain(..self.steps.len().saturating_sub(STEPS_KEPT));
            }
            _ => {}
        }
    }

    pub fn is_blank(&self) -> bool {
        self.steps.is_empty() && self.draft.is_empty() && self.waiting.is_none()
    }

    /// The passing events that bring a newcomer up to date.
    pub fn catch_up(&self) -> Vec<Event> {
        let mut events = Vec::new();
        if !self.draft.is_empty() {
            events.extend([Event::Discard, Event::Delta { text: self.draft.clone() }]);
        }
        events.extend(self.waiting.clone().map(Event::Waiting));
        events
    }
}

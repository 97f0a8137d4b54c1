//! The part of the log that the model is shown.

use std::ops::ControlFlow;

use anyhow::Result;

use super::ageing;
use crate::domain::{Body, Entry, ImageRef, Seq, SessionId, Time, Trim, UserMessage, estimate_tokens};
use crate::store::Db;
use crate::words;

/// What is kept of a tool's output once it is old.
const TRIMMED_OUTPUT_BYTES: usize = 400;

#[derive(Debug, Default)]
pub struct Context {
    pub summary: Option<String>,
    /// Oldest first, with every trim applied.
    pub entries: Vec<Entry>,
    /// How many reports of scheduled jobs are too old to be among them.
    pub old_reports: usize,
    /// When the model was last told the time.
    pub time_told_at: Option<Time>,
    /// When something was last summarised or left out. Token counts and reasoning from before then no longer fit.
    edited_at: Option<Seq>,
}

impl Context {
    /// Reads back only as far as the last summary or reset, however long the log is.
    pub fn load(db: &Db, session: &SessionId) -> Result<Context> {
        let mut context = Context::default();
        let mut trims = Vec::new();
        let mut oldest_kept = None;
        let mut clock = None;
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
                // Of several in a row, the earlier ones went with requests that failed.
                Body::Clock { text } => {
                    context.time_told_at.get_or_insert(entry.at);
                    clock.get_or_insert_with(|| text.clone());
                }
                _ => {
                    let applying = trims.iter().filter(|(what, through)| match what {
                        Trim::OwnImages => entry.seq == *through,
                        _ => entry.seq <= *through,
                    });
                    applying.for_each(|(what, _)| trim(&mut entry.body, *what));
                    if let Body::User(UserMessage { stamp: Some(_), repeated: false, .. }) = entry.body {
                        context.time_told_at.get_or_insert(entry.at);
                    }
                    if let Body::User(UserMessage { text, .. })
                    | Body::ToolResult { text, .. }
                    | Body::Note { text } = &mut entry.body
                    {
                        text.extend(clock.take().map(|clock| format!("\n\n{clock}")));
                    }
                    context.entries.push(entry);
                }
            }
            ControlFlow::Continue(())
        })?;
        if let (Some(summary), Some(clock)) = (&mut context.summary, clock) {
            *summary += &format!("\n\n{clock}");
        }
        context.entries.reverse();
        context.entries = without_unanswered(context.entries);
        context.leave_out_the_old();
        Ok(context)
    }

    fn leave_out_the_old(&mut self) {
        let old = ageing::old_entries(&self.entries);
        self.edited_at = self.edited_at.max(old.since);
        old.images.iter().for_each(|place| trim(&mut self.entries[*place].body, Trim::Images));
        self.old_reports = old.reports.len();
        if let Some((last, earlier)) = old.reports.split_last() {
            let text =
                "Older reports of scheduled jobs are left out here. `search_sessions` finds them.".into();
            self.entries[*last].body = Body::Note { text };
            let earlier: Vec<Seq> = earlier.iter().map(|place| self.entries[*place].seq).collect();
            self.entries.retain(|entry| earlier.binary_search(&entry.seq).is_err());
        }
    }

    /// Whether all that comes before this entry is still as the model saw it then.
    pub fn is_unedited_since(&self, seq: Seq) -> bool {
        Some(seq) > self.edited_at
    }

    pub fn images(&self) -> impl Iterator<Item = &ImageRef> {
        self.entries.iter().flat_map(|entry| entry.body.images())
    }

    pub fn estimate(&self) -> u64 {
        let entries = self.entries.iter().map(|entry| entry.body.estimate_tokens());
        self.summary.as_deref().map_or(0, estimate_tokens) + entries.sum::<u64>()
    }

    /// The prompt's size in tokens: the provider's last count where it still holds, plus a guess
    /// at the rest. `overhead` is the system prompt and the tools.
    pub fn size(&self, overhead: u64) -> u64 {
        let mut counted = 0;
        for entry in &self.entries {
            let tokens = entry.body.estimate_tokens();
            counted = match &entry.body {
                Body::Assistant { usage, .. } if self.is_unedited_since(entry.seq) => usage.input + tokens,
                _ => counted + tokens,
            };
        }
        counted.max(overhead + self.estimate())
    }
}

fn trim(body: &mut Body, what: Trim) {
    match (what, body) {
        (Trim::ToolOutput, Body::ToolResult { text, .. }) if is_worth_trimming(text) => {
            *text = words::head_and_tail(text, TRIMMED_OUTPUT_BYTES);
        }
        (
            Trim::Images | Trim::OwnImages,
            Body::User(UserMessage { text, images, .. }) | Body::ToolResult { text, images, .. },
        ) if !images.is_empty() => {
            let why = if what == Trim::Images { "to save space" } else { "because the model refused it" };
            text.push_str(&format!("\n[An image was here. It was left out {why}.]"));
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
/// One that was stopped stays, because the next may refer to it. One that a cap held back is answered
/// together with its sender's next.
fn without_unanswered(entries: Vec<Entry>) -> Vec<Entry> {
    let mut kept: Vec<Entry> = Vec::with_capacity(entries.len());
    let mut sender = None;
    let mut held_at = None;
    for entry in entries {
        let unanswered = kept.last().is_none_or(|last| last.body.starts_turn());
        match &entry.body {
            Body::Unfinished { held: true, .. } => held_at = Some(kept.len()),
            Body::Unfinished { stopped: false, .. } if unanswered => {
                kept.pop();
                continue;
            }
            Body::User(UserMessage { person, steers: false, .. }) => {
                let is_same_sender = sender.replace(person.clone()).as_ref() == Some(person);
                if let (Some(place), true) = (held_at.take(), is_same_sender) {
                    kept.remove(place);
                }
            }
            _ => {}
        }
        kept.push(entry);
    }
    kept
}

//! A turn's words, gathered from its events for those who get one message instead of following the log.

use baton_api::{Button, Envelope, Event};

use crate::domain::Platform;
use crate::words;

const SHORT_REPLY_BYTES: usize = 4000;

#[derive(Clone, Debug, Default)]
pub struct TurnOutput {
    pub remarks: Vec<String>,
    pub reply: Option<String>,
    pub command_result: Option<String>,
    pub failure: Option<String>,
    pub verdict: Option<String>,
    pub notices: Vec<String>,
    pub buttons: Vec<Button>,
}

impl TurnOutput {
    pub fn of(events: impl Iterator<Item = Envelope>) -> TurnOutput {
        let mut output = TurnOutput::default();
        for Envelope { event, turn, .. } in events {
            match event {
                Event::Remark { text } => output.remarks.push(text),
                Event::Reply { text, .. } => output.reply = Some(text),
                // A command that was answered beside the turn is no part of it.
                Event::CommandResult { text, .. } if turn.is_some() => output.command_result = Some(text),
                Event::Failed { text } => output.failure = Some(text),
                Event::Verdict { text } => output.verdict = Some(text),
                Event::Notice { text, buttons } if !output.notices.contains(&text) => {
                    output.notices.push(text);
                    output.buttons.extend(buttons);
                }
                _ => {}
            }
        }
        // Models often say the same thing before a closing call and after it.
        output.remarks.dedup();
        output.remarks.retain(|remark| Some(remark.trim()) != output.reply.as_deref().map(str::trim));
        output
    }

    /// With the commands in Baton's own words as they are typed on `platform`.
    pub fn on(&self, platform: Platform) -> TurnOutput {
        let mut output = self.clone();
        let TurnOutput { command_result, failure, verdict, notices, .. } = &mut output;
        for text in [command_result, failure, verdict].into_iter().flatten().chain(notices) {
            *text = platform.with_prefix(text);
        }
        output
    }

    /// The end of [`TurnOutput::message`] that must be seen however long that is: a short reply after
    /// long remarks, and Baton's own words.
    pub fn footer(&self) -> Option<String> {
        let reply =
            self.reply.clone().filter(|reply| reply.len() <= SHORT_REPLY_BYTES && !self.remarks.is_empty());
        let footer = words::paragraphs(reply.into_iter().chain(self.own_words()));
        (!footer.is_empty()).then_some(footer)
    }

    fn own_words(&self) -> Vec<String> {
        let notices = (!self.notices.is_empty()).then(|| words::quoted(&self.notices.join("\n")));
        [self.failure.clone(), self.verdict.clone(), notices].into_iter().flatten().collect()
    }

    /// All of it in Markdown, with the notices beneath. `None` if the turn has nothing to say.
    pub fn message(&self) -> Option<String> {
        let ending = [&self.reply, &self.command_result, &self.failure, &self.verdict];
        if ending.iter().all(|text| text.is_none()) {
            return None;
        }
        let said = self.remarks.iter().chain(&self.reply).chain(&self.command_result);
        Some(words::paragraphs(said.chain(&self.own_words())))
    }
}

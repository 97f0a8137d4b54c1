//! Which of a channel's messages were sent together. Discord does not link a forward to its comment,
//! so this goes by sender and time.

use std::collections::HashMap;
use std::time::Duration;

use baton_api::commands::{self, Command, Line};
use baton_api::{Id, Input};

use crate::cursor::time_between;

/// By Discord's ids, which hold even if the messages are fetched hours later.
const MAX_APART: Duration = Duration::from_secs(3);
/// As many as the core joins to a comment.
const MAX_FORWARDS: usize = 100;

/// Each sender's latest messages that belong together. They are kept in memory only.
#[derive(Default)]
pub(crate) struct Chains(HashMap<Id, Chain>);

struct Chain {
    /// Discord's id for the last message.
    at: u64,
    last: Last,
}

enum Last {
    /// An input for the bot.
    Addressed { id: String, is_forward: bool, takes_forwards: bool },
    /// Forwards that were not for the bot. Their comment may be.
    Unclaimed(Vec<Input>),
}

impl Chain {
    fn reaches(&self, at: u64) -> bool {
        time_between(self.at, at).is_some_and(|time| time <= MAX_APART)
    }
}

impl Chains {
    /// Whether this is a forward that follows its sender's words to the bot, and so is for the bot too.
    pub fn claims(&self, at: u64, input: &Input) -> bool {
        let last = self.0.get(&input.origin.user).filter(|chain| chain.reaches(at)).map(|chain| &chain.last);
        is_forward(input) && matches!(last, Some(Last::Addressed { takes_forwards: true, .. }))
    }

    /// Adds an input for the bot to a batch, after the forwards that it is the comment on.
    pub fn add(&mut self, at: u64, mut input: Input, batch: &mut Vec<Input>) {
        let (is_forward, takes_forwards) = (is_forward(&input), takes_forwards(&input.text));
        match self.take(at, &input) {
            Some(Last::Addressed { id, is_forward: was_forward, .. }) if is_forward || was_forward => {
                input.continues = Some(id);
            }
            Some(Last::Unclaimed(forwards)) if takes_forwards => {
                for forward in forwards {
                    batch.retain(|overheard| overheard.id != forward.id);
                    let continues = input.continues.replace(forward.id.clone());
                    batch.push(Input { continues, thread: input.thread.clone(), ..forward });
                }
            }
            _ => end_message(&input.origin.user, batch),
        }
        let last = Last::Addressed { id: input.id.clone(), is_forward, takes_forwards };
        self.0.insert(input.origin.user.clone(), Chain { at, last });
        batch.push(input);
    }

    /// Notes a message that is not for the bot.
    pub fn pass_over(&mut self, at: u64, input: &Input, batch: &mut [Input]) {
        end_message(&input.origin.user, batch);
        let mut forwards = match self.take(at, input) {
            Some(Last::Unclaimed(forwards)) if forwards.len() < MAX_FORWARDS => forwards,
            _ => Vec::new(),
        };
        if is_forward(input) {
            forwards.push(input.clone());
            self.0.insert(input.origin.user.clone(), Chain { at, last: Last::Unclaimed(forwards) });
        }
    }

    /// What the sender wrote just before, if anything.
    fn take(&mut self, at: u64, input: &Input) -> Option<Last> {
        // Events can overtake each other, so another sender's chain may be newer than `at`.
        self.0.retain(|_, chain| chain.at > at || chain.reaches(at));
        self.0.remove(&input.origin.user).filter(|chain| chain.reaches(at)).map(|chain| chain.last)
    }
}

/// On Discord only a forward waits for more.
fn is_forward(input: &Input) -> bool {
    input.more_within.is_some()
}

fn takes_forwards(text: &str) -> bool {
    let Line::Command(spec, argument) = commands::parse(text) else { return true };
    match spec.command {
        Command::Ask => true,
        Command::Goal | Command::Subgoal => !argument.is_empty(),
        Command::Cron => matches!(argument.split_whitespace().next(), Some("add" | "create")),
        _ => false,
    }
}

/// A batch is stored at once, so a forward that still waited would be joined to whatever follows it.
fn end_message(sender: &Id, batch: &mut [Input]) {
    if let Some(last) = batch.iter_mut().rfind(|input| input.origin.user == *sender) {
        last.more_within = None;
    }
}

#[cfg(test)]
mod tests {
    use baton_api::{Chat, Origin};

    use super::*;

    const FORWARD: &str = "";

    /// Takes the second at which each was sent, its text and whether it addresses the bot. Gives each
    /// input of the batch as its second, `<` and what it continues, and `+` if it waits for more.
    fn batch(messages: &[(u64, &str, bool)]) -> String {
        let (mut chains, mut batch) = (Chains::default(), Vec::new());
        for &(second, text, is_addressed) in messages {
            let origin = Origin { chat: Chat::new(1), space: None, user: 2.into(), user_name: "kim".into() };
            let more_within = (text == FORWARD).then_some(Duration::from_secs(1));
            let input = Input { more_within, ..Input::text(origin, 3, second, text) };
            let at = (second * 1000) << 22;
            if is_addressed || chains.claims(at, &input) {
                chains.add(at, input, &mut batch);
            } else {
                chains.pass_over(at, &input, &mut batch);
            }
        }
        let shown = batch.iter().map(|input| {
            let link = input.continues.as_ref().map(|id| format!("<{id}")).unwrap_or_default();
            format!("{}{link}{}", input.id, if input.more_within.is_some() { "+" } else { "" })
        });
        shown.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn forwards_are_linked_to_a_comment_that_is_close_in_time_and_has_a_use_for_them() {
        let cases: [(&[_], _); 9] = [
            (&[(1, FORWARD, false), (2, FORWARD, false), (3, "why?", true)], "1+ 2<1+ 3<2"),
            (&[(1, "why?", true), (4, FORWARD, false), (7, FORWARD, false)], "1 4<1+ 7<4+"),
            (&[(1, FORWARD, false), (2, "/cron add a daily | b", true)], "1+ 2<1"),
            (&[(1, FORWARD, true), (60, "why?", true)], "1 60"),
            (&[(1, FORWARD, false), (5, "why?", true), (9, FORWARD, false)], "5"),
            (&[(1, FORWARD, false), (2, "/status", true), (3, FORWARD, false)], "2"),
            (&[(1, FORWARD, false), (2, "look, all", false), (3, "why?", true)], "3"),
            (&[(1, "why?", true), (2, "look, all", false), (3, FORWARD, false)], "1"),
            (&[(1, "why?", true), (2, "how?", true)], "1 2"),
        ];
        for (messages, expected) in cases {
            assert_eq!(batch(messages), expected, "{messages:?}");
        }
    }
}

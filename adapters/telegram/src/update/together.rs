//! Which messages were sent together. Telegram links neither a comment to its forwards nor the
//! pieces of a paste, so this goes by sender, time and kind.

use std::collections::HashMap;
use std::time::Duration;

use baton_api::commands::{Command, command_in};
use baton_api::markdown::utf16_len;
use baton_api::{Chat, Id, Input};
use serde_json::Value;

/// Telegram Desktop cuts a long paste at the best break after character 2,048.
const PASTE_PIECE_LENGTH: usize = 2000;
const PASTE_WAIT: Duration = Duration::from_millis(1500);
/// Nothing marks the end of an album, or of several forwards.
const NEXT_ITEM_WAIT: Duration = Duration::from_secs(1);
/// By Telegram's dates, which hold even if the messages are fetched hours later.
const MAX_SECONDS_APART: u64 = 3;
/// As many as the core joins.
const MAX_CHAIN: usize = 101;

/// Each sender's latest messages that belong together. They are kept from poll to poll, in memory only.
#[derive(Clone, Default)]
pub struct Chains(HashMap<(Chat, Id), Vec<Sent>>);

#[derive(Clone)]
struct Sent {
    input: Input,
    date: u64,
    is_forward: bool,
    album: Option<String>,
}

impl Sent {
    fn new(mut input: Input, message: &Value) -> Sent {
        let is_forward = message.get("forward_origin").is_some();
        let album = message["media_group_id"].as_str().map(str::to_owned);
        let length = utf16_len(message["text"].as_str().unwrap_or_default());
        if is_forward || album.is_some() {
            input.more_within = Some(NEXT_ITEM_WAIT);
        } else if length >= PASTE_PIECE_LENGTH {
            input.more_within = Some(PASTE_WAIT);
        }
        Sent { input, date: message["date"].as_u64().unwrap_or_default(), is_forward, album }
    }

    fn is_continued_by(&self, next: &Sent) -> bool {
        let is_another_album = self.album.is_some() && next.album.is_some() && self.album != next.album;
        let is_close = self.date.abs_diff(next.date) <= MAX_SECONDS_APART;
        is_close && (next.is_forward || (self.input.more_within.is_some() && !is_another_album))
    }

    /// Whether it makes the pieces before it the bot's business too.
    fn claims_earlier_pieces(&self) -> bool {
        let command = command_in(&self.input.text);
        !self.input.overheard
            && matches!(command, None | Some(Command::Ask | Command::Goal | Command::Subgoal))
    }
}

impl Chains {
    /// Adds a message's input to those of its poll, linked to the one that it continues.
    pub fn add(&mut self, input: Input, message: &Value, inputs: &mut Vec<Input>) {
        let mut next = Sent::new(input, message);
        let is_recent = |last: &Sent| last.date.abs_diff(next.date) <= MAX_SECONDS_APART;
        let sender = (next.input.origin.chat.clone(), next.input.origin.user.clone());
        let mut chain = self.0.remove(&sender).unwrap_or_default();
        self.0.retain(|_, chain| chain.last().is_some_and(is_recent));

        if chain.len() < MAX_CHAIN && chain.last().is_some_and(|last| last.is_continued_by(&next)) {
            next.input.continues = chain.last().map(|last| last.input.id.clone());
        } else {
            chain.clear();
        }
        let is_theirs =
            |other: &&mut Input| (&other.origin.chat, &other.origin.user) == (&sender.0, &sender.1);
        if let Some(previous) = inputs.iter_mut().rfind(is_theirs) {
            let is_continued =
                next.input.continues.as_ref() == Some(&previous.id) && previous.edited_at.is_none();
            previous.more_within = is_continued.then_some(NEXT_ITEM_WAIT);
        }
        if next.claims_earlier_pieces() {
            let unclaimed = chain.iter().rev().take_while(|sent| sent.input.overheard).count();
            let first = chain.len() - unclaimed;
            for Sent { input, .. } in &mut chain[first..] {
                inputs.retain(|other| (&other.origin, &other.id) != (&input.origin, &input.id));
                (input.overheard, input.more_within) = (false, Some(NEXT_ITEM_WAIT));
                inputs.push(input.clone());
            }
        }
        inputs.push(next.input.clone());
        chain.push(next);
        self.0.insert(sender, chain);
    }
}

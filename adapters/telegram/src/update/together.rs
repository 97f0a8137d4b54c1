//! Which messages were sent together. Telegram links neither a comment to its forwards nor the
//! pieces of a paste, so this goes by sender, time and kind.

use std::time::Duration;

use baton_api::Input;
use baton_api::markdown::utf16_len;
use serde_json::Value;

/// Telegram Desktop cuts a long paste at the best break after character 2,048.
const PASTE_PIECE_LENGTH: usize = 2000;
const PASTE_WAIT: Duration = Duration::from_millis(1500);
/// Nothing marks the end of an album, or of several forwards.
const NEXT_ITEM_WAIT: Duration = Duration::from_secs(1);
/// By Telegram's dates, which hold even if the messages are fetched hours later.
const MAX_SECONDS_APART: u64 = 3;

#[derive(Clone)]
pub struct Sent {
    pub input: Input,
    date: u64,
    is_forward: bool,
    album: Option<String>,
}

impl Sent {
    pub fn new(mut input: Input, message: &Value) -> Sent {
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

    /// An edit or a press, which is no piece of anything.
    pub fn alone(input: Input) -> Sent {
        Sent { input, date: 0, is_forward: false, album: None }
    }

    fn is_piece(&self) -> bool {
        self.date > 0
    }

    fn has_sender_of(&self, other: &Sent) -> bool {
        let (one, other) = (&self.input.origin, &other.input.origin);
        (&one.chat, &one.user) == (&other.chat, &other.user)
    }

    fn is_continued_by(&self, next: &Sent) -> bool {
        let is_another_album = self.album.is_some() && next.album.is_some() && self.album != next.album;
        let is_close = self.date.abs_diff(next.date) <= MAX_SECONDS_APART;
        is_close && (next.is_forward || (self.input.more_within.is_some() && !is_another_album))
    }
}

/// Links each message to the one that it continues. What is sent together addresses the bot as a whole.
pub fn link(messages: &mut [Sent]) {
    let mut links = Vec::new();
    for later in 0..messages.len() {
        let [before @ .., next] = &mut messages[..=later] else { continue };
        let is_previous = |other: &Sent| next.is_piece() && other.is_piece() && other.has_sender_of(next);
        let Some(earlier) = before.iter().rposition(is_previous) else { continue };
        let previous = &mut before[earlier];
        if previous.is_continued_by(next) {
            previous.input.more_within.get_or_insert(NEXT_ITEM_WAIT);
            next.input.continues = Some(previous.input.id.clone());
            next.input.overheard &= previous.input.overheard;
            links.push((earlier, later));
        } else {
            previous.input.more_within = None;
        }
    }
    for (earlier, later) in links.into_iter().rev() {
        messages[earlier].input.overheard &= messages[later].input.overheard;
    }
}

/// Those that a later message may yet continue: each sender's last, if it is recent.
pub fn open_ends(mut messages: Vec<Sent>) -> Vec<Sent> {
    let newest = messages.iter().map(|sent| sent.date).max().unwrap_or_default();
    messages.retain(|sent| sent.is_piece() && newest - sent.date <= MAX_SECONDS_APART);
    let mut ends: Vec<Sent> = Vec::new();
    for sent in messages {
        ends.retain(|end| !end.has_sender_of(&sent));
        ends.push(sent);
    }
    ends
}

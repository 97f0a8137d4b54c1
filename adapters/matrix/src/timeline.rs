//! Reads one room's new events, with those that a sync left out.

use baton_api::Input;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::api::{self, Failure};
use crate::bot::Bot;
use crate::event::{self, ENCRYPTION, Event, MEMBER, MESSAGE, REACTION};
use crate::inbound::Scene;
use crate::room::{Room, SETTINGS};

const PAGE: &str = "200";
/// How far back an invitation is looked for.
const MAX_EVENTS_BEFORE_JOIN: usize = 2000;
/// By the events' own times, which hold even if they are read hours later.
const TOGETHER_WITHIN_MS: u64 = 3000;

pub enum Source {
    Sync(Vec<Event>),
    History(Start),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    /// A sync's token.
    After(String),
    Invitation,
}

#[derive(Default)]
pub struct News {
    pub room: String,
    pub inputs: Vec<Input>,
    /// When the last of them was sent.
    pub last_time: u64,
    pub upgraded_from: Option<String>,
    /// Who turned encryption on, or invited the bot after that.
    pub encrypted_by: Option<String>,
    /// The last person has left.
    pub is_deserted: bool,
}

/// The kinds of event that are asked for.
pub fn kinds() -> Vec<&'static str> {
    [MESSAGE, REACTION, MEMBER].into_iter().chain(SETTINGS).collect()
}

/// `known` is the room's state from the last call, and `until` is the token that history is read up to.
pub async fn read(
    bot: &Bot,
    id: &str,
    known: Option<Room>,
    source: Source,
    until: &str,
) -> Result<(Room, News), Failure> {
    let is_new = matches!(source, Source::History(Start::Invitation));
    let (known, events) = match source {
        Source::Sync(events) => (known, events),
        Source::History(start) => (None, history(bot, id, &start, until).await?),
    };
    let mut room = match known {
        Some(room) => room,
        None => Room::of(&bot.api.get::<Vec<Event>>(&["rooms", id, "state"]).await?),
    };
    // A message is direct or not by the state at its own time.
    events.iter().rev().for_each(|event| room.undo(event));
    let mut news = News { room: id.into(), ..News::default() };
    for (at, event) in events.iter().enumerate() {
        let was_encrypted = room.is_encrypted();
        room.apply(event);
        if room.is_encrypted() {
            if (is_new && at == 0) || (event.kind == ENCRYPTION && !was_encrypted) {
                news.encrypted_by = Some(event.sender.clone()).filter(|person| *person != bot.me);
            }
        } else if let Some(mut input) = (Scene { bot, id, room: &room }).input(event).await? {
            input.more_within.take_if(|_| has_pause_after(event, &events[at + 1..]));
            news.inputs.push(input);
            news.last_time = event.time;
        }
    }
    let has_left = |event: &Event| event.kind == MEMBER && event.content["membership"] == "leave";
    news.is_deserted = events.iter().any(has_left) && room.others(&bot.me).next().is_none();
    // Both rooms have to agree, or a room could claim another's session.
    if let Some(old) = room.predecessor().filter(|old| is_new && old.starts_with('!'))
        && Room::fetch(&bot.api, old).await?.is_some_and(|old| old.successor() == Some(id))
    {
        news.upgraded_from = Some(old.into());
    }
    Ok((room, news))
}

fn has_pause_after(event: &Event, later: &[Event]) -> bool {
    let next = later.iter().find(|next| next.sender == event.sender);
    next.is_some_and(|next| next.time.saturating_sub(event.time) > TOGETHER_WITHIN_MS)
}

/// Oldest first. It pages backwards, since only that fetches from other servers what came before a join.
async fn history(bot: &Bot, room: &str, start: &Start, until: &str) -> Result<Vec<Event>, Failure> {
    #[derive(Deserialize)]
    struct Page {
        #[serde(deserialize_with = "event::readable")]
        chunk: Vec<Event>,
        end: Option<String>,
    }
    let filter = json!({"types": kinds()}).to_string();
    let to = if let Start::After(token) = start { Some(token) } else { None };
    let (mut events, mut from) = (Vec::new(), until.to_owned());
    loop {
        let request = (bot.api.client(Method::GET, &["rooms", room, "messages"]))
            .query(&[("dir", "b"), ("from", &from), ("limit", PAGE), ("filter", &filter)])
            .query(&[("to", to)]);
        let page: Page = api::json(request).await?;
        events.extend(page.chunk);
        let is_enough = to.is_none() && reaches_invitation(&events, &bot.me);
        match page.end {
            Some(end) if end != from && !is_enough => from = end,
            _ => break,
        }
    }
    if to.is_none() {
        events.truncate(count_since_invitation(&events, &bot.me));
    }
    events.reverse();
    Ok(events)
}

/// Where the bot's latest join is in `events`, which are newest first, and the invitation that led to it.
fn arrival(events: &[Event], me: &str) -> Option<(usize, Option<usize>)> {
    let join = events.iter().position(|event| event.new_membership(me) == Some("join"))?;
    let before = events
        .iter()
        .enumerate()
        .skip(join + 1)
        .find_map(|(at, event)| Some((at, event.new_membership(me)?)));
    Some((join, before.filter(|(_, membership)| *membership == "invite").map(|(at, _)| at)))
}

fn reaches_invitation(events: &[Event], me: &str) -> bool {
    arrival(events, me).is_some_and(|(join, invitation)| {
        invitation.is_some() || events.len() - join > MAX_EVENTS_BEFORE_JOIN
    })
}

/// With the invitation itself. Without one, it counts from the join.
fn count_since_invitation(events: &[Event], me: &str) -> usize {
    arrival(events, me).map_or(0, |(join, invitation)| invitation.unwrap_or(join) + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn history_counts_from_the_invitation_that_led_to_the_join() {
        let event = |word: &str| match word.split_once('>') {
            Some((old, new)) => Event {
                kind: MEMBER.into(),
                state_key: Some("@bot".into()),
                content: json!({"membership": new}),
                unsigned: json!({"prev_content": {"membership": old}}),
                ..Event::default()
            },
            None => Event::default(),
        };
        for (newest_first, expected) in [
            ("new invite>join new >invite old", 4),
            ("join>join new invite>join >invite old", 4),
            ("new leave>join old join>leave invite>join >invite", 2),
            ("new invite>join old", 2),
            ("old old", 0),
        ] {
            let events: Vec<_> = newest_first.split(' ').map(event).collect();
            assert_eq!(count_since_invitation(&events, "@bot"), expected, "{newest_first}");
        }
    }
}

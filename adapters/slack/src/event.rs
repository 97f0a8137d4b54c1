//! What an envelope brings.

use baton_api::commands::with_slash;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::message::Message;
use crate::text;
use crate::ts::Ts;

#[derive(Clone, Debug)]
pub enum Event {
    Message(Message),
    Edit(Message),
    Action(Action),
}

/// A slash command or a button press. Neither is in any history.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Action {
    pub id: String,
    pub channel: String,
    pub thread: Option<Ts>,
    pub user: String,
    pub text: String,
    pub at: Ts,
}

impl Event {
    /// With its channel. `None` for what Baton has no use for.
    pub fn read(kind: &str, payload: &Value, now: Ts) -> Option<(String, Event)> {
        let action = match kind {
            "events_api" => {
                return Some((string(&payload["event"]["channel"])?, message(&payload["event"])?));
            }
            "slash_commands" => command(payload, now)?,
            "interactive" => press(payload, now)?,
            _ => return None,
        };
        Some((action.channel.clone(), Event::Action(action)))
    }

    pub fn time(&self) -> Ts {
        match self {
            Event::Message(message) => message.ts,
            Event::Edit(message) => {
                message.edited.as_ref().map_or(message.ts, |edit| edit.ts.max(message.ts))
            }
            Event::Action(action) => action.at,
        }
    }
}

fn string(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

fn message(event: &Value) -> Option<Event> {
    match (event["type"].as_str()?, event["subtype"].as_str()) {
        ("message", Some("message_changed")) => {
            // A link's preview and a new reply change a message too.
            let is_edit = event["message"]["text"] != event["previous_message"]["text"];
            Message::read(&event["message"]).filter(|it| is_edit && it.edited.is_some()).map(Event::Edit)
        }
        ("app_mention", _) if !event["edited"].is_null() => None,
        ("message" | "app_mention", _) => Message::read(event).map(Event::Message),
        _ => None,
    }
}

fn command(payload: &Value, at: Ts) -> Option<Action> {
    let words = text::readable(payload["text"].as_str().unwrap_or_default().trim(), &text::Names::new());
    let line = if words.is_empty() { "help" } else { &words };
    Some(Action {
        id: format!("command:{}", payload["trigger_id"].as_str()?),
        channel: string(&payload["channel_id"])?,
        thread: None,
        user: string(&payload["user_id"])?,
        text: with_slash(line).or_else(|| with_slash(&format!("/{line}"))).unwrap_or(words),
        at,
    })
}

fn press(payload: &Value, at: Ts) -> Option<Action> {
    let (button, user) = (&payload["actions"][0], string(&payload["user"]["id"])?);
    Some(Action {
        id: format!("press:{user}:{}", button["action_ts"].as_str()?),
        channel: string(&payload["channel"]["id"])?,
        thread: Message::read(&payload["message"]).and_then(|message| message.thread()),
        text: string(&button["value"])?,
        user,
        at,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_change_of_the_text_is_an_edit() {
        let change_to = |text: &str| {
            let now = json!({ "ts": "1.000001", "text": text, "edited": { "ts": "2.000000" }, "attachments": [{}] });
            let before = json!({ "text": "old" });
            message(
                &json!({ "type": "message", "subtype": "message_changed", "message": now, "previous_message": before }),
            )
        };
        assert!(matches!(change_to("new"), Some(Event::Edit(_))));
        assert!(change_to("old").is_none());
    }

    #[test]
    fn a_press_is_in_the_chat_of_its_message_even_if_a_thread_began_there() {
        let thread_of = |ts: &str| {
            let payload = json!({
                "user": { "id": "U1" },
                "channel": { "id": "C1" },
                "message": { "ts": ts, "thread_ts": "1.000000" },
                "actions": [{ "action_ts": "3.000000", "value": "/stop" }],
            });
            press(&payload, Ts(0)).unwrap().thread
        };
        assert_eq!([thread_of("1.000000"), thread_of("2.000000")], [None, Ts::parse("1.000000")]);
    }
}

//! The fake's rules for responding to slash commands, autocomplete and button presses.

use std::time::Duration;

use serde_json::{Value, json};

use super::api::{Refused, UNKNOWN_MESSAGE, length, require};
use super::state::{Response, State};
use super::{BOT, flag, list, text};

impl State {
    pub fn call_back(&mut self, token: &str, body: &Value) -> Result<Value, Refused> {
        const UNKNOWN: Refused = Refused(404, 10062, "Unknown interaction");
        let interaction = self.interactions.get(token).ok_or(UNKNOWN)?;
        if interaction.response.is_some() {
            return Err(Refused(400, 40060, "Interaction has already been acknowledged."));
        }
        if interaction.made.elapsed() > Duration::from_secs(3) {
            return Err(UNKNOWN);
        }
        let (person, channel, data) = (interaction.user, interaction.channel, &body["data"]);
        let response = match (interaction.kind, body["type"].as_u64()) {
            (2 | 3, Some(4)) => self.show(person, channel, data)?.map_or(Response::Done, Response::Shown),
            (2 | 3, Some(5)) => {
                Response::Thinking(self.post(BOT, channel, json!({ "type": 20, "flags": flag::LOADING })))
            }
            (3, Some(6)) => Response::Done,
            (4, Some(8)) => {
                let choices = list(&data["choices"]);
                let fits = |choice: &Value| {
                    ["name", "value"].iter().all(|key| (1..=100).contains(&length(&choice[key])))
                };
                require(
                    choices.len() <= 25 && choices.iter().all(fits),
                    "at most 25 choices of 1 to 100 characters",
                )?;
                Response::Choices(choices.iter().map(|choice| text(&choice["value"]).into()).collect())
            }
            _ => return Err(Refused(400, 50035, "that response does not fit the interaction")),
        };
        self.interactions.get_mut(token).unwrap().response = Some(response);
        Ok(Value::Null)
    }

    /// Gives the message's id, unless only `person` sees it.
    fn show(&mut self, person: i64, channel: i64, data: &Value) -> Result<Option<i64>, Refused> {
        self.check(data)?;
        if data["flags"].as_u64().unwrap_or(0) & flag::EPHEMERAL == 0 {
            return Ok(Some(self.post(BOT, channel, json!({ "content": data["content"] }))));
        }
        self.whispers.push((person, text(&data["content"]).into()));
        Ok(None)
    }

    pub fn follow_up(
        &mut self,
        method: &str,
        token: &str,
        path: &[&str],
        body: &Value,
    ) -> Result<Value, Refused> {
        let acknowledged = self.interactions.get(token).filter(|interaction| interaction.response.is_some());
        let interaction = acknowledged.ok_or(Refused(404, 10015, "Unknown Webhook"))?;
        match (method, path, &interaction.response) {
            ("PATCH", ["messages", "@original"], &Some(Response::Thinking(id) | Response::Shown(id))) => {
                let edited = self.edit(id, body)?;
                self.interactions.get_mut(token).unwrap().response = Some(Response::Shown(id));
                Ok(edited)
            }
            ("GET", ["messages", "@original"], Some(Response::Thinking(id) | Response::Shown(id))) => {
                self.messages.get(id).cloned().ok_or(UNKNOWN_MESSAGE)
            }
            ("POST", [], _) => self.show(interaction.user, interaction.channel, body).map(|_| json!({})),
            _ => Err(UNKNOWN_MESSAGE),
        }
    }
}

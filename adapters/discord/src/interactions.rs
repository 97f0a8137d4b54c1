//! Meets slash commands, autocomplete and button presses within Discord's three seconds.

use std::sync::Arc;
use std::time::Duration;

use baton_api::{Input, Origin};
use serenity::builder::{
    CreateAllowedMentions, CreateAutocompleteResponse, CreateInteractionResponse as Response,
    CreateInteractionResponseMessage,
};
use serenity::http::{LightMethod, Route};
use serenity::model::prelude::{
    ChannelId, CommandDataOptionValue, CommandInteraction, ComponentInteraction, Interaction, InteractionId,
};
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;

use crate::bot::Bot;
use crate::inbound::{is_pairing, origin};
use crate::outbound::shorten;
use crate::pending::Thinking;
use crate::rest::{Rest, code, id_of, patiently, with_json};
use crate::router::Arrival;

/// An input is stored before it is acknowledged, unless that takes longer than this.
const STORE_WAIT: Duration = Duration::from_secs(1);
const DEADLINE: Duration = Duration::from_secs(3);
const CHOICES: usize = 25;
const CHOICE_LENGTH: usize = 100;
const PRIVATE: &str =
    "This bot is private. If you have a code from its owner, send it `/pair CODE` in a direct chat.";

/// A slash command or a press, on its way to the inbox.
pub(crate) struct Order {
    pub id: InteractionId,
    pub channel: ChannelId,
    pub input: Input,
    pub stored: watch::Sender<bool>,
}

pub(crate) struct Desk {
    bot: Arc<Bot>,
    thinking: Arc<Thinking>,
}

impl Desk {
    pub fn new(bot: Arc<Bot>, thinking: Arc<Thinking>) -> Desk {
        Desk { bot, thinking }
    }

    /// Never waits: each response is a task of its own.
    pub fn receive(&self, interaction: Interaction, queue: &mpsc::UnboundedSender<Arrival>) {
        let callback =
            Callback { rest: self.bot.rest.clone(), id: interaction.id(), token: interaction.token().into() };
        let order = match interaction {
            Interaction::Command(command) => self.command(&command, callback),
            Interaction::Component(press) => self.press(&press, callback),
            Interaction::Autocomplete(typing) => return self.complete(&typing, callback),
            _ => None,
        };
        if let Some(order) = order {
            drop(queue.send(Arrival::Order(Box::new(order))));
        }
    }

    fn command(&self, command: &CommandInteraction, callback: Callback) -> Option<Order> {
        let (name, argument) = (&command.data.name, argument(command));
        let text = format!("/{name} {argument}").trim_end().to_owned();
        let order = self.admit(command.channel_id, origin_of(command), text, &callback)?;
        let mut stored = order.stored.subscribe();
        let pending = self.thinking.begin(command, argument);
        tokio::spawn(async move {
            drop(timeout(STORE_WAIT, async { tokio::join!(pending.save(), is_stored(&mut stored)) }).await);
            callback.respond(Response::Defer(CreateInteractionResponseMessage::new())).await;
            pending.see_through(is_stored(&mut stored)).await;
        });
        Some(order)
    }

    fn press(&self, press: &ComponentInteraction, callback: Callback) -> Option<Order> {
        let origin = origin(press.channel_id, press.guild_id.map(i64::from), &press.user);
        let order = self.admit(press.channel_id, origin, press.data.custom_id.clone(), &callback)?;
        let mut stored = order.stored.subscribe();
        tokio::spawn(async move {
            drop(timeout(STORE_WAIT, is_stored(&mut stored)).await);
            callback.respond(Response::Acknowledge).await;
        });
        Some(order)
    }

    fn complete(&self, typing: &CommandInteraction, callback: Callback) {
        let choices = self.bot.host.complete(&origin_of(typing), &typing.data.name, argument(typing));
        let offered = (choices.into_iter())
            .filter(|choice| (1..=CHOICE_LENGTH).contains(&choice.value.encode_utf16().count()))
            .take(CHOICES)
            .fold(CreateAutocompleteResponse::new(), |offered, choice| {
                let label = if choice.label.trim().is_empty() { &choice.value } else { &choice.label };
                offered.add_string_choice(shorten(label, CHOICE_LENGTH), &choice.value)
            });
        tokio::spawn(callback.respond(Response::Autocomplete(offered)));
    }

    /// A stranger is refused in a message that nobody else sees.
    fn admit(&self, channel: ChannelId, origin: Origin, text: String, callback: &Callback) -> Option<Order> {
        let input = Input::text(origin, id_of(self.bot.id), callback.id, text);
        if !self.bot.host.admits(&input.origin) && !is_pairing(&input) {
            tokio::spawn(callback.clone().respond(Response::Message(whisper(PRIVATE))));
            return None;
        }
        Some(Order { id: callback.id, channel, input, stored: watch::Sender::new(false) })
    }
}

#[derive(Clone)]
struct Callback {
    rest: Rest,
    id: InteractionId,
    token: String,
}

impl Callback {
    async fn respond(self, response: Response) {
        let route = Route::InteractionResponse { interaction_id: self.id, token: &self.token };
        let call = || self.rest.perform(with_json(LightMethod::Post, route, &response));
        match timeout(DEADLINE, patiently("respond to an interaction", call)).await {
            Ok(Ok(())) => {}
            Ok(Err(failure)) if failure.code == code::ALREADY_ACKNOWLEDGED => {}
            Ok(Err(failure)) => tracing::warn!("could not respond to an interaction: {}", failure.error),
            Err(_) => tracing::warn!("could not respond to an interaction in time"),
        }
    }
}

pub(crate) fn whisper(text: &str) -> CreateInteractionResponseMessage {
    CreateInteractionResponseMessage::new()
        .content(text)
        .ephemeral(true)
        .allowed_mentions(CreateAllowedMentions::new())
}

/// False if the adapter stopped first.
async fn is_stored(stored: &mut watch::Receiver<bool>) -> bool {
    stored.wait_for(|&stored| stored).await.is_ok()
}

fn origin_of(command: &CommandInteraction) -> Origin {
    origin(command.channel_id, command.guild_id.map(i64::from), &command.user)
}

fn argument(command: &CommandInteraction) -> &str {
    match command.data.options.first().map(|option| &option.value) {
        Some(CommandDataOptionValue::String(value) | CommandDataOptionValue::Autocomplete { value, .. }) => {
            value
        }
        _ => "",
    }
}

//! Meets slash commands, autocomplete and button presses within Discord's three seconds.

use std::sync::Arc;
use std::time::Duration;

use baton_api::{Id, Input, Origin};
use serenity::builder::{
    CreateAllowedMentions, CreateAutocompleteResponse, CreateInteractionResponse as Response,
    CreateInteractionResponseMessage,
};
use serenity::model::prelude::{ChannelId, InteractionId, InteractionType, MessageId};
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;

use crate::bot::Bot;
use crate::failure::{code, patiently};
use crate::inbound::{is_pairing, origin};
use crate::model::Interaction;
use crate::outbound::shorten;
use crate::pending::Thinking;
use crate::request::Request;
use crate::rest::{Rest, id_of, snowflake};
use crate::router::Arrival;

/// An input is stored before it is acknowledged, unless that takes longer than this.
const STORE_WAIT: Duration = Duration::from_secs(1);
const DEADLINE: Duration = Duration::from_secs(3);
const CHOICES: usize = 25;
const CHOICE_LENGTH: usize = 100;
const PRIVATE: &str =
    "This bot is private. If you have a code from its owner, send it `/pair CODE` in a direct chat.";

/// Starts the id of an input that is no message, and so can take neither a reply nor a reaction.
const INPUT_PREFIX: &str = "i";

pub(crate) fn message_id(input: &str) -> Option<MessageId> {
    snowflake(&Id::from(input)).ok()
}

/// Discord's id for an input of either kind.
pub(crate) fn snowflake_of_input(input: &str) -> Option<u64> {
    input.trim_start_matches(INPUT_PREFIX).parse().ok()
}

/// A slash command or a press, on its way to the inbox.
pub(crate) struct Action {
    pub id: InteractionId,
    pub channel: ChannelId,
    pub input: Input,
    pub stored: watch::Sender<bool>,
}

pub(crate) struct Responder {
    bot: Arc<Bot>,
    thinking: Arc<Thinking>,
}

impl Responder {
    pub fn new(bot: Arc<Bot>, thinking: Arc<Thinking>) -> Responder {
        Responder { bot, thinking }
    }

    /// Never waits: each response is a task of its own.
    pub fn receive(&self, interaction: Interaction, queue: &mpsc::UnboundedSender<Arrival>) {
        let (Some(channel), Some(user)) = (interaction.channel_id(), interaction.user()) else {
            return tracing::warn!(id = %interaction.id, "skipped an interaction with no channel or no user");
        };
        if let Some(described) = &interaction.channel {
            self.bot.remember_channel(described, interaction.guild_id);
        }
        let origin = origin(channel, interaction.guild_id.map(i64::from), user);
        let callback =
            Callback { rest: self.bot.rest.clone(), id: interaction.id, token: interaction.token.clone() };
        let action = match interaction.kind {
            InteractionType::Command => self.command(&interaction, channel, origin, callback),
            InteractionType::Component => self.press(&interaction, channel, origin, callback),
            InteractionType::Autocomplete => return self.complete(&interaction, &origin, callback),
            _ => None,
        };
        if let Some(action) = action {
            drop(queue.send(Arrival::Action(Box::new(action))));
        }
    }

    fn command(
        &self,
        command: &Interaction,
        channel: ChannelId,
        origin: Origin,
        callback: Callback,
    ) -> Option<Action> {
        let text = format!("/{} {}", command.data.name, command.argument()).trim_end().to_owned();
        let action = self.admit(channel, origin, text, &callback)?;
        let mut stored = action.stored.subscribe();
        let pending = self.thinking.begin(self.bot.application, command, &action.input);
        tokio::spawn(async move {
            drop(timeout(STORE_WAIT, async { tokio::join!(pending.save(), is_stored(&mut stored)) }).await);
            callback.respond(Response::Defer(CreateInteractionResponseMessage::new())).await;
            pending.see_through().await;
        });
        Some(action)
    }

    fn press(
        &self,
        press: &Interaction,
        channel: ChannelId,
        origin: Origin,
        callback: Callback,
    ) -> Option<Action> {
        let action = self.admit(channel, origin, press.data.custom_id.clone(), &callback)?;
        let mut stored = action.stored.subscribe();
        tokio::spawn(async move {
            drop(timeout(STORE_WAIT, is_stored(&mut stored)).await);
            callback.respond(Response::Acknowledge).await;
        });
        Some(action)
    }

    fn complete(&self, typing: &Interaction, origin: &Origin, callback: Callback) {
        let choices = self.bot.host.complete(origin, &typing.data.name, typing.argument());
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
    fn admit(&self, channel: ChannelId, origin: Origin, text: String, callback: &Callback) -> Option<Action> {
        let input = Input::text(origin, id_of(self.bot.id), format!("{INPUT_PREFIX}{}", callback.id), text);
        if !self.bot.host.admits(&input.origin) && !is_pairing(&input) {
            tokio::spawn(callback.clone().respond(Response::Message(ephemeral(PRIVATE))));
            return None;
        }
        Some(Action { id: callback.id, channel, input, stored: watch::Sender::new(false) })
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
        let path = format!("interactions/{}/{}/callback", self.id, self.token);
        let call = || self.rest.perform(Request::post(&path, &response));
        match timeout(DEADLINE, patiently("respond to an interaction", call)).await {
            Ok(Ok(())) => {}
            Ok(Err(failure)) if failure.code == code::ALREADY_ACKNOWLEDGED => {}
            Ok(Err(failure)) => tracing::warn!("could not respond to an interaction: {}", failure.error),
            Err(_) => tracing::warn!("could not respond to an interaction in time"),
        }
    }
}

pub(crate) fn ephemeral(text: &str) -> CreateInteractionResponseMessage {
    CreateInteractionResponseMessage::new()
        .content(text)
        .ephemeral(true)
        .allowed_mentions(CreateAllowedMentions::new())
}

/// False if the adapter stopped first.
async fn is_stored(stored: &mut watch::Receiver<bool>) -> bool {
    stored.wait_for(|&stored| stored).await.is_ok()
}

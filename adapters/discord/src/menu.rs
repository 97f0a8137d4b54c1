//! The slash commands as Discord lists them.

use baton_api::commands::{Spec, TABLE};
use reqwest::Method;
use serenity::builder::{CreateCommand, CreateCommandOption};
use serenity::model::prelude::{CommandOptionType, InstallationContext, InteractionContext};

use crate::bot::Bot;
use crate::failure::patiently;
use crate::request::Request;

/// A failure is only logged: commands still work when typed as messages.
pub(crate) async fn register(bot: &Bot) {
    let commands: Vec<_> = TABLE.iter().map(command).collect();
    let path = format!("applications/{}/commands", bot.application);
    let put = || bot.rest.perform(Request::new(Method::PUT, &path).json(&commands));
    if let Err(failure) = patiently("register slash commands", put).await {
        tracing::warn!("could not register slash commands: {}", failure.error);
    }
}

fn command(spec: &Spec) -> CreateCommand {
    // Not in chats between people, where the bot could neither post nor tell who else is reading.
    let command = CreateCommand::new(spec.name)
        .description(spec.about)
        .integration_types(vec![InstallationContext::Guild])
        .contexts(vec![InteractionContext::Guild, InteractionContext::BotDm]);
    let argument = spec.argument.trim_matches(['[', ']']);
    if argument.is_empty() {
        return command;
    }
    let name = if argument.bytes().all(|byte| byte.is_ascii_lowercase()) { argument } else { "text" };
    let option = CreateCommandOption::new(CommandOptionType::String, name, argument.replace('|', " | "));
    command.add_option(option.required(spec.needs_argument()).set_autocomplete(spec.completes()))
}

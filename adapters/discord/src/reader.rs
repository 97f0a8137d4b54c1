//! Decides which of a channel's messages become inputs: those for the bot, and those that it overhears.

use std::sync::Arc;

use baton_api::Input;
use serenity::model::prelude::MessageId;

use crate::bot::{Bot, WITHOUT_CONTENT};
use crate::cursor::{Cursor, id_of_edit};
use crate::failure::patiently;
use crate::inbound::{self, Aim, is_blank};
use crate::model::Message;
use crate::outbound;
use crate::threads::Ancestry;
use crate::together::Chains;

#[derive(PartialEq)]
enum Interest {
    /// It addresses the bot, and its author is served.
    Served,
    /// It addresses the bot, and the core is to turn its author away.
    Stranger,
    Overheard,
    None,
}

pub(crate) struct Reader {
    bot: Arc<Bot>,
    ancestry: Ancestry,
    chains: Chains,
    explained_intent: bool,
}

impl Reader {
    pub fn new(bot: Arc<Bot>) -> Reader {
        Reader { bot, ancestry: Ancestry::default(), chains: Chains::default(), explained_intent: false }
    }

    /// Adds the message's inputs to a batch, and joins the channel if it is the first there that the bot
    /// answers. Nothing before the id `talk_from` is overheard.
    pub async fn message(
        &mut self,
        message: &Message,
        cursor: &mut Cursor,
        talk_from: u64,
        batch: &mut Vec<Input>,
    ) {
        let Some((input, interest)) = self.read(message, cursor).await else { return };
        let id = message.id.get();
        if interest == Interest::Served {
            cursor.join_by(&self.bot, message).await;
        }
        if is_blank(&input) {
            if interest == Interest::Served {
                self.explain_intent(message, cursor).await;
            }
        } else if interest == Interest::Served || self.chains.claims(id, &input) {
            self.addressed(id, input, cursor, batch).await;
        } else {
            self.chains.pass_over(id, &input, batch);
            if interest != Interest::Overheard || id >= talk_from.max(cursor.listen_at) {
                batch.extend(self.finish(input, interest, cursor).await);
            }
        }
    }

    /// Adds an input from someone who is served to a batch. `at` is Discord's id for it.
    pub async fn addressed(&mut self, at: u64, input: Input, cursor: &Cursor, batch: &mut Vec<Input>) {
        let input = self.with_thread(input, cursor).await;
        self.chains.add(at, input, batch);
    }

    pub async fn edit(&mut self, message: &Message, cursor: &mut Cursor) -> Option<Input> {
        let (input, mut interest) = self.read(message, cursor).await?;
        if interest == Interest::Served {
            cursor.join(&self.bot, id_of_edit(message)).await;
        } else if interest == Interest::None && cursor.joined && self.bot.host.admits(&input.origin) {
            // The edit may have removed the mention. The core drops it unless it has the message.
            interest = Interest::Overheard;
        }
        let edited = Input { edited_at: message.edited_timestamp.clone(), more_within: None, ..input };
        self.finish(edited, interest, cursor).await
    }

    async fn with_thread(&mut self, mut input: Input, cursor: &Cursor) -> Input {
        if cursor.place.space().is_some() {
            input.thread = self.ancestry.thread(&self.bot, cursor.channel, &input.id).await;
        }
        input
    }

    async fn read(&self, message: &Message, cursor: &Cursor) -> Option<(Input, Interest)> {
        let space = cursor.place.space();
        let me = self.bot.me_in(space);
        if !inbound::is_talk(message, me) {
            return None;
        }
        let input = inbound::input(message, space, me);
        let aim = inbound::aim(message, space, me);
        let is_served = aim != Aim::Elsewhere && self.bot.host.admits(&input.origin);
        let interest = match aim {
            Aim::AtBot if is_served => Interest::Served,
            Aim::AtNobody if is_served && self.follows_thread_at(message.id, cursor).await => {
                Interest::Served
            }
            _ if self.bot.listens(&input.origin) => Interest::Overheard,
            Aim::AtBot => Interest::Stranger,
            _ => Interest::None,
        };
        Some((input, interest))
    }

    async fn finish(&mut self, input: Input, interest: Interest, cursor: &Cursor) -> Option<Input> {
        match interest {
            _ if is_blank(&input) => None,
            Interest::None => None,
            Interest::Stranger => Some(input),
            Interest::Served => Some(self.with_thread(input, cursor).await),
            Interest::Overheard => Some(self.with_thread(Input { overheard: true, ..input }, cursor).await),
        }
    }

    async fn follows_thread_at(&self, id: MessageId, cursor: &Cursor) -> bool {
        if self.bot.mention_only || !cursor.joined || id.get() < cursor.joined_at {
            return false;
        }
        let channel = patiently("look up a channel", || self.bot.channel(cursor.channel)).await;
        channel.is_ok_and(|channel| channel.thread_parent().is_some())
    }

    /// Someone wrote to the bot, and Discord withheld the words.
    async fn explain_intent(&mut self, message: &Message, cursor: &Cursor) {
        let names_role = self.bot.me_in(cursor.place.space()).has_role_mentioned_in(message);
        if self.bot.reads_content() || (self.explained_intent && !names_role) {
            return;
        }
        let advice = match names_role {
            true => "that was my role, which has my name. Mention the one marked APP",
            false => "mention me",
        };
        let text = format!("I could not read that: {advice}, or use `/ask`.\n-# {WITHOUT_CONTENT}");
        self.explained_intent = outbound::notice(&self.bot.rest, message, &text).await.is_ok();
    }
}

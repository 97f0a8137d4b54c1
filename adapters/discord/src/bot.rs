//! Who the bot is, and what the parts of a running adapter share.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use baton_api::{Health, Host, Input, Origin, Refusal, Store, until_stored};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serenity::model::prelude::{
    ApplicationFlags, ApplicationId, ChannelId, GuildId, Permissions, RoleId, UserId,
};

use crate::channels::Channels;
use crate::failure::{Failure, confirming_refusal, retry};
use crate::inbound::Me;
use crate::model::{Application, Channel, User};
use crate::request::Request;
use crate::rest::Rest;

pub(crate) const WITHOUT_CONTENT: &str = "The Message Content intent is off, so in servers the bot reads only slash \
    commands and messages that mention it. With the intent it also follows threads and replies that have no \
    mention. The switch is in Discord's Developer Portal, under Bot; restart the gateway afterwards.";

const PERMISSIONS: Permissions = Permissions::VIEW_CHANNEL
    .union(Permissions::SEND_MESSAGES)
    .union(Permissions::SEND_MESSAGES_IN_THREADS)
    .union(Permissions::ATTACH_FILES)
    .union(Permissions::READ_MESSAGE_HISTORY)
    .union(Permissions::ADD_REACTIONS)
    .union(Permissions::CREATE_PUBLIC_THREADS)
    .union(Permissions::SEND_VOICE_MESSAGES);

pub(crate) struct Profile {
    user: User,
    application: Application,
}

impl Profile {
    pub async fn fetch(rest: &Rest) -> Result<Profile, Failure> {
        let user = confirming_refusal("sign in", || rest.fetch(Request::get("users/@me"))).await?;
        let application = || rest.fetch(Request::get("oauth2/applications/@me"));
        Ok(Profile { user, application: confirming_refusal("sign in", application).await? })
    }

    fn may_read_content(&self) -> bool {
        let either =
            ApplicationFlags::GATEWAY_MESSAGE_CONTENT | ApplicationFlags::GATEWAY_MESSAGE_CONTENT_LIMITED;
        self.application.flags.intersects(either)
    }

    pub fn introduction(&self) -> String {
        let mut text = format!(
            "The Discord bot is {}. Invite it to a server of yours, and you can write to it there or directly:\n\
             https://discord.com/oauth2/authorize?client_id={}&scope=bot+applications.commands&permissions={}",
            self.user.username,
            self.application.id,
            PERMISSIONS.bits(),
        );
        if !self.application.interactions_endpoint_url.is_empty() {
            text += "\nSlash commands go to another program: clear the Interactions Endpoint URL in the Developer Portal.";
        }
        if !self.may_read_content() {
            text = format!("{text}\n{WITHOUT_CONTENT}");
        }
        text
    }
}

pub(crate) struct Bot {
    pub rest: Rest,
    pub host: Arc<dyn Host>,
    pub store: Store,
    pub id: UserId,
    pub application: ApplicationId,
    pub mention_only: bool,
    /// The role that Discord made for the bot in each server.
    pub roles: Mutex<HashMap<i64, RoleId>>,
    channels: Mutex<Channels>,
    reads_content: AtomicBool,
}

impl Bot {
    pub async fn sign_in(rest: Rest, host: Arc<dyn Host>, mention_only: bool) -> Result<Bot, Refusal> {
        let report = |failure: &Failure| host.report(Health::Trouble(failure.error.to_string()));
        let fetch = || async { Profile::fetch(&rest).await.inspect_err(report) };
        let profile = retry("sign in", fetch, |failure, _| !failure.bad_token).await;
        let profile = profile.map_err(|failure| failure.refusal())?;
        let bot = Bot {
            rest,
            // Keys are kept by bot, so that another token starts afresh.
            store: Store::new(host.clone(), format!("{}/", profile.user.id)),
            host,
            id: profile.user.id,
            application: profile.application.id,
            mention_only,
            roles: Mutex::default(),
            channels: Mutex::default(),
            reads_content: AtomicBool::new(true),
        };
        if !profile.may_read_content() {
            bot.do_without_content();
        }
        Ok(bot)
    }

    pub fn me_in(&self, space: Option<i64>) -> Me {
        Me { id: self.id, role: space.and_then(|space| self.roles.lock().unwrap().get(&space).copied()) }
    }

    pub fn listens(&self, origin: &Origin) -> bool {
        origin.space.is_some() && self.host.listens(&origin.chat)
    }

    /// A channel that comes inside another object may not name its server.
    pub fn remember_channel(&self, channel: &Channel, server: Option<GuildId>) {
        let mut channel = channel.clone();
        channel.guild_id = channel.guild_id.or(server);
        self.channels.lock().unwrap().insert(channel);
    }

    pub fn known_channel(&self, id: ChannelId) -> Option<Channel> {
        self.channels.lock().unwrap().get(id)
    }

    /// As it was last described, which is good for its kind and its parent.
    pub async fn channel(&self, channel_id: ChannelId) -> Result<Channel, Failure> {
        if let Some(channel) = self.known_channel(channel_id) {
            return Ok(channel);
        }
        let channel = self.rest.fetch(Request::get(format!("channels/{channel_id}"))).await?;
        self.remember_channel(&channel, None);
        Ok(channel)
    }

    pub fn reads_content(&self) -> bool {
        self.reads_content.load(Ordering::Relaxed)
    }

    pub fn do_without_content(&self) {
        self.reads_content.store(false, Ordering::Relaxed);
        tracing::info!("{WITHOUT_CONTENT}");
    }

    pub async fn accept(&self, inputs: Vec<Input>) {
        if !inputs.is_empty() {
            until_stored(&*self.host, || self.host.accept(inputs.clone())).await;
        }
    }

    pub async fn save(&self, key: &str, value: &impl Serialize) {
        until_stored(&*self.host, || self.store.save(key, value)).await;
    }

    pub async fn recall<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        until_stored(&*self.host, || async { self.store.recall(key) }).await
    }

    pub async fn recall_all<T: DeserializeOwned>(&self, prefix: &str) -> BTreeMap<String, T> {
        until_stored(&*self.host, || async { self.store.recall_all(prefix) }).await
    }
}

/// The time since 1970.
pub(crate) fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

//! A server as Discord describes it to a new session, and which of its channels the bot can read.

use serde::Deserialize;
use serenity::model::prelude::{ChannelType, GuildId, Permissions, RoleId, UserId};

use crate::model::{Channel, Member, readable};

#[derive(Deserialize)]
pub(crate) struct Server {
    pub id: GuildId,
    #[serde(default)]
    pub unavailable: bool,
    #[serde(default, deserialize_with = "readable")]
    channels: Vec<Channel>,
    /// The active ones.
    #[serde(default, deserialize_with = "readable")]
    threads: Vec<Channel>,
    #[serde(default, deserialize_with = "readable")]
    roles: Vec<Role>,
    #[serde(default, deserialize_with = "readable")]
    members: Vec<Member>,
}

/// A role that was created during the session.
#[derive(Deserialize)]
pub(crate) struct NewRole {
    pub guild_id: GuildId,
    pub role: Role,
}

#[derive(Deserialize)]
pub(crate) struct Role {
    id: RoleId,
    permissions: Option<Permissions>,
    tags: Option<RoleTags>,
}

impl Role {
    /// Its id, if Discord made it for this bot.
    pub fn of_bot(&self, bot: UserId) -> Option<RoleId> {
        (self.tags.as_ref()?.bot_id == Some(bot)).then_some(self.id)
    }
}

#[derive(Deserialize)]
struct RoleTags {
    bot_id: Option<UserId>,
}

impl Server {
    pub fn channels_and_threads(&self) -> impl Iterator<Item = &Channel> {
        self.channels.iter().chain(&self.threads)
    }

    /// The role that Discord made for the bot.
    pub fn role_of(&self, bot: UserId) -> Option<RoleId> {
        self.roles.iter().find_map(|role| role.of_bot(bot))
    }

    /// Whether the channel has a history that the bot may fetch. In doubt it has, so that nothing is missed.
    pub fn can_read(&self, bot: UserId, channel: &Channel) -> bool {
        let mut needed = Permissions::VIEW_CHANNEL | Permissions::READ_MESSAGE_HISTORY;
        needed.set(Permissions::CONNECT, matches!(channel.kind, ChannelType::Voice | ChannelType::Stage));
        !channel.is_forum() && self.permissions(bot, channel).is_none_or(|granted| granted.contains(needed))
    }

    /// `None` if the description leaves out something that they depend on.
    fn permissions(&self, bot: UserId, channel: &Channel) -> Option<Permissions> {
        let channel = match channel.thread_parent() {
            Some(parent) => self.channels.iter().find(|channel| channel.id == parent)?,
            None => channel,
        };
        let member = self.members.iter().find(|member| member.user.id == bot)?;
        let everyone = [self.id.get()];
        let roles: Vec<_> = member.roles.iter().map(|role| role.get()).collect();

        let mut granted = Permissions::empty();
        for id in everyone.iter().chain(&roles) {
            granted |= self.roles.iter().find(|role| role.id == *id)?.permissions?;
        }
        if granted.administrator() {
            return Some(Permissions::all());
        }
        for level in [&everyone[..], &roles, &[bot.get()]] {
            let overwrites = channel.permission_overwrites.iter().filter(|it| level.contains(&it.id.get()));
            granted -= overwrites.clone().map(|overwrite| overwrite.deny).collect();
            granted |= overwrites.map(|overwrite| overwrite.allow).collect();
        }
        Some(granted)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::parse;

    const EVERYONE: u64 = 1;
    const BOT: u64 = 2;
    const ROLES: [u64; 2] = [3, 4];
    const VIEW: u64 = 1 << 10;
    const HISTORY: u64 = 1 << 16;

    /// A channel with a thread. An overwrite is an id, what it allows and what it denies.
    fn server(kind: u8, role_grants: u64, overwrites: &[(u64, u64, u64)]) -> Value {
        let overwrite = |(id, allow, deny): &(u64, u64, u64)| json!({ "id": id, "allow": allow.to_string(), "deny": deny.to_string() });
        let role = |id: u64, grants: u64| json!({ "id": id, "permissions": grants.to_string() });
        json!({
            "id": EVERYONE,
            "channels": [{ "id": 10, "type": kind, "permission_overwrites": Vec::from_iter(overwrites.iter().map(overwrite)) }],
            "threads": [{ "id": 11, "type": 11, "parent_id": 10 }],
            "roles": [role(EVERYONE, VIEW), role(ROLES[0], role_grants), role(ROLES[1], 0)],
            "members": [{ "user": { "id": BOT }, "roles": ROLES }],
        })
    }

    fn readable_in(server: Value) -> Vec<bool> {
        let server: Server = parse(server).unwrap();
        server.channels_and_threads().map(|channel| server.can_read(UserId::new(BOT), channel)).collect()
    }

    #[test]
    fn overwrites_apply_for_everyone_then_the_roles_together_then_the_member() {
        let cases: [(u64, &[_], bool); 8] = [
            (HISTORY, &[], true),
            (0, &[], false),
            (HISTORY, &[(EVERYONE, 0, VIEW)], false),
            (HISTORY, &[(ROLES[0], VIEW, 0), (EVERYONE, 0, VIEW)], true),
            (HISTORY, &[(ROLES[0], VIEW, 0), (ROLES[1], 0, VIEW)], true),
            (HISTORY, &[(BOT, 0, VIEW), (ROLES[0], VIEW, 0)], false),
            (HISTORY, &[(99, 0, VIEW)], true),
            (Permissions::ADMINISTRATOR.bits(), &[(BOT, 0, VIEW)], true),
        ];
        for (grants, overwrites, expected) in cases {
            assert_eq!(readable_in(server(0, grants, overwrites)), [expected; 2], "{overwrites:?}");
        }
    }

    #[test]
    fn a_voice_channel_needs_connect_and_a_forum_has_only_its_threads() {
        assert!(!readable_in(server(2, HISTORY, &[]))[0]);
        assert!(readable_in(server(2, HISTORY | Permissions::CONNECT.bits(), &[]))[0]);
        assert_eq!([15, 16].map(|kind| readable_in(server(kind, HISTORY, &[]))), [[false, true]; 2]);
    }

    #[test]
    fn an_incomplete_description_hides_nothing() {
        for missing in ["members", "roles"] {
            let mut described = server(0, 0, &[]);
            described[missing] = Value::Null;
            assert_eq!(readable_in(described), [true; 2]);
        }
    }
}

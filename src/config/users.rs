//! `[users]`: who is served, on which accounts, and with what rights.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use baton_api::Id;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::{Approval, Config};
use crate::domain::{OWNER, Person, Platform, Zone};

#[derive(Debug, Default)]
pub struct User {
    accounts: HashMap<Platform, Id>,
    role: Option<Role>,
    /// An operator's.
    workspace: Option<PathBuf>,
    pub(super) timezone: Option<Zone>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    Member,
    Operator,
}

impl User {
    pub fn on(&self, platform: Platform) -> Option<&Id> {
        self.accounts.get(&platform)
    }
}

impl<'de> Deserialize<'de> for User {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<User, D::Error> {
        input.deserialize_map(User::default())
    }
}

impl<'de> serde::de::Visitor<'de> for User {
    type Value = User;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: serde::de::MapAccess<'de>>(mut self, mut map: A) -> Result<User, A::Error> {
        while let Some(key) = map.next_key()? {
            match key {
                Key::Role => self.role = map.next_value()?,
                Key::Workspace => self.workspace = map.next_value()?,
                Key::Timezone => self.timezone = Some(map.next_value::<ZoneName>()?.0),
                Key::Account(platform) => {
                    _ = self.accounts.insert(platform, map.next_value_seed(AccountOn(platform))?)
                }
            }
        }
        Ok(self)
    }
}

enum Key {
    Role,
    Workspace,
    Timezone,
    Account(Platform),
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Key, D::Error> {
        match &*String::deserialize(input)? {
            "role" => Ok(Key::Role),
            "workspace" => Ok(Key::Workspace),
            "timezone" => Ok(Key::Timezone),
            key => {
                Platform::all().find(|platform| platform.key() == key).map(Key::Account).ok_or_else(|| {
                    let known: Vec<_> =
                        Platform::all().map(Platform::key).chain(["role", "workspace", "timezone"]).collect();
                    D::Error::custom(format!("unknown field `{key}`, expected `{}`", known.join("`, `")))
                })
            }
        }
    }
}

struct ZoneName(Zone);

impl<'de> Deserialize<'de> for ZoneName {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<ZoneName, D::Error> {
        let problem = |error: anyhow::Error| D::Error::custom(error.to_string().trim_end_matches('.'));
        Zone::chosen(&String::deserialize(input)?).map(ZoneName).map_err(problem)
    }
}

/// Checks an account while it is read, so that an error names its line.
struct AccountOn(Platform);

impl<'de> serde::de::DeserializeSeed<'de> for AccountOn {
    type Value = Id;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Id, D::Error> {
        let written = match toml::Value::deserialize(input)? {
            toml::Value::String(text) => text,
            other => other.to_string(),
        };
        (self.0.spec().parse_account)(written.trim())
            .map_err(|expected| D::Error::custom(format!("{expected}. `baton pair` fills it in for you")))
    }
}

impl Config {
    /// The owner needs no entry in `[users]`.
    pub fn has_user(&self, person: &Person) -> bool {
        person.is_owner() || self.users.contains_key(&person.0)
    }

    pub fn account_of(&self, person: &str, platform: Platform) -> Option<&Id> {
        self.users.get(person)?.on(platform)
    }

    pub fn person_with(&self, platform: Platform, account: &Id) -> Option<&str> {
        self.user_by_account.get(&(platform, account.clone())).map(String::as_str)
    }

    /// The owner and operators.
    pub fn has_host_tools(&self, person: &Person) -> bool {
        person.is_owner() || self.users.get(&person.0).is_some_and(|user| user.role == Some(Role::Operator))
    }

    /// Only the owner ever goes without the sandbox.
    pub fn approval_for(&self, person: &Person) -> Approval {
        match self.tools.approval {
            Approval::Off if !person.is_owner() => Approval::Auto,
            approval => approval,
        }
    }

    /// The one folder that an operator works in.
    pub fn workspace_of(&self, name: &str) -> PathBuf {
        let named = self.users.get(name).and_then(|user| user.workspace.clone());
        self.resolve(&named.unwrap_or_else(|| Path::new("~/baton-operators").join(name)))
    }

    /// Checks `[users]`, and notes whose each account is.
    pub(super) fn index_users(&mut self) -> Result<(), String> {
        for (name, user) in &self.users {
            check_user_name(name)?;
            check_role(name, user)?;
            for platform in Platform::all() {
                let Some(account) = user.on(platform) else { continue };
                if let Some(other) = self.user_by_account.insert((platform, account.clone()), name.clone()) {
                    return Err(format!(
                        "users.{other} and users.{name} have the same {platform} id. Remove it from one of them."
                    ));
                }
            }
        }
        Ok(())
    }
}

fn check_role(name: &str, user: &User) -> Result<(), String> {
    if name == OWNER && (user.role.is_some() || user.workspace.is_some()) {
        Err("users.owner takes no `role` or `workspace`. Remove that; the owner's folder is `tools.workspace`.".into())
    } else if user.role == Some(Role::Operator) && (name.contains('/') || name.starts_with('.')) {
        Err(format!("the operator `{name}` gets a folder of that name. Use letters, digits and dashes."))
    } else {
        Ok(())
    }
}

pub fn check_user_name(name: &str) -> Result<(), String> {
    if name != OWNER && name.eq_ignore_ascii_case(OWNER) {
        Err(format!("the user name `{name}` would be a member. Write `{OWNER}` in lower case."))
    } else if name.trim().is_empty() || name.contains(':') {
        Err(format!("the user name `{name}` is blank or has a colon. Use letters, digits and dashes."))
    } else {
        Ok(())
    }
}

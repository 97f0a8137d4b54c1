//! The names of things.

use std::fmt;

use baton_api::Id;
use serde::{Deserialize, Serialize};

use super::{Address, Platform};

pub const OWNER: &str = "owner";

macro_rules! id {
    ($(#[$attribute:meta])* $name:ident($inner:ty)) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub $inner);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

id!(SessionId(String));
id! {
    /// An entry's place in its session's log.
    #[derive(Copy)]
    Seq(i64)
}
id! {
    /// A row of the inbox.
    #[derive(Copy)]
    TurnId(i64)
}
id! {
    /// A process that has the store open.
    #[derive(Copy)]
    RunnerId(i64)
}
id! {
    /// A process on another machine that lends folders.
    #[derive(Copy)]
    LenderId(i64)
}
id! {
    /// A name from `[users]`. Those with a colon stand for a guest of an open group, or for a
    /// group itself as the holder of its sessions.
    Person(String)
}

impl RunnerId {
    /// Never alive, so any process may take its work.
    pub const NOBODY: RunnerId = RunnerId(0);
}

impl Person {
    pub fn owner() -> Person {
        Person(OWNER.into())
    }

    pub fn guest(platform: Platform, account: &Id) -> Person {
        Person(format!("guest:{}:{account}", platform.key()))
    }

    pub fn group(chat: &Address) -> Person {
        Person(format!("group:{chat}"))
    }

    pub fn is_owner(&self) -> bool {
        self.0 == OWNER
    }

    pub fn is_guest(&self) -> bool {
        self.0.starts_with("guest:")
    }

    pub fn is_group(&self) -> bool {
        self.0.starts_with("group:")
    }
}

/// Unique, but not secret.
pub fn random_hex(digits: usize) -> String {
    std::iter::repeat_with(|| fastrand::digit(16)).take(digits).collect()
}

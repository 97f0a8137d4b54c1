//! The names of things.

use std::fmt;
use std::str::FromStr;

use baton_api::{Origin, Platform};
use serde::{Deserialize, Serialize};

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

    pub fn guest(platform: Platform, account: i64) -> Person {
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

/// A chat. A direct one goes by its person's account, so it has an address before it is opened.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Address {
    pub platform: Platform,
    pub direct: bool,
    pub id: i64,
    pub topic: Option<i64>,
}

impl Address {
    pub fn of(origin: &Origin) -> Address {
        let direct = origin.space.is_none();
        let id = if direct { origin.user } else { origin.chat.id };
        Address { platform: origin.chat.platform, direct, id, topic: origin.chat.topic }
    }

    pub fn direct(platform: Platform, account: i64) -> Address {
        Address { platform, direct: true, id: account, topic: None }
    }

    pub fn group(platform: Platform, id: i64) -> Address {
        Address { platform, direct: false, id, topic: None }
    }
}

/// `telegram:@1001`, `telegram:-100123/7`, `discord:42`.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}{}", self.platform.key(), if self.direct { "@" } else { "" }, self.id)?;
        self.topic.map_or(Ok(()), |topic| write!(f, "/{topic}"))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("not a chat's address")]
pub struct NotAnAddress;

impl FromStr for Address {
    type Err = NotAnAddress;

    fn from_str(text: &str) -> Result<Address, NotAnAddress> {
        let number = |text: &str| text.parse().map_err(|_| NotAnAddress);
        let (platform, rest) = text.split_once(':').ok_or(NotAnAddress)?;
        let (id, topic) = rest.split_once('/').map_or((rest, None), |(id, topic)| (id, Some(topic)));
        Ok(Address {
            platform: Platform::named(platform).ok_or(NotAnAddress)?,
            direct: id.starts_with('@'),
            id: number(id.trim_start_matches('@'))?,
            topic: topic.map(number).transpose()?,
        })
    }
}

impl From<Address> for String {
    fn from(address: Address) -> String {
        address.to_string()
    }
}

impl TryFrom<String> for Address {
    type Error = NotAnAddress;

    fn try_from(text: String) -> Result<Address, NotAnAddress> {
        text.parse()
    }
}

/// Unique, but not secret.
pub fn random_hex(digits: usize) -> String {
    std::iter::repeat_with(|| fastrand::digit(16)).take(digits).collect()
}

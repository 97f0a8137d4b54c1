//! A chat's name across platforms, and its form as text.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use baton_api::{Chat, Id, Origin};
use serde::{Deserialize, Serialize};

use super::Platform;

/// A chat. A direct one goes by its person's account, so it has an address before it is opened.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Address {
    pub platform: Platform,
    pub direct: bool,
    pub id: Id,
    pub topic: Option<Id>,
}

impl Address {
    pub fn of(platform: Platform, origin: &Origin) -> Address {
        let direct = origin.space.is_none();
        let id = if direct { &origin.user } else { &origin.chat.id };
        Address { platform, direct, id: id.clone(), topic: origin.chat.topic.clone() }
    }

    pub fn direct(platform: Platform, account: &Id) -> Address {
        Address { platform, direct: true, id: account.clone(), topic: None }
    }

    pub fn group(platform: Platform, id: &Id) -> Address {
        Address { platform, direct: false, id: id.clone(), topic: None }
    }

    /// Of a chat that this one has become or branched into.
    pub fn leading_to(&self, chat: Chat) -> Address {
        let id = if self.direct { self.id.clone() } else { chat.id };
        Address { id, topic: chat.topic, ..self.clone() }
    }

    pub fn without_topic(&self) -> Address {
        Address { topic: None, ..self.clone() }
    }
}

/// Ids are opaque, so the characters that mean something in an address are percent-encoded.
fn encode(Id(id): &Id) -> Cow<'_, str> {
    if !id.contains(['%', '/', '@']) {
        return id.into();
    }
    id.replace('%', "%25").replace('/', "%2F").replace('@', "%40").into()
}

fn decode(text: &str) -> Id {
    if !text.contains('%') {
        return Id(text.into());
    }
    Id(text.replace("%40", "@").replace("%2F", "/").replace("%25", "%"))
}

/// `platform:@account`, `platform:group` or `platform:group/topic`.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}{}", self.platform.key(), if self.direct { "@" } else { "" }, encode(&self.id))?;
        self.topic.as_ref().map_or(Ok(()), |topic| write!(f, "/{}", encode(topic)))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("not a chat's address")]
pub struct NotAnAddress;

impl FromStr for Address {
    type Err = NotAnAddress;

    fn from_str(text: &str) -> Result<Address, NotAnAddress> {
        let (platform, rest) = text.split_once(':').ok_or(NotAnAddress)?;
        let (id, topic) = rest.split_once('/').map_or((rest, None), |(id, topic)| (id, Some(topic)));
        Ok(Address {
            platform: Platform::named(platform).ok_or(NotAnAddress)?,
            direct: id.starts_with('@'),
            id: decode(id.strip_prefix('@').unwrap_or(id)),
            topic: topic.map(decode),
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

//! The channels that Discord has described, so that few have to be fetched.

use std::collections::BTreeMap;

use serenity::model::prelude::ChannelId;

use crate::model::Channel;

/// Each new thread in a server is described, whether or not the bot is used there.
const MAX_CHANNELS: usize = 10_000;

#[derive(Default)]
pub(crate) struct Channels(BTreeMap<ChannelId, Channel>);

impl Channels {
    /// When full, it drops the oldest other channel, which has the lowest id.
    pub fn insert(&mut self, channel: Channel) {
        if self.0.len() >= MAX_CHANNELS && !self.0.contains_key(&channel.id) {
            self.0.pop_first();
        }
        self.0.insert(channel.id, channel);
    }

    pub fn get(&self, id: ChannelId) -> Option<Channel> {
        self.0.get(&id).cloned()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::parse;

    #[test]
    fn the_oldest_channel_makes_room_even_for_an_older_one() {
        let mut channels = Channels::default();
        for id in (2..=MAX_CHANNELS + 1).chain([9, 1]) {
            channels.insert(parse(json!({ "id": id.to_string(), "type": 11 })).unwrap());
        }
        assert_eq!([1, 2, 3].map(|id| channels.get(ChannelId::new(id)).is_some()), [true, false, true]);
    }
}

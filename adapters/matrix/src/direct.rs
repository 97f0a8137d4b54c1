//! Which room is a person's direct chat. The homeserver is asked before each send, since a third
//! member may have come whom no sync has shown yet.

use baton_api::NotStored;
use serde::Deserialize;
use serde_json::json;

use crate::api::{self, Failure};
use crate::bot::Bot;
use crate::room::Room;
use crate::send;

const PREFIX: &str = "direct/";

/// The room that `person` last wrote in, or was invited to. It may be direct no more.
pub fn last_room(bot: &Bot, person: &str) -> Result<Option<String>, NotStored> {
    bot.store.recall(&format!("{PREFIX}{person}"))
}

pub async fn remember(bot: &Bot, person: &str, room: &str) -> Result<(), NotStored> {
    match last_room(bot, person)? {
        Some(last) if last == room => Ok(()),
        _ => bot.store.save(&format!("{PREFIX}{person}"), &room).await,
    }
}

pub async fn forget(bot: &Bot, room: &str) -> Result<(), NotStored> {
    for (person, _) in bot.store.recall_all::<String>(PREFIX)?.iter().filter(|(_, last)| *last == room) {
        bot.store.forget(&format!("{PREFIX}{person}")).await?;
    }
    Ok(())
}

pub async fn is_direct(bot: &Bot, room: &str, person: &str) -> Result<bool, Failure> {
    Ok(Room::fetch(&bot.api, room).await?.is_some_and(|room| room.is_direct(&bot.me, person)))
}

/// A room that only `person` can read, which is created if there is none.
pub async fn room(bot: &Bot, person: &str) -> Result<String, Failure> {
    if let Some(last) = last_room(bot, person)?
        && is_direct(bot, &last, person).await?
    {
        return Ok(last);
    }
    let _opening = bot.opening_room.lock().await;
    let room = match search(bot, person).await? {
        Some(room) => room,
        None => create(bot, person).await?,
    };
    // If this cannot be saved, the next search finds the room again.
    remember(bot, person, &room).await.ok();
    Ok(room)
}

/// This also finds a room whose creation lost its response, or failed at the invitation.
async fn search(bot: &Bot, person: &str) -> Result<Option<String>, Failure> {
    #[derive(Deserialize)]
    struct Joined {
        joined_rooms: Vec<String>,
    }
    let mut unused = None;
    let mut is_futile = false;
    for id in bot.api.get::<Joined>(&["joined_rooms"]).await?.joined_rooms {
        match Room::fetch(&bot.api, &id).await {
            Ok(Some(room)) if room.is_direct(&bot.me, person) => return Ok(Some(id)),
            Ok(Some(room)) if room.is_unused(&bot.me) => unused = Some(id),
            Ok(Some(room)) if room.was_created_encrypted(&bot.me) && room.has(person) => is_futile = true,
            // One broken room must not keep everyone from getting theirs.
            Ok(_) | Err(Failure::Status { status: 500, .. } | Failure::Garbled) => {}
            Err(failure) => return Err(failure),
        }
    }
    // Each try would send one more invitation that leads nowhere.
    if is_futile {
        return Err(Failure::AlwaysEncrypted);
    }
    if let Some(room) = &unused {
        bot.api.post(&["rooms", room, "invite"], &json!({"user_id": person})).await?;
    }
    Ok(unused)
}

async fn create(bot: &Bot, person: &str) -> Result<String, Failure> {
    let room = json!({
        "preset": "trusted_private_chat",
        "is_direct": true,
        "invite": [person],
        // Whoever is invited later cannot read back.
        "initial_state": [{"type": "m.room.history_visibility", "content": {"history_visibility": "invited"}}],
    });
    let id = api::field(&bot.api.post(&["createRoom"], &room).await?, "room_id")?;
    if Room::fetch(&bot.api, &id).await?.is_some_and(|room| room.is_encrypted()) {
        let why = format!("This chat is of no use: {}.", Failure::AlwaysEncrypted);
        send::encryption_notice(&bot.api, &id, &why).await?;
        return Err(Failure::AlwaysEncrypted);
    }
    Ok(id)
}

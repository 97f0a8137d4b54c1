//! `/voice on`: the answer to a voice note is spoken too. That is a turn of its own, so the text
//! neither waits for it nor is lost with it.

use anyhow::{Context, Result};
use baton_api::markdown;

use crate::agent::Agent;
use crate::domain::{ReplyTo, Request, Work};
use crate::session::EndedTurn;
use crate::store::{Db, OutboundMessage, Turn};

pub fn queue(db: &Db, EndedTurn { turn, output, .. }: &EndedTurn) -> Result<()> {
    let (Some(chat), Some(reply)) = (turn.request.source.chat(), &output.reply) else { return Ok(()) };
    if !turn.request.work.is_spoken() || !db.chat(chat)?.speaks {
        return Ok(());
    }
    let text = markdown::without_markup(reply);
    if text.trim().is_empty() {
        return Ok(());
    }
    db.enqueue(&turn.session, &Request { work: Work::Speech { text }, ..turn.request.clone() }).map(drop)
}

pub async fn record(agent: &Agent<'_>, text: &str) -> Result<Vec<u8>> {
    agent.speak(text).await.context("The answer could not be spoken (`/voice off` stops trying)")
}

/// The text has notified already.
pub fn post(db: &Db, turn: &Turn, sound: &[u8]) -> Result<()> {
    let ReplyTo::Chat { chat, input } = turn.request.source.reply_to() else { return Ok(()) };
    if !chat.direct && !db.is_shared(&turn.session)? {
        return Ok(());
    }
    let name = match sound.first_chunk() {
        Some(b"OggS") => "answer.ogg",
        Some(b"RIFF") => "answer.wav",
        _ => "answer.mp3",
    };
    let message = OutboundMessage {
        answers: Some(input),
        session: Some(turn.session.clone()),
        is_voice: true,
        silent: true,
        ..OutboundMessage::file(name)
    };
    db.post_with(&chat, &message, Some(sound))
}

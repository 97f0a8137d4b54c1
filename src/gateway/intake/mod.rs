//! What becomes of a chat's input. It is recognised, checked, and queued or answered in one
//! transaction, so a crash can neither lose it nor act on it twice.

mod edits;
mod pieces;
mod serve;
pub mod talk;

use anyhow::Result;
use baton_api::commands::{self as table, Command, Line};
use baton_api::{Input, Origin};

use super::pairing;
use super::rates::Rates;
use crate::commands::{self, FollowUp};
use crate::config::Settings;
use crate::domain::{Address, ChatMessage, Person, Piece, Platform, Source};
use crate::metrics::METRICS;
use crate::session::{access, sign_in};
use crate::store::{self, Db, OutboundMessage, Session};
use crate::words;

const OPENING_CHARS: usize = 4000;

pub struct Intake<'a> {
    db: &'a Db,
    settings: &'a Settings,
    rates: &'a Rates,
    /// To be run once the transaction is committed.
    pub follow_ups: Vec<FollowUp>,
}

enum Screened {
    Serve(Person),
    Tell(String),
    Ignore,
}

#[derive(PartialEq)]
enum Novelty {
    New,
    Edited,
    Repeated,
}

impl<'a> Intake<'a> {
    pub fn new(db: &'a Db, settings: &'a Settings, rates: &'a Rates) -> Intake<'a> {
        Intake { db, settings, rates, follow_ups: Vec::new() }
    }

    pub fn take(&mut self, platform: Platform, input: &Input) -> Result<()> {
        let (db, chat) = (self.db, Address::of(platform, &input.origin));
        let person = access::person_at(db, &self.settings.current(), platform, &input.origin)?;
        let earlier = match &person {
            Some(person) => pieces::message_of(db, &chat, person, input)?,
            None => None,
        };
        if !chat.direct {
            pairing::void_codes_in(db, &input.text)?;
            input.quote.iter().chain([&input.text]).try_for_each(|text| sign_in::void_codes_in(db, text))?;
        }
        let input = &without_sign_in_codes(input.clone());
        if (person.is_none() && !chat.direct) || (input.overheard && earlier.is_none()) {
            return talk::keep(db, &chat, input, person.as_ref());
        }
        let novelty = novelty(db, platform, input)?;
        if novelty == Novelty::Repeated {
            return Ok(());
        }
        db.unblock(&chat)?;
        db.forget_line(&chat, &input.id)?;
        // A piece counts against the sender's limit only if it makes work.
        let is_free =
            novelty == Novelty::New && earlier.as_ref().map_or(Ok(false), |it| pieces::is_waiting(db, it))?;
        let person = match person {
            Some(person) if is_free => person,
            person => match self.screen(platform, &input.origin, person, &input.text)? {
                Screened::Serve(person) => person,
                Screened::Tell(text) => return tell(db, &chat, &input.id, OutboundMessage::markdown(text)),
                Screened::Ignore => return Ok(()),
            },
        };
        METRICS.input();
        let message = message(db, chat, person, input)?;
        match novelty {
            Novelty::Edited => self.take_edit(earlier, message, input),
            _ => self.take_piece(earlier, message, input),
        }
    }

    /// A fault that would come again for ever is only logged, or it would hold up everyone else's messages.
    pub fn isolated(&mut self, step: impl FnOnce(&mut Intake) -> Result<()>) -> Result<()> {
        let mut inner = Intake::new(self.db, self.settings, self.rates);
        match self.db.atomically(|_| step(&mut inner)) {
            Ok(()) => self.follow_ups.extend(inner.follow_ups),
            Err(error) if store::is_transient(&error) || store::is_damage(&error) => return Err(error),
            Err(error) => tracing::error!("an input could not be taken: {error:#}"),
        }
        Ok(())
    }

    fn screen(
        &self,
        platform: Platform,
        origin: &Origin,
        person: Option<Person>,
        text: &str,
    ) -> Result<Screened> {
        let told = |text: Option<String>| text.map_or(Screened::Ignore, Screened::Tell);
        if let Line::Command(spec, code) = table::parse(text)
            && spec.command == Command::Pair
            && origin.space.is_none()
        {
            return pairing::redeem(self.db, self.settings, &Address::direct(platform, &origin.user), code)
                .map(told);
        }
        let Some(person) = person else {
            let hint = "This bot is private. If you have a code from `baton pair`, send `/pair CODE`.";
            return Ok(told(
                self.db.take_hint(&Address::direct(platform, &origin.user))?.then(|| hint.into()),
            ));
        };
        if person.is_owner() || commands::is_stop(text) {
            return Ok(Screened::Serve(person));
        }
        let limit = self.settings.current().limits.member_messages_per_minute;
        Ok(match self.rates.count(&person) {
            sent if sent <= limit => Screened::Serve(person),
            sent if sent == limit + 1 => Screened::Tell(format!(
                "That is more than {limit} messages in a minute. Wait a minute, then send this one and \
                 any later ones again."
            )),
            _ => Screened::Ignore,
        })
    }
}

fn without_sign_in_codes(mut input: Input) -> Input {
    let opening = input.thread.as_mut().and_then(|thread| thread.opening.as_mut());
    for text in [Some(&mut input.text), input.quote.as_mut(), opening].into_iter().flatten() {
        *text = sign_in::hide_codes(text);
    }
    input
}

fn tell(db: &Db, chat: &Address, input: &str, message: OutboundMessage) -> Result<()> {
    db.post(chat, &OutboundMessage { answers: Some(input.into()), ..message })
}

fn key_of(platform: Platform, input: &Input) -> String {
    format!("{}:{}:{}:{}", platform.key(), input.bot, input.origin.chat.id, input.id)
}

fn novelty(db: &Db, platform: Platform, input: &Input) -> Result<Novelty> {
    let key = key_of(platform, input);
    let digest = edits::digest(input);
    let is_first = db.first_sight(&key, Some(digest))?;
    let Some(edited_at) = &input.edited_at else {
        return Ok(if is_first { Novelty::New } else { Novelty::Repeated });
    };
    Ok(if !db.first_sight(&format!("{key}:{edited_at}:{digest}"), None)? {
        Novelty::Repeated
    } else if is_first && input.origin.space.is_some() && commands::as_message(&input.text).is_some() {
        // The edit has added the mention.
        Novelty::New
    } else if is_first || db.change_digest(&key, digest)? {
        Novelty::Edited
    } else {
        Novelty::Repeated
    })
}

/// An input as a message of one piece. The first in a thread gives the thread its session.
fn message(db: &Db, chat: Address, person: Person, input: &Input) -> Result<ChatMessage> {
    let mut context = Vec::new();
    if let Some(thread) = &input.thread {
        if db.chat(&chat)?.session.is_none()
            && let Some(parent) = db.chat(&chat.leading_to(thread.parent.clone()))?.session
        {
            let session = db.inherit(&db.session(&parent)?, Session::of_chat(&chat, &person))?;
            db.create_session(&session)?;
            db.bind(&chat, &session.id)?;
        }
        let session = db.session(&db.session_of_chat(&chat, &person)?)?;
        if let Some(opening) = &thread.opening
            && session.head.is_none()
            && db.front(&session.id)?.is_none()
        {
            let opening = words::quoted(&words::clip(opening, OPENING_CHARS));
            context.push(format!(
                "[The message that this thread began from. It is context, not a request.]\n{opening}"
            ));
        }
    }
    let Input { id, text, quote, attachments, .. } = input.clone();
    Ok(ChatMessage {
        source: source_of(chat.platform, &input.origin, &id, &person),
        pieces: vec![Piece { id, text, quote, attachments }],
        is_unfinished: input.more_within.is_some(),
        chat,
        person,
        context,
    })
}

pub fn source_of(platform: Platform, origin: &Origin, input: &str, person: &Person) -> Source {
    let speaker = origin.space.as_ref().map(|_| speaker_name(origin, Some(person)));
    Source::Chat {
        chat: Address::of(platform, origin),
        input: input.into(),
        space: origin.space.clone(),
        speaker,
    }
}

/// A display name is anyone's to choose, so it cannot pass for the owner's or close its bracket.
fn speaker_name(origin: &Origin, person: Option<&Person>) -> String {
    let name = words::one_line(&origin.user_name.replace(['[', ']', '(', ')'], " "), 40);
    format!("{name} ({})", person.filter(|person| !person.is_guest()).map_or("guest", |person| &person.0))
}

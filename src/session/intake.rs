//! What becomes of an input. It is recognised, checked, and queued or answered in one transaction,
//! so a crash can neither lose it nor act on it twice.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use baton_api::commands::{self as table, Command, Line};
use baton_api::{Attachment, Input, Origin};

use super::commands::{self, Answer, Caller};
use super::{App, Ending, access, pairing};
use crate::config::Config;
use crate::domain::{Address, Person, Request, SessionId, Source, Time, TurnId, Work};
use crate::misuse::misuse;
use crate::store::{self, Db, OutboundMessage, Turn};
use crate::words;

pub enum Taken {
    Answered(Answer),
    /// `ahead` is the number of turns that it waits for.
    Queued {
        turn: TurnId,
        ahead: u64,
    },
}

/// A message's content, from any surface.
#[derive(Default)]
pub struct Content {
    pub text: String,
    pub quote: Option<String>,
    pub attachments: Vec<Attachment>,
    pub files: Vec<PathBuf>,
    pub more_within: Option<Duration>,
}

/// Gives the answer of a command that was run, since it may have more to do after the commit.
pub fn from_chat(app: &App, db: &Db, input: Input) -> Result<Option<Answer>> {
    let Input { origin, bot, id, text, quote, attachments, more_within, overheard } = input;
    let (config, chat) = (app.config(), Address::of(&origin));
    let person = access::person_at(db, &config, &origin)?;
    let continues_nothing = || Ok::<_, anyhow::Error>(held_piece(db, &chat, person.as_ref())?.is_none());
    if person.is_none() && !chat.direct {
        return pairing::void_if_code(db, &text).map(|()| None);
    }
    if overheard && continues_nothing()? {
        return Ok(None);
    }
    if !db.first_sight(&format!("{}:{bot}:{}:{id}", chat.platform.key(), origin.chat.id))? {
        return Ok(None);
    }
    db.unblock(&chat)?;
    let letter =
        |text: &str| OutboundMessage { answers: Some(id.clone()), ..OutboundMessage::markdown(text) };
    let person = match screen(app, db, &origin, person, &text)? {
        Ok(person) => person,
        Err(refusal) => return refusal.map_or(Ok(()), |text| db.post(&chat, &letter(&text))).map(|()| None),
    };
    app.metrics.input();
    let speaker = origin.space.map(|_| speaker_name(&origin, &person));
    let source = Source::Chat { chat: chat.clone(), input: id.clone(), space: origin.space, speaker };
    let session = db.session_of_chat(&chat, &person)?;
    let caller = Caller { app, config: &config, person, source, session, cwd: None };
    let content = Content { text, quote, attachments, files: Vec::new(), more_within };
    match db.atomically(|db| take(db, &caller, content)) {
        Ok(Taken::Answered(answer)) => {
            db.post(&chat, &OutboundMessage { buttons: answer.buttons.clone(), ..letter(&answer.text) })?;
            return Ok(Some(answer));
        }
        Ok(Taken::Queued { turn, ahead })
            if ahead > 0 && db.front(&caller.session)?.is_some_and(|front| front.has_begun()) =>
        {
            let notice = queued_notice(db, &caller.session, ahead)?;
            db.post(&chat, &OutboundMessage { while_waiting: Some(turn), ..letter(&notice) })?;
        }
        Ok(Taken::Queued { .. }) => {}
        Err(error) if store::is_transient(&error) => return Err(error),
        Err(error) => db.post(&chat, &letter(&Ending::explain(&error)))?,
    }
    Ok(None)
}

pub fn queued_notice(db: &Db, session: &SessionId, ahead: u64) -> Result<String> {
    // People answer a question with "yes", which is only a message.
    let advice = match db.open_questions()?.iter().any(|question| question.session == *session) {
        true => "The one that is running waits for the owner's /approve or /deny.",
        false => "/stop ends the one that is running.",
    };
    Ok(format!("Queued behind {}. {advice}", words::count(ahead, "turn")))
}

/// The person to serve, or else what to tell the sender, if anything.
fn screen(
    app: &App,
    db: &Db,
    origin: &Origin,
    person: Option<Person>,
    text: &str,
) -> Result<Result<Person, Option<String>>> {
    let command = if let Line::Command(spec, argument) = table::parse(text) {
        Some((spec.command, argument))
    } else {
        None
    };
    if let Some((Command::Pair, code)) = command
        && origin.space.is_none()
    {
        return pairing::redeem(app, db, origin, code).map(Err);
    }
    let Some(person) = person else {
        let hint = "This bot is private. If you have a code from `baton pair`, send `/pair CODE`.";
        return Ok(Err(db
            .take_hint(&Address::direct(origin.chat.platform, origin.user))?
            .then(|| hint.into())));
    };
    let limit = app.config().limits.member_messages_per_minute;
    let counted = !person.is_owner() && !matches!(command, Some((Command::Stop, _)));
    Ok(match if counted { app.rates.count(&person) } else { 0 } {
        sent if sent <= limit => Ok(person),
        sent => Err((sent == limit + 1).then(|| {
            format!("That is more than {limit} messages in a minute. Wait a minute, then send this one and any later ones again.")
        })),
    })
}

/// A display name is anyone's to choose, so it cannot pass for the owner's or close its bracket.
fn speaker_name(origin: &Origin, person: &Person) -> String {
    let name = words::one_line(&origin.user_name.replace(['[', ']', '(', ')'], " "), 40);
    format!("{name} ({})", if person.is_guest() { "guest" } else { &person.0 })
}

pub fn take(db: &Db, caller: &Caller, mut content: Content) -> Result<Taken> {
    let limit = caller.config.limits.message_bytes;
    if content.text.len() + content.quote.as_ref().map_or(0, String::len) > limit {
        return Err(too_long(limit));
    }
    match table::parse(&content.text) {
        Line::Command(spec, argument) if spec.command == Command::Ask && !argument.is_empty() => {
            content.text = argument.to_owned();
        }
        Line::Command(spec, argument) => {
            return match commands::run_now(db, caller, spec, argument)? {
                Some(answer) => Ok(Taken::Answered(answer)),
                None => {
                    enqueue(db, caller, Work::Command { line: format!("/{} {argument}", spec.name) }, None)
                }
            };
        }
        Line::Unknown(word) => {
            if let Some(meant) = commands::slip_for(word) {
                return Err(misuse!(
                    "There is no /{word}. Did you mean /{meant}? To send it as a message, start with /ask."
                ));
            }
        }
        Line::Message => {}
    }
    let Content { text, quote, attachments, files, more_within } = content;
    let text = match quote {
        Some(quote) => format!("> {}\n\n{text}", quote.trim().replace('\n', "\n> ")).trim_end().to_owned(),
        None => text,
    };
    if let Some(chat) = caller.source.chat()
        && let Some(held) = held_piece(db, chat, Some(&caller.person))?
    {
        return join(db, held, &text, attachments, more_within, limit);
    }
    if text.trim().is_empty() && attachments.is_empty() {
        return Err(misuse!("The message is empty. Write something, or see /help."));
    }
    enqueue(db, caller, Work::Message { text, attachments, files }, more_within)
}

pub fn too_long(limit: usize) -> anyhow::Error {
    let limit = words::count(limit as u64, "byte");
    misuse!("The message is over the limit of {limit}. Send less of it, or raise `limits.message_bytes`.")
}

pub fn enqueue(db: &Db, caller: &Caller, work: Work, hold: Option<Duration>) -> Result<Taken> {
    let ahead = db.queue_length(&caller.session)?;
    check_room(db, caller.config, ahead)?;
    let request = Request { person: caller.person.clone(), source: caller.source.clone(), work };
    let turn = db.enqueue(&caller.session, &request)?;
    if let Some(hold) = hold {
        db.hold(turn, &request, Time::now() + hold)?;
    }
    Ok(Taken::Queued { turn, ahead })
}

fn check_room(db: &Db, config: &Config, ahead: u64) -> Result<()> {
    let limits = &config.limits;
    anyhow::ensure!(
        ahead < limits.queue_length,
        "This session already has {} waiting (`limits.queue_length`). Send this one again when they are answered.",
        words::count(ahead, "message")
    );
    anyhow::ensure!(
        ahead > 0 || db.busy_session_count()? < limits.concurrent_turns.get() as u64,
        "Baton is running {} at once already (`limits.concurrent_turns`). Send this again in a moment.",
        words::count(limits.concurrent_turns.get() as u64, "turn")
    );
    Ok(())
}

/// The start of a split paste or an album that this person is still sending.
fn held_piece(db: &Db, chat: &Address, person: Option<&Person>) -> Result<Option<Turn>> {
    let Some(session) = db.chat(chat)?.session else { return Ok(None) };
    let theirs =
        |turn: &Turn| Some(&turn.request.person) == person && turn.request.source.chat() == Some(chat);
    Ok(db.held(&session)?.into_iter().rfind(theirs))
}

fn join(
    db: &Db,
    mut held: Turn,
    piece: &str,
    more: Vec<Attachment>,
    hold: Option<Duration>,
    limit: usize,
) -> Result<Taken> {
    if let Work::Message { text, attachments, .. } = &mut held.request.work {
        if !text.is_empty() && !piece.is_empty() {
            text.push('\n');
        }
        text.push_str(piece);
        attachments.extend(more);
        if text.len() > limit {
            return Err(too_long(limit));
        }
    }
    db.hold(held.id, &held.request, Time::now() + hold.unwrap_or_default())?;
    db.wake(store::Wake::Session(held.session));
    Ok(Taken::Queued { turn: held.id, ahead: 0 })
}

/// The terminal's side of `from_chat`.
pub fn from_terminal(
    app: &App,
    db: &Db,
    source: Source,
    session: SessionId,
    cwd: &Path,
    content: Content,
) -> Result<Taken> {
    let config = app.config();
    take(
        db,
        &Caller { app, config: &config, person: Person::owner(), source, session, cwd: Some(cwd) },
        content,
    )
}

//! What becomes of a chat's input. It is recognised, checked, and queued or answered in one
//! transaction, so a crash can neither lose it nor act on it twice.

use anyhow::Result;
use baton_api::commands::{self as table, Command, Line};
use baton_api::{Input, Origin};

use super::pairing;
use super::rates::Rates;
use crate::commands::{self, Caller, FollowUp, Taken};
use crate::config::Settings;
use crate::domain::{Address, Person, Platform, Source, Work};
use crate::metrics::METRICS;
use crate::session::access;
use crate::session::queue::{self, Content};
use crate::store::{self, Db, OutboundMessage};
use crate::words;

pub struct Intake<'a> {
    pub db: &'a Db,
    pub settings: &'a Settings,
    pub rates: &'a Rates,
    pub platform: Platform,
}

enum Screened {
    Serve(Person),
    Tell(String),
    Ignore,
}

impl Intake<'_> {
    pub fn take(&self, input: Input) -> Result<Option<FollowUp>> {
        let Input { origin, bot, id, text, quote, attachments, more_within, overheard, .. } = input;
        let (db, chat) = (self.db, Address::of(self.platform, &origin));
        let person = access::person_at(db, &self.settings.current(), self.platform, &origin)?;
        match &person {
            None if !chat.direct => return pairing::void_if_code(db, &text).map(|()| None),
            Some(person) if overheard && queue::held_piece(db, &chat, person)?.is_none() => return Ok(None),
            _ => {}
        }
        if !db.first_sight(&format!("{}:{bot}:{}:{id}", self.platform.key(), origin.chat.id))? {
            return Ok(None);
        }
        db.unblock(&chat)?;
        let answer = |message: OutboundMessage| {
            db.post(&chat, &OutboundMessage { answers: Some(id.clone()), ..message })
        };
        let person = match self.screen(&origin, person, &text)? {
            Screened::Serve(person) => person,
            Screened::Tell(text) => return answer(OutboundMessage::markdown(text)).map(|()| None),
            Screened::Ignore => return Ok(None),
        };
        METRICS.input();
        let session = db.session_of_chat(&chat, &person)?;
        let source = source_of(self.platform, &origin, &id, &person);
        let caller = Caller::new(self.settings, person, source, session);
        let content = Content { text, quote, attachments, files: Vec::new(), more_within };
        let (message, follow_up) = match db.atomically(|db| serve(db, &caller, &chat, content)) {
            Ok(served) => served,
            Err(error) if store::is_transient(&error) => return Err(error),
            Err(error) => (Some(OutboundMessage::markdown(store::explain(&error))), None),
        };
        message.map_or(Ok(()), answer).map(|()| follow_up)
    }

    fn screen(&self, origin: &Origin, person: Option<Person>, text: &str) -> Result<Screened> {
        let tell = |text: Option<String>| text.map_or(Screened::Ignore, Screened::Tell);
        if let Line::Command(spec, code) = table::parse(text)
            && spec.command == Command::Pair
            && origin.space.is_none()
        {
            return pairing::redeem(
                self.db,
                self.settings,
                &Address::direct(self.platform, &origin.user),
                code,
            )
            .map(tell);
        }
        let Some(person) = person else {
            let hint = "This bot is private. If you have a code from `baton pair`, send `/pair CODE`.";
            return Ok(tell(
                self.db.take_hint(&Address::direct(self.platform, &origin.user))?.then(|| hint.into()),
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

/// Gives what the chat is told at once, if anything.
fn serve(
    db: &Db,
    caller: &Caller,
    chat: &Address,
    mut content: Content,
) -> Result<(Option<OutboundMessage>, Option<FollowUp>)> {
    if commands::is_report(&content.text) {
        let (report, session) =
            (Some(caller.request(Work::Command { line: content.text })), Some(caller.session.clone()));
        return Ok((Some(OutboundMessage { report, session, ..OutboundMessage::markdown("") }), None));
    }
    if let Some(command) = answer_to_approval(db, caller, chat, &content)? {
        content.text = command;
    }
    Ok(match commands::take(db, caller, content)? {
        Taken::Answered(result) => {
            let message = OutboundMessage {
                buttons: result.buttons,
                approval: result.asks,
                ..OutboundMessage::markdown(result.text)
            };
            (Some(message), result.follow_up)
        }
        Taken::Queued(queued)
            if queued.ahead > 0 && db.front(&caller.session)?.is_some_and(|front| front.has_begun()) =>
        {
            let notice = queued.notice(db, &caller.session)?.map(OutboundMessage::markdown);
            (notice.map(|notice| OutboundMessage { while_waiting: Some(queued.turn), ..notice }), None)
        }
        Taken::Queued(_) => (None, None),
    })
}

/// A number, a yes or a no stands for a button, but only once the chat has been shown the question.
fn answer_to_approval(db: &Db, caller: &Caller, chat: &Address, content: &Content) -> Result<Option<String>> {
    if !caller.person.is_owner() || !content.attachments.is_empty() {
        return Ok(None);
    }
    let approval = db.approval_shown_in(chat, &caller.session)?;
    Ok(approval.and_then(|approval| approval.answer(&content.text)).map(|button| button.command))
}

pub fn source_of(platform: Platform, origin: &Origin, input: &str, person: &Person) -> Source {
    let speaker = origin.space.as_ref().map(|_| speaker_name(origin, person));
    Source::Chat {
        chat: Address::of(platform, origin),
        input: input.into(),
        space: origin.space.clone(),
        speaker,
    }
}

/// A display name is anyone's to choose, so it cannot pass for the owner's or close its bracket.
fn speaker_name(origin: &Origin, person: &Person) -> String {
    let name = words::one_line(&origin.user_name.replace(['[', ']', '(', ')'], " "), 40);
    format!("{name} ({})", if person.is_guest() { "guest" } else { &person.0 })
}

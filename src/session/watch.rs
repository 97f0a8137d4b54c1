//! Following a session from a terminal: what other processes write becomes events.

use anyhow::Result;
use baton_api::{Event, Progress};

use super::{App, approvals};
use crate::agent::Context;
use crate::store::{Attention, Body, Db, Entry, Seq, SessionId, TurnId, Wake};
use crate::{recovery, tools, words};

pub struct Watch {
    app: App,
    session: SessionId,
    seen: Seq,
    asked: i64,
    /// The turn that another process is running, and how much of it has been shown.
    remote: Option<(TurnId, Progress, Attention)>,
    facts: Option<Event>,
}

impl Watch {
    /// From now on this terminal gets the session's drafts, and runs what dead processes left in it.
    pub async fn begin(app: &App, session: SessionId) -> Result<Watch> {
        let watched = session.clone();
        let seen = app.store.write_lazily(move |db| {
            db.watch(&watched)?;
            db.wake(Wake::Session(watched.clone()));
            db.last_seq(&watched)
        });
        Ok(Watch { app: app.clone(), session, seen: seen.await?, asked: 0, remote: None, facts: None })
    }

    /// What has happened since the last look.
    pub fn look(&mut self) -> Result<Vec<Event>> {
        let (app, mut events) = (self.app.clone(), Vec::new());
        app.store.read(|db| {
            for entry in db.entries_after(&self.session, self.seen)? {
                self.seen = entry.seq;
                if entry.writer != app.store.me() {
                    events.extend(self.retell(entry));
                }
            }
            self.follow_remote_turn(db, &mut events)?;
            for question in db.open_questions()? {
                if question.session == self.session && question.id > self.asked {
                    self.asked = question.id;
                    events.push(Event::Notice {
                        text: question.text,
                        buttons: approvals::buttons(question.id),
                    });
                }
            }
            let facts = self.facts(db)?;
            if self.facts.replace(facts.clone()).as_ref() != Some(&facts) {
                events.push(facts);
            }
            Ok(events)
        })
    }

    fn retell(&mut self, entry: Entry) -> Vec<Event> {
        if let Some((_, shown, _)) = &mut self.remote
            && matches!(entry.body, Body::Assistant { .. } | Body::Unfinished { .. })
        {
            *shown = Progress::default();
        }
        match entry.body {
            Body::User { person, speaker, text, .. } => {
                vec![Event::Message { origin: entry.origin, speaker: speaker.unwrap_or(person.0), text }]
            }
            Body::Assistant { answer, .. } if answer.calls.is_empty() => {
                vec![Event::Reply { session: self.session.to_string(), text: answer.text }]
            }
            Body::Assistant { answer, .. } => answer
                .calls
                .iter()
                .map(|call| Event::Tool { name: call.name.clone(), summary: tools::summary(call) })
                .collect(),
            Body::ToolResult { name, ok, .. } => vec![Event::ToolDone { name, ok, diff: None }],
            Body::Note { text } => vec![Event::notice(words::escape(&text))],
            Body::Unfinished { why } => vec![Event::Failed { text: why }],
            Body::Reset => vec![Event::notice(format!("The session was reset from {}.", entry.origin))],
            Body::Summary { .. } | Body::Trimmed { .. } => Vec::new(),
        }
    }

    fn follow_remote_turn(&mut self, db: &Db, events: &mut Vec<Event>) -> Result<()> {
        let store = &self.app.store;
        let front = db.front(&self.session)?.filter(|turn| turn.runner != store.me());
        if self.remote.take_if(|(turn, ..)| Some(*turn) != front.as_ref().map(|front| front.id)).is_some() {
            events.push(Event::Idle);
        }
        let Some(front) = front else { return Ok(()) };
        let (_, shown, _) = self.remote.get_or_insert_with(|| {
            events.push(Event::Busy);
            (front.id, Progress::default(), store.attend())
        });
        let Some(now) = db.draft(front.id)? else { return Ok(()) };
        let fresh = now.draft.strip_prefix(&shown.draft).unwrap_or_else(|| {
            events.push(Event::Discard);
            &now.draft
        });
        if !fresh.is_empty() {
            events.push(Event::Delta { text: fresh.into() });
        }
        if let Some((text, until)) = now.waiting.clone().filter(|_| now.waiting != shown.waiting) {
            events.push(Event::Waiting { text, until });
        }
        *shown = now;
        Ok(())
    }

    fn facts(&self, db: &Db) -> Result<Event> {
        let (session, config) = (db.session(&self.session)?, self.app.config());
        let model = self.app.model_of(&session).unwrap_or_default();
        let context_percent = match recovery::window(db, &config, &model)? {
            Some(window) => Some((Context::load(db, &session.id)?.size(0) * 100 / window.max(1)) as u32),
            None => None,
        };
        Ok(Event::Session { id: session.id.0, name: session.name.or(session.title), model, context_percent })
    }
}

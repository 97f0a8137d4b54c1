//! Following a session from a terminal: this process's turns and those of others, as one row of events.

use anyhow::Result;
use baton_api::{Event, Progress};

use super::{App, Ending, News, Report, approvals};
use crate::agent::Context;
use crate::domain::{Answer, Body, Entry, Seq, SessionId, TurnId};
use crate::store::{Attention, Db, Session, Turn, Wake};
use crate::{recovery, words};

pub struct Watch {
    app: App,
    session: SessionId,
    seen: Seq,
    /// The head at the last look, unless this process may have moved it since.
    head: Option<Seq>,
    asked: i64,
    local: Option<Local>,
    remote: Option<Remote>,
    /// What the status line was last worked out from.
    facts: Option<Facts>,
}

/// A turn that this process is running.
#[derive(Default)]
struct Local {
    writing: bool,
    /// Notices that would have split the answer, and follow it instead.
    remarks: Vec<Event>,
}

/// A turn that another process is running.
struct Remote {
    turn: TurnId,
    shown: Progress,
    /// The model's last finished text. The draft lags behind the log, and may still hold it.
    finished: String,
    _attention: Attention,
}

#[derive(PartialEq)]
struct Facts {
    name: Option<String>,
    model: String,
    head: Option<Seq>,
    window: Option<u64>,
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
        let seen = seen.await?;
        Ok(Watch {
            app: app.clone(),
            session,
            seen,
            head: None,
            asked: 0,
            local: None,
            remote: None,
            facts: None,
        })
    }

    /// The events for news of a turn that this process runs.
    pub fn hear(&mut self, report: Report) -> Vec<Event> {
        if report.session != self.session {
            return Vec::new();
        }
        self.head = None;
        let mut events = Vec::new();
        if self.local.is_none() {
            // The turn before this one may have run elsewhere, and its end comes first.
            events = self.look().unwrap_or_default();
            events.push(Event::Busy);
        }
        let local = self.local.get_or_insert_default();
        match report.news {
            News::Event(Event::Busy) => {}
            News::Event(remark @ Event::Notice { .. }) if local.writing => local.remarks.push(remark),
            News::Event(event) => {
                local.writing = matches!(event, Event::Delta { .. });
                events.push(event);
                events.append(&mut local.remarks);
            }
            News::Ended(ending) => {
                events.extend(last_word(&self.session, ending));
                events.append(&mut local.remarks);
                events.push(Event::Idle);
                self.local = None;
            }
        }
        events
    }

    /// What the store shows to have happened since the last look.
    pub fn look(&mut self) -> Result<Vec<Event>> {
        let (app, mut events) = (self.app.clone(), Vec::new());
        app.store.read(|db| {
            let session = db.session(&self.session)?;
            // An undo writes no entry, so only the head shows it.
            if std::mem::replace(&mut self.head, session.head) > session.head && self.local.is_none() {
                events.push(Event::notice("The last turn was taken back from elsewhere."));
            }
            self.follow_log(db, &mut events)?;
            if self.local.is_none() {
                self.follow_remote_turn(db, &mut events)?;
            }
            for question in db.open_questions()? {
                if question.session == self.session && question.id > self.asked {
                    self.asked = question.id;
                    events.push(Event::Notice {
                        text: question.text,
                        buttons: approvals::buttons(question.id),
                    });
                }
            }
            events.extend(self.new_facts(db, session)?);
            Ok(events)
        })
    }

    fn follow_log(&mut self, db: &Db, events: &mut Vec<Event>) -> Result<()> {
        for entry in db.entries_after(&self.session, self.seen)? {
            let foreign = entry.writer != self.app.store.me();
            // The next turn has begun elsewhere, but the end of ours has yet to be heard.
            if foreign && self.local.is_some() {
                break;
            }
            self.seen = entry.seq;
            let steers_from_elsewhere =
                matches!(entry.body, Body::User { steers: true, .. }) && entry.origin != "terminal";
            if foreign || steers_from_elsewhere {
                events.extend(self.retell(entry));
            }
        }
        Ok(())
    }

    fn retell(&mut self, entry: Entry) -> Vec<Event> {
        match entry.body {
            Body::User { person, speaker, text, .. } => {
                vec![Event::Message { origin: entry.origin, speaker: speaker.unwrap_or(person.0), text }]
            }
            Body::Assistant { answer, .. } => self.retell_answer(answer),
            Body::ToolResult { name, ok, .. } => vec![Event::ToolDone { name, ok, diff: None }],
            Body::Note { text } => vec![Event::notice(words::escape(&text))],
            Body::Unfinished { why } => vec![Event::Failed { text: why }],
            Body::Reset => vec![Event::notice(format!("The session was reset from {}.", entry.origin))],
            Body::Summary { .. } | Body::Trimmed { .. } => Vec::new(),
        }
    }

    fn retell_answer(&mut self, answer: Answer) -> Vec<Event> {
        let mut shown = Progress::default();
        if let Some(remote) = &mut self.remote {
            shown = std::mem::take(&mut remote.shown);
            remote.finished.clone_from(&answer.text);
        }
        if answer.calls.is_empty() {
            return vec![Event::Reply { session: self.session.to_string(), text: answer.text }];
        }
        let calls = answer.calls.iter();
        let calls = calls.map(|call| Event::Tool {
            name: call.name.clone(),
            summary: words::one_line(&call.arguments, 100),
        });
        catch_up(shown.draft.trim(), answer.text.trim()).into_iter().chain(calls).collect()
    }

    fn follow_remote_turn(&mut self, db: &Db, events: &mut Vec<Event>) -> Result<()> {
        let front = db.front(&self.session)?.filter(|turn| turn.runner != self.app.store.me());
        if self.remote.take_if(|remote| front.as_ref().is_none_or(|front| front.id != remote.turn)).is_some()
        {
            // Where one turn follows another, the first ended before the second's message.
            let next = events.iter().rposition(|event| matches!(event, Event::Message { .. }));
            events.insert(next.filter(|_| front.is_some()).unwrap_or(events.len()), Event::Idle);
        }
        let Some(Turn { id: turn, .. }) = front else { return Ok(()) };
        let remote = self.remote.get_or_insert_with(|| {
            events.push(Event::Busy);
            // Should the other process die, this one takes its turn over.
            self.app.wake(Wake::Session(self.session.clone()));
            Remote {
                turn,
                shown: Progress::default(),
                finished: String::new(),
                _attention: self.app.store.attend(),
            }
        });
        let Some(mut now) = db.draft(turn)? else { return Ok(()) };
        if remote.finished.trim().starts_with(now.draft.trim()) {
            now.draft.clear();
        }
        events.extend(catch_up(&remote.shown.draft, &now.draft));
        events
            .extend(now.waiting.clone().filter(|_| now.waiting != remote.shown.waiting).map(Event::Waiting));
        remote.shown = now;
        Ok(())
    }

    fn new_facts(&mut self, db: &Db, session: Session) -> Result<Option<Event>> {
        let model = self.app.model_of(&session).unwrap_or_default();
        let window = recovery::window(db, &self.app.config(), &model)?;
        let name = session.name.or(session.title);
        let facts = Some(Facts { name: name.clone(), model: model.clone(), head: session.head, window });
        if facts == self.facts {
            return Ok(None);
        }
        self.facts = facts;
        let context_percent = match window {
            Some(window) => Some((Context::load(db, &session.id)?.size(0) * 100 / window.max(1)) as u32),
            None => None,
        };
        Ok(Some(Event::Session { id: session.id.0, name, model, context_percent }))
    }
}

/// The events that turn the draft on the screen into `text`.
fn catch_up(shown: &str, text: &str) -> Vec<Event> {
    let rest = text.strip_prefix(shown);
    let fresh = Some(rest.unwrap_or(text)).filter(|fresh| !fresh.is_empty());
    let discard = rest.is_none().then_some(Event::Discard);
    discard.into_iter().chain(fresh.map(|text| Event::Delta { text: text.into() })).collect()
}

fn last_word(session: &SessionId, ending: Ending) -> Option<Event> {
    match ending {
        Ending::Reply(text) => Some(Event::Reply { session: session.to_string(), text }),
        Ending::Notice(text) | Ending::Iteration { verdict: text, .. } => Some(Event::notice(text)),
        Ending::Failed { text, .. } => Some(Event::Failed { text }),
        Ending::Silent => None,
    }
}

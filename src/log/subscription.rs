//! Following a session: the entries after a cursor, with the passing events in their places.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::Result;
use baton_api::{Envelope, Event};
use futures_util::stream::{self, BoxStream, StreamExt};

use super::envelope_of;
use crate::domain::{Seq, SessionId};
use crate::store::{self, Db, LogWakes, PassingEvent, Store};

const PAGE: u32 = 100;

/// The stream ends when the session is deleted. `interactive` says that a person reads along.
pub fn subscribe(
    store: &Store,
    session: SessionId,
    after: Seq,
    interactive: bool,
) -> BoxStream<'static, Envelope> {
    let (id, wakes, watched) = (fastrand::i64(1..), store.log_wakes(session.clone()), session.clone());
    let passing = store.read(|db| last_outdated_event(db, &session, after)).unwrap_or(0);
    store.write_detached(move |db| db.watch(id, &watched, interactive));
    let cursor = Cursor { entry: after, passing };
    let subscription = Subscription {
        store: store.clone(),
        session,
        id,
        wakes,
        cursor,
        ready: VecDeque::new(),
        ended: false,
    };
    stream::unfold(subscription, async |mut subscription| Some((subscription.next().await?, subscription)))
        .boxed()
}

/// The events that are on record after the entry `after`. Reading them is not watching.
pub fn replay(store: &Store, session: SessionId, after: Seq) -> BoxStream<'static, Envelope> {
    let store = store.clone();
    let mut cursor = Cursor { entry: after, passing: i64::MAX };
    let pages = std::iter::from_fn(move || match store.read(|db| read_page(db, &session, cursor)) {
        Ok(Some((page, next))) if next != cursor => {
            cursor = next;
            Some(page)
        }
        Ok(_) => None,
        Err(_) if cursor == Cursor::END => None,
        Err(error) => {
            cursor = Cursor::END;
            Some([failure(&error)].into())
        }
    });
    stream::iter(pages.flatten()).boxed()
}

fn failure(error: &anyhow::Error) -> Envelope {
    Event::Failed { text: store::explain(error) }.into()
}

/// A newcomer skips all passing events but those of the step that is under way.
fn last_outdated_event(db: &Db, session: &SessionId, after: Seq) -> Result<i64> {
    let running = db.front(session)?.map(|turn| turn.id);
    let step_began = db.session(session)?.head.unwrap_or(after).min(after);
    let is_outdated = |passing: &&PassingEvent| Some(passing.turn) != running || passing.after < step_began;
    Ok(db.passing_events(session, 0)?.iter().rfind(is_outdated).map_or(0, |passing| passing.id))
}

#[derive(Clone, Copy, PartialEq)]
struct Cursor {
    entry: Seq,
    passing: i64,
}

impl Cursor {
    const END: Cursor = Cursor { entry: Seq(i64::MAX), passing: i64::MAX };
}

struct Subscription {
    store: Store,
    session: SessionId,
    /// Its row among the session's watchers.
    id: i64,
    wakes: LogWakes,
    cursor: Cursor,
    ready: VecDeque<Envelope>,
    ended: bool,
}

impl Subscription {
    async fn next(&mut self) -> Option<Envelope> {
        while self.ready.is_empty() && !self.ended {
            match self.store.read(|db| read_page(db, &self.session, self.cursor)) {
                Ok(Some((_, cursor))) if cursor == self.cursor => {
                    // An idle stream keeps no room for a page.
                    self.ready = VecDeque::new();
                    self.wakes.next().await
                }
                Ok(Some((page, cursor))) => (self.ready, self.cursor) = (page, cursor),
                Ok(None) => self.ended = true,
                Err(error) if store::is_transient(&error) => tokio::time::sleep(Duration::from_secs(1)).await,
                Err(error) => {
                    self.ended = true;
                    return Some(failure(&error));
                }
            }
        }
        self.ready.pop_front()
    }
}

/// `None` if the session is gone.
fn read_page(
    db: &Db,
    session: &SessionId,
    mut cursor: Cursor,
) -> Result<Option<(VecDeque<Envelope>, Cursor)>> {
    if db.find_session(session)?.is_none() {
        return Ok(None);
    }
    let mut entries = db.entries_after(session, cursor.entry, PAGE)?.into_iter();
    let mut passing = db.passing_events(session, cursor.passing)?.into_iter().peekable();
    let mut page = VecDeque::new();
    loop {
        if let Some(PassingEvent { id, turn, event, .. }) =
            passing.next_if(|passing| passing.after <= cursor.entry)
        {
            cursor.passing = id;
            page.push_back(Envelope { turn: Some(turn.0), ..event.into() });
        } else if let Some(entry) = entries.next() {
            cursor.entry = entry.seq;
            page.extend(envelope_of(session, entry));
        } else {
            return Ok(Some((page, cursor)));
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let (id, session) = (self.id, self.session.clone());
        self.store.write_detached(move |db| db.unwatch(id, &session));
    }
}

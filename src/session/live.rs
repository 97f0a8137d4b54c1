//! A running turn's events, on their way to this terminal, to a chat's preview and to other processes.

use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use baton_api::{Event, Progress};
use tokio::sync::watch;

use super::{App, Ending, delivery, lock};
use crate::domain::{SessionId, Source, TurnId, Work};
use crate::store::Turn;

const DRAFT_INTERVAL: Duration = Duration::from_millis(150);

/// What a terminal hears of the turns that its own process runs.
#[derive(Debug)]
pub struct Report {
    pub session: SessionId,
    /// It was asked for in this terminal.
    pub own: bool,
    pub news: News,
}

#[derive(Debug)]
pub enum News {
    Event(Event),
    Ended(Ending),
}

pub struct Live {
    app: App,
    session: SessionId,
    turn: TurnId,
    own: bool,
    progress: watch::Sender<Progress>,
    remarks: Mutex<Vec<String>>,
}

impl Live {
    pub fn begin(app: &App, turn: &Turn) -> Live {
        let (progress, shown) = watch::channel(Progress::default());
        let request = &turn.request;
        let own = matches!(request.source, Source::Terminal { runner, .. } if runner == app.store.me());
        let live = Live {
            app: app.clone(),
            session: turn.session.clone(),
            turn: turn.id,
            own,
            progress,
            remarks: Mutex::default(),
        };
        if let Work::Message { text, .. } = &request.work
            && !own
            && app.terminal.get().is_some()
        {
            let speaker = request.source.speaker().unwrap_or_else(|| request.person.to_string());
            live.emit(Event::Message { origin: request.source.label(), speaker, text: text.clone() });
        }
        live.emit(Event::Busy);
        if let Source::Chat { chat, input, .. } = &request.source
            && !matches!(request.work, Work::Note { .. })
        {
            delivery::show(app, chat, delivery::Show::new(turn.id, input, shown));
        }
        live
    }

    pub fn emit(&self, event: Event) {
        match &event {
            Event::Fault(fault) => self.app.metrics.fault(&fault.reason),
            Event::Notice { text, .. } => {
                let mut remarks = lock(&self.remarks);
                if remarks.contains(text) {
                    return;
                }
                remarks.push(text.clone());
            }
            _ => {}
        }
        self.progress.send_modify(|progress| progress.apply(&event));
        self.report(News::Event(event));
    }

    /// Tells only this terminal.
    pub fn report(&self, news: News) {
        if let Some(terminal) = self.app.terminal.get() {
            terminal.send(Report { session: self.session.clone(), own: self.own, news }).ok();
        }
    }

    pub fn remarks(&self) -> Vec<String> {
        lock(&self.remarks).clone()
    }

    pub fn end(&self, ending: Ending) {
        self.report(News::Ended(ending));
    }

    /// Copies the progress into the store, but only while another process is watching.
    pub async fn share_drafts(&self, mut changes: watch::Receiver<()>) -> Infallible {
        let (store, mut progress) = (&self.app.store, self.progress.subscribe());
        let mut shared = Progress::default();
        loop {
            tokio::time::sleep(DRAFT_INTERVAL).await;
            let watchers = store.read(|db| db.watchers(&self.session)).unwrap_or_default();
            progress.mark_unchanged();
            let watched =
                watchers.into_iter().any(|watcher| watcher != store.me() && store.is_alive(watcher));
            if watched && *progress.borrow() != shared {
                shared = progress.borrow().clone();
                let (turn, draft) = (self.turn, shared.clone());
                store.write_lazily(move |db| db.save_draft(turn, &draft)).await.ok();
            }
            tokio::select! {
                _ = progress.changed() => {}
                _ = changes.changed() => {}
            }
        }
    }
}

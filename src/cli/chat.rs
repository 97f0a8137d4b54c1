//! `baton` at a terminal: joins the terminal adapter's thread to the core.

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use anyhow::Result;
use baton_api::{Choice, Console, Event};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use super::{Talk, opening, tell};
use crate::config::Paths;
use crate::domain::SessionId;
use crate::session::{App, Ending, Mode, Report, Seat, Taken, Watch, queued_notice, recap, reload};
use crate::words;

struct Keyboard {
    seat: Seat,
    lines: UnboundedSender<String>,
}

impl Console for Keyboard {
    fn submit(&self, line: String) {
        self.lines.send(line).ok();
    }

    fn complete(&self, command: &str, typed: &str) -> Vec<Choice> {
        self.seat.complete(command, typed)
    }
}

pub async fn run(paths: &Paths, talk: &Talk) -> Result<ExitCode> {
    let app = App::start(paths, Mode::Terminal)?;
    let outcome = chat(&app, talk).await;
    app.close().await;
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn chat(app: &App, talk: &Talk) -> Result<()> {
    opening::find_model(app, true).await?;
    let session = opening::session(app, talk).await?;
    let (seat, reports) = Seat::take(app.clone(), session.id.clone(), opening::current_folder()?, true);
    let (screen, events) = std::sync::mpsc::channel();
    let mut relay = Relay { watch: Watch::begin(app, session.id.clone()).await?, seat: seat.clone(), screen };
    if session.head.is_some() {
        relay.show([Event::notice(app.store.read(|db| recap(db, &session))?)]);
    }
    relay.look();

    let (mut terminate, mut hangup) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    let (lines, mut typed) = mpsc::unbounded_channel();
    let keyboard = Arc::new(Keyboard { seat: seat.clone(), lines });
    let history = app.config().paths.history();
    let mut terminal = tokio::task::spawn_blocking(move || baton_terminal::chat(keyboard, events, &history));
    let left = tokio::select! {
        () = relay.run(reports, &mut typed) => None,
        left = &mut terminal => Some(left),
        _ = terminate.recv() => None,
        _ = hangup.recv() => None,
    };
    // A line that was entered just before leaving still counts.
    while let Ok(line) = typed.try_recv() {
        relay.submit(&line).await;
    }
    // With no more events to come, the chat puts the terminal back as it found it.
    drop(relay);
    let left = match left {
        Some(left) => left,
        None => terminal.await,
    };
    seat.leave().await;
    farewell(&seat)?;
    Ok(left??)
}

/// Carries typed lines to the core, and its events to the screen.
struct Relay {
    seat: Seat,
    watch: Watch,
    screen: Sender<Event>,
}

impl Relay {
    async fn run(&mut self, mut reports: UnboundedReceiver<Report>, typed: &mut UnboundedReceiver<String>) {
        let screen = self.screen.clone();
        let broken = move |text| drop(screen.send(Event::Failed { text }));
        let mut settings = std::pin::pin!(reload::follow(self.seat.app.clone(), broken));
        let mut changes = self.seat.changes();
        loop {
            tokio::select! {
                biased;
                Some(line) = typed.recv() => self.submit(&line).await,
                Some(report) = reports.recv() => {
                    let events = self.watch.hear(report);
                    self.show(events);
                }
                _ = changes.changed() => {}
                () = &mut settings => return,
            }
            if reports.is_empty() {
                self.look();
            }
        }
    }

    async fn submit(&mut self, line: &str) {
        if let Err(error) = self.try_submit(line).await {
            self.show([Event::Failed { text: Ending::explain(&error) }]);
        }
    }

    async fn try_submit(&mut self, line: &str) -> Result<()> {
        let before = self.seat.session();
        match self.seat.submit(line, "").await? {
            Taken::Answered(answer) => {
                if let Some(session) = answer.switched_to {
                    self.show([Event::Idle]);
                    if session != before {
                        self.show(self.left_behind(&before)?);
                    }
                    self.watch = Watch::begin(&self.seat.app, session).await?;
                }
                self.show([Event::Notice { text: answer.text, buttons: answer.buttons }]);
            }
            Taken::Queued { ahead: 0, .. } => {}
            Taken::Queued { ahead, .. } => {
                let notice = self.seat.app.store.read(|db| queued_notice(db, &self.seat.session(), ahead))?;
                self.show([Event::notice(notice)]);
            }
        }
        Ok(())
    }

    /// Only the current session is on the screen, so a reply that is owed in another would go unseen.
    fn left_behind(&self, session: &SessionId) -> Result<Option<Event>> {
        let store = &self.seat.app.store;
        if !store.read(|db| db.has_work(session, store.me()))? {
            return Ok(None);
        }
        let back = words::code(&format!("/resume {}", store.read(|db| db.session(session))?.handle()));
        Ok(Some(Event::notice(format!("The turn goes on out of sight. {back} shows its reply."))))
    }

    /// A look that fails is made up for by the next.
    fn look(&mut self) {
        let events = self.watch.look().unwrap_or_default();
        self.show(events);
    }

    fn show(&self, events: impl IntoIterator<Item = Event>) {
        events.into_iter().for_each(|event| drop(self.screen.send(event)));
    }
}

fn farewell(seat: &Seat) -> Result<()> {
    let store = &seat.app.store;
    let Some(session) = store.read(|db| db.find_session(&seat.session()))? else { return Ok(()) };
    if store.read(|db| db.has_work(&session.id, store.me()))? {
        tell("The work in hand goes on in the gateway, or when you resume.");
    }
    tell(&format!("Resume with: baton -r {}", shlex::try_quote(session.handle())?));
    Ok(())
}

//! `baton` at a terminal: joins the terminal adapter's thread to the core.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use baton_api::{Choice, Console, Event};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use super::{Talk, opening, tell};
use crate::config::Paths;
use crate::session::{App, Ending, Mode, News, Report, Seat, Taken, Watch, queued_notice, recap, reload};
use crate::store::Wake;

struct Keyboard {
    seat: Seat,
    lines: mpsc::UnboundedSender<String>,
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
    let (seat, mut reports) = Seat::take(app.clone(), session.id.clone(), opening::current_folder()?, true);
    let (screen, events) = std::sync::mpsc::channel();
    let show = |event| drop(screen.send(event));
    let (mut watch, mut changes) = (Watch::begin(app, session.id.clone()).await?, seat.changes());
    watch.look()?.into_iter().for_each(show);
    if session.head.is_some() {
        show(Event::notice(app.store.read(|db| recap(db, &session))?));
    }

    let (lines, mut typed) = mpsc::unbounded_channel();
    let (keyboard, history) =
        (Arc::new(Keyboard { seat: seat.clone(), lines }), app.config().paths.home.join("history"));
    let mut terminal = tokio::task::spawn_blocking(move || baton_terminal::chat(keyboard, events, &history));
    let mut settings =
        std::pin::pin!(reload::follow(app.clone(), |problem| show(Event::Failed { text: problem })));
    let (mut terminate, mut hangup) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    loop {
        tokio::select! {
            biased;
            Some(report) = reports.recv() => {
                if report.session == seat.session() {
                    events_of(report).into_iter().for_each(show);
                }
                if !reports.is_empty() {
                    continue;
                }
            }
            Some(line) = typed.recv() => match seat.submit(&line, "").await {
                Ok(Taken::Answered(answer)) => {
                    if let Some(session) = answer.switched_to {
                        show(Event::Idle);
                        watch = Watch::begin(app, session).await?;
                    }
                    show(Event::Notice { text: answer.text, buttons: answer.buttons });
                }
                Ok(Taken::Queued { ahead: 0, .. }) => {}
                Ok(Taken::Queued { ahead, .. }) => show(Event::notice(queued_notice(ahead))),
                Err(error) => show(Event::Failed { text: Ending::explain(&error) }),
            },
            _ = changes.changed() => {}
            left = &mut terminal => break left??,
            () = &mut settings => {}
            _ = terminate.recv() => break,
            _ = hangup.recv() => break,
        }
        let news = watch.look().unwrap_or_default();
        if news.contains(&Event::Busy) {
            // Should the other process die, this one takes its turn over.
            app.wake(Wake::Session(seat.session()));
        }
        news.into_iter().for_each(show);
    }
    seat.leave().await;
    farewell(&seat)
}

fn events_of(report: Report) -> Vec<Event> {
    let last = match report.news {
        News::Event(event) => return vec![event],
        News::Ended(Ending::Reply(text)) => Some(Event::Reply { session: report.session.0, text }),
        News::Ended(Ending::Notice(text) | Ending::Iteration { verdict: text, .. }) => {
            Some(Event::notice(text))
        }
        News::Ended(Ending::Failed { text, .. }) => Some(Event::Failed { text }),
        News::Ended(Ending::Silent) => None,
    };
    last.into_iter().chain([Event::Idle]).collect()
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

//! `baton -p`: one message, with the reply alone on standard output.

use std::io::{IsTerminal, Read};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use baton_api::commands::{self, Command, Line};
use baton_api::markdown::without_markup;
use baton_api::{Event, Wait};
use rustix::event::{PollFd, PollFlags, Timespec};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::UnboundedReceiver;

use super::{Talk, at_a_terminal, opening, say, show, tell};
use crate::config::Paths;
use crate::domain::{Body, Seq, Time, Work};
use crate::misuse::{Misuse, misuse};
use crate::session::{App, Ending, Mode, News, Report, Seat, Taken, queued_notice};
use crate::store::GoalStatus;
use crate::{media, words};

/// How long to queue behind another process's turn that is itself waiting out an outage.
const BEHIND_AN_OUTAGE: Duration = Duration::from_secs(30);

pub async fn run(paths: &Paths, talk: &Talk) -> Result<ExitCode> {
    let outcome = async {
        let app = App::start(paths, Mode::Terminal)?;
        let outcome = converse(&app, talk).await;
        app.close().await;
        outcome
    };
    let outcome = outcome.await;
    if let Err(error) = &outcome
        && talk.json
    {
        say(&serde_json::to_string(&Event::Failed { text: Ending::explain(error) })?);
    }
    outcome
}

async fn converse(app: &App, talk: &Talk) -> Result<ExitCode> {
    let typed = talk.print.as_deref().unwrap_or_default();
    let command = if let Line::Command(spec, _) = commands::parse(typed) { Some(spec.command) } else { None };
    let takes_text = matches!(command, None | Some(Command::Ask | Command::Goal));
    let piped = if takes_text {
        piped_input(app.config().limits.message_bytes, typed.is_empty())?
    } else {
        String::new()
    };
    let session = opening::session(app, talk).await?;
    let (seat, mut reports) = Seat::take(app.clone(), session.id, opening::current_folder()?, false);
    let ending = async {
        if matches!(command, None | Some(Command::Ask)) && session.model.is_none() {
            opening::find_model(app, !talk.json && at_a_terminal()).await?;
        }
        if talk.print.is_none() && piped.trim().is_empty() {
            return Err(misuse!(
                "There is no terminal to chat in. Send one message with -p TEXT, or pipe it in."
            ));
        }
        Exchange { seat: &seat, json: talk.json, ending: None }.run(typed, &piped, &mut reports).await
    };
    let ending = ending.await;
    seat.leave().await;
    let (text, status) = match ending {
        // A pipe gets the model's words as they were written, and Baton's own without their markup.
        Ok(Ending::Notice(text)) if !talk.json && !std::io::stdout().is_terminal() => {
            (without_markup(&text), 0)
        }
        Ok(Ending::Reply(text) | Ending::Notice(text)) => (text, 0),
        Ok(Ending::Iteration { result, status: GoalStatus::Done(_), .. }) => (result, 0),
        Ok(Ending::Iteration { .. }) => ("The goal is not done.".into(), 1),
        Ok(Ending::Failed { text, misuse }) => (text, if misuse { 2 } else { 1 }),
        Ok(Ending::Silent) => (String::new(), 0),
        Err(error) => return Err(error),
    };
    match (status, talk.json) {
        (0, true) => say(&serde_json::to_string(&Event::Reply { session: seat.session().0, text })?),
        (0, false) => show(&text),
        (_, json) => {
            tell(&without_markup(&text));
            if json {
                say(&serde_json::to_string(&Event::Failed { text })?);
            }
        }
    }
    Ok(ExitCode::from(status))
}

fn piped_input(limit: usize, required: bool) -> Result<String> {
    let stdin = std::io::stdin();
    if stdin.is_terminal() {
        return Ok(String::new());
    }
    let mut waiting = [PollFd::new(&stdin, PollFlags::IN)];
    if !required && rustix::event::poll(&mut waiting, Some(&Timespec { tv_sec: 2, tv_nsec: 0 })) == Ok(0) {
        tell("Waiting for standard input. If none is coming, run with </dev/null.");
    }
    let mut bytes = Vec::new();
    stdin.lock().take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(crate::session::too_long(limit));
    }
    media::decode_text(&bytes)
        .ok_or_else(|| misuse!("The piped input is not text. Attach a file with @path instead."))
}

struct Exchange<'a> {
    seat: &'a Seat,
    json: bool,
    /// How the latest turn of our own ended.
    ending: Option<Ending>,
}

impl Exchange<'_> {
    /// Waits until this process has nothing left in the session: one turn, or a whole goal.
    async fn run(
        mut self,
        typed: &str,
        piped: &str,
        reports: &mut UnboundedReceiver<Report>,
    ) -> Result<Ending> {
        let (store, mut changes) = (&self.seat.app.store, self.seat.changes());
        let [mut interrupt, mut terminate, mut hangup] = [
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
            signal(SignalKind::hangup())?,
        ];
        let (session, began) = (self.seat.session(), Time::now());
        let before = store.read(|db| db.last_seq(&session))?;
        let taken = match self.seat.submit(typed, piped).await {
            Err(error) if error.is::<Misuse>() => return Ok(Ending::failure(&error)),
            taken => taken?,
        };
        match taken {
            Taken::Answered(answer) if !answer.starts_work => return Ok(Ending::Notice(answer.text)),
            Taken::Answered(answer) => self.print(&Event::notice(answer.text)),
            Taken::Queued { ahead: 0, .. } => {}
            Taken::Queued { ahead, .. } => {
                self.print(&Event::notice(store.read(|db| queued_notice(db, &session, ahead))?))
            }
        }
        let mut running = false;
        loop {
            changes.mark_unchanged();
            let (busy, front) =
                store.read(|db| Ok((db.has_work(&session, store.me())?, db.front(&session)?)))?;
            if !busy && !running && reports.is_empty() {
                return self.ending.take().map_or_else(|| self.answered_elsewhere(before), Ok);
            }
            let outage = front.is_some_and(|front| {
                front.parked_since.is_some() && !front.request.source.is_one_shot_of(store.me())
            });
            if outage && began.elapsed() > BEHIND_AN_OUTAGE {
                bail!(
                    "An earlier turn is still waiting for a provider. Your message stays queued behind it; /status shows more."
                );
            }
            tokio::select! {
                Some(report) = reports.recv() => if report.own {
                    running = !matches!(report.news, News::Ended(_));
                    self.hear(report.news);
                },
                _ = changes.changed() => {}
                () = tokio::time::sleep(Duration::from_secs(1)), if outage => {}
                _ = interrupt.recv() => self.abandon(true).await?,
                _ = terminate.recv() => self.abandon(false).await?,
                _ = hangup.recv() => self.abandon(false).await?,
            }
        }
    }

    /// Stops our own work. A goal outlives its terminal, unless Ctrl-C stops it.
    async fn abandon(&self, stop_goal: bool) -> Result<()> {
        let (store, session) = (&self.seat.app.store, self.seat.session());
        let queue = store.read(|db| db.queue(&session))?;
        let Some(place) = queue.iter().position(|turn| turn.request.source.is_one_shot_of(store.me())) else {
            return Ok(());
        };
        let own = queue[place].clone();
        if own.request.work == Work::Goal && !stop_goal {
            bail!("The goal goes on in the gateway, or when this session is next opened.");
        }
        if place == 0 || own.request.work == Work::Goal {
            return self.seat.submit(if place == 0 { "/stop" } else { "/goal pause" }, "").await.map(drop);
        }
        store.write(move |db| db.stop(&own)).await?;
        bail!("Stopped.")
    }

    fn hear(&mut self, news: News) {
        match news {
            News::Event(Event::Reply { text, .. }) => self.print(&Event::notice(text)),
            News::Event(event) => self.print(&event),
            News::Ended(ending) => {
                if let Ending::Iteration { verdict, .. } = &ending {
                    self.print(&Event::notice(verdict));
                }
                self.ending = Some(ending);
            }
        }
    }

    /// The message steered a turn in another process, whose ending is in the log.
    fn answered_elsewhere(&self, before: Seq) -> Result<Ending> {
        let entries = self.seat.app.store.read(|db| db.entries_after(&self.seat.session(), before))?;
        let from_ours =
            entries.into_iter().skip_while(|entry| !matches!(entry.body, Body::User { steers: true, .. }));
        let mut endings = from_ours.filter_map(|entry| match entry.body {
            Body::Assistant { answer, .. } if answer.calls.is_empty() => Some(Ending::Reply(answer.text)),
            Body::Unfinished { why } => Some(Ending::Failed { text: why, misuse: false }),
            _ => None,
        });
        Ok(endings.next().unwrap_or(Ending::Failed {
            text: "The session was deleted or restored meanwhile.".into(),
            misuse: false,
        }))
    }

    fn print(&self, event: &Event) {
        match event {
            Event::Busy => {}
            _ if self.json => say(&serde_json::to_string(event).unwrap_or_default()),
            Event::Fault(fault) => {
                tell(&format!("{}/{}: {} ({})", fault.provider, fault.model, fault.reason, fault.action))
            }
            Event::Waiting(Wait { text, since, until }) => {
                tell(&format!(
                    "{}; {} elapsed. Next try in {}.",
                    text.replace('\n', "; "),
                    words::span(Time(*since).elapsed()),
                    words::span(Time(*until + 999).remaining())
                ));
            }
            Event::Tool { name, summary } => tell(&format!("▸ {name} {summary}")),
            Event::Notice { text, .. } => tell(&without_markup(text)),
            _ => {}
        }
    }
}

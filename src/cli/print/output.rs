//! What `baton -p` prints.

use std::io::IsTerminal;
use std::process::ExitCode;
use std::sync::mpsc;
use std::thread::JoinHandle;

use baton_api::markdown::without_markup;
use baton_api::{Envelope, Event, TurnOutcome, Wait};

use crate::cli::{say, show, tell};
use crate::domain::Time;
use crate::words;

/// What is printed last.
pub struct FinalOutput {
    pub outcome: TurnOutcome,
    /// Markdown.
    pub text: String,
    /// The model wrote it.
    pub is_reply: bool,
    pub session: String,
    /// The `seq`, the turn and the time of the event that it comes from.
    pub place: (Option<i64>, Option<i64>, Option<i64>),
    /// The terminal has closed, and the turn has not ended.
    pub hung_up: bool,
}

impl FinalOutput {
    pub fn new(session: &str, outcome: TurnOutcome, text: impl Into<String>) -> FinalOutput {
        FinalOutput {
            outcome,
            text: text.into(),
            is_reply: false,
            session: session.into(),
            place: (None, None, None),
            hung_up: false,
        }
    }
}

/// Prints from a thread of its own, so that a reader who stops reading does not hold up the turn.
pub struct Output {
    events: mpsc::Sender<Envelope>,
    thread: JoinHandle<()>,
}

impl Output {
    pub fn start(json: bool) -> Output {
        let (events, queued) = mpsc::channel::<Envelope>();
        let print = move || {
            queued
                .iter()
                .for_each(|envelope| if json { say_json(&envelope) } else { describe(envelope.event) })
        };
        Output { events, thread: std::thread::spawn(print) }
    }

    pub fn show(&self, envelope: Envelope) {
        self.events.send(envelope).ok();
    }

    /// Waits until everything is printed.
    pub fn finish(self) {
        drop(self.events);
        self.thread.join().ok();
    }
}

fn say_json(envelope: &Envelope) {
    say(&serde_json::to_string(envelope).unwrap_or_default());
}

fn describe(event: Event) {
    match event {
        Event::Fault(fault) => {
            tell(&format!("{}/{}: {} ({})", fault.provider, fault.model, fault.reason, fault.action))
        }
        Event::Waiting(Wait { text, since, until }) => tell(&format!(
            "{}; {} elapsed. Next try in {}.",
            text.replace('\n', "; "),
            words::span(Time(since).elapsed()),
            words::span(Time(until + 999).remaining())
        )),
        Event::Remark { text } => tell(text.trim()),
        Event::Tool { name, summary, .. } => tell(&format!("▸ {name} {summary}")),
        Event::Notice { text, .. } => tell(&without_markup(&text)),
        Event::Approval(approval) => tell(&without_markup(&approval.text)),
        _ => {}
    }
}

pub fn print_last(
    FinalOutput { outcome, text, is_reply, session, place: (seq, turn, at), .. }: FinalOutput,
    json: bool,
) -> ExitCode {
    if outcome != TurnOutcome::Done {
        tell(&without_markup(&text));
        if json {
            say_json(&Envelope { seq, turn, at, ..Event::Failed { text }.into() });
        }
        return ExitCode::from(if outcome == TurnOutcome::Refused { 2 } else { 1 });
    }
    if json {
        say_json(&Envelope { seq, turn, at, ..Event::Reply { session, text }.into() });
    } else if is_reply || std::io::stdout().is_terminal() {
        show(&text);
    } else {
        // A pipe gets the model's words as they were written, and Baton's own without their markup.
        say(&without_markup(&text));
    }
    ExitCode::SUCCESS
}

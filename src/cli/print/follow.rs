//! Following one input to its end: a command, a turn or a whole goal.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use baton_api::{Accepted, Client, ClientError, Envelope, Event, InputId, Op, SessionStatus, TurnOutcome};
use futures_util::StreamExt;

use super::output::{FinalOutput, Output};
use crate::cli::signals::Signals;

/// How long to queue behind another turn that is itself waiting out an outage.
const BEHIND_AN_OUTAGE: Duration = Duration::from_secs(30);
const STAYS_QUEUED: &str = "An earlier turn is still waiting for a provider. Your message stays queued behind it; /status shows more.";
const CONTINUES: &str = "continues in the gateway, or when this session is next opened.";

pub async fn send(
    client: &dyn Client,
    session: &SessionStatus,
    op: Op,
    is_goal: bool,
    output: &Output,
    signals: &mut Signals,
) -> Result<FinalOutput> {
    let (id, input) = (&session.id, InputId::random());
    let mut events = client.subscribe(id, session.last_seq);
    let turn = match client.submit(input.clone(), id, op).await {
        Ok(Accepted::Queued { turn, notice }) => {
            notice.into_iter().for_each(|notice| output.show(Event::notice(notice).into()));
            turn
        }
        Ok(Accepted::Answered { text, switched_to, .. }) => {
            return Ok(FinalOutput::new(switched_to.as_ref().unwrap_or(id), TurnOutcome::Done, text));
        }
        Ok(Accepted::Done) => return Ok(FinalOutput::new(id, TurnOutcome::Done, "")),
        Err(ClientError::Refused(text)) => return Ok(FinalOutput::new(id, TurnOutcome::Refused, text)),
        Err(error) => return Err(error.into()),
    };
    let last = FinalOutput::new(id, TurnOutcome::Done, "");
    let mut follower = Follower { input, own: turn, followed: turn, is_goal, unshown: Vec::new(), last };
    let (began, mut stopping) = (Instant::now(), false);
    loop {
        tokio::select! {
            envelope = events.next() => {
                let Some(envelope) = envelope else {
                    client.stop_reconnecting();
                    bail!("The turn cannot be followed to its end. {}", client.status(id).await.err().map(|why| why.to_string()).unwrap_or_default());
                };
                match follower.hear(envelope, output) {
                    Heard::End => return Ok(follower.last),
                    // The iteration that was to be stopped had just ended.
                    Heard::NextIteration if stopping => {}
                    Heard::NextIteration | Heard::Other => continue,
                }
            }
            () = tokio::time::sleep(Duration::from_secs(1)) => {
                if began.elapsed() > BEHIND_AN_OUTAGE && follower.is_behind_an_outage(&client.status(id).await?) {
                    bail!(STAYS_QUEUED);
                }
                continue;
            }
            _ = signals.hangup.recv() => {
                let text = format!("The {} {CONTINUES}", if follower.is_goal { "goal" } else { "turn" });
                return Ok(FinalOutput { hung_up: true, ..FinalOutput::new(id, TurnOutcome::Stopped, text) });
            }
            _ = signals.terminate.recv() => if follower.is_goal { bail!("The goal {CONTINUES}") },
            _ = signals.interrupt.recv() => {}
        }
        let is_queued = client.status(id).await?.turn.is_some_and(|running| running < follower.own);
        client.submit(InputId::random(), id, Op::Interrupt { turn: Some(follower.own) }).await?;
        // A second signal does not wait for a turn whose end cannot be stored.
        if is_queued || (std::mem::replace(&mut stopping, true) && !follower.is_goal) {
            bail!("Stopped.");
        }
    }
}

struct Follower {
    input: InputId,
    own: i64,
    /// Another turn than `own`, if the message has joined that one.
    followed: i64,
    is_goal: bool,
    /// Replies and failures so far, which are shown if the turn proves to be a goal's.
    unshown: Vec<Envelope>,
    last: FinalOutput,
}

enum Heard {
    End,
    NextIteration,
    Other,
}

impl Follower {
    /// Shows an event of the followed turn. The words that may be the last are kept for the end.
    fn hear(&mut self, envelope: Envelope, output: &Output) -> Heard {
        let Envelope { event, seq, turn, at, pictures } = envelope;
        let in_its_place = |event| Envelope { event, seq, turn, at, pictures: pictures.clone() };
        if let (Event::Message { input: Some(input), .. }, Some(turn)) = (&event, turn)
            && *input == self.input
        {
            self.followed = turn;
        }
        if turn != Some(self.followed) {
            return Heard::Other;
        }
        let is_reply = matches!(event, Event::Reply { .. });
        if let Event::Reply { text, .. } | Event::CommandResult { text, .. } | Event::Failed { text } = &event
        {
            self.unshown.push(in_its_place(Event::notice(text)));
        }
        // An answer to a goal's question, or `/budget more`, resumes the goal.
        self.is_goal |= matches!(event, Event::Verdict { .. }) && self.followed == self.own;
        if self.is_goal {
            self.unshown.drain(..).for_each(|envelope| output.show(envelope));
        }
        match event {
            // A message that joined a goal's iteration has its answer, whatever becomes of the goal.
            Event::Failed { .. } if !self.is_goal && self.last.is_reply => {}
            Event::TurnEnded { outcome, .. } if !self.is_goal => {
                self.last.outcome = if self.last.is_reply { TurnOutcome::Done } else { outcome };
                return Heard::End;
            }
            Event::Reply { text, .. } | Event::CommandResult { text, .. } | Event::Failed { text } => {
                (self.last.text, self.last.is_reply, self.last.place) = (text, is_reply, (seq, turn, at));
            }
            Event::Verdict { text } => output.show(in_its_place(Event::notice(text))),
            Event::TurnEnded { next: Some(next), .. } => {
                (self.own, self.followed) = (next, next);
                return Heard::NextIteration;
            }
            Event::TurnEnded { outcome, next: None } => {
                if outcome != TurnOutcome::Done {
                    self.last = FinalOutput::new(&self.last.session, outcome, "The goal is not done.");
                }
                return Heard::End;
            }
            Event::TurnStarted | Event::Message { .. } | Event::HeadMoved { .. } => {}
            Event::Reasoning { .. } | Event::ToolOutput { .. } => {}
            event => output.show(in_its_place(event)),
        }
        Heard::Other
    }

    fn is_behind_an_outage(&self, status: &SessionStatus) -> bool {
        status.parked && status.turn != Some(self.own)
    }
}

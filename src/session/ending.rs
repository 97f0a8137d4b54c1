//! The one transaction that ends a turn: its last entry, its reply and its removal from the inbox.

use anyhow::Result;

use super::turn::{self, SetAside, Stopped};
use super::{App, access, goal};
use crate::config::Config;
use crate::domain::{Address, Body, Source, Work};
use crate::misuse::Misuse;
use crate::store::{self, Db, GoalStatus, OutboundMessage, Turn};
use crate::{agent, cron, secrets, words};

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// The model's answer.
    Reply(String),
    /// A command's answer.
    Notice(String),
    Failed {
        text: String,
        misuse: bool,
    },
    /// An iteration of a goal: what the worker said, and what came of it.
    Iteration {
        result: String,
        verdict: String,
        status: GoalStatus,
    },
    Silent,
}

/// A turn's last change to the store. It may be tried more than once, and takes effect once.
pub type Finish = Box<dyn Fn(&Db) -> Result<Ending> + Send + Sync>;

impl Ending {
    pub fn explain(error: &anyhow::Error) -> String {
        let fix = if store::is_damage(error) { &format!("\n\n{}", store::DAMAGE_FIX) } else { "" };
        secrets::mask(&format!("{error:#}{fix}"))
    }

    pub fn failure(error: &anyhow::Error) -> Ending {
        Ending::Failed { text: Ending::explain(error), misuse: error.is::<Misuse>() }
    }

    fn text(&self) -> Option<String> {
        match self {
            Ending::Reply(text) | Ending::Notice(text) | Ending::Failed { text, .. } => Some(text.clone()),
            Ending::Iteration { result, verdict, .. } => Some(format!("{result}\n\n{verdict}").trim().into()),
            Ending::Silent => None,
        }
    }
}

/// `remarks` are the turn's notices, which a chat gets beneath the reply.
pub async fn conclude(
    app: &App,
    turn: &Turn,
    outcome: Result<Finish>,
    remarks: Vec<String>,
) -> Result<Ending> {
    let in_chat = turn.request.source.chat().is_some();
    let (shared, id) = (app.clone(), turn.id);
    let conclude = move |db: &Db| {
        let Some(turn) = db.turn(id)? else { return Ok(Ending::failure(&Stopped.into())) };
        let config = shared.config();
        let ending = match outcome.as_ref().map(|finish| db.atomically(finish)) {
            Ok(Ok(ending)) => ending,
            Ok(Err(error)) if store::is_transient(&error) => return Err(error),
            Ok(Err(error)) => fail(db, &config, &turn, &error)?,
            Err(error) => fail(db, &config, &turn, error)?,
        };
        deliver(&shared, db, &turn, &ending, &remarks)?;
        Ok(ending)
    };
    // A chat's reply is synced by the write that comes just before it is sent.
    if in_chat {
        app.store.write_lazily_retrying(conclude).await
    } else {
        app.store.write_retrying(conclude).await
    }
}

fn fail(db: &Db, config: &Config, turn: &Turn, error: &anyhow::Error) -> Result<Ending> {
    let (origin, why) = (turn.request.source.label(), Ending::explain(error));
    let interrupted = error.is::<Stopped>() || error.is::<SetAside>();
    let in_log = match &turn.request.work {
        Work::Message { text, .. } if !turn.logged && interrupted && !text.trim().is_empty() => {
            turn::log_message(db, turn, text, &[]).map(|()| true)?
        }
        Work::Command { line } => turn.logged && super::commands::is_retry(line),
        _ => turn.logged,
    };
    if in_log {
        agent::close_open_calls(db, &turn.session, &origin, "the turn was stopped")?;
        db.append(&turn.session, &origin, Body::Unfinished { why: why.clone() })?;
    }
    Ok(match turn.request.work {
        Work::Goal => goal::interrupted(db, config, turn, &why, interrupted)?,
        _ if in_log && !why.contains("/retry") && !matches!(turn.request.source, Source::Job { .. }) => {
            Ending::Failed {
                text: format!("{why}\n\nUse /retry to try again."),
                misuse: error.is::<Misuse>(),
            }
        }
        _ => Ending::failure(error),
    })
}

fn deliver(app: &App, db: &Db, turn: &Turn, ending: &Ending, remarks: &[String]) -> Result<()> {
    let config = app.config();
    // Messages that steered the turn end with it, and their chats get its reply.
    let mut ended = db.logged_behind(turn)?;
    ended.insert(0, turn.clone());
    ended.iter().try_for_each(|turn| db.finish(turn))?;
    let Some(text) = ending.text() else { return Ok(()) };
    let text = with_remarks(text, remarks);
    let mut told: Vec<Address> = Vec::new();
    for turn in &ended {
        match &turn.request.source {
            Source::Chat { chat, input, .. } if !told.contains(chat) => {
                db.post(
                    chat,
                    &OutboundMessage {
                        answers: Some(input.clone()),
                        ends: Some(turn.id),
                        ..OutboundMessage::markdown(&text)
                    },
                )?;
                told.push(chat.clone());
            }
            Source::Job { run, .. } => {
                let outcome =
                    if let Ending::Reply(reply) = ending { Ok(reply.as_str()) } else { Err(text.as_str()) };
                cron::finish_agent_run(db, &config, *run, outcome)?;
            }
            _ => {}
        }
    }
    if matches!(ending, Ending::Reply(_) | Ending::Iteration { .. }) {
        told.extend(mirror(db, &config, turn, &text, &told)?);
    }
    let goal_ended = matches!(ending, Ending::Iteration { status, .. } if *status != GoalStatus::Active);
    if goal_ended && !turn.stopped && told.is_empty() && !access::is_watched(app, db, turn)? {
        let heading = format!("In session **{}**:", words::escape(db.session(&turn.session)?.label()));
        if let Some(chat) = access::owners_chat(db, &config, Some(&turn.session))? {
            db.post(&chat, &OutboundMessage::markdown(format!("{heading}\n\n{text}")))?;
        }
    }
    Ok(())
}

fn with_remarks(text: String, remarks: &[String]) -> String {
    if remarks.is_empty() {
        return text;
    }
    let in_open_fence = text.lines().filter(|line| line.starts_with("```")).count() % 2 == 1;
    format!(
        "{text}{}\n\n> {}",
        if in_open_fence { "\n```" } else { "" },
        remarks.join("\n").replace('\n', "\n> ")
    )
}

/// Copies an exchange to the session's other chats that asked for it.
fn mirror(db: &Db, config: &Config, turn: &Turn, reply: &str, told: &[Address]) -> Result<Vec<Address>> {
    let mut mirrors = Vec::new();
    for (chat, mirroring) in db.chats_on(&turn.session)? {
        if !mirroring || told.contains(&chat) || !access::may_read(config, &chat, &db.session(&turn.session)?)
        {
            continue;
        }
        let request = db.latest(&turn.session, Body::starts_turn)?;
        let request =
            words::one_line(request.as_ref().and_then(|entry| entry.body.speech()).unwrap_or(""), 500);
        let text = format!("> **{}:** {}\n\n{reply}", turn.request.source.label(), words::escape(&request));
        db.post(&chat, &OutboundMessage::markdown(text))?;
        mirrors.push(chat);
    }
    Ok(mirrors)
}

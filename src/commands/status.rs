//! `/status`.

use anyhow::Result;

use super::{Caller, CommandResult, folder, goals};
use crate::agent::Context;
use crate::session::{SHARED_NOTICE, audience};
use crate::store::{self, Db, Process, Session};
use crate::{recovery, words};

pub fn status(db: &Db, caller: &Caller) -> Result<CommandResult> {
    let session = db.session(&caller.session)?;
    let mut lines = vec![format!("**Session:** {} (`{}`)", words::escape(session.label()), session.id)];
    lines.extend(session.shared.then(|| sharing(&session)));
    let model = db.model_for(&session, &caller.person)?.or_else(|| caller.settings.default_model());
    lines.extend(model.as_ref().map(|model| format!("**Model:** {}", words::code(model))));
    if let Some(model) = &model {
        lines.extend(
            recovery::limitations(db, &caller.config, model)?.iter().map(|line| format!("⚠️ {line}")),
        );
    }
    let used = Context::load(db, &session.id)?.size(0);
    lines.push(
        match model.map(|model| recovery::window(db, &caller.config, &model)).transpose()?.flatten() {
            Some(window) => {
                format!(
                    "**Context:** about {} of {} ({}%)",
                    words::grouped(used),
                    words::count(window, "token"),
                    used * 100 / window.max(1)
                )
            }
            None => format!("**Context:** about {}", words::count(used, "token")),
        },
    );
    lines.push(format!("**State:** {}", activity(db, caller)?));
    lines.extend(processes(db, caller)?);
    lines.extend(db.goal(&session.id)?.map(|goal| format!("**Goal:** {}", goals::status_text(&goal))));
    if caller.person.is_owner() && caller.in_private() {
        lines.push(format!("**Folder:** {}", folder::describe(db, caller)?));
        lines.extend(gateway(db, caller)?);
        lines.push("\n**Providers**".into());
        lines.extend(
            recovery::health(db, &caller.config)?
                .iter()
                .map(|line| format!("- {}", line.trim_start_matches("- "))),
        );
        lines.extend(audience::recently_withheld(db)?.iter().map(|line| format!("- {line}")));
    } else if caller.person.is_owner() {
        lines.push("/status in a direct chat or the terminal also shows the providers.".into());
    }
    Ok(lines.join("\n").into())
}

fn sharing(session: &Session) -> String {
    match session.owner.is_group() {
        true => "**Shared:** this is the group's own session, and everyone in it can read it.".into(),
        false => format!("**Shared:** {SHARED_NOTICE}"),
    }
}

fn activity(db: &Db, caller: &Caller) -> Result<String> {
    let Some(front) = db.front(&caller.session)? else { return Ok("idle".into()) };
    let doing = if !db.is_alive(front.runner) {
        "a turn waits for the gateway or a terminal to run it".into()
    } else if db.open_approval_in(&caller.session)?.is_some() {
        "waiting for /approve or /deny".into()
    } else if let Some(since) = front.parked_since {
        format!("waiting for a provider, for {} now", words::span(since.elapsed()))
    } else {
        format!("running a turn from {}", front.request.source.label())
    };
    Ok(match db.queue_length(&caller.session)? - 1 {
        0 => doing,
        waiting => format!("{doing}, with {waiting} more queued"),
    })
}

fn processes(db: &Db, caller: &Caller) -> Result<Vec<String>> {
    let all = db.processes_of(&caller.session, &caller.person)?;
    let running = all.iter().filter(|process| process.is_running(db));
    let line = |process: &Process| {
        let command = words::code(&words::one_line(&process.command, 80));
        let state = if process.outcome.is_some() { "left something running, started" } else { "started" };
        format!("**Process {}:** {command}, {state} {}", process.id, process.started_at.ago())
    };
    Ok(running.map(line).collect())
}

fn gateway(db: &Db, caller: &Caller) -> Result<Vec<String>> {
    let platforms = caller.config.served_platforms();
    let mut lines = Vec::new();
    if store::gateway_is_running(&caller.config.paths) {
        for platform in platforms {
            lines.push(format!(
                "**{platform}:** {}",
                words::escape(&db.platform_health(platform)?.describe())
            ));
        }
    } else if !platforms.is_empty() {
        lines.push("**Gateway:** not running. `baton gateway` starts it.".into());
    }
    lines.extend(problems(db)?);
    Ok(lines)
}

/// A line of Markdown for each thing that is undelivered, and for a daily snapshot that failed.
pub fn problems(db: &Db) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    if let (owed @ 1.., Some(since)) = db.backlog()? {
        lines.push(format!(
            "**Outbox:** {}, the oldest for {}",
            words::count(owed.into(), "message"),
            words::span(since.elapsed())
        ));
    }
    lines.extend(db.fact(store::snapshot::daily::PROBLEM)?.map(|problem| format!("⚠️ {problem}")));
    for (chat, why) in db.blocked_chats()?.iter().take(10) {
        lines.push(format!("**Blocked:** `{chat}`, until it writes again ({})", words::escape(why)));
    }
    Ok(lines)
}

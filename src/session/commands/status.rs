//! Commands that only report.

use anyhow::Result;
use baton_api::Platform;
use baton_api::commands::TABLE;

use super::{Answer, Asker, goals};
use crate::agent::Context;
use crate::session::platforms::Pulse;
use crate::store::{self, Db};
use crate::{recovery, words};

pub fn status(db: &Db, asker: &Asker) -> Result<Answer> {
    let session = db.session(&asker.session)?;
    let mut lines = vec![format!("**Session:** {} (`{}`)", words::escape(session.label()), session.id)];
    let model = asker.app.model_of(&session);
    lines.extend(model.as_ref().map(|model| format!("**Model:** {}", words::code(model))));
    let used = Context::load(db, &session.id)?.size(0);
    lines.push(match model.map(|model| recovery::window(db, asker.config, &model)).transpose()?.flatten() {
        Some(window) => {
            format!(
                "**Context:** about {} of {} ({}%)",
                words::grouped(used),
                words::count(window, "token"),
                used * 100 / window.max(1)
            )
        }
        None => format!("**Context:** about {}", words::count(used, "token")),
    });
    lines.push(format!("**State:** {}", activity(db, asker)?));
    lines.extend(db.goal(&session.id)?.map(|goal| format!("**Goal:** {}", goals::standing(&goal))));
    if asker.person.is_owner() && asker.in_private() {
        lines.push(format!("**Folder:** {}", words::code(&asker.working_directory(db)?.to_string_lossy())));
        lines.extend(gateway(db, asker)?);
    }
    if asker.person.is_owner() {
        lines.push("\n**Providers**".into());
        lines.extend(
            recovery::health(db, asker.config)?
                .iter()
                .map(|line| format!("- {}", line.trim_start_matches("- "))),
        );
    }
    Ok(lines.join("\n").into())
}

fn activity(db: &Db, asker: &Asker) -> Result<String> {
    let Some(front) = db.front(&asker.session)? else { return Ok("idle".into()) };
    let doing = if !asker.app.store.is_alive(front.runner) {
        "a turn waits for the gateway or a terminal to run it".into()
    } else if db.open_questions()?.iter().any(|question| question.session == asker.session) {
        "waiting for /approve or /deny".into()
    } else if let Some(since) = front.parked_since {
        format!("waiting for a provider, for {} now", words::span(since.elapsed()))
    } else {
        format!("running a turn from {}", front.request.source.label())
    };
    Ok(match db.queue_length(&asker.session)? - 1 {
        0 => doing,
        waiting => format!("{doing}, with {waiting} more queued"),
    })
}

fn gateway(db: &Db, asker: &Asker) -> Result<Vec<String>> {
    let platforms: Vec<_> =
        Platform::ALL.into_iter().filter(|platform| asker.config.token(*platform).is_some()).collect();
    let mut lines = Vec::new();
    if store::gateway_is_running(&asker.config.paths) {
        for platform in platforms {
            let pulse = asker.app.platforms.pulse(platform).map_or_else(|| Pulse::saved(db, platform), Ok)?;
            lines.push(format!("**{platform}:** {}", words::escape(&pulse.describe())));
        }
    } else if !platforms.is_empty() {
        lines.push("**Gateway:** not running. `baton gateway` starts it.".into());
    }
    if let (owed @ 1.., Some(since)) = db.backlog()? {
        lines.push(format!(
            "**Outbox:** {}, the oldest for {}",
            words::count(owed.into(), "message"),
            words::span(since.elapsed())
        ));
    }
    for (chat, why) in db.blocked_chats()?.iter().take(10) {
        lines.push(format!("**Blocked:** `{chat}`, until it writes again ({})", words::escape(why)));
    }
    Ok(lines)
}

pub fn usage(db: &Db, asker: &Asker) -> Result<Answer> {
    let line = |(model, requests, usage): (String, u64, crate::message::Usage)| {
        let [input, cached, output] = [usage.input, usage.cached, usage.output].map(words::grouped);
        format!(
            "- {}: {}, {input} tokens in ({cached} cached), {output} out",
            words::code(&model),
            words::count(requests, "request")
        )
    };
    let lines: Vec<_> = db.usage(&asker.session)?.into_iter().map(line).collect();
    Ok(if lines.is_empty() { "This session has used no tokens yet.".into() } else { lines.join("\n").into() })
}

pub fn help(asker: &Asker) -> Answer {
    let usable = TABLE.iter().filter(|spec| !spec.owner_only || asker.person.is_owner());
    let lines = usable
        .map(|spec| format!("`{}` {}", format!("/{} {}", spec.name, spec.argument).trim_end(), spec.about));
    format!("Write a message to talk, or use a command.\n\n{}", lines.collect::<Vec<_>>().join("\n")).into()
}

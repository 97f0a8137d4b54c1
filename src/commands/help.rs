//! `/start` and `/help`. Commands stand outside code spans, since Telegram makes only those tappable.

use baton_api::Button;
use baton_api::commands::find;

use super::{Caller, CommandResult};
use crate::words;

/// In each group, those that change nothing come first.
const GROUPS: [(&str, &[&str]); 7] = [
    (
        "The conversation",
        &["status", "help", "ask", "stop", "retry", "undo", "compress", "compact", "reset", "clear"],
    ),
    ("What the model knows", &["soul", "memory"]),
    ("Sessions", &["sessions", "search", "resume", "new", "thread", "title", "fork", "handoff"]),
    ("Goals and scheduled jobs", &["goal", "subgoal", "cron", "timezone"]),
    ("Files and approvals", &["diff", "cd", "approvals", "approve", "deny", "rollback", "snapshot"]),
    ("Models and costs", &["usage", "cost", "model", "budget"]),
    ("Chats and people", &["voice", "listen", "mirror", "unshare", "pair", "web", "open"]),
];

pub fn help(caller: &Caller) -> CommandResult {
    let group = |(title, names): (&str, &[&str])| {
        let usable = names.iter().filter_map(|name| find(name)).filter(|spec| caller.may_use(spec));
        let lines = usable.map(|spec| match spec.argument {
            "" => format!("\n/{} · {}", spec.name, spec.about),
            argument => format!("\n/{} `{argument}` · {}", spec.name, spec.about),
        });
        let lines: String = lines.collect();
        (!lines.is_empty()).then(|| format!("**{title}**{lines}"))
    };
    let groups = GROUPS.into_iter().filter_map(group);
    let text = format!("Write a message to talk, or use a command.\n\n{}", words::paragraphs(groups));
    CommandResult { buttons: buttons(caller, &["Status", "Sessions", "Usage"]), ..text.into() }
}

pub fn welcome(caller: &Caller) -> CommandResult {
    let text = "This is Baton. Write to it, or send a photo, a file or a voice note.\n\n\
                /new starts another session, /stop ends whatever is running, and /help lists the rest.";
    CommandResult { buttons: buttons(caller, &["Help", "Status"]), ..text.into() }
}

fn buttons(caller: &Caller, labels: &[&str]) -> Vec<Button> {
    match caller.source.chat() {
        Some(_) => {
            labels.iter().map(|label| Button::new(*label, format!("/{}", label.to_lowercase()))).collect()
        }
        None => Vec::new(),
    }
}

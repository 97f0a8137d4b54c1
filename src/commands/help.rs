//! `/start` and `/help`. Commands stand outside code spans, since Telegram makes only those tappable.

use baton_api::Button;
use baton_api::commands::{Command, TABLE};

use super::{Caller, CommandResult};
use crate::words;

const CONVERSATION: &str = "The conversation";
const SESSIONS: &str = "Sessions";
const UNATTENDED: &str = "Work that goes on by itself";
const FILES: &str = "Files and approvals";
const MODELS: &str = "Models and costs";
const CHATS: &str = "Chats and people";

fn heading(command: Command) -> &'static str {
    use Command::*;
    match command {
        Ask | Stop | Retry | Undo | Reset | Compress | Status | Memory | Help | Start => CONVERSATION,
        New | Resume | Sessions | Title | Fork | Thread | Search | Handoff => SESSIONS,
        Goal | Subgoal | Cron => UNATTENDED,
        Cd | Approve | Deny | Approvals | Rollback | Diff | Snapshot => FILES,
        Model | Usage | Budget => MODELS,
        Mirror | Unshare | Pair | Open | Listen | Voice => CHATS,
    }
}

pub fn help(caller: &Caller) -> CommandResult {
    let group = |title: &str| {
        let usable = TABLE.iter().filter(|spec| heading(spec.command) == title && caller.may_use(spec));
        let lines = usable.map(|spec| match spec.argument {
            "" => format!("\n/{} · {}", spec.name, spec.about),
            argument => format!("\n/{} `{argument}` · {}", spec.name, spec.about),
        });
        let lines: String = lines.collect();
        (!lines.is_empty()).then(|| format!("**{title}**{lines}"))
    };
    let groups = [CONVERSATION, SESSIONS, UNATTENDED, FILES, MODELS, CHATS].into_iter().filter_map(group);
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

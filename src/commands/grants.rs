//! `/approvals`, and the words for a standing approval.

use anyhow::Result;
use baton_api::commands::Command;

use super::{Caller, CommandResult, usage};
use crate::domain::Grant;
use crate::misuse::misuse;
use crate::store::Db;
use crate::words;

const MAX_SHOWN_CHARS: usize = 300;

pub fn approvals(db: &Db, caller: &Caller, argument: &str) -> Result<CommandResult> {
    let (verb, which) = words::first_word(argument);
    let text = match (verb.as_str(), which.parse()) {
        ("" | "list", _) if which.is_empty() => list(db, caller)?,
        ("revoke", _) if which.eq_ignore_ascii_case("all") => {
            format!("Revoked {}.", words::count(db.revoke_all()? as u64, "standing approval"))
        }
        ("revoke", Ok(id)) if db.revoke(id)? => format!("Revoked approval {id}."),
        ("revoke", Ok(id)) => return Err(misuse!("There is no approval {id}. /approvals lists them.")),
        _ => return Err(usage(Command::Approvals)),
    };
    Ok(text.into())
}

fn list(db: &Db, caller: &Caller) -> Result<String> {
    let mut grants = db.grants()?;
    let mut note = "";
    if !caller.in_private() {
        grants.retain(|(_, grant)| grant.session.as_ref() == Some(&caller.session));
        note = "A group is shown only this session's. The rest are listed in a direct chat or the terminal.";
    }
    if grants.is_empty() {
        return Ok(words::paragraphs(["No standing approvals.", note]));
    }
    let mut lines = Vec::new();
    for (id, grant) in &grants {
        let until = match &grant.session {
            Some(session) => format!("in session {}", words::escape(db.session(session)?.label())),
            None => "always".into(),
        };
        // Markdown would renumber an ordered list.
        lines.push(format!("- **{id}** · {until} · {}", describe(grant)));
    }
    Ok(words::paragraphs([
        &lines.join("\n"),
        "Revoke with `/approvals revoke N` or `/approvals revoke all`.",
        note,
    ]))
}

/// What it allows and where, as a phrase in Markdown.
pub(super) fn describe(grant: &Grant) -> String {
    let code = |text: &str| words::code(&words::clip(&words::visible(text), MAX_SHOWN_CHARS));
    let placed = grant.subject.strip_prefix('@').and_then(|rest| rest.split_once(' '));
    let subject = placed.map_or(&*grant.subject, |(_, subject)| subject);
    let mut text = match subject.split_once(' ').unwrap_or_default() {
        ("shell", rest) => {
            let (place, line) = rest.split_once('\n').unwrap_or((rest, ""));
            let (side, folder) = place.split_once(" in /").unwrap_or((place, ""));
            let folder = code(&format!("/{folder}"));
            if grant.prefix.is_empty() {
                format!("exactly {}, {side}, in {folder}", code(line))
            } else {
                let prefix = code(&grant.prefix.join(" "));
                format!("any one command that starts with {prefix}, {side}, in {folder} and below")
            }
        }
        ("host", host) => format!("connections to {}, from any folder", code(host)),
        ("write", path) => format!("changes to {}", code(path)),
        ("mcp", tool) => format!("the MCP tool {}", code(tool)),
        _ => code(subject),
    };
    text.extend(placed.map(|(machine, _)| format!(", on {}", words::escape(machine))));
    if !grant.person.is_owner() {
        text += &format!(", on {}'s turns", words::escape(&grant.person.0));
    }
    if let Some(terms) = &grant.terms {
        if !grant.prefix.is_empty() && !terms.risks.is_empty() {
            let risks: Vec<_> = terms.risks.iter().map(|risk| words::escape(&words::visible(risk))).collect();
            text += &format!(" (its only risks may be that it {})", risks.join("; "));
        }
        if !terms.runs.is_empty() {
            text += ", until the files or git settings that it can run change";
        }
    }
    text
}

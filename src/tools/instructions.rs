//! What the tools add to the system prompt.

use super::tool::Scope;
use super::{notes, skills};
use crate::workspace::disk;
use crate::{media, secrets, words};

const PROJECT_FILE: &str = "AGENTS.md";
const MAX_PROJECT_BYTES: usize = 32_000;

/// The same from turn to turn until the folder, its `AGENTS.md` or the notes change.
pub fn instructions(scope: &Scope) -> String {
    let mut parts = Vec::new();
    if scope.may_see_host() {
        parts.push(format!("Working directory: {} ({}).", scope.cwd.display(), std::env::consts::OS));
        parts.extend(project_rules(scope));
    }
    parts.extend(skills::listing(scope));
    parts.extend(notes::recall(scope));
    secrets::mask(&parts.join("\n\n"))
}

fn project_rules(scope: &Scope) -> Option<String> {
    if !scope.cwd.join(PROJECT_FILE).is_file() {
        return None;
    }
    // It may be a link to something that the model must not see.
    let path = scope.bounds().readable(PROJECT_FILE).ok()?;
    let text = secrets::mask(&media::decode_text(&disk::read(&path, disk::MAX_FILE_BYTES).ok()?)?);
    Some(format!(
        "Follow the project's {PROJECT_FILE}:\n{}",
        words::head_and_tail(text.trim(), MAX_PROJECT_BYTES)
    ))
}

//! What the model is told of the day, the folder and the person.

use super::tool::Scope;
use super::{notes, skills};
use crate::domain::Briefing;
use crate::workspace::disk;
use crate::{media, secrets, words};

const PROJECT_FILE: &str = "AGENTS.md";
const MAX_PROJECT_BYTES: usize = 32_000;

pub fn instructions(scope: &Scope) -> Briefing {
    let on_host = Some(scope).filter(|scope| scope.may_see_host());
    let folder = on_host
        .map(|scope| format!("Working directory: {} ({}).", scope.cwd.display(), std::env::consts::OS));
    let [folder, rules, skills, notes] =
        [folder, on_host.and_then(project_rules), skills::listing(scope), notes::recall(scope)]
            .map(|text| secrets::mask(text.unwrap_or_default().trim()));
    let today = format!("Today is {}.", chrono::Local::now().format("%A, %Y-%m-%d"));
    Briefing { person: scope.person.clone(), private: scope.private, folder, rules, skills, notes, today }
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

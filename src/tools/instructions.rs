//! What the model is told of the day, the folder and the person.

use anyhow::Result;

use super::tool::Scope;
use super::{notes, skills};
use crate::domain::Briefing;
use crate::workspace::Overview;
use crate::{secrets, words};

const MAX_RULES_BYTES: usize = 32_000;

pub async fn instructions(scope: &Scope) -> Result<Briefing> {
    let (mut folder, mut overview) = (None, Overview::default());
    if scope.may_see_host() {
        overview = scope.workspace.overview().await?;
        let path = scope.workspace.folder().display();
        folder = Some(format!("Working directory: {path} ({}).", overview.system));
    }
    let rules = overview.rules.map(|rules| {
        let rules = words::head_and_tail(secrets::mask(&rules).trim(), MAX_RULES_BYTES);
        format!("Follow the project's AGENTS.md:\n{rules}")
    });
    let [folder, rules, skills, notes] =
        [folder, rules, skills::listing(&overview.skills), notes::recall(scope)]
            .map(|text| secrets::mask(text.unwrap_or_default().trim()));
    let today = format!("Today is {}.", chrono::Local::now().format("%A, %Y-%m-%d"));
    Ok(Briefing { person: scope.person.clone(), private: scope.private, folder, rules, skills, notes, today })
}

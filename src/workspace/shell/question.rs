//! What the owner is asked about a command, and what a standing approval of it would cover.

use std::path::Path;

use super::exposure::Exposure;
use super::plan::Plan;
use super::{ShellCommand, prefix};
use crate::domain::{SimpleCommand, Terms};
use crate::words;
use crate::workspace::Permission;
use crate::workspace::links::real;

pub fn permission(
    plan: &Plan,
    folder: &Path,
    script: &str,
    workdir: Option<&Path>,
    exposure: &Exposure,
) -> Option<Permission> {
    let side = if plan.confined { "in the sandbox" } else { "outside the sandbox" };
    let why = format!("{} It would run {side}.", plan.why_ask.as_ref()?);
    let why = words::paragraphs([why].into_iter().chain(exposure.notes()));
    let place = |folder: &Path| format!("shell {side} in {}", folder.display());
    let line = ShellCommand::line(script, workdir);

    let mut terms = Terms { runs: exposure.digests(), ..Terms::default() };
    terms.risks.extend(exposure.git.remotes.iter().map(|remote| format!("can reach {remote}")));
    terms.risks.extend(plan.risks.iter().map(|risk| risk.name().to_owned()));
    if let Some(words) = prefix::simple_words(script) {
        terms.risks.extend(prefix::added_risks(&words));
        let elsewhere = workdir.filter(|workdir| !workdir.starts_with(real(folder)));
        let place = place(elsewhere.unwrap_or(folder));
        terms.command = Some(SimpleCommand { place, suggested: prefix::suggest(&words), words });
    }
    Some(Permission { grants: format!("{}\n{line}", place(folder)), action: line, why, terms })
}

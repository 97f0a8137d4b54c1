//! Showing checkpoints: `/rollback` alone, `/rollback diff` and `/diff`.

use anyhow::Result;

use super::changes::Sum;
use super::history::{Checkpoint, History};
use super::order::USAGE;
use super::{diff, report};
use crate::store::{Record, RecordKind};
use crate::words;

const LISTED: usize = 20;
const DIFF_BYTES: usize = 12_000;

pub fn list(history: &History) -> Result<String> {
    let line = |(checkpoint, number)| {
        format!("{number}. {}: {}", history.title(checkpoint), summary(history, checkpoint))
    };
    let lines: Vec<_> = history.numbered.iter().zip(1..=LISTED).map(line).collect();
    let mut parts = match lines.len() {
        0 => vec![format!(
            "No checkpoints in {} yet. Each turn that changes files leaves one.",
            history.folder()
        )],
        _ => vec![
            format!("Checkpoints in {}, newest first:", history.folder()),
            lines.join("\n"),
            USAGE.into(),
        ],
    };
    if history.numbered.len() > LISTED {
        parts.push(format!("Older ones go on to number {}.", history.numbered.len()));
    }
    parts.extend(not_covered(history)?);
    Ok(words::paragraphs(parts))
}

/// Paragraphs on what the folder's checkpoints do not reach.
pub fn not_covered(history: &History) -> Result<Vec<String>> {
    let mut parts = Vec::from_iter(history.elsewhere(0));
    let skipped = report::skipped(&history.checkpointer.last_scan()?.skipped());
    if !skipped.is_empty() {
        parts.push(format!("Skipped, and so not covered against commands:\n{}", skipped.join("\n")));
    }
    Ok(parts)
}

fn summary(history: &History, checkpoint: &Checkpoint) -> String {
    match own_work(history, &checkpoint.0) {
        Ok(sum) if sum.is_empty() => "nothing that a rollback restores".into(),
        Ok(sum) => report::names(sum.keys(), 3),
        Err(_) => "its record is damaged".into(),
    }
}

pub fn diff(history: &History, number: usize) -> Result<String> {
    let checkpoint = history.get(number)?;
    show(history, format!("Checkpoint {number} ({}):", history.title(checkpoint)), &checkpoint.0)
}

pub fn diff_of_last_turn(history: &History) -> Result<String> {
    let began = history.checkpointer.facts()?.latest_turn;
    let none = format!("The last turn changed no files in {}.", history.folder());
    match history.numbered.first().filter(|latest| history.is_own(latest)) {
        Some(latest) if Some(latest.first().turn) >= began => diff(history, 1),
        Some(_) => Ok(format!("{none} `/diff all` shows what earlier ones did.")),
        None => Ok(words::paragraphs([none].into_iter().chain(history.elsewhere(0)))),
    }
}

pub fn diff_of_session(history: &History) -> Result<String> {
    let own = history.numbered.iter().rev().filter(|checkpoint| history.is_own(checkpoint));
    let records: Vec<_> = own.flat_map(|checkpoint| checkpoint.0.clone()).collect();
    let shown = show(history, format!("This session's changes in {}:", history.folder()), &records)?;
    Ok(words::paragraphs([shown].into_iter().chain(history.elsewhere(0))))
}

fn show(history: &History, heading: String, records: &[Record]) -> Result<String> {
    let diff = diff::unified(&history.checkpointer.objects, &own_work(history, records)?, DIFF_BYTES);
    let parts = match diff.is_empty() {
        true => vec![format!("{heading} no difference is on record.")],
        false => vec![heading, words::fenced("diff", &diff)],
    };
    Ok(words::paragraphs(parts.into_iter().chain(left_out(history, records)?)))
}

/// The changes that are known to be the turns' own.
pub fn own_work(history: &History, records: &[Record]) -> Result<Sum> {
    history.checkpointer.sum(records.iter().filter(|record| record.kind != RecordKind::Doubtful))
}

/// Paragraphs on what else the turns did, or may have done.
pub fn left_out(history: &History, records: &[Record]) -> Result<Vec<String>> {
    let doubtful =
        history.checkpointer.sum(records.iter().filter(|record| record.kind == RecordKind::Doubtful))?;
    let doubt = (!doubtful.is_empty())
        .then(|| format!("Left out, because {}: {}", report::DOUBT, report::names(doubtful.keys(), 10)));
    Ok(doubt.into_iter().chain(report::notices(records)).collect())
}

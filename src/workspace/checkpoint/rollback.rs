//! Undoing checkpoints. The steps are on record before any file is touched, so that whichever process
//! has the turn can finish them.

use std::collections::BTreeSet;
use std::ffi::OsString;

use anyhow::{Context, Result};

use super::checkpointer::Checkpointer;
use super::history::History;
use super::plan::{Plan, Planner};
use super::{CheckpointRef, add_note, report, restore};
use crate::domain::Moment;
use crate::misuse::misuse;
use crate::store::{Record, RecordKind};
use crate::sync::{lock, wait};
use crate::words;

pub fn undo(checkpointer: &Checkpointer, target: CheckpointRef, force: bool) -> Result<String> {
    if let Some(reply) = resume(checkpointer)? {
        return Ok(reply);
    }
    let _alone = checkpointer.objects.lock_rollbacks()?;
    let history = History::load(checkpointer)?;
    let label = target.command(force);
    if let Some(reply) = answer_a_repeat(&history, &label, target)? {
        return Ok(reply);
    }
    let number = match target {
        CheckpointRef::Number(number) => number,
        CheckpointRef::Id(id) => history.number_of(id).ok_or_else(|| misuse!("{}", report::gone(id)))?,
    };
    let (oldest, itself) = (history.get(number)?, target.in_same_form(1, checkpointer.turn));
    // Someone who has talked to the model means its work. A script may start a session just to roll back.
    if target == CheckpointRef::Number(1)
        && !force
        && !history.is_own(oldest)
        && checkpointer.facts()?.has_history
    {
        let refusal = format!(
            "This session has no checkpoint in {}. Number 1 is another session's, and `/rollback 1 force` undoes it.",
            history.folder()
        );
        return Err(misuse!("{}", words::paragraphs([refusal].into_iter().chain(history.passed_over(0)))));
    }
    let undone =
        history.numbered[..number].iter().rev().filter(|it| it.first().session == oldest.first().session);
    let records: Vec<_> = undone.flat_map(|checkpoint| checkpoint.0.clone()).collect();

    let taken = records.iter().filter(|record| force || record.kind != RecordKind::Doubtful);
    let mut plan =
        planner(checkpointer).undo(&checkpointer.sum(taken)?).context("Nothing was rolled back")?;
    // A rollback that takes steps is a checkpoint itself, which shifts the numbers.
    let afterwards = target.in_same_form(number + usize::from(!plan.steps.is_empty()), oldest.id());
    let mut caveats = doubts(checkpointer, &records, &plan, afterwards, force)?;
    caveats.extend(report::notices(&records));
    if history.is_own(oldest) {
        caveats.extend(history.passed_over(oldest.first().id));
    }
    if !plan.steps.is_empty() {
        let notice =
            Some(words::paragraphs(report::outcome(&plan, itself).into_iter().chain(caveats.clone())));
        let record = Record { label, notice, ..checkpointer.new_record(RecordKind::Rollback)? };
        let record = keep_intent(checkpointer, record, &plan).context("Nothing was rolled back")?;
        carry_out(checkpointer, record, &mut plan)?;
    }

    let point = format!("before checkpoint {target} ({})", history.title(oldest));
    let has_leftovers = !plan.left.is_empty()
        || records.iter().any(|it| it.notice.is_some() || it.kind == RecordKind::Doubtful);
    let heading = match plan.steps.is_empty() {
        true if has_leftovers => format!(
            "Nothing could be rolled back to {point}.{}",
            match history.numbered.get(number).filter(|older| history.is_own(older)) {
                Some(older) =>
                    format!(" `/rollback {}` goes further back.", target.in_same_form(number + 1, older.id())),
                None => String::new(),
            }
        ),
        true => format!("Nothing to undo: the files are already as they were {point}."),
        false => format!("Rolled back to {point}. `/rollback {itself}` undoes this."),
    };
    Ok(words::paragraphs([heading].into_iter().chain(report::outcome(&plan, itself)).chain(caveats)))
}

/// Finishes the rollback that this turn began before Baton stopped, if it began one.
pub fn resume(checkpointer: &Checkpointer) -> Result<Option<String>> {
    let _alone = checkpointer.objects.lock_rollbacks()?;
    let Some(record) = checkpointer.own_records()?.pop() else { return Ok(None) };
    let record = Record { kind: RecordKind::Resumed, ..record };
    let mut parts = vec![format!("`{}` was interrupted, and is now finished.", record.label)];
    let (intent, itself) = (checkpointer.changes_of(&record)?, CheckpointRef::Id(record.turn));
    if record.ended.is_some() {
        parts.extend(report::outcome(&Plan { steps: intent, ..Plan::default() }, itself));
        checkpointer.save(record)?;
        return Ok(Some(words::paragraphs(parts)));
    }
    parts.extend(record.notice.clone());
    let mut rest = planner(checkpointer).rest_of(&intent)?;
    rest.left.extend(restore::apply(&record.folder, &checkpointer.objects, &rest.steps)?);
    let mut plan = Plan { steps: intent, ..Plan::default() };
    plan.leave(rest.left);
    parts.extend(report::outcome(&Plan { left: plan.left.clone(), ..Plan::default() }, itself));
    finish(checkpointer, record, &plan)?;
    Ok(Some(words::paragraphs(parts)))
}

/// Someone who saw a rollback die sends it again, and does not mean to undo it.
fn answer_a_repeat(history: &History, label: &str, target: CheckpointRef) -> Result<Option<String>> {
    let latest =
        history.numbered.first().filter(|latest| history.is_own(latest)).map(|latest| latest.first());
    let Some(record) = latest.filter(|it| it.kind == RecordKind::Resumed && it.label == label) else {
        return Ok(None);
    };
    history.checkpointer.save(Record { kind: RecordKind::Rollback, ..record.clone() })?;
    Ok(Some(format!(
        "The `{label}` that was interrupted has been finished, so nothing more was done. `/rollback {}` now undoes it.",
        target.in_same_form(1, record.turn)
    )))
}

fn planner(checkpointer: &Checkpointer) -> Planner<'_> {
    let Checkpointer { root, objects, off_limits, instructions, limits, .. } = checkpointer;
    Planner { root, objects, off_limits, instructions, largest_file: limits.bytes }
}

/// Paragraphs on where it cannot be told who made a change.
fn doubts(
    checkpointer: &Checkpointer,
    records: &[Record],
    plan: &Plan,
    target: CheckpointRef,
    force: bool,
) -> Result<Vec<String>> {
    let paths = |kind| -> Result<BTreeSet<OsString>> {
        Ok(checkpointer.sum(records.iter().filter(|record| record.kind == kind))?.into_keys().collect())
    };
    let is_undone = |path: &&OsString| plan.steps.contains_key(*path);
    let (doubtful, overlapped) = (paths(RecordKind::Doubtful)?, paths(RecordKind::Overlapped)?);
    let mut parts = Vec::new();
    let contested: Vec<_> =
        overlapped.iter().chain(doubtful.iter().filter(|_| force)).filter(is_undone).collect();
    if !contested.is_empty() {
        parts.push(format!(
            "Undone, though they may be another session's work or your own: {}.",
            report::names(contested, 10)
        ));
    }
    if !force && !doubtful.is_empty() {
        parts.push(format!(
            "Not undone, because {}: {}. `/rollback {target} force` undoes that too.",
            report::DOUBT,
            report::names(doubtful, 10)
        ));
    }
    if paths(RecordKind::Command)?.iter().any(|path| is_undone(&path)) {
        parts.push(
            "Anything that you saved while a command ran cannot be told from its work, and went with it."
                .into(),
        );
    }
    Ok(parts)
}

/// What the steps replace exists nowhere else, so its copies must outlast a power cut.
fn keep_intent(checkpointer: &Checkpointer, record: Record, plan: &Plan) -> Result<Record> {
    let record = checkpointer.with_changes(record, &plan.steps)?;
    checkpointer.objects.sync()?;
    wait(checkpointer.store.write(move |db| Ok(Record { id: db.save_record(&record)?, ..record })))
}

fn carry_out(checkpointer: &Checkpointer, record: Record, plan: &mut Plan) -> Result<()> {
    plan.leave(restore::apply(&record.folder, &checkpointer.objects, &plan.steps)?);
    finish(checkpointer, record, plan)
}

/// Leaves a record of the steps that were taken, and tells the model of them.
fn finish(checkpointer: &Checkpointer, record: Record, plan: &Plan) -> Result<()> {
    if plan.steps.is_empty() {
        return checkpointer.forget(&record);
    }
    let record = checkpointer
        .with_changes(Record { notice: None, ended: Some(Moment::now()), ..record }, &plan.steps)?;
    let text = format!(
        "The user rolled back changes to files. These are no longer as you last saw them, so read them \
         again before relying on them: {}.",
        report::names(plan.steps.keys(), 40)
    );
    let written = checkpointer.objects.take_written();
    let loan = checkpointer.loan.clone();
    wait(checkpointer.store.write(move |db| {
        match loan {
            Some(loan) => lock(&loan.notes).push(text),
            None => add_note(db, &record.session, text)?,
        }
        db.count_written(written)?;
        db.save_record(&record).map(drop)
    }))
}

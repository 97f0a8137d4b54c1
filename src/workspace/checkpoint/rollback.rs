//! The `/rollback` command.

use std::path::PathBuf;

use anyhow::Result;

use super::checkpointer::Checkpointer;
use super::plan::{Plan, Planner};
use super::{diff, report, restore};
use crate::domain::{Body, SessionId};
use crate::misuse::misuse;
use crate::store::Checkpoint;
use crate::sync::wait;
use crate::words;

const USAGE: &str = "`/rollback diff N` shows a change, and `/rollback N` goes back to before it.";
const LISTED: usize = 20;
const DIFF_BYTES: usize = 12_000;

#[derive(Debug, PartialEq)]
pub enum Order {
    List,
    Diff(usize),
    Undo(usize),
}

impl Order {
    pub fn parse(argument: &str) -> Result<Order> {
        let number = |text: &str| text.trim_start_matches('#').parse().ok();
        let argument = argument.to_lowercase();
        let order = match argument.split_whitespace().collect::<Vec<_>>()[..] {
            [] | ["list"] => Some(Order::List),
            ["diff"] => Some(Order::Diff(1)),
            ["diff", text] | [text, "diff"] => number(text).map(Order::Diff),
            [text] => number(text).map(Order::Undo),
            _ => None,
        };
        order.ok_or_else(|| misuse!("Name a checkpoint by its number in the `/rollback` list. {USAGE}"))
    }
}

pub struct Rollback<'a> {
    checkpointer: &'a Checkpointer,
    session: SessionId,
    root: PathBuf,
    /// The session's own, newest first, then those of other sessions in the same folder.
    checkpoints: Vec<Checkpoint>,
}

impl Rollback<'_> {
    pub fn new(checkpointer: &Checkpointer, session: SessionId, root: PathBuf) -> Result<Rollback<'_>> {
        let checkpoints = checkpointer.store.read(|db| db.checkpoints_in(&root, &session))?;
        Ok(Rollback { checkpointer, session, root, checkpoints })
    }

    pub fn run(&self, order: Order) -> Result<String> {
        match order {
            Order::List => self.list(),
            Order::Diff(number) => self.diff(number),
            Order::Undo(number) => self.undo(number),
        }
    }

    fn folder(&self) -> String {
        words::code(&report::name(self.root.as_os_str()))
    }

    fn numbered(&self, number: usize) -> Result<&Checkpoint> {
        let found = number.checked_sub(1).and_then(|index| self.checkpoints.get(index));
        found.ok_or_else(|| match self.checkpoints.len() {
            0 => misuse!("There are no checkpoints in {} yet, so there is nothing to undo.", self.folder()),
            last => misuse!("There is no checkpoint {number}. They go from 1 to {last}: see `/rollback`."),
        })
    }

    /// Another session's words stay out of this one, which may be in a group.
    fn title(&self, checkpoint: &Checkpoint) -> String {
        let label = if checkpoint.session == self.session { &checkpoint.label } else { "another session" };
        format!("{}, {}", words::escape(label), checkpoint.at.ago())
    }

    fn list(&self) -> Result<String> {
        let line = |(checkpoint, number): (&Checkpoint, usize)| {
            format!("{number}. {}: {}", self.title(checkpoint), checkpoint.summary)
        };
        let lines: Vec<_> = self.checkpoints.iter().zip(1..=LISTED).map(line).collect();
        let mut parts = match lines.len() {
            0 => vec![format!(
                "No checkpoints in {} yet. Each turn that changes files leaves one.",
                self.folder()
            )],
            _ => vec![
                format!("Checkpoints in {}, newest first:", self.folder()),
                lines.join("\n"),
                USAGE.into(),
            ],
        };
        if self.checkpoints.len() > LISTED {
            parts.push(format!("Older ones go on to number {}.", self.checkpoints.len()));
        }
        let elsewhere =
            self.checkpointer.store.read(|db| db.other_checkpoint_folders(&self.session, &self.root))?;
        if !elsewhere.is_empty() {
            parts.push(format!(
                "This session has checkpoints in {} too: /cd there.",
                report::names(elsewhere, 3)
            ));
        }
        let skipped = report::skipped(&self.checkpointer.last_scan(&self.root)?.unwrap_or_default().1);
        if !skipped.is_empty() {
            parts.push(format!("Skipped, and so not covered:\n{}", skipped.join("\n")));
        }
        Ok(parts.join("\n\n"))
    }

    fn diff(&self, number: usize) -> Result<String> {
        let checkpoint = self.numbered(number)?;
        let changes = self.checkpointer.sum(std::slice::from_ref(checkpoint))?.changes;
        let diff = words::fenced("diff", &diff::unified(&self.checkpointer.objects, &changes, DIFF_BYTES));
        let parts = [format!("Checkpoint {number} ({}):", self.title(checkpoint)), diff];
        Ok(parts.into_iter().chain(checkpoint.notice.clone()).collect::<Vec<_>>().join("\n\n"))
    }

    fn undo(&self, number: usize) -> Result<String> {
        let oldest = self.numbered(number)?;
        let same_session = self.checkpoints[..number].iter().filter(|other| other.session == oldest.session);
        let undone: Vec<_> = same_session.cloned().collect();
        let Checkpointer { objects, off_limits, limits, .. } = self.checkpointer;
        let planner = Planner { root: &self.root, objects, off_limits, largest_file: limits.bytes };
        let mut plan = planner.undo(&self.checkpointer.sum(&undone)?)?;
        self.carry_out(&mut plan, format!("/rollback {number}"))?;

        let target = format!("before checkpoint {number} ({})", self.title(oldest));
        let mut parts = describe(&plan, &target);
        parts.extend(undone.into_iter().filter_map(|checkpoint| checkpoint.notice).take(3));
        Ok(parts.join("\n\n"))
    }

    /// The rollback's own checkpoint is on record before any file is touched.
    fn carry_out(&self, plan: &mut Plan, label: String) -> Result<()> {
        let Checkpointer { store, objects, .. } = self.checkpointer;
        let Some(intent) = self.checkpointer.outcome(&plan.steps, None)? else { return Ok(()) };
        let (session, root, written) = (self.session.clone(), self.root.clone(), objects.written());
        let id = wait(store.write(move |db| db.add_rollback(&session, &root, &label, &intent, written)))?;

        let failed = restore::apply(&self.root, objects, &plan.steps)?;
        plan.steps.retain(|path, _| !failed.contains_key(path));
        plan.shared.retain(|path| !failed.contains_key(path));
        plan.left.extend(failed);

        let (session, outcome) = (self.session.clone(), self.checkpointer.outcome(&plan.steps, None)?);
        let text = format!(
            "The user rolled back changes to files. These are no longer as you last saw them, so read them \
             again before relying on them: {}.",
            report::names(plan.steps.keys(), 40)
        );
        wait(store.write(move |db| {
            if outcome.is_some() {
                db.append(&session, &db.session(&session)?.origin, Body::Note { text })?;
            }
            db.close_checkpoint(id, outcome.as_ref())
        }))
    }
}

fn describe(plan: &Plan, target: &str) -> Vec<String> {
    let mut parts = vec![match (plan.steps.is_empty(), plan.left.is_empty()) {
        (true, true) => format!("Nothing to undo: the files are already as they were {target}."),
        (true, false) => "Nothing could be rolled back.".into(),
        (false, _) => format!("Rolled back to {target}. `/rollback 1` undoes this."),
    }];
    let paths = |kept: bool| {
        let steps = plan.steps.iter().filter(move |(_, step)| step.after.is_some() == kept);
        report::names(steps.map(|(path, _)| path), 10)
    };
    let groups = [
        ("Restored", paths(true)),
        ("Removed", paths(false)),
        (
            "Your own changes to these went too, and `/rollback 1` brings them back",
            report::names(&plan.shared, 10),
        ),
    ];
    let groups = groups.into_iter().filter(|(_, paths)| !paths.is_empty());
    let mut lines: Vec<_> = groups.map(|(heading, paths)| format!("- {heading}: {paths}")).collect();
    let mut reasons: Vec<_> = plan.left.values().collect();
    reasons.sort_unstable();
    reasons.dedup();
    for reason in reasons {
        let paths = plan.left.iter().filter(|(_, other)| *other == reason).map(|(path, _)| path);
        lines.push(format!("- Left as it is, because {reason}: {}", report::names(paths, 10)));
    }
    parts.extend((!lines.is_empty()).then(|| lines.join("\n")));
    parts
}

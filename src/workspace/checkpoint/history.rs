//! The numbered checkpoints of a folder, as one session sees them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::checkpointer::Checkpointer;
use super::report;
use crate::domain::TurnId;
use crate::misuse::misuse;
use crate::store::{Record, RecordKind};
use crate::sync::wait;
use crate::words;

/// One turn's records, oldest first. There is at least one.
pub struct Checkpoint(pub Vec<Record>);

impl Checkpoint {
    /// Newest first.
    pub fn group(records: impl IntoIterator<Item = Record>) -> Vec<Checkpoint> {
        let mut turns = BTreeMap::<TurnId, Vec<Record>>::new();
        records.into_iter().for_each(|record| turns.entry(record.turn).or_default().push(record));
        let mut checkpoints: Vec<_> = turns.into_values().map(Checkpoint).collect();
        checkpoints.sort_by_key(|checkpoint| Reverse(checkpoint.first().id));
        checkpoints
    }

    pub fn first(&self) -> &Record {
        &self.0[0]
    }

    pub fn id(&self) -> TurnId {
        self.first().turn
    }

    pub fn is_unchanged(&self) -> bool {
        self.0.iter().all(|record| record.kind == RecordKind::Unchanged)
    }
}

pub struct History<'a> {
    pub checkpointer: &'a Checkpointer,
    /// The session's own, newest first, then those of other sessions in the same folder.
    pub numbered: Vec<Checkpoint>,
    /// The session's other turns that ran tools, newest first: those in another folder, and those that changed nothing.
    pub unnumbered: Vec<Checkpoint>,
}

impl History<'_> {
    pub fn load(checkpointer: &Checkpointer) -> Result<History<'_>> {
        let Checkpointer { store, root, session, bounds, .. } = checkpointer;
        let wanted = (root.clone(), session.clone());
        let all =
            Checkpoint::group(wait(store.read_aside(move |db| db.records_around(&wanted.0, &wanted.1)))?);
        let (mut numbered, mut unnumbered): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|it| it.first().folder == *root && !it.is_unchanged());
        numbered.sort_by_key(|it| it.first().session != *session);
        // An operator has no other folder, and is not told the owner's.
        let is_in_reach = |it: &Checkpoint| bounds.is_none() || it.first().folder == *root;
        unnumbered.retain(|it| it.first().session == *session && is_in_reach(it));
        Ok(History { checkpointer, numbered, unnumbered })
    }

    pub fn folder(&self) -> String {
        report::names([&self.checkpointer.root], 1)
    }

    pub fn get(&self, number: usize) -> Result<&Checkpoint> {
        let found = number.checked_sub(1).and_then(|index| self.numbered.get(index));
        found.ok_or_else(|| match self.numbered.len() {
            0 => {
                let none = format!(
                    "There are no checkpoints in {} yet, so there is nothing to undo.",
                    self.folder()
                );
                misuse!("{}", words::paragraphs([none].into_iter().chain(self.passed_over(0))))
            }
            last => misuse!("There is no checkpoint {number}. They go from 1 to {last}: see `/rollback`."),
        })
    }

    pub fn number_of(&self, id: TurnId) -> Option<usize> {
        self.numbered.iter().position(|checkpoint| checkpoint.id() == id).map(|index| index + 1)
    }

    pub fn is_own(&self, checkpoint: &Checkpoint) -> bool {
        checkpoint.first().session == self.checkpointer.session
    }

    /// Another session's words stay out of this one, which may be in a group.
    pub fn label<'c>(&self, checkpoint: &'c Checkpoint) -> &'c str {
        if self.is_own(checkpoint) { &checkpoint.first().label } else { "another session" }
    }

    pub fn title(&self, checkpoint: &Checkpoint) -> String {
        format!("{}, {}", words::escape(self.label(checkpoint)), checkpoint.first().at.ago())
    }

    /// Says where else the session has changed files since the record `after`.
    pub fn elsewhere(&self, after: i64) -> Option<String> {
        let changed = self.unnumbered.iter().filter(|it| it.first().id > after && !it.is_unchanged());
        let folders: BTreeSet<_> = changed.map(|it| &it.first().folder).collect();
        (!folders.is_empty())
            .then(|| format!("This session has checkpoints in {} too: /cd there.", report::names(folders, 3)))
    }

    /// Paragraphs on the session's turns since the record `after` that a rollback here does not reach.
    pub fn passed_over(&self, after: i64) -> Vec<String> {
        let quiet: Vec<_> =
            self.unnumbered.iter().filter(|it| it.first().id > after && it.is_unchanged()).collect();
        let quiet = quiet.first().map(|latest| {
            format!(
                "Passed over: {} that ran commands with no change seen, the latest being \"{}\". Checkpoints do not \
                 see outside the folder, deep into large ignored folders, or what background jobs do.",
                words::count(quiet.len() as u64, "turn"),
                words::escape(&latest.first().label)
            )
        });
        quiet.into_iter().chain(self.elsewhere(after)).collect()
    }
}

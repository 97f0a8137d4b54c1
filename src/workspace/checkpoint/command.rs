//! Recording a command's changes: those seen while it ran, less what other sessions did.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::attribution::{self, Claim};
use super::changes::{self, Change, Changes};
use super::checkpointer::Checkpointer;
use super::exit_mark::ExitMark;
use super::merge::merge;
use super::report;
use super::scan::Scan;
use super::tree::{Node, Tree, Why};
use super::unscanned::{self, ChangeTime, as_change_time};
use crate::domain::Moment;
use crate::store::{Record, RecordKind};
use crate::sync::wait;
use crate::words;
use crate::workspace::git::{Refs, Repository};

/// A command that this process is watching.
pub struct OpenCommand {
    pub record: Record,
    began: Moment,
    began_on_disk: ChangeTime,
    repositories: Vec<(Repository, Refs)>,
    mark: ExitMark,
}

/// What is known of a command when it is over.
struct Findings {
    /// The scan from before it.
    before: Tree,
    own: Changes,
    doubtful: Changes,
    /// Changed paths of which there is no copy.
    beyond_undo: Vec<OsString>,
    ignored: Vec<OsString>,
    /// The same, from where to where they were renamed.
    renamed: Vec<(OsString, OsString)>,
    /// What was done to git's refs.
    moves: Vec<String>,
}

impl Checkpointer {
    /// A turn's later commands keep the cover of its first, so that a new ignore rule takes none away.
    pub fn begin_command(&self, is_first: bool, notices: &mut Vec<String>) -> Result<OpenCommand> {
        let began = Moment::now();
        let (name, earlier) = self.last_scan()?.unwrap_or_default();
        let mut scan = self.scan(&earlier, !is_first);
        // A folder that is known to be too large must not cost every turn the whole allowance.
        if report::is_partial(&earlier) {
            scan.limits.time_to_grow = Duration::from_millis(500);
        }
        let tree = scan.run()?;
        if report::is_partial(&tree) && !report::is_partial(&earlier) {
            notices.push(format!(
                "{} is too large for checkpoints to cover all of it. /rollback lists what is left out, and \
                 /cd moves to a smaller folder.",
                report::names([&self.root], 1)
            ));
        }
        let before = self.keep_scan(&tree, name, &earlier)?;
        let record = self.save(Record { before, after: None, ..self.new_record(RecordKind::Command)? })?;
        let repositories =
            self.repositories(&tree).into_iter().map(|it| (it.clone(), Refs::of(&it))).collect();
        let mark = ExitMark::arm(&self.objects.exit_mark(record.id))?;
        Ok(OpenCommand { record, began, began_on_disk: self.objects.clock()?, repositories, mark })
    }

    pub fn end_command(
        &self,
        open: OpenCommand,
        waits: &[Range<SystemTime>],
        notices: &mut Vec<String>,
    ) -> Result<()> {
        let OpenCommand { record, began, began_on_disk, repositories, mark } = open;
        let (mut findings, after) = self.look_back(&record)?;
        findings.ignored.extend(unscanned::changed(&self.root, &after, Why::Ignored, began_on_disk));
        let unseen = unscanned::changed(&self.root, &after, Why::OverBudget, began_on_disk);
        // A new file needs no copy to be taken back.
        findings.beyond_undo.extend(unseen.into_iter().filter(|path| !findings.own.contains_key(path)));
        findings.moves = self.moves(repositories, &after, &findings.renamed);
        let is_in_a_wait = |path: &OsString| {
            let changed = || unscanned::last_change(&self.root.join(path)).unwrap_or_default();
            waits
                .iter()
                .any(|wait| (as_change_time(wait.start)..as_change_time(wait.end)).contains(&changed()))
        };
        findings.doubtful = findings.own.extract_if(.., |path, _| is_in_a_wait(path)).collect();
        self.conclude(record, began, findings, &after, notices)?;
        mark.disarm();
        Ok(())
    }

    /// For a command that Baton died under. What changed after that may be anyone's work.
    pub fn end_abandoned(&self, record: Record, notices: &mut Vec<String>) -> Result<()> {
        let mark = self.objects.exit_mark(record.id);
        let died = mark.metadata().ok().as_ref().map(unscanned::change_time);
        let (mut findings, after) = self.look_back(&record)?;
        // The file clock moves in ticks, so the command's last write may have the same time as the mark.
        let is_later = |path: &OsString| unscanned::last_change(&self.root.join(path)) > died;
        findings.doubtful = findings.own.extract_if(.., |path, _| is_later(path)).collect();
        findings.beyond_undo.retain(|path| !is_later(path));
        findings.ignored.retain(|path| !is_later(path));
        let began = Moment(record.at.0);
        self.conclude(record, began, findings, &after, notices)?;
        std::fs::remove_file(mark).ok();
        Ok(())
    }

    fn scan<'a>(&'a self, earlier: &'a Tree, same_cover: bool) -> Scan<'a> {
        let Checkpointer { root, objects, off_limits, limits, .. } = self;
        Scan { root, objects, off_limits, limits: *limits, earlier, same_cover }
    }

    /// Makes `tree` the folder's latest scan, and gives its name.
    fn keep_scan(&self, tree: &Tree, earlier_name: String, earlier: &Tree) -> Result<String> {
        let name = if tree == earlier { earlier_name } else { self.objects.put_tree(tree)? };
        let root = self.root.clone();
        wait(self.store.write_lazily(move |db| db.save_scan(&root, &name).map(|()| name)))
    }

    fn look_back(&self, record: &Record) -> Result<(Findings, Tree)> {
        let before = self.objects.tree(&record.before)?;
        let mut scan = self.scan(&before, true);
        // Undoing takes only the old content, so new content that does not fit is left out.
        scan.limits.bytes = scan.limits.bytes.min(self.objects.room() / 2);
        let after = scan.run()?;
        self.keep_scan(&after, record.before.clone(), &before)?;
        let changes::Comparison { changes, beyond_undo, ignored, renamed } =
            changes::compare(&before, &after);
        Ok((
            Findings {
                before,
                own: changes,
                doubtful: Changes::new(),
                beyond_undo,
                ignored,
                renamed,
                moves: Vec::new(),
            },
            after,
        ))
    }

    fn conclude(
        &self,
        record: Record,
        began: Moment,
        mut found: Findings,
        after: &Tree,
        notices: &mut Vec<String>,
    ) -> Result<()> {
        let mut others = self.store.read(|db| db.records_beside(&self.session, began))?;
        others.retain(|other| other.kind != RecordKind::Doubtful);
        let claims = self.claims(&others);
        let apply = |change: &Change, onto: &Option<Node>| {
            merge(&self.objects, (&change.before, &change.after), onto).ok().flatten()
        };
        let mut contested = attribution::subtract(&mut found.doubtful, &claims, apply);
        contested.extend(attribution::subtract(&mut found.own, &claims, apply));
        found.doubtful.extend(contested);
        for paths in [&mut found.beyond_undo, &mut found.ignored] {
            paths.retain(|path| !claims.iter().any(|claim| Path::new(&claim.path).starts_with(path)));
            paths.retain(|path| !found.renamed.iter().any(|(from, to)| path == from || path == to));
            paths.sort_unstable();
            paths.dedup();
        }

        notices.extend(report::beyond_undo(&found.beyond_undo));
        // Builds change ignored files all the time, so only a rollback or a diff mentions the rest.
        let notice = [
            report::beyond_undo(&found.beyond_undo),
            report::ignored(&found.ignored),
            report::renamed(&found.renamed),
        ];
        let notice = words::paragraphs(notice.into_iter().flatten().chain(found.moves));
        let kind = match found.own.is_empty() {
            true if notice.is_empty() => RecordKind::Unchanged,
            false if self.is_another_running(&others)? => RecordKind::Overlapped,
            _ => RecordKind::Command,
        };
        if !found.doubtful.is_empty() {
            self.close(self.with_changes(self.new_record(RecordKind::Doubtful)?, &found.doubtful)?)?;
        }
        let (id, notice) = (record.id, Some(notice).filter(|notice| !notice.is_empty()));
        self.close(self.with_changes(Record { kind, notice, ..record }, &found.own)?)?;
        self.forget_writes_within(id, |path| {
            found.own.contains_key(path) || changes::is_known_unchanged(&found.before, after, path)
        })
    }

    /// Takes from the writes that subagents made while the command was open the paths that its scans account for.
    fn forget_writes_within(&self, command: i64, is_covered: impl Fn(&OsStr) -> bool) -> Result<()> {
        let is_within = |record: &Record| record.kind == RecordKind::Write && record.id > command;
        for record in self.own_records()?.into_iter().filter(is_within) {
            let mut changes = self.changes_of(&record)?;
            changes.retain(|path, _| !is_covered(path));
            if changes.is_empty() {
                self.forget(&record)?;
            } else {
                self.save(self.with_changes(record, &changes)?)?;
            }
        }
        Ok(())
    }

    /// Another session's folder may lie above this one or inside it.
    fn claims(&self, others: &[Record]) -> Vec<Claim> {
        let of_record = |other: &Record| {
            let is_exact = other.kind == RecordKind::Write || other.kind.is_rollback();
            let claim = |(path, change)| Claim { path: self.key(&other.folder.join(path)), change, is_exact };
            self.changes_of(other).unwrap_or_default().into_iter().map(claim).collect::<Vec<_>>()
        };
        others.iter().flat_map(of_record).collect()
    }

    fn is_another_running(&self, others: &[Record]) -> Result<bool> {
        let is_watched =
            |other: &&Record| other.after.is_none() && !self.objects.exit_mark(other.id).exists();
        let mut folders = self.store.read(|db| db.folders_with_processes(&self.session))?;
        folders.extend(others.iter().filter(is_watched).map(|other| other.folder.clone()));
        Ok(folders.iter().any(|folder| folder.starts_with(&self.root) || self.root.starts_with(folder)))
    }

    /// The one that the folder is in, and those inside it.
    fn repositories(&self, tree: &Tree) -> Vec<Repository> {
        let inner = tree.keys().map(Path::new).filter(|path| path.ends_with(".git")).filter_map(Path::parent);
        let inner = inner.filter(|folder| !folder.as_os_str().is_empty());
        let inner = inner.filter_map(|folder| Repository::at(&self.root.join(folder)));
        Repository::around(&self.root).into_iter().chain(inner).collect()
    }

    fn moves(
        &self,
        mut repositories: Vec<(Repository, Refs)>,
        after: &Tree,
        renamed: &[(OsString, OsString)],
    ) -> Vec<String> {
        for repository in self.repositories(after) {
            if !repositories.iter().any(|(known, _)| *known == repository) {
                repositories.push((repository, Refs::default()));
            }
        }
        // In a repository that was only renamed, no ref has come or gone.
        let renamed: Vec<_> =
            renamed.iter().flat_map(|(from, to)| [from, to]).map(|path| self.root.join(path)).collect();
        repositories.retain(|(repository, _)| !renamed.contains(&repository.work_tree.join(".git")));
        let describe = |(repository, before): &(Repository, Refs)| {
            let inner = repository.work_tree.strip_prefix(&self.root).ok();
            report::moves(
                inner.filter(|path| !path.as_os_str().is_empty()),
                &before.moves_to(&Refs::of(repository)),
            )
        };
        repositories.iter().filter_map(describe).collect()
    }
}

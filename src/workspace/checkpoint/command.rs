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
use super::index::{Index, Rescan};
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
    /// The scan from before it.
    index: Index,
    began: Moment,
    began_on_disk: ChangeTime,
    repositories: Vec<(Repository, Refs)>,
    mark: Option<ExitMark>,
}

/// What is known of a command when it is over.
struct Findings {
    scan: Rescan,
    /// What the scan after it left out.
    skipped: Tree,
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
        // Its shell takes about as long to start as a small folder takes to scan.
        let prefix = self.objects.exit_mark_prefix();
        let mark = std::thread::Builder::new().spawn(move || ExitMark::start(&prefix));
        let earlier = self.last_scan()?;
        let was_partial = report::is_partial(&earlier.skipped());
        let mut scan = self.scan();
        // A folder that is known to be too large must not cost every turn the whole allowance.
        if was_partial {
            scan.limits.time_to_grow = Duration::from_millis(500);
        }
        let mut index =
            if is_first { scan.with_fresh_cover(earlier)? } else { scan.with_same_cover(earlier)?.index };
        let skipped = index.skipped();
        if report::is_partial(&skipped) && !was_partial {
            notices.push(format!(
                "{} is too large for checkpoints to cover all of it. /rollback lists what is left out, and \
                 /cd moves to a smaller folder.",
                report::names([&self.root], 1)
            ));
        }
        let before = index.store(&self.objects)?;
        let record = self.save(Record { before, after: None, ..self.new_record(RecordKind::Command)? })?;
        let repositories =
            self.repositories(&skipped).into_iter().map(|it| (it.clone(), Refs::of(&it))).collect();
        let mark = mark.ok().and_then(|thread| thread.join().ok()?).map(|mark| mark.arm(record.id));
        Ok(OpenCommand { record, index, began, began_on_disk: self.objects.clock()?, repositories, mark })
    }

    pub fn end_command(
        &self,
        open: OpenCommand,
        waits: &[Range<SystemTime>],
        notices: &mut Vec<String>,
    ) -> Result<()> {
        let OpenCommand { record, index, began, began_on_disk, repositories, mark } = open;
        let disarm = || mark.into_iter().for_each(ExitMark::disarm);
        // Its session has been deleted, and with it perhaps the contents that the index names.
        if self.own_records()?.iter().all(|own| own.id != record.id) {
            disarm();
            return Ok(());
        }
        let mut findings = self.look_back(&record, index)?;
        let changed = |why| unscanned::changed(&self.root, &findings.skipped, why, began_on_disk);
        findings.ignored.extend(changed(Why::Ignored));
        let unseen = changed(Why::OverBudget);
        // A new file needs no copy to be taken back.
        findings.beyond_undo.extend(unseen.into_iter().filter(|path| !findings.own.contains_key(path)));
        findings.moves = self.moves(repositories, &findings.skipped, &findings.renamed);
        let is_in_a_wait = |path: &OsString| {
            let changed = || unscanned::last_change(&self.root.join(path)).unwrap_or_default();
            waits
                .iter()
                .any(|wait| (as_change_time(wait.start)..as_change_time(wait.end)).contains(&changed()))
        };
        findings.doubtful = findings.own.extract_if(.., |path, _| is_in_a_wait(path)).collect();
        self.conclude(record, began, findings, notices)?;
        disarm();
        Ok(())
    }

    /// For a command that Baton died under. What changed after that may be anyone's work.
    pub fn end_abandoned(&self, record: Record, notices: &mut Vec<String>) -> Result<()> {
        let mark = self.objects.exit_mark(record.id);
        let died = mark.metadata().ok().as_ref().map(unscanned::change_time);
        let mut findings = self.look_back(&record, Index::load(&self.objects, &record.before)?)?;
        // The file clock moves in ticks, so the command's last write may have the same time as the mark.
        let is_later = |path: &OsString| unscanned::last_change(&self.root.join(path)) > died;
        findings.doubtful = findings.own.extract_if(.., |path, _| is_later(path)).collect();
        findings.beyond_undo.retain(|path| !is_later(path));
        findings.ignored.retain(|path| !is_later(path));
        let began = Moment(record.at.0);
        self.conclude(record, began, findings, notices)?;
        std::fs::remove_file(mark).ok();
        Ok(())
    }

    fn scan(&self) -> Scan<'_> {
        let Checkpointer { root, objects, off_limits, limits, .. } = self;
        Scan { root, objects, off_limits, limits: *limits }
    }

    fn look_back(&self, record: &Record, before: Index) -> Result<Findings> {
        let mut scan = self.scan();
        // Undoing takes only the old content, so new content that does not fit is left out.
        scan.limits.bytes = scan.limits.bytes.min(self.objects.room() / 2);
        let mut scan = scan.with_same_cover(before)?;
        let (root, name) = (self.root.clone(), scan.index.store(&self.objects)?);
        if name != record.before {
            wait(self.store.write_lazily(move |db| db.save_scan(&root, &name)))?;
        }
        let skipped = scan.index.skipped();
        let changes::Comparison { changes: own, beyond_undo, ignored, renamed } =
            changes::compare(&scan, &skipped);
        let (doubtful, moves) = Default::default();
        Ok(Findings { scan, skipped, own, doubtful, beyond_undo, ignored, renamed, moves })
    }

    fn conclude(
        &self,
        record: Record,
        began: Moment,
        mut found: Findings,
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
            found.own.contains_key(path) || changes::is_known_unchanged(&found.scan, path)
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
    fn repositories(&self, skipped: &Tree) -> Vec<Repository> {
        let inner =
            skipped.keys().map(Path::new).filter(|path| path.ends_with(".git")).filter_map(Path::parent);
        let inner = inner.filter(|folder| !folder.as_os_str().is_empty());
        let inner = inner.filter_map(|folder| Repository::at(&self.root.join(folder)));
        Repository::around(&self.root).into_iter().chain(inner).collect()
    }

    fn moves(
        &self,
        mut repositories: Vec<(Repository, Refs)>,
        skipped: &Tree,
        renamed: &[(OsString, OsString)],
    ) -> Vec<String> {
        for repository in self.repositories(skipped) {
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

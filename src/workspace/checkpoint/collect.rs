//! Keeping the store within its size: the newest checkpoints stay, and objects that nothing names go.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use blake3::Hash;

use super::checkpointer::Checkpointer;
use super::history::Checkpoint;
use super::objects::Objects;
use crate::domain::{Time, TurnId};
use crate::store::{Db, Record, RecordKind};
use crate::sync::wait;

const KEPT_FOR: Duration = Duration::from_hours(90 * 24);
/// What a rollback removed may exist nowhere else, so for this long it stays whatever its size.
const ROLLBACKS_KEPT_FOR: Duration = Duration::from_hours(7 * 24);
const SWEPT_EVERY: Duration = Duration::from_hours(24);
/// A reply waits for the sweep, and some disks take milliseconds over each removal.
const TIDYING: Duration = Duration::from_millis(300);

/// Something that keeps objects in the store.
struct Holding {
    holder: Holder,
    at: Time,
    trees: Vec<String>,
    /// It stays, whatever room it takes.
    is_pinned: bool,
}

enum Holder {
    Checkpoint(TurnId),
    /// A folder's latest scan.
    Scan(PathBuf),
}

impl Checkpointer {
    /// A turn whose changes cancel out, as with a scratch file, keeps one record that says so.
    pub fn fold_if_unchanged(&self) -> Result<()> {
        let records = self.own_records()?;
        if records.len() < 2
            || records.iter().any(|it| it.notice.is_some())
            || !self.sum(&records)?.is_empty()
        {
            return Ok(());
        }
        let folded = Record { ended: records[0].ended, ..self.new_record(RecordKind::Unchanged)? };
        wait(self.store.write_lazily(move |db| {
            db.forget_checkpoint(folded.turn)?;
            db.save_record(&folded).map(drop)
        }))
    }

    /// Sweeps once enough was written since the last time, unless the store is in use elsewhere.
    pub fn collect_garbage(self) -> Result<()> {
        let margin = self.store_bytes / 16;
        let (swept_at, written_since) = self.store.read(|db| db.last_sweep())?;
        if written_since <= margin && swept_at.elapsed() < SWEPT_EVERY {
            return Ok(());
        }
        let Some(sole) = self.objects.into_sole()? else { return Ok(()) };
        let (sizes, room) = (sole.sizes()?, self.store_bytes - margin);
        let (kept, dropped) = choose(&sole.0, self.store.read(holdings)?, &sizes, room);
        wait(self.store.write(move |db| {
            dropped.iter().try_for_each(|holder| match holder {
                Holder::Checkpoint(turn) => db.forget_checkpoint(*turn),
                Holder::Scan(folder) => db.forget_scan(folder),
            })?;
            db.record_sweep()
        }))?;

        let mut garbage: Vec<_> = sizes.iter().filter(|(hash, _)| !kept.contains(*hash)).collect();
        garbage.sort_unstable_by_key(|(_, size)| Reverse(**size));
        let (mut used, started) = (sizes.values().sum::<u64>(), Instant::now());
        for (hash, size) in garbage {
            if used <= room && started.elapsed() > TIDYING {
                break;
            }
            sole.remove(*hash);
            used -= size;
        }
        Ok(())
    }

    /// Removes every object that nothing names. It writes nothing, since the disk may be full.
    pub fn give_room_back(self) -> Result<()> {
        let Some(sole) = self.objects.into_sole()? else { return Ok(()) };
        let holdings = self.store.read(holdings)?;
        let kept: HashSet<_> =
            holdings.iter().flat_map(|holding| named_by(&sole.0, &holding.trees)).collect();
        sole.sizes()?.into_keys().filter(|hash| !kept.contains(hash)).for_each(|hash| sole.remove(hash));
        Ok(())
    }
}

/// In order of worth: the pinned, then the rest from the newest down.
fn holdings(db: &Db) -> Result<Vec<Holding>> {
    let mut holdings = Vec::new();
    let checkpoints = Checkpoint::group(db.records()?);
    let newest = checkpoints.iter().find(|it| !it.is_unchanged()).map(|it| it.first().turn);
    for Checkpoint(records) in checkpoints {
        let Record { turn, at, kind, .. } = records[0];
        let is_recent_rollback = kind.is_rollback() && at.elapsed() < ROLLBACKS_KEPT_FOR;
        let is_pinned = Some(turn) == newest || is_recent_rollback || db.turn(turn)?.is_some();
        let trees = records.into_iter().flat_map(|record| [record.before].into_iter().chain(record.after));
        holdings.push(Holding { holder: Holder::Checkpoint(turn), at, trees: trees.collect(), is_pinned });
    }
    holdings.extend(db.last_scans()?.into_iter().map(|scan| Holding {
        holder: Holder::Scan(scan.folder),
        at: scan.at,
        trees: vec![scan.tree],
        is_pinned: false,
    }));
    holdings.sort_by_key(|holding| Reverse((holding.is_pinned, holding.at)));
    Ok(holdings)
}

/// The objects to keep and the holders to drop.
fn choose(
    objects: &Objects,
    holdings: Vec<Holding>,
    sizes: &HashMap<Hash, u64>,
    room: u64,
) -> (HashSet<Hash>, Vec<Holder>) {
    let (mut kept, mut dropped, mut used, mut full) = (HashSet::new(), Vec::new(), 0, false);
    for Holding { holder, at, trees, is_pinned } in holdings {
        let fresh: HashSet<Hash> = named_by(objects, &trees).filter(|hash| !kept.contains(hash)).collect();
        let cost: u64 = fresh.iter().filter_map(|hash| sizes.get(hash)).sum();
        let fits = used + cost <= room && at.elapsed() < KEPT_FOR;
        let keep = match holder {
            _ if is_pinned => true,
            Holder::Scan(_) => fits,
            // A rollback passes through every newer checkpoint, so there can be no gap among them.
            Holder::Checkpoint(_) => {
                full |= !fits;
                !full
            }
        };
        if keep {
            used += cost;
            kept.extend(fresh);
        } else {
            dropped.push(holder);
        }
    }
    (kept, dropped)
}

/// Some trees, and the contents of their files.
fn named_by(objects: &Objects, trees: &[String]) -> impl Iterator<Item = Hash> {
    let items = trees.iter().flat_map(|name| objects.tree(name).unwrap_or_default().into_values());
    items.filter_map(|item| item.node.content()).chain(trees.iter().flat_map(Hash::from_hex))
}

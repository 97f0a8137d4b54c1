//! Keeping the store within its size: the newest checkpoints stay, and objects that nothing names go.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use blake3::Hash;

use super::history::Checkpoint;
use super::index::Index;
use super::objects::Objects;
use crate::config::Config;
use crate::domain::{Time, TurnId};
use crate::store::{Db, Record, Store};
use crate::sync::wait;

const KEPT_FOR: Duration = Duration::from_hours(90 * 24);
/// What a rollback removed may exist nowhere else, so for this long it stays whatever its size.
const ROLLBACKS_KEPT_FOR: Duration = Duration::from_hours(7 * 24);
const SWEPT_EVERY: Duration = Duration::from_hours(24);
/// After this, the garbage is left to the next sweep.
const WAIT_FOR_SCANS: Duration = Duration::from_secs(5);
/// Every command and file write waits while objects are being removed.
const LONGEST_ROUND: Duration = Duration::from_secs(1);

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

/// Sweeps daily, and once enough was written, unless the store is in use elsewhere. Says whether it did.
/// It may leave garbage for which there is room.
pub fn sweep_if_due(store: &Store, config: &Config) -> Result<bool> {
    // A reply may wait for this, and some disks take milliseconds over each removal.
    const PATIENCE: Duration = Duration::from_millis(300);
    let store_bytes = config.checkpoints.max_store_mib.saturating_mul(1 << 20);
    let margin = store_bytes / 16;
    let (swept_at, written_since) = store.read(|db| db.last_sweep())?;
    if written_since <= margin && swept_at.elapsed() < SWEPT_EVERY {
        return Ok(false);
    } else if !Objects::exist(store.paths()) {
        return Ok(true);
    }
    let Some(sole) = Objects::open(store.paths())?.into_sole()? else { return Ok(false) };
    let (sizes, room) = (sole.sizes()?, store_bytes - margin);
    wait(store.write_lazily(Db::forget_unused_scans))?;
    let mut holdings = wait(store.read_aside(holdings))?;
    let is_of_a_lost_folder = |holding: &mut Holding| match &holding.holder {
        Holder::Scan(folder) => folder.try_exists().is_ok_and(|exists| !exists),
        Holder::Checkpoint(_) => false,
    };
    let mut dropped: Vec<_> = holdings.extract_if(.., is_of_a_lost_folder).map(|it| it.holder).collect();
    let (kept, left_out) = choose(&sole.0, holdings, &sizes, room);
    dropped.extend(left_out);
    let open = wait(store.write(move |db| {
        dropped.iter().try_for_each(|holder| match holder {
            Holder::Checkpoint(turn) => db.forget_checkpoint(*turn),
            Holder::Scan(folder) => db.forget_scan(folder),
        })?;
        db.record_sweep()?;
        db.open_records()
    }))?;

    let mut garbage: Vec<_> = sizes.iter().filter(|(hash, _)| !kept.contains(*hash)).collect();
    garbage.sort_unstable_by_key(|(_, size)| Reverse(**size));
    let (mut used, started) = (sizes.values().sum::<u64>(), Instant::now());
    for (hash, size) in garbage {
        if used <= room && started.elapsed() > PATIENCE {
            break;
        }
        sole.remove(*hash);
        used -= size;
    }
    sole.remove_leftovers(&open);
    Ok(true)
}

/// Removes the objects that nothing names, and after `patience` counts those that are left. It writes nothing, since
/// the disk may be full. `None` if the store is in use elsewhere.
pub fn give_room_back(store: &Store, patience: Duration) -> Result<Option<usize>> {
    let Some(sole) = Objects::open(store.paths())?.into_sole()? else { return Ok(None) };
    let (holdings, open) = wait(store.read_aside(|db| Ok((holdings(db)?, db.open_records()?))))?;
    let kept: HashSet<_> = holdings.iter().flat_map(|holding| named_by(&sole.0, &holding.trees)).collect();
    let mut garbage = sole.sizes()?.into_keys().filter(|hash| !kept.contains(hash));
    let started = Instant::now();
    while started.elapsed() < patience
        && let Some(hash) = garbage.next()
    {
        sole.remove(hash);
    }
    sole.remove_leftovers(&open);
    Ok(Some(garbage.count()))
}

/// Removes the copies of files that no checkpoint has a use for, in rounds that leave the store free in between.
pub async fn remove_garbage(store: &Store) -> Result<()> {
    if !Objects::exist(store.paths()) {
        return Ok(());
    }
    store.write(Db::forget_unused_scans).await?;
    let mut fewest_left = usize::MAX;
    let mut last_progress = Instant::now();
    while last_progress.elapsed() < WAIT_FOR_SCANS {
        let store = store.clone();
        match tokio::task::spawn_blocking(move || give_room_back(&store, LONGEST_ROUND)).await?? {
            Some(0) => return Ok(()),
            Some(left) if left < fewest_left => (fewest_left, last_progress) = (left, Instant::now()),
            _ => {}
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    store.write(Db::make_sweep_due).await
}

/// In order of worth: the pinned, then the rest from the newest down.
fn holdings(db: &Db) -> Result<Vec<Holding>> {
    let mut holdings = Vec::new();
    let checkpoints = Checkpoint::group(db.records()?);
    let newest = checkpoints.iter().find(|it| !it.is_unchanged()).map(|it| it.first().turn);
    for Checkpoint(records) in checkpoints {
        let Record { turn, at, kind, .. } = records[0];
        let is_recent_rollback = kind.is_rollback() && at.elapsed() < ROLLBACKS_KEPT_FOR;
        let is_newest = Some(turn) == newest && at.elapsed() < KEPT_FOR;
        let is_pinned = is_newest || is_recent_rollback || db.turn(turn)?.is_some();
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

/// Some trees and indexes, their parts, and the contents of their files.
fn named_by(objects: &Objects, names: &[String]) -> impl Iterator<Item = Hash> {
    let with_parts =
        |name: &String| Index::outline(objects, name).1.into_iter().chain(Hash::from_hex(name).ok());
    names.iter().flat_map(with_parts).flat_map(|hash| {
        let items = objects.tree(&hash.to_hex()).unwrap_or_default().into_values();
        items.filter_map(|item| item.node.content()).chain([hash])
    })
}

//! Keeping the store within its size: the newest records stay, and objects that none names go.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::Result;
use blake3::Hash;

use super::checkpointer::Checkpointer;
use super::objects::Objects;
use crate::domain::Time;
use crate::store::{Holder, Holding};

const KEPT_FOR: Duration = Duration::from_hours(90 * 24);
const SWEPT_EVERY: Duration = Duration::from_hours(24);
/// A reply waits for the sweep, and some disks take milliseconds over each removal.
const TIDYING: Duration = Duration::from_millis(300);

impl Checkpointer {
    /// Sweeps once enough was written since the last time, unless the store is in use elsewhere.
    pub fn collect_garbage(self) -> Result<()> {
        let slack = self.store_bytes / 16;
        let (swept_at, written_since) = self.store.read(|db| db.last_sweep())?;
        if written_since <= slack && swept_at.elapsed() < SWEPT_EVERY {
            return Ok(());
        }
        let Some(sole) = self.objects.into_sole()? else { return Ok(()) };
        let sizes = sole.sizes()?;
        let holdings = self.store.read(|db| db.checkpoint_holdings())?;
        let room = self.store_bytes - slack;
        let (kept, dropped) = choose(&sole.0, holdings, &sizes, room);
        crate::sync::wait(self.store.write(move |db| db.record_sweep(&dropped)))?;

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
}

/// The objects to keep and the records to drop, given the records in order of worth.
fn choose(
    objects: &Objects,
    holdings: Vec<Holding>,
    sizes: &HashMap<Hash, u64>,
    room: u64,
) -> (HashSet<Hash>, Vec<Holder>) {
    let (mut kept, mut dropped, mut used) = (HashSet::new(), Vec::new(), 0);
    let (mut has_a_checkpoint, mut full) = (false, false);
    for Holding { holder, at, trees } in holdings {
        let fresh: HashSet<Hash> = named_by(objects, &trees).filter(|hash| !kept.contains(hash)).collect();
        let cost: u64 = fresh.iter().filter_map(|hash| sizes.get(hash)).sum();
        let fits = used + cost <= room && Time::now().since(at) < KEPT_FOR;
        let keep = match holder {
            Holder::Turn => true,
            Holder::Folder(_) => fits,
            // A rollback passes through every newer checkpoint, so there can be no gap among them.
            Holder::Checkpoint(_) => {
                full |= std::mem::replace(&mut has_a_checkpoint, true) && !fits;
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

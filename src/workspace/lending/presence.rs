//! Finding the lender of a folder, and waiting for one that has just lost its connection.

use std::time::Duration;

use anyhow::Result;

use crate::domain::{Folder, LenderId, Moment};
use crate::store::{Db, LenderKind, LenderRow, Store, Wake};
use crate::words;

/// A process that dies holding a connection writes nothing, so its death has to be looked for.
const POLL: Duration = Duration::from_secs(1);

/// In Markdown, for the model and for people.
#[derive(Debug, thiserror::Error)]
#[error(
    "{} cannot be reached: its machine is away, or is not lending it. It is back once `baton` or `baton lend` runs \
     in that folder.",
    words::code(&.0.to_string())
)]
pub struct Away(pub Folder);

/// Whether someone lends the folder who is likely to stay.
pub fn is_lent(db: &Db, folder: &Folder) -> Result<bool> {
    let lends = |lender: &LenderRow| lender.offer.kind != LenderKind::Script && lender.offer.covers(folder);
    Ok(db.lenders()?.iter().any(|lender| lends(lender) && lender.is_connected(db)))
}

/// Which lender a turn wants, of those that have its folder.
#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    /// This one if it is there, and otherwise the one that is likeliest to stay.
    Any(Option<LenderId>),
    Only(LenderId),
}

impl Choice {
    fn allows(self, lender: LenderId) -> bool {
        !matches!(self, Choice::Only(wanted) if wanted != lender)
    }
}

/// `None` if it is away. One that went without a word is waited for until `patience` after that.
pub async fn find(
    store: &Store,
    folder: &Folder,
    choice: Choice,
    patience: Duration,
) -> Result<Option<LenderRow>> {
    let mut wakes = store.wakes();
    loop {
        let (connected, lost): (Vec<_>, Vec<_>) = store.read(|db| {
            let candidates = db
                .lenders()?
                .into_iter()
                .filter(|lender| lender.offer.covers(folder) && choice.allows(lender.id));
            Ok(candidates.partition(|lender| lender.is_connected(db)))
        })?;
        if let Some(best) =
            connected.into_iter().max_by_key(|it| (choice == Choice::Any(Some(it.id)), it.offer.kind))
        {
            return Ok(Some(best));
        }
        let mut wait = Duration::ZERO;
        for LenderRow { key, dropped_at, .. } in lost {
            // With the server's own process gone, nobody knows since when. It may have only just restarted.
            let since = dropped_at.unwrap_or_else(Moment::now);
            if dropped_at.is_none() {
                store.write_lazily(move |db| db.drop_lender(&key, since)).await?;
            }
            wait = wait.max((since + patience).remaining());
        }
        if wait.is_zero() {
            return Ok(None);
        }
        tokio::time::timeout(wait.min(POLL), wakes.wait_for(&Wake::Lenders)).await.ok();
    }
}

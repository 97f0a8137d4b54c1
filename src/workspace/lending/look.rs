//! Reading a lent folder's checkpoints. It is no visit, since a session's new visit ends the one before.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::frames::{CallError, FromVisit, Id, Outcome, ToVisit, TurnSetup};
use super::{Away, Lender, channel, lines, visit};
use crate::domain::Folder;
use crate::store::LenderRow;
use crate::words;
use crate::workspace::Local;
use crate::workspace::checkpoint::Look;

/// Longer than a relay takes to notice that its lender has fallen silent.
const TIMEOUT: Duration = Duration::from_secs(30);

/// The server's end. Unlike a turn, it does not wait for a lender to come back.
pub async fn ask(here: &Local, folder: &Folder, look: Look) -> Result<Value> {
    let lender = here.store.read(|db| {
        let lenders = db.lenders()?.into_iter().filter(|it| it.offer.covers(folder) && it.is_connected(db));
        Ok(lenders.max_by_key(|it| (it.offer.has_checkpoint_ids, it.offer.kind)))
    })?;
    let lender = lender.ok_or_else(|| Away(folder.clone()))?;
    check_has_ids(&lender)?;
    let exchange = async {
        let mut socket = channel::dial(&lender, fastrand::u64(..)).await.ok()?;
        lines::write(&mut socket, &ToVisit::Look { turn: TurnSetup::of(here, folder), look }).await.ok()?;
        lines::read(&mut BufReader::new(socket).lines()).await
    };
    let answer = tokio::time::timeout(TIMEOUT, exchange).await.ok().with_context(|| {
        format!("{} did not answer in time. Try again.", words::escape(&lender.offer.machine))
    })?;
    match answer {
        Some(FromVisit::Done(_, Outcome { result: Ok(seen), .. })) => Ok(seen),
        Some(FromVisit::Done(
            _,
            Outcome { result: Err(CallError::Misuse(why) | CallError::Failed(why)), .. },
        )) => Err(anyhow!(why)),
        _ => Err(Away(folder.clone()).into()),
    }
}

/// An older lender drops a frame that it cannot read, and its answer would never come.
pub fn check_has_ids(lender: &LenderRow) -> Result<()> {
    ensure!(
        lender.offer.has_checkpoint_ids,
        "Baton on {} is too old for this. Upgrade it there, or use `/rollback` and its numbers.",
        words::escape(&lender.offer.machine)
    );
    Ok(())
}

/// The lender's end.
pub async fn answer(lender: Arc<Lender>, id: Id, turn: TurnSetup, look: Look) {
    let seen = async {
        let local = visit::local_for(&lender, &turn)?;
        visit::loan_of(&lender, &local)?;
        visit::masked(look.take(local).await?)
    };
    let outcome = Outcome { result: seen.await.map_err(CallError::from), notes: Vec::new() };
    lender.send(id, FromVisit::Done(id, outcome));
}

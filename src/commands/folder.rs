//! Saying where a session works.

use anyhow::Result;

use super::Caller;
use crate::store::Db;
use crate::words;
use crate::workspace::cd;

/// `/cd` alone.
pub fn show(db: &Db, caller: &Caller) -> Result<String> {
    let (now, offers) =
        (format!("The working directory is {}.", describe(db, caller)?), cd::connected_offers(db)?);
    let has_choices = !offers.is_empty() || caller.working_directory(db)?.here().is_none();
    Ok(if has_choices && caller.in_private() {
        format!("{now} To move:\n\n{}", cd::choices(&offers))
    } else {
        now
    })
}

pub fn describe(db: &Db, caller: &Caller) -> Result<String> {
    let folder = caller.working_directory(db)?;
    let is_away =
        folder.here().is_none() && !cd::connected_offers(db)?.iter().any(|offer| offer.covers(&folder));
    let state = if is_away { ", which is away until `baton` or `baton lend` runs there" } else { "" };
    Ok(format!("{}{state}", words::code(&folder.to_string())))
}

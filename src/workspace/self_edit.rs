//! The agent changing `SOUL.md` or a skill in the state folder.
//!
//! These instruct every later turn, so the owner sees each change whole and allows it once, in any mode.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::links::real;
use super::{Local, Permission, skills, text};
use crate::domain::Terms;
use crate::words;

/// The most of `SOUL.md` that the model is given.
pub const MAX_SOUL_BYTES: usize = 32_000;
const MAX_DIFF_BYTES: usize = 40_000;

/// The question to ask. A change that would not work is refused without one.
pub fn permission(local: &Local, path: &Path, new: &[u8], diff: &str) -> Result<Permission> {
    let content = text::decode(new).context("Nothing was saved")?;
    let why = if path == real(&local.config().paths.soul()) {
        ensure!(
            content.trim().len() <= MAX_SOUL_BYTES,
            "Nothing was saved: SOUL.md would be over its limit of {MAX_SOUL_BYTES} bytes. Shorten it."
        );
        "It changes SOUL.md, which the model follows in every session.".into()
    } else {
        let name = skills::check(local, path, &content).context("Nothing was saved")?;
        format!("It changes the skill {}, which later sessions can follow.", words::code(&name))
    };
    ensure!(
        diff.len() <= MAX_DIFF_BYTES,
        "Nothing was saved: the owner reads the whole change, and this one is over {MAX_DIFF_BYTES} bytes. \
         Make it in smaller steps."
    );
    let grants = format!("write {}", path.display());
    let terms = Terms { once: true, ..Terms::default() };
    Ok(Permission { action: format!("{grants}\n{diff}"), why, grants, terms })
}

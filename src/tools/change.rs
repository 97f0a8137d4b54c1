//! What `write_file` and `edit_file` share: the checks, the question and the diff.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use similar::TextDiff;

use super::tool::{Output, Permission, Scope};
use crate::config::Approval;
use crate::workspace::disk;
use crate::{media, secrets, words};

const MAX_ASKED_BYTES: usize = 3000;

/// A file that may be written, as it is now.
pub struct Target {
    path: PathBuf,
    pub name: String,
    pub old: Option<Vec<u8>>,
}

impl Target {
    pub fn open(scope: &Scope, path: &str) -> Result<Target> {
        let bounds = scope.bounds();
        let path = bounds.writable(path)?;
        let name = bounds.name(&path);
        let old = match disk::read(&path, disk::MAX_FILE_BYTES) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            read => Some(read.with_context(|| format!("Cannot change {name}"))?),
        };
        Ok(Target { path, name, old })
    }

    pub async fn save(self, scope: &Scope, new: &[u8], done: String) -> Result<Output> {
        let Target { path, name, old } = self;
        let text = |bytes: &[u8]| media::decode_text(bytes).unwrap_or_default();
        let (before, after) = (text(old.as_deref().unwrap_or_default()), text(new));
        ensure!(
            !overwrites_a_secret(&before, &after),
            "This would put the mask [secret] where {name} holds a real key. Use edit_file on the other lines."
        );
        let diff = TextDiff::configure().timeout(Duration::from_millis(200)).diff_lines(&before, &after);
        let diff = secrets::mask(&diff.unified_diff().header(&name, &name).to_string());

        let why = match scope.config.tools.approval {
            Approval::Ask => Some("Baton is set to ask before every change."),
            Approval::Auto if path.iter().any(|part| part.eq_ignore_ascii_case(".git")) => {
                Some("It changes git's own files, which git may later run outside the sandbox.")
            }
            _ => None,
        };
        if let Some(why) = why {
            let grants = format!("write {}", path.display());
            let action = format!("{grants}\n{}", words::head_and_tail(&diff, MAX_ASKED_BYTES));
            scope.approver.approve(Permission { action, why: why.into(), grants }).await?;
            let now = disk::read(&path, disk::MAX_FILE_BYTES).ok();
            ensure!(now == old, "{name} changed while the question was open. Read it again.");
        }
        disk::write(&path, new).with_context(|| format!("Cannot write {name}"))?;
        Ok(Output { diff: Some(diff).filter(|diff| !diff.is_empty()), ..Output::text(done) })
    }
}

/// The model only ever saw the mask, and may copy it back.
fn overwrites_a_secret(before: &str, after: &str) -> bool {
    let masks = |text: &str| text.matches("[secret]").count();
    masks(after) > masks(before) && secrets::mask(before) != before
}

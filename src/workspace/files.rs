//! Reading and writing one file within bounds: the checks, the question and the diff.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use similar::TextDiff;

use super::bounds::Bounds;
use super::{Edit, Edited, Local, MAX_FILE_BYTES, Permission, disk, git, self_edit};
use crate::config::Approval;
use crate::{secrets, text, words};

const MAX_ASKED_BYTES: usize = 3000;

#[derive(Serialize, Deserialize)]
pub struct File {
    /// Where the path really leads.
    pub path: PathBuf,
    pub is_writable: bool,
    #[serde(with = "baton_api::bytes")]
    pub bytes: Vec<u8>,
}

/// A file that may be written, as it was when it was opened.
struct Target {
    /// Relative to the workspace, where it is inside.
    name: String,
    path: PathBuf,
    old: Option<Vec<u8>>,
}

pub fn read(bounds: &Bounds, path: &str, max_bytes: u64) -> Result<File> {
    let found = bounds.instruction_file(path).map_or_else(|| bounds.readable(path), Ok)?;
    ensure!(!found.is_dir(), "{path} is a folder. List it with search_files.");
    let bytes = disk::read(&found, max_bytes).with_context(|| format!("Cannot read {path}"))?;
    Ok(File { is_writable: bounds.lets_write(&found), path: found, bytes })
}

fn open(bounds: &Bounds, path: &str) -> Result<Target> {
    let path = bounds.instruction_file(path).map_or_else(|| bounds.writable(path), Ok)?;
    let name = bounds.name(&path);
    let old = match disk::read(&path, MAX_FILE_BYTES) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        read => Some(read.with_context(|| format!("Cannot change {name}"))?),
    };
    Ok(Target { name, path, old })
}

pub async fn edit(local: &Local, path: &str, edit: Edit) -> Result<Edited> {
    let target = open(&local.bounds(), path)?;
    let (new, text) = edit.apply(&target.name, target.old.as_deref())?;
    let diff = diff(&target, &new)?;
    if let Some(permission) = permission(local, &target, &new, &diff).await? {
        local.approver.approve(permission).await?;
    }
    local
        .recorder
        .write(local, target.path, target.old, new)
        .await
        .with_context(|| format!("Cannot write {}", target.name))?;
    Ok(Edited { text, diff })
}

async fn permission(local: &Local, target: &Target, new: &[u8], diff: &str) -> Result<Option<Permission>> {
    if local.bounds().is_instruction(&target.path) {
        return self_edit::permission(local, &target.path, new, diff).map(Some);
    }
    Ok(why_ask(local, target).await?.map(|why| {
        let grants = format!("write {}", target.path.display());
        let action = format!("{grants}\n{}", words::head_and_tail(diff, MAX_ASKED_BYTES));
        Permission::new(action, why.into(), grants)
    }))
}

async fn why_ask(local: &Local, target: &Target) -> Result<Option<&'static str>> {
    Ok(match local.approval() {
        Approval::Ask => Some("Baton is set to ask before every change."),
        Approval::Auto => {
            let (bounds, path) = (local.bounds(), target.path.clone());
            let is_control = tokio::task::spawn_blocking(move || git::is_control(&bounds, &path)).await?;
            is_control.then_some("It changes git's own files, which git may later run outside the sandbox.")
        }
        Approval::Off => None,
    })
}

fn diff(Target { name, old, .. }: &Target, new: &[u8]) -> Result<String> {
    let (old, new) = (text::decode(old.as_deref().unwrap_or_default(), None), text::decode(new, None));
    let fault = if old.is_binary() { Some(text::BINARY.into()) } else { old.fault() };
    let note = fault.map(|fault| format!("# The old {name} {fault}.\n")).unwrap_or_default();
    let before = if old.is_binary() { String::new() } else { text::with_newlines(&old.text) };
    let after = text::with_newlines(&new.text);
    ensure!(
        !overwrites_a_secret(&before, &after),
        "This would put the mask [secret] where {name} holds a real key. Use edit_file on the other lines."
    );
    let diff = TextDiff::configure().timeout(Duration::from_millis(200)).diff_lines(&before, &after);
    Ok(note + &secrets::mask(&diff.unified_diff().header(name, name).to_string()))
}

/// The model only ever saw the mask, and may copy it back.
fn overwrites_a_secret(before: &str, after: &str) -> bool {
    let masks = |text: &str| text.matches("[secret]").count();
    masks(after) > masks(before) && secrets::mask(before) != before
}

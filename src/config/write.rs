//! Saving a small text file that may hold secrets.

use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result, bail};

/// Replaces a file, through a link if it is one, with mode 0600. That is one step wherever a rename is possible.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let written = match replace(&path, bytes) {
        // A file that is mounted by itself cannot be renamed over, and its folder may be read-only.
        Err(error) if is_forbidden(&error) && path.is_file() => overwrite(&path, bytes),
        written => written,
    };
    match written {
        Err(error) if is_forbidden(&error) => bail!(
            "Cannot write {}: {error}. Make it writable for user {}, or change it by hand.",
            path.display(),
            rustix::process::geteuid().as_raw()
        ),
        written => written.with_context(|| format!("Cannot write {}", path.display())),
    }
}

fn is_forbidden(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::ResourceBusy | ErrorKind::ReadOnlyFilesystem | ErrorKind::PermissionDenied
    )
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    // Or a power cut could bring back the old file. Not every file system can sync a folder.
    File::open(folder).and_then(|folder| folder.sync_all()).ok();
    Ok(())
}

/// Pads with blank lines, so that a kill between two steps, or a full disk, leaves the old text or the new.
fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = std::fs::read(path)?;
    if old == bytes {
        return Ok(());
    }
    let file = File::options().write(true).open(path)?;
    // Only the file's owner may do this.
    file.set_permissions(Permissions::from_mode(0o600)).ok();
    let padding = |from: usize, to: usize| vec![b'\n'; to.saturating_sub(from)];
    file.write_all_at(&padding(old.len(), bytes.len()), old.len() as u64)?;
    file.write_all_at(&[bytes, &padding(bytes.len(), old.len())].concat(), 0)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_all()
}

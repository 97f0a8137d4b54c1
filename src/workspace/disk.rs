//! Reads and writes paths that `Bounds` has checked.
//!
//! No link is followed here, so one that a background process makes after the check leads nowhere.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Mode, OFlags, mkdirat, openat, renameat, unlinkat};

use crate::domain::random_hex;

pub const MAX_FILE_BYTES: u64 = 20 << 20;

const DRAFT_PREFIX: &str = ".baton-";
const DRAFT_DIGITS: usize = 12;

const NO_LINKS: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);

/// Opens a folder that may be passed through but not listed.
#[cfg(target_os = "linux")]
const PASS_THROUGH: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const PASS_THROUGH: OFlags = OFlags::RDONLY;

pub fn read(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let too_large =
        || io::Error::new(io::ErrorKind::FileTooLarge, format!("it is over {} MiB", max_bytes >> 20));
    // Opening a pipe or a device could block for ever.
    match path.symlink_metadata()? {
        found if found.is_dir() => return Err(io::Error::other("it is a folder")),
        found if !found.is_file() => return Err(io::Error::other("it is not a regular file")),
        found if found.len() > max_bytes => return Err(too_large()),
        _ => {}
    }
    let (folder, name) = parent(path, false)?;
    let file = File::from(openat(folder, name, NO_LINKS | OFlags::RDONLY | OFlags::NONBLOCK, Mode::empty())?);
    let mut bytes = Vec::new();
    file.take(max_bytes + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_bytes { Err(too_large()) } else { Ok(bytes) }
}

/// Replaces the file in one step, so a full disk or a crash leaves the old one whole.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = path.symlink_metadata().ok();
    if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
        return Err(io::Error::other("it is read-only"));
    }
    let (folder, name) = parent(path, true)?;
    let draft = format!("{DRAFT_PREFIX}{}", random_hex(DRAFT_DIGITS));
    let flags = NO_LINKS | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
    let mut file = File::from(openat(&folder, &draft, flags, Mode::from_raw_mode(0o666))?);
    let mut finish = || {
        if let Some(old) = &old {
            // Only root can give a file away.
            fchown(&file, Some(old.uid()), Some(old.gid())).ok();
            file.set_permissions(old.permissions())?;
        }
        file.write_all(bytes)?;
        Ok(renameat(&folder, &draft, &folder, name)?)
    };
    finish().inspect_err(|_| _ = unlinkat(&folder, &draft, AtFlags::empty()))
}

/// Whether this is the name of a file that `write` is still filling.
pub fn is_draft(name: &OsStr) -> bool {
    let digits = name.as_encoded_bytes().strip_prefix(DRAFT_PREFIX.as_bytes());
    digits.is_some_and(|digits| digits.len() == DRAFT_DIGITS && digits.iter().all(u8::is_ascii_hexdigit))
}

pub fn parent(path: &Path, create: bool) -> io::Result<(OwnedFd, &OsStr)> {
    let (folders, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
    let flags = NO_LINKS | PASS_THROUGH | OFlags::DIRECTORY;
    // One call in place of one for each folder. The walk gives the errors, and serves kernels before 5.6.
    #[cfg(target_os = "linux")]
    if folders.is_absolute()
        && let Ok(at) =
            rustix::fs::openat2(CWD, folders, flags, Mode::empty(), rustix::fs::ResolveFlags::NO_SYMLINKS)
    {
        return Ok((at, name));
    }
    let mut at = openat(CWD, "/", flags, Mode::empty())?;
    for folder in folders.iter().skip(1) {
        at = match openat(&at, folder, flags, Mode::empty()) {
            Err(rustix::io::Errno::NOENT) if create => {
                mkdirat(&at, folder, Mode::from_raw_mode(0o777))?;
                openat(&at, folder, flags, Mode::empty())?
            }
            opened => opened?,
        };
    }
    Ok((at, name))
}

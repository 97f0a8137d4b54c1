//! Hides what lies inside a writable folder, such as `~/.ssh` when the workspace is the home folder.
//!
//! Landlock cannot take rights away below a folder that has them. So the command gets a mount
//! namespace of its own, with something empty mounted over each such path.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use libc::{CLONE_NEWNS, MS_BIND, MS_RDONLY, MS_REC, MS_SLAVE, c_ulong};

use super::linux::check;
use super::namespace::IdMaps;
use crate::workspace::bounds::Bounds;

/// Everything is prepared beforehand, since nothing may be allocated after a fork.
#[derive(Clone)]
pub struct Cover {
    ids: IdMaps,
    /// The folders above what is hidden. As mount points they cannot be renamed, which would take
    /// what they hold out of the next command's bounds.
    pinned: Vec<CString>,
    folders: Vec<CString>,
    files: Vec<CString>,
    cwd: CString,
}

impl Cover {
    /// `None` where the system allows no such namespace.
    pub fn new(bounds: &Bounds, hidden: &[PathBuf], cwd: &Path) -> Option<Cover> {
        let movable = |folder: &&Path| folder.parent().is_some_and(|parent| bounds.lets_write(parent));
        let pinned: BTreeSet<_> =
            hidden.iter().flat_map(|path| path.ancestors().skip(1)).filter(movable).collect();
        let (folders, files): (Vec<_>, Vec<_>) =
            hidden.iter().map(PathBuf::as_path).partition(|path| path.is_dir());
        let cover = Cover {
            ids: IdMaps::current(),
            pinned: pinned.into_iter().map(c_path).collect::<Option<_>>()?,
            folders: folders.into_iter().map(c_path).collect::<Option<_>>()?,
            files: files.into_iter().map(c_path).collect::<Option<_>>()?,
            cwd: c_path(cwd)?,
        };
        cover.clone().works().then_some(cover)
    }

    fn works(self) -> bool {
        let mut trial = std::process::Command::new("/bin/sh");
        // SAFETY: `apply` only makes system calls.
        unsafe { trial.pre_exec(move || self.apply()) };
        trial.args(["-c", ":"]).env_clear().status().is_ok()
    }

    pub fn apply(&self) -> io::Result<()> {
        self.ids.unshare(CLONE_NEWNS)?;
        // First, so that none of the other mounts reaches the rest of the system.
        mount(c"none", c"/", MS_REC | MS_SLAVE)?;
        self.pinned.iter().try_for_each(|folder| mount(folder, folder, MS_BIND | MS_REC))?;
        self.folders.iter().try_for_each(|folder| mount(c"hidden", folder, MS_RDONLY))?;
        self.files.iter().try_for_each(|file| mount(c"/dev/null", file, MS_BIND))?;
        // The folder that it started in may now lie under a mount.
        Ok(rustix::process::chdir(self.cwd.as_c_str())?)
    }
}

pub fn c_path(path: &Path) -> Option<CString> {
    CString::new(path.as_os_str().as_bytes()).ok()
}

/// An empty file system, unless the flags ask for a bind or a change of propagation.
pub fn mount(source: &CStr, target: &CStr, flags: c_ulong) -> io::Result<()> {
    // SAFETY: every pointer is to a string that ends in a NUL, or is null where that is allowed.
    check(unsafe {
        libc::mount(source.as_ptr(), target.as_ptr(), c"tmpfs".as_ptr(), flags, std::ptr::null())
    })
}

//! Cuts a command off from the network, and from the Unix sockets of services that would act for it.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use libc::{CLONE_NEWNS, MS_BIND, MS_REC, MS_SLAVE};
use tokio::process::Command;

use super::cover::{c_path, mount};
use super::linux::{check, guards_unix_sockets};
use super::namespace::Namespace;
use super::seccomp::NoSockets;
use crate::workspace::bounds::Bounds;
use crate::workspace::links::real;

/// A container may be given these from outside, and then the kernel's table does not list them.
const PASSED_IN: [&str; 5] = [
    "/run/docker.sock",
    "/run/podman/podman.sock",
    "/run/containerd/containerd.sock",
    "/run/dbus/system_bus_socket",
    "/run/nscd/socket",
];

/// Without a namespace the command gets no sockets at all. Call this before `confine`.
pub fn isolate(
    command: &mut Command,
    namespace: Option<Arc<Namespace>>,
    bounds: &Bounds,
    confined: bool,
) -> Result<()> {
    let Some(namespace) = namespace else {
        let filter = NoSockets::new(confined && guards_unix_sockets())
            .context("tools.network cannot be enforced on this system.")?;
        // SAFETY: between fork and exec the closure only makes system calls.
        unsafe { command.pre_exec(move || filter.apply()) };
        return Ok(());
    };
    let sockets = foreign_sockets(&socket_folders(bounds));
    // SAFETY: as above.
    unsafe { command.pre_exec(move || namespace.enter().and_then(|()| cover(&sockets))) };
    Ok(())
}

/// The folders whose Unix sockets stay in reach. Temp folders hold those of tmux, X11 and the like.
pub(super) fn socket_folders(bounds: &Bounds) -> Vec<PathBuf> {
    let shared = [&std::env::temp_dir(), Path::new("/tmp"), Path::new("/var/tmp"), Path::new("/")].map(real);
    let folders = bounds.writable.iter().chain([&bounds.workspace]);
    folders.filter(|folder| !shared.contains(folder)).cloned().collect()
}

/// The table is of Baton's own namespace, so the session's sockets are not in it.
fn foreign_sockets(own_folders: &[PathBuf]) -> Vec<CString> {
    let table = std::fs::read("/proc/self/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let bound = table.lines().filter_map(|line| Some(&line[line.find(" /")? + 1..]));
    let paths: BTreeSet<_> = bound.chain(PASSED_IN).collect();
    (paths.into_iter().map(|path| real(Path::new(path))))
        .filter(|path| path.metadata().is_ok_and(|file| file.file_type().is_socket()))
        .filter(|path| !own_folders.iter().any(|folder| path.starts_with(folder)))
        .filter_map(|path| c_path(&path))
        .collect()
}

/// Landlock keeps a command from a Unix socket only on the newest kernels, and a mount does on all.
fn cover(sockets: &[CString]) -> io::Result<()> {
    if sockets.is_empty() {
        return Ok(());
    }
    // SAFETY: the call takes flags alone.
    check(unsafe { libc::unshare(CLONE_NEWNS) })?;
    mount(c"none", c"/", MS_REC | MS_SLAVE)?;
    sockets.iter().try_for_each(|socket| match mount(c"/dev/null", socket, MS_BIND) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    })
}

//! Builds the Landlock rules, and has the command enter them just before it starts.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use landlock::{
    ABI, Access, AccessFs, BitFlags, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules,
};
use tokio::process::Command;

use super::caches;
use super::cover::Cover;
use super::isolate::socket_folders;
use crate::config::Network;
use crate::workspace::bounds::Bounds;
use crate::workspace::links::real;

/// Older kernels enforce as much of this as they know.
const RIGHTS: ABI = ABI::V9;

/// Name prefixes in /dev. Disks and memory are not among them.
const DEVICES: [&str; 12] =
    ["null", "zero", "full", "random", "urandom", "ptmx", "pts", "shm", "dri", "nvidia", "kfd", "dxg"];

/// Negative without Landlock.
fn landlock_version() -> libc::c_long {
    const GET_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, GET_VERSION) }
}

/// Signals and abstract sockets, since Linux 6.12.
pub fn guards_signals() -> bool {
    landlock_version() >= 6
}

/// Those that have a path.
pub(super) fn guards_unix_sockets() -> bool {
    landlock_version() >= 9
}

pub fn why_no_sandbox() -> Option<&'static str> {
    match landlock_version() {
        2.. => None,
        1 => Some("this kernel's Landlock cannot move files between folders; it takes Linux 5.19 or later"),
        _ => Some(
            "Landlock is not available; it takes Linux 5.19 or later, with landlock among its security modules",
        ),
    }
}

pub fn confine(command: &mut Command, bounds: &Bounds, network: Network) -> Result<()> {
    ensure!(
        !bounds.hides(&bounds.workspace),
        "The working directory holds credentials or Baton's own state. The owner can move with /cd."
    );
    // A rule needs something to hold on to, and a cache may not have been used yet.
    for folder in &bounds.writable {
        std::fs::create_dir(folder).ok();
    }
    let scratch = caches::scratch(bounds)?;
    caches::redirect(command, bounds, &scratch);
    command.env_remove("SSH_AUTH_SOCK");

    let hidden: Vec<_> = bounds.hidden.iter().filter(|path| path.exists()).cloned().collect();
    let exposed: Vec<_> = hidden.iter().filter(|path| bounds.lets_write(path)).cloned().collect();
    let cwd = command.as_std().get_current_dir().map_or_else(|| bounds.workspace.clone(), real);
    let cover = if exposed.is_empty() { None } else { Cover::new(bounds, &exposed, &cwd) };
    let uncovered = if cover.is_some() { &[][..] } else { &exposed[..] };
    if !uncovered.is_empty() || bounds.scratch.is_some() {
        // The temp folder itself may be one of those that can take no new file.
        command.env("TMPDIR", &scratch);
    }
    let sockets = (network != Network::Open).then(|| socket_folders(bounds));
    let rules = rules(&bounds.writable, sockets, hidden, uncovered).context("Cannot set up the sandbox")?;
    let enter = move || {
        cover.as_ref().map_or(Ok(()), Cover::apply)?;
        drop_capabilities()?;
        // SAFETY: both calls take numbers alone.
        unsafe {
            check(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize))?;
            check(libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), 0u32))
        }
    };
    // SAFETY: between fork and exec the closure only makes system calls.
    unsafe { command.pre_exec(enter) };
    Ok(())
}

/// With `socket_folders`, Unix sockets that others made can be reached only there.
fn rules(
    writable: &[PathBuf],
    socket_folders: Option<Vec<PathBuf>>,
    mut unreadable: Vec<PathBuf>,
    unwritable: &[PathBuf],
) -> Result<OwnedFd> {
    unreadable.push("/dev".into());
    let readable = around(Path::new("/"), &unreadable);
    let is_visible = |folder: &&PathBuf| !unreadable.iter().any(|hidden| folder.starts_with(hidden));
    let writable = writable.iter().filter(is_visible).flat_map(|folder| around(folder, unwritable));
    let connect = if socket_folders.is_none() { AccessFs::ResolveUnix.into() } else { BitFlags::EMPTY };
    let socket_folders =
        socket_folders.iter().flatten().filter(is_visible).flat_map(|folder| around(folder, unwritable));
    let devices = children(Path::new("/dev")).filter(|device| {
        let name = device.file_name().unwrap_or_default().to_string_lossy();
        name == "tty" || DEVICES.iter().any(|prefix| name.starts_with(prefix))
    });
    let all = AccessFs::from_all(RIGHTS);
    let write = all & !(AccessFs::MakeBlock | AccessFs::MakeChar | AccessFs::ResolveUnix);
    let rules = Ruleset::default()
        .handle_access(all)?
        .scope(Scope::Signal | Scope::AbstractUnixSocket)?
        .create()?
        // Build tools list every folder above the project.
        .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(RIGHTS) | connect))?
        .add_rules(path_beneath_rules(socket_folders, AccessFs::ResolveUnix))?
        .add_rules(path_beneath_rules(writable.chain(devices), write | connect))?;
    Option::from(rules).context("Landlock is not available")
}

/// A rule holds for all that is below it, so to leave something out, its siblings are named instead.
fn around(path: &Path, left_out: &[PathBuf]) -> Vec<PathBuf> {
    let within = |other: &&PathBuf| {
        // Far cheaper than comparing components, and it rules out nearly all.
        other.as_os_str().as_encoded_bytes().starts_with(path.as_os_str().as_encoded_bytes())
            && other.starts_with(path)
    };
    let left_out: Vec<_> = left_out.iter().filter(within).cloned().collect();
    if left_out.is_empty() {
        vec![path.to_owned()]
    } else if left_out.iter().any(|other| other == path) {
        Vec::new()
    } else {
        children(path).flat_map(|child| around(&child, &left_out)).collect()
    }
}

/// A rule on a link would hold for its target, so links are left out.
fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink())).map(|entry| entry.path())
}

/// Root could otherwise read Baton's memory or look under a cover. It keeps its rights over files,
/// users and low ports.
fn drop_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    // CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID, SETUID and NET_BIND_SERVICE.
    const KEPT: u32 = 0b100_1111_1011;
    let mut header = [VERSION_3, 0];
    let mut sets = [[0u32; 3]; 2];
    // SAFETY: the two arrays have the layouts that this version of the calls expects.
    unsafe {
        check(libc::syscall(libc::SYS_capget, header.as_mut_ptr(), sets.as_mut_ptr()))?;
        sets = [sets[0].map(|set| set & KEPT), [0; 3]];
        check(libc::syscall(libc::SYS_capset, header.as_mut_ptr(), sets.as_ptr()))
    }
}

pub fn check(returned: impl Into<i64>) -> io::Result<()> {
    if returned.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

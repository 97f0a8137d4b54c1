//! The limit on open files. Each running turn holds a connection, and the usual soft limit is 1,024.

use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::process::Command;

/// The first that the system takes. macOS refuses a high one even where the hard limit is infinite.
const WANTED: [u64; 3] = [1 << 20, 61_440, 10_240];

/// The limit that Baton was started with, if it has raised it since.
static INHERITED: OnceLock<Rlimit> = OnceLock::new();

pub fn raise_limit() {
    let inherited @ Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let allowed = WANTED.into_iter().map(|wanted| wanted.min(maximum.unwrap_or(u64::MAX)));
    let mut higher = allowed.filter(|wanted| current.is_some_and(|current| current < *wanted));
    if higher.any(|wanted| setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).is_ok()) {
        INHERITED.get_or_init(|| inherited);
    }
}

/// Gives a command the limit that Baton was started with, since programs that use `select` fail above 1,024.
///
/// Call it after any other `pre_exec`. Until `exec` the child has all of Baton's files, and could open no more.
pub fn restore_limit(command: &mut Command) {
    if let Some(&inherited) = INHERITED.get() {
        // SAFETY: between fork and exec the closure only makes a system call.
        unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Nofile, inherited)?)) };
    }
}

//! The duties of process 1, which Baton is in a container.
//!
//! Process 1 inherits every orphan, and ignores each signal that it has no handler for. If the process that runs
//! tools also reaped orphans, it would take those tools' exit statuses. So it forks, and the parent does nothing else.

use std::mem::MaybeUninit;
use std::ptr::null_mut;

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, c_int, sigset_t};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};

/// As process 1, it returns only in the child. No thread may have been started.
pub fn run_if_process_1() {
    if std::process::id() != 1 {
        return;
    }
    let signals = set_of(&[SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM]);
    let mut before = set_of(&[]);
    // SAFETY: both sets are initialised, and there is one thread, so the child may go on to run any code.
    unsafe {
        // Blocked before the fork, so that none is missed.
        libc::sigprocmask(libc::SIG_BLOCK, &signals, &mut before);
        if let child @ 1.. = libc::fork()
            && let Some(child) = Pid::from_raw(child)
        {
            std::process::exit(supervise(child, &signals));
        }
        libc::sigprocmask(libc::SIG_SETMASK, &before, null_mut());
    }
}

/// Gives the child's exit status, as a shell would.
fn supervise(child: Pid, signals: &sigset_t) -> i32 {
    loop {
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            if pid == child {
                return status.exit_status().or(status.terminating_signal().map(|it| 128 + it)).unwrap_or(1);
            }
        }
        if let Some(signal) = next_to_forward(signals) {
            kill_process(child, signal).ok();
        }
    }
}

/// Waits for one signal.
fn next_to_forward(signals: &sigset_t) -> Option<Signal> {
    let mut info = MaybeUninit::zeroed();
    // SAFETY: the pointers are valid, and all zeros is a valid `siginfo_t`.
    let (number, info) = unsafe { (libc::sigwaitinfo(signals, info.as_mut_ptr()), info.assume_init()) };
    match number {
        SIGCHLD => None,
        // The terminal sends these to the child too, and a second Ctrl-C means more than the first.
        SIGINT | SIGQUIT if info.si_code == libc::SI_KERNEL => None,
        _ => Signal::from_named_raw(number),
    }
}

fn set_of(signals: &[c_int]) -> sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for signal in signals {
            libc::sigaddset(set.as_mut_ptr(), *signal);
        }
        set.assume_init()
    }
}

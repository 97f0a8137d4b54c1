//! Keeps a command from making sockets at all, for systems that allow it no network namespace.

use std::io;

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W, sock_filter};

use super::linux::check;

/// The kernel's `AUDIT_ARCH_*`. System calls have other numbers on another architecture.
const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xc000_003e)
} else if cfg!(target_arch = "aarch64") {
    Some(0xc000_00b7)
} else if cfg!(target_arch = "riscv64") {
    Some(0xc000_00f3)
} else {
    None
};

/// Offsets in `seccomp_data`.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const FIRST_ARGUMENT: u32 = 16;

const X32_CALLS: u32 = 0x4000_0000;

pub struct NoSockets([sock_filter; 10]);

impl NoSockets {
    /// `None` on an architecture that has no filter. Socket pairs stay possible.
    pub fn new(but_unix: bool) -> Option<NoSockets> {
        let step = |code: u32, k: u32, jt: u8, jf: u8| sock_filter { code: code as u16, jt, jf, k };
        let load = |offset| step(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
        // A jump counts the steps that it skips, and all lead to the last two.
        Some(NoSockets([
            load(ARCH),
            step(BPF_JMP | BPF_JEQ, ARCHITECTURE?, 0, 6),
            load(NUMBER),
            step(BPF_JMP | BPF_JGE, X32_CALLS, 4, 0),
            // An io_uring can make sockets too.
            step(BPF_JMP | BPF_JEQ, libc::SYS_io_uring_setup as u32, 3, 0),
            step(BPF_JMP | BPF_JEQ, libc::SYS_socket as u32, 0, 3),
            load(FIRST_ARGUMENT),
            step(BPF_JMP | BPF_JEQ, libc::AF_UNIX as u32, but_unix.into(), 0),
            step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EACCES as u32, 0, 0),
            step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0),
        ]))
    }

    pub fn apply(&self) -> io::Result<()> {
        let program = libc::sock_fprog { len: self.0.len() as u16, filter: self.0.as_ptr().cast_mut() };
        // SAFETY: the program and its steps outlive the call, which only copies them.
        unsafe {
            check(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize))?;
            check(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as usize, &raw const program))
        }
    }
}

//! What the terminal can do, and how large it is.

use std::io::{self, Write};
use std::os::fd::AsRawFd;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size {
    pub columns: usize,
    pub rows: usize,
}

pub fn size() -> Size {
    match crossterm::terminal::size() {
        Ok((columns @ 1.., rows @ 1..)) => Size { columns: columns.into(), rows: rows.into() },
        _ => Size { columns: 80, rows: 24 },
    }
}

pub fn is_dumb() -> bool {
    std::env::var_os("TERM").is_some_and(|term| term == "dumb")
}

pub fn has_colour() -> bool {
    !is_dumb() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

pub fn ring() {
    let mut terminal = io::stdout();
    terminal.write_all(b"\x07").and_then(|()| terminal.flush()).ok();
}

pub fn wait_for_hangup() {
    let mut terminal = libc::pollfd { fd: libc::STDIN_FILENO, events: libc::POLLHUP, revents: 0 };
    // SAFETY: the pointer is to one `pollfd`, which outlives the call.
    while unsafe { libc::poll(&mut terminal, 1, -1) } < 0
        && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
    {}
    // Some systems cannot poll a terminal at all. There, SIGHUP alone ends the chat.
    if terminal.revents & libc::POLLHUP == 0 {
        std::thread::sleep(std::time::Duration::MAX);
    }
}

/// A line editor spins on a terminal that is gone. This gives it an input that stays silent instead.
pub fn silence_input() -> io::Result<()> {
    let (reader, writer) = io::pipe()?;
    std::mem::forget(writer);
    // SAFETY: both descriptors are open, and standard input stays open throughout.
    if unsafe { libc::dup2(reader.as_raw_fd(), libc::STDIN_FILENO) } < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}

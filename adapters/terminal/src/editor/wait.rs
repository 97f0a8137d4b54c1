//! Sleeping until a key or an update comes. The line editor can wait only for keys.

use std::io::{self, PipeReader, Read, Write};
use std::os::fd::AsRawFd;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use crate::view::Update;

/// The longest sleep, so that spinners turn and a new window size is noticed.
const FRAME: Duration = Duration::from_millis(50);

/// A pipe that gets a byte for each update.
pub struct Waiter(PipeReader);

impl Waiter {
    /// The updates come out of the receiver that it gives.
    pub fn watching(updates: Receiver<Update>) -> io::Result<(Waiter, Receiver<Update>)> {
        let ((reader, mut writer), (sender, receiver)) = (io::pipe()?, mpsc::channel());
        thread::spawn(move || {
            updates.iter().try_for_each(|update| sender.send(update).ok().and(writer.write_all(&[0]).ok()))
        });
        Ok((Waiter(reader), receiver))
    }

    pub fn wait(&mut self) -> io::Result<()> {
        // Keys that were read already no longer show on the descriptor.
        if crossterm::event::poll(Duration::ZERO)? {
            return Ok(());
        }
        let mut inputs = [libc::STDIN_FILENO, self.0.as_raw_fd()].map(|fd| libc::pollfd {
            fd,
            events: libc::POLLIN,
            revents: 0,
        });
        // SAFETY: the pointer is to two `pollfd`s, which outlive the call.
        unsafe { libc::poll(inputs.as_mut_ptr(), 2, FRAME.as_millis() as i32) };
        match inputs.map(|input| input.revents != 0) {
            [_, true] => self.0.read(&mut [0; 4096]).map(drop),
            // At once for a key. It sleeps for half a sequence, and on a system that cannot poll a terminal.
            [true, false] => crossterm::event::poll(FRAME).map(drop),
            [false, false] => Ok(()),
        }
    }
}

//! Lines pasted on standard input while a sign-in waits.

use std::io::stdin;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

const POLL: Duration = Duration::from_millis(50);
const LONGEST_LINE: usize = 16 << 10;

/// Polled and unbuffered. A blocked read could not be cancelled, and would take the answer to the next question.
#[derive(Default)]
pub struct Pasted {
    line: Vec<u8>,
    closed: bool,
}

impl Pasted {
    /// Safe to cancel. Once the input is closed, it waits for ever.
    pub async fn next_line(&mut self) -> String {
        while !self.closed {
            tokio::time::sleep(POLL).await;
            if self.read_to_end_of_line() {
                let line = String::from_utf8_lossy(&std::mem::take(&mut self.line)).trim().to_owned();
                if !line.is_empty() {
                    return line;
                }
            }
        }
        std::future::pending().await
    }

    /// False if the rest of the line has yet to come.
    fn read_to_end_of_line(&mut self) -> bool {
        let input = stdin();
        let mut byte = [0];
        while poll(&mut [PollFd::new(&input, PollFlags::IN)], Some(&Timespec::default())) == Ok(1) {
            self.closed = retry_on_intr(|| rustix::io::read(&input, &mut byte)) != Ok(1);
            if self.closed || byte[0] == b'\n' || self.line.len() >= LONGEST_LINE {
                return true;
            }
            self.line.push(byte[0]);
        }
        false
    }
}

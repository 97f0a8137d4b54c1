//! Baton's terminal chat.
//!
//! Events become styled lines in [`view`], which touches no terminal. [`editor`] draws those lines
//! around the line being typed, and [`plain`] prints them where the cursor cannot be moved.
//!
//! This crate is an implementation detail of the `baton` binary. It promises no stable API.
#![doc(hidden)]

mod controls;
mod editor;
mod history;
mod markdown;
mod picker;
mod plain;
mod screen;
mod text;
mod theme;
mod view;
mod widgets;

use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use baton_api::{Console, Event};

pub use controls::printable;
pub use history::forget_typed;

/// Holds the chat until the user leaves, the events end or the terminal goes away. It blocks, so
/// give it a thread.
pub fn chat(console: Arc<dyn Console>, events: Receiver<Event>, history_file: &Path) -> io::Result<()> {
    let (end, ended) = mpsc::channel();
    let hung_up = end.clone();
    // The line editor never notices that its terminal is gone, so it cannot be the one to wait for.
    thread::spawn(move || {
        screen::wait_for_hangup();
        hung_up.send(Ok(()))
    });
    let history_file = history_file.to_owned();
    thread::spawn(move || {
        let run = || match screen::is_dumb() {
            true => plain::run(console, events),
            false => editor::run(console, events, &history_file),
        };
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run));
        end.send(outcome.unwrap_or_else(|_| Err(io::Error::other("the terminal chat crashed"))))
    });
    ended.recv().unwrap_or(Ok(()))
}

/// Markdown as it should go to standard output: styled for a colour terminal, and otherwise as it is.
pub fn for_stdout(markdown: &str) -> String {
    if !io::stdout().is_terminal() || !screen::has_colour() {
        return printable(markdown);
    }
    text::paint(&markdown::render(&printable(markdown), screen::size().columns), true)
}

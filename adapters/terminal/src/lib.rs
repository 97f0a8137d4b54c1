//! Baton's terminal chat.
//!
//! [`connection`] talks to the core, through a [`Client`] alone. Events become styled lines in
//! [`view`], which touches no terminal. [`editor`] draws those lines around the line being typed, and
//! [`plain`] prints them where the cursor cannot be moved.
//!
//! This crate is an implementation detail of the `baton` binary. It promises no stable API.
#![doc(hidden)]

mod calls;
mod connection;
mod controls;
mod editor;
mod history;
mod markdown;
mod picker;
mod plain;
mod reasoning;
mod screen;
mod text;
mod theme;
mod view;
mod widgets;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use baton_api::{Aside, Client, Event, SessionStatus};
use tokio::runtime::Handle;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::sync::oneshot;

pub use controls::printable;
pub use history::forget_typed;

use connection::{Connection, Console};
use view::Update;

/// How the chat was left.
pub struct Left {
    /// The one that it was on last, unless that is gone or out of reach.
    pub session: Option<SessionStatus>,
    /// What was entered, and could not be sent before leaving.
    pub unsent: Vec<String>,
}

/// Holds the chat until the user leaves, the terminal goes away or `closed` comes. It shows each of `asides`.
pub async fn chat(
    client: Arc<dyn Client>,
    session: SessionStatus,
    history_file: &Path,
    mut asides: UnboundedReceiver<Aside>,
    closed: impl Future<Output = ()>,
) -> io::Result<Left> {
    let ((ops, entered), (screen, updates)) = (unbounded_channel(), mpsc::channel());
    let console = Console { client: client.clone(), ops, runtime: Handle::current() };
    let connection = Connection::open(client.clone(), session, screen.clone()).await;
    let history_file = history_file.to_owned();
    let mut terminal = tokio::task::spawn_blocking(move || hold_screen(console, updates, history_file));
    let (leave, leaving) = oneshot::channel();
    // Beside the connection, which may be waiting for a server.
    let stay = async {
        let (screen, mut closed) = (screen, std::pin::pin!(closed));
        let ended = loop {
            tokio::select! {
                biased;
                ended = &mut terminal => break Some(ended),
                () = &mut closed => break None,
                Some(aside) = asides.recv() => screen.send(match aside {
                    Aside::Problem(text) => Update::Problem(text),
                    Aside::News(text) => Update::Event(Event::notice(text)),
                }).ok(),
            };
        };
        client.stop_reconnecting();
        leave.send(()).ok();
        ended
    };
    let (ended, left) = tokio::join!(stay, connection.serve(entered, leaving));
    // With no more updates to come, the screen is put back as it was found.
    match ended {
        Some(ended) => ended??,
        None => terminal.await??,
    }
    Ok(left)
}

/// Blocks until the user leaves, the updates end or the terminal goes away.
fn hold_screen(console: Console, events: Receiver<Update>, history_file: PathBuf) -> io::Result<()> {
    let (end, ended) = mpsc::channel();
    let hung_up = end.clone();
    // The line editor never notices that its terminal is gone, so it cannot be the one to wait for.
    thread::spawn(move || {
        screen::wait_for_hangup();
        hung_up.send(screen::silence_input())
    });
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

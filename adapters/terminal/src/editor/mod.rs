//! The chat around a line editor: finished rows scroll up, and the rest is drawn in the prompt.

mod complete;
mod keys;
mod pastes;
mod prompt;
mod wait;

use std::fs::{OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use baton_api::Event;
use crossterm::cursor::MoveToPreviousLine;
use crossterm::execute;
use crossterm::style::Print;
use crossterm::terminal::{self, Clear, ClearType};
use reedline::{ExternalOutput, FileBackedHistory, Reedline, RepaintSignal, Signal};

use crate::connection::Console;
use crate::screen;
use crate::text::{Line, paint};
use crate::view::{self, Entered, Update, View};
use pastes::{ExpandedHistory, Pastes};
use wait::Waiter;

const HISTORY_LINES: usize = 2000;

pub fn run(console: Console, events: Receiver<Update>, history_file: &Path) -> io::Result<()> {
    let mut view = View::new(screen::size().columns);
    let mut editor = Reedline::create();
    let pastes = Pastes::default();
    match open_history(history_file) {
        Ok(file) => editor = editor.with_history(Box::new(ExpandedHistory { file, pastes: pastes.clone() })),
        Err(error) => {
            let file = history_file.display();
            view.apply(
                Event::notice(format!("Typed lines will not be kept: `{file}`: {error}")),
                view::now(),
            );
        }
    }
    let colour = screen::has_colour();
    let (waiter, events) = Waiter::watching(events)?;
    let state = State {
        view,
        events,
        waiter,
        colour,
        live: Vec::new(),
        repaint: editor.repaint_signal(),
        hint: None,
        line: String::new(),
        ended: false,
    };
    let chat = Chat { console, pastes, state: Arc::new(Mutex::new(state)) };
    let mut editor = editor
        .use_bracketed_paste(true)
        .with_ansi_colors(colour)
        // Its own wait ends only for a key, so `drain` waits instead.
        .with_poll_interval(Duration::ZERO)
        .with_history_exclusion_prefix(Some(" ".into()))
        .with_external_printer(chat.clone())
        .with_status_line(Box::new(chat.clone()))
        .with_highlighter(Box::new(chat.clone()))
        .with_transient_prompt(Box::new(prompt::Prompt::Entered))
        .with_edit_mode(Box::new(keys::Keys::new(chat.clone())))
        .with_completer(Box::new(complete::Completions(chat.console.clone())))
        .with_menu(complete::menu())
        .with_quick_completions(true)
        .with_partial_completions(true);

    let prompt = prompt::Prompt::Live(chat.clone());
    loop {
        let line = match editor.read_line(&prompt) {
            Ok(Signal::Success(line)) => line,
            // Ctrl-D has left an empty prompt on the row above.
            Ok(_) => return execute!(io::stdout(), MoveToPreviousLine(1), Clear(ClearType::FromCursorDown)),
            Err(_) if chat.state().ended => {
                return execute!(io::stdout(), Print('\r'), Clear(ClearType::FromCursorDown));
            }
            Err(error) => return Err(error),
        };
        // Between two reads the terminal would echo keys, and take Ctrl-C for a signal.
        terminal::enable_raw_mode()?;
        if line.trim() == "/clear" {
            editor.clear_screen()?;
        }
        let entered = chat.state().view.enter(&line);
        match entered {
            Entered::Nothing => {}
            Entered::Submit(line) => chat.console.submit(chat.pastes.expand(&line)),
            Entered::Run(command) => chat.console.run(chat.pastes.expand(&command)),
            Entered::Leave => return Ok(()),
        }
        // A history that cannot be saved is no reason to end the chat.
        let _ = editor.sync_history();
    }
}

fn open_history(file: &Path) -> io::Result<FileBackedHistory> {
    OpenOptions::new()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(file)?
        .set_permissions(Permissions::from_mode(0o600))?;
    FileBackedHistory::with_file(HISTORY_LINES, file.to_owned()).map_err(io::Error::other)
}

/// What the editor's hooks share. They all run on its thread, so the lock is never contended.
#[derive(Clone)]
struct Chat {
    console: Console,
    pastes: Pastes,
    state: Arc<Mutex<State>>,
}

struct State {
    view: View,
    events: Receiver<Update>,
    waiter: Waiter,
    /// The core has hung up.
    ended: bool,
    colour: bool,
    live: Vec<Line>,
    repaint: RepaintSignal,
    /// Shown in the status line until the next key.
    hint: Option<&'static str>,
    /// What is being typed, as it was last drawn.
    line: String,
}

impl Chat {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// Returns whether there was any news.
    fn catch_up(&mut self) -> bool {
        let next =
            || self.events.try_recv().map_err(|error| self.ended = error == TryRecvError::Disconnected).ok();
        let events: Vec<Update> = std::iter::from_fn(next).collect();
        if events.is_empty() {
            return false;
        }
        // Keys that have yet to be read were typed before these events could be seen.
        if crossterm::event::poll(Duration::ZERO).unwrap_or(false) {
            self.view.set_typing(true);
        }
        self.view.resize(screen::size().columns);
        events.into_iter().for_each(|update| self.view.update(update, view::now()));
        true
    }
}

impl ExternalOutput for Chat {
    fn drain(&mut self) -> io::Result<Vec<String>> {
        let mut state = self.state();
        let news = state.catch_up();
        let output = state.view.take_output();
        if state.view.take_bell() {
            screen::ring();
        }
        if state.ended && output.is_empty() {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        let mut has_changed = news;
        if news || state.view.is_busy() || !state.live.is_empty() {
            let live = state.view.live(screen::size(), view::now());
            has_changed |= live != state.live;
            state.live = live;
        }
        // The editor repaints by itself after it has printed.
        match (output.is_empty(), has_changed) {
            (true, true) => state.repaint.request_repaint(),
            (true, false) => state.waiter.wait()?,
            (false, _) => {}
        }
        Ok(output.chunks(1).map(|row| paint(row, state.colour) + "\n").collect())
    }
}

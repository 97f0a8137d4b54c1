//! The chat on a terminal that cannot move its cursor: whole lines in, whole lines out.

use std::io::{self, BufRead, Write};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use baton_api::Event;

use crate::connection::Console;
use crate::text::{Line, paint};
use crate::view::{self, Entered, Update, View};
use crate::{screen, widgets};

enum Input {
    Update(Update),
    Line(String),
    Interrupt,
    End,
}

pub fn run(console: Console, events: Receiver<Update>) -> io::Result<()> {
    let (sender, inputs) = mpsc::channel();
    forward_interrupts(sender.clone())?;
    forward_lines(sender.clone());
    thread::spawn(move || {
        events.iter().map(Input::Update).chain([Input::End]).try_for_each(|next| sender.send(next).ok())
    });

    let width = screen::size().columns;
    let mut view = View::new(width);
    let mut prompted = false;
    for input in inputs {
        let mut rows = Vec::new();
        match input {
            Input::Update(Update::Event(Event::Waiting(wait))) => {
                rows = widgets::wait(&wait, view::now(), width)
            }
            Input::Update(update) => view.update(update, view::now()),
            Input::Line(line) => {
                prompted = false;
                match view.enter(&line) {
                    Entered::Nothing => {}
                    Entered::Submit(line) => {
                        console.submit(line);
                        continue;
                    }
                    Entered::Run(command) => {
                        console.run(command);
                        continue;
                    }
                    Entered::Leave => break,
                }
            }
            Input::Interrupt if view.is_busy() => console.interrupt(),
            Input::Interrupt => rows.push(Line::default()),
            Input::End => break,
        }
        if view.take_bell() {
            screen::ring();
        }
        prompted = show(&[view.take_output(), rows].concat(), prompted, view.wants_input())?;
    }
    Ok(())
}

/// Returns whether the cursor now stands after a prompt.
fn show(rows: &[Line], mut prompted: bool, wants_prompt: bool) -> io::Result<bool> {
    let mut terminal = io::stdout().lock();
    if !rows.is_empty() {
        writeln!(terminal, "{}{}", if prompted { "\n" } else { "" }, paint(rows, false))?;
        prompted = false;
    }
    if wants_prompt && !prompted {
        write!(terminal, "\n> ")?;
    }
    terminal.flush().map(|()| prompted || wants_prompt)
}

fn forward_lines(sender: Sender<Input>) {
    thread::spawn(move || {
        for line in io::stdin().lock().split(b'\n').map_while(Result::ok) {
            sender.send(Input::Line(String::from_utf8_lossy(&line).into_owned())).ok()?;
        }
        sender.send(Input::End).ok()
    });
}

/// Here Ctrl-C is a signal, not a key.
fn forward_interrupts(sender: Sender<Input>) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let forward = async move {
        while tokio::signal::ctrl_c().await.is_ok() && sender.send(Input::Interrupt).is_ok() {}
    };
    thread::spawn(move || runtime.block_on(forward));
    Ok(())
}

//! A terminal to run the binary in: a PTY, and an emulator that keeps what a person would see.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};
use rustix::process::{Pid, Signal, kill_process};

pub const CTRL_C: &str = "\x03";
pub const CTRL_D: &str = "\x04";
pub const ESC: &str = "\x1b";

const ROWS: u16 = 40;
const COLUMNS: u16 = 100;
const SCROLLBACK: usize = 5000;

type Keyboard = Arc<Mutex<Box<dyn Write + Send>>>;

pub struct Pty {
    master: Box<dyn MasterPty + Send>,
    child: Box<dyn Child + Send + Sync>,
    keyboard: Keyboard,
    display: Arc<Mutex<Display>>,
}

struct Display {
    parser: vt100::Parser<CursorReports>,
    received: Vec<u8>,
    /// For each read, when it came and how much had come by then.
    reads: Vec<(Instant, usize)>,
}

/// Answers "where is the cursor?", which a line editor asks before it draws.
#[derive(Default)]
struct CursorReports(String);

impl vt100::Callbacks for CursorReports {
    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        _: Option<u8>,
        _: Option<u8>,
        params: &[&[u16]],
        c: char,
    ) {
        if let ('n', [[6]]) = (c, params) {
            let (row, column) = screen.cursor_position();
            self.0 += &format!("\x1b[{};{}R", row + 1, column + 1);
        }
    }
}

impl Pty {
    /// The child gets `PATH`, a colour `TERM` and the variables set on `command`, and no others.
    pub fn spawn(command: &Command) -> Pty {
        let size = PtySize { rows: ROWS, cols: COLUMNS, ..PtySize::default() };
        let pair = portable_pty::native_pty_system().openpty(size).unwrap();
        let child = pair.slave.spawn_command(builder(command)).unwrap();
        let keyboard = Arc::new(Mutex::new(pair.master.take_writer().unwrap()));
        let parser = vt100::Parser::new_with_callbacks(
            cells(ROWS),
            cells(COLUMNS),
            SCROLLBACK,
            CursorReports::default(),
        );
        let display = Arc::new(Mutex::new(Display { parser, received: Vec::new(), reads: Vec::new() }));
        let output = pair.master.try_clone_reader().unwrap();
        let shared = (display.clone(), keyboard.clone());
        std::thread::spawn(move || emulate(output, &shared.0, &shared.1));
        Pty { master: pair.master, child, keyboard, display }
    }

    /// Sends keys as they are: `"\x03"` is Ctrl-C, `"\x04"` Ctrl-D and `"\x1b[A"` Up.
    pub fn send(&self, keys: &str) {
        self.keyboard.lock().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    pub fn type_line(&self, line: &str) {
        self.send(&format!("{line}\r"));
    }

    pub fn paste(&self, text: &str) {
        self.send(&format!("\x1b[200~{}\x1b[201~", text.replace('\n', "\r")));
    }

    pub fn resize(&self, rows: u16, columns: u16) {
        self.display().parser.set_size(cells(rows), cells(columns));
        self.master.resize(PtySize { rows, cols: columns, ..PtySize::default() }).unwrap();
    }

    /// The text of the scrollback and the screen, a line for each row.
    pub fn screen(&self) -> String {
        let mut display = self.display();
        let screen = display.parser.screen_mut();
        let mut rows = Vec::new();
        for offset in (1..=screen.scrollback_len()).rev() {
            screen.set_scrollback(offset);
            rows.extend(screen.rows(0, u16::MAX).next());
        }
        screen.set_scrollback(0);
        rows.extend(screen.rows(0, u16::MAX));
        rows.iter().map(|row| row.trim_end()).collect::<Vec<_>>().join("\n").trim_end().to_owned()
    }

    /// Everything that the child wrote, escape sequences included.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.display().received).into_owned()
    }

    /// When the child first wrote `text`.
    #[track_caller]
    pub fn time_of(&self, text: &str) -> Instant {
        let display = self.display();
        let start = regex::bytes::Regex::new(&regex::escape(text)).unwrap().find(&display.received);
        let end = start.expect("it was never written").end();
        display.reads[display.reads.partition_point(|(_, received)| *received < end)].0
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    /// Returns the screen once it shows `text`.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        self.wait_until(text, |screen| screen.contains(text))
    }

    /// Waits for `text`, and for the turn that wrote it to end.
    #[track_caller]
    pub fn settled(&self, text: &str) -> String {
        self.wait_until(text, |screen| screen.contains(text) && !screen.contains("Ctrl-C stops"))
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, holds: impl Fn(&str) -> bool) -> String {
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            let screen = self.screen();
            if holds(&screen) {
                return screen;
            }
            assert!(Instant::now() < deadline, "gave up waiting for {what:?} on this screen:\n{screen}");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    pub fn signal(&self, signal: Signal) {
        let pid = Pid::from_raw(self.pid().try_into().unwrap()).unwrap();
        kill_process(pid, signal).unwrap();
    }

    /// Waits for the child to end, and returns its exit status.
    #[track_caller]
    pub fn exit_code(&mut self) -> u32 {
        super::wait_for("the program to exit", || self.child.try_wait().unwrap()).exit_code()
    }

    fn display(&self) -> MutexGuard<'_, Display> {
        self.display.lock().unwrap()
    }
}

/// Like closing the window: the child gets SIGHUP, and is killed if it stays.
impl Drop for Pty {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}

fn cells(count: u16) -> NonZeroU16 {
    NonZeroU16::new(count).unwrap()
}

fn builder(command: &Command) -> CommandBuilder {
    let mut builder = CommandBuilder::new(command.get_program());
    builder.args(command.get_args());
    builder.env_clear();
    builder.env("PATH", std::env::var_os("PATH").unwrap_or_default());
    builder.env("TERM", "xterm-256color");
    for (key, value) in command.get_envs() {
        match value {
            Some(value) => builder.env(key, value),
            None => builder.env_remove(key),
        }
    }
    if let Some(folder) = command.get_current_dir() {
        builder.cwd(folder);
    }
    builder
}

fn emulate(mut output: impl Read, display: &Mutex<Display>, keyboard: &Keyboard) {
    let mut buffer = [0; 16 * 1024];
    while let Ok(count @ 1..) = output.read(&mut buffer) {
        let now = Instant::now();
        let mut display = display.lock().unwrap();
        display.received.extend(&buffer[..count]);
        let received = display.received.len();
        display.reads.push((now, received));
        display.parser.process(&buffer[..count]);
        let reports = std::mem::take(&mut display.parser.callbacks_mut().0);
        drop(display);
        if !reports.is_empty() {
            let _ = keyboard.lock().unwrap().write_all(reports.as_bytes());
        }
    }
}

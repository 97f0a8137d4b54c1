//! Writing to standard output and standard error.

use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;

use anyhow::{Result, bail};
use baton_api::Aside;
use tokio::sync::mpsc::{self, UnboundedSender};

use crate::secrets;

/// Why standard output was cut short. The work goes on, and ends in a success only if the reader has left.
static OUTPUT_LOST: OnceLock<io::Error> = OnceLock::new();

/// A line on standard output. A reader that has gone, such as `head`, is no error.
pub fn say(text: &str) {
    let mut out = io::stdout().lock();
    let safe = out.is_terminal().then(|| baton_terminal::printable(text));
    if let Err(error) = writeln!(out, "{}", safe.as_deref().unwrap_or(text)).and_then(|()| out.flush()) {
        OUTPUT_LOST.set(error).ok();
    }
}

pub fn check_written() -> Result<()> {
    match OUTPUT_LOST.get() {
        Some(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            bail!("The output is incomplete, because it could not be written: {error}")
        }
        _ => Ok(()),
    }
}

pub fn nobody_reads() -> bool {
    OUTPUT_LOST.get().is_some()
}

/// Markdown on standard output: styled for a terminal, and as it is for a pipe.
pub fn show(markdown: &str) {
    if io::stdout().is_terminal() {
        writeln!(io::stdout(), "{}", baton_terminal::for_stdout(markdown).trim_end()).ok();
    } else {
        say(markdown);
    }
}

/// Status and advice, on standard error.
pub fn tell(text: &str) {
    writeln!(io::stderr(), "{}", baton_terminal::printable(&secrets::mask(text))).ok();
}

/// Whatever is sent to it goes to standard error.
pub fn tell_asides() -> UnboundedSender<Aside> {
    let (sender, mut asides) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        while let Some(Aside::Problem(text) | Aside::News(text)) = asides.recv().await {
            tell(&text);
        }
    });
    sender
}

//! Logs on standard error, with every known secret masked. `BATON_LOG` sets the level.

use std::io::{self, Write};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::secrets;

/// Only the gateway logs unasked: in a terminal, log lines would break up the chat.
pub fn start(by_default: bool) {
    let written = std::env::var("BATON_LOG").ok().filter(|level| !level.trim().is_empty());
    let asked = written.as_ref().and_then(|level| level.parse().ok());
    if written.is_some() && asked.is_none() {
        super::tell("BATON_LOG is ignored. Set it to off, error, warn, info, debug or trace.");
    }
    let level = asked.unwrap_or(if by_default { LevelFilter::INFO } else { LevelFilter::OFF });
    if level != LevelFilter::OFF {
        // Libraries stay silent at any level: theirs can hold tokens and message text.
        let ours = Targets::new().with_target("baton", level);
        tracing_subscriber::registry()
            .with(tracing_subscriber::fmt::layer().with_target(false).with_writer(|| Masked))
            .with(ours)
            .init();
    }
    std::panic::set_hook(Box::new(|panic| {
        // A message that is not a constant may quote what someone wrote.
        let message = panic.payload().downcast_ref::<&str>().unwrap_or(&"please report it");
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        super::tell(&format!("baton: a bug at {place}: {message}"));
    }));
}

/// Gets each event whole, so no secret is split between two writes.
struct Masked;

impl Write for Masked {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        // A log that cannot be written, on a full disk say, must not stop the work.
        io::stderr().write_all(secrets::mask(&String::from_utf8_lossy(line)).as_bytes()).ok();
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

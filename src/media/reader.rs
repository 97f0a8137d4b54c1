//! Reads PDFs and Office files in a child process.
//!
//! On a malformed file a parser can panic, overflow its stack, loop for ever or inflate
//! gigabytes. Only a process of its own contains all four.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use rustix::process::{Resource, Rlimit, setrlimit};

use super::{Document, MAX_BYTES, Unreadable, is_pdf, office, pdf};

const FLAG: &str = "--read-document";
const MAX_MEMORY_BYTES: u64 = 512 * 1024 * 1024;
const MAX_CPU_SECONDS: u64 = 20;

/// The exit status with which the reader has written an [`Unreadable`].
const REFUSED: i32 = 3;

pub fn document(bytes: &[u8]) -> Result<Document, Unreadable> {
    serde_json::from_slice(&ask(bytes, None)?).map_err(failed)
}

pub fn page_png(bytes: &[u8], page: usize) -> Result<Vec<u8>, Unreadable> {
    ask(bytes, Some(page))
}

fn ask(bytes: &[u8], page: Option<usize>) -> Result<Vec<u8>, Unreadable> {
    let Output { status, stdout, .. } = spawn(bytes, page).map_err(failed)?;
    match status.code() {
        Some(0) => Ok(stdout),
        Some(REFUSED) => Err(serde_json::from_slice(&stdout).map_err(failed)?),
        Some(_) => Err(Unreadable::new("is damaged", "Export it again, or send its text.")),
        None => Err(too_complex()),
    }
}

fn failed(error: impl std::error::Error) -> Unreadable {
    Unreadable::new(format!("could not be read ({error})"), "Send it again.")
}

fn too_complex() -> Unreadable {
    Unreadable::new("is too long or too complex to read", "Send a part of it, or its text.")
}

fn spawn(bytes: &[u8], page: Option<usize>) -> io::Result<Output> {
    // On Linux this name still works after an upgrade has replaced the binary.
    let program =
        if cfg!(target_os = "linux") { PathBuf::from("/proc/self/exe") } else { std::env::current_exe()? };
    let mut reader = Command::new(program)
        .arg(FLAG)
        .args(page.map(|page| page.to_string()))
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    // The reader takes all of its input before it writes, so neither pipe can block the other.
    let fed = reader.stdin.take().map_or(Ok(()), |mut input| input.write_all(bytes));
    let output = reader.wait_with_output()?;
    fed.map(|()| output)
}

/// Called first thing in `main`. In the child process, it does not return.
pub fn run_if_reader() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|argument| argument != FLAG) {
        return;
    }
    let limits = [(Resource::Data, MAX_MEMORY_BYTES), (Resource::Cpu, MAX_CPU_SECONDS), (Resource::Core, 0)];
    for (resource, limit) in limits {
        // This fails only where a limit is already lower, or the system has no such limit.
        let _ = setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) });
    }
    let page = arguments.next().and_then(|page| page.to_str()?.parse().ok());
    let (status, output) = match answer(page) {
        Ok(output) => (0, output),
        Err(error) => (REFUSED, serde_json::to_vec(&error).unwrap_or_default()),
    };
    let written = io::stdout().write_all(&output).and_then(|()| io::stdout().flush());
    std::process::exit(written.map_or(1, |()| status));
}

fn answer(page: Option<usize>) -> Result<Vec<u8>, Unreadable> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).map_err(failed)?;
    let document = match page {
        Some(page) => return pdf::page_png(bytes, page),
        None if is_pdf(&bytes) => pdf::read(bytes)?,
        None => office::read(&bytes)?,
    };
    if document.text.len() as u64 > MAX_BYTES {
        return Err(too_complex());
    }
    serde_json::to_vec(&document).map_err(failed)
}

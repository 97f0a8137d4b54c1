//! The text of a PDF, read by a child process.
//!
//! On a malformed file the parser can panic, overflow its stack, loop for ever or inflate
//! gigabytes. Only a process of its own contains all four.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Result, anyhow, bail, ensure};
use pdf_extract::{Document, PlainTextOutput};
use rustix::process::{Resource, Rlimit, setrlimit};

const READER_FLAG: &str = "--read-pdf";
const MAX_MEMORY_BYTES: u64 = 512 * 1024 * 1024;
const MAX_CPU_SECONDS: u64 = 20;

/// The reader's exit statuses.
const DAMAGED: i32 = 3;
const ENCRYPTED: i32 = 4;

pub fn is_pdf(bytes: &[u8]) -> bool {
    bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes).trim_ascii_start().starts_with(b"%PDF-")
}

pub fn text(bytes: &[u8]) -> Result<String> {
    let output = run_reader(bytes).map_err(|error| anyhow!("could not be read ({error}). Send it again."))?;
    match output.status.code() {
        Some(0) => {}
        Some(ENCRYPTED) => bail!("is an encrypted PDF. Save a copy without the password and send that."),
        Some(_) => bail!("is a damaged PDF. Export it again, or send its text."),
        None => bail!("is a PDF too complex to read. Send fewer pages, or its text."),
    }
    let text = String::from_utf8_lossy(&output.stdout).replace('\0', "");
    ensure!(
        !text.trim().is_empty(),
        "is a PDF with no text in it, probably a scan. Send its pages as photos."
    );
    Ok(text.trim().to_owned())
}

fn run_reader(bytes: &[u8]) -> io::Result<std::process::Output> {
    // On Linux this name still works after an upgrade has replaced the binary.
    let program =
        if cfg!(target_os = "linux") { PathBuf::from("/proc/self/exe") } else { std::env::current_exe()? };
    let mut reader = Command::new(program)
        .arg(READER_FLAG)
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

/// Called first thing in `main`. In the child process that [`text`] starts, it does not return.
pub fn run_if_pdf_reader() {
    if std::env::args_os().nth(1).is_none_or(|argument| argument != READER_FLAG) {
        return;
    }
    let limits = [(Resource::Data, MAX_MEMORY_BYTES), (Resource::Cpu, MAX_CPU_SECONDS), (Resource::Core, 0)];
    for (resource, limit) in limits {
        // This fails only where a limit is already lower, or the system has no such limit.
        let _ = setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) });
    }
    std::process::exit(copy_text().err().unwrap_or(0));
}

fn copy_text() -> Result<(), i32> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).map_err(|_| DAMAGED)?;
    let document = Document::load_mem(&bytes).map_err(|_| DAMAGED)?;
    // Loading has already tried the empty password, which is all that many locked PDFs have.
    if document.is_encrypted() {
        return Err(ENCRYPTED);
    }
    let pages: Vec<(u32, Option<String>)> =
        document.get_pages().into_keys().map(|number| (number, page_text(&document, number))).collect();
    if pages.iter().all(|(_, text)| text.is_none()) {
        return Err(DAMAGED);
    }
    let mut output = io::stdout().lock();
    for (number, text) in pages {
        let text = text.unwrap_or_else(|| format!("[Page {number} could not be read.]"));
        writeln!(output, "{}\n", text.trim()).map_err(|_| DAMAGED)?;
    }
    Ok(())
}

/// One odd font should cost its page, not the document.
fn page_text(document: &Document, number: u32) -> Option<String> {
    let extract = || {
        let mut text = String::new();
        pdf_extract::output_doc_page(document, &mut PlainTextOutput::new(&mut text), number).ok()?;
        Some(text)
    };
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(extract)).ok().flatten()
}

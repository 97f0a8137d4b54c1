//! Taking lines out of the input history.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

/// How the editor writes a line break within one entry.
const LINE_BREAK: &str = "<\\n>";

/// Removes the entries that became these messages. A message may go on with its attachments.
pub fn forget_typed(history_file: &Path, messages: &[&str]) -> io::Result<()> {
    let mut file = match File::options().read(true).write(true).open(history_file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    // Open terminals take the same lock to add their lines.
    file.lock()?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let was_sent = |entry: &[u8]| {
        let typed = String::from_utf8_lossy(entry).replace(LINE_BREAK, "\n");
        let mut rests = messages.iter().filter_map(|message| message.trim().strip_prefix(typed.trim()));
        rests.any(|rest| rest.is_empty() || rest.starts_with('\n'))
    };
    let entries = bytes.split_inclusive(|byte| *byte == b'\n');
    let kept: Vec<u8> = entries.filter(|entry| !was_sent(entry)).flatten().copied().collect();
    file.write_all_at(&kept, 0)?;
    file.set_len(kept.len() as u64)
}

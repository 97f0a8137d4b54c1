//! A command's output: its start and end in memory, and more on disk to page through.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::{secrets, words};

pub const MAX_KEPT_BYTES: u64 = 16 << 20;
pub const PAGE_BYTES: usize = 16_000;
const LAST_LINES: usize = 5;

/// A cut moves up to this far to fall between words, so that it leaves no half of a secret unmasked.
const MARGIN: usize = 512;

pub struct Spool {
    head: Vec<u8>,
    tail: Vec<u8>,
    /// The size of each of the two.
    room: usize,
    total: u64,
    file: Option<(File, PathBuf)>,
}

impl Spool {
    pub fn new(max_bytes: usize) -> Spool {
        Spool { head: Vec::new(), tail: Vec::new(), room: max_bytes / 2, total: 0, file: None }
    }

    /// A full disk costs the paging, not the command.
    pub fn saved_to(self, path: PathBuf) -> Spool {
        path.parent().map(std::fs::create_dir_all);
        Spool { file: File::create(&path).ok().map(|file| (file, path)), ..self }
    }

    /// Reads to the end. Dropping the future loses nothing that was read.
    pub async fn fill(&mut self, source: &mut (impl AsyncRead + Unpin)) {
        let mut buffer = vec![0; 64 * 1024];
        while let Ok(length @ 1..) = source.read(&mut buffer).await {
            self.push(&buffer[..length]);
        }
    }

    fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(self.room - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend_from_slice(tail);
        self.tail.drain(..self.tail.len().saturating_sub(self.room));
        let offset = self.total;
        self.total += bytes.len() as u64;

        let Some((file, _)) = &self.file else { return };
        if offset < MAX_KEPT_BYTES + self.room as u64 {
            file.write_all_at(bytes, offset).ok();
        }
        // Past the cap, the file ends with a note and the latest output, written over and over.
        if let lost @ 1.. = self.total.saturating_sub(MAX_KEPT_BYTES + self.room as u64) {
            let status = [format!("\n[… {lost} bytes were not kept …]\n").as_bytes(), &self.tail].concat();
            file.write_all_at(&status, MAX_KEPT_BYTES).ok();
            file.set_len(MAX_KEPT_BYTES + status.len() as u64).ok();
        }
    }

    pub fn is_cut(&self) -> bool {
        self.total > 2 * self.room as u64
    }

    /// With secrets masked, and a note where the middle is missing.
    pub fn text(&self) -> String {
        if !self.is_cut() {
            return masked(&[&self.head[..], &self.tail].concat());
        }
        let (head, tail) = (whole_words_before(&self.head), whole_words_after(&self.tail));
        let missing = self.total - (head.len() + tail.len()) as u64;
        format!(
            "{}\n[… {missing} bytes left out, from offset {} …]\n{}",
            masked(head).trim_end(),
            head.len(),
            masked(tail)
        )
    }

    pub fn plain_text(&self) -> String {
        plain(&self.text())
    }

    /// Without a last word that is still being written, which may be half of a secret.
    pub fn last_lines(&self) -> String {
        let text = self.plain_text();
        let whole = text.trim_end_matches(|c: char| !c.is_whitespace());
        let mut lines: Vec<_> =
            whole.lines().rev().filter(|line| !line.trim().is_empty()).take(LAST_LINES).collect();
        lines.reverse();
        lines.iter().map(|line| words::clip(line, 300)).collect::<Vec<_>>().join("\n")
    }

    pub fn delete_file(&mut self) {
        self.file.take().map(|(_, path)| std::fs::remove_file(path));
    }
}

/// Up to `max_bytes` of a saved output from `offset`, or its end.
pub fn page(path: &Path, offset: Option<u64>, max_bytes: u64) -> Result<String> {
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    let start = offset.unwrap_or(length.saturating_sub(max_bytes)).min(length);
    let mut bytes = vec![0; max_bytes.min(length - start) as usize];
    file.read_exact_at(&mut bytes, start)?;
    Ok(match offset {
        _ if start + max_bytes < length => {
            let bytes = whole_words_before(&bytes);
            let next = start + bytes.len() as u64;
            format!(
                "{}\n[{length} bytes in all. Continue with offset {next}.]",
                plain(&masked(bytes)).trim_end()
            )
        }
        None if start > 0 => {
            format!(
                "[The end of {length} bytes. Give an offset for more.]\n{}",
                plain(&masked(whole_words_after(&bytes)))
            )
        }
        _ => plain(&masked(&bytes)),
    })
}

fn whole_words_before(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.len() - distance_to_break(bytes.iter().rev()).unwrap_or(0)]
}

fn whole_words_after(bytes: &[u8]) -> &[u8] {
    &bytes[distance_to_break(bytes.iter()).map_or(0, |distance| distance + 1)..]
}

fn distance_to_break<'a>(bytes: impl Iterator<Item = &'a u8> + Clone) -> Option<usize> {
    let mut near = bytes.take(MARGIN);
    near.clone().position(|byte| *byte == b'\n').or_else(|| near.position(|byte| b" \t\r\"',".contains(byte)))
}

fn masked(bytes: &[u8]) -> String {
    secrets::mask(&String::from_utf8_lossy(bytes))
}

/// Without colour codes and other controls, which cost tokens and mean nothing to a model.
fn plain(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\x1b' if chars.next_if_eq(&'[').is_some() => _ = chars.find(|c| !(' '..='?').contains(c)),
            '\r' if chars.peek() == Some(&'\n') => {}
            '\r' | '\n' | '\0' => plain.push('\n'),
            c if c == '\t' || !c.is_control() => plain.push(c),
            _ => {}
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_output_keeps_whole_lines_of_its_start_and_end() {
        let mut spool = Spool::new(16);
        spool.push(b"one\ntwo and");
        assert_eq!(spool.text(), "one\ntwo and");
        spool.push(b" three\nfour\nfive\n");
        assert_eq!(spool.text(), "one\n[… 19 bytes left out, from offset 4 …]\nfive\n");
    }

    #[test]
    fn controls_are_dropped() {
        assert_eq!(plain("\x1b[1;31mred\x1b[0m\r\n10%\r99%\x07\ta\0b"), "red\n10%\n99%\ta\nb");
    }
}

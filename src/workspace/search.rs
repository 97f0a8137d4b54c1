//! Finding lines, or listing files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ignore::WalkBuilder;
use ignore::overrides::OverrideBuilder;
use regex::Regex;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::bounds::Bounds;
use super::disk;
use crate::media::{self, Document, Media};
use crate::{secrets, words};

const MAX_BYTES: usize = 16_000;
const MAX_TIME: Duration = Duration::from_secs(20);
const MAX_NAMED: usize = 3;
const MAX_LINE_CHARS: usize = 240;

#[derive(Clone, Serialize, Deserialize)]
pub struct Search {
    /// A regular expression. Without one, files are listed.
    pub pattern: Option<String>,
    pub path: Option<String>,
    pub glob: Option<String>,
}

pub fn run(bounds: &Bounds, search: Search, stop: &CancellationToken) -> Result<String> {
    let pattern = search.pattern.map(|pattern| Regex::new(&pattern)).transpose().context("Bad pattern")?;
    let root = bounds.readable(search.path.as_deref().unwrap_or("."))?;
    ensure!(root.exists(), "{} does not exist.", root.display());
    let mut glob = OverrideBuilder::new(&root);
    if let Some(text) = search.glob {
        glob.add(&text).context("Bad glob")?;
    }
    let glob = glob.build().context("Bad glob")?;

    let (mut found, started) = (String::new(), Instant::now());
    let mut gaps = Gaps::default();
    for file in files(bounds, &root) {
        if stop.is_cancelled() || started.elapsed() > MAX_TIME {
            return Ok(found + &format!("[Stopped after {}. Narrow the path.]", words::span(MAX_TIME)));
        }
        if glob.matched(&file, false).is_ignore() {
            continue;
        }
        let name = bounds.name(&file);
        let lines = match &pattern {
            Some(pattern) => matches(&gaps.text_of(&file, &name, file == root), &name, pattern),
            None => vec![format!("{name}\n")],
        };
        for line in lines {
            if found.len() + line.len() > MAX_BYTES {
                return Ok(found + "[There is more. Narrow the pattern, path or glob.]");
            }
            found += &line;
        }
    }
    Ok(match (found.is_empty(), gaps.report()) {
        (true, report) => format!("Nothing found.\n{report}").trim_end().to_owned(),
        (false, report) => found + &report,
    })
}

/// The files in which a match may have been missed, by the reason.
#[derive(Default)]
struct Gaps(BTreeMap<&'static str, Vec<String>>);

impl Gaps {
    /// A document takes seconds to read, so it is searched only when the path names it.
    fn text_of(&mut self, file: &Path, name: &str, is_named: bool) -> String {
        let mut note = |reason| self.0.entry(reason).or_default().push(name.into());
        let bytes = match disk::read(file, disk::MAX_FILE_BYTES) {
            Ok(bytes) => bytes,
            // What a link leads to is searched where it lies.
            Err(_) if file.is_symlink() => return String::new(),
            Err(_) => {
                note("Not searched, as too large or unreadable");
                return String::new();
            }
        };
        let document = match is_named.then(|| media::read(name, &bytes)) {
            Some(Ok(Media::Text(document))) => Some(document),
            Some(Err(error)) if !error.is_unsupported && media::is_document(&bytes) => {
                note("Not searched, as unreadable (read_file says why)");
                return String::new();
            }
            _ if media::is_pdf(&bytes) => None,
            _ => Document::plain(&bytes, None),
        };
        match &document {
            None if media::is_image(&bytes) => {}
            None => note("Not searched, as binary (a document is searched if `path` names it)"),
            Some(document) if !document.scans.is_empty() => note("Some pages have no text to search"),
            Some(document) if document.warning.is_some() => {
                note("Partly unreadable, such as text that is not UTF-8")
            }
            Some(_) => {}
        }
        document.unwrap_or_default().text
    }

    fn report(&self) -> String {
        let line = |(reason, names): (_, &Vec<String>)| {
            let (named, more) = names.split_at(names.len().min(MAX_NAMED));
            let more = if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
            format!("[{reason}: {}{more}.]\n", named.join(", "))
        };
        self.0.iter().map(line).collect()
    }
}

fn files(bounds: &Bounds, root: &Path) -> impl Iterator<Item = PathBuf> {
    let bounds = bounds.clone();
    let walk = WalkBuilder::new(root)
        .hidden(false)
        .require_git(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(move |entry| entry.file_name() != ".git" && !bounds.hides(entry.path()))
        .build();
    let is_file = |entry: &ignore::DirEntry| entry.file_type().is_some_and(|kind| !kind.is_dir());
    walk.flatten().filter(is_file).map(ignore::DirEntry::into_path)
}

fn matches(text: &str, name: &str, pattern: &Regex) -> Vec<String> {
    let text = secrets::mask(text);
    let hit = |(line, number): (&str, u64)| {
        // In a very long line, the part worth showing is the one that matched.
        let start = line.floor_char_boundary(pattern.find(line)?.start().saturating_sub(MAX_LINE_CHARS / 2));
        Some(format!("{name}:{number}: {}\n", words::clip(&line[start..], MAX_LINE_CHARS)))
    };
    text.lines().zip(1..).filter_map(hit).take(MAX_BYTES).collect()
}

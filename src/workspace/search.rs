//! Finding lines, or listing files.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ignore::WalkBuilder;
use ignore::overrides::OverrideBuilder;
use regex::Regex;
use tokio_util::sync::CancellationToken;

use super::bounds::Bounds;
use super::disk;
use crate::{media, secrets, words};

const MAX_BYTES: usize = 16_000;
const MAX_TIME: Duration = Duration::from_secs(20);
const MAX_LINE_CHARS: usize = 240;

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
    for file in files(bounds, &root) {
        if stop.is_cancelled() || started.elapsed() > MAX_TIME {
            return Ok(found + &format!("[Stopped after {}. Narrow the path.]", words::span(MAX_TIME)));
        }
        if glob.matched(&file, false).is_ignore() {
            continue;
        }
        let name = bounds.name(&file);
        let lines = match &pattern {
            Some(pattern) => matches(&file, &name, pattern),
            None => vec![format!("{name}\n")],
        };
        for line in lines {
            if found.len() + line.len() > MAX_BYTES {
                return Ok(found + "[There is more. Narrow the pattern, path or glob.]");
            }
            found += &line;
        }
    }
    Ok(if found.is_empty() { "Nothing found.".into() } else { found })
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

fn matches(file: &Path, name: &str, pattern: &Regex) -> Vec<String> {
    let text = disk::read(file, disk::MAX_FILE_BYTES).ok().and_then(|bytes| media::decode_text(&bytes));
    let text = secrets::mask(&text.unwrap_or_default());
    let hit = |(line, number): (&str, u64)| {
        // In a very long line, the part worth showing is the one that matched.
        let start = line.floor_char_boundary(pattern.find(line)?.start().saturating_sub(MAX_LINE_CHARS / 2));
        Some(format!("{name}:{number}: {}\n", words::clip(&line[start..], MAX_LINE_CHARS)))
    };
    text.lines().zip(1..).filter_map(hit).take(MAX_BYTES).collect()
}

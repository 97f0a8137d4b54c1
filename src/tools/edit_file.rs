//! The `edit_file` tool: replaces exact text and leaves every other byte alone.

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::encoding::{Saved, with_line_ends_of};
use super::tool::{Effect, Output, Scope, Tool};
use crate::text::with_newlines;
use crate::words;
use crate::workspace::MAX_FILE_BYTES;

pub struct EditFile;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    path: String,
    old: String,
    new: String,
    all: Option<bool>,
}

#[async_trait]
impl Tool for EditFile {
    type Args = Args;

    fn name(&self) -> &str {
        "edit_file"
    }

    fn description(&self) -> &str {
        "Replace the exact text `old` with `new`. It must occur once, unless `all` is set."
    }

    fn aliases(&self) -> &[(&str, &str)] {
        &[
            ("old_string", "old"),
            ("old_str", "old"),
            ("old_text", "old"),
            ("new_string", "new"),
            ("new_str", "new"),
            ("new_text", "new"),
            ("replace_all", "all"),
        ]
    }

    fn effect(&self) -> Effect {
        Effect::Changes
    }

    fn offered(&self, scope: &Scope) -> bool {
        scope.may_change_host()
    }

    fn summary(&self, args: &Args) -> String {
        args.path.clone()
    }

    async fn run(&self, scope: &Scope, args: Args) -> Result<Output> {
        let Args { path, old, new, all } = args;
        let target = scope.workspace.open(&path).await?;
        let name = &target.name;
        let bytes = target.old.as_ref().with_context(|| format!("{name} does not exist. Use write_file."))?;
        let saved = Saved::parse(name, bytes)?;
        let (text, places) = replace(&saved.text, &old, &new, all.unwrap_or(false))?;
        let done = format!("Edited {name} in {}.", words::count(places as u64, "place"));
        Ok(Output::changed(done, scope.workspace.write(target, saved.encode(&text)).await?))
    }
}

/// Any kind of line end matches any other.
fn replace(text: &str, old: &str, new: &str, all: bool) -> Result<(String, usize)> {
    ensure!(!old.is_empty(), "Bad arguments: `old` is empty.");
    ensure!(old != new, "Bad arguments: `old` and `new` are the same.");
    let (unified, old, new) = (with_newlines(text), with_newlines(old), with_line_ends_of(text, new));
    let starts: Vec<_> = unified.match_indices(&old).map(|(start, _)| start).collect();
    match starts.len() {
        0 if words_of(&unified).contains(&words_of(&old)) => {
            bail!("`old` matches only with different spaces or indentation. Copy it exactly from read_file.")
        }
        0 => bail!("`old` is not in the file. Read the file again and copy the text exactly."),
        places @ 2.. if !all => bail!("`old` occurs {places} times. Include more lines, or set `all`."),
        places => ensure!((places * new.len()) as u64 <= MAX_FILE_BYTES, "The file would grow too large."),
    }
    let dropped: Vec<_> =
        text.match_indices("\r\n").enumerate().map(|(earlier, (at, _))| at - earlier).collect();
    let in_text = |at: usize| at + dropped.partition_point(|dropped| *dropped < at);
    let (mut edited, mut copied) = (String::with_capacity(text.len()), 0);
    for start in &starts {
        edited.extend([&text[copied..in_text(*start)], &new]);
        copied = in_text(start + old.len());
    }
    Ok((edited + &text[copied..], starts.len()))
}

fn words_of(text: &str) -> String {
    text.split_whitespace().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_ends_outside_the_edit_are_kept() {
        let edit = |text, old, new| replace(text, old, new, true).unwrap().0;
        assert_eq!(edit("a\r\nb\r\nc\nd\r\n", "b\nc", "x\ny"), "a\r\nx\r\ny\nd\r\n");
        assert_eq!(edit("a\r\nb\r\na\r\n", "a\n", ""), "b\r\n");
        assert_eq!(edit("a\r\nb", "\nb", "c"), "ac");
        assert_eq!(edit("é\rb\r", "é\nb", "1\n2"), "1\r2\r");
    }

    #[test]
    fn a_miss_says_what_to_do() {
        let error = |old| replace("\tone\n\ttwo two\n", old, "x", false).unwrap_err().to_string();
        assert!(error("two").contains("2 times"));
        assert!(error("  one\n  two").contains("indentation"));
        assert!(error("three").contains("not in the file"));
    }
}

//! The `read_file` tool: text by the page, documents as text, and pictures.

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{Effect, Output, Scope, Tool};
use crate::config::ToolGroup;
use crate::domain::Image;
use crate::media::{self, Document, Media};
use crate::workspace::MAX_FILE_BYTES;
use crate::{secrets, words};

const PAGE_BYTES: usize = 32_000;

pub struct ReadFile;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    path: String,
    /// First line, from 1
    offset: Option<usize>,
    /// Lines
    limit: Option<usize>,
    column: Option<usize>,
    /// Of a PDF, to see as an image
    page: Option<usize>,
}

#[async_trait]
impl Tool for ReadFile {
    type Args = Args;

    fn name(&self) -> &str {
        "read_file"
    }

    fn description(&self) -> &str {
        "Read a text file, PDF, Office file or image."
    }

    fn effect(&self) -> Effect {
        Effect::ReadOnly
    }

    fn group(&self) -> Option<ToolGroup> {
        Some(ToolGroup::Host)
    }

    fn offered(&self, scope: &Scope) -> bool {
        scope.may_see_host()
    }

    fn summary(&self, args: &Args) -> String {
        args.path.clone()
    }

    async fn run(&self, scope: &Scope, args: Args) -> Result<Output> {
        let file = scope.workspace.read(&args.path, MAX_FILE_BYTES).await?;
        tokio::task::spawn_blocking(move || show(&file.bytes, args)).await?
    }
}

fn show(bytes: &[u8], Args { path, offset, limit, column, page }: Args) -> Result<Output> {
    if bytes.trim_ascii().is_empty() {
        return Ok(Output::text(format!("[{path} is empty.]")));
    }
    // Some models fill every argument, with 0 for none.
    if let Some(page) = page.filter(|page| *page > 0 && media::is_pdf(bytes)) {
        let text = format!("Page {page} of {path}. Without `page`, you get the text.");
        return Ok(Output { images: vec![media::page_image(&path, bytes, page)?], ..Output::text(text) });
    }
    match media::read(&path, bytes)? {
        Media::Text(Document { text, warning, scans }) => {
            let (line, column) = (offset.unwrap_or(1).max(1), column.unwrap_or(1).max(1));
            let mut shown = part(&secrets::mask(&text), line, column, limit)?;
            shown.extend(warning.map(|warning| format!("\n[{path} {warning}]")));
            if !scans.is_empty() {
                shown += "\n[To see a page that has no text, set `page`.]";
            }
            Ok(Output::text(shown))
        }
        Media::Image { mime, bytes } => {
            let is_paged = offset.is_some_and(|line| line > 1) || limit.is_some_and(|lines| lines > 0);
            let note = if is_paged { " It is whole: `offset` and `limit` count lines of text." } else { "" };
            Ok(Output {
                images: vec![Image { mime, bytes }],
                ..Output::text(format!("The image {path}.{note}"))
            })
        }
        Media::Audio => bail!("{path} is sound, which read_file cannot read."),
    }
}

/// Lines from `first`, and the first of them from the character at `column`.
fn part(text: &str, first: usize, column: usize, limit: Option<usize>) -> Result<String> {
    let total = text.lines().count();
    ensure!(first <= total, "The file has only {}.", words::count(total as u64, "line"));
    let (mut page, mut last) = (String::new(), first - 1);
    for mut line in text.split_inclusive('\n').skip(first - 1).take(limit.unwrap_or(total).max(1)) {
        if page.is_empty() {
            let start = line.char_indices().nth(column - 1);
            line = &line[start.with_context(|| format!("Line {first} ends before column {column}."))?.0..];
            if line.len() > PAGE_BYTES {
                let shown = &line[..line.floor_char_boundary(PAGE_BYTES)];
                let next = column + shown.chars().count();
                return Ok(format!(
                    "{shown}\n[The line goes on. Continue with offset {first} and column {next}.]"
                ));
            }
        } else if page.len() + line.len() > PAGE_BYTES {
            break;
        }
        page += line;
        last += 1;
    }
    if last < total {
        page += &format!("[Lines {first} to {last} of {total}. Continue with offset {}.]", last + 1);
    }
    Ok(page)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_says_where_the_next_begins() {
        assert_eq!(part("a\nb\nc", 1, 1, None).unwrap(), "a\nb\nc");
        assert_eq!(
            part("a\nb\nc", 2, 1, Some(1)).unwrap(),
            "b\n[Lines 2 to 2 of 3. Continue with offset 3.]"
        );
        assert_eq!(part("a\n", 2, 1, None).unwrap_err().to_string(), "The file has only 1 line.");
    }

    #[test]
    fn a_line_that_is_longer_than_a_page_is_read_in_parts() {
        let text = format!("{}end\nnext", "é".repeat(16_000));
        assert!(part(&text, 1, 1, None).unwrap().ends_with("offset 1 and column 16001.]"));
        assert_eq!(part(&text, 1, 16_001, None).unwrap(), "end\nnext");
    }
}

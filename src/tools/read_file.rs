//! The `read_file` tool: text by the page, PDFs as text, and pictures.

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{Effect, Output, Scope, Tool};
use crate::domain::Image;
use crate::media::{self, Media};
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
}

#[async_trait]
impl Tool for ReadFile {
    type Args = Args;

    fn name(&self) -> &str {
        "read_file"
    }

    fn description(&self) -> &str {
        "Read a text file, PDF or image."
    }

    fn effect(&self) -> Effect {
        Effect::ReadOnly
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

fn show(bytes: &[u8], Args { path, offset, limit }: Args) -> Result<Output> {
    if bytes.trim_ascii().is_empty() {
        return Ok(Output::text(format!("[{path} is empty.]")));
    }
    match media::read(&path, bytes)? {
        Media::Text(text) => page(&secrets::mask(&text), offset.unwrap_or(1).max(1), limit).map(Output::text),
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

fn page(text: &str, first: usize, limit: Option<usize>) -> Result<String> {
    let total = text.lines().count();
    ensure!(first <= total, "The file has only {}.", words::count(total as u64, "line"));
    let (mut page, mut last) = (String::new(), first - 1);
    for line in text.split_inclusive('\n').skip(first - 1).take(limit.unwrap_or(total).max(1)) {
        if !page.is_empty() && page.len() + line.len() > PAGE_BYTES {
            break;
        }
        page += &words::head_and_tail(line, PAGE_BYTES);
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
        assert_eq!(page("a\nb\nc", 1, None).unwrap(), "a\nb\nc");
        assert_eq!(page("a\nb\nc", 2, Some(1)).unwrap(), "b\n[Lines 2 to 2 of 3. Continue with offset 3.]");
        assert_eq!(page("a\n", 2, None).unwrap_err().to_string(), "The file has only 1 line.");
        assert!(page(&"x".repeat(1 << 20), 1, None).unwrap().len() < PAGE_BYTES + 100);
    }
}

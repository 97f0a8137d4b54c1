//! A prompt's blocks, as one message with its files.

use std::path::PathBuf;

use baton_api::SentFile;
use serde::Deserialize;
use url::Url;

use crate::rpc::{self, Error};

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Block {
    Text {
        text: String,
    },
    ResourceLink {
        uri: String,
    },
    Resource {
        resource: Resource,
    },
    Image {
        data: Base64,
        mime_type: String,
    },
    #[serde(other)]
    Unsupported,
}

#[derive(Deserialize)]
pub struct Resource {
    uri: String,
    text: Option<String>,
    blob: Option<Base64>,
}

#[derive(Deserialize)]
pub struct Base64(#[serde(with = "baton_api::bytes")] Vec<u8>);

#[derive(Default)]
pub struct Content {
    pub text: String,
    pub files: Vec<SentFile>,
}

pub fn read(blocks: Vec<Block>) -> Result<Content, Error> {
    let invalid = |why: &str| Error(rpc::INVALID_PARAMS, why.into());
    let mut content = Content::default();
    for block in blocks {
        match block {
            Block::Text { text } => content.write(&text),
            // As in a terminal, `@path` attaches a file. A link to anything else stays text.
            Block::ResourceLink { uri } => match file_at(&uri) {
                Some((path, part)) => {
                    let quote = if path.to_string_lossy().contains('"') { '\'' } else { '"' };
                    content.write(&format!("@{quote}{}{quote}{part}", path.display()));
                }
                None => content.write(&uri),
            },
            Block::Resource { resource: Resource { uri, text, blob } } => {
                let bytes = text.map(String::into_bytes).or(blob.map(|blob| blob.0));
                content
                    .embed(&uri, bytes.ok_or_else(|| invalid("A resource needs its `text` or its `blob`."))?);
            }
            Block::Image { data, mime_type } => {
                let name = format!("image.{}", mime_type.strip_prefix("image/").unwrap_or("bin"));
                content.files.push(SentFile { name, content: data.0, path: None, is_sensitive: false });
            }
            Block::Unsupported => {
                return Err(invalid(
                    "Baton takes blocks of text, image, resource and resource_link. Leave the others out.",
                ));
            }
        }
    }
    Ok(content)
}

impl Content {
    /// Editors split a sentence into blocks around each mention.
    fn write(&mut self, more: &str) {
        if self.text.ends_with(|c: char| !c.is_whitespace()) && more.starts_with(|c: char| !c.is_whitespace())
        {
            self.text.push(' ');
        }
        self.text += more;
    }

    fn embed(&mut self, uri: &str, content: Vec<u8>) {
        let (name, path) = match file_at(uri) {
            Some((path, part)) => {
                self.write(&format!("{}{part}", path.display()));
                (path.file_name().unwrap_or_default().to_string_lossy().into_owned(), Some(path))
            }
            None => {
                self.write(uri);
                (
                    uri.rsplit('/')
                        .find(|name| !name.is_empty())
                        .unwrap_or("resource")
                        .chars()
                        .take(100)
                        .collect(),
                    None,
                )
            }
        };
        // Tools must work on the file and not on a copy, and a copy could put credentials within their reach.
        self.files.push(SentFile { name, content, is_sensitive: path.is_some(), path });
    }
}

/// The path of a `file:` URI, and words for any part that it names, such as `#L3:9`.
fn file_at(uri: &str) -> Option<(PathBuf, String)> {
    let url = Url::parse(uri).ok().filter(|url| url.scheme() == "file")?;
    Some((url.to_file_path().ok()?, url.fragment().map(|part| format!(" ({part})")).unwrap_or_default()))
}

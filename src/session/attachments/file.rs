//! What the model gets of one attached file, and what its sender is told.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tokio::sync::Semaphore;

use crate::agent::Agent;
use crate::domain::Image;
use crate::media::{self, Document, Media, Unreadable};
use crate::{secrets, words};

/// For all the files of a message.
const WHOLE_BYTES: usize = 32_000;
const SCANS_SHOWN: usize = 8;
const PREVIEW_BYTES: usize = 2000;

/// Decoding one file can take hundreds of megabytes, so few are decoded at once.
static DECODERS: Semaphore = Semaphore::const_new(2);

pub struct File {
    pub name: String,
    pub bytes: Arc<[u8]>,
    /// Where the sender's tools can open it.
    pub path: Option<PathBuf>,
    /// Whatever its content looks like.
    pub is_speech: bool,
}

/// One file's part in a message.
#[derive(Clone, Copy)]
pub struct Room {
    /// A longer text is only previewed, if tools can read the rest.
    bytes: usize,
    scans: usize,
    has_caption: bool,
}

#[derive(Default)]
pub struct Read {
    pub text: String,
    pub images: Vec<Image>,
    pub transcript: Option<String>,
    /// For the sender, in Markdown.
    pub warnings: Vec<String>,
}

impl Room {
    pub fn among(files: usize, caption: &str) -> Room {
        let files = files.max(1);
        Room {
            bytes: (WHOLE_BYTES / files).max(PREVIEW_BYTES),
            scans: (SCANS_SHOWN / files).max(1),
            has_caption: !caption.trim().is_empty(),
        }
    }
}

/// A file's name is anyone's to choose, so it is kept short and cannot act as Markdown.
pub fn label(name: &str) -> String {
    words::code(&words::one_line(name, 100))
}

impl File {
    pub async fn read(self, agent: &Agent<'_>, room: Room) -> Result<Read> {
        let media = if self.is_speech { Ok(Media::Audio) } else { self.decode(media::read).await? };
        match media {
            Ok(Media::Text(document)) => {
                self.document(document, room, agent.services.settings.current().limits.message_bytes).await
            }
            Ok(Media::Image { mime, bytes }) => Ok(Read {
                text: format!("[Attached image {}{}]", label(&self.name), self.place()),
                images: vec![Image { mime, bytes }],
                ..Read::default()
            }),
            Ok(Media::Audio) => match self.transcribe(agent).await {
                // Without its words, a sound is of use only with a text that says what to do with it.
                Err(error) if self.path.is_some() && room.has_caption => {
                    let warning = secrets::mask(&format!("{error:#}"));
                    let text = format!(
                        "[Attached sound {}{}. The sender was told: {warning}]",
                        label(&self.name),
                        self.place()
                    );
                    Ok(Read { text, warnings: vec![warning], ..Read::default() })
                }
                read => read,
            },
            Err(error) if self.path.is_some() => Ok(Read {
                text: format!("[Attached file {}{}. It {}.]", label(&self.name), self.place(), error.cause),
                warnings: if error.is_unsupported { Vec::new() } else { vec![error.to_string()] },
                ..Read::default()
            }),
            Err(error) => Err(error.into()),
        }
    }

    fn place(&self) -> String {
        self.path
            .as_ref()
            .map(|path| format!(", at {}", words::code(&path.to_string_lossy())))
            .unwrap_or_default()
    }

    async fn decode<T: Send + 'static>(
        &self,
        work: impl FnOnce(&str, &[u8]) -> Result<T, Unreadable> + Send + 'static,
    ) -> Result<Result<T, Unreadable>> {
        let (label, bytes, permit) = (label(&self.name), self.bytes.clone(), DECODERS.acquire().await?);
        let decode = move || {
            let _permit = permit;
            work(&label, &bytes)
        };
        Ok(tokio::task::spawn_blocking(decode).await?)
    }

    async fn document(&self, document: Document, room: Room, limit: usize) -> Result<Read> {
        let (label, text) = (label(&self.name), secrets::mask(&document.text));
        let mut lines = vec![format!("[Attached file {label}{}]", self.place())];
        if self.path.is_some() && text.len() > room.bytes.min(limit) {
            lines.extend(preview(&text));
        } else {
            ensure!(
                text.len() <= limit,
                "{label} holds more than {} of text. Send a part of it, or raise `limits.message_bytes`.",
                words::count(limit as u64, "byte")
            );
            lines.push(words::fenced("", &text));
        }
        let mut warnings = Vec::from_iter(document.warning.map(|warning| format!("{label} {warning}")));
        let (mut images, mut shown, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
        for (index, page) in document.scans.into_iter().enumerate() {
            let render = self.decode(move |label, bytes| media::page_image(label, bytes, page));
            if index < room.scans
                && let Ok(image) = render.await?
            {
                images.push(image);
                shown.push(page);
            } else {
                left_out.push(page);
            }
        }
        if !shown.is_empty() {
            lines.push(format!("[Attached as images: {} of {label}.]", pages(&shown)));
        }
        if !left_out.is_empty() {
            let fix = match self.path {
                Some(_) => "The model can look at any page with `read_file`.",
                None => "Send those that matter as photos, or as a shorter PDF.",
            };
            warnings.push(format!(
                "Left out of {label}: {}, which can be read only as images. {fix}",
                pages(&left_out)
            ));
        }
        lines.extend(warnings.iter().map(|warning| format!("[The sender was told: {warning}]")));
        Ok(Read { text: lines.join("\n"), images, transcript: None, warnings })
    }

    async fn transcribe(&self, agent: &Agent<'_>) -> Result<Read> {
        let label = label(&self.name);
        let heard = agent.transcribe(&self.name, &self.bytes).await;
        let heard = heard.with_context(|| format!("{label} could not be transcribed"))?;
        ensure!(!heard.is_empty(), "No speech was heard in {label}. Record it again, or type it.");
        let text = format!("[Voice note, transcribed{}]\n{heard}", self.place());
        Ok(Read { text, transcript: Some(heard), ..Read::default() })
    }
}

/// The start of a text, to the end of a line if one is near, and how to read the rest.
fn preview(text: &str) -> [String; 2] {
    let start = &text[..text.floor_char_boundary(PREVIEW_BYTES)];
    let end = start.rfind('\n').filter(|end| *end > PREVIEW_BYTES / 2).unwrap_or(start.len());
    let (lines, bytes) =
        (words::count(text.lines().count() as u64, "line"), words::count(text.len() as u64, "byte"));
    [
        words::fenced("", &start[..end]),
        format!(
            "[This is only the start of its {lines} ({bytes}). Use read_file or search_files for the rest.]"
        ),
    ]
}

/// Such as "pages 2 to 5, 9".
fn pages(numbers: &[usize]) -> String {
    let range = |run: &[usize]| match run {
        [first, .., last] => format!("{first} to {last}"),
        _ => run[0].to_string(),
    };
    let ranges: Vec<_> = numbers.chunk_by(|a, b| a + 1 == *b).map(range).collect();
    format!("page{} {}", if numbers.len() == 1 { "" } else { "s" }, ranges.join(", "))
}

//! The `send_file` tool: a file from the workspace to the chat or the web page that asked.

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use baton_api::{Event, Upload};
use encoding_rs::Encoding;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{Effect, Output, Scope, Tool};
use crate::domain::{Address, Body, Source};
use crate::store::Db;
use crate::workspace::File;
use crate::{media, secrets, text};

/// Such a file stays in `state.db` for as long as its session does.
const MAX_PAGE_BYTES: u64 = 20_000_000;

pub struct SendFile;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    path: String,
}

#[async_trait]
impl Tool for SendFile {
    type Args = Args;

    fn name(&self) -> &str {
        "send_file"
    }

    fn description(&self) -> &str {
        "Send a workspace file to this chat."
    }

    fn effect(&self) -> Effect {
        Effect::Changes
    }

    /// In a terminal too, since a tool that came with a handoff would spoil the cached prefix.
    fn offered(&self, scope: &Scope) -> bool {
        let may_reach_a_chat =
            matches!(scope.source, Source::Terminal { .. }) && !scope.config.served_platforms().is_empty();
        scope.may_change_host() && (may_reach_a_chat || scope.source.is_page() || chat_of(scope).is_some())
    }

    fn summary(&self, args: &Args) -> String {
        args.path.clone()
    }

    async fn run(&self, scope: &Scope, args: Args) -> Result<Output> {
        let Args { path } = args;
        match chat_of(scope) {
            Some(chat) => send_to_chat(scope, path, chat).await,
            None if scope.source.is_page() => send_to_page(scope, path).await,
            None => bail!("There is no chat to send it to."),
        }
    }
}

async fn send_to_chat(scope: &Scope, path: String, chat: Address) -> Result<Output> {
    let file = scope.workspace.read(&path, chat.platform.spec().capabilities.max_upload_bytes).await;
    let file = file.with_context(|| format!("Cannot send {path} on {}", chat.platform))?;
    let upload = tokio::task::spawn_blocking(move || upload(&path, file)).await??;
    let done = format!("{} is on its way to the chat.", upload.name);
    scope.store.write(move |db| db.post_file(&chat, &upload)).await?;
    Ok(Output::text(done))
}

async fn send_to_page(scope: &Scope, path: String) -> Result<Output> {
    let file =
        scope.workspace.read(&path, MAX_PAGE_BYTES).await.with_context(|| format!("Cannot send {path}"))?;
    let Upload { name, bytes } = tokio::task::spawn_blocking(move || upload(&path, file)).await??;
    let done = format!("{name} is in the chat.");
    let session = scope.session.clone();
    let show = move |db: &Db| {
        let turn = db.front(&session)?.context("The turn has ended.")?;
        let hash = db.keep_blob(&session, &bytes)?;
        db.append_to(&turn, Body::shown(Event::File { name, bytes: bytes.len() as u64, hash }))
    };
    scope.store.write(show).await?;
    Ok(Output::text(done))
}

/// The chat that the turn was handed off to, or else the one that asked.
fn chat_of(scope: &Scope) -> Option<Address> {
    let running = scope.store.read(|db| db.front(&scope.session)).ok().flatten();
    running.and_then(|turn| turn.handoff).or_else(|| scope.source.chat().cloned())
}

fn upload(path: &str, File { path: found, is_writable, bytes }: File) -> Result<Upload> {
    ensure!(
        is_writable,
        "{path} is outside the workspace. The owner can allow it with /cd or tools.writable."
    );
    ensure!(!bytes.is_empty(), "{path} is empty, and chats refuse empty files.");
    ensure!(
        media::is_image(&bytes) || !holds_secret(&bytes),
        "{path} holds a key or token, so it is not sent."
    );
    Ok(Upload {
        name: found.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        bytes: bytes.into(),
    })
}

/// Reads overlapping windows, since the text of a whole file can take three times its size.
fn holds_secret(bytes: &[u8]) -> bool {
    const STEP: usize = 1 << 20;
    const OVERLAP: usize = 1 << 16;
    let encoding = Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
    (0..bytes.len()).step_by(STEP).any(|start| {
        let window = &bytes[start..bytes.len().min(start + STEP + OVERLAP)];
        // Without its NULs, a key in UTF-16 with no byte order mark is found too.
        let text = text::decode(window, encoding).text.replace('\0', "");
        secrets::mask(&text) != text
    })
}

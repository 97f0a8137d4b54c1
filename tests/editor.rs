//! `baton acp`: an editor on the same sessions.

mod calls;
mod mcp;
mod outside;
mod permissions;
mod prompts;
mod protocol;
mod remote;
mod sessions;

use crate::support::editor::Editor;
use crate::support::telegram::Telegram;
use crate::support::world::{OWNER, Process, World};

/// An editor on a new session.
fn opened() -> (World, Editor) {
    let world = World::new();
    let mut editor = world.editor();
    editor.new_session();
    (world, editor)
}

/// The phone and an editor are on the session `pay`, which has one exchange.
fn with_phone() -> (World, Editor, Telegram, Process) {
    let world = World::new();
    let (telegram, gateway) = (world.add_telegram(), world.gateway());
    world.say("ask0");
    telegram.write(OWNER, "/resume pay");
    telegram.wait_for(OWNER, "got0");
    let mut editor = world.editor();
    editor.load("pay");
    // Once this is answered, the editor follows the session.
    editor.prompt("/status");
    (world, editor, telegram, gateway)
}

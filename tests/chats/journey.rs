//! One session through every surface.

use super::{DIRECT, ask};
use crate::support::calls::{assert_has, shell};
use crate::support::chat::ChatPlatform;
use crate::support::markers;
use crate::support::world::{OWNER, SESSION, World};

#[test]
fn one_session_passes_through_the_terminal_an_editor_and_all_four_platforms() {
    let world = World::new();
    let (telegram, discord) = (world.add_telegram(), world.add_discord());
    let (matrix, slack) = (world.add_matrix(), world.add_slack());
    let _gateway = world.gateway();
    let terminal = world.terminal();
    terminal.type_line("ask1");
    terminal.wait_for("got1");
    let mut editor = world.editor();
    editor.load(SESSION);

    // Each chat hands the session to the next, whose recap has the last answer.
    terminal.type_line("/handoff telegram");
    let chats: [&dyn ChatPlatform; 4] = [&telegram, &discord, &matrix, &slack];
    for (place, (number, chat)) in (2..).zip(chats).enumerate() {
        chat.wait_to_show(DIRECT, &format!("got{}", number - 1));
        ask(&world, chat, number);
        if let Some(next) = chats.get(place + 1) {
            chat.command(OWNER, DIRECT, &format!("handoff {}", next.key()));
        }
    }
    editor.wait_for("got5");
    assert_eq!(markers(&editor.heard(), "ask"), [1, 2, 3, 4, 5]);

    // What Matrix asks for is approved in the editor.
    world.put("old/notes", "x");
    world.provider.script([shell("rm -r old")]);
    matrix.say(OWNER, DIRECT, "ask6");
    let question = editor.question();
    editor.choose(&question, "allow_once");
    matrix.wait_to_show(DIRECT, "got6");
    assert_eq!(world.text_of("old/notes"), None);

    assert_has(&editor.prompt("ask7"), "got7");
    terminal.wait_for("got7");
    let last = world.provider.last();
    assert_eq!(last.asked(), [1, 2, 3, 4, 5, 6, 7]);
    let surfaces = ["terminal", "Telegram", "Discord", "Matrix", "Slack", "Matrix", "editor"];
    assert_eq!(last.stamps().len(), surfaces.len());
    last.stamps().iter().zip(surfaces).for_each(|(stamp, surface)| assert_has(stamp, surface));
}

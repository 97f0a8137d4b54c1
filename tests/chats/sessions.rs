//! One session in a chat and elsewhere: handing off, mirroring and jobs.

use super::{DIRECT, GROUP, answered, ask, on_every_platform, start};
use crate::support::calls::assert_has;
use crate::support::chat::ChatPlatform;
use crate::support::until;
use crate::support::world::OWNER;

on_every_platform!(
    a_handoff_opens_the_chat_and_mirroring_copies_later_turns,
    a_session_is_resumed_by_its_button,
    jobs_deliver_to_the_direct_chat_and_to_the_group_they_came_from,
);

fn a_handoff_opens_the_chat_and_mirroring_copies_later_turns<P: ChatPlatform>() {
    let (world, chat, _gateway) = start::<P>();
    world.say("ask1");
    world.say(&format!("/handoff {}", chat.key()));
    chat.wait_to_show(DIRECT, "got1");
    ask(&world, &chat, 2);
    assert_has(&world.provider.last().stamps().pop().unwrap().to_lowercase(), chat.key());
    world.say("ask3");
    chat.command(OWNER, DIRECT, "mirror on");
    chat.wait_to_show(DIRECT, "Mirroring is on");
    world.say("ask4");
    chat.wait_to_show(DIRECT, "got4");
    assert_eq!((answered(&chat, DIRECT), world.history()), (vec![1, 2, 4], vec![1, 2, 3, 4]));
}

fn a_session_is_resumed_by_its_button<P: ChatPlatform>() {
    let (world, chat, _gateway) = start::<P>();
    world.say("ask1");
    chat.command(OWNER, DIRECT, "sessions");
    chat.choose(OWNER, DIRECT, "pay");
    chat.wait_to_show(DIRECT, "got1");
    ask(&world, &chat, 2);
    assert_eq!(world.history(), [1, 2]);
}

fn jobs_deliver_to_the_direct_chat_and_to_the_group_they_came_from<P: ChatPlatform>() {
    let (world, chat, _gateway) = start::<P>();
    let own_account = format!("{}:@{}", chat.key(), chat.account(OWNER).trim_start_matches('@'));
    for (number, destination) in [(1, chat.key()), (2, &own_account)] {
        let (name, prompt) = (format!("job{number}"), format!("ask{number}"));
        world
            .run(&[
                "cron",
                "add",
                &name,
                "--schedule",
                "in 1s",
                "--prompt",
                &prompt,
                "--deliver",
                destination,
            ])
            .ok();
        chat.wait_to_show(DIRECT, &format!("got{number}"));
    }
    chat.command(OWNER, GROUP, "cron add lunch in 1s | ask3");
    until("the job's result", || answered(&chat, GROUP) == [3]);
    assert_eq!(answered(&chat, DIRECT), [1, 2]);
}

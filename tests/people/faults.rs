//! What a provider says of the account reaches the owner alone.

use super::{GROUP, Group};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::provider::Reply;
use crate::support::world::{MEMBER, OWNER, STRANGER, World};

const SAID: &str = "Insufficient credits for Acme";

#[track_caller]
fn assert_tells_nothing(text: &str) {
    ["acme", "credit", "billing"].iter().for_each(|word| assert_lacks(&text.to_lowercase(), word));
}

fn without_credit() -> World {
    let world = World::new();
    world.provider.answer(|_| Reply::error(402, SAID));
    world.configure("recovery.patience = '50ms'");
    world
}

#[test]
fn a_billing_error_reaches_the_owner_once_and_nobody_else() {
    let group = Group::open(without_credit());
    for user in [STRANGER, OWNER] {
        assert_has(&group.say(user, "/ask ask1"), "unavailable");
    }
    group.say(OWNER, "/status");
    assert_has(&group.say_in(MEMBER, MEMBER, "ask2"), "unavailable");
    assert_tells_nothing(&(group.telegram.screen(GROUP) + &group.telegram.screen(MEMBER)));
    assert_eq!(group.telegram.screen(OWNER).matches(SAID).count(), 1);
    assert_has(&group.world.say("/status"), SAID);
    assert_has(&group.world.start("ask3").finish().failed(1), SAID);
}

#[test]
fn the_notice_of_a_fallback_tells_a_group_nothing_of_the_account() {
    let world = without_credit();
    let _spare = world.add_provider("spare");
    world.configure("model.fallback_chain = ['spare/other']");
    let group = Group::open(world);
    assert_has(&group.say(STRANGER, "/ask ask1"), "got1");
    assert_tells_nothing(&group.telegram.screen(GROUP));
    assert_has(&group.telegram.screen(OWNER), SAID);
}

#[test]
fn a_wait_in_a_group_quotes_no_provider() {
    let world = World::new();
    world.provider.answer(|_| Reply::error(429, "Slow down, Acme").header("retry-after", 50));
    let group = Group::open(world);
    group.telegram.write_in(GROUP, STRANGER, "/ask ask1");
    assert_tells_nothing(&group.telegram.wait_for(GROUP, "Waiting").text);
}

#[test]
fn a_jobs_failure_reaches_a_group_neither_as_a_result_nor_through_a_shared_session() {
    let group = Group::open(without_credit());
    group.say_in(OWNER, OWNER, "/new pay");
    for (chat, name) in [(OWNER, "mine"), (GROUP, "ours")] {
        group.say_in(chat, OWNER, &format!("/cron add {name} every 2h | Stretch"));
        group.world.run(&["cron", "run", name]);
        let alert = group.telegram.wait_for(chat, "failed").text;
        assert_eq!(alert.contains(SAID), chat == OWNER, "{alert}");
        group.world.settle();
    }
    for command in ["/cron history", "/resume pay --share", "/search insufficient"] {
        group.say(OWNER, command);
    }
    assert_tells_nothing(&group.telegram.screen(GROUP));
}

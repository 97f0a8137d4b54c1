//! What the model is shown of a message.

use serde_json::{Value, json};

use super::{CHANNEL, mention, settle, start};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::discord::{OTHER_BOT, ROLE, flag};
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, World};

fn alert() -> Value {
    json!({ "embeds": [{
        "author": { "name": "Monitor" }, "title": "Disk nearly full", "url": "https://status.test/7",
        "description": "on the build host", "fields": [{ "name": "Free", "value": "2 GB" }],
        "footer": { "text": "checked hourly" }, "thumbnail": { "width": 8, "height": 8 },
    }] })
}

fn card() -> Value {
    let text = |content| json!({ "type": 10, "content": content });
    let section = json!({ "type": 9, "components": [text("rolled back")], "accessory": { "type": 11 } });
    let container = json!({ "type": 17, "components": [text("Release 12"), { "type": 14 }, section] });
    json!({ "flags": flag::COMPONENTS_ONLY, "components": [container] })
}

/// The fake's accounts and application carry such fields in every test.
#[test]
fn fields_that_are_not_used_lose_no_message() {
    let (world, discord, _gateway) = start();
    let dm = discord.dm(OWNER);
    let oddities = [
        json!({ "embeds": [{ "type": "video", "video": { "width": 640 } }] }),
        json!({ "interaction_metadata": { "id": "5", "type": 2 }, "timestamp": "yesterday", "tts": null }),
        json!({ "components": [{ "type": 999, "components": 3 }], "flags": 1u64 << 52 }),
        json!({ "type": 19, "referenced_message": { "id": "0" } }),
    ];
    for (mut fields, number) in oddities.into_iter().zip(1..) {
        fields["content"] = format!("ask{number}").into();
        discord.write_fields(OWNER, dm, fields);
    }
    settle(&world, &discord, dm, "got4");
    assert_eq!(world.provider.last().asked(), [1, 2, 3, 4]);
}

#[test]
fn embeds_and_component_text_are_shown_in_a_quote_and_in_a_forward() {
    let embedded =
        "Monitor\nDisk nearly full\nhttps://status.test/7\non the build host\nFree: 2 GB\nchecked hourly";
    for (fields, expected) in [(alert(), embedded), (card(), "Release 12\nrolled back")] {
        let (world, discord, _gateway) = start();
        let assert_shown =
            || expected.lines().for_each(|line| assert_has(&world.provider.last().last_text(), line));
        let original = discord.write_fields(OTHER_BOT, CHANNEL, fields);
        discord.reply(OWNER, CHANNEL, original, &mention("ask1"));
        discord.wait_for(CHANNEL, "got1");
        assert_shown();
        discord.forward(OWNER, discord.dm(OWNER), original);
        until("the forward's turn", || world.provider.count() == 2);
        assert_shown();
    }
}

#[test]
fn a_forward_and_its_comment_are_one_turn_even_where_only_the_comment_addresses_the_bot() {
    let (world, discord, _gateway) = start();
    let original = discord.write(MEMBER, CHANNEL + 1, "the ferry leaves at nine");
    for (chat, comment, turns) in [(discord.dm(OWNER), "ask1".into(), 1), (CHANNEL, mention("ask1"), 2)] {
        discord.forward_with_comment(OWNER, chat, original, &comment);
        settle(&world, &discord, chat, "got1");
        assert_has(&world.provider.last().last_text(), "Forwarded: the ferry leaves at nine");
        assert_eq!(world.provider.count(), turns);
    }

    discord.forward(MEMBER, CHANNEL + 2, original);
    discord.write(OWNER, CHANNEL + 2, &mention("ask2"));
    discord.wait_for(CHANNEL + 2, "got2");
    assert_lacks(&world.provider.last().text(), "ferry");
}

#[test]
fn stickers_polls_and_link_previews_reach_the_model_as_text() {
    let (world, discord, _gateway) = start();
    let answers = ["Friday", "Sunday"].map(|text| json!({ "poll_media": { "text": text } }));
    let cases = [
        (
            json!({ "sticker_items": [{ "id": "3", "name": "Waving crab", "format_type": 1 }] }),
            "[Sticker: Waving crab]",
        ),
        (
            json!({ "poll": { "question": { "text": "When?" }, "answers": answers } }),
            "[Poll: When?]\n- Friday\n- Sunday",
        ),
        (alert(), "> Link preview: Monitor"),
    ];
    for ((fields, expected), turns) in cases.into_iter().zip(1..) {
        discord.write_fields(OWNER, discord.dm(OWNER), fields);
        until("the turn", || world.provider.count() == turns);
        assert_has(&world.provider.last().last_text(), expected);
    }
}

#[test]
fn a_mention_of_the_bots_role_that_arrives_blank_is_explained_each_time_and_only_once() {
    let world = World::new();
    let discord = world.add_discord();
    discord.turn_off_message_content();
    let explanations = || discord.screen(CHANNEL).matches("that was my role").count();
    let gateway = world.gateway();
    discord.write(OWNER, CHANNEL, &format!("<@&{ROLE}> ask8"));
    until("the explanation", || explanations() == 1);
    gateway.crash();
    discord.write(OWNER, CHANNEL, &format!("<@&{ROLE}> ask9"));
    discord.write(OWNER, CHANNEL, &mention("ask1"));
    let _gateway = world.gateway();
    settle(&world, &discord, CHANNEL, "got1");
    assert_eq!((explanations(), world.provider.last().asked()), (2, vec![1]));
}

#[test]
fn images_buttons_and_galleries_reach_the_model_as_text() {
    let (world, discord, _gateway) = start();
    let link = json!({ "type": 2, "label": "Logs", "url": "https://a.test/logs" });
    let picture = json!({ "media": { "url": "https://a.test/load.png" }, "description": "Load by hour" });
    let cases = [
        (
            json!({ "embeds": [{ "image": { "url": "https://a.test/1.png" } }] }),
            "[Image: https://a.test/1.png]",
        ),
        (
            json!({ "embeds": [{ "thumbnail": { "url": "https://a.test/2.png" } }] }),
            "[Image: https://a.test/2.png]",
        ),
        (json!({ "components": [{ "type": 9, "accessory": link }] }), "[Button: Logs https://a.test/logs]"),
        (
            json!({ "components": [{ "type": 1, "components": [{ "type": 2, "label": "Go" }] }] }),
            "[Button: Go]",
        ),
        (json!({ "components": [{ "type": 12, "items": [picture] }] }), "load.png]\n> Load by hour"),
    ];
    let shown = cases.map(|(fields, expected)| {
        discord.forward(OWNER, discord.dm(OWNER), discord.write_fields(OTHER_BOT, CHANNEL, fields));
        expected
    });
    discord.write(OWNER, discord.dm(OWNER), "ask1");
    discord.wait_for(discord.dm(OWNER), "got1");
    shown.iter().for_each(|expected| assert_has(&world.provider.last().text(), expected));
}

//! Updates as Telegram sends them, and the inputs that they become.

use serde_json::json;

use super::*;

fn update(chat: i64, fields: Value) -> Value {
    let mut message = json!({
        "message_id": 1,
        "date": 100,
        "chat": {"id": chat, "type": if chat > 0 { "private" } else { "supergroup" }},
        "from": {"id": 5, "is_bot": false, "first_name": "Sender"},
    });
    message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    json!({"update_id": 1, "message": message})
}

fn read_all(updates: &[Value]) -> Vec<Input> {
    inputs(updates, &bot(), &mut Chains::default())
}

fn bot() -> Identity {
    Identity { id: 99, username: "Baton_bot".to_owned(), in_privacy_mode: false }
}

fn forward(chat: i64, id: i64, date: i64) -> Value {
    let source = json!({"type": "hidden_user", "sender_user_name": "Other"});
    update(chat, json!({"message_id": id, "date": date, "text": "news", "forward_origin": source}))
}

fn read(chat: i64, fields: Value) -> Option<Input> {
    read_all(&[update(chat, fields)]).pop()
}

#[test]
fn a_group_message_is_for_the_bot_only_if_it_says_so() {
    for (text, for_the_bot) in [
        ("@baton_bot, hello", Some("hello")),
        ("thanks @BATON_BOT!", Some("thanks!")),
        ("😀 @other and @baton_bot look", Some("😀 @other and look")),
        ("@baton_bot /status", Some("/status")),
        ("@baton_bot", Some(Input::BARE_MENTION)),
        ("/new@baton_bot a\nb", Some("/new a\nb")),
        ("/status", Some("/status")),
        ("/status@other_bot", None),
        ("/weather", None),
        ("@baton_bot2 hello", None),
        ("mail me@baton_bot", None),
        ("hello", None),
    ] {
        let input = read(-7, json!({"text": text})).filter(|input| !input.overheard);
        assert_eq!(input.map(|input| input.text).as_deref(), for_the_bot, "{text}");
    }
}

#[test]
fn a_topic_made_by_the_bot_does_not_make_every_message_a_reply() {
    let created = json!({"from": {"id": 99, "first_name": "Baton"}, "forum_topic_created": {"name": "t"}});
    let fields =
        json!({"text": "hi", "message_thread_id": 4, "is_topic_message": true, "reply_to_message": created});
    let input = read(-7, fields).unwrap();
    assert_eq!((input.overheard, input.origin.chat.topic, input.quote), (true, Some("4".into()), None));
    assert_eq!(read(-7, json!({"text": "hi", "message_thread_id": 4})).unwrap().origin.chat.topic, None);
}

#[test]
fn placeholders_bots_and_service_messages_are_not_input() {
    assert_eq!(read(-7, json!({"text": "/status", "sender_chat": {"id": -7}})), None);
    assert_eq!(
        read(-7, json!({"text": "/status", "from": {"id": 6, "is_bot": true, "first_name": "B"}})),
        None
    );
    assert_eq!(read(5, json!({"pinned_message": {"text": "x"}})), None);
    assert_eq!(read_all(&[json!({"update_id": 1, "new_kind": {}}), json!(3)]), []);
}

#[test]
fn code_and_links_are_restored_except_in_commands() {
    let entities = json!([
        {"type": "date_time", "offset": 0, "length": 2},
        {"type": "code", "offset": 3, "length": 2},
        {"type": "text_link", "offset": 6, "length": 4, "url": "https://example.com"},
        {"type": "pre", "offset": 9, "length": 900},
    ]);
    let input = read(5, json!({"text": "😀 ls here", "entities": entities})).unwrap();
    assert_eq!(input.text, "😀 `ls` [here](https://example.com)");
    let pasted_name =
        json!({"text": "/resume pay", "entities": [{"type": "code", "offset": 8, "length": 3}]});
    assert_eq!(read(5, pasted_name).unwrap().text, "/resume pay");
}

#[test]
fn a_forwarded_command_is_only_context() {
    let source = json!({"type": "hidden_user", "sender_user_name": "Other"});
    let input = read(5, json!({"text": "/reset", "forward_origin": source})).unwrap();
    assert_eq!((&*input.text, input.quote.as_deref()), ("", Some("Forwarded from Other: /reset")));
}

#[test]
fn a_reply_brings_the_words_and_the_file_that_it_asks_about() {
    let photo = json!([{"file_id": "large", "width": 900}, {"file_id": "small", "width": 90}]);
    let replied = json!({"from": {"id": 6, "first_name": "Other"}, "caption": "one two", "photo": photo});
    let input =
        read(-7, json!({"text": "@baton_bot why?", "reply_to_message": replied, "quote": {"text": "two"}}))
            .unwrap();
    assert_eq!((input.quote.as_deref(), &*input.attachments[0].source), (Some("Other: two"), "large"));
}

#[test]
fn an_album_is_addressed_by_any_of_its_captions() {
    let item = |id, album, caption| {
        update(
            -7,
            json!({"message_id": id, "media_group_id": album, "caption": caption, "document": {"file_id": "f"}}),
        )
    };
    let inputs = read_all(&[item(1, "a", ""), item(2, "a", "@baton_bot compare"), item(3, "b", "")]);
    assert_eq!(inputs.iter().map(|input| input.overheard).collect::<Vec<_>>(), [false, false, true]);
    assert_eq!(
        inputs.iter().map(|input| input.more_within.is_some()).collect::<Vec<_>>(),
        [true, false, true]
    );
}

#[test]
fn a_gif_is_not_taken_for_its_document() {
    let input = read(5, json!({"animation": {"file_id": "f"}, "document": {"file_id": "f"}})).unwrap();
    assert_eq!(
        (input.attachments[0].kind, &*input.attachments[0].name),
        (AttachmentKind::Unsupported, "GIF")
    );
}

#[test]
fn a_forward_continues_its_comment_from_an_earlier_poll() {
    let mut chains = Chains::default();
    let mut poll = |update| inputs(&[update], &bot(), &mut chains).remove(0);
    assert_eq!(poll(update(5, json!({"text": "true?"}))).more_within, None);
    let links = [forward(5, 2, 101), forward(5, 3, 101), forward(5, 4, 200)].map(|next| poll(next).continues);
    assert_eq!(links, [Some("1".into()), Some("2".into()), None]);
}

#[test]
fn a_mention_brings_back_the_pieces_that_were_overheard_a_poll_before() {
    for (text, expected) in
        [("@baton_bot true?", vec!["2", "3", "4"]), ("/status", vec!["4"]), ("lunch?", vec![])]
    {
        let mut chains = Chains::default();
        let early = inputs(&[forward(-7, 2, 100), forward(-7, 3, 100)], &bot(), &mut chains);
        assert!(early.iter().all(|input| input.overheard));
        let late = inputs(&[update(-7, json!({"message_id": 4, "text": text}))], &bot(), &mut chains);
        let addressed: Vec<_> = late.iter().filter(|input| !input.overheard).map(|input| &input.id).collect();
        assert_eq!(addressed, expected, "{text}");
    }
}

#[test]
fn a_change_to_a_message_that_is_too_old_to_edit_is_no_input() {
    let edited = |at| json!({"edited_message": update(5, json!({"text": "hi", "edit_date": at}))["message"]});
    assert_eq!([200, 400_000].map(|at| read_all(&[edited(at)]).len()), [1, 0]);
}

#[test]
fn in_a_backlog_only_what_was_sent_at_once_waits_for_more() {
    let later = update(5, json!({"message_id": 3, "date": 4000, "text": "something else"}));
    let inputs = read_all(&[update(5, json!({"text": "true?"})), forward(5, 2, 100), later]);
    assert_eq!(
        inputs.iter().map(|input| input.more_within.is_some()).collect::<Vec<_>>(),
        [true, false, false]
    );
}

#[test]
fn a_formatted_paste_keeps_its_structure_and_its_values() {
    let paragraph = |text: &str| json!([{"type": "paragraph", "text": text}]);
    let blocks = json!([
        {"type": "heading", "size": 2, "text": "Stock"},
        {"type": "paragraph", "text": [
            "10", {"type": "superscript", "text": "3"}, " of ", {"type": "bold", "text": {"type": "code", "text": "a_b"}},
            " ", {"type": "url", "text": "here", "url": "https://example.com"},
            {"type": "custom_emoji", "alternative_text": "🔥"}, {"type": "anchor", "name": "top"},
        ]},
        {"type": "list", "items": [
            {"label": "1.", "blocks": [{"type": "paragraph", "text": "one"}, {"type": "list", "items": [
                {"label": "•", "has_checkbox": true, "is_checked": true, "blocks": paragraph("inner")},
            ]}]},
        ]},
        {"type": "table", "caption": "Prices", "cells": [
            [{"text": "Fruit", "is_header": true}, {"text": "Kg", "colspan": 2}],
            [{"text": "a|b", "rowspan": 2}, {"text": "1"}, {}],
            [{"text": "3"}, {"text": "4"}],
        ]},
        {"type": "details", "summary": "More", "blocks": [{"type": "blockquote", "blocks": paragraph("x\ny")}]},
        {"type": "pre", "language": "sh", "text": "ls"},
        {"type": "collage", "blocks": [{"type": "photo", "photo": [{"file_id": "p"}], "caption": {"text": "Shelf"}}]},
        {"type": "invented_later", "text": "kept"},
    ]);
    let input = read(5, json!({"rich_message": {"blocks": blocks}})).unwrap();
    let expected = [
        "## Stock",
        "10^(3) of `a_b` [here](https://example.com)🔥",
        "1. one\n   - [x] inner",
        "| Fruit | Kg | Kg |\n|---|---|---|\n| a\\|b | 1 |  |\n| a\\|b | 3 | 4 |",
        "Prices",
        "More",
        "> x\n> y",
        "```sh\nls\n```",
        "Shelf",
        "kept",
    ];
    assert_eq!((input.text, &*input.attachments[0].source), (expected.join("\n\n"), "p"));
}

#[test]
fn a_live_location_is_passed_on_once() {
    let sent = update(5, json!({"location": {"latitude": 47.5, "longitude": -8.25, "live_period": 900}}));
    let inputs = read_all(&[json!({"edited_message": sent["message"]}), sent]);
    assert!(matches!(&inputs[..], [input] if input.text.contains("latitude 47.5, longitude -8.25")));
}

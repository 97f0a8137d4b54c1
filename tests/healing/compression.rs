//! Keeping a conversation within its window.

use serde_json::json;

use super::{add_picture, add_summariser, faults, healed, talk_at_length};
use crate::support::markers;
use crate::support::provider::{Provider, Reply, echo};
use crate::support::world::World;

/// Refuses requests of more than `tokens`, at four bytes each.
fn limit(provider: &Provider, tokens: usize, refusal: &'static str) {
    provider.answer(
        move |request| if request.size > tokens * 4 { Reply::error(400, refusal) } else { echo(request) },
    );
}

#[test]
fn the_model_list_gives_the_window_before_any_overflow() {
    let world = World::new();
    let _summariser = add_summariser(&world);
    world.provider.models([json!({"id": "worker", "context_length": 5000})]);
    talk_at_length(&world, 1..=20);
    assert!(world.provider.requests().iter().all(|request| request.size < 5000 * 4));
    assert_eq!((world.provider.count(), world.provider.listings()), (20, 1));
    assert!(world.provider.last().text().contains("THE GIST"));
    let transcript = world.run(&["sessions", "export", "pay"]).ok();
    assert_eq!(markers(&transcript, "ask"), (1..=20).collect::<Vec<_>>());
}

#[test]
fn an_error_without_a_window_compresses_and_keeps_the_known_one() {
    for refusal in [
        "invalid params, context window exceeds limit (2013)",
        "prompt too long; exceeded max context length by 612 tokens",
    ] {
        let world = World::new();
        world.provider.models([json!({"id": "worker", "context_length": 200_000})]);
        let _summariser = add_summariser(&world);
        talk_at_length(&world, 1..=6);
        world.provider.script([Reply::error(400, refusal)]);
        assert_eq!(healed(&world, 7), ["context_overflow compress"]);
        assert!(world.provider.last().text().contains("THE GIST"));
        assert!(world.say("/status").contains("of 200,000 tokens"), "{refusal}");
    }
}

#[test]
fn old_tool_output_shrinks_before_anything_is_summarised() {
    let world = World::new();
    let summariser = add_summariser(&world);
    world.provider.script([Reply::call("shell", json!({"command": "seq 3000"}))]);
    world.say("ask1");
    limit(&world.provider, 3000, "The prompt is too long");
    assert_eq!(healed(&world, 2), ["context_overflow compress"]);
    assert_eq!((world.provider.last().asked(), summariser.count()), (vec![1, 2], 0));
}

#[test]
fn a_summary_in_the_middle_of_a_turn_keeps_its_request_and_repeats_no_call() {
    let world = World::new();
    let _summariser = add_summariser(&world);
    world.configure("providers.main.context_window = 4000");
    let step = |number| {
        Reply::say("thinking aloud ".repeat(100))
            .and_call("shell", json!({"command": format!("echo {number} >> steps")}))
    };
    world.provider.script((1..=8).map(step).chain([Reply::say("finished")]));
    assert_eq!(world.say("ask1 in these very words"), "finished");
    let last = world.provider.last().text();
    assert!(last.contains("THE GIST") && last.contains("ask1 in these very words"), "{last}");
    assert_eq!(std::fs::read_to_string(world.workspace.join("steps")).unwrap(), "1\n2\n3\n4\n5\n6\n7\n8\n");
}

#[test]
fn a_tool_result_larger_than_the_window_is_cut_before_it_is_sent() {
    let world = World::new();
    world.configure("providers.main.context_window = 4000");
    world.provider.script([Reply::call("shell", json!({"command": "seq 5000"}))]);
    assert!(healed(&world, 1).is_empty());
    assert!(world.provider.last().size < 4000 * 4);
}

#[test]
fn a_window_too_small_for_the_tools_still_chats() {
    let world = World::new();
    limit(&world.provider, 600, "This model's maximum context length is 2048 tokens. You sent 2100 tokens.");
    let run = world.start("ask1").finish();
    assert!(run.stderr.contains("too small for tools"), "{run:#?}");
    assert_eq!(run.ok(), "got1");
}

#[test]
fn no_single_message_or_image_wedges_a_session() {
    let world = World::new();
    let _summariser = add_summariser(&world);
    limit(&world.provider, 4000, "This model's maximum context length is 4000 tokens. You sent 9000 tokens.");
    world.say("ask1");
    let advice = world.start(&"filler words ".repeat(4000)).finish().failed(1);
    assert!(advice.contains("/compress") && advice.contains("/new"), "{advice}");
    assert!(healed(&world, 2).is_empty());
    assert_eq!(world.provider.last().asked(), [1, 2]);

    add_picture(&world);
    world.provider.answer(|request| match request.images().is_empty() {
        true => echo(request),
        false => Reply::error(400, "Could not process image"),
    });
    assert_eq!(faults(&world.events("ask3 @dot.png")).len(), 1);
    assert!(healed(&world, 4).is_empty());
}

#[test]
fn compress_takes_a_number_of_exchanges_or_a_focus() {
    let world = World::new();
    let summariser = add_summariser(&world);
    talk_at_length(&world, 1..=5);
    world.say("/compress here 3");
    assert_eq!(summariser.last().asked(), [1, 2]);
    assert_eq!(world.history(), [3, 4, 5]);
    world.say("/compress focus the refund bug");
    let asked = summariser.last().text();
    assert!(asked.contains("the refund bug") && asked.contains("THE GIST"), "{asked}");
    assert!(world.start("/compress here many").finish().failed(2).contains("/compress"));
}

#[test]
fn a_history_larger_than_the_summarisers_window_is_read_in_pieces() {
    let world = World::new();
    let summariser = world.add_task("compress");
    summariser.answer(|request| match request.size > 4000 {
        true => {
            Reply::error(400, "This model's maximum context length is 1000 tokens. You sent 2500 tokens.")
        }
        false => Reply::say("THE GIST"),
    });
    talk_at_length(&world, 1..=8);
    world.say("/compress here 1");
    let read = summariser.requests().into_iter().filter(|request| request.size <= 4000);
    assert_eq!(read.flat_map(|request| request.asked()).collect::<Vec<_>>(), [1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn a_failed_summary_changes_nothing() {
    let world = World::new();
    talk_at_length(&world, 1..=3);
    for failure in [Reply::error(400, "Malformed request"), Reply::say(" "), Reply::say("half a summ").cut()]
    {
        world.provider.answer(move |_| failure.clone());
        assert!(world.start("/compress").finish().failed(1).contains("Nothing was changed"));
    }
    world.provider.answer(echo);
    assert_eq!(world.history(), [1, 2, 3]);
}

#[test]
fn tools_are_not_blamed_for_an_overflow_of_a_large_window() {
    let world = World::new();
    world.configure("providers.main.context_window = 200000");
    let spare = super::add_spare(&world);
    world.provider.answer(|_| Reply::error(400, "The prompt is too long"));
    world.say("ask1");
    assert!(world.provider.count() == 1 && !spare.last().tools.is_empty());
}

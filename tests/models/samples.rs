//! Replies that are cut short, empty, or hold a call as text.

use std::time::Duration;

use serde_json::json;

use super::in_each_format;
use crate::support::calls::{assert_has, assert_lacks, shell};
use crate::support::provider::{Reply, echo};
use crate::support::world::World;

fn write(content: &str) -> Reply {
    Reply::call("write_file", json!({"path": "essay.txt", "content": content}))
}

#[test]
fn no_call_of_a_cut_reply_runs_and_the_model_is_told_why() {
    for world in in_each_format() {
        world.configure("model.max_tokens = 2000");
        // Some servers close the JSON of a cut call, so it looks whole.
        let cut = shell("touch early").and_call("write_file", json!({"path": "essay.txt", "content": "Ha"}));
        world.provider.script([cut.at_limit()]);
        assert_eq!(world.say("ask1"), "got1");
        assert_eq!((world.text_of("early"), world.text_of("essay.txt")), (None, None));
        let again = world.provider.last();
        assert_has(&again.last_text(), "output limit");
        assert_eq!(again.cap(), Some(2000));

        world.say("ask2");
        assert_lacks(&world.provider.last().text(), "output limit");
    }
}

#[test]
fn batons_own_cap_is_raised_for_a_call_or_for_thinking_and_stays_raised() {
    for cut in [write("Half"), Reply::say("").thinking("On the other hand")] {
        let world = World::new();
        world.configure("providers.main.api = 'anthropic'");
        world.provider.script([cut.at_limit(), write("Whole")]);
        world.say("ask1");
        world.say("ask2");
        assert_eq!(world.text_of("essay.txt").unwrap(), "Whole");
        let caps: Vec<_> = world.provider.requests().iter().map(|request| request.cap().unwrap()).collect();
        assert!(caps[1..].iter().all(|cap| *cap > caps[0]), "{caps:?}");
    }
}

#[test]
fn a_model_that_always_fills_the_users_cap_fails_soon_and_names_the_setting() {
    let world = World::new();
    world.configure("model.max_tokens = 100");
    world.provider.answer(|_| write("Half").at_limit());
    assert_has(&world.start("ask1").finish().failed(1), "model.max_tokens");
    assert_eq!((world.provider.count(), world.text_of("essay.txt")), (3, None));
}

#[test]
fn a_cut_answer_is_delivered_with_a_warning() {
    for world in in_each_format() {
        world.provider.script([Reply::say("The first half").at_limit()]);
        let run = world.start("ask1").finish();
        assert_has(&run.stderr, "output limit");
        assert_eq!(run.ok(), "The first half");
    }
}

#[test]
fn a_cut_summary_never_replaces_the_history() {
    let world = World::new();
    let summariser = world.add_task("compress");
    summariser.answer(|_| Reply::say("They first spoke of").at_limit());
    for number in 1..=4 {
        world.say(&format!("ask{number} {}", "filler ".repeat(200)));
    }
    world.provider.answer(|request| {
        if request.tools.is_empty() { Reply::say("They began").at_limit() } else { echo(request) }
    });
    assert_has(&world.start("/compress here 1").finish().failed(1), "output limit");
    assert_eq!(world.history(), [1, 2, 3, 4]);

    summariser.script([Reply::say("They first spoke of").at_limit(), Reply::say("THE GIST")]);
    world.say("/compress here 1");
    world.say("ask5");
    assert_has(&world.provider.last().text(), "THE GIST");
    assert_lacks(&world.provider.last().text(), "They first spoke of");
}

#[test]
fn a_summary_is_asked_to_fit_the_users_output_limit() {
    let world = World::new();
    world.configure("model.max_tokens = 300");
    world.add_task("compress").answer(|request| {
        let text = request.text();
        let words: u64 = text.split_once("at most ").unwrap().1.split(' ').next().unwrap().parse().unwrap();
        let summary = Reply::say("THE GIST");
        if Some(words * 2) > request.cap() { summary.at_limit() } else { summary }
    });
    for number in 1..=4 {
        world.say(&format!("ask{number} {}", "filler ".repeat(200)));
    }
    world.say("/compress here 1");
    assert_eq!(world.history(), [4]);
}

#[test]
fn a_call_written_as_text_is_asked_for_again_and_never_guessed_at() {
    let world = World::new();
    let markup = r#"<tool_call>{"name": "shell", "arguments": {"command": "touch guessed"}}</tool_call>"#;
    world.provider.script([Reply::say(format!("On it.\n{markup}")), shell("touch real")]);
    assert_eq!(world.say("ask1"), "got1");
    assert_eq!((world.text_of("guessed"), world.text_of("real")), (None, Some(String::new())));

    let lesson = format!("Qwen writes this:\n```\n{markup}\n```");
    world.provider.script([Reply::say(&lesson)]);
    assert_eq!(world.say("How does Qwen call a tool?"), lesson);

    world.provider.answer(move |_| Reply::say(markup));
    let run = world.start("ask2").finish();
    assert_lacks(&run.stdout, "tool_call");
    assert_has(&run.failed(1), "tool-call parser");
}

#[test]
fn having_nothing_to_add_after_a_tool_is_no_fault_and_leaves_a_sound_history() {
    for world in in_each_format() {
        world.provider.script([write("Done"), Reply::say(""), Reply::say("")]);
        let events = world.events("ask1");
        assert!(
            events.iter().all(|event| event["type"] != "fault" && event["type"] != "error"),
            "{events:#?}"
        );
        assert_eq!(world.provider.count(), 3);
        assert_has(&world.say("ask2"), "got2");
    }
}

#[test]
fn chunks_that_carry_nothing_are_a_stall_and_slow_words_are_not() {
    let world = World::new();
    world.configure("recovery.stall_timeout = '2s'");
    let pace = Duration::from_millis(100);
    world
        .provider
        .script([Reply::say("never").padded(1000).paced(pace), Reply::say("word ".repeat(150)).paced(pace)]);
    let events = world.events("ask1");
    let faults: Vec<_> =
        events.iter().filter(|event| event["type"] == "fault").map(|it| &it["reason"]).collect();
    assert_eq!(faults, ["timeout"]);
    assert_eq!(events.last().unwrap()["text"].as_str().unwrap().matches("word").count(), 150);
}

#[test]
fn a_model_that_errs_in_ever_new_ways_is_asked_four_times_in_all() {
    let world = World::new();
    world.configure("providers.main.api = 'anthropic'");
    let flawed =
        [write("Half").at_limit(), Reply::say("<function=shell>"), Reply::say("").thinking("Hmm").at_limit()];
    world.provider.script(flawed.iter().cycle().take(4).cloned());
    world.start("ask1").finish().failed(1);
    assert_eq!(world.provider.count(), 4);
}

//! Requests stay small, and begin as the one before did.

use serde_json::json;

use super::with_telegram;
use crate::support::calls::{assert_has, assert_lacks, shell};
use crate::support::markers;
use crate::support::provider::Reply;
use crate::support::world::{OWNER, World};

#[test]
fn the_prefix_survives_a_note_a_new_day_and_a_new_folder() {
    for api in ["openai", "responses", "anthropic"] {
        let world = World::new();
        world.configure(&format!("providers.main.api = '{api}'"));
        world.put("lib/AGENTS.md", "INDENT WITH TABS");
        // These zones are 26 hours apart, so they never share a date.
        world.set_env("TZ", "Etc/GMT+12");
        world.say("ask1");
        world.call("notes", json!({"add": "KEEPS BEES"}));
        world.say("ask2");
        assert_has(&world.provider.last().last_text(), "KEEPS BEES");
        world.set_env("TZ", "Etc/GMT-14");
        world.say("ask3");
        assert_has(&world.provider.last().stamps().pop().unwrap(), "+14:00");
        world.say("/cd lib");
        world.say("ask4");
        assert_has(&world.provider.last().text(), "INDENT WITH TABS");

        for pair in world.provider.requests().windows(2) {
            assert!(
                pair[1].parts().starts_with(&pair[0].parts()),
                "{api}: {:#?}",
                [pair[0].parts(), pair[1].parts()]
            );
        }
    }
}

#[test]
fn a_forgotten_note_leaves_the_prompt_whatever_that_costs() {
    let world = World::new();
    world.provider.script([Reply::call("notes", json!({"add": "KEEPS BEES"}))]);
    world.run(&["-s", "other", "-p", "Remember my hobby"]).ok();
    world.say("ask1");
    assert_has(&world.provider.last().text(), "KEEPS BEES");
    world.say("/memory forget 1");
    world.say("ask2");
    assert_lacks(&world.provider.last().text(), "KEEPS BEES");
}

#[test]
fn claude_gets_cache_marks_through_openrouter_and_other_models_get_none() {
    for (model, expected) in [("anthropic/claude-sonnet-5.5", vec![0, 1, 3]), ("openai/gpt-6.1-sol", vec![])]
    {
        let world = World::new();
        world.use_preset("openrouter", model);
        world.provider.script([shell("true")]);
        world.say("ask1");
        let body = world.provider.last().body;
        let marked = (0..4).filter(|place| body["messages"][place].to_string().contains("cache_control"));
        assert_eq!(marked.collect::<Vec<_>>(), expected);
    }
}

#[test]
fn old_images_leave_without_a_model_call_and_seldom_break_the_prefix() {
    let world = World::new();
    for number in 1..=16 {
        image::RgbImage::new(number, 8).save(world.workspace.join("photo.png")).unwrap();
        world.say(&format!("ask{number} @photo.png"));
        let images = world.provider.last().images();
        assert!(images.len() <= 8, "{}", images.len());
        assert_eq!(image::load_from_memory(images.last().unwrap()).unwrap().width(), number);
    }
    let requests = world.provider.requests();
    let breaks = requests.windows(2).filter(|pair| !pair[1].parts().starts_with(&pair[0].parts())).count();
    assert_eq!((requests.len(), requests[15].asked().len(), breaks), (16, 16, 2));
}

#[test]
fn old_job_reports_leave_without_a_model_call() {
    let world = World::new();
    let (telegram, _gateway) = with_telegram(&world);
    super::ask(&telegram, OWNER, OWNER, 1);
    world.put("../report.txt", "all is well ".repeat(300));
    let script = "echo report$(cat ~/number); cat ~/report.txt";
    world
        .run(&["cron", "add", "watch", "--schedule", "@yearly", "--script", script, "--deliver", "telegram"])
        .ok();
    for number in 1..=20 {
        world.put("../number", number.to_string());
        world.run(&["cron", "run", "watch"]).ok();
        telegram.wait_for(OWNER, &format!("report{number}"));
    }
    super::ask(&telegram, OWNER, OWNER, 2);
    let request = world.provider.last();
    let reports = markers(&request.text(), "report");
    assert!(reports.ends_with(&[19, 20]) && reports.len() < 12, "{reports:?}");
    assert_eq!((world.provider.count(), request.asked()), (2, vec![1, 2]));
}

#[test]
fn a_session_is_compressed_by_200_000_tokens_unless_the_user_sets_more() {
    for (setting, compresses) in [("", true), ("model.compress_at = 500000", false)] {
        let world = World::new();
        world.configure(setting);
        world.provider.models([json!({"id": "worker", "context_length": 1_000_000})]);
        let summariser = world.add_task("compress");
        summariser.answer(|_| Reply::say("THE GIST"));
        for number in 1..=10 {
            world.say(&format!("ask{number} {}", "some words ".repeat(8000)));
        }
        let largest = world.provider.requests().iter().map(|request| request.size / 4).max().unwrap();
        assert_eq!((largest < 200_000, summariser.count() > 0), (compresses, compresses), "{largest}");
    }
}

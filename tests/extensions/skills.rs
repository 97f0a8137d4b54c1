//! Folders with a `SKILL.md`.

use serde_json::json;

use crate::support::calls::{assert_has, assert_lacks};
use crate::support::provider::{Reply, echo};
use crate::support::world::World;

fn skill(name: &str, description: &str) -> String {
    format!("\u{feff}---\r\nname: {name}\r\ndescription: {description}\r\n---\r\nSTEPS for {description}\r\n")
}

#[test]
fn skills_are_listed_by_name_and_description_and_read_on_demand() {
    let world = World::new();
    world.say("hello");
    assert_has(&world.provider.last().text(), "skill tool:\n- browser: ");
    world.configure("tools.skills = ['~/more']");
    world.put("../state/skills/office/pdf/SKILL.md", skill("pdf", "forms"));
    world.put("../state/skills/deploy/SKILL.md", skill("deploy", "any project"));
    world.put(".agents/skills/deploy/SKILL.md", skill("deploy", "this project"));
    world.put("../more/tea/SKILL.md", skill("tea", "Use when: thirsty"));
    world.put("../more/broken/SKILL.md", [0, 1, 2, 0, 0, 255]);
    world.say("hello");
    let prompt = world.provider.last().text();
    assert_has(&prompt, "- deploy: this project\n- pdf: forms\n- tea: Use when: thirsty\n");
    assert_lacks(&prompt, "STEPS");
    assert_eq!(world.call("skill", json!({"name": "deploy"})), "STEPS for this project");
    assert_has(&world.call("skill", json!({"name": "deplyo"})), "Did you mean deploy?");
}

#[test]
fn a_skills_scripts_run_in_the_sandbox_and_its_paths_lead_nowhere_else() {
    let world = World::new();
    world.set_env("TMPDIR", world.put("../temp/keep", "").parent().unwrap().display());
    let main = world.put("../state/skills/pdf/SKILL.md", skill("pdf", "forms"));
    world.put("../state/skills/pdf/scripts/fill.sh", "echo filled");
    std::os::unix::fs::symlink(world.config_path(), main.with_file_name("settings")).unwrap();
    let read = |file: &str| world.call("skill", json!({"name": "pdf", "file": file}));
    assert_eq!(read("scripts/fill.sh"), "echo filled");
    assert_has(&read("../../bot.toml"), "relative to the skill's folder");
    assert_has(&read("settings"), "off limits");

    let told = read("");
    let folder = told.strip_prefix("Its files, in ").unwrap().split_once(": ").unwrap().0;
    assert_eq!(
        world.shell(&format!("cd '{folder}'; ls; sh scripts/fill.sh")),
        "scripts\nfilled\n[exit status 0]"
    );
}

#[test]
fn a_skill_that_cannot_be_read_is_named_once() {
    let world = World::new();
    world.put("../state/skills/noise/SKILL.md", [0, 1, 2, 0, 0, 255]);
    world.put(".agents/skills/open/SKILL.md", "---\nname: open\ndescription: Never ends\nSteps");
    let told = world.start("hello").finish().stderr;
    ["noise/SKILL.md", "open/SKILL.md"].into_iter().for_each(|file| assert_has(&told, file));
    assert_lacks(&world.start("hello").finish().stderr, "SKILL.md");
    assert_has(&world.call("skill", json!({})), "front matter has no end");
}

#[test]
fn the_skills_of_another_agent_can_be_used_and_the_rest_of_its_home_cannot() {
    let world = World::new();
    world.configure("tools.skills = ['~/.hermes/skills']");
    let main = world.put("../.hermes/skills/home/tea/SKILL.md", skill("tea", "thirst"));
    std::os::unix::fs::symlink(world.put("../.hermes/.env", "PRIVATE"), main.with_file_name("keys")).unwrap();
    assert_has(&world.call("skill", json!({"name": "tea"})), "STEPS for thirst");
    assert_has(&world.call("skill", json!({"name": "tea", "file": "keys"})), "off limits");
}

/// Each has a description of 400 characters that ends in `ENDn.`
fn add_skills(world: &World, count: u32) {
    for number in 0..count {
        let text =
            skill(&format!("skill-{number:03}"), &format!("{}END{number}.", "Use when asked. ".repeat(25)));
        world.put(&format!("../state/skills/{number}/SKILL.md"), text);
    }
}

#[test]
fn fifty_skills_keep_their_descriptions_until_the_window_is_small() {
    let world = World::new();
    add_skills(&world, 50);
    world.configure("providers.main.context_window = 128000");
    assert_lacks(&world.start("ask1").finish().stderr, "skills");
    assert_eq!(world.provider.last().text().matches("END").count(), 50);

    world.configure("providers.main.context_window = 8000");
    assert_has(&world.start("ask2").finish().stderr, "51 skills");
    let request = world.provider.last();
    assert_has(&request.text(), "- skill-049\n");
    assert!(request.text().len() < 4000 && request.tools.contains(&"skill".into()), "{}", request.text());
    assert_lacks(&world.start("ask3").finish().stderr, "skills");
    assert_has(&world.call("skill", json!({"name": "skill-049"})), "END49");
}

#[test]
fn skills_that_do_not_fit_even_by_name_are_counted() {
    let world = World::new();
    add_skills(&world, 300);
    world.configure("providers.main.context_window = 8000");
    assert_has(&world.start("ask1").finish().stderr, "only the names of");
    assert_has(&world.provider.last().text(), " more. ");
    world.configure("providers.main.context_window = 128000");
    assert_eq!(world.call("skill", json!({})).matches(": Use when").count(), 300);
}

#[test]
fn the_list_shrinks_when_a_refusal_shows_that_the_window_is_small() {
    for refusal in ["This model's maximum context length is 4000 tokens.", "The prompt is too long"] {
        let world = World::new();
        add_skills(&world, 50);
        world.provider.answer(move |request| match request.size > 14_000 {
            true => Reply::error(400, refusal),
            false => echo(request),
        });
        let run = world.start("ask1").finish();
        assert_has(&run.stderr, "51 skills");
        assert_eq!(run.ok(), "got1");
        assert!(!world.provider.last().tools.is_empty(), "{refusal}");
    }
}

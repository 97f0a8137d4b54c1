//! Folders with a `SKILL.md`.

use serde_json::json;

use crate::support::calls::{assert_has, assert_lacks};
use crate::support::world::World;

fn skill(name: &str, description: &str) -> String {
    format!("\u{feff}---\r\nname: {name}\r\ndescription: {description}\r\n---\r\nSTEPS for {description}\r\n")
}

#[test]
fn skills_are_listed_by_name_and_description_and_read_on_demand() {
    let world = World::new();
    world.say("hello");
    assert_lacks(&world.provider.last().text(), "Skills");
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
fn many_skills_take_little_of_the_prompt_and_can_all_be_listed() {
    let world = World::new();
    for number in 0..300 {
        let text = skill(&format!("skill-{number:03}"), "a description of a usual length");
        world.put(&format!("../state/skills/{number}/SKILL.md"), text);
    }
    assert_has(&world.call("skill", json!({})), "- skill-299: a description");
    assert!(world.provider.last().turns[0].text.len() < 3000);
}

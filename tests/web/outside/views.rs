//! Rolling back, managing jobs and reading the bill.

use serde_json::json;

use crate::support::calls::{assert_has, shell};
use crate::support::provider::{Reply, echo};
use crate::support::world::World;

#[test]
#[ignore = "needs Chromium"]
fn a_checkpoint_shows_each_file_and_rolls_back() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    world.put("list.txt", "one\n-- two\nthree\n");
    world
        .provider
        .script([shell("sed -i 's/-- two/++ 2/' list.txt; echo new > added.txt"), Reply::say("Done")]);
    let page = world.conversation(&api);
    page.click("Changes");
    page.click_in("main", "1. ask1*");
    page.wait_for("list.txt");
    let rows = "[...document.querySelectorAll('ins, del')].map((it) => `${it.localName} ${it.dataset.line} ${it.textContent}`)";
    assert_eq!(page.eval(rows), json!(["ins 1 new", "del 2 -- two", "ins 2 ++ 2"]));

    page.click("Roll back…");
    page.click("Roll back");
    page.wait_for_element(".conversation .notice");
    assert_eq!(world.text_of("list.txt").unwrap(), "one\n-- two\nthree\n");
    assert_eq!(world.text_of("added.txt"), None);
}

#[test]
#[ignore = "needs Chromium"]
fn a_job_is_added_edited_run_paused_and_removed() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    let job = || api.get("/v1/jobs").json(200)["jobs"][0].clone();
    let page = world.page(&api);
    page.click("Jobs");
    page.click("Add a job");
    for (label, text) in [("Name", "news"), ("Schedule", "whenever"), ("Prompt", "ask1 | --script 'x'")] {
        page.fill(label, text);
    }
    page.click("Save");
    page.wait_for_element("[role=alert]");
    page.reload();
    page.fill("Schedule", "0 8 1 1 *");
    page.click("Save");
    page.wait_for("Next runs");
    assert_eq!(job()["prompt"], "ask1 | --script 'x'");

    page.click("Edit");
    page.fill("Prompt", "ask2");
    page.click("More settings");
    page.fill("Timeout", "10m");
    page.click("Save");
    page.click("Run now");
    page.wait_for("got2");
    assert_eq!((&job()["schedule"], &job()["timeout"]), (&json!("0 8 1 1 *"), &json!("10m")));
    page.click("Pause");
    page.wait_for("Resume");
    assert_eq!(job()["paused"], true);
    page.click("Remove…");
    page.click("Remove");
    page.wait_for("No jobs yet");
}

#[test]
#[ignore = "needs Chromium"]
fn the_chart_measures_a_day_against_its_cap() {
    let world = World::new();
    world.configure("budget.daily_usd = 5");
    world.provider.answer(|request| echo(request).using(json!({ "cost": 1.25 })));
    let (api, _gateway) = (world.add_api(), world.gateway());
    world.say("ask1");
    let page = world.page(&api);
    page.click("Spending");
    page.wait_for("By model");
    for text in ["$1.25", "of $5.00", "main/worker"] {
        assert_has(&page.text(), text);
    }
    let heights =
        "[...document.querySelectorAll('.day, .level')].map((it) => it.style.getPropertyValue('--part'))";
    assert_eq!(page.eval(&format!("{heights}.filter((part) => part !== '0%')")), json!(["25%", "100%"]));
}

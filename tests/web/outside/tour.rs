//! Every view, empty, full and in error, at both widths and in both themes.
//!
//! With `BATON_SCREENSHOTS=folder`, a picture of each is kept there.

use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use crate::support::api::Api;
use crate::support::browser::Browser;
use crate::support::calls::{shell, verdict};
use crate::support::provider::{Gate, Reply};
use crate::support::world::{MEMBER, OWNER, World};
use crate::web::transcript::png;

const BEFORE: &str = "def total(items, rate):\n    net = sum(item.price for item in items)\n    \
                      return round(net * (1 + rate), 2)\n\n\ndef refund(order):\n    return -order.total\n";
const FIXED: &str =
    "The totals were rounded as floats, so some came out **a cent short**. They now use `Decimal`:

```python
def total(items, rate):
    net = sum(Decimal(item.price) for item in items)  # exact
    return (net * (1 + rate)).quantize(Decimal(\"0.01\"), ROUND_HALF_UP)
```

| Order | Was | Is now |
|---|--:|--:|
| 1042 | 20.14 | 20.15 |
| 1077 | 8.02 | 8.03 |";

const SCROLLS_SIDEWAYS: &str =
    "[document.documentElement, ...document.querySelectorAll('.page, .viewport, dialog')]
    .some((element) => element.scrollWidth > element.clientWidth)";

#[track_caller]
fn inspect(page: &Browser, name: &str) {
    for (width, height) in [(360, 740), (1440, 900)] {
        for scheme in ["light", "dark"] {
            page.set_viewport(width, height);
            page.set_colour_scheme(scheme);
            page.eval("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))");
            if let Ok(folder) = std::env::var("BATON_SCREENSHOTS") {
                page.screenshot(format!("{folder}/{name}-{width}-{scheme}.png"));
            }
            let violations = page.accessibility_violations();
            assert!(violations.is_empty(), "{name}, {width}, {scheme}:\n{}", violations.join("\n"));
            assert_eq!(page.eval(SCROLLS_SIDEWAYS), false, "{name} is wider than {width}");
        }
    }
}

#[track_caller]
fn visit(page: &Browser, name: &str, address: &str, text: &str) {
    page.go(address);
    page.wait_until(&format!("document.querySelector('main').innerText.includes({text:?})"));
    inspect(page, name);
}

#[test]
#[ignore = "needs Chromium and axe-core"]
fn views_with_nothing_to_show() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    let page = world.page(&api);
    visit(&page, "sessions-empty", "/", "No sessions yet");
    visit(&page, "new", "/new", "Nothing has been said");
    visit(&page, "jobs-empty", "/jobs", "No jobs yet");
    visit(&page, "spending-empty", "/spending", "Nothing spent");
    world.say("ask1");
    visit(&page, "changes-empty", "/sessions/pay/changes", "No changes yet");
}

#[test]
#[ignore = "needs Chromium and axe-core"]
fn views_that_fail() {
    let world = World::new();
    let (api, gateway) = (world.add_api(), world.gateway());
    let page = world.browser();
    page.open(&format!("{}/#/sign-in/spent", api.url()));
    page.wait_for_element("[role=alert]");
    inspect(&page, "sign-in");
    page.fill("Or paste the link here", &format!(" {}/#/sign-in/{} ", api.url(), api.new_code()));
    page.press("Enter");
    page.wait_for("Sign out");
    visit(&page, "not-found", "/nowhere", "nothing at this address");
    visit(&page, "conversation-error", "/sessions/100%", "You have no session");
    visit(&page, "changes-error", "/sessions/gone/changes", "You have no session");
    page.go("/jobs/gone");
    page.wait_for_element("[role=alert]");
    inspect(&page, "job-error");
    gateway.crash();
    for address in ["/", "/jobs", "/spending", "/health"] {
        page.go(address);
        page.wait_for_element("[role=alert]");
    }
    inspect(&page, "away");
}

/// A session with an edit, a subagent and a turn from Telegram.
fn fix_a_total(world: &World, api: &Api) {
    let telegram = world.add_telegram();
    // Or else the push that follows would be for the repository around the scratch folder.
    assert!(Command::new("git").args(["init", "-q"]).arg(&world.workspace).status().unwrap().success());
    world.put("billing/totals.py", BEFORE);
    let edit = json!({
        "path": "billing/totals.py",
        "old": "sum(item.price for item in items)\n    return round(net * (1 + rate), 2)",
        "new": "sum(Decimal(item.price) for item in items)  # exact\n    \
                return (net * (1 + rate)).quantize(Decimal(\"0.01\"), ROUND_HALF_UP)",
    });
    world.provider.script([
        Reply::call("delegate", json!({ "task": "Find where invoice totals are rounded" })),
        shell("grep -rn 'round(' billing"),
        Reply::say("Only in `billing/totals.py`, on line 3."),
        Reply::call("edit_file", edit),
        shell("echo 'def test_half_cent(): ...' > billing/test_totals.py"),
        Reply::say(FIXED),
        Reply::say("No. A refund negates the stored total, so it is exact too."),
    ]);
    world.run(&["-s", "invoices", "-p", "Some invoices are a cent off. Find out why, and fix it."]).ok();
    world.run(&["-s", "invoices", "-p", "/handoff telegram"]).ok();
    telegram.wait_for(OWNER, "invoices");
    telegram.write(OWNER, "Does that change refunds?");
    telegram.wait_for(OWNER, "negates");
    world.settle();
    world.unset("telegram");
    assert_eq!(api.get("/v1/sessions/invoices/checkpoints").json(200)["checkpoints"][0]["files"], 2);
}

#[test]
#[ignore = "needs Chromium and axe-core"]
fn a_conversation_with_its_approval_and_changes() {
    let world = World::new();
    world.configure("models.'main/worker' = { input_usd = 300, output_usd = 1500, context_window = 200000 }");
    let (api, _gateway) = (world.add_api(), world.gateway());
    for (name, text) in
        [("trip", "Find a train to Lyon on Friday"), ("release notes", "Sum up this week's commits")]
    {
        world.run(&["-s", name, "-p", text]).ok();
    }
    fix_a_total(&world, &api);
    let page = world.page(&api);
    page.click_in("main", "invoices*");
    page.wait_for("negates");
    world.provider.script([shell("git push --force origin fix-rounding")]);
    page.say("Good. Push it.");
    page.wait_for_element("fieldset:enabled");
    inspect(&page, "conversation");
    visit(&page, "sessions", "/", "Waiting for you");
    page.click("Deny");
    page.wait_until_gone("Waiting for you");
    visit(&page, "search", "/?search=decimal", "Found");

    page.go("/sessions/invoices");
    page.click("Done Subagent*");
    page.click("Done edit_file*");
    page.wait_for_element(".diff");
    page.eval("document.querySelector('.viewport').scrollTop = 0");
    inspect(&page, "calls");
    page.click("Session actions");
    inspect(&page, "menu");
    page.click("Change the model…");
    page.wait_for_element("dialog[open]");
    inspect(&page, "model");

    visit(&page, "changes", "/sessions/invoices/changes", "2 files");
    page.click_in("main", "1. *");
    page.wait_for_element(".diff");
    inspect(&page, "checkpoint");
}

#[test]
#[ignore = "needs Chromium and axe-core"]
fn a_goal_that_waits_for_its_provider() {
    let world = World::new();
    let (judge, gate) = (world.add_task("judge"), Gate::new());
    let (api, _gateway) = (world.add_api(), world.gateway());
    let files = json!([{ "name": "banner.png", "content": STANDARD.encode(png()) }]);
    world.provider.script([
        Reply::say("## Colours\n\n1. Teal\n2. Blue\n\n> See [the guide](https://example.org/guide)."),
        Reply::say("Teal."),
        Reply::say("I made the banner wider."),
        Reply::error(429, "Rate limit reached").header("retry-after", 600).after(&gate),
    ]);
    judge.script([verdict(false, "The contrast has not been measured")]);
    api.post("/v1/sessions/pay/messages", json!({ "id": "m1", "text": "Which colours?", "files": files }))
        .json(202);
    world.settle();
    for text in ["Pick one", "/undo"] {
        world.say(text);
    }
    let page = world.page(&api);
    page.go("/sessions/pay");
    page.wait_for_element(".picture img");
    page.say("/goal Make the banner readable\ncheck: true");
    page.wait_for("has not been measured");
    page.choose_files("[type=file]", &[&world.put("notes.txt", "notes")]);
    page.fill("Message", "/re");
    page.wait_for_element("[role=option]");
    inspect(&page, "completion");
    page.eval("document.querySelector('.viewport').scrollTop = 0");
    page.press("Escape");
    inspect(&page, "picture");
    gate.open();
    page.wait_for("Next try in");
    page.click("Go to the end");
    page.click("Goal Make the banner*");
    inspect(&page, "goal");
}

#[test]
#[ignore = "needs Chromium and axe-core"]
fn jobs_spending_and_health() {
    let world = World::new();
    world.configure("budget = { daily_usd = 5, monthly_usd = 60 }");
    world.provider.answer(|_| Reply::say("Two bills are due this week.").using(json!({ "cost": 0.42 })));
    let (telegram, _unused) = (world.add_telegram(), world.add_provider("backup"));
    let (api, _gateway) = (world.add_api(), world.gateway());
    let laptop = world.add_laptop("laptop", &api.url());
    let _lending = laptop.lend();
    telegram.write(MEMBER, "hello");
    for line in [
        "/cron add bills weekdays at 8 | List the bills that are due",
        "/cron add disk hourly --script false",
    ] {
        world.say(line);
    }
    for line in ["/cron run bills", "/cron run disk", "/snapshot create before the move"] {
        world.say(line);
    }
    telegram.wait_for(OWNER, "Two bills");
    let earlier_days = "
        WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 30)
        INSERT INTO requests (at, day, person, model, basis)
        SELECT at - i * 86400000, date(day, -i || ' days'), 'owner', 'backup/large', basis
        FROM n, (SELECT * FROM requests WHERE usd > 0 LIMIT 1);
        UPDATE requests SET usd = (SELECT max(usd) FROM requests) * (id * id % 7 + 13 * (id % 17 = 0)), tokens = 1
        WHERE model = 'backup/large'";
    world.database().execute_batch(earlier_days).unwrap();

    let page = world.page(&api);
    visit(&page, "jobs", "/jobs", "Failed");
    page.click_in("main", "bills*");
    page.wait_for("Two bills");
    inspect(&page, "job");
    page.click("Edit");
    page.wait_for("More settings");
    inspect(&page, "job-form");
    visit(&page, "spending", "/spending", "By job");
    page.eval("document.querySelector('.page').scrollTop = 9999");
    inspect(&page, "spending-end");
    visit(&page, "health", "/health", "before the move");
    for name in ["main", "Telegram", "laptop"] {
        page.wait_for(name);
    }
}

//! Talking through the page.

use serde_json::json;

use crate::support::calls::{WAIT_FOR_GO, assert_has, assert_lacks, shell};
use crate::support::provider::{Gate, Reply};
use crate::support::until;
use crate::support::world::{OWNER, World};
use crate::web::transcript::png;

#[test]
#[ignore = "needs Chromium"]
fn one_conversation_passes_between_the_page_the_terminal_and_telegram() {
    let world = World::new();
    let telegram = world.add_telegram();
    let (api, _gateway) = (world.add_api(), world.gateway());
    let page = world.page(&api);
    page.click("New session");
    page.say("ask1");
    page.wait_for("got1");
    page.menu("Rename…");
    page.fill("Name", "pay");
    page.press("Enter");
    page.wait_until("document.title.startsWith('pay')");

    let terminal = world.terminal();
    terminal.type_line("ask2");
    page.wait_for("got2");
    page.say("ask3");
    terminal.wait_for("got3");
    page.say("/handoff telegram");
    telegram.wait_for(OWNER, "got3");
    telegram.write(OWNER, "ask4");
    telegram.wait_for(OWNER, "got4");
    terminal.wait_for("got4");
    page.wait_for("got4");

    assert_eq!(world.provider.last().asked(), [1, 2, 3, 4]);
    for origin in ["You · web", "You · terminal", "You · Telegram"] {
        assert_has(&page.text(), origin);
    }
    page.assert_accessible();
}

#[test]
#[ignore = "needs Chromium"]
fn a_reply_streams_as_markdown_and_can_be_stopped_retried_and_undone() {
    let world = World::new();
    let (api, _gateway, gate) = (world.add_api(), world.gateway(), Gate::new());
    let page = world.conversation(&api);
    world
        .provider
        .script([Reply::say("**Half** of\n```rust\nfn it() {}\n").then(&gate, "```"), Reply::say("Anew")]);
    page.say("ask2");
    page.wait_for_element(".step strong");
    page.wait_for_element(".step code .keyword");
    page.say("/diff");
    page.wait_for("Queued");
    page.reload();
    page.wait_for("Queued");
    page.wait_for_element(".step strong");
    page.click("Stop");
    page.wait_for_element(".callout.bad");
    world.settle();

    page.menu("Retry the last message");
    page.wait_for("Anew");
    page.menu("Undo the last exchange");
    page.wait_for("Took back");
    let undone = page.eval("[...document.querySelectorAll('.undone')].map((it) => it.textContent).join()");
    assert!(["ask2", "Anew"].iter().all(|text| undone.to_string().contains(text)), "{undone}");
    ["got1", "/undo", "/diff"].iter().for_each(|text| assert_lacks(&undone.to_string(), text));
    assert_eq!(world.history(), [1]);
}

#[test]
#[ignore = "needs Chromium"]
fn calls_show_their_output_live_and_a_subagents_calls_are_within_it() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    let page = world.conversation(&api);
    let task = |task: &str| json!({ "task": task });
    world.provider.answer(move |request| {
        match (request.text().contains("You are a subagent"), request.after_tool()) {
            (false, false) => {
                Reply::call("delegate", task("count apples")).and_call("delegate", task("count pears"))
            }
            (true, false) if request.text().contains("apples") => {
                shell(&format!("echo $((6 * 7))s; {WAIT_FOR_GO}"))
            }
            (true, false) => shell("echo pear"),
            (true, true) => Reply::say("Counted"),
            (false, true) => Reply::say("All done"),
        }
    });
    page.say("go");
    page.wait_for("42s");
    let within = "[...document.querySelectorAll('.item')].find((it) => it.innerText.includes('count apples')).innerText";
    assert_has(&page.eval(within).to_string(), "42s");
    assert_lacks(&page.eval(within).to_string(), "echo pear");
    world.put("go", "");
    page.wait_for("All done");
    page.wait_until_gone("42s");
    page.click("Done Subagent count apples*");
    page.click("Done shell echo $((6*");
    page.wait_for("42s");
}

#[test]
#[ignore = "needs Chromium"]
fn an_approval_shows_the_exact_command_and_takes_one_tap() {
    let world = World::new();
    world.configure("tools.approval = 'ask'");
    let (api, _gateway) = (world.add_api(), world.gateway());
    let command = "echo '**a** <b>b</b> `c`' >  allowed\n# ```";
    world.provider.script([shell("touch refused"), shell(command), Reply::say("All done")]);
    api.send("pay", "m1", "ask1");
    let page = world.page(&api);
    page.click("Deny with a reason…");
    page.fill("Tell the model why", "not that file");
    page.press("Enter");
    page.wait_for("allowed");
    page.click_in("main", "pay*");
    page.wait_for_element(".question pre");
    assert_eq!(page.eval("document.querySelector('.question pre').textContent.trimEnd()"), command);
    page.click("Once");
    page.wait_for("All done");
    assert!(world.text_of("allowed").is_some() && world.text_of("refused").is_none());
    assert_has(&world.provider.last().text(), "not that file");
    page.wait_until("!document.querySelector('.approval')");
}

#[test]
#[ignore = "needs Chromium"]
fn files_are_picked_pasted_and_dropped() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    let page = world.page(&api);
    page.click("New session");
    page.choose_files("[type=file]", &[&world.put("photo.png", png()), &world.put("wrong.txt", "unwanted")]);
    page.click("Remove wrong.txt");
    page.eval(
        "{
        const holding = (text, name) => {
            const data = new DataTransfer();
            data.items.add(new File([text], name));
            return data;
        };
        const field = document.querySelector('textarea');
        field.dispatchEvent(new ClipboardEvent('paste', { clipboardData: holding('pasted words', 'a.txt') }));
        for (const data of [holding('dropped words', 'b.txt'), holding(new Uint8Array(21e6), 'huge.bin')]) {
            field.dispatchEvent(new DragEvent('drop', { dataTransfer: data, bubbles: true }));
        }
        }",
    );
    page.wait_for("Not attached");
    page.say("ask1");
    page.wait_for("got1");
    page.wait_until("document.querySelector('.picture img').naturalWidth > 0");
    let request = world.provider.last();
    assert_eq!(request.images().len(), 1);
    ["pasted words", "dropped words"].iter().for_each(|text| assert_has(&request.text(), text));
    ["unwanted", "huge.bin"].iter().for_each(|text| assert_lacks(&request.text(), text));
}

#[test]
#[ignore = "needs Chromium"]
fn the_keyboard_completes_commands_and_their_arguments() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    world.run(&["-s", "other", "-p", "ask7"]).ok();
    let page = world.conversation(&api);
    page.fill("Message", "one");
    page.press("Shift+Enter");
    page.wait_for_draft("one\n");
    page.say("/statu");
    page.wait_for("Did you mean /status?");
    page.click("Edit");
    page.wait_for_element("[role=option]");
    page.press("Tab");
    page.press("Enter");
    page.wait_for("Only you see this");

    page.type_text("/resu");
    page.wait_for("Continue with a session");
    page.press("Tab");
    page.type_text("oth");
    page.wait_until("document.querySelector('[role=listbox]').textContent.startsWith('other')");
    for key in ["ArrowDown", "Enter", "Enter"] {
        page.press(key);
    }
    page.wait_for("got7");
}

#[test]
#[ignore = "needs Chromium"]
fn a_session_changes_its_model_and_is_forked_exported_and_deleted() {
    let world = World::new();
    let other = world.add_provider("other");
    let (api, _gateway) = (world.add_api(), world.gateway());
    let page = world.conversation(&api);
    page.menu("Change the model…");
    page.fill("Model", "nobody/x");
    page.press("Enter");
    page.wait_for_element("dialog [role=alert]");
    page.fill("Model", "other/big");
    page.press("Enter");
    page.wait_until("document.querySelector('header').innerText.includes('other/big')");

    page.menu("Fork…");
    page.fill("Name", "copy");
    page.press("Enter");
    page.wait_until("document.title.startsWith('copy')");
    page.say("ask2");
    page.wait_for("got2");
    assert_eq!(other.last().asked(), [1, 2]);

    page.menu("Export as Markdown");
    let (name, content) = page.download();
    assert_eq!(name, "copy.md");
    assert_eq!(
        String::from_utf8(content).unwrap().trim_end(),
        world.run(&["sessions", "export", "copy"]).ok()
    );
    page.menu("Delete…");
    page.click("Delete");
    page.wait_for("Deleted");
    until("the list", || page.count("main .row") == 1);
    api.get("/v1/sessions/copy").text(404);
}

#[test]
#[ignore = "needs Chromium"]
fn a_long_session_opens_at_its_end_and_a_search_opens_its_middle() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    world.fill("long", 1, 10_000, "printf('line%d.', i)");
    let page = world.page(&api);
    page.go("/sessions/long1");
    page.wait_for("line10000.");
    let top_of =
        |seq: u32| format!("document.querySelector('[data-seq=\"{seq}\"]').getBoundingClientRect().top");
    page.wait_until(&format!("{} < innerHeight", top_of(10_000)));
    assert_eq!(page.count(".item"), 100);

    let before = page.eval(&format!("document.querySelector('.viewport').scrollTop = 0; {}", top_of(9901)));
    page.wait_for("line9801.");
    assert!((page.eval(&top_of(9901)).as_f64().unwrap() - before.as_f64().unwrap()).abs() < 2.0);

    page.go("/");
    page.fill("Search sessions", "line9751");
    page.wait_for("line9751.");
    page.click_in("main", "long1*");
    page.wait_until("document.querySelector('.sought').innerText.includes('line9751.')");
    page.click("Show later");
    page.wait_for("line9900.");
    page.click("Show later");
    page.wait_for("line10000.");
    api.send("long1", "m1", "/title renamed");
    page.wait_for("This session is now");
}

#[test]
#[ignore = "needs Chromium"]
fn the_model_sends_files_to_the_page() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    world.put("chart.png", png());
    world.put("report.html", "<h1>Totals</h1>");
    let send = |path: &str| json!({ "path": path });
    world
        .provider
        .script([Reply::call("send_file", send("chart.png")).and_call("send_file", send("report.html"))]);
    let page = world.page(&api);
    page.click("New session");
    page.say("ask1");
    page.wait_until("document.querySelector('.picture img').naturalWidth === 320");
    world.settle();
    world.put("report.html", "changed since");
    page.click("report.html 1 kB");
    assert_eq!(page.download(), ("report.html".into(), b"<h1>Totals</h1>".into()));
}

#[test]
#[ignore = "needs Chromium"]
fn what_is_being_read_stays_in_place_while_a_reply_grows_and_ends() {
    let world = World::new();
    let (api, _gateway, gates) = (world.add_api(), world.gateway(), [Gate::new(), Gate::new()]);
    let page = world.conversation(&api);
    let code = format!("```\n{}\n", "wide ".repeat(100));
    let reply =
        Reply::say(code).thinking("Weighing it").then(&gates[0], "more\n").then(&gates[1], "```\nThe end");
    world.provider.script([reply]);
    page.say("ask2");
    page.click("Thinking");
    page.wait_for_element(".step pre");
    page.eval("document.querySelector('.step pre').scrollLeft = 200");
    gates[0].open();
    page.wait_for("more");
    assert_eq!(page.eval("document.querySelector('.step pre').scrollLeft"), 200);
    gates[1].open();
    page.wait_until("document.querySelector('.timeline').innerText.includes('The end')");
    assert_has(&page.text(), "Weighing it");
    assert_eq!(page.eval("document.activeElement.textContent"), "Thinking");
}

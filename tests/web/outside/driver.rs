//! The browser's driver, on small pages of its own: it must act as a person does, and be able to fail a test.

use std::panic::{AssertUnwindSafe, catch_unwind};

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::response::Html;
use axum::routing::get;
use serde_json::json;

use crate::support::browser::Browser;
use crate::support::calls::assert_has;
use crate::support::server::Server;
use crate::support::world::World;

/// Under the real page's policy.
fn open(browser: &Browser, body: &str, script: &'static str) -> Server {
    let page = format!(
        "<!doctype html><html lang=en><title>Sample</title><script type=module src=/app.js></script>
         <main><h1>Sample</h1>{body}</main>"
    );
    let server = Server::start(
        Router::new()
            .route("/", get((baton_web::page::HEADERS, Html(page))))
            .route("/app.js", get(([(CONTENT_TYPE, "text/javascript")], script)))
            .route(
                "/worker.js",
                get(([(CONTENT_TYPE, "text/javascript")], "throw new Error('in the worker')")),
            ),
    );
    browser.open(&server.url);
    server
}

fn failure_of(work: impl FnOnce()) -> String {
    *catch_unwind(AssertUnwindSafe(work)).expect_err("it passed").downcast().unwrap()
}

#[test]
#[ignore = "needs Chromium and axe-core"]
fn axe_passes_a_sound_page_and_fails_a_faulty_one() {
    let world = World::new();
    let browser = world.browser();
    let _sound = open(&browser, "<button>Save</button>", "");
    browser.assert_accessible();

    let _faulty = open(&browser, "<button></button><p><font color=#ddd>Faint words</font></p>", "");
    let failure = failure_of(|| browser.assert_accessible());
    assert_has(&failure, "button-name");
    assert_has(&failure, "color-contrast");
}

#[test]
#[ignore = "needs Chromium"]
fn each_kind_of_error_fails_the_test_unless_it_is_expected() {
    let world = World::new();
    let browser = world.browser();
    let script = "
        console.error('logged');
        console.error('on purpose');
        Promise.reject(new Error('rejected'));
        queueMicrotask(() => { document.body.innerHTML = 'markup' });
        await fetch('/missing');
        document.querySelector('h1').append(' fetched');
        throw new Error('thrown');";
    let _server = open(&browser, "<p style='color: red'>Inline</p>", script);
    browser.wait_for("fetched");
    browser.expect_error("on purpose");

    let failure = failure_of(|| drop(browser));
    for error in ["logged", "rejected", "thrown", "TrustedHTML", "style-src"] {
        assert_has(&failure, error);
    }
    assert!(!failure.contains("on purpose") && !failure.contains("404"), "{failure}");
}

#[test]
#[ignore = "needs Chromium"]
fn an_error_of_the_service_worker_is_caught() {
    let world = World::new();
    let browser = world.browser();
    let script = "
        const policy = trustedTypes.createPolicy('worker', { createScriptURL: (url) => url });
        navigator.serviceWorker.register(policy.createScriptURL('/worker.js')).catch(() => {});";
    let _server = open(&browser, "", script);
    browser.expect_error("in the worker");
    browser.expect_error("Failed to register");
}

#[test]
#[ignore = "needs Chromium"]
fn controls_are_used_by_name_with_real_events() {
    let world = World::new();
    let browser = world.browser();
    let body = "
        <label>Note <textarea>old</textarea></label> <label>Size <select><option>S<option>L</select></label>
        <input type=file hidden> <button hidden>Save</button> <button id=save disabled>Save</button>
        <details><summary>More of it</summary><button>Remove</button></details>
        <p id=second><button>Remove</button></p> <a href=/app.js download=kept.js>Export</a> <output></output>";
    let script = "
        const [note, size, files, output] = document.querySelectorAll('textarea, select, input, output');
        note.onkeydown = (event) => { if (event.ctrlKey) output.append(`[${event.key}]`) };
        size.onchange = () => output.append(`[${size.value}]`);
        files.onchange = async () => output.append(`[${await files.files[0].text()}]`);
        second.onclick = () => output.append(`[removed ${confirm('Sure?')}]`);
        save.onclick = (event) => output.append(`[saved ${event.isTrusted}]`);
        note.onblur = () => setTimeout(() => { save.disabled = false }, 300);";
    let _server = open(&browser, body, script);

    browser.fill("Note", "new");
    browser.type_text(" 1.é!");
    for keys in ["Backspace", "Shift+Enter", "Control+k", "Tab"] {
        browser.press(keys);
    }
    assert_eq!(browser.eval("document.querySelector('textarea').value"), "new 1.é\n");
    browser.click("Save");
    browser.select("Size", "L");
    browser.click("More*");
    browser.wait_until("document.querySelector('details').open");
    browser.click_in("#second", "Remove");
    let file = world.workspace.join("note.txt");
    std::fs::write(&file, "attached").unwrap();
    browser.choose_files("input[type=file]", &[&file]);
    browser.wait_for("[k][saved true][L][removed true][attached]");

    browser.click("Export");
    assert_eq!(browser.download(), ("kept.js".into(), script.into()));
    browser.reload();
    browser.wait_until_gone("[saved");
}

#[test]
#[ignore = "needs Chromium"]
fn tabs_share_their_storage_and_each_has_its_own_screen() {
    let world = World::new();
    let first = world.browser();
    let script = "document.querySelector('button').onclick = () => { localStorage.word = 'shared' }";
    let server = open(&first, "<button>Keep</button>", script);
    let second = first.new_tab();
    second.open(&server.url);
    second.set_viewport(360, 640);
    second.set_colour_scheme("dark");
    first.click("Keep");
    second.wait_until("localStorage.word === 'shared'");

    let screen = "[innerWidth, matchMedia('(prefers-color-scheme: dark)').matches]";
    assert_eq!([first.eval(screen), second.eval(screen)], [json!([1280, false]), json!([360, true])]);
    let picture = world.root.join("second.png");
    second.screenshot(&picture);
    assert_eq!(image::image_dimensions(picture).unwrap(), (360, 640));
    assert_eq!(first.requests().iter().filter(|url| url.ends_with("/app.js")).count(), 2);
}

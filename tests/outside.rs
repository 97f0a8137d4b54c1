//! Tests with other programs: Chromium, libfaketime, a published MCP server and everyday build tools.
//! `.ci/run` installs them and runs these.

#[cfg(target_os = "linux")]
mod container;

use std::path::PathBuf;

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use serde_json::json;

use crate::support::calls::{assert_has, assert_lacks};
use crate::support::provider::Reply;
use crate::support::server::Server;
use crate::support::telegram::Fault;
use crate::support::until;
use crate::support::world::{OWNER, World};

/// The size of the last picture, and whether its middle is a full green.
pub fn look_at(mut images: Vec<Vec<u8>>) -> ((u32, u32), bool) {
    let picture = image::load_from_memory(&images.pop().expect("no picture was sent")).unwrap().into_rgb8();
    let [red, green, blue] = picture.get_pixel(picture.width() / 2, picture.height() / 2).0;
    (picture.dimensions(), red < 20 && green > 235 && blue < 20)
}

#[test]
#[ignore = "needs Chromium"]
fn the_judge_receives_a_screenshot_of_a_local_page() {
    let page = "<button id=b style='position:fixed;inset:10%;width:80%;height:80%'></button>
        <script>b.style.background = '#0f0'</script>";
    let site = Server::start(Router::new().route("/pricing", get(Html(page))));
    let world = World::new();
    let judge = world.add_task("judge");
    judge.script([
        Reply::call("screenshot", json!({"url": format!("{}/pricing", site.url)})),
        Reply::say(r#"{"done": true, "reason": "it fills the page"}"#),
    ]);
    world.say("/goal The button on /pricing is the largest element");
    assert_eq!(look_at(judge.last().images()), ((1280, 800), true));
}

#[test]
#[ignore = "needs Chromium"]
fn the_worker_sees_a_file_with_its_styles_and_nothing_off_limits() {
    let world = World::new();
    world.put("site/my page.html", "<link rel=stylesheet href=a.css><link rel=stylesheet href=hidden.css>");
    world.put("site/a.css", "html { background: #0f0 }");
    let hidden = world.put("../.ssh/b.css", "html { background: red }");
    std::os::unix::fs::symlink(hidden, world.workspace.join("site/hidden.css")).unwrap();
    world.call("screenshot", json!({"url": "site/my page.html", "width": 600, "height": 500}));
    assert_eq!(look_at(world.provider.last().images()), ((600, 500), true));
    assert_has(&world.call("screenshot", json!({"url": "absent.html"})), "no file absent.html");

    world.set_env("PATH", world.root.display());
    world.say("hello");
    assert!(!world.provider.last().tools.contains(&"screenshot".into()));
}

#[test]
#[ignore = "needs mcp-server-filesystem"]
fn the_published_filesystem_server_reads_unasked_and_writes_when_allowed() {
    let world = World::new();
    let note = world.put("../notes/a.txt", "remember the milk");
    world.configure("mcp.files = { command = 'mcp-server-filesystem', args = ['~/notes'] }");
    assert_has(&world.call("mcp__files", json!({})), "mcp__files__read_text_file");
    assert_eq!(world.call("mcp__files__read_text_file", json!({"path": note})), "remember the milk");
    assert_has(
        &world.call("mcp__files__read_text_file", json!({"path": world.put("b", "")})),
        "Access denied",
    );

    let write = json!({"path": note, "content": "bought"});
    assert_has(&world.call("mcp__files__write_file", write.clone()), "Denied");
    world.configure("mcp.files.allow = ['write_file']");
    world.call("mcp__files__write_file", write);
    assert_eq!(world.text_of("../notes/a.txt").unwrap(), "bought");
}

/// Runs `script` where a write outside the workspace is seen to fail.
#[track_caller]
fn succeeds_in_the_sandbox(world: &World, script: &str) -> String {
    let result = world.shell(&format!("set -e; if touch ~/outside 2>/dev/null; then exit 99; fi; {script}"));
    assert!(result.ends_with("[exit status 0]"), "{result}");
    assert_lacks(&result, "ermission denied");
    result
}

#[test]
#[ignore = "needs git"]
fn git_works_in_the_sandbox() {
    let world = World::new();
    world.put("../.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
    let script =
        "git init -qb main; echo 1 > a; git add a; git commit -qm one; git switch -qc side; echo 2 > a
        git stash -q; git stash pop -q; git commit -qam two; git switch -q main; git merge -q side; git gc -q
        git clone -q . copy; git -C copy log --format=%s";
    assert_has(&succeeds_in_the_sandbox(&world, script), "two\none\n");
}

#[test]
#[ignore = "needs cargo"]
fn cargo_works_in_the_sandbox() {
    let world = World::new();
    let toolchains =
        std::env::var_os("RUSTUP_HOME").map_or(std::env::home_dir().unwrap().join(".rustup"), PathBuf::from);
    world.set_env("RUSTUP_HOME", toolchains.display());
    world.set_env("TMPDIR", world.put("../temp/keep", "").parent().unwrap().display());
    world.put("../.cargo/config.toml", "");
    let package =
        |name| format!("[workspace]\nexclude = ['dep']\n[package]\nname = '{name}'\nedition = '2024'\n");
    world.put("dep/Cargo.toml", package("dep"));
    world.put("dep/src/lib.rs", "pub const SEVEN: u8 = 7;");
    // A dependency from git goes through cargo's download cache, with no network.
    let dependency = format!("[dependencies]\ndep.git = 'file://{}/dep'", world.workspace.display());
    world.put("Cargo.toml", package("demo") + &dependency);
    world.put("src/lib.rs", "#[test] fn seven() { assert_eq!(dep::SEVEN, 7) }");
    let script = "(cd dep; git init -q; git add .; git -c user.name=T -c user.email=t@example.com commit -qm dep --allow-empty)
        cargo test --lib";
    for writable in ["['~/.cargo/registry', '~/.cargo/git']", "[]"] {
        world.configure(&format!("tools.writable = {writable}"));
        assert_has(&succeeds_in_the_sandbox(&world, script), "1 passed");
        std::fs::remove_file(world.workspace.join("Cargo.lock")).unwrap();
    }
}

#[test]
#[ignore = "needs pytest"]
fn pytest_works_in_the_sandbox() {
    let world = World::new();
    let test = "import multiprocessing\ndef test_it(tmp_path):\n    (tmp_path / 'a').write_text('x')\n    \
                with multiprocessing.Pool(1) as pool:\n        assert pool.map(abs, [-1]) == [1]\n";
    world.put("test_it.py", test);
    assert_has(&succeeds_in_the_sandbox(&world, "pytest -q"), "1 passed in");
}

#[test]
#[ignore = "needs npm"]
fn npm_works_in_the_sandbox() {
    let world = World::new();
    world.put("../.npmrc", "offline=true\nupdate-notifier=false\naudit=false\n");
    world.put("dep/package.json", r#"{"name": "dep", "version": "1.0.0"}"#);
    world.put("dep/index.js", "console.log('from the dependency')");
    world.put("package.json", r#"{"scripts": {"test": "node -e \"require('dep')\""}}"#);
    let script = "npm pack ./dep; npm install ./dep-1.0.0.tgz; npm test";
    assert_has(&succeeds_in_the_sandbox(&world, script), "from the dependency");
}

/// The clock that every process of the world reads stands `offset` seconds from the real one.
fn set_clock(world: &World, offset: i64) {
    let next = world.put("../clock.next", format!("{offset:+}"));
    std::fs::rename(next, world.root.join("clock")).unwrap();
}

#[test]
#[ignore = "needs libfaketime"]
fn setting_the_clock_back_neither_stretches_a_wait_nor_revives_one() {
    let world = World::new();
    let library =
        std::process::Command::new("faketime").args(["now", "printenv", "LD_PRELOAD"]).output().unwrap();
    world.set_env("LD_PRELOAD", String::from_utf8(library.stdout).unwrap().trim());
    world.set_env("FAKETIME_TIMESTAMP_FILE", world.root.join("clock").display());
    world.set_env("FAKETIME_NO_CACHE", 1);
    world.set_env("FAKETIME_DONT_FAKE_MONOTONIC", 1);
    set_clock(&world, 0);
    let telegram = world.add_telegram();
    let gateway = world.gateway();
    telegram.fail("sendMessage", [Fault::Flood(2)]);
    world.provider.script([Reply::error(429, "Rate limit reached").header("retry-after", 2)]);
    telegram.write(OWNER, "/new");
    telegram.write(OWNER, "ask1");
    until("both waits", || {
        world.number(
            "SELECT (SELECT count(*) FROM cooldowns) * (SELECT count(*) FROM chats WHERE flood_until)",
        ) > 0
    });
    set_clock(&world, -86_400);
    telegram.wait_for(OWNER, "got1");
    world.settle();

    gateway.crash();
    set_clock(&world, -2 * 86_400);
    let _gateway = world.gateway();
    telegram.write(OWNER, "ask2");
    telegram.wait_for(OWNER, "got2");
    assert!(
        world.number("SELECT max(at) FROM entries WHERE turn = 1")
            - world.number("SELECT max(at) FROM entries WHERE turn = 2")
            > 80_000_000,
        "the clock was not set back"
    );
}

//! Package managers and the browser under `ask`. `.ci/run` installs them and runs these.

use std::path::PathBuf;

use serde_json::json;

use super::clients::{Registry, prepare};
use super::closed::run_without_namespaces;
use super::{Chat, OWN_SERVER, Site, world_with};
use crate::outside::look_at;
use crate::support::calls::assert_has;
use crate::support::provider::Reply;

const GREEN: &str = "<body style='background: #0f0'>";

#[test]
#[ignore = "needs cargo"]
fn cargo_builds_with_a_crate_from_a_registry() {
    let world = world_with("ask");
    let registry = Registry::start(&world);
    let toolchains =
        std::env::var_os("RUSTUP_HOME").map_or(std::env::home_dir().unwrap().join(".rustup"), PathBuf::from);
    world.set_env("RUSTUP_HOME", toolchains.display());
    world.set_env("TMPDIR", world.put("../temp/keep", "").parent().unwrap().display());
    world.set_env("CARGO_HTTP_CAINFO", registry.certificate.display());
    world.set_env("CARGO_REGISTRIES_OWN_INDEX", format!("sparse+{}/", registry.url));
    world.put("../.cargo/config.toml", "");
    world.put("registry/config.json", json!({"dl": format!("{}/{{crate}}.crate", registry.url)}).to_string());
    world.put("seven-1.0.0/Cargo.toml", "[package]\nname = 'seven'\nversion = '1.0.0'\nedition = '2024'\n");
    world.put("seven-1.0.0/src/lib.rs", "pub const SEVEN: u8 = 7;");
    prepare(&world, "tar czf registry/seven.crate seven-1.0.0; sha256sum registry/seven.crate > sum");
    let sum = &world.text_of("sum").unwrap()[..64];
    let entry = json!({"name": "seven", "vers": "1.0.0", "deps": [], "cksum": sum, "features": {}});
    world.put("registry/se/ve/seven", entry.to_string());
    let dependency = "[dependencies]\nseven = { version = '1', registry = 'own' }";
    world.put(
        "app/Cargo.toml",
        format!("[workspace]\n[package]\nname = 'app'\nedition = '2024'\n{dependency}"),
    );
    let test = "#[test] fn own_server() {
        let server = std::net::TcpListener::bind(\"127.0.0.1:0\").unwrap();
        std::net::TcpStream::connect(server.local_addr().unwrap()).unwrap();
        assert_eq!(seven::SEVEN, 7);
    }";
    world.put("app/src/lib.rs", test);
    // Without the checkout's own settings, which may lie above.
    assert_has(
        &registry.serves(&world, "cd /; cargo test --lib --manifest-path ~/project/app/Cargo.toml"),
        "1 passed",
    );
}

#[test]
#[ignore = "needs pip"]
fn pip_installs_from_an_index() {
    let world = world_with("ask");
    let registry = Registry::start(&world);
    world.set_env("PIP_CONFIG_FILE", "/dev/null");
    world.put("wheel/seven.py", "print('from the wheel')");
    world.put("wheel/seven-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: seven\nVersion: 1.0\n");
    world.put(
        "wheel/seven-1.0.dist-info/WHEEL",
        "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    );
    world.put("wheel/seven-1.0.dist-info/RECORD", "");
    world.put("registry/seven", "<!DOCTYPE html><a href='/seven-1.0-py3-none-any.whl'>seven</a>");
    prepare(&world, "cd wheel; python3 -m zipfile -c ../registry/seven-1.0-py3-none-any.whl *");
    // Not through a version manager's shim, which writes to its own folder after an install.
    prepare(&world, "python3 -c 'import sys; print(sys.executable, end=\"\")' > python");
    let python = world.text_of("python").unwrap();
    let script = format!(
        "{python} -m pip install --disable-pip-version-check --cert {} -i {} -t packages seven; python3 packages/seven.py",
        registry.certificate.display(),
        registry.url
    );
    assert_has(&registry.serves(&world, &script), "from the wheel");
}

#[test]
#[ignore = "needs npm"]
fn npm_installs_from_a_registry() {
    let world = world_with("ask");
    let registry = Registry::start(&world);
    let (url, certificate) = (&registry.url, registry.certificate.display());
    world.put(
        "../.npmrc",
        format!("registry={url}\ncafile={certificate}\nupdate-notifier=false\naudit=false\n"),
    );
    world.put("package/package.json", r#"{"name": "seven", "version": "1.0.0"}"#);
    world.put("package/index.js", "console.log('from the package')");
    let version =
        json!({"name": "seven", "version": "1.0.0", "dist": {"tarball": format!("{url}/seven.tgz")}});
    let listing = json!({"name": "seven", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}});
    world.put("registry/seven", listing.to_string());
    world.put("package.json", "{}");
    prepare(&world, "tar czf registry/seven.tgz package");
    assert_has(
        &registry.serves(&world, "npm install seven; node -e \"require('seven')\""),
        "from the package",
    );
}

#[test]
#[ignore = "needs Chromium"]
fn a_screenshot_shows_files_and_own_servers_and_names_the_hosts_that_were_refused() {
    for network in ["ask", "off"] {
        let (world, site) = (world_with(network), Site::start());
        world.put("page.html", format!("{GREEN}<img src='{}/picture' hidden>", site.url));
        let mut chat = Chat::open(&world);
        chat.call(Reply::call("shell", json!({"command": OWN_SERVER, "background": true})));
        for page in ["page.html".into(), format!("localhost:{}/page.html", world.pid_in("port"))] {
            let result = chat.call(Reply::call("screenshot", json!({"url": page})));
            assert_has(&result, "\n[Refused 127.0.0.1");
            assert!(!result.contains("google"), "{result}");
            assert_eq!(look_at(world.provider.last().images()), ((1280, 800), true));
        }
        assert_eq!(site.visits().len(), 0);
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_screenshot_asks_about_the_pages_host() {
    let (world, site) = (world_with("ask"), Site::start());
    let mut chat = Chat::open(&world);
    for (answer, result) in [("/deny", "Denied by the owner"), ("/approve", "at 1280x800")] {
        assert_eq!(site.visits().len(), 0);
        chat.begin(Reply::call("screenshot", json!({"url": site.url})));
        chat.answer(&site.host, answer);
        assert_has(&chat.result(), result);
    }
    assert_eq!(site.visits()[0], "/");
}

#[test]
#[ignore = "needs Chromium"]
fn without_a_namespace_the_browser_is_still_held_to_the_proxy() {
    let (world, site) = (world_with("off"), Site::start());
    world.put("page.html", format!("{GREEN}<img src='{}/picture' hidden>", site.url));
    world.provider.script([Reply::call("screenshot", json!({"url": "page.html"}))]);
    run_without_namespaces(&world, &["-p", "go"]);
    assert_has(&world.tool_result(), "[Refused 127.0.0.1");
    assert_eq!((look_at(world.provider.last().images()).1, site.visits().len()), (true, 0));
}

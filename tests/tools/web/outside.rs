//! The web with real programs: searx, Chromium and agent-browser. `.ci/run` installs them and runs these.

use std::collections::HashMap;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::atomic::Ordering;

use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::Html;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;

use super::{allow, counting, fetch, search};
use crate::support::calls::{assert_has, assert_lacks, shell, wait_for_death};
use crate::support::provider::Reply;
use crate::support::server::Server;
use crate::support::until;
use crate::support::world::{OWNER, Process, World};

/// Debian's searx, with `index` as its only engine.
fn start_searx(world: &World, index: &Server) -> Process {
    let example = std::fs::read_to_string("/usr/share/doc/searx/examples/settings.yml").unwrap();
    let mut settings: serde_json::Value = serde_yaml_ng::from_str(&example).unwrap();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    settings["server"]["port"] = address.port().into();
    settings["server"]["secret_key"] = "of this test".into();
    settings["outgoing"]["request_timeout"] = 20.into();
    settings["engines"] = json!([{
        "name": "local", "engine": "json_engine", "shortcut": "l", "categories": "general", "enable_http": true,
        "search_url": format!("{}/?q={{query}}", index.url), "url_query": "u", "title_query": "t", "content_query": "c",
    }]);
    let mut command = Command::new("searx-run");
    command
        .env_clear()
        .env("PATH", "/usr/bin")
        .env("SEARX_SETTINGS_PATH", world.put("../searx.yml", settings.to_string()));
    let searx = Process::start(command);
    until("searx to listen", || TcpStream::connect(address).is_ok());
    world.configure(&format!("search = {{ provider = 'searxng', base_url = 'http://{address}' }}"));
    searx
}

#[test]
#[ignore = "needs searx"]
fn searx_gives_its_results_and_names_an_engine_that_failed() {
    let find = async |Query(fields): Query<HashMap<String, String>>| match &*fields["q"] {
        "broken" => Err(StatusCode::INTERNAL_SERVER_ERROR),
        "nothing" => Ok(Json(json!([]))),
        query => Ok(Json(
            json!([{"u": "https://ferries.example/times", "t": format!("About {query}"), "c": "Hourly."}]),
        )),
    };
    let (world, index) = (World::new(), Server::start(Router::new().route("/", get(find))));
    let _searx = start_searx(&world, &index);
    assert_eq!(
        search(&world, "Zoë's ferries"),
        "1. About Zoë's ferries\nhttps://ferries.example/times\nHourly."
    );
    assert_has(&world.run(&["doctor"]).stdout, "SearXNG answers");
    assert_has(&search(&world, "nothing"), "found no pages");
    assert_has(&search(&world, "broken"), "engines failed: local");
}

/// Puts first on `PATH` a Chromium that finds no host by name, so its calls to its maker go nowhere.
fn keep_chromium_on_loopback(world: &World) {
    let path = std::env::var("PATH").unwrap();
    let script = format!(
        "#!/bin/sh\nPATH='{path}'\nexec \"$(command -v chromium || command -v google-chrome)\" \"$@\" \
         --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'\n"
    );
    std::fs::set_permissions(world.put("../bin/chromium", script), PermissionsExt::from_mode(0o755)).unwrap();
    world.set_env("PATH", format!("{}/bin:{path}", world.root.display()));
}

#[test]
#[ignore = "needs Chromium"]
fn a_page_is_drawn_by_its_scripts_which_reach_no_more_than_web_fetch_does() {
    for network in ["ask", "open"] {
        let (closed, visits) = counting();
        let app = "<div id=root>Loading…</div><script>fetch('/fare').then(r => r.text()).then(fare =>
            root.innerHTML = `<table><tr><th>Zo\\u00eb<td>${fare}<tr><th>Dog<td>free</table>`)</script>";
        let router = Router::new()
            .route("/app", get(Html(app)))
            .route("/fare", get("£8"))
            .route("/blank", get(Html("<script>0</script>")))
            .route("/away", get(Html(format!("<script>location = '{}'</script>", closed.url))));
        let (world, site) = (World::new(), Server::start(router));
        world.configure(&format!("tools.network = '{network}'"));
        allow(&world, &site);
        let drawn = fetch(&world, &format!("{}/app", site.url));
        assert_eq!(drawn, "|  |  |\n| --- | --- |\n| Zoë | £8 |\n| Dog | free |");
        assert_has(&fetch(&world, &format!("{}/blank", site.url)), "empty even after");
        assert_has(&fetch(&world, &format!("{}/away", site.url)), "[Refused 127.0.0.1");
        assert_eq!(visits.load(Ordering::Relaxed), 0);
    }
}

#[test]
#[ignore = "needs Chromium and agent-browser"]
fn the_browser_skill_fills_in_a_form_from_the_sandbox() {
    let server = "timeout 300 python3 -u -m http.server -b 127.0.0.1 0 > log 2>&1 & echo $! > pid; until grep -q port log; do sleep 0.02; done";
    let form = "<input aria-label=Name id=n><button onclick=\"out.textContent = 'Hello ' + n.value\">Greet</button><p id=out>";
    for network in ["open", "ask", "off"] {
        let world = World::new();
        world.configure(&format!("tools.network = '{network}'"));
        keep_chromium_on_loopback(&world);
        world.put("index.html", form);
        let skill = world.call("skill", json!({"name": "browser"}));
        let setup = skill.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
        let telegram = world.add_telegram();
        let _gateway = world.gateway();
        // A turn for each step, as when the user is asked in between.
        let run = |command: &str| {
            let result = world.call_from(&telegram, OWNER, OWNER, shell(command));
            assert_has(&result, "[exit status 0");
            assert_lacks(&result, "Refused");
            result
        };
        run(&format!("! touch ~/outside 2>/dev/null && {{ {server}; }}"));
        run(setup);
        run(".browser/run open $(grep -o 'http://[0-9.:]*' log)");
        assert_has(&run(".browser/run snapshot -i"), "\"Name\" [ref=e1]");
        assert_has(
            &run(".browser/run fill @e1 Zoë && .browser/run click @e2 && .browser/run get text body"),
            "Hello Zoë",
        );
        let saved = run(".browser/run screenshot && .browser/run close");
        let path = saved.split_whitespace().find(|word| word.ends_with(".png")).unwrap();
        world.call_from(&telegram, OWNER, OWNER, Reply::call("read_file", json!({"path": path})));
        assert_eq!(world.provider.last().images().len(), 1);
        telegram.write(OWNER, "/stop");
        wait_for_death(world.pid_in("pid"));
    }
}

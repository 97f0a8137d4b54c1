//! `baton mcp login` and `logout`, and what becomes of a sign-in afterwards.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;
use url::Url;

use super::authority::{Authority, Guard, OWN_CLIENT};
use super::remote::Manner;
use super::{add_local, offered};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::provider::Reply;
use crate::support::server::{RUNTIME, Server};
use crate::support::world::{OWNER, Process, Run, World};
use crate::support::{until, wait_for};

const COMMAND: &str = "`baton mcp login far`";
const LOGIN: [&str; 3] = ["mcp", "login", "far"];
const CALL: [&str; 4] = ["mcp", "call", "far", "weigh"];

struct Scene {
    world: World,
    guard: Arc<Guard>,
    authority: Authority,
    server: Server,
}

impl Scene {
    fn new(manner: Manner) -> Scene {
        let world = World::new();
        let (guard, server) = Guard::start(manner);
        let authority = Authority::start(&format!("{}/mcp", server.url));
        guard.trust(&authority);
        world.configure(&format!("mcp.far.url = '{}/mcp'", server.url));
        Scene { world, guard, authority, server }
    }

    fn signed_in() -> Scene {
        let scene = Scene::new(Manner::Newer);
        scene.log_in().ok();
        scene
    }

    /// With a browser on this machine.
    fn log_in(&self) -> Run {
        let login = self.world.spawn(&LOGIN);
        assert_eq!(get(&consent(&login)).status(), 200);
        login.finish()
    }

    fn weigh(&self) -> String {
        self.world.call("mcp__far__weigh", json!({}))
    }

    fn file(&self) -> PathBuf {
        self.world.home.join("credentials/mcp-far.json")
    }

    fn use_own_client(&self) {
        self.world.set_env("FAR_WORD", OWN_CLIENT.1);
        let id = OWN_CLIENT.0;
        self.world
            .configure(&format!("mcp.far.oauth = {{ client_id = '{id}', client_secret = '${{FAR_WORD}}' }}"));
    }

    fn move_to_another_authority(&self) -> Authority {
        let other = Authority::start(&format!("{}/mcp", self.server.url));
        self.guard.trust(&other);
        self.authority.memory().refresh_tokens.clear();
        other
    }
}

fn get(url: &Url) -> reqwest::Response {
    let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    RUNTIME.block_on(async { client.build().unwrap().get(url.clone()).send().await.unwrap() })
}

/// Opens the page that `login` shows, and gives the address that the browser is sent back to.
fn consent(login: &Process) -> Url {
    let page = wait_for("the address of the sign-in page", || {
        let output = login.stdout();
        let shown = output.split_once("Waiting")?.0;
        shown.lines().find(|line| line.starts_with("http://"))?.parse().ok()
    });
    get(&page).headers()["location"].to_str().unwrap().parse().unwrap()
}

#[test]
fn a_server_names_the_command_and_a_running_gateway_follows_the_sign_in_and_out() {
    for manner in [Manner::Newer, Manner::Refuses(400)] {
        let scene = Scene::new(manner);
        let Scene { world, authority, .. } = &scene;
        let telegram = world.add_telegram();
        let gateway = world.gateway();
        let call = |tool| world.call_from(&telegram, OWNER, OWNER, Reply::call(tool, json!({})));
        assert_has(&call("mcp__far"), COMMAND);
        assert_has(&world.run(&["mcp", "list"]).stdout, COMMAND);

        let login = scene.log_in();
        assert_has(&login.stdout, "far: 1 tool");
        assert_eq!(call("mcp__far__weigh"), "3 kg");
        assert_eq!(offered(world), ["mcp__far__weigh"]);
        assert_eq!(authority.memory().asked, ["read"]);
        assert_eq!(scene.file().metadata().unwrap().permissions().mode() & 0o077, 0);

        assert_has(&world.run(&["mcp", "logout", "far"]).ok(), "Signed out");
        assert!(authority.memory().refresh_tokens.is_empty() && !scene.file().exists());
        let refused = call("mcp__far__weigh");
        assert_has(&refused, COMMAND);
        assert_lacks(&refused, "unknown");
        assert_has(&world.run(&["mcp", "logout", "far"]).ok(), "not signed in");
        for output in [gateway.log(), login.stdout, login.stderr, world.provider.last().text()] {
            assert!(!output.contains("access-") && !output.contains("refresh-"), "{output}");
        }
    }
}

#[test]
fn over_ssh_the_address_is_pasted() {
    let scene = Scene::new(Manner::Newer);
    let (input, mut keyboard) = std::io::pipe().unwrap();
    let mut command = scene.world.command(&LOGIN);
    command.stdin(input);
    let login = Process::start(command);
    writeln!(keyboard, "{}", consent(&login)).unwrap();
    login.finish().ok();
    assert_eq!(scene.weigh(), "3 kg");
}

#[test]
fn a_configured_client_serves_where_none_can_be_registered() {
    let scene = Scene::new(Manner::Newer);
    scene.authority.memory().metadata =
        json!({"registration_endpoint": null, "scopes_supported": ["offline_access"]});
    assert_has(&scene.world.run(&LOGIN).failed(1), "mcp.far.oauth.client_id");

    scene.use_own_client();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    scene.world.configure(&format!("mcp.far.oauth = {{ port = {port}, scopes = ['read', 'extra'] }}"));
    assert_has(&scene.world.run(&LOGIN).failed(1), &format!("Cannot listen on 127.0.0.1:{port}"));
    scene.world.unset("mcp.far.oauth.port");
    scene.log_in().ok();
    assert_eq!(scene.authority.memory().asked, ["extra offline_access read"]);
    scene.authority.memory().access_tokens.clear();
    assert_eq!(scene.weigh(), "3 kg");
}

#[test]
fn a_refused_token_is_refreshed_and_the_call_runs_once() {
    let scene = Scene::signed_in();
    let telegram = scene.world.add_telegram();
    let _gateway = scene.world.gateway();
    for round in 1..=3 {
        scene.authority.memory().access_tokens.clear();
        let call = Reply::call("mcp__far__weigh", json!({}));
        assert_eq!(scene.world.call_from(&telegram, OWNER, OWNER, call), "3 kg");
        assert_eq!(scene.guard.remote.count("tools/call"), round);
    }
}

#[test]
fn an_expired_token_is_never_sent() {
    let scene = Scene::new(Manner::Newer);
    scene.authority.memory().first_lifetime = Some(0);
    scene.log_in().ok();
    assert_eq!(scene.weigh(), "3 kg");
    let mut seen = scene.guard.tokens_seen.lock().unwrap().clone();
    seen.retain(|token| !token.is_empty());
    seen.dedup();
    assert_eq!((seen.len(), scene.authority.memory().refreshes), (1, 1));
}

#[test]
fn processes_that_are_refused_together_refresh_once() {
    let scene = Scene::signed_in();
    scene.authority.memory().access_tokens.clear();
    scene.guard.tokens_seen.lock().unwrap().clear();
    let held = scene.authority.shared.answers.blocking_write();
    let mut calls = Vec::new();
    for count in 1..=3 {
        calls.push(scene.world.spawn(&CALL));
        until("its refusal", || scene.guard.tokens_seen.lock().unwrap().len() >= count);
    }
    drop(held);
    for call in calls {
        assert_eq!(call.finish().ok(), "3 kg");
    }
    assert_eq!(scene.authority.memory().refreshes, 1);
}

#[test]
fn an_outage_keeps_the_sign_in_and_a_refused_refresh_ends_it() {
    let scene = Scene::signed_in();
    scene.authority.memory().access_tokens.clear();
    scene.authority.memory().is_down = true;
    let told = scene.weigh();
    assert_has(&told, "503");
    assert_lacks(&told, COMMAND);
    scene.authority.memory().is_down = false;
    assert_eq!(scene.weigh(), "3 kg");

    scene.authority.memory().access_tokens.clear();
    scene.authority.memory().refresh_tokens.clear();
    assert_has(&scene.weigh(), COMMAND);
    scene.log_in().ok();
    assert_eq!(scene.weigh(), "3 kg");
}

#[test]
fn a_missing_scope_is_added_to_the_next_sign_in_and_asked_for_only_once() {
    let scene = Scene::signed_in();
    *scene.guard.call_scope.lock().unwrap() = "write";
    assert_has(&scene.weigh(), COMMAND);
    scene.log_in().ok();
    assert_eq!(scene.weigh(), "3 kg");

    *scene.guard.call_scope.lock().unwrap() = "admin";
    scene.authority.memory().withheld = Some("admin");
    assert_has(&scene.weigh(), COMMAND);
    scene.log_in().ok();
    let told = scene.weigh();
    assert_has(&told, "admin");
    assert_lacks(&told, COMMAND);
    assert_eq!(scene.authority.memory().asked, ["read", "read write", "admin read write"]);
}

#[test]
fn a_redirect_without_the_issuers_name_is_not_traded_for_a_token() {
    let scene = Scene::new(Manner::Newer);
    for (iss, cause) in [(format!("{}/", scene.authority.server.url), "not from"), (String::new(), "`iss`")] {
        scene.authority.memory().iss = Some(iss);
        assert_has(&scene.log_in().failed(1), cause);
        assert!(scene.authority.memory().access_tokens.is_empty());
    }
}

#[test]
fn metadata_that_does_not_fit_stops_the_sign_in_before_it_begins() {
    let scene = Scene::new(Manner::Newer);
    let url = &scene.authority.server.url;
    for (metadata, cause) in [
        (json!({"issuer": format!("{url}/other")}), "another issuer"),
        (json!({"code_challenge_methods_supported": ["plain"]}), "S256"),
        (json!({"token_endpoint": "file:///token"}), "https"),
        (json!({"token_endpoint": 7}), "Cannot read the OAuth metadata"),
    ] {
        scene.authority.memory().metadata = metadata;
        assert_has(&scene.world.run(&LOGIN).failed(1), cause);
    }
    assert!(scene.authority.memory().clients.is_empty());

    let for_another = Authority::start(&format!("{}/other", scene.server.url));
    scene.guard.trust(&for_another);
    assert_has(&scene.world.run(&LOGIN).failed(1), "not its `url`");
}

#[test]
fn another_issuer_gets_a_client_of_its_own() {
    let scene = Scene::signed_in();
    let other = scene.move_to_another_authority();
    assert_has(&scene.weigh(), COMMAND);
    scene.log_in().ok();
    assert_eq!(scene.weigh(), "3 kg");
    assert_eq!(other.memory().clients.len(), 1);
    assert_eq!(other.memory().refreshes, 0);
}

#[test]
fn a_configured_client_goes_to_another_issuer_only_after_a_sign_out() {
    let scene = Scene::new(Manner::Newer);
    scene.use_own_client();
    scene.log_in().ok();
    let other = scene.move_to_another_authority();
    assert_has(&scene.world.run(&LOGIN).failed(1), "baton mcp logout far");
    assert!(other.memory().asked.is_empty());
    scene.world.run(&["mcp", "logout", "far"]).ok();
    scene.log_in().ok();
    assert_eq!(scene.weigh(), "3 kg");
}

#[test]
fn a_token_does_not_follow_a_changed_url() {
    let scene = Scene::signed_in();
    let (other, server) = Guard::start(Manner::Newer);
    scene.world.configure(&format!("mcp.far.url = '{}/mcp'", server.url));
    assert_has(&scene.world.run(&CALL).failed(1), COMMAND);
    assert!(other.tokens_seen.lock().unwrap().iter().all(String::is_empty));
}

#[test]
fn a_damaged_file_is_fixed_by_signing_in() {
    let scene = Scene::signed_in();
    std::fs::write(scene.file(), "{").unwrap();
    assert_has(&scene.weigh(), COMMAND);
    scene.log_in().ok();
    assert_eq!(scene.weigh(), "3 kg");
}

#[test]
fn a_sign_in_that_cannot_apply_is_refused() {
    let Scene { world, .. } = &Scene::new(Manner::Newer);
    add_local(world, "near", "newer", []);
    assert_has(&world.run(&["mcp", "login", "near"]).failed(2), "`env`");
    for action in ["login", "logout"] {
        assert_has(&world.run(&["mcp", action, "absent"]).failed(2), "far, near");
    }
    world.configure("mcp.far.headers.authorization = 'Bearer a-key'");
    assert_has(&world.run(&LOGIN).failed(2), "mcp.far.headers");
    world.configure("mcp.near.oauth.client_id = 'a'");
    assert_has(&world.run(&["mcp", "list"]).failed(2), "`oauth` goes with a `url`");
}

//! SOCKS and HTTP proxies: from a platform's setting, the environment and `.env`.

use serde_json::json;

use crate::support::provider::Reply;
use crate::support::proxy::{PASSWORD, Proxy};
use crate::support::until;
use crate::support::world::{OWNER, World};

const SCHEMES: [&str; 3] = ["socks5h", "socks5", "http"];

/// The same server, at an address that only a proxy knows.
fn behind_a_proxy(url: &str) -> String {
    url.replace("127.0.0.1", "remote.test")
}

fn host_and_port(url: &str) -> String {
    url.split('/').nth(2).unwrap().into()
}

#[track_caller]
fn assert_no_password(text: &str) {
    assert!(!text.contains(&PASSWORD[7..]), "{text}");
}

#[test]
fn a_platforms_own_proxy_carries_all_of_its_traffic_and_nothing_else() {
    for scheme in SCHEMES {
        let world = World::new();
        let (telegram, discord) = (world.add_telegram(), world.add_discord());
        let (for_telegram, for_discord) = (Proxy::start(scheme), Proxy::start(scheme));
        world.configure(&format!(
            "telegram.proxy = '{}'\ndiscord.proxy = '{}'",
            for_telegram.url(),
            for_discord.url()
        ));
        world.set_env("NO_PROXY", "127.0.0.1");
        world.set_env("BATON_LOG", "trace");
        let gateway = world.gateway();
        telegram.write(OWNER, "ask1");
        telegram.wait_for(OWNER, "got1");
        discord.write(OWNER, discord.dm(OWNER), "ask2");
        discord.wait_for(discord.dm(OWNER), "got2");

        assert!(for_telegram.carried("/bot") && for_discord.carried("/api/"), "{scheme}");
        assert!(for_discord.carried("/gateway?v="), "the websocket went round the {scheme} proxy");
        for (proxy, url) in [(for_telegram, telegram.url()), (for_discord, discord.url())] {
            assert!(proxy.destinations().iter().all(|destination| *destination == host_and_port(&url)));
        }
        assert_no_password(&gateway.log());
    }
}

#[test]
fn the_variables_carry_remote_hosts_and_never_loopback() {
    for (scheme, variable, is_in_file) in [("socks5h", "ALL_PROXY", false), ("http", "http_proxy", true)] {
        let (world, proxy) = (World::new(), Proxy::start(scheme));
        let (telegram, discord) = (world.add_telegram(), world.add_discord());
        let remote = behind_a_proxy(&telegram.url());
        world.configure(&format!("telegram.api_url = '{remote}'"));
        match is_in_file {
            true => std::fs::write(world.home.join(".env"), format!("{variable}={}", proxy.url())).unwrap(),
            false => world.set_env(variable, proxy.url()),
        }
        let _gateway = world.gateway();
        telegram.write(OWNER, "ask1");
        telegram.wait_for(OWNER, "got1");
        discord.write(OWNER, discord.dm(OWNER), "ask2");
        discord.wait_for(discord.dm(OWNER), "got2");
        assert!(proxy.destinations().iter().all(|destination| *destination == host_and_port(&remote)));
    }
}

#[test]
fn a_provider_is_reached_through_the_proxy_and_the_environment_outranks_the_file() {
    let (world, inherited, written) = (World::new(), Proxy::start("socks5h"), Proxy::start("socks5h"));
    world.configure(&format!("providers.main.base_url = '{}'", behind_a_proxy(&world.provider.url())));
    std::fs::write(world.home.join(".env"), format!("ALL_PROXY={}", written.url())).unwrap();
    assert_eq!(world.say("ask1"), "got1");
    world.set_env("all_proxy", inherited.url());
    assert_eq!(world.say("ask2"), "got2");
    assert_eq!([written.destinations().len(), inherited.destinations().len()], [1, 1]);

    let address = inherited.address.clone();
    world.set_env("all_proxy", inherited.url().replace("kim", "sam"));
    let failure = world.start("ask3").finish().failed(1);
    assert!(failure.contains(&format!("through the proxy socks5h://{address}")), "{failure}");
    assert_no_password(&failure);
}

#[test]
fn tls_is_tunnelled_and_an_mcp_server_on_loopback_is_reached_directly() {
    let (world, proxy) = (World::new(), Proxy::start("http"));
    let server = crate::support::server::Server::start(axum::Router::new());
    let secure = behind_a_proxy(&server.url).replace("http:", "https:");
    world.configure(&format!("mcp.near.url = '{}'\nmcp.far.url = '{secure}'", server.url));
    std::fs::write(world.home.join(".env"), format!("ALL_PROXY={}", proxy.url())).unwrap();
    world.run(&["mcp", "list"]);
    let destinations = proxy.destinations();
    assert!(!destinations.is_empty() && destinations.iter().all(|it| *it == host_and_port(&secure)));
}

#[test]
fn web_fetch_gains_no_way_to_a_private_address() {
    let (world, proxy) = (World::new(), Proxy::start("socks5h"));
    world.set_env("ALL_PROXY", proxy.url());
    let fetch = Reply::call("web_fetch", json!({"url": format!("{}/models", world.provider.url())}));
    world.provider.script([fetch]);
    world.say("read it");
    assert!(world.provider.last().last_text().contains("local or private address"));
    assert!(proxy.destinations().is_empty());
}

#[test]
fn a_running_gateway_takes_up_a_new_proxy() {
    let (world, proxy) = (World::new(), Proxy::start("socks5h"));
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    world.configure(&format!("telegram.proxy = '{}'", proxy.url()));
    until("the proxy to be used", || proxy.carried("/bot"));
    telegram.write(OWNER, "ask1");
    telegram.wait_for(OWNER, "got1");
}

#[test]
fn doctor_goes_through_the_proxy_and_names_it_when_it_fails() {
    let (world, proxy) = (World::new(), Proxy::start("socks5h"));
    let telegram = world.add_telegram();
    let remote = behind_a_proxy(&telegram.url());
    world.configure(&format!("telegram = {{ api_url = '{remote}', proxy = '{}' }}", proxy.url()));
    let shown = format!("socks5h://{}", proxy.address);
    let report = world.run(&["doctor"]).ok();
    assert!(report.contains("ok    Telegram") && report.contains(&shown), "{report}");

    world.configure(&format!("telegram.proxy = '{}'", proxy.url().replace("kim", "sam")));
    let report = world.run(&["doctor"]).stdout;
    assert!(
        report.contains("FAIL  Telegram") && report.contains(&format!("{shown} (telegram.proxy)")),
        "{report}"
    );
    assert_no_password(&report);
}

#[test]
fn a_bad_address_is_refused_in_a_setting_and_warned_of_in_a_variable() {
    for (address, fix) in [
        (format!("tg://proxy?server=proxy.test&port=443&secret={PASSWORD}"), "MTProto"),
        (format!("https://t.me/proxy?server=proxy.test&port=443&secret={PASSWORD}"), "MTProto"),
        (format!("tg://socks?server=proxy.test&port=1080&pass={PASSWORD}"), "socks5h://HOST:PORT"),
        (format!("http://kim:{PASSWORD}@proxy.test:3128"), "percent-encoded"),
        ("ftp://proxy.test".into(), "socks5h://HOST:1080"),
    ] {
        let world = World::new();
        world.configure(&format!("telegram.proxy = '{address}'"));
        let in_setting = world.run(&["gateway"]).failed(2);
        world.unset("telegram.proxy");
        world.set_env("https_proxy", &address);
        let run = world.start("ask1").finish();
        let in_variable = run.stderr.clone();
        assert_eq!(run.ok().trim(), "got1");
        for (error, place) in
            [(in_setting, "bot.toml, line"), (in_variable, "https_proxy in the environment")]
        {
            assert!(error.contains(place) && error.contains(fix), "{error}");
            assert_no_password(&error);
        }
    }
}

#[test]
fn every_command_of_a_connected_machine_reaches_its_server_through_the_proxy() {
    let (server, laptop, proxy) = (World::new(), World::new(), Proxy::start("http"));
    server.configure("server.hosts = ['remote.test']");
    let api = server.add_api();
    let _gateway = server.gateway();
    let (url, token) = (behind_a_proxy(&api.url()), server.run(&["token", "create", "laptop"]).ok());
    std::fs::write(laptop.home.join(".env"), format!("http_proxy={}\nBATON_TOKEN={token}", proxy.url()))
        .unwrap();

    laptop.run(&["--server", &url, "sessions", "list"]).ok();
    laptop.run(&["connect", &url]).ok();
    assert!(laptop.run(&["web", "--no-open"]).ok().starts_with(&url));
    for path in ["/v1/sessions", "/v1/about", "/v1/sign-in-links"] {
        assert!(proxy.carried(path), "{path}");
    }
}

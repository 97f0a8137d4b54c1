//! Commands under `ask`.

use std::time::SystemTime;

use serde_json::json;

use super::{Chat, Site, until_exists, world_with};
use crate::support::calls::{assert_has, assert_lacks, shell, wait_for_death};
use crate::support::provider::{Gate, Reply};
use crate::support::world::OWNER;
use crate::support::{until, wait_for};

#[test]
fn a_host_is_asked_about_once_for_parallel_requests_later_commands_and_web_fetch() {
    let (world, site) = (world_with("ask"), Site::start());
    let mut chat = Chat::open(&world);
    chat.begin(shell(&format!(
        "for n in 1 2 3 4; do curl -sS {0}/$n & curl -sSp {0}/$n & done; wait",
        site.url
    )));
    chat.question();
    assert_eq!(site.visits().len(), 0);
    chat.answer(&site.host, "/approve");
    assert_eq!(chat.result().matches("served").count(), 8);

    let upload = format!("head -c 3000000 /dev/zero | curl -sS -T - -H 'Host: other' {}/up", site.url);
    assert_has(&chat.call(shell(&upload)), &format!("served /up for {}, 3000000 bytes", site.host));
    assert_has(&chat.call(Reply::call("web_fetch", json!({"url": site.url}))), "served");
    assert_lacks(&chat.call(shell(&format!("curl -sS --noproxy '*' {}", site.url))), "served");
    assert_has(&world.shell(&format!("curl -sS {}", site.url)), "nobody to ask");
}

#[test]
fn always_and_the_settings_hold_for_unattended_runs() {
    let (world, site, listed) = (world_with("ask"), Site::start(), Site::start());
    world.configure(&format!("tools.allow_hosts = ['{}']", listed.host));
    let curl = format!("curl -sS {} {}", site.url, listed.url);
    let mut chat = Chat::open(&world);
    chat.begin(shell(&curl));
    chat.answer(&site.host, "/approve always");
    chat.result();
    assert_eq!(world.shell(&curl).matches("served").count(), 2);
    assert_has(&world.say("/approvals"), &site.host);
}

#[test]
fn a_denial_holds_for_the_command_and_for_each_request_on_a_connection() {
    let (world, allowed, denied) = (world_with("ask"), Site::start(), Site::start());
    let mut chat = Chat::open(&world);
    chat.begin(shell(&format!("curl -s {0} {1} {1} {0}; curl -sp {1}", allowed.url, denied.url)));
    chat.answer(&allowed.host, "/approve");
    chat.answer(&denied.host, "/deny use the mirror");
    assert_has(
        &chat.result(),
        &format!("[Refused {}: Denied by the owner, who said: use the mirror]", denied.host),
    );
    assert_eq!((allowed.visits().len(), denied.visits().len()), (2, 0));
}

#[test]
fn a_command_stops_asking_after_three_denials() {
    let (world, sites) = (world_with("ask"), [(); 4].map(|()| Site::start()));
    let mut chat = Chat::open(&world);
    chat.begin(shell(&format!("curl -s {}", sites.each_ref().map(|site| &*site.url).join(" "))));
    sites[..3].iter().for_each(|site| chat.answer(&site.host, "/deny"));
    assert_has(
        &chat.result(),
        &format!("[Refused {}: The owner has not allowed it, and was not asked.]", sites[3].host),
    );
}

#[test]
fn the_question_outlasts_a_client_that_gives_up() {
    let (world, site) = (world_with("ask"), Site::start());
    let mut chat = Chat::open(&world);
    let curl = format!("curl -sS {}", site.url);
    chat.begin(shell(&format!("{curl} & {}; kill $!; wait; echo $$ > ended", until_exists("go"))));
    chat.question();
    world.put("go", "");
    wait_for_death(world.pid_in("ended"));
    chat.answer(&site.host, "/approve");
    assert_has(&chat.result(), &format!("The owner allowed {}. Retry", site.host));
    assert_has(&chat.call(shell(&curl)), "served");
}

#[test]
fn the_time_limit_stands_still_while_the_owner_is_asked() {
    let (world, site) = (world_with("ask"), Site::start());
    let mut chat = Chat::open(&world);
    let command = format!("(sleep 4; echo $$ > late) & curl -sS {}; sleep 600", site.url);
    chat.begin(Reply::call("shell", json!({"command": command, "timeout_s": 3})));
    world.pid_in("late");
    chat.answer(&site.host, "/approve");
    let result = chat.result();
    assert_has(&result, "served");
    assert_has(&result, "timed out after");
}

#[test]
fn stopping_the_turn_withdraws_its_question() {
    let (world, site) = (world_with("ask"), Site::start());
    let mut chat = Chat::open(&world);
    chat.begin(shell(&format!("curl -sS {}", site.url)));
    chat.answer(&site.host, "/stop");
    world.settle();
    assert_eq!(world.number("SELECT count(*) FROM approvals WHERE allowed IS NULL"), 0);
    assert_eq!(site.visits().len(), 0);
}

#[test]
fn after_its_turn_a_background_process_keeps_allowed_hosts_and_gets_no_new_one() {
    let (world, allowed, new) = (world_with("ask"), Site::start(), Site::start());
    let mut chat = Chat::open(&world);
    let later = format!("{}; curl -s {} {} > out; mv out seen", until_exists("go"), allowed.url, new.url);
    chat.begin(shell(&format!("curl -s {}; ({later}) &", allowed.url)));
    chat.answer(&allowed.host, "/approve");
    chat.result();
    world.settle();
    world.put("go", "");
    let seen = wait_for("the requests", || world.text_of("seen"));
    assert_has(&seen, "served");
    assert_has(&seen, "has ended, so the owner cannot be asked");
    assert_eq!(chat.telegram.screen(OWNER).matches("Allow this").count(), 1);
    let read = Reply::call(
        "jobs",
        json!({"action": "read", "id": world.number("SELECT max(id) FROM processes"), "wait_s": 60}),
    );
    assert_has(&chat.call(read), &format!("[Refused {}", new.host));
}

#[test]
fn a_background_commands_open_question_ends_with_the_turn() {
    let (world, site) = (world_with("ask"), Site::start());
    let (chat, reply) = (Chat::open(&world), Gate::new());
    let command = format!("curl -s {} > out; mv out seen", site.url);
    let call = Reply::call("shell", json!({"command": command, "background": true}));
    world.provider.script([call, Reply::say("got1").after(&reply)]);
    chat.telegram.write(OWNER, "ask1");
    chat.question();
    reply.open();
    assert_has(&wait_for("the request to end", || world.text_of("seen")), "Refused");
    assert_eq!(site.visits().len(), 0);
}

#[test]
fn the_machines_own_proxy_carries_only_what_is_allowed() {
    let (world, upstream) = (world_with("ask"), Site::start());
    world.set_env("http_proxy", format!("http://kim:pw@{}", upstream.host));
    world.set_env("https_proxy", &upstream.url);
    world.set_env("no_proxy", "127.0.0.1");
    world.configure("tools.network_hosts = ['*.listed.invalid']");
    let mut chat = Chat::open(&world);
    chat.begin(shell("curl -s a.listed.invalid/1 ASKED.invalid./2 asked.invalid/3 denied.invalid; curl -s https://asked.invalid"));
    chat.answer("asked.invalid", "/approve");
    chat.answer("denied.invalid", "/deny");
    assert_has(&chat.result(), "for a.listed.invalid, 0 bytes, Basic a2ltOnB3");
    let visits = upstream.visits().join(" ").to_lowercase();
    assert_eq!(
        visits,
        "http://a.listed.invalid/1 http://asked.invalid./2 http://asked.invalid/3 asked.invalid:443"
    );
}

#[test]
fn an_allowed_name_that_leads_to_this_machine_is_asked_about_again() {
    let hosts = std::fs::read_to_string("/etc/hosts").unwrap();
    let lines = hosts.lines().filter_map(|line| line.strip_prefix("127.0.0.1")?.split('#').next());
    let mut names =
        lines.filter(|names| names.starts_with(char::is_whitespace)).flat_map(str::split_whitespace);
    let Some(name) = names.find(|name| !name.ends_with("localhost")) else {
        return eprintln!("skipped: /etc/hosts has no other name for loopback");
    };
    let (world, site) = (world_with("ask"), Site::start());
    world.configure(&format!("tools.network_hosts = ['{name}']"));
    let url = site.url.replace("127.0.0.1", name);
    let mut chat = Chat::open(&world);
    for call in [shell(&format!("curl -s {url}")), Reply::call("web_fetch", json!({"url": url}))] {
        chat.begin(call);
        chat.answer("leads to 127.0.0.1", "/deny");
        assert_has(&chat.result(), "Refused");
    }
    assert_eq!(site.visits().len(), 0);
}

#[test]
fn the_proxy_refuses_what_is_not_a_proxy_request() {
    let (world, site) = (world_with("ask"), Site::start());
    assert_has(&world.shell("curl -s --noproxy '*' $http_proxy"), "takes a full URL");
    world.put("headers", format!("X: {}\n", "x".repeat(90_000)).repeat(8));
    let result = world.shell(&format!("curl -s -w '%{{http_code}}' -H @headers {}", site.url));
    assert!(result.starts_with("431") || result.starts_with("000"), "{result}");
}

#[test]
fn what_is_saved_while_a_host_is_asked_about_is_not_rolled_back() {
    let (world, site) = (world_with("ask"), Site::start());
    let mut chat = Chat::open(&world);
    chat.begin(shell(&format!("touch before; curl -sS {} -o after", site.url)));
    chat.question();
    let seen = SystemTime::now();
    until("a later stamp", || world.put("mine", "draft").metadata().unwrap().modified().unwrap() > seen);
    chat.answer(&site.host, "/approve");
    chat.result();
    chat.telegram.write(OWNER, "/rollback 1");
    assert_has(&chat.telegram.wait_for(OWNER, "Rolled back").text, "mine. /rollback 2 force");
    assert_eq!(["before", "mine", "after"].map(|path| world.text_of(path).is_some()), [false, true, false]);
}

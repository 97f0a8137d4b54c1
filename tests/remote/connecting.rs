//! `baton connect`, and the same program against a server.

use serde_json::json;

use super::Two;
use crate::support::api::free_port;
use crate::support::calls::{WAIT_FOR_GO, assert_has, assert_lacks, shell, wait_for_death};
use crate::support::provider::Reply;
use crate::support::pty::Pty;
use crate::support::world::{OWNER, Process, World};

#[test]
fn print_has_the_same_output_and_statuses_as_on_the_server() {
    let Two { server, laptop, telegram, gateway: _gateway, .. } = Two::new();
    let kinds = |world: &World| {
        server.provider.script([shell("echo hi"), Reply::say("done")]);
        world
            .run(&["-p", "ask1", "--json"])
            .events()
            .into_iter()
            .map(|event| event["type"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(kinds(&laptop), kinds(&server));
    assert_eq!(laptop.say("ask2"), "got2");
    assert_has(&laptop.run(&["-r", "nothing", "-p", "ask3"]).failed(2), "no session");
    laptop.start("/undo 3").finish().failed(2);
    server.provider.answer(|_| Reply::error(400, "no"));
    laptop.start("ask4").finish().failed(1);
    assert_has(&laptop.run(&["sessions", "list"]).ok(), "pay");
    server.settle();
    assert_eq!(telegram.screen(OWNER), "", "a reply that the laptop printed went to the phone too");
    assert!(!laptop.home.join("state.db").exists());
}

#[test]
fn a_mention_attaches_the_laptops_file_and_tools_can_open_it() {
    let two = Two::new();
    two.server.put("notes.txt", "the server's");
    let inside = two.laptop.put("notes.txt", "herons nest");
    two.laptop.put("../Downloads/far.txt", "egrets fish");
    two.laptop.put("../.ssh/id_rsa", "terns dive");
    two.laptop.say("read @notes.txt, @~/Downloads/far.txt and @~/.ssh/id_rsa");
    let told = two.server.provider.last().last_text();
    ["herons nest", "egrets fish", "terns dive", inside.to_str().unwrap()]
        .iter()
        .for_each(|it| assert_has(&told, it));
    assert_lacks(&told, "the server's");
    let copies = two.call(shell("cat ~/.cache/baton-uploads/owner/*/*"));
    assert_has(&copies, "egrets fish");
    assert_lacks(&copies, "terns dive");
}

#[test]
fn the_chat_streams_asks_and_runs_typed_commands_on_the_laptop() {
    let mut two = Two::new();
    two.configure("tools.approval = 'ask'");
    let mut terminal = two.laptop.terminal();
    terminal.wait_for("laptop:~/project");
    two.server.provider.script([shell("echo $MACHINE > made")]);
    terminal.type_line("ask1");
    terminal.wait_for("This is on laptop");
    terminal.type_line("y");
    terminal.wait_for("got1");
    terminal.type_line("!tr a-z A-Z < made");
    terminal.wait_for("LAPTOP");
    terminal.send("\x04");
    assert_eq!(terminal.exit_code(), 0);
    assert_eq!(two.server.number("SELECT count(*) FROM lenders"), 0);
}

#[test]
fn ctrl_c_stops_the_turn_and_its_command() {
    let two = Two::new();
    two.server.provider.script([shell(WAIT_FOR_GO)]);
    let print = two.laptop.start("ask1");
    let command = two.laptop.pid_in("waiting");
    print.signal(rustix::process::Signal::INT);
    assert_has(&print.finish().failed(1), "Stopped");
    wait_for_death(command);
}

#[test]
fn a_member_has_a_terminal_and_lends_nothing() {
    let server = World::new();
    let (api, _gateway, tablet) = (server.add_api(), server.gateway(), World::new());
    tablet.set_env("BATON_TOKEN", server.run(&["token", "create", "tablet", "--user", "sam"]).ok());
    tablet.put("notes.txt", "herons nest");
    assert_eq!(tablet.run(&["--server", &api.url(), "-p", "ask1 @notes.txt"]).ok(), "got1");
    assert_has(&server.provider.last().last_text(), "herons nest");
    assert_has(&tablet.run(&["--server", &api.url(), "lend"]).failed(2), "Only the owner");
    assert_eq!(api.get("/v1/sessions").json(200), json!([]));
}

#[test]
fn connect_says_what_is_wrong_and_saves_nothing() {
    let server = World::new();
    let (api, _gateway, laptop) = (server.add_api(), server.gateway(), World::new());
    let connect = |url: &str, token: &str| {
        let mut command = laptop.command(&["connect", url]);
        command.env("BATON_TOKEN", token);
        Process::start(command).finish()
    };
    let token = api.token.as_deref().unwrap();
    assert_has(&connect("example.org", token).failed(2), "ssh://");
    assert_has(&connect(&api.url(), "").failed(2), "BATON_TOKEN");
    assert_has(&connect(&api.url(), "baton_wrong").failed(2), "not valid");
    assert_has(&connect(&format!("http://127.0.0.1:{}", free_port()), token).failed(1), "Cannot reach");
    let page = crate::support::server::Server::start(axum::Router::new().fallback(async || "a home page"));
    assert_has(&connect(&page.url, token).failed(2), "Check the address");
    assert_eq!(laptop.say("ask1"), "got1");
    assert_eq!(server.provider.count(), 0);
}

#[test]
fn a_pasted_token_is_kept_private_until_disconnect() {
    use std::os::unix::fs::PermissionsExt;
    let server = World::new();
    let (api, _gateway, laptop) = (server.add_api(), server.gateway(), World::new());
    let (token, mut connect) =
        (api.token.clone().unwrap(), Pty::spawn(&laptop.command(&["connect", &api.url(), "--name", "desk"])));
    connect.wait_for("Token");
    connect.type_line(&format!("export BATON_TOKEN=\"{token}\""));
    assert_lacks(&connect.wait_for("as desk"), &token);
    assert_eq!(connect.exit_code(), 0);
    assert_eq!(
        laptop.home.join("credentials/server.toml").metadata().unwrap().permissions().mode() & 0o077,
        0
    );
    assert_has(&laptop.say("/status"), "desk:/");
    assert_has(&laptop.run(&["doctor"]).ok(), "runs Baton");
    assert_has(&laptop.run(&["cron", "list"]).failed(2), "run that command there");

    laptop.run(&["disconnect"]).ok();
    laptop.say("ask1");
    assert_eq!((laptop.provider.count(), server.provider.count()), (1, 0));
}

#[test]
fn revoking_the_token_ends_the_loan_and_the_terminal_says_why() {
    let two = Two::new();
    let (lender, terminal) = (two.laptop.lend(), two.laptop.terminal());
    two.server.run(&["token", "revoke", "laptop"]).ok();
    assert_has(&lender.finish().failed(2), "revoked");
    terminal.wait_for("revoked");
}

#[test]
fn two_machines_cannot_share_a_name() {
    let two = Two::new();
    let (_lender, other) = (two.laptop.lend(), two.server.add_laptop("other", &two.api.url()));
    other.set_env("BATON_TOKEN", two.api.token.as_ref().unwrap());
    other.run(&["connect", &two.api.url(), "--name", "laptop"]).ok();
    assert_has(&other.run(&["lend"]).failed(1), "Another machine");
}

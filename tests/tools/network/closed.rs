//! What holds with no question: `off`, a session's own servers, and systems without namespaces.

use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;

use serde_json::json;

use super::clients::prepare;
use super::{Chat, OWN_SERVER, Site, until_exists, world_with};
use crate::support::calls::{assert_has, assert_lacks, shell};
use crate::support::provider::Reply;
use crate::support::world::{Process, SESSION, World};
use crate::tools::sandbox::{connect_to, landlock_version, without};

#[test]
fn off_closes_commands_and_web_fetch_whatever_else_is_allowed() {
    let (world, site) = (world_with("open"), Site::start());
    let curl = format!("curl -sS {}/command", site.url);
    assert_has(&world.shell(&curl), "served");
    world.configure(&format!("tools = {{ network = 'off', allow_hosts = ['{}'] }}", site.host));
    assert_has(&world.shell(&curl), "tools.network is \"off\"");
    assert_has(&world.call("web_fetch", json!({"url": site.url})), "tools.network is \"off\"");
    assert_eq!(site.visits(), ["/command"]);
}

#[test]
fn with_approvals_off_the_network_stays_closed() {
    let site = Site::start();
    for network in ["off", "ask"] {
        let world = world_with(network);
        world.configure("tools.approval = 'off'");
        let command = format!("touch ../outside; curl -sS {}", site.url);
        assert_lacks(&world.call("shell", json!({"command": command, "unsandboxed": true})), "served");
        assert!(world.text_of("../outside").is_some());
    }
    assert_eq!(site.visits().len(), 0);
}

#[test]
fn a_command_that_may_leave_the_sandbox_has_the_network() {
    let (world, site) = (world_with("off"), Site::start());
    let mut chat = Chat::open(&world);
    chat.begin(Reply::call(
        "shell",
        json!({"command": format!("curl -sS {}", site.url), "unsandboxed": true}),
    ));
    chat.answer("the whole network", "/approve");
    assert_has(&chat.result(), "served");
}

#[test]
fn the_hook_of_an_approved_push_gets_no_network() {
    let (world, site) = (world_with("ask"), Site::start());
    prepare(
        &world,
        "git init -qb main; git -c user.name=T -c user.email=t@example.com commit -qm one --allow-empty
         git init -q --bare ../remote; git remote add origin ../remote",
    );
    world.put(".git/hooks/pre-push", format!("#!/bin/sh\ncurl -s {}\ntouch ran", site.url));
    prepare(&world, "chmod +x .git/hooks/pre-push");
    let mut chat = Chat::open(&world);
    chat.begin(shell("git push origin main"));
    chat.answer("git push", "/approve");
    assert_has(&chat.result(), "[exit status 0]");
    assert_eq!((world.text_of("ran").is_some(), site.visits().len()), (true, 0));
}

#[test]
fn a_sessions_own_server_is_reached_unasked_by_its_later_commands_alone() {
    for network in ["off", "ask"] {
        let world = world_with(network);
        world.put("page", "own page\n");
        let mut chat = Chat::open(&world);
        chat.call(Reply::call("shell", json!({"command": OWN_SERVER, "background": true})));
        let url = format!("localhost:{}/page", world.pid_in("port"));
        let every_way = format!("curl -sS {url}; curl -sSp {url}; curl -sS --noproxy '*' {url}");
        assert_eq!(chat.call(shell(&every_way)), "own page\n".repeat(3) + "[exit status 0]");
        assert_lacks(&world.shell(&every_way), "own page");
    }
}

#[test]
fn a_sessions_own_server_gets_the_host_that_was_sent_and_can_switch_protocols() {
    let world = world_with("ask");
    let test = r#"
import os, socket, threading, urllib.parse
server = socket.create_server(("127.0.0.1", 0))
def serve():
    peer = server.accept()[0]
    head = peer.recv(4096)
    peer.sendall(b"HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n")
    peer.sendall(peer.recv(4096) + head)
threading.Thread(target=serve).start()
client = socket.create_connection(("127.0.0.1", urllib.parse.urlparse(os.environ["http_proxy"]).port))
client.sendall(b"GET http://127.0.0.1:%d/ HTTP/1.1\r\n" % server.getsockname()[1]
    + b"Host: api.test\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n")
client.recv(4096)
client.sendall(b"ping ")
print(client.recv(4096).decode())"#;
    world.put("test.py", test);
    let seen = world.shell("python3 test.py");
    ["ping GET / ", "Host: api.test", "Upgrade: echo"].iter().for_each(|part| assert_has(&seen, part));
}

#[test]
fn waiting_for_a_server_to_start_fails_as_usual_and_asks_nothing() {
    let world = world_with("ask");
    let unused = tokio::net::TcpSocket::new_v4().unwrap();
    unused.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let probe = format!("curl -s {} || echo not yet", unused.local_addr().unwrap());
    assert_eq!(Chat::open(&world).call(shell(&probe)), "not yet\n[exit status 0]");
}

#[test]
fn a_closed_network_keeps_commands_from_other_programs_unix_sockets() {
    let world = world_with("open");
    let temp = tempfile::tempdir_in("/tmp").unwrap();
    let paths = [world.root.join("service"), temp.path().join("service"), world.workspace.join("own")];
    let _listeners = paths.each_ref().map(|path| UnixListener::bind(path).unwrap());
    let reached =
        || paths.each_ref().map(|path| world.shell(&connect_to(path.display())).contains("reached"));
    assert_eq!(reached(), [true, true, true]);
    world.configure("tools.network = 'off'");
    assert_eq!(reached(), [false, false, true]);

    if landlock_version() >= 9 {
        let late = temp.path().join("late");
        let wait = format!("echo $$ > waiting; {}; {}", until_exists("go"), connect_to(late.display()));
        world.provider.script([shell(&wait)]);
        let turn = world.start("go");
        world.pid_in("waiting");
        let _listener = UnixListener::bind(late).unwrap();
        world.put("go", "");
        turn.finish().ok();
        assert_has(&world.tool_result(), "Permission denied");
    }

    // With no Landlock rules, as on an older kernel, the mounts alone keep it out.
    world.configure("tools.approval = 'off'");
    assert_eq!(reached(), [false, false, true]);
}

pub fn run_without_namespaces(world: &World, arguments: &[&str]) -> String {
    let mut command = world.command(arguments);
    // SAFETY: between fork and exec the function only makes system calls.
    unsafe { command.pre_exec(|| without(libc::SYS_unshare)) };
    Process::start(command).finish().ok()
}

#[test]
fn where_namespaces_are_forbidden_commands_get_no_network_and_doctor_says_so() {
    let site = Site::start();
    for (network, approval) in [("ask", "auto"), ("off", "auto"), ("off", "off")] {
        let world = world_with(network);
        world.configure(&format!("tools = {{ approval = '{approval}', allow_hosts = ['{}'] }}", site.host));
        let pair = "python3 -c 'import socket; socket.socketpair(); print(\"paired\")'";
        world.provider.script([shell(&format!("{pair}; curl -sS {}", site.url))]);
        run_without_namespaces(&world, &["-s", SESSION, "-p", "go"]);
        assert_has(&world.tool_result(), "paired\n");
        assert_has(&world.tool_result(), "forbids network namespaces");
        assert_has(&run_without_namespaces(&world, &["doctor"]), "warn  Network");
        assert_has(&world.run(&["doctor"]).ok(), "ok    Network");
    }
    assert_eq!(site.visits().len(), 0);
}

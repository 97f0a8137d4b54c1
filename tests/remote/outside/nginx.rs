//! `https://` and the web page, through nginx.

use std::process::Command;

use serde_json::json;

use crate::support::api::free_port;
use crate::support::calls::{assert_has, shell};
use crate::support::provider::{Gate, Reply};
use crate::support::until;
use crate::support::world::{OWNER, Process, World};

/// A certificate for `localhost`, and the authority that signed it.
const CERTIFICATES: &str = "
    new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
    $new -subj /CN=authority -keyout ca.key -out ca.pem
    $new -subj /CN=localhost -keyout site.key -out site.pem -CA ca.pem -CAkey ca.key \
        -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";

/// Serves the API under `/baton`, with nginx's own limit of 1 MB on a request, and at the root with Baton's.
/// Gives the root's address.
fn start_nginx(server: &World, api: u16) -> (Process, String) {
    let made = Command::new("sh").args(["-ec", CERTIFICATES]).current_dir(&server.root).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    let port = free_port();
    let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let folders = folders.map(|kind| format!("{kind}_temp_path {kind};")).concat();
    let settings = format!(
        "daemon off; master_process off; pid nginx.pid; error_log stderr;
         events {{}}
         http {{
             access_log off; {folders}
             server {{
                 listen 127.0.0.1:{port} ssl;
                 ssl_certificate site.pem;
                 ssl_certificate_key site.key;
                 location / {{
                     proxy_pass http://127.0.0.1:{api};
                     client_max_body_size 96m;
                 }}
                 location /baton/ {{
                     proxy_pass http://127.0.0.1:{api}/;
                 }}
             }}
         }}"
    );
    std::fs::write(server.root.join("nginx.conf"), settings).unwrap();
    let mut nginx = Command::new("/usr/sbin/nginx");
    nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(&server.root);
    let nginx = Process::start(nginx);
    until("nginx to listen", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    (nginx, format!("https://localhost:{port}"))
}

#[test]
#[ignore = "needs nginx and openssl"]
fn a_laptop_chats_and_lends_through_tls_under_a_prefix() {
    let (server, laptop) = (World::new(), World::new());
    let (telegram, api, _gateway) = (server.add_telegram(), server.add_api(), server.gateway());
    let (_nginx, root) = start_nginx(&server, api.port);
    let url = format!("{root}/baton");
    std::fs::remove_file(laptop.config_path()).unwrap();
    laptop.set_env("MACHINE", "laptop");
    laptop.set_env("BATON_TOKEN", server.run(&["token", "create", "laptop"]).ok());
    assert_has(&laptop.run(&["connect", &url]).failed(1), "certificate");
    laptop.set_env("SSL_CERT_FILE", server.root.join("ca.pem").display());
    laptop.run(&["connect", &url]).ok();

    let (terminal, gate) = (laptop.terminal(), Gate::new());
    server.provider.script([Reply::say("got1 is first.\n\n").then(&gate, "got2 is next.")]);
    terminal.type_line("ask1");
    terminal.wait_for("got1");
    gate.open();
    terminal.settled("got2");

    let lender = laptop.lend();
    telegram.write(OWNER, "/resume pay");
    let from_phone = |call| server.call_from(&telegram, OWNER, OWNER, call);
    laptop.put("large.bin", vec![7; 3 << 20]);
    let refusal = from_phone(Reply::call("send_file", json!({"path": "large.bin"})));
    assert_has(&refusal, "more than the server's proxy takes");
    assert_has(&from_phone(shell("echo on $MACHINE")), "on laptop");
    assert_has(&laptop.start("read @large.bin").finish().failed(2), "more than the server's proxy takes");

    drop((terminal, lender));
    laptop.run(&["connect", &root]).ok();
    let _lender = laptop.lend();
    assert_has(&from_phone(Reply::call("send_file", json!({"path": "large.bin"}))), "on its way");
}

#[test]
#[ignore = "needs nginx, openssl and Chromium"]
fn a_phone_gets_its_link_in_a_chat_and_uses_the_page_through_tls_under_a_prefix() {
    let (server, gate) = (World::new(), Gate::new());
    let (telegram, api) = (server.add_telegram(), server.add_api());
    let (_nginx, root) = start_nginx(&server, api.port);
    server.configure(&format!("server.public_url = '{root}/baton'"));
    let gateway = server.gateway();
    telegram.write(OWNER, "/web");
    let message = telegram.wait_for(OWNER, "sign-in");
    let page = server.browser();
    page.call("Security.setIgnoreCertificateErrors", json!({ "ignore": true }));
    page.set_viewport(360, 740);
    page.open(message.text.split_whitespace().next().unwrap());
    page.click("New");

    server.provider.script([Reply::say("got1 is first. ").then(&gate, "got2 is next.")]);
    page.fill("Message", "ask1");
    page.click("Send");
    page.wait_for("got1");
    gate.open();
    page.wait_for("got2");
    let cookie = &page.call("Storage.getCookies", json!({}))["cookies"][0];
    let traits = ["secure", "httpOnly", "sameSite", "path"].map(|name| cookie[name].clone());
    assert_eq!(traits, [json!(true), json!(true), json!("Strict"), json!("/baton/v1")]);

    server.settle();
    gateway.crash();
    page.wait_for("Reconnecting");
    page.fill("Message", "ask3");
    page.click("Send");
    let _gateway = server.gateway();
    page.wait_for("got3");
}

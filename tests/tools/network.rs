//! `tools.network`, against servers that the tests start on loopback.

mod clients;
mod closed;
mod outside;
mod pages;
mod questions;

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::Request;

use crate::support::provider::Reply;
use crate::support::server::Server;
use crate::support::telegram::Telegram;
use crate::support::wait_for;
use crate::support::world::{OWNER, Process, World};

/// A server on this machine that answers with what it was sent.
struct Site {
    url: String,
    /// With its port.
    host: String,
    visits: Arc<Mutex<Vec<String>>>,
    _server: Server,
}

impl Site {
    fn start() -> Site {
        let visits = Arc::new(Mutex::new(Vec::new()));
        let log = visits.clone();
        let answer = async move |request: Request| {
            let (head, body) = request.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            let header = |name| head.headers.get(name).map_or("-", |value| value.to_str().unwrap());
            log.lock().unwrap().push(head.uri.to_string());
            let (host, credentials) = (header("host"), header("proxy-authorization"));
            format!("served {} for {host}, {} bytes, {credentials}\n", head.uri, body.len())
        };
        let server = Server::start(Router::new().fallback(answer));
        Site { url: server.url.clone(), host: server.url.replace("http://", ""), visits, _server: server }
    }

    fn visits(&self) -> Vec<String> {
        self.visits.lock().unwrap().clone()
    }
}

fn world_with(network: &str) -> World {
    let world = World::new();
    world.configure(&format!("tools.network = '{network}'"));
    world
}

/// The owner's chat with a running gateway.
struct Chat<'a> {
    world: &'a World,
    telegram: Telegram,
    turns: u32,
    answered: usize,
    _gateway: Process,
}

impl Chat<'_> {
    fn open(world: &World) -> Chat<'_> {
        let telegram = world.add_telegram();
        Chat { world, telegram, turns: 0, answered: 0, _gateway: world.gateway() }
    }

    fn begin(&mut self, call: Reply) {
        self.turns += 1;
        self.world.provider.script([call]);
        self.telegram.write(OWNER, &format!("ask{}", self.turns));
    }

    fn questions(&self) -> Vec<String> {
        let messages = self.telegram.messages(OWNER).into_iter().map(|message| message.text);
        messages.filter(|text| text.contains("Allow this")).collect()
    }

    /// The next one that has no answer yet.
    #[track_caller]
    fn question(&self) -> String {
        wait_for("a question", || self.questions().into_iter().nth(self.answered))
    }

    #[track_caller]
    fn answer(&mut self, host: &str, answer: &str) {
        let question = self.question();
        assert!(question.contains(host), "{question}");
        self.answered += 1;
        self.telegram.write(OWNER, answer);
    }

    /// The tool's result, from a turn that asked nothing but what was answered.
    #[track_caller]
    fn result(&self) -> String {
        let done = format!("got{}", self.turns);
        wait_for("the turn's end", || {
            assert_eq!(self.questions().len(), self.answered, "{:#?}", self.questions());
            self.telegram.screen(OWNER).contains(&done).then_some(())
        });
        self.world.tool_result()
    }

    #[track_caller]
    fn call(&mut self, call: Reply) -> String {
        self.begin(call);
        self.result()
    }
}

/// Serves the workspace on a loopback port that it writes to the file `port`.
const OWN_SERVER: &str = r#"python3 -c '
import http.server as h, os
server = h.ThreadingHTTPServer(("127.0.0.1", 0), h.SimpleHTTPRequestHandler)
open("port.new", "w").write(f"{server.server_port}\n")
os.rename("port.new", "port")
server.serve_forever()' 2>/dev/null"#;

fn until_exists(file: &str) -> String {
    format!("until [ -e {file} ]; do sleep 0.02; done")
}

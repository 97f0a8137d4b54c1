//! A gateway that listens, and a script's view of its API.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use super::world::{Process, World};

#[derive(Clone)]
pub struct Api {
    pub port: u16,
    pub token: Option<String>,
    /// A browser's, as `name=value`.
    pub cookie: Option<String>,
    /// A browser's.
    pub key: Option<String>,
}

pub struct Answer {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub set_cookie: Option<String>,
    body: BufReader<TcpStream>,
}

impl World {
    /// Sets `server.listen`, and makes the owner's token `script`. It starts no gateway.
    pub fn add_api(&self) -> Api {
        let port = free_port();
        self.configure(&format!("server.listen = {port}"));
        Api { token: Some(self.run(&["token", "create", "script"]).ok()), ..Api::on(port) }
    }

    /// Another machine, with no model and no keys, that has run `baton connect`. The gateway must be running.
    pub fn add_laptop(&self, name: &str, url: &str) -> World {
        let laptop = World::new();
        std::fs::remove_file(laptop.config_path()).unwrap();
        let mut connect = laptop.command(&["connect", url]);
        connect.env("BATON_TOKEN", self.run(&["token", "create", name]).ok());
        Process::start(connect).finish().ok();
        laptop.set_env("MACHINE", name);
        laptop
    }

    /// `baton lend`, once the server has it.
    pub fn lend(&self) -> Process {
        let mut lender = self.spawn(&["lend"]);
        lender.wait_for_log("Lending");
        lender
    }
}

impl Api {
    /// With no credential.
    pub fn on(port: u16) -> Api {
        Api { port, token: None, cookie: None, key: None }
    }

    /// A new browser that has opened a link to a port on loopback.
    #[track_caller]
    pub fn from_link(link: &str) -> Api {
        Api::on(url::Url::parse(link).unwrap().port().unwrap()).sign_in(link)
    }

    /// This browser, after it has used a link or its code.
    #[track_caller]
    pub fn sign_in(&self, link: &str) -> Api {
        let answer = self.post("/v1/sign-in", json!({ "code": link.rsplit('/').next() }));
        let cookie = answer.set_cookie.as_ref().and_then(|line| line.split(';').next()).map(str::to_owned);
        Api { cookie, key: answer.json(200)["key"].as_str().map(str::to_owned), ..Api::on(self.port) }
    }

    /// The code of a new link for this token's person.
    #[track_caller]
    pub fn new_code(&self) -> String {
        self.request("POST", "/v1/sign-in-links", &[], b"").json(200)["code"].as_str().unwrap().into()
    }

    /// A new browser, signed in as this token's person.
    #[track_caller]
    pub fn browser(&self) -> Api {
        Api::on(self.port).sign_in(&self.new_code())
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn with_token(&self, token: Option<&str>) -> Api {
        Api { token: token.map(str::to_owned), ..Api::on(self.port) }
    }

    /// In HTTP/1.0, so that every body ends with its connection. `headers` outrank the usual ones.
    pub fn request(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Answer {
        Answer::read(self.begin(method, path, headers, body))
    }

    /// Sends this much of a request, and reads nothing yet.
    pub fn begin(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> TcpStream {
        let bearer = self.token.as_ref().map(|token| ("Authorization", format!("Bearer {token}")));
        let usual =
            [("Host", format!("127.0.0.1:{}", self.port)), ("Content-Length", body.len().to_string())];
        let usual = usual
            .into_iter()
            .chain(bearer)
            .chain(self.cookie.clone().map(|cookie| ("Cookie", cookie)))
            .chain(self.key.clone().map(|key| ("Baton-Key", key)))
            .filter(|(name, _)| headers.iter().all(|(given, _)| given != name));
        let all = usual.chain(headers.iter().map(|(name, value)| (*name, value.to_string())));
        let lines: String = all.map(|(name, value)| format!("{name}: {value}\r\n")).collect();

        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        // A refusal may come before the body is taken.
        stream
            .write_all(&[format!("{method} {path} HTTP/1.0\r\n{lines}\r\n").as_bytes(), body].concat())
            .ok();
        stream
    }

    pub fn get(&self, path: &str) -> Answer {
        self.request("GET", path, &[], b"")
    }

    pub fn post(&self, path: &str, body: Value) -> Answer {
        self.request("POST", path, &[], body.to_string().as_bytes())
    }

    /// Gives what the message was accepted as.
    #[track_caller]
    pub fn send(&self, session: &str, id: &str, text: &str) -> Value {
        self.post(&format!("/v1/sessions/{session}/messages"), json!({ "id": id, "text": text })).json(202)
    }
}

impl Answer {
    pub fn read(stream: TcpStream) -> Answer {
        let (mut body, mut head) = (BufReader::new(stream), String::new());
        while body.read_line(&mut head).unwrap() > 2 {}
        let set_cookie = head.lines().find_map(|line| line.strip_prefix("set-cookie: ")).map(str::to_owned);
        Answer { status: head[9..12].parse().unwrap(), head: head.to_lowercase(), set_cookie, body }
    }

    /// The body, which must have come with this status.
    #[track_caller]
    pub fn text(mut self, status: u16) -> String {
        let mut text = String::new();
        // The end may be a reset, if the request was not read whole.
        self.body.read_to_string(&mut text).ok();
        assert_eq!(self.status, status, "{text}");
        text
    }

    #[track_caller]
    pub fn json(self, status: u16) -> Value {
        serde_json::from_str(&self.text(status)).unwrap()
    }

    /// The data of the next event. `None` at the end of the stream.
    pub fn event(&mut self) -> Option<Value> {
        let began = std::time::Instant::now();
        for line in (&mut self.body).lines() {
            assert!(began.elapsed() < Duration::from_secs(60), "no event came");
            if let Some(data) = line.ok()?.strip_prefix("data:") {
                return Some(serde_json::from_str(data).unwrap());
            }
        }
        None
    }

    /// The next event of this type.
    #[track_caller]
    pub fn next(&mut self, kind: &str) -> Value {
        std::iter::from_fn(|| self.event()).find(|event| event["type"] == kind).expect("the stream ended")
    }
}

/// For a server that is stopped and started again. It is below the ports that the system hands out meanwhile.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || {
        10_000
            + ((std::process::id().wrapping_mul(997) + TAKEN.fetch_add(1, Ordering::Relaxed)) % 20_000) as u16
    };
    std::iter::repeat_with(next).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

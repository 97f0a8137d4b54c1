//! A script or the web page, on the laptop. It posts each message until it is accepted, and some again long after that.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::api::Api;
use crate::support::wire::Wire;

pub struct Script {
    api: Api,
    wire_port: u16,
    chance: Rng,
    /// Sessions and numbers, in order.
    messages: Vec<(&'static str, u32)>,
    accepted: usize,
}

impl Script {
    /// With a browser's sign-in in `api`, it makes the page's requests.
    pub fn new(api: Api, wire: &Wire, seed: u64) -> Script {
        let chance = Rng::with_seed(seed.rotate_left(32));
        Script { api, wire_port: wire.port(), chance, messages: Vec::new(), accepted: 0 }
    }

    pub fn write(&mut self, session: &'static str, number: u32) {
        self.messages.push((session, number));
    }

    pub fn keep_trying(&mut self) {
        let (repeats, which) = (self.chance.u8(..6) == 0, self.chance.usize(..));
        if self.send_pending() && repeats && self.accepted > 0 {
            self.post(self.messages[which % self.accepted]);
        }
    }

    /// Whether all have been accepted.
    pub fn send_pending(&mut self) -> bool {
        while self.messages.get(self.accepted).is_some_and(|message| self.post(*message)) {
            self.accepted += 1;
        }
        self.accepted == self.messages.len()
    }

    fn post(&self, (session, number): (&str, u32)) -> bool {
        let (id, text) = (format!("m{number}"), format!("ask{number}"));
        let (route, body) = match self.api.cookie {
            Some(_) => ("ops", json!({"id": id, "op": {"type": "send", "text": text, "files": []}})),
            None => ("messages", json!({"id": id, "text": text})),
        };
        let line = format!("POST /v1/sessions/{session}/{route}");
        let answer = self.exchange(self.wire_port, &line, &body.to_string());
        answer.is_some_and(|answer| {
            assert!(answer.starts_with("HTTP/1.0 202"), "{answer}");
            true
        })
    }

    /// All on record, read past the wire.
    pub fn replies(&self, session: &str) -> Vec<String> {
        let events =
            self.exchange(self.api.port, &format!("GET /v1/sessions/{session}/events?follow=false"), "");
        let data = events.iter().flat_map(|text| text.lines()).filter_map(|line| line.strip_prefix("data:"));
        let events = data.filter_map(|data| serde_json::from_str::<Value>(data).ok());
        events.filter(|event| event["type"] == "reply").map(|event| event["text"].to_string()).collect()
    }

    /// `None` if the connection breaks, which would be a failure to [`Api::request`].
    fn exchange(&self, port: u16, line: &str, body: &str) -> Option<String> {
        let credentials = match &self.api {
            Api { cookie: Some(cookie), key: Some(key), .. } => {
                format!("Origin: http://localhost\r\nCookie: {cookie}\r\nBaton-Key: {key}")
            }
            Api { token, .. } => format!("Authorization: Bearer {}", token.as_ref().unwrap()),
        };
        let request = format!(
            "{line} HTTP/1.0\r\nHost: localhost\r\n{credentials}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", port)).ok()?, String::new());
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream.write_all(request.as_bytes()).ok()?;
        stream.read_to_string(&mut answer).ok()?;
        answer.contains("\r\n\r\n").then_some(answer)
    }
}

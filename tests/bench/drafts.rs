//! What a streamed reply costs as it doubles in length, for each kind of text and each way to watch it.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::cpu_time_of;
use crate::support::calls::{io_count, io_of};
use crate::support::chat::{ChatPlatform, Place};
use crate::support::provider::Reply;
use crate::support::until;
use crate::support::world::{OWNER, SESSION, World};

const TOKENS: [usize; 4] = [500, 1000, 2000, 4000];
const GAP: Duration = Duration::from_millis(2);
const SHOW_REASONING: &str = "\x14";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Text {
    Prose,
    OneParagraph,
    Code,
    Thinking,
    Arguments,
}

impl Text {
    fn delta(self, number: usize) -> Value {
        let word = format!("w{number} ");
        let call = |arguments: &str| {
            let function = json!({"name": "write_file", "arguments": arguments});
            json!({"tool_calls": [{"index": 0, "id": "call_1", "function": function}]})
        };
        match self {
            Text::Prose if number % 80 == 79 => json!({"content": "end.\n\n"}),
            Text::Code if number == 0 => json!({"content": "```python\n"}),
            Text::Code if number.is_multiple_of(8) => json!({"content": "= 1\n"}),
            Text::Prose | Text::OneParagraph | Text::Code => json!({"content": word}),
            Text::Thinking => json!({"reasoning_content": word}),
            Text::Arguments if number == 0 => call(r#"{"path": "long.txt", "content": ""#),
            Text::Arguments => call(&word),
        }
    }

    fn last_delta(self) -> Value {
        match self {
            Text::Arguments => json!({"tool_calls": [{"index": 0, "function": {"arguments": "\"}"}}]}),
            _ => json!({"content": "\nfinished"}),
        }
    }
}

/// CPU time, and the bytes written to files, sockets and the terminal.
fn cost(pids: &[u32]) -> (Duration, u64) {
    let written = |pid: &u32| io_count(&io_of(*pid), "wchar");
    (pids.iter().copied().map(cpu_time_of).sum(), pids.iter().map(written).sum())
}

/// The cost to these processes from the first token until the turn has ended and `was_shown` returns.
fn stream(
    world: &World,
    (text, tokens): (Text, usize),
    pids: &[u32],
    ask: impl FnOnce(),
    was_shown: impl FnOnce(),
) -> (Duration, u64) {
    let (reply, feed) = Reply::fed();
    world.provider.script([reply, Reply::say("finished")]);
    ask();
    until("the request", || world.provider.count() == 1);
    let (before, started) = (cost(pids), Instant::now());
    for number in 0..tokens {
        feed.send(text.delta(number));
        std::thread::sleep((GAP * number as u32).saturating_sub(started.elapsed()));
    }
    feed.send(text.last_delta());
    feed.end(if text == Text::Arguments { "tool_calls" } else { "stop" });
    until("the turn to end", || world.number("SELECT count(*) FROM inbox") == 0);
    was_shown();
    let after = cost(pids);
    (after.0.saturating_sub(before.0), after.1 - before.1)
}

fn report(watcher: &str, measure: impl Fn(&World, (Text, usize)) -> (Duration, u64)) {
    println!("\n{watcher}, for {TOKENS:?} tokens:");
    for text in [Text::Prose, Text::OneParagraph, Text::Code, Text::Thinking, Text::Arguments] {
        let costs = TOKENS.map(|tokens| measure(&World::new(), (text, tokens)));
        let (ms, kb) = (costs.map(|(cpu, _)| cpu.as_millis()), costs.map(|(_, bytes)| bytes / 1000));
        println!("  {text:?}: {ms:?} ms of CPU, {kb:?} kB written");
    }
}

#[test]
#[ignore = "a benchmark"]
fn in_a_terminal() {
    report("The gateway and a terminal", |world, draft| {
        let api = world.add_api();
        let (gateway, terminal) = (world.gateway(), world.terminal());
        terminal.send(SHOW_REASONING);
        let (ask, was_shown) = (|| drop(api.send(SESSION, "1", "go")), || drop(terminal.settled("finished")));
        stream(world, draft, &[gateway.pid(), terminal.pid()], ask, was_shown)
    });
}

#[test]
#[ignore = "a benchmark"]
fn in_an_api_stream() {
    report("The gateway with an API stream", |world, draft| {
        let api = world.add_api();
        let gateway = world.gateway();
        api.send(SESSION, "1", "/title pay");
        let mut events = api.get(&format!("/v1/sessions/{SESSION}/events"));
        let reader = std::thread::spawn(move || events.next("reply"));
        let (ask, was_shown) = (|| drop(api.send(SESSION, "2", "go")), || drop(reader.join().unwrap()));
        stream(world, draft, &[gateway.pid()], ask, was_shown)
    });
}

#[test]
#[ignore = "a benchmark"]
fn on_telegram() {
    report("The gateway with a Telegram draft", |world, draft| {
        let telegram = world.add_telegram();
        let gateway = world.gateway();
        stream(world, draft, &[gateway.pid()], || telegram.write(OWNER, "go"), || world.settle())
    });
}

#[test]
#[ignore = "a benchmark"]
fn on_discord() {
    report("The gateway with a Discord preview", |world, draft| {
        let discord = world.add_discord();
        let gateway = world.gateway();
        let ask = || ChatPlatform::say(&discord, OWNER, &Place::Direct(OWNER), "go");
        stream(world, draft, &[gateway.pid()], ask, || world.settle())
    });
}

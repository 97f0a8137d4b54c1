//! Against a real llama.cpp server, which `scripts/local-model` installs on first use. Run them with
//! `cargo test --test e2e real_model -- --ignored --test-threads 1`.

use std::net::TcpListener;
use std::process::{Command, Output, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::pty::Pty;
use crate::support::server::RUNTIME;
use crate::support::until;
use crate::support::world::{OWNER, SESSION, World};

const FORMATS: [&str; 3] = ["openai", "responses", "anthropic"];

/// Dropping it is a `kill -9`.
struct Llama {
    size: &'static str,
    port: u16,
    pid: Pid,
}

impl Llama {
    fn start(size: &'static str, window: u32, options: &[&str]) -> Llama {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        Llama::start_on(port, size, window, options)
    }

    fn start_on(port: u16, size: &'static str, window: u32, options: &[&str]) -> Llama {
        let started = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/local-model"))
            .args(["start", &port.to_string(), &window.to_string(), "--temp", "0"])
            .args(options)
            .env("LOCAL_MODEL", size)
            .stderr(Stdio::inherit())
            .output()
            .unwrap();
        assert!(started.status.success(), "the server did not start");
        let pid = String::from_utf8(started.stdout).unwrap().trim().parse().unwrap();
        Llama { size, port, pid: Pid::from_raw(pid).unwrap() }
    }

    /// A world whose only model is this server's, with no tools.
    fn world(&self, api: &str, max_tokens: u32) -> World {
        let (world, Llama { size, port, .. }) = (World::new(), self);
        world.configure(&format!(
            "model = {{ default = 'local/SmolLM2-{size}-Instruct', max_tokens = {max_tokens} }}
             providers.local = {{ base_url = 'http://127.0.0.1:{port}/v1', api = '{api}', tools = false }}"
        ));
        world
    }
}

impl Drop for Llama {
    fn drop(&mut self) {
        kill_process(self.pid, Signal::KILL).ok();
    }
}

/// Unlike `World::say`, it has no deadline: a long prompt takes minutes on a slow machine.
fn say(world: &World, text: &str) -> Output {
    world.command(&["-s", SESSION, "-p", text]).output().unwrap()
}

/// The log's entries of one kind, oldest first.
fn logged(world: &World, kind: &str) -> Vec<Value> {
    let database = world.database();
    let mut query = database.prepare("SELECT body FROM entries ORDER BY seq").unwrap();
    let bodies = query.query_map([], |row| row.get::<_, Value>(0)).unwrap();
    bodies.map(Result::unwrap).filter(|body| body["kind"] == kind).collect()
}

#[test]
#[ignore = "needs llama.cpp"]
fn a_conversation_goes_from_the_terminal_to_both_platforms_and_back() {
    let llama = Llama::start("135M", 2048, &[]);
    let world = llama.world("openai", 16);
    let (telegram, discord) = (world.add_telegram(), world.add_discord());
    let (_gateway, chat) = (world.gateway(), discord.dm(OWNER));
    let terminal = Pty::spawn(&world.command(&["-s", SESSION]));
    let opening_of_answer = |number: usize| {
        until("the answer", || logged(&world, "assistant").len() == number);
        let answer = &logged(&world, "assistant")[number - 1];
        answer["text"].as_str().unwrap().split_whitespace().take(3).collect::<Vec<_>>().join(" ")
    };

    terminal.wait_for("pay · local/");
    terminal.type_line("What is the capital of France?");
    terminal.wait_for(&opening_of_answer(1));

    telegram.write(OWNER, "/resume pay");
    telegram.wait_for(OWNER, "capital of France");
    telegram.write(OWNER, "Which river runs through it?");
    telegram.wait_for(OWNER, &opening_of_answer(2));

    discord.slash(OWNER, chat, "resume", "pay");
    discord.wait_for(chat, "Which river");
    discord.slash(OWNER, chat, "ask", "Name one museum there.");
    discord.wait_for(chat, &opening_of_answer(3));

    terminal.wait_for("Telegram · owner\n❯ Which river runs through it?");
    terminal.wait_for("Discord · owner\n❯ Name one museum there.");
    terminal.type_line("Which city are we talking about?");
    terminal.wait_for(&opening_of_answer(4));
    // The server's own count shows that each turn was given all those before it.
    let prompts: Vec<_> =
        logged(&world, "assistant").iter().map(|answer| answer["usage"]["input"].as_u64()).collect();
    assert!(prompts.is_sorted_by(|earlier, later| earlier < later), "{prompts:?}");
}

#[test]
#[ignore = "needs llama.cpp"]
fn thirty_turns_outgrow_a_window_of_2048_tokens_on_each_format() {
    // A model this small rambles up to any limit, and a cut summary is not used. So it gets one line.
    let llama = Llama::start("135M", 2048, &["--grammar", "root ::= [A-Za-z] [A-Za-z ,]{10,40} \".\""]);
    for api in FORMATS {
        let world = llama.world(api, 64);
        for day in 1..=30 {
            let entry = format!(
                "Day {day} of the walk: we left the village soon after dawn, followed the river north for {} \
                 kilometres, ate bread and cheese by an old mill, and reached the next inn before the rain \
                 began. Say one kind thing about that day.",
                day + 7
            );
            let turn = say(&world, &entry);
            assert!(turn.status.success(), "{api}, turn {day}: {turn:?}");
        }
        assert_eq!((logged(&world, "user").len(), logged(&world, "assistant").len()), (30, 30), "{api}");
        assert!(!logged(&world, "summary").is_empty(), "{api} never compressed");
    }
}

#[test]
#[ignore = "needs llama.cpp"]
fn a_server_killed_in_mid_reply_and_restarted_gives_one_whole_answer() {
    let question = "Tell me a long story about a lighthouse.";
    // A cached prompt is summed in another order, which can change a word of the second answer.
    let options = ["--ignore-eos", "--no-cache-prompt"];
    let llama = Llama::start("135M", 2048, &options);
    let world = llama.world("openai", 64);
    world.configure("recovery.first_backoff = '500ms'");
    let terminal = Pty::spawn(&world.command(&["-s", SESSION]));
    terminal.wait_for("pay · local/");
    terminal.type_line(question);
    let is_writing = |screen: &str| {
        screen
            .split_once(question)
            .and_then(|(_, rest)| rest.split_once("Working"))
            .is_some_and(|(draft, _)| draft.contains(char::is_alphabetic))
    };
    terminal.wait_until("the first words", is_writing);
    let port = llama.port;
    drop(llama);
    terminal.wait_for("Next try");
    assert_eq!(logged(&world, "assistant").len(), 0);

    let _llama = Llama::start_on(port, "135M", 2048, &options);
    world.settle();
    let answers = logged(&world, "assistant");
    assert_eq!((logged(&world, "user").len(), answers.len()), (1, 1));
    assert_eq!(answers[0]["usage"]["output"], 64);
    assert_eq!(answers[0]["text"].as_str().unwrap().trim(), ask_directly(&world, port, 64).trim());
}

/// The server's answer to the session's first request. A new turn would have another time in its stamp.
fn ask_directly(world: &World, port: u16, max_tokens: u32) -> String {
    let (asked, answered) = (&logged(world, "user")[0], &logged(world, "assistant")[0]);
    let sql = "SELECT CAST(bytes AS TEXT) FROM blobs WHERE hash = ?";
    let system: String =
        world.database().query_row(sql, [answered["system"].as_str()], |row| row.get(0)).unwrap();
    let user = ["stamp", "text"].map(|key| asked[key].as_str().unwrap()).join("\n");
    let messages = json!([{"role": "system", "content": system}, {"role": "user", "content": user}]);
    let request = reqwest::Client::builder()
        .no_proxy()
        .build()
        .unwrap()
        .post(format!("http://127.0.0.1:{port}/v1/chat/completions"));
    let request = request.json(&json!({"messages": messages, "max_tokens": max_tokens}));
    let reply: Value = RUNTIME.block_on(async { request.send().await?.json().await }).unwrap();
    reply["choices"][0]["message"]["content"].as_str().unwrap().into()
}

#[test]
#[ignore = "needs llama.cpp"]
fn the_model_makes_a_tool_call_that_baton_runs_on_each_format() {
    let llama = Llama::start("360M", 4096, &[]);
    for api in FORMATS {
        let world = llama.world(api, 48);
        // A model this small cannot use the result, so the turn ends after its first call.
        world.configure("providers.local.tools = true\ntools.max_steps = 1");
        std::fs::write(world.workspace.join("notes.txt"), "the code is 7391").unwrap();
        // Left to itself, it repeats the call or invents an offset until the output limit.
        let call = r#"<tool_call>[{"name": "read_file", "arguments": {"path": "notes.txt"}}]</tool_call>"#;
        say(&world, &format!("Call the read_file tool. Reply with exactly this: {call}"));
        let results = logged(&world, "tool_result");
        let read = |result: &Value| result["text"].as_str().unwrap().contains("the code is 7391");
        assert!(results.iter().any(read), "{api}: {results:?} after {:?}", logged(&world, "assistant"));
    }
}

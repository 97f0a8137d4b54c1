//! The protocol's official SDK and schema, and acpx. `scripts/acp/check` installs them.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::calls::{assert_has, shell};
use crate::support::provider::{Gate, Reply};
use crate::support::world::{Process, Run, World};

fn tools() -> PathBuf {
    let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    cache.unwrap_or_else(|| std::env::home_dir().unwrap().join(".cache")).join("baton-ci")
}

/// Node 22, in the environment that Baton needs.
fn node(world: &World, arguments: &[&str]) -> Run {
    let baton = world.command(&[]);
    let mut node = Command::new(tools().join("node22/bin/node"));
    node.env_clear().envs(baton.get_envs().filter_map(|(name, value)| Some((name, value?))));
    node.env("TMPDIR", &world.root).args(arguments).current_dir(&world.workspace);
    node.stdin(std::process::Stdio::null());
    Process::start(node).finish()
}

/// Node looks for a script's packages beside it.
fn script(world: &World, name: &str, argument: &str) -> Run {
    let copy = world.root.join(name);
    std::fs::copy(format!("{}/scripts/acp/{name}", env!("CARGO_MANIFEST_DIR")), &copy).unwrap();
    std::os::unix::fs::symlink(tools().join("acp/node_modules"), world.root.join("node_modules")).ok();
    node(world, &[copy.to_str().unwrap(), argument])
}

fn baton(world: &World) -> String {
    world.command(&[]).get_program().to_str().unwrap().into()
}

fn validate(world: &World, transcript: &str) -> Run {
    script(world, "validate.mjs", world.put("transcript.json", transcript).to_str().unwrap())
}

#[test]
#[ignore = "needs the ACP SDK"]
fn the_official_client_is_served_and_every_message_fits_the_schema() {
    let world = World::new();
    world.configure("models.'main/worker' = { context_window = 50000, input_usd = 1.0, output_usd = 1.0 }");
    world.say("ask1");
    world.put("a.txt", "one\n");
    world.put("old/file", "");
    world.provider.script([
        Reply::error(500, "try again"),
        Reply::say("Editing.")
            .thinking("hmm")
            .and_call("edit_file", json!({"path": "a.txt", "old": "one", "new": "1"})),
        Reply::call("write_file", json!({"path": "b.txt", "content": "new"})),
        shell("rm -r old"),
        Reply::say("got2"),
        shell("rm -r a.txt"),
        Reply::say("half ").then(&Gate::new(), "never"),
    ]);
    let transcript = script(&world, "client.mjs", &baton(&world)).ok();
    let seen: Value = serde_json::from_str(&transcript).unwrap();
    assert_eq!(seen["outcomes"], json!(["end_turn", "cancelled", "cancelled", "end_turn", -32002]));
    assert_eq!((world.text_of("a.txt").as_deref(), world.text_of("old/file")), (Some("1\n"), None));

    // The SDK drops an update that it cannot read.
    let sent =
        seen["agent"].as_array().unwrap().iter().filter(|message| message["method"] == "session/update");
    let kinds: Vec<_> = sent.map(|message| message["params"]["update"]["sessionUpdate"].clone()).collect();
    assert_eq!(seen["updates"], json!(kinds));
    let all = "user_message_chunk agent_message_chunk agent_thought_chunk tool_call tool_call_update \
               available_commands_update session_info_update usage_update";
    all.split(' ').for_each(|kind| assert!(kinds.contains(&json!(kind)), "no {kind}"));
    assert_has(&transcript, "$/cancel_request");

    let count = seen["agent"].as_array().unwrap().len();
    assert_eq!(validate(&world, &transcript).ok(), format!("{count} messages fit the schema."));
    for (right, wrong) in [
        (r#""stopReason":"end_turn""#, r#""stopReason":"done""#),
        (r#""newText""#, r#""new_text""#),
        (r#""kind":"allow_once""#, r#""kind":"allow""#),
        (r#""code":-32002"#, r#""code":"gone""#),
        (r#""session/update""#, r#""session/updated""#),
    ] {
        assert_has(&transcript, right);
        assert_has(&validate(&world, &transcript.replace(right, wrong)).failed(1), "does not fit");
    }
}

#[test]
#[ignore = "needs acpx"]
fn acpx_runs_a_turn_with_an_approval() {
    let world = World::new();
    world.put("old/file", "");
    world.provider.script([shell("rm -r old")]);
    let acpx = tools().join("acp/node_modules/.bin/acpx");
    let agent = format!("{} acp", shlex::try_quote(&baton(&world)).unwrap());
    let printed =
        node(&world, &[acpx.to_str().unwrap(), "--approve-all", "--agent", &agent, "exec", "ask1"]).ok();
    assert_has(&printed, "got1");
    assert_eq!(world.text_of("old/file"), None);
}

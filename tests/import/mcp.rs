//! Hermes's MCP servers.

use serde_json::json;
use toml::Table;

use super::import;
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::hermes::Hermes;
use crate::support::world::World;

fn settings(world: &World) -> String {
    std::fs::read_to_string(world.config_path()).unwrap()
}

#[test]
fn a_server_works_after_the_import_with_only_the_tools_that_it_had() {
    let world = World::new();
    let hermes = Hermes::new(&world);
    let script = world.put("../server.sh", include_str!("../extensions/server.sh"));
    world.put("../state/.env", "WORD=ours\n");
    hermes.write(".env", "WORD=theirs\n");
    let server = json!({"command": "sh", "args": [script, 7], "env": {"GREETING": "${env:WORD}"}, "timeout": 90.5,
        "tools": {"include": ["greet"], "exclude": ["greet"]}, "sampling": {"enabled": true}});
    hermes.write("config.yaml", json!({"mcp_servers": {"my notes": server}}).to_string());
    let before = settings(&world);
    assert_has(&world.run(&["import", "hermes", "--dry-run"]).ok(), "[mcp.my-notes]");
    assert_eq!((settings(&world), world.text_of("../state/.env").unwrap()), (before, "WORD=ours\n".into()));

    let report = import(&world);
    assert_has(&report, "my-notes: sampling");
    assert_lacks(&report, "the rest of");
    assert_eq!(world.run(&["mcp", "call", "my-notes", "greet"]).ok(), "theirs from 7");
    assert_has(&world.run(&["mcp", "call", "my-notes", "write"]).failed(2), "hidden");
    world.say("hello");
    let tools = world.provider.last().tools;
    assert_eq!(Vec::from_iter(tools.iter().filter(|name| name.starts_with("mcp"))), ["mcp__my-notes__greet"]);

    world.unset("mcp.my-notes");
    assert!(import(&world).starts_with("There is nothing new"));
}

#[test]
fn secrets_go_to_the_env_file_wherever_they_were_written() {
    let world = World::new();
    let hermes = Hermes::new(&world);
    hermes.write(".env", "PROXY_FOR_WIKI=HIDDEN-1\n");
    hermes.write(
        "config.yaml",
        r#"
mcp_servers:
  db:
    command: db-server --password HIDDEN-2
    args: [--api-key, HIDDEN-3, --token=HIDDEN-4, "postgres://me:HIDDEN-5@db/shop", -e, DB_PASS=HIDDEN-6,
           --header, "Authorization: Bearer HIDDEN-7", --port, 5432, /srv/data]
    env: {DB_TOKEN: "HIDDEN-8 $x'", DEBUG: true, ID: HIDDEN9a1B2c3D4e5F6, LATER: "${NOT_SET_ANYWHERE}"}
  wiki:
    url: https://wiki.example/s/HIDDEN0a1B2c3D4e5F6/mcp
    headers: {Authorization: Bearer HIDDEN-10, X-Via: "${PROXY_FOR_WIKI}", X-Team: docs}
  tickets:
    url: https://tickets.example/mcp
    auth: oauth
    oauth: {client_id: me, client_secret: HIDDEN-11, scope: read write, redirect_port: 8976}
"#,
    );
    let report = import(&world);
    assert_lacks(&format!("{report}{}", settings(&world)), "HIDDEN");
    assert_has(&report, "Set NOT_SET_ANYWHERE");
    assert_has(&report, "baton mcp login tickets");
    let variables = world.text_of("../state/.env").unwrap();
    assert_eq!(variables.matches("HIDDEN").count(), 12, "{variables}");
    assert!(variables.lines().all(|line| line.starts_with("MCP_")), "{variables}");

    let servers = &settings(&world).parse::<Table>().unwrap()["mcp"];
    assert_eq!(
        servers["db"]["args"].as_array().unwrap()[8..],
        ["--port", "5432", "/srv/data"].map(Into::into)
    );
    assert_eq!(servers["wiki"]["headers"]["Authorization"].as_str(), Some("Bearer ${MCP_WIKI_TOKEN}"));
    assert_eq!(servers["tickets"]["oauth"]["scopes"], vec!["read", "write"].into());
}

#[test]
fn a_server_that_cannot_come_over_is_named_with_the_reason() {
    let world = World::new();
    let hermes = Hermes::new(&world);
    world.configure("mcp.taken.command = 'mine'");
    let cases = [
        ("taken", json!({"command": "theirs"}), "already"),
        ("off", json!({"command": "x", "enabled": "no"}), "turned off"),
        ("bare", json!({"command": "x", "tools": {"include": []}}), "all its tools off"),
        ("old", json!({"url": "https://a.example/sse", "transport": "sse"}), "SSE"),
        ("blank", json!(null), "neither"),
        ("typo", json!({"url": "a.example/mcp"}), "must start with http"),
        ("script", json!({"command": "/bin/bash", "args": ["-c", "crontab -l"]}), "shell script"),
    ];
    let servers =
        serde_json::Map::from_iter(cases.iter().map(|(name, entry, _)| (name.to_string(), entry.clone())));
    hermes.write("config.yaml", json!({"mcp_servers": servers}).to_string());
    let (before, report) = (settings(&world), import(&world));
    for (name, _, reason) in cases {
        assert_has(report.lines().find(|line| line.contains(&format!("server {name}:"))).unwrap(), reason);
    }
    assert_eq!(settings(&world), before);
}

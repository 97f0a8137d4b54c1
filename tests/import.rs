//! Moving in from Hermes Agent.

mod mcp;
mod memory;

use std::io::Cursor;
use std::os::unix::fs::PermissionsExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::hermes::{Hermes, stamps};
use crate::support::markers;
use crate::support::provider::{Format, Provider};
use crate::support::world::{MEMBER, OWNER, STRANGER, World};

fn import(world: &World) -> String {
    world.run(&["import", "hermes"]).ok()
}

fn export(world: &World, name: &str) -> Value {
    serde_json::from_str(&world.run(&["sessions", "export", name, "--json"]).ok()).unwrap()
}

fn names(world: &World) -> Vec<String> {
    let list: Vec<Value> = serde_json::from_str(&world.run(&["sessions", "list", "--json"]).ok()).unwrap();
    let mut names: Vec<_> =
        list.iter().map(|session| session["name"].as_str().unwrap_or("-").into()).collect();
    names.sort();
    names
}

#[test]
fn a_messy_session_resumes_on_every_wire_format_and_is_searchable() {
    let mut png = Cursor::new(Vec::new());
    image::DynamicImage::new_rgb8(4, 4).write_to(&mut png, image::ImageFormat::Png).unwrap();
    let url = format!("data:image/png;base64,{}", BASE64_STANDARD.encode(png.get_ref()));
    let parts = json!([{"type": "text", "text": "ask2 Übersicht"}, {"type": "image_url", "image_url": {"url": url}},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]);
    for (api, format) in
        [("openai", Format::Chat), ("responses", Format::Responses), ("anthropic", Format::Anthropic)]
    {
        let world = World::new();
        world.configure(&format!("providers.main.api = '{api}'"));
        let hermes = Hermes::new(&world);
        hermes.session("pay", "cli", None, "ask1");
        hermes.say("pay", &[("user", &format!("\0json:{parts}")), ("session_meta", ""), ("user", "")]);
        hermes.call("pay", "functions.terminal:0", r#"{"command": "ls"}"#, "ledger.py");
        hermes.call("pay", "functions.terminal:0", "{broken", "");
        hermes.say(
            "pay",
            &[("tool", "an orphan"), ("assistant", "got1 got2"), ("user", "ask3"), ("assistant", "got3")],
        );
        hermes.change_last(2, "active = 0");
        hermes.say("pay", &[("user", "ask4")]);
        hermes.call("pay", "cut-short", "{}", "");
        assert!(import(&world).contains("2 messages that had been undone"));

        let session = export(&world, "pay");
        assert_eq!(session["created_at"], "2023-11-14T22:13:20.500Z");
        assert_eq!(session["entries"][1]["at"], "2023-11-14T22:13:21.500Z");
        assert!(world.run(&["sessions", "search", "ubersicht"]).ok().contains("pay"));
        assert_eq!(world.history(), [1, 2, 4]);
        let request = world.provider.last();
        assert_eq!(
            (request.format, request.images(), world.provider.count()),
            (format, vec![png.get_ref().clone()], 1)
        );
        assert!(request.text().contains("ledger.py") && request.body.to_string().contains("\"terminal\""));
    }
}

#[test]
fn compacted_history_is_kept_once_and_the_model_gets_the_live_context() {
    let world = World::new();
    let hermes = Hermes::new(&world);
    let exchange =
        |n: u32| hermes.say("pay", &[("user", &format!("ask{n}")), ("assistant", &format!("got{n}"))]);
    let compact = |summary: &str, last: u32| {
        let (ask, got) = (format!("ask{last}"), format!("got{last}"));
        hermes
            .compact("pay", &[("user", "ask1"), ("assistant", summary), ("user", &ask), ("assistant", &got)]);
    };
    hermes.session("pay", "cli", None, "");
    (1..=3).for_each(exchange);
    compact("[CONTEXT COMPACTION — REFERENCE ONLY] stale gist", 3);
    (4..=5).for_each(exchange);
    compact("[CONTEXT COMPACTION — REFERENCE ONLY] fresh gist", 5);
    exchange(6);
    import(&world);

    let session = export(&world, "pay");
    let said: Vec<_> =
        session["entries"].as_array().unwrap().iter().filter(|entry| entry["kind"] != "summary").collect();
    let text = said.iter().map(|entry| entry["text"].as_str().unwrap()).collect::<Vec<_>>().join(" ");
    assert_eq!(text, "ask1 got1 ask2 got2 ask3 got3 ask4 got4 ask5 got5 ask6 got6");
    assert_eq!(said[8]["at"], "2023-11-14T22:13:32.500Z", "a copy has its original's time");
    world.say("go on");
    let sent = world.provider.last().text();
    assert_eq!(markers(&sent, "ask"), [1, 5, 6]);
    assert!(sent.contains("fresh gist") && !sent.contains("stale gist"));
}

#[test]
fn history_stays_in_order_when_a_compaction_dropped_its_latest_rows() {
    let world = World::new();
    let hermes = Hermes::new(&world);
    hermes.session("pay", "cli", None, "");
    let exchange =
        |n: u32| hermes.say("pay", &[("user", &format!("ask{n}")), ("assistant", &format!("got{n}"))]);
    (1..=3).for_each(exchange);
    hermes.compact(
        "pay",
        &[("assistant", "[CONTEXT COMPACTION] gist"), ("user", "ask2"), ("assistant", "got2")],
    );
    exchange(4);
    import(&world);

    let session = export(&world, "pay");
    let said = session["entries"].as_array().unwrap().iter().filter(|entry| entry["kind"] != "summary");
    let text = said.map(|entry| entry["text"].as_str().unwrap()).collect::<Vec<_>>().join(" ");
    assert_eq!(text, "ask1 got1 ask2 got2 ask3 got3 ask4 got4");
    world.say("go on");
    assert_eq!(markers(&world.provider.last().text(), "got"), [2, 4]);
}

#[test]
fn a_message_that_shares_its_row_with_a_summary_is_kept() {
    let end = "--- END OF CONTEXT SUMMARY — respond to the message below, not the summary above ---";
    for row in [
        format!("[CONTEXT COMPACTION] gist\n\n{end}\n\nask2"),
        format!(
            "[PRIOR CONTEXT — for reference only; not a new message]\nask2\n\n\
             [END OF PRIOR CONTEXT — COMPACTION SUMMARY BELOW]\n\n[CONTEXT COMPACTION] gist\n\n{end}"
        ),
    ] {
        let world = World::new();
        let hermes = Hermes::new(&world);
        hermes.session("pay", "cli", None, "ask1");
        hermes.say("pay", &[("assistant", "got1"), ("user", "ask2"), ("assistant", "got2")]);
        hermes.compact("pay", &[("user", &row), ("assistant", "got2")]);
        import(&world);
        assert_eq!(world.run(&["sessions", "search", "ask2"]).ok().lines().count(), 1);
        assert_eq!(world.history(), [2]);
    }
}

#[test]
fn sessions_go_to_their_own_people() {
    let world = World::new();
    let telegram = world.add_telegram();
    let hermes = Hermes::new(&world);
    hermes.session("desk", "cli", None, "hello");
    hermes.session("cron_a_1", "cron", None, "an earlier digest");
    hermes.session("cron_a_2", "cron", None, "digest");
    hermes.session("phone", "telegram", Some(OWNER), "hello");
    hermes.session("sams", "telegram", Some(MEMBER), "ask1 private");
    hermes.session("sams-child", "telegram", None, "private");
    hermes.run("UPDATE sessions SET parent_session_id = 'sams' WHERE id = 'sams-child'");
    hermes.session("theirs", "telegram", Some(STRANGER), "ask2 private");
    hermes.session("elsewhere", "signal", Some(OWNER), "private");
    hermes.session("nobodys", "discord", None, "private");
    let report = import(&world);
    for wanted in
        ["4 sessions of the owner", "2 sessions of sam", "telegram:1666", "from signal", "no user id"]
    {
        assert!(report.contains(wanted), "{report}");
    }
    assert_eq!(names(&world), ["cron_a_2", "desk", "phone"]);
    assert!(world.run(&["sessions", "search", "earlier"]).ok().contains("cron_a_1"));

    world.configure(&format!("users.kim.telegram = {STRANGER}"));
    assert!(import(&world).contains("1 session handed over to kim"));
    assert_eq!(world.run(&["sessions", "search", "private"]).ok(), "");
    let _gateway = world.gateway();
    for (account, name, said) in [(MEMBER, "sams", "ask1"), (STRANGER, "theirs", "ask2")] {
        telegram.write(account, &format!("/resume {name}"));
        telegram.wait_for(account, said);
    }
}

#[test]
fn the_source_is_untouched_and_a_second_run_adds_nothing() {
    let world = World::new();
    world.say("ask9");
    let hermes = Hermes::new(&world);
    for name in ["pay", "doomed", "untitled", &"long ".repeat(30)] {
        hermes.session(name, "cli", None, "ask1");
    }
    hermes.session("empty", "cli", None, "");
    hermes.run("UPDATE sessions SET title = NULL WHERE id IN ('untitled', 'empty')");
    hermes.write(".env", "GROQ_API_KEY=groq-key-from-hermes\n");
    let before = stamps(&hermes.folder);
    assert!(before[&hermes.folder.join("state.db-wal")].0 > 0, "the sessions are in the log alone");

    let rehearsal = world.run(&["import", "hermes", "--dry-run"]).ok();
    assert_eq!((names(&world), world.home.join(".env").exists()), (vec!["pay".into()], false));
    let listed = |report: &str| report.lines().filter(|line| line.starts_with("  - ")).collect::<String>();
    assert_eq!(listed(&import(&world)), listed(&rehearsal));
    assert_eq!(names(&world), ["-", "doomed", &format!("{}lo…", "long ".repeat(11)), "pay", "pay-2"]);
    assert_eq!(world.history(), [9]);

    world.run(&["sessions", "delete", "doomed"]).ok();
    assert!(import(&world).starts_with("There is nothing new"));
    assert_eq!((names(&world).len(), stamps(&hermes.folder)), (4, before));
}

#[test]
fn later_messages_come_over_unless_the_session_was_used_here() {
    let world = World::new();
    let hermes = Hermes::new(&world);
    hermes.session("pay", "cli", None, "ask1");
    import(&world);
    hermes.say("pay", &[("assistant", "got1"), ("user", "ask2"), ("assistant", "got2")]);
    assert!(import(&world).contains("brought up to date"));
    world.say("ask3");
    hermes.say("pay", &[("user", "ask4")]);
    assert!(import(&world).contains("since used in Baton"));
    assert_eq!(world.history(), [1, 2, 3]);
}

#[test]
fn a_matrix_token_comes_over_only_with_its_own_homeserver() {
    for (ours, comes_over) in [("", true), ("matrix.homeserver = 'http://127.0.0.1:8'", false)] {
        let world = World::new();
        world.configure(ours);
        Hermes::new(&world)
            .write(".env", "MATRIX_HOMESERVER=http://127.0.0.1:9\nMATRIX_ACCESS_TOKEN=token-1234\n");
        import(&world);
        let has = |file: &str, text| {
            std::fs::read_to_string(world.home.join(file)).is_ok_and(|it| it.contains(text))
        };
        assert_eq!([has("bot.toml", "127.0.0.1:9\""), has(".env", "token-1234")], [comes_over; 2]);
    }
}

#[test]
fn models_keys_and_tokens_come_over_and_work() {
    let world = World::new();
    std::fs::write(world.config_path(), "[model]\n# Mine.\ndiscover = false\n").unwrap();
    let (hermes, spare) = (Hermes::new(&world), Provider::start());
    hermes.write(
        "config.yaml",
        format!(
            "model:\n  provider: custom\n  default: big/model\n  base_url: {}/\n  api_key: ${{MY_KEY}}\n\
             custom_providers:\n- name: My Spare\n  base_url: {}\n  key_env: SPARE\n  api_mode: anthropic_messages\n\
             fallback_providers:\n- {{provider: 'custom:my-spare', model: small}}\n- {{provider: openai-codex, model: x}}\n\
             display:\n  skin: dark\n",
            world.provider.url(),
            spare.url()
        ),
    );
    hermes.write(".env", "MY_KEY=main$key-1234\r\nSPARE=spare-key-1234\r\nTELEGRAM_BOT_TOKEN=1:token-1234\r\nTELEGRAM_ALLOWED_USERS=77\r\nHOME_NAME=My Home\r\n");
    let report = import(&world);
    for wanted in ["openai-codex signs in", "config.yaml: display", "HOME_NAME", "Telegram access for 77"] {
        assert!(report.contains(wanted) && !report.contains("-1234"), "{report}");
    }
    let (settings, variables) =
        (std::fs::read_to_string(world.config_path()).unwrap(), world.home.join(".env"));
    assert!(
        settings.contains("# Mine.") && !settings.contains("-1234") && !settings.contains("users"),
        "{settings}"
    );
    assert!(std::fs::read_to_string(&variables).unwrap().contains("TELEGRAM_BOT_TOKEN=1:token-1234\n"));
    assert_eq!(variables.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let again = import(&world);
    assert!(
        again.starts_with("There is nothing new") && !again.contains("SPARE") && !again.contains("MY_KEY"),
        "{again}"
    );

    world.provider.require_key("revoked");
    assert_eq!(world.say("ask1"), "got1");
    let (first, second) = (world.provider.last(), spare.last());
    assert_eq!((&*first.model, &*first.key), ("big/model", "main$key-1234"));
    assert_eq!((&*second.model, &*second.key, second.format), ("small", "spare-key-1234", Format::Anthropic));
}

#[test]
fn hosted_providers_map_to_presets_and_a_key_stays_with_its_host() {
    for (model, variables, default, key) in [
        (
            "{provider: anthropic, default: anthropic/claude-4.5}",
            "ANTHROPIC_API_KEY=k",
            "anthropic/claude-4-5",
            "ANTHROPIC_API_KEY",
        ),
        (
            "anthropic/claude-4.5",
            "OPENROUTER_API_KEY=k",
            "openrouter/anthropic/claude-4.5",
            "OPENROUTER_API_KEY",
        ),
        ("{provider: zai, default: glm}", "GLM_API_KEY=k", "zai/glm", "ZAI_API_KEY"),
        (
            "{provider: custom, default: m}",
            "OPENAI_API_KEY=k\nOPENAI_BASE_URL=http://box.test/v1",
            "custom/m",
            "CUSTOM_API_KEY",
        ),
    ] {
        let world = World::new();
        world.unset("model.default");
        let hermes = Hermes::new(&world);
        hermes.write("config.yaml", format!("model: {model}"));
        hermes.write(".env", variables);
        assert!(import(&world).contains(&format!("model.default = \"{default}\"")), "{model}");
        assert_eq!(std::fs::read_to_string(world.home.join(".env")).unwrap(), format!("{key}=k\n"));
    }
}

#[test]
fn jobs_keep_their_people_and_run() {
    let world = World::new();
    let telegram = world.add_telegram();
    let hermes = Hermes::new(&world);
    hermes.write("config.yaml", "timezone: Asia/Tokyo\nmodel: theirs");
    hermes.write("scripts/it's.sh", "echo ran in $(basename $PWD)");
    let daily = json!({"kind": "cron", "expr": "0 9 * * *"});
    let from = |account: i64| json!({"platform": "telegram", "chat_id": account.to_string()});
    let jobs = json!({"jobs": [
        {"id": "1", "name": "disk", "no_agent": true, "script": "it's.sh", "deliver": "telegram", "schedule": {"kind": "interval", "minutes": 1440}},
        {"id": "2", "name": "sams", "prompt": "p", "deliver": "origin", "origin": from(MEMBER), "schedule": daily},
        {"id": "3", "name": "theirs", "prompt": "p", "deliver": "local", "origin": from(STRANGER), "schedule": daily},
        {"id": "4", "name": "off", "prompt": "p", "enabled": false, "schedule": daily},
        {"id": "5", "name": "thrice", "prompt": "p", "repeat": {"times": 3}, "schedule": daily},
        {"id": "6", "name": "past", "prompt": "p", "schedule": {"kind": "once", "run_at": "2020-01-01T09:00:00+09:00"}},
        {"id": "7", "name": "later", "prompt": "p", "schedule": {"kind": "once", "run_at": "2099-01-01T09:00:00.123456+09:00"}},
    ]});
    hermes.write("cron/jobs.json", jobs.to_string());
    let report = import(&world);
    for wanted in
        ["its time has passed", "telegram:1666 made it", "the limit on runs", "model.default is set already"]
    {
        assert!(report.contains(wanted), "{report}");
    }
    import(&world);
    let sql = "SELECT group_concat(concat_ws(' ', job ->> 'name', person, job ->> 'paused', job ->> 'zone'), ', ') FROM jobs";
    let stored: String = world.database().query_row(sql, [], |row| row.get(0)).unwrap();
    assert_eq!(
        stored.replace(" Asia/Tokyo", ""),
        "disk owner 0, sams sam 0, off owner 1, thrice owner 1, later owner 0"
    );

    let _gateway = world.gateway();
    world.say("/cron run disk");
    telegram.wait_for(OWNER, "ran in scripts");
}

#[test]
fn slack_jobs_reach_their_channel_and_the_direct_chat_they_were_made_in() {
    let world = World::new();
    let (slack, hermes) = (world.add_slack(), Hermes::new(&world));
    let (dm, daily) = (slack.dm(OWNER), json!({"kind": "cron", "expr": "0 9 * * *"}));
    let origin =
        json!({"platform": "slack", "chat_id": dm, "user_id": crate::support::slack::account(OWNER)});
    let jobs = json!({"jobs": [
        {"id": "1", "name": "team", "prompt": "ask1", "deliver": "Slack:C0GENERAL", "schedule": daily},
        {"id": "2", "name": "mine", "prompt": "ask2", "deliver": "origin", "origin": origin, "schedule": daily},
    ]});
    hermes.write("cron/jobs.json", jobs.to_string());
    let report = import(&world);
    assert_eq!(world.number("SELECT count(*) FROM jobs"), 2, "{report}");
    let _gateway = world.gateway();
    for (name, chat, answer) in [("team", "C0GENERAL", "got1"), ("mine", &dm, "got2")] {
        world.say(&format!("/cron run {name}"));
        slack.wait_for(chat, None, answer);
    }
}

#[test]
fn a_script_that_feeds_a_prompt_becomes_its_gate() {
    let world = World::new();
    let hermes = Hermes::new(&world);
    hermes.write("scripts/news.sh", "cat news");
    hermes.write("scripts/news", "");
    hermes.write("scripts/switch.sh", r#"echo '{"wakeAgent": false}'"#);
    let job = |name: &str, script: &str| json!({"id": name, "name": name, "prompt": "ask1", "script": script, "schedule": {"kind": "cron", "expr": "0 9 * * *"}});
    let mut sams = job("sams", "news.sh");
    sams["origin"] = json!({"platform": "telegram", "chat_id": MEMBER.to_string()});
    let jobs = [job("mail", "news.sh"), job("switch", "switch.sh"), job("lost", "gone.sh"), sams];
    hermes.write("cron/jobs.json", json!({"jobs": jobs}).to_string());
    let report = import(&world);
    assert!(report.contains("the wakeAgent switch"), "{report}");
    let sql = "SELECT group_concat(concat_ws(' ', job ->> 'name', job ->> 'paused', job ->> 'gate' NOT NULL), ', ') FROM jobs";
    let stored: String = world.database().query_row(sql, [], |row| row.get(0)).unwrap();
    assert_eq!(stored, "mail 0 1, switch 1 1, lost 1 0, sams 1 0");

    world.run(&["cron", "run", "mail"]).ok();
    assert_eq!(world.provider.count(), 0);
    hermes.write("scripts/news", "a letter");
    assert_eq!(world.run(&["cron", "run", "mail"]).ok(), "got1");
    assert!(world.provider.last().last_text().contains("a letter"));
}

#[test]
fn a_broken_source_is_named_and_nothing_is_written() {
    let world = World::new();
    assert!(world.run(&["import", "hermes"]).failed(2).contains("is not a Hermes Agent home"));
    let folder = world.root.join("old");
    std::fs::create_dir_all(folder.join("cron")).unwrap();
    for (file, text, wanted) in [
        ("config.yaml", "a: 1\nmodel: [secret-key\nb: c: d", "config.yaml, line "),
        ("cron/jobs.json", "{\"jobs\": [", "jobs.json: "),
        ("state.db", "no database, though long enough to be one", "cannot be read as a database of Hermes"),
    ] {
        std::fs::write(folder.join(file), text).unwrap();
        let problem = world.run(&["import", "hermes", folder.to_str().unwrap()]).failed(2);
        assert!(
            problem.contains(wanted) && !problem.contains("secret-key") && !problem.contains("snapshot"),
            "{problem}"
        );
        std::fs::remove_file(folder.join(file)).unwrap();
    }
    assert!(!world.home.join("state.db").exists());
    assert!(world.run(&["import", "hermes", world.home.to_str().unwrap()]).failed(2).contains("Baton's own"));
}

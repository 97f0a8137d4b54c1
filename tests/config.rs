//! Settings and state as people really have them.

use std::os::unix::fs::PermissionsExt;

use crate::support::world::{MEMBER, OWNER, STRANGER, World};

const EXAMPLE: &str = include_str!("../bot.toml.example");

fn written_by_hand(world: &World) -> String {
    format!(
        "# Zoë's settings\n[model]\ndefault = \"main/worker\"\ndiscover = false\n\n[providers.main]\n\
         base_url = \"{}/\"\napi_key = \"secret-key-main\"\n\n[users.owner]\ntelegram = \"1001\"\n",
        world.provider.url()
    )
}

#[test]
fn the_example_loads_as_it_is_and_with_every_line_uncommented() {
    let world = World::new();
    let is_setting = |line: &&str| {
        line.starts_with('[') || line.split_once(" = ").is_some_and(|(key, _)| !key.contains(' '))
    };
    let uncommented: Vec<_> =
        EXAMPLE.lines().map(|line| line.strip_prefix("# ").filter(is_setting).unwrap_or(line)).collect();
    assert!(uncommented.contains(&"[[cron]]"));
    for text in [EXAMPLE.to_owned(), uncommented.join("\n")] {
        std::fs::write(world.config_path(), text).unwrap();
        assert!(world.say("/model").contains("main/some-model"));
    }
}

#[test]
fn a_file_loads_however_it_was_saved() {
    let world = World::new();
    let text = written_by_hand(&world);
    let windows = text.replace('\n', "\r\n");
    let utf16: Vec<u8> = format!("\u{feff}{windows}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1: Vec<u8> = text.chars().map(|c| c as u8).collect();
    for bytes in [
        format!("\u{feff}{windows}").into_bytes(),
        utf16[2..].to_vec(),
        utf16,
        latin1,
        format!("```toml\n{}```\n", text.replace(" = ", "\u{a0}=\u{a0}")).into(),
        text.replace('\n', "\r").into(),
    ] {
        std::fs::write(world.config_path(), bytes).unwrap();
        assert_eq!(world.run(&["-p", "ask1"]).ok(), "got1");
    }
}

#[test]
fn a_broken_file_gives_the_line_the_cause_and_no_secret() {
    let world = World::new();
    for (right, wrong, wanted) in [
        ("base_url", "base_ulr", "line 7: unknown key `base_ulr`. Did you mean `base_url`?"),
        ("[model]", "[modle]", "line 2: unknown key `modle`. Did you mean `model`?"),
        ("api_key =", "api_keys =", "line 8: `api_keys` must be a list"),
        ("-main\"", "-main", "Close the quotes"),
        ("api_key =", "api_key_env =", "line 8: expected the name of a variable"),
        ("main/worker", "worker", "such as `openai/"),
        ("\"secret-key-main\"", "“secret-key-main”", "straight quotes"),
        ("\"1001\"", "\"@zoe\"", "line 11: an account is its numeric id"),
        ("= false", "= \"no\"", "line 4: `discover` must be true or false"),
        ("http://", "", "line 7: expected a URL"),
        ("main/worker", "mian/worker", "`main`"),
        ("users.owner", "users.Owner", "lower case"),
    ] {
        std::fs::write(world.config_path(), written_by_hand(&world).replace(right, wrong)).unwrap();
        let problem = world.start("ask1").finish().failed(2);
        assert!(problem.contains(wanted) && !problem.contains("secret-key"), "{wrong}: {problem}");
    }
}

#[test]
fn keys_come_from_the_env_file() {
    let world = World::new();
    world.unset("providers.main.api_key");
    world.configure("providers.main.api_key_env = 'MAIN_KEY'");
    std::fs::write(world.home.join(".env"), "\u{feff}# keys\r\nexport MAIN_KEY=\"from-the-file\"\r\n")
        .unwrap();
    world.say("ask1");
    assert_eq!(world.provider.last().key, "from-the-file");
    std::fs::write(world.home.join(".env"), "A=b\nMAIN_KEY from-the-file\n").unwrap();
    let problem = world.start("ask2").finish().failed(2);
    assert!(problem.contains(".env, line 2") && !problem.contains("from-the-file"), "{problem}");
}

#[test]
fn only_the_home_or_a_named_file_is_read() {
    let world = World::new();
    std::fs::write(world.workspace.join("bot.toml"), written_by_hand(&world).replace("worker", "nearby"))
        .unwrap();
    world.say("ask1");
    assert_eq!(world.provider.last().model, "worker");
    world.run(&["--config", "bot.toml", "-p", "ask2"]).ok();
    assert_eq!(world.provider.last().model, "nearby");
    assert!(world.run(&["--config", "missing.toml", "-p", "ask3"]).failed(2).contains("does not exist"));
    assert_eq!(world.home.metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn a_newer_or_foreign_database_is_refused_untouched() {
    for (sql, wanted) in
        [("PRAGMA user_version = 99", "newer version"), ("CREATE TABLE theirs (x)", "another program")]
    {
        let world = World::new();
        world.database().execute_batch(sql).unwrap();
        let before = std::fs::read(world.home.join("state.db")).unwrap();
        assert!(world.start("ask1").finish().failed(2).contains(wanted));
        assert_eq!(std::fs::read(world.home.join("state.db")).unwrap(), before);
    }
}

#[test]
fn a_running_gateway_takes_up_good_edits_and_reports_broken_ones() {
    let world = World::new();
    let telegram = world.add_telegram();
    let mut gateway = world.gateway();
    world.configure(&format!("model.default = 'main/newer'\nusers.sam.telegram = {STRANGER}"));
    gateway.wait_for_log("the settings were reloaded");
    telegram.write(MEMBER, "ask1");
    telegram.write(STRANGER, "ask2");
    telegram.wait_for(STRANGER, "got2");

    world.configure("model.defualt = 'main/broken'");
    assert!(telegram.wait_for(OWNER, "old settings stay").text.contains("defualt"));
    telegram.write(OWNER, "ask3");
    telegram.wait_for(OWNER, "got3");
    let asked: Vec<_> =
        world.provider.requests().iter().map(|request| (request.model.clone(), request.asked())).collect();
    assert_eq!(asked, [("newer".into(), vec![2]), ("newer".into(), vec![3])]);
}

#[test]
fn a_platform_added_to_a_running_gateway_starts() {
    let world = World::new();
    let _gateway = world.gateway();
    let telegram = world.add_telegram();
    telegram.write(OWNER, "ask1");
    telegram.wait_for(OWNER, "got1");
}

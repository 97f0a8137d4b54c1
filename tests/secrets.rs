//! What is kept from the model: keys in text, variables, and the places where people keep credentials.

use std::fs::File;

use serde_json::json;

use crate::support::calls::{assert_has, assert_lacks};
use crate::support::world::{Process, World};

#[test]
fn a_plain_value_is_removed_from_commands_and_garbles_nothing() {
    let world = World::new();
    let variables = [
        ("POSTGRES_PASSWORD", "postgres"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/app/account.json"),
        ("TOKEN_LIFETIME", "86400000"),
        ("DB_PASS", "release1"),
        ("GITHUB_PAT", "k3Jx9QmZ27LpWv81TbYc"),
        ("DATABASE_URL", "postgres://app:Zq81-x77Lm@db/app"),
    ];
    variables.iter().for_each(|(name, value)| world.set_env(name, value));
    world.set_env("PATH", format!("{}:/opt/postgres/release1/bin", std::env::var("PATH").unwrap()));
    world.set_env("PGUSER", "postgres");
    world.shell("env > seen");
    let seen = world.text_of("seen").unwrap();
    variables.iter().for_each(|(name, _)| assert_lacks(&seen, name));
    ["/opt/postgres/release1/bin", "PGUSER=postgres"].iter().for_each(|kept| assert_has(&seen, kept));

    let ordinary = "image: postgres:16 /etc/app/account.json 86400000 release10";
    world.put("file", format!("{ordinary} release1 k3Jx9QmZ27LpWv81TbYc Zq81-x77Lm"));
    assert_has(&world.shell("cat file"), &format!("{ordinary} [secret] [secret] [secret]"));
}

#[test]
fn git_still_runs_when_one_of_its_settings_is_removed() {
    let world = World::new();
    world.set_env("GIT_CONFIG_COUNT", 1);
    world.set_env("GIT_CONFIG_KEY_0", "url.https://kim:hunter2@git.test/.insteadOf");
    world.set_env("GIT_CONFIG_VALUE_0", "https://git.test/");
    let seen = world.shell("env; git init -q && git config --list");
    assert_has(&seen, "[exit status 0]");
    assert_lacks(&seen, "hunter2");
}

#[test]
fn piped_input_is_masked_before_it_is_sent_or_stored() {
    let world = World::new();
    let mut command = world.command(&["-s", "pay", "-p", "Review this"]);
    command.stdin(File::open(world.put("change.diff", "+api_key = secret-key-main\n")).unwrap());
    Process::start(command).finish().ok();
    assert_has(&world.provider.last().last_text(), "+api_key = [secret]");
    assert_lacks(&world.run(&["sessions", "export", "pay"]).ok(), "secret-key-main");
}

#[test]
fn credentials_are_hidden_wherever_they_are_kept_and_toolchains_are_not() {
    let world = World::new();
    world.set_env("XDG_CONFIG_HOME", world.root.join("xdg").display());
    world.set_env("HISTFILE", world.root.join("notes/typed").display());
    world.set_env("KUBECONFIG", format!("{0}/one.yml:{0}/two.yml", world.root.display()));
    // Hiding these would leave nothing to work with.
    world.set_env("GNUPGHOME", world.root.display());
    world.set_env("PSQL_HISTORY", "/dev/null");
    let hidden = [
        "snap/firefox/common/.mozilla/firefox/a/logins.json",
        ".var/app/com.brave.Browser/config/BraveSoftware/Cookies",
        ".config/microsoft-edge/Default/Cookies",
        "Library/Application Support/Google/Chrome/Default/Cookies",
        ".local/share/fish/fish_history",
        ".claude.json",
        ".openclaw/openclaw.json",
        ".gradle/gradle.properties",
        "xdg/gh/hosts.yml",
        "notes/typed",
        "two.yml",
    ];
    let visible =
        [".cargo/bin/tool", ".m2/settings.xml", ".pulumi/bin/pulumi", "xdg/git/config", "notes/other"];
    for (paths, text) in [(&hidden[..], "password=PRIVATE"), (&visible[..], "harmless")] {
        for path in paths {
            world.put(&format!("../{path}"), text);
            let read = world.call("read_file", json!({"path": format!("~/{path}")}));
            assert_eq!(read.contains(text), text == "harmless", "{path}: {read}");
        }
    }
    let all: Vec<_> = hidden.iter().chain(&visible).map(|path| format!("~/'{path}'")).collect();
    let seen = world.shell(&format!("cat {} 2> /dev/null", all.join(" ")));
    assert_has(&seen, &"harmless".repeat(visible.len()));
    assert_lacks(&seen, "PRIVATE");
}

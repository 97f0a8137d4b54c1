//! `baton service`, against a stand-in for `systemctl`.
#![cfg(target_os = "linux")]

use std::fs::read_to_string;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::calls::{assert_has, assert_lacks};
use crate::support::ssh::OverSsh;
use crate::support::world::{Process, World};

const SYSTEMCTL: &str = r#"#!/bin/sh
[ "$1" = --user ] || exit 64
[ -e "$HOME/no-bus" ] && { echo "Failed to connect to bus: No medium found" >&2; exit 1; }
echo "$2" >> "$HOME/calls"
case $2 in
  enable|restart|disable) [ -f "$HOME/.config/systemd/user/baton.service" ] || exit 5;;
  status) [ -e "$HOME/crashed" ] && { echo "Active: failed"; exit 3; }; echo "Active: active (running)";;
esac
"#;

/// The stand-in is the only program on `PATH`.
fn with_systemctl() -> (World, PathBuf) {
    let world = World::new();
    let unit = add_systemctl(&world);
    (world, unit)
}

/// Gives the unit's path.
fn add_systemctl(world: &World) -> PathBuf {
    let program = world.root.join("systemctl");
    std::fs::write(&program, SYSTEMCTL).unwrap();
    std::fs::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
    world.set_env("PATH", world.root.display());
    world.root.join(".config/systemd/user/baton.service")
}

#[test]
fn the_service_is_installed_watched_and_removed() {
    let (world, unit) = with_systemctl();
    world.set_env("TELEGRAM_BOT_TOKEN", "1:only-in-the-shell");
    assert_eq!(world.run(&["service", "status"]).code, Some(1));
    for _ in 0..2 {
        let run = world.run(&["service", "install"]);
        assert!(run.stderr.contains("will not see TELEGRAM_BOT_TOKEN") && run.ok().contains("enable-linger"));
    }
    let text = read_to_string(&unit).unwrap();
    assert!(text.contains("baton\" \"gateway\"\n") && !text.contains("only-in-the-shell"), "{text}");
    assert!(text.contains(&format!("Environment=\"BATON_HOME={}\"\n", world.home.display())));
    assert!(world.run(&["service", "status"]).ok().contains("active (running)"));
    std::fs::write(world.root.join("crashed"), "").unwrap();
    let status = world.run(&["service", "status"]);
    assert!(status.code == Some(1) && status.stdout.contains("baton doctor"));

    world.run(&["service", "uninstall"]).ok();
    assert!(world.run(&["service", "uninstall"]).ok().contains("not installed"));
    assert!(!unit.exists() && world.config_path().exists());
    let calls = read_to_string(world.root.join("calls")).unwrap().replace('\n', " ");
    assert_eq!(calls, "daemon-reload enable restart ".repeat(2) + "status status disable daemon-reload ");
}

#[test]
fn the_service_keeps_the_proxy_variables_in_a_private_file() {
    let (world, unit) = with_systemctl();
    let variables = [
        ("ALL_PROXY", "socks5h://kim:pw@proxy.test:1080"),
        ("all_proxy", "socks5h://proxy.test:1080"),
        ("https_proxy", "http://proxy.test:3128"),
        ("NO_PROXY", ".corp.test"),
    ];
    variables.iter().for_each(|(name, value)| world.set_env(name, value));
    world.run(&["service", "install"]).ok();
    let text = read_to_string(&unit).unwrap();
    for (name, value) in variables {
        assert!(text.contains(&format!("Environment=\"{name}={value}\"\n")), "{text}");
    }
    assert_eq!(unit.metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn a_failed_install_leaves_nothing_and_other_units_are_left_alone() {
    let (world, unit) = with_systemctl();
    std::fs::write(world.root.join("no-bus"), "").unwrap();
    let problem = world.run(&["service", "install"]).failed(1);
    assert!(problem.contains("No medium found") && problem.contains("login session") && !unit.exists());
    std::fs::remove_file(world.root.join("no-bus")).unwrap();

    world.run(&["service", "install"]).ok();
    world.set_env("BATON_HOME", world.root.join("second").display());
    assert!(world.run(&["service", "install"]).failed(2).contains("another state folder"));
    std::fs::write(&unit, "[Service]\n").unwrap();
    for action in ["install", "uninstall"] {
        assert!(world.run(&["service", action]).failed(2).contains("did not write"));
    }
    assert_eq!(read_to_string(&unit).unwrap(), "[Service]\n");
}

/// The arguments of the unit's command.
fn arguments(unit: &Path) -> Vec<String> {
    let text = read_to_string(unit).unwrap();
    let command = text.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap();
    shlex::split(command).unwrap().split_off(1)
}

#[test]
fn on_a_connected_machine_the_service_lends_folders() {
    let server = World::new();
    let (api, _gateway) = (server.add_api(), server.gateway());
    let laptop = server.add_laptop("laptop", &api.url());
    let (unit, root) = (add_systemctl(&laptop), laptop.root.display());
    assert_has(&laptop.run(&["service", "install"]).ok(), &format!("It runs `baton lend {root}/project`"));
    assert_eq!(arguments(&unit), ["lend".into(), format!("{root}/project")]);

    laptop.put("src/main.rs", "");
    laptop.put("../my notes/a.txt", "");
    laptop.run(&["service", "install", "src", "~/my notes"]).ok();
    let text = read_to_string(&unit).unwrap();
    assert_has(&text, "RestartSec=5\n");
    assert_lacks(&text, "baton_");
    // As systemd starts it: in another folder.
    let mut command = laptop.command(&[]);
    command.args(arguments(&unit)).current_dir("/");
    let mut lender = Process::start(command);
    for folder in ["project/src", "my notes"] {
        lender.wait_for_log(&format!("Lending laptop:{root}/{folder} to"));
    }
}

#[test]
fn the_service_lends_nothing_unfit_and_replaces_no_gateway() {
    let pair = OverSsh::stand_in();
    let (laptop, url) = (&pair.laptop, &*pair.url);
    let unit = add_systemctl(laptop);
    laptop.set_env("PATH", format!("{0}:{0}/bin:/usr/bin:/bin", laptop.root.display()));
    let install = |more: &[&str]| laptop.run(&[&["service", "install"], more].concat());
    assert_has(&install(&["."]).failed(2), "baton connect");
    assert_has(&install(&["--server", url]).failed(2), "Leave --server out");
    install(&[]).ok();
    laptop.run(&["connect", url]).ok();
    assert_has(&install(&[]).failed(2), "The service runs `baton gateway`");
    assert_eq!(arguments(&unit), ["gateway"]);
    laptop.run(&["service", "uninstall"]).ok();

    laptop.put("notes.txt", "");
    laptop.put("../.ssh/config", "");
    for (folder, refusal) in [
        ("missing", "Cannot lend missing"),
        ("notes.txt", "not a folder"),
        ("~/.ssh", "holds credentials"),
        ("~/state", "Baton's own state"),
    ] {
        assert_has(&install(&[".", folder]).failed(2), refusal);
    }
    for unnamed in [&laptop.root, Path::new("/")] {
        let mut command = laptop.command(&["service", "install"]);
        command.current_dir(unnamed);
        assert_has(&Process::start(command).finish().failed(2), "Name the folders");
    }
    assert!(!unit.exists());

    install(&[]).ok();
    assert_has(&read_to_string(&unit).unwrap(), "RestartSec=300\n");
    laptop.run(&["disconnect"]).ok();
    assert_has(&install(&[]).failed(2), "The service runs `baton lend`");
}

#[test]
#[ignore = "needs systemd-analyze"]
fn systemd_accepts_the_unit_and_reads_awkward_paths_back() {
    let (world, unit) = with_systemctl();
    let home = world.root.join("100% \"my\" $HOME\\state");
    let settings = world.root.join("my %h settings.toml");
    std::fs::rename(world.config_path(), &settings).unwrap();
    world.set_env("BATON_HOME", home.display());
    world.run(&["service", "install", "--config", settings.to_str().unwrap()]).ok();
    let verify = |level: &str| {
        let mut command = Command::new("systemd-analyze");
        command.args(["--user", "verify"]).arg(&unit).env_clear().env("SYSTEMD_LOG_LEVEL", level);
        let output = command.env("HOME", &world.root).env("XDG_RUNTIME_DIR", &world.root).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let complaints = verify("info");
    assert!(!complaints.contains("baton.service"), "{complaints}");
    let parsed = verify("debug");
    assert!(parsed.contains(&format!("Environment: BATON_HOME={}\n", home.display())), "{parsed}");
    assert!(parsed.contains(settings.to_str().unwrap()), "{parsed}");
}

//! What a container changes, made with bubblewrap. Baton is process 1, as an unknown user who may make no namespace.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::healing::reasons::self_signed_server;
use crate::support::calls::{WAIT_FOR_GO, assert_has, assert_lacks, shell};
use crate::support::provider::{Gate, Reply};
use crate::support::telegram::Telegram;
use crate::support::world::{OWNER, Process, Run, SESSION, STRANGER, World};
use crate::support::{until, wait_for};

struct Container<'a> {
    world: &'a World,
    options: Vec<String>,
}

impl Container<'_> {
    /// The binary, its libraries, `/proc`, `/dev` and the world's folder, on a read-only root. `HOME` is not set.
    fn bare(world: &World) -> Container<'_> {
        let binary = world.command(&[]).get_program().to_owned();
        let linked = String::from_utf8(Command::new("ldd").arg(&binary).output().unwrap().stdout).unwrap();
        let libraries = linked.split_whitespace().filter(|word| word.starts_with('/'));
        let container = libraries.fold(Container { world, options: Vec::new() }, |so_far, file| {
            so_far.mount("--ro-bind", file, file)
        });
        container.mount("--ro-bind", binary, "/baton").mount("--bind", &world.root, &world.root)
    }

    /// With a shell, `/tmp` and `HOME`, as the project's image has.
    fn furnished(world: &World) -> Container<'_> {
        let container =
            Container::bare(world).mount("--ro-bind", "/usr", "/usr").mount("--ro-bind", "/bin", "/bin");
        let home = world.root.to_str().unwrap();
        container.with(&["--tmpfs", "/tmp", "--setenv", "PATH", "/usr/bin:/bin", "--setenv", "HOME", home])
    }

    fn with(mut self, options: &[&str]) -> Self {
        self.options.extend(options.iter().map(|option| option.to_string()));
        self
    }

    fn mount(self, how: &str, from: impl AsRef<OsStr>, to: impl AsRef<OsStr>) -> Self {
        self.with(&[how, from.as_ref().to_str().unwrap(), to.as_ref().to_str().unwrap()])
    }

    fn spawn(&self, arguments: &[&str]) -> Process {
        let mut command = Command::new("bwrap");
        command.args(["--unshare-user", "--uid", "54321", "--gid", "54321", "--disable-userns"]);
        command.args([
            "--unshare-pid",
            "--as-pid-1",
            "--die-with-parent",
            "--proc",
            "/proc",
            "--dev",
            "/dev",
        ]);
        command.args(["--clearenv", "--setenv", "BATON_HOME"]).arg(&self.world.home);
        command.args(&self.options).args(["--remount-ro", "/", "--chdir"]).arg(&self.world.workspace);
        command.arg("/baton").args(arguments).stdin(std::process::Stdio::null());
        Process::start(command)
    }

    #[track_caller]
    fn run(&self, arguments: &[&str]) -> Run {
        self.spawn(arguments).finish()
    }

    #[track_caller]
    fn gateway(&self) -> Process {
        let mut gateway = self.spawn(&["gateway"]);
        gateway.wait_for_log("Telegram is connected");
        gateway
    }

    /// What the model is told of the call.
    #[track_caller]
    fn call(&self, call: Reply) -> String {
        self.world.provider.script([call]);
        self.run(&["-s", SESSION, "-p", "use a tool"]).ok();
        self.world.tool_result()
    }

    /// The bot's answer to a stranger who sends a good code.
    #[track_caller]
    fn pair(&self, telegram: &Telegram) -> String {
        let _gateway = self.gateway();
        telegram.write(STRANGER, &self.run(&["pair", "kim"]).ok());
        wait_for("the answer to /pair", || telegram.messages(STRANGER).pop()).text
    }
}

fn first_child(parent: u32) -> u32 {
    let list = format!("/proc/{parent}/task/{parent}/children");
    wait_for("a child", || std::fs::read_to_string(&list).ok()?.split(' ').next()?.parse().ok())
}

fn send(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid.try_into().unwrap()).unwrap(), signal).unwrap();
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_bare_root_serves_chats_and_files_and_says_what_it_lacks() {
    let world = World::new();
    let (telegram, container) = (world.add_telegram(), Container::bare(&world));
    container.call(Reply::call("write_file", json!({"path": "note", "content": "kept"})));
    assert_eq!(world.text_of("note").unwrap(), "kept");
    assert_has(&world.provider.last().stamps()[0], "UTC");
    assert_has(&container.call(shell("true")), "Install bash");
    assert_eq!(world.number("SELECT count(notice) FROM checkpoints"), 0, "a warning beside the cause");

    world.configure("users.owner.timezone = 'Asia/Tokyo'");
    let mut gateway = container.gateway();
    telegram.write(OWNER, "ask1");
    telegram.wait_for(OWNER, "got1");
    assert_has(&world.provider.last().stamps().pop().unwrap(), "+09:00");

    let report = container.run(&["doctor"]).ok();
    assert_has(&report, "Install the package ca-certificates");
    for fix in ["Install a shell", "Point TMPDIR", "Point HOME"] {
        assert_has(&report, fix);
        gateway.wait_for_log(fix);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_no_certificates_https_names_the_package_and_a_bundle_works() {
    let (world, (port, certificate, _)) = (World::new(), self_signed_server());
    world.configure(&format!(
        "providers.main = {{ base_url = 'https://localhost:{port}/v1', context_window = 99000 }}"
    ));
    let hosts = world.put("hosts", "127.0.0.1 localhost\n");
    let container = Container::bare(&world).mount("--ro-bind", hosts, "/etc/hosts");
    assert_has(&container.run(&["-p", "hello"]).failed(1), "Install the package ca-certificates");

    let bundle = world.put("ca.pem", certificate);
    let container = container.with(&["--setenv", "SSL_CERT_FILE", bundle.to_str().unwrap()]);
    assert_eq!(container.run(&["-p", "hello"]).ok(), "over TLS");
}

#[test]
#[ignore = "needs bubblewrap"]
fn every_file_of_password_hashes_is_hidden() {
    // Landlock allows a file under all of its names, so these are not in the world that the container sees.
    let (world, host) = (World::new(), World::new());
    let (hashes, users) = (host.put("hashes", "PRIVATE"), host.put("users", "harmless"));
    let container = ["/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-"]
        .into_iter()
        .fold(Container::furnished(&world), |so_far, file| so_far.mount("--ro-bind", &hashes, file));
    let seen = container.mount("--ro-bind", users, "/etc/motd").call(shell("cat /etc/*"));
    assert_has(&seen, "harmless");
    assert_lacks(&seen, "PRIVATE");
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_no_temp_folder_a_command_names_a_variable_that_works() {
    let world = World::new();
    let container = Container::furnished(&world).with(&["--remount-ro", "/tmp"]);
    assert_has(&container.call(shell("mktemp")), "Point TMPDIR");

    let temp = world.root.join("temp");
    std::fs::create_dir(&temp).unwrap();
    let container = container.with(&["--setenv", "TMPDIR", temp.to_str().unwrap()]);
    assert_has(&container.call(shell("mktemp")), "[exit status 0]");
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_no_home_no_folder_is_named_after_the_tilde() {
    let world = World::new();
    let container = Container::furnished(&world).with(&["--unsetenv", "HOME"]);
    assert_has(&container.call(shell("echo $((6 * 7))")), "42\n[exit status 0]");
    let document = world.root.join("outside.txt");
    std::fs::write(&document, "the figures").unwrap();
    container.run(&["-p", &format!("read @{}", document.display())]).ok();
    assert_has(&world.provider.last().last_text(), "the figures");

    let telegram = world.add_telegram();
    let _gateway = container.gateway();
    let mut file = telegram.file(b"more figures", Default::default());
    file["file_name"] = "more.txt".into();
    telegram.send(OWNER, OWNER, json!({"document": file, "caption": "ask1"}));
    telegram.wait_for(OWNER, "got1");
    assert_has(&world.provider.last().text(), "more figures");
    assert!(!world.workspace.join("~").exists() && !world.home.join("~").exists());

    let homeless = container.with(&["--unsetenv", "BATON_HOME"]);
    assert_has(&homeless.run(&["-p", "hello"]).failed(2), "Set HOME or BATON_HOME");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_mistake_in_a_mount_gets_its_fix() {
    let world = World::new();
    let read_only = Container::furnished(&world).mount("--ro-bind", &world.home, &world.home);
    for arguments in [&["gateway"][..], &["-p", "hello"]] {
        assert_has(&read_only.run(arguments).failed(2), "Make it a writable folder of user 54321");
    }
    let folder = Container::furnished(&world).with(&["--dir", "/etc/bot.toml"]);
    assert_has(&folder.run(&["--config", "/etc/bot.toml", "gateway"]).failed(2), "is a folder, not a file");
}

#[test]
#[ignore = "needs bubblewrap"]
fn read_only_settings_work_and_pairing_gives_the_line_to_add() {
    let world = World::new();
    let (telegram, file) = (world.add_telegram(), world.config_path());
    let container = Container::furnished(&world).mount("--ro-bind", &file, &file);
    let answer = container.pair(&telegram);
    assert_has(&answer, "Read-only file system");
    assert_has(&answer, &format!("Add telegram = {STRANGER} under [users.kim]"));

    let saved = container.run(&["snapshot", "create"]).ok();
    let id = saved.trim_end_matches('.').rsplit(' ').next().unwrap();
    assert_has(&container.run(&["snapshot", "restore", id]).ok(), "Restored");
    world.configure("model.max_tokens = 999");
    assert_has(&container.run(&["snapshot", "restore", id]).failed(1), "but the settings are not");
}

#[test]
#[ignore = "needs bubblewrap"]
fn settings_mounted_as_one_file_are_saved_in_place() {
    for in_read_only_folder in [false, true] {
        let world = World::new();
        let (telegram, file) = (world.add_telegram(), world.config_path());
        let outside = world.root.join("mounted.toml");
        std::fs::rename(&file, &outside).unwrap();
        let inside = if in_read_only_folder { Path::new("/etc/bot.toml") } else { &file };
        if in_read_only_folder {
            std::os::unix::fs::symlink(inside, &file).unwrap();
        }
        let container = Container::furnished(&world).mount("--bind", &outside, inside);
        let text = || std::fs::read_to_string(&outside).unwrap();

        assert_has(&container.pair(&telegram), "Paired as kim");
        let paired = text();
        assert_has(&paired, &format!("[users.kim]\ntelegram = {STRANGER}"));

        let saved = container.run(&["snapshot", "create"]).ok();
        std::fs::write(&outside, format!("# A comment that makes it longer.\n{paired}")).unwrap();
        container.run(&["snapshot", "restore", saved.trim_end_matches('.').rsplit(' ').next().unwrap()]).ok();
        assert_eq!(text(), paired);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn process_1_reaps_orphans_and_leaves_exit_statuses_alone() {
    let world = World::new();
    let container = Container::furnished(&world);
    world.put("orphan.sh", WAIT_FOR_GO);
    let run = |script: &str| {
        world.put("script.sh", script);
        container.call(shell("exec sh script.sh"))
    };
    let outlive = "orphan=$(sh orphan.sh >/dev/null & echo $!); touch go
        for try in $(seq 1000); do [ -e /proc/$orphan ] || exit 7; sleep 0.02; done";
    assert_has(&run(outlive), "[exit status 7]");
    assert_has(&run("kill -USR1 $$"), &format!("signal {}", libc::SIGUSR1));
    // It has the same keys in its environment as its child.
    assert_has(&run("cat /proc/1/environ"), "Permission denied");
}

#[test]
#[ignore = "needs bubblewrap"]
fn sigterm_stops_process_1_and_the_next_container_finishes_the_turn() {
    let world = World::new();
    let (telegram, container) = (world.add_telegram(), Container::furnished(&world));
    let gateway = container.gateway();
    world.provider.script([Reply::say("too late").after(&Gate::new())]);
    telegram.write(OWNER, "ask1");
    until("the request", || world.provider.count() == 1);
    send(first_child(gateway.pid()), Signal::TERM);
    gateway.finish().ok();

    let gateway = container.gateway();
    telegram.wait_for(OWNER, "got1");
    send(first_child(first_child(gateway.pid())), Signal::KILL);
    gateway.finish().failed(128 + 9);
}

#[test]
#[ignore = "needs bubblewrap"]
fn sigterm_stops_a_command_that_has_no_handler_for_it() {
    let world = World::new();
    world.provider.script([Reply::say("too late").after(&Gate::new())]);
    let doctor = Container::furnished(&world).spawn(&["doctor"]);
    until("the request", || world.provider.count() == 1);
    send(first_child(doctor.pid()), Signal::TERM);
    doctor.finish().failed(128 + 15);
}

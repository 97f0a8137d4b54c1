//! What a command can reach under `approval = "auto"`.

use std::fmt::Display;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::os::unix::process::CommandExt;

use serde_json::json;

use crate::support::calls::{assert_has, assert_lacks, is_alive, shell, wait_for_death};
use crate::support::provider::Reply;
use crate::support::world::{OWNER, Process, World};

#[test]
fn commands_write_only_in_the_workspace_temp_folders_and_what_the_owner_adds() {
    let world = World::new();
    world.put("../beside/readme", "readable");
    let write = "echo x > ../beside/new";
    assert_has(&world.shell(write), "if the sandbox is the cause");
    assert_has(&world.shell("mv ../beside/readme . || rm ../beside/readme"), "Permission denied");
    assert_eq!(world.text_of("../beside/new"), None);
    let everyday = "t=$(mktemp) && cat ../beside/readme > $t && mkdir d && mv $t d/copy && ls > /dev/null";
    assert_eq!(world.shell(everyday), "[exit status 0]");
    assert_eq!(world.text_of("d/copy").unwrap(), "readable");

    world.configure("tools.writable = ['~/beside']");
    assert_eq!(world.shell(write), "[exit status 0]");
}

#[test]
fn state_and_credentials_stay_hidden_even_when_the_workspace_is_the_home_folder() {
    let world = World::new();
    world.put("../.ssh/id_test", "PRIVATE");
    world.put("../.config/gh/hosts.yml", "PRIVATE");
    world.put("../.config/editor", "harmless");
    for folder in ["~/project", "~"] {
        world.say(&format!("/cd {folder}"));
        let seen = world.shell("cat ~/.ssh/id_test ~/.config/gh/hosts.yml ~/state/bot.toml ~/.config/editor");
        assert_has(&seen, "harmless");
        assert_lacks(&seen, "PRIVATE");
        assert_lacks(&seen, "base_url");
        world.shell("echo x > ~/.ssh/added; echo x > ~/state/added");
        assert_eq!((world.text_of("../.ssh/added"), world.text_of("../state/added")), (None, None));
    }
}

#[test]
fn a_credential_that_appears_while_a_question_is_open_is_hidden_too() {
    let world = World::new();
    let telegram = world.add_telegram();
    world.configure("tools.approval = 'ask'");
    world.put("../.config/editor", "harmless");
    let _gateway = world.gateway();
    world.provider.script([shell("cat ~/.config/doctl/token ~/.config/editor")]);
    telegram.write(OWNER, "ask1");
    telegram.wait_for(OWNER, "Allow this");
    world.put("../.config/doctl/token", "PRIVATE");
    telegram.write(OWNER, "/approve");
    telegram.wait_for(OWNER, "got1");
    assert_has(&world.tool_result(), "harmless");
    assert_lacks(&world.tool_result(), "PRIVATE");
}

#[test]
fn keys_are_taken_from_the_environment_and_masked_in_output() {
    let world = World::new();
    world.configure("tools.keep_env = ['NPM_TOKEN']");
    world.put("../state/.env", "SERVICE_API_KEY=from-the-env-file\n");
    let variables = [
        ("GITHUB_TOKEN", "github-token-value"),
        ("ODD_NAME", "secret-key-main"),
        ("NPM_TOKEN", "npm-token-value"),
        ("COLOUR", "green"),
    ];
    variables.iter().for_each(|(name, value)| world.set_env(name, value));
    world.shell("env > seen");
    let seen = world.text_of("seen").unwrap();
    assert_eq!(variables.map(|(_, value)| seen.contains(value)), [false, false, true, true]);
    assert_lacks(&seen, "from-the-env-file");

    world.put("leak", "secret-key-main github-token-value from-the-env-file");
    assert_eq!(world.shell("cat leak"), "[secret] [secret] [secret]\n[exit status 0]");
}

#[test]
fn leaving_the_sandbox_asks_first_and_off_has_none() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    let call = json!({"command": "echo x > ../asked", "unsandboxed": true});
    world.provider.script([Reply::call("shell", call)]);
    telegram.write(OWNER, "ask1");
    assert_has(&telegram.wait_for(OWNER, "Allow this").text, "outside the sandbox");
    assert_eq!(world.text_of("../asked"), None);
    telegram.write(OWNER, "/approve");
    telegram.wait_for(OWNER, "got1");
    assert!(world.text_of("../asked").is_some());

    world.configure("tools.approval = 'off'");
    assert_eq!(world.shell("mkdir ../made && rm -r ../made ../asked"), "[exit status 0]");
}

pub fn landlock_version() -> libc::c_long {
    // SAFETY: with this flag the call reads no memory.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1u32) }
}

/// A command that prints "reached" if it can connect to this Unix socket.
pub fn connect_to(address: impl Display) -> String {
    format!(
        "python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{address}\"); print(\"reach\" + \"ed\")'"
    )
}

#[test]
fn a_command_signals_only_what_it_started_and_is_told_how_to_kill_a_job() {
    if landlock_version() < 6 {
        return eprintln!("skipped: this kernel's Landlock has no scopes");
    }
    let world = World::new();
    assert_has(&world.shell("sleep 600 & kill $!; wait $!"), "[exit status 143]");

    let telegram = world.add_telegram();
    let gateway = world.gateway();
    assert_has(&world.shell(&format!("kill {}", gateway.pid())), "not permitted");
    let call = |call| world.call_from(&telegram, OWNER, OWNER, call);
    call(shell("sleep 600 & echo $! > pid"));
    let pid = world.pid_in("pid");
    assert_has(&call(shell("kill $(cat pid); true")), "kill a job with jobs");
    assert!(is_alive(pid));
    call(Reply::call("jobs", json!({"action": "kill", "id": world.number("SELECT max(id) FROM processes")})));
    wait_for_death(pid);
}

#[test]
fn a_command_cannot_reach_another_programs_abstract_socket() {
    if landlock_version() < 6 {
        return eprintln!("skipped: this kernel's Landlock has no scopes");
    }
    let world = World::new();
    let name = format!("baton-test-{}", fastrand::u64(..));
    let _listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let connect = connect_to(format!("\\0{name}"));
    assert_has(&world.shell(&connect), "not permitted");
    world.configure("tools.approval = 'off'");
    assert_has(&world.shell(&connect), "reached");
}

/// Makes the process see a kernel that lacks this system call.
pub fn without(call: libc::c_long) -> std::io::Result<()> {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, k: u32, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, call as u32, 1),
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: the filter and its steps outlive the call, which copies them.
    let failed = unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize) != 0
            || libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as usize, &raw const filter) != 0
    };
    if failed { Err(std::io::Error::last_os_error()) } else { Ok(()) }
}

#[test]
fn with_no_sandbox_every_command_asks_and_says_why() {
    let world = World::new();
    let telegram = world.add_telegram();
    let mut gateway = world.command(&["gateway"]);
    // SAFETY: between fork and exec the function only makes system calls.
    unsafe { gateway.pre_exec(|| without(libc::SYS_landlock_create_ruleset)) };
    let _gateway = Process::start(gateway);
    world.provider.script([shell("echo hello")]);
    telegram.write(OWNER, "ask1");
    assert_has(&telegram.wait_for(OWNER, "no sandbox here").text, "Landlock is not available");
    telegram.write(OWNER, "/approve");
    telegram.wait_for(OWNER, "got1");
    assert_eq!(world.tool_result(), "hello\n[exit status 0]");
}

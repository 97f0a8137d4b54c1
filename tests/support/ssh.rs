//! A laptop that reaches its server through `ssh`: OpenSSH on loopback, or a script in its place.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::api::free_port;
use super::calls::wait_for_death;
use super::world::{Process, World};

/// What a login has. Baton is not on it.
const SERVER_PATH: &str = "/usr/bin:/bin";

pub struct OverSsh {
    pub url: String,
    sshd: Option<Process>,
    pub laptop: World,
    pub server: World,
}

impl OverSsh {
    /// `ssh` is a script that runs its command on this machine.
    pub fn stand_in() -> OverSsh {
        let pair = OverSsh::without_ssh();
        let variables = pair.login_variables();
        pair.set_ssh(&format!("for command; do :; done\nenv -i {variables} sh -c \"$command\"\nexit $?"));
        pair
    }

    /// Keys and settings are the test's own: neither end opens the user's `~/.ssh`.
    pub fn real() -> OverSsh {
        let (mut pair, port) = (OverSsh::without_ssh(), free_port());
        let (host_key, key) = (pair.server.root.join("host-key"), pair.laptop.root.join("key"));
        let known_hosts = format!("[127.0.0.1]:{port} {}", make_key(&host_key));
        std::fs::write(pair.laptop.root.join("known-hosts"), known_hosts).unwrap();
        std::fs::write(pair.server.root.join("authorized"), make_key(&key)).unwrap();

        let (server, laptop) = (pair.server.root.display(), pair.laptop.root.display());
        let settings = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey \"{server}/host-key\"\n\
             AuthorizedKeysFile \"{server}/authorized\"\nStrictModes no\nPidFile none\nUsePAM yes\n\
             AuthenticationMethods publickey\nPermitUserRC no\nSetEnv {}\n",
            pair.login_variables()
        );
        std::fs::write(pair.server.root.join("sshd-config"), settings).unwrap();
        let settings = format!(
            "IdentityFile \"{laptop}/key\"\nIdentitiesOnly yes\nIdentityAgent none\nUpdateHostKeys no\n\
             UserKnownHostsFile \"{laptop}/known-hosts\"\nGlobalKnownHostsFile /dev/null\n"
        );
        std::fs::write(pair.laptop.root.join("ssh-config"), settings).unwrap();
        pair.set_ssh("exec /usr/bin/ssh -F \"$HOME/ssh-config\" \"$@\"");

        let mut sshd = Command::new("/usr/sbin/sshd");
        sshd.args(["-D", "-e", "-f"]).arg(pair.server.root.join("sshd-config"));
        pair.sshd.insert(Process::start(sshd)).wait_for_log("Server listening");
        pair.url = format!("ssh://127.0.0.1:{port}");
        pair
    }

    fn without_ssh() -> OverSsh {
        let (server, laptop) = (World::new(), World::new());
        std::fs::remove_file(laptop.config_path()).unwrap();
        laptop.set_env("MACHINE", "laptop");
        laptop.set_env("PATH", format!("{}/bin:{}", laptop.root.display(), std::env::var("PATH").unwrap()));
        let pair = OverSsh { url: "ssh://127.0.0.1".into(), sshd: None, laptop, server };
        let binary = pair.server.command(&[]).get_program().display().to_string();
        pair.set_baton(&format!("exec '{binary}' \"$@\""));
        pair
    }

    #[track_caller]
    pub fn connected(self) -> OverSsh {
        self.laptop.run(&["connect", &self.url, "--name", "laptop"]).ok();
        self
    }

    fn login_variables(&self) -> String {
        let (root, home) = (self.server.root.display(), self.server.home.display());
        format!("\"HOME={root}\" \"BATON_HOME={home}\" PATH={SERVER_PATH}")
    }

    pub fn set_ssh(&self, script: &str) {
        write_program(&self.laptop.root.join("bin/ssh"), script);
    }

    /// Where `cargo install` puts it on the server.
    pub fn baton(&self) -> PathBuf {
        self.server.root.join(".cargo/bin/baton")
    }

    pub fn set_baton(&self, script: &str) {
        write_program(&self.baton(), script);
    }

    /// The id of each `ssh` that has been started.
    pub fn ssh_processes(&self) -> Vec<u32> {
        started_in(&self.laptop)
    }

    /// Waits until each `ssh`, and each Baton that one started, has ended.
    #[track_caller]
    pub fn assert_nothing_is_left(&self) {
        for started in [self.ssh_processes(), started_in(&self.server)] {
            assert!(!started.is_empty());
            started.into_iter().for_each(wait_for_death);
        }
    }

    pub fn sshd_log(&self) -> String {
        self.sshd.as_ref().unwrap().log()
    }
}

/// A script that notes its process id.
fn write_program(path: &Path, script: &str) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, format!("#!/bin/sh\necho $$ >> \"$HOME/started\"\n{script}\n")).unwrap();
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
}

fn started_in(world: &World) -> Vec<u32> {
    let ids = std::fs::read_to_string(world.root.join("started")).unwrap_or_default();
    ids.lines().map(|id| id.parse().unwrap()).collect()
}

/// Gives the public half.
fn make_key(path: &Path) -> String {
    let made = Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(path).status();
    assert!(made.unwrap().success());
    std::fs::read_to_string(path.with_extension("pub")).unwrap()
}

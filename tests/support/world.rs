//! A scratch home and workspace, with the real binary run against the fakes.

use std::cell::RefCell;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};
use toml::Table;

use super::discord::{self, Discord};
use super::provider::Provider;
use super::pty::Pty;
use super::telegram::{self, Telegram};
use super::{until, wait_for};

/// The same numbers on both platforms.
pub const OWNER: i64 = 1001;
pub const MEMBER: i64 = 1002;
pub const STRANGER: i64 = 1666;

/// The session that `say` talks to.
pub const SESSION: &str = "pay";

pub struct World {
    /// The provider `main`, whose model `worker` is the default.
    pub provider: Provider,
    /// `$HOME`. It is not in a temp folder, which the sandbox may write.
    pub root: PathBuf,
    /// `$BATON_HOME`.
    pub home: PathBuf,
    /// The terminal's folder, and `tools.workspace`.
    pub workspace: PathBuf,
    env: RefCell<Vec<(String, String)>>,
    _folder: TempDir,
}

impl World {
    pub fn new() -> World {
        let folder = TempDir::new_in(scratch_folder()).unwrap();
        let root = folder.path().canonicalize().unwrap();
        let (home, workspace) = (root.join("state"), root.join("project"));
        [&home, &workspace].into_iter().try_for_each(std::fs::create_dir).unwrap();
        let world = World {
            provider: Provider::start(),
            root,
            home,
            workspace,
            env: RefCell::default(),
            _folder: folder,
        };
        world.configure(&format!(
            "model = {{ default = 'main/worker', discover = false }}
             providers.main = {{ base_url = '{}', api_key = 'secret-key-main' }}
             recovery.first_backoff = '5ms'
             tools.workspace = '{}'
             users.owner = {{ telegram = {OWNER}, discord = {OWNER} }}
             users.sam = {{ telegram = {MEMBER}, discord = {MEMBER} }}",
            world.provider.url(),
            world.workspace.display(),
        ));
        world
    }

    pub fn config_path(&self) -> PathBuf {
        self.home.join("bot.toml")
    }

    /// Merges these settings into `bot.toml`.
    pub fn configure(&self, settings: &str) {
        fn merge(into: &mut Table, from: Table) {
            for (key, value) in from {
                match (into.get_mut(&key), value) {
                    (Some(toml::Value::Table(inner)), toml::Value::Table(more)) => merge(inner, more),
                    (_, value) => drop(into.insert(key, value)),
                }
            }
        }
        self.edit_config(|table| merge(table, settings.parse().unwrap()));
    }

    /// Removes a setting, such as `providers.main.api_key`.
    pub fn unset(&self, key: &str) {
        let mut path: Vec<_> = key.split('.').collect();
        let last = path.pop().unwrap();
        self.edit_config(|table| {
            path.iter().fold(table, |table, key| table[*key].as_table_mut().unwrap()).remove(last).unwrap();
        });
    }

    fn edit_config(&self, change: impl FnOnce(&mut Table)) {
        let mut table = std::fs::read_to_string(self.config_path()).unwrap_or_default().parse().unwrap();
        change(&mut table);
        let next = self.home.join("bot.toml.next");
        std::fs::write(&next, table.to_string()).unwrap();
        std::fs::rename(next, self.config_path()).unwrap();
    }

    pub fn set_env(&self, name: &str, value: impl ToString) {
        self.env.borrow_mut().push((name.into(), value.to_string()));
    }

    pub fn add_provider(&self, name: &str) -> Provider {
        let fake = Provider::start();
        self.configure(&format!(
            "providers.{name} = {{ base_url = '{}', api_key = 'secret-key-{name}' }}",
            fake.url()
        ));
        fake
    }

    /// Makes [`World::provider`] the host of a preset, and its `model` the default.
    pub fn use_preset(&self, preset: &str, model: &str) {
        self.configure(&format!(
            "model.default = '{preset}/{model}'
             providers.{preset} = {{ base_url = '{}', api_key = 'secret-key-{preset}' }}",
            self.provider.url()
        ));
    }

    /// A provider of its own for `judge`, `compress`, `cron`, `transcribe` or `speak`.
    pub fn add_task(&self, task: &str) -> Provider {
        let fake = self.add_provider(task);
        self.configure(&format!("tasks.{task}.model = '{task}/helper'"));
        fake
    }

    pub fn add_telegram(&self) -> Telegram {
        let fake = Telegram::start();
        self.configure(&format!(
            "telegram = {{ token = '{}', api_url = '{}' }}",
            telegram::TOKEN,
            fake.url()
        ));
        fake
    }

    pub fn add_discord(&self) -> Discord {
        let fake = Discord::start();
        self.configure(&format!("discord = {{ token = '{}', api_url = '{}' }}", discord::TOKEN, fake.url()));
        fake
    }

    /// `baton` with these arguments and nothing of the test's own environment but `PATH`.
    /// `BATON_BINARY` names another build to run.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let binary = std::env::var_os("BATON_BINARY").unwrap_or(env!("CARGO_BIN_EXE_baton").into());
        let mut command = Command::new(binary);
        command.args(arguments).current_dir(&self.workspace).env_clear().stdin(Stdio::null());
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("LANG", "C.UTF-8");
        command.env("HOME", &self.root).env("BATON_HOME", &self.home).envs(self.env.borrow().clone());
        command
    }

    pub fn spawn(&self, arguments: &[&str]) -> Process {
        Process::start(self.command(arguments))
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Run {
        self.spawn(arguments).finish()
    }

    /// Starts one message or command in [`SESSION`].
    pub fn start(&self, text: &str) -> Process {
        self.spawn(&["-s", SESSION, "-p", text])
    }

    /// The reply to one message or command in [`SESSION`], which must succeed.
    #[track_caller]
    pub fn say(&self, text: &str) -> String {
        self.start(text).finish().ok()
    }

    #[track_caller]
    pub fn events(&self, text: &str) -> Vec<Value> {
        self.run(&["-s", SESSION, "-p", text, "--json"]).events()
    }

    /// The `askN` markers that the model is shown of [`SESSION`], found by adding a turn to it.
    #[track_caller]
    pub fn history(&self) -> Vec<u32> {
        self.say("what came before?");
        self.provider.last().asked()
    }

    /// A gateway that has reached every configured platform.
    #[track_caller]
    pub fn gateway(&self) -> Process {
        let settings: Table = std::fs::read_to_string(self.config_path()).unwrap().parse().unwrap();
        let mut gateway = self.spawn(&["gateway"]);
        gateway.wait_for_log("the gateway is running");
        for platform in ["Telegram", "Discord", "Matrix", "Slack"] {
            if settings.contains_key(&platform.to_lowercase()) {
                gateway.wait_for_log(&format!("{platform} is connected"));
            }
        }
        gateway
    }

    /// The chat, open on [`SESSION`].
    #[track_caller]
    pub fn terminal(&self) -> Pty {
        let terminal = Pty::spawn(&self.command(&["-s", SESSION]));
        terminal.wait_for("pay · main/worker");
        terminal
    }

    /// The first column of a query's first row.
    #[track_caller]
    pub fn number(&self, sql: &str) -> i64 {
        self.database().query_row(sql, [], |row| row.get(0)).unwrap()
    }

    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.home.join("state.db")).unwrap()
    }

    #[track_caller]
    pub fn wait_for_outbox(&self) {
        until("the outbox to empty", || self.number("SELECT count(*) FROM outbox") == 0);
    }

    /// Waits until every turn has ended and every message has been delivered.
    #[track_caller]
    pub fn settle(&self) {
        let counts = ["chat_messages WHERE held_until NOT NULL", "inbox", "outbox", "previews"]
            .map(|table| format!("(SELECT count(*) FROM {table})"));
        let (database, sql) = (self.database(), &format!("SELECT {}", counts.join(" + ")));
        until("the inbox and the outbox to empty", || database.query_row(sql, [], |row| row.get(0)) == Ok(0));
    }
}

/// The build's own scratch folder or, for a checkout that is itself in a temp folder, one in the user's cache.
/// `BATON_TEST_FOLDER` names another, for a user who cannot reach the checkout.
fn scratch_folder() -> PathBuf {
    if let Some(folder) = std::env::var_os("BATON_TEST_FOLDER") {
        return folder.into();
    }
    let in_build = PathBuf::from(env!("CARGO_TARGET_TMPDIR"));
    let in_temp = ["/tmp", "/var/tmp", "/dev/shm"].iter().any(|temp| in_build.starts_with(temp));
    let folder = if in_temp { std::env::home_dir().unwrap().join(".cache/baton-tests") } else { in_build };
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

/// A running `baton`. Dropping it is a `kill -9`, and a failing test prints its log.
pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn start(mut command: Command) -> Process {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let child =
            command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn().unwrap();
        Process { child, stdout, stderr }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn stdout(&self) -> String {
        contents(&self.stdout)
    }

    /// Standard error so far.
    pub fn log(&self) -> String {
        contents(&self.stderr)
    }

    #[track_caller]
    pub fn wait_for_log(&mut self, text: &str) {
        until(&format!("{text:?} in the log"), || {
            let ended = self.child.try_wait().unwrap();
            let found = self.log().contains(text);
            assert!(found || ended.is_none(), "baton ended with {ended:?} before logging {text:?}");
            found
        });
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// A limit on the size of its files stands in for a full disk.
    #[cfg(target_os = "linux")]
    pub fn set_disk_full(&self, full: bool) {
        use rustix::process::{Resource, Rlimit, prlimit};
        let limit = Rlimit { current: full.then_some(20_000), maximum: None };
        prlimit(Some(Pid::from_child(&self.child)), Resource::Fsize, limit).unwrap();
    }

    pub fn crash(self) {}

    #[track_caller]
    pub fn finish(mut self) -> Run {
        let status = wait_for("baton to exit", || self.child.try_wait().unwrap());
        Run { code: status.code(), stdout: self.stdout(), stderr: self.log() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if std::thread::panicking() {
            eprintln!("--- baton's standard error ---\n{}", self.log());
        }
    }
}

fn contents(file: &NamedTempFile) -> String {
    let mut bytes = Vec::new();
    File::open(file.path()).unwrap().read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into()
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    /// Standard output, after a success.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout.trim().into()
    }

    /// Standard error, after an exit with this status.
    #[track_caller]
    pub fn failed(self, code: i32) -> String {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self.stderr
    }

    pub fn events(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

//! The process, and the DevTools protocol on its pipes: JSON messages, each ended by a zero byte.

use std::cell::{Cell, RefCell, RefMut};
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Instant;

use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::PATIENCE;
use super::record::Record;

const NAMES: [&str; 3] = ["chromium", "chromium-browser", "google-chrome"];
const FLAGS: &str = "--headless --remote-debugging-pipe --no-startup-window --disable-gpu --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync --disable-extensions \
    --disable-dev-shm-usage --password-store=basic --use-mock-keychain --no-proxy-server \
    --disable-smooth-scrolling --disable-background-timer-throttling --disable-renderer-backgrounding \
    --disable-backgrounding-occluded-windows --lang=en-US";
/// Chromium calls its own services whatever the other flags say.
const LOOPBACK_ONLY: &str = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost";
/// Chromium reads descriptor 3, and writes 4.
const WITH_PIPES: &str = r#"exec "$@" 3<&0 4>&1 </dev/null >&2"#;

pub struct Chromium {
    child: Child,
    messages: Receiver<Value>,
    last_id: Cell<u64>,
    record: RefCell<Record>,
    folder: TempDir,
}

impl Chromium {
    pub fn start(scratch: &Path) -> Chromium {
        let folder = TempDir::new_in(scratch).unwrap();
        let mut child = command(folder.path()).spawn().unwrap();
        let (sender, messages) = channel();
        let incoming = BufReader::new(child.stdout.take().unwrap()).split(0).map_while(Result::ok);
        let mut incoming = incoming.map(|message| parse(&message));
        std::thread::spawn(move || incoming.try_for_each(|message| sender.send(message)));

        let chromium =
            Chromium { child, messages, last_id: Cell::new(0), record: RefCell::default(), folder };
        let downloads = json!({ "behavior": "allowAndName", "downloadPath": chromium.downloads(), "eventsEnabled": true });
        chromium.call(None, "Browser.setDownloadBehavior", downloads).unwrap();
        chromium
    }

    pub fn downloads(&self) -> PathBuf {
        self.folder.path().join("downloads")
    }

    /// With no `session`, the browser itself is asked.
    pub fn call(&self, session: Option<&str>, method: &str, params: Value) -> Result<Value, String> {
        let id = self.send(session, method, params);
        let deadline = Instant::now() + PATIENCE;
        loop {
            let received = self.messages.recv_timeout(deadline.saturating_duration_since(Instant::now()));
            let mut message =
                received.map_err(|why| format!("{method} got no answer: {why}\n{}", self.log()))?;
            if message["id"] != id {
                self.note(&message);
            } else if let Some(error) = message.get("error") {
                return Err(format!("{method}: {error}"));
            } else {
                return Ok(message["result"].take());
            }
        }
    }

    fn send(&self, session: Option<&str>, method: &str, params: Value) -> u64 {
        let id = self.last_id.get() + 1;
        self.last_id.set(id);
        let mut message = json!({ "id": id, "method": method, "params": params });
        if let Some(session) = session {
            message["sessionId"] = session.into();
        }
        // If it has ended, the wait for the answer says so.
        self.child.stdin.as_ref().unwrap().write_all(format!("{message}\0").as_bytes()).ok();
        id
    }

    fn note(&self, event: &Value) {
        match event["method"].as_str().unwrap_or_default() {
            // A `confirm()` would hold up every other call.
            "Page.javascriptDialogOpening" => {
                self.send(
                    event["sessionId"].as_str(),
                    "Page.handleJavaScriptDialog",
                    json!({ "accept": true }),
                );
            }
            method => self.record.borrow_mut().note(method, &event["params"]),
        }
    }

    pub fn record(&self) -> RefMut<'_, Record> {
        self.messages.try_iter().for_each(|event| self.note(&event));
        self.record.borrow_mut()
    }

    fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        let errors = self.record().unexpected_errors().join("\n");
        kill_process_group(Pid::from_child(&self.child), Signal::KILL).ok();
        self.child.wait().ok();
        if std::thread::panicking() {
            eprintln!("--- the page's errors ---\n{errors}");
        } else {
            assert!(errors.is_empty(), "the page had errors that the test did not expect:\n{errors}");
        }
    }
}

fn command(folder: &Path) -> Command {
    let path = std::env::var_os("PATH").unwrap();
    let mut places = std::env::split_paths(&path).flat_map(|folder| NAMES.map(|name| folder.join(name)));
    let program = places.find(|file| file.is_file()).expect("Chromium is not on PATH");

    let mut command = Command::new("sh");
    command.args(["-c", WITH_PIPES, "sh"]).arg(program).args(FLAGS.split_whitespace()).arg(LOOPBACK_ONLY);
    command.arg(format!("--user-data-dir={}", folder.join("profile").display()));
    // As root it does not start otherwise.
    if geteuid().is_root() {
        command.arg("--no-sandbox");
    }
    command.env_clear().env("PATH", &path).env("HOME", folder).env("LANG", "C.UTF-8").env("TZ", "UTC");
    // It puts a socket there, whose whole path may be too long for one.
    command.current_dir(folder).env("TMPDIR", ".");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(folder.join("log")).unwrap());
    command.process_group(0);
    command
}

/// A page that cuts a string within an emoji sends half a surrogate pair, which `serde_json` refuses.
fn parse(message: &[u8]) -> Value {
    serde_json::from_slice(message).unwrap_or_else(|_| {
        let surrogate = regex::Regex::new(r"(?i)\\ud[89a-f][0-9a-f]{2}").unwrap();
        serde_json::from_str(&surrogate.replace_all(&String::from_utf8_lossy(message), r"\ufffd"))
            .unwrap_or_default()
    })
}

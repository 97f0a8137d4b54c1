//! Having the model call a tool, and seeing what came of it.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::provider::Reply;
use super::telegram::Telegram;
use super::world::World;
use super::{until, wait_for};

/// A command that runs until the test makes the file `go`.
pub const WAIT_FOR_GO: &str = "echo $$ > waiting; until [ -e go ]; do sleep 0.02; done";

pub fn shell(command: &str) -> Reply {
    Reply::call("shell", json!({"command": command}))
}

pub fn in_background(command: &str) -> Reply {
    Reply::call("shell", json!({"command": command, "background": true}))
}

pub fn verdict(done: bool, reason: &str) -> Reply {
    Reply::say(json!({"done": done, "reason": reason}).to_string())
}

impl World {
    /// What the model is told when it makes this call in a turn begun with `-p`.
    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> String {
        self.provider.script([Reply::call(tool, arguments)]);
        self.say("use a tool");
        self.tool_result()
    }

    #[track_caller]
    pub fn shell(&self, command: &str) -> String {
        self.call("shell", json!({"command": command}))
    }

    /// The same in a turn begun in a Telegram chat.
    #[track_caller]
    pub fn call_from(&self, telegram: &Telegram, chat: i64, user: i64, call: Reply) -> String {
        let done = format!("done {}.", self.provider.count());
        self.provider.script([call, Reply::say(&done)]);
        telegram.write_in(chat, user, "@baton_test_bot use a tool");
        telegram.wait_for(chat, &done);
        self.tool_result()
    }

    /// The latest result that the model was given.
    #[track_caller]
    pub fn tool_result(&self) -> String {
        self.provider.last().turns.into_iter().rfind(|turn| turn.role == "tool").expect("no tool ran").text
    }

    /// Writes a file, with its folders. The path starts at the workspace.
    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.workspace.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn text_of(&self, path: &str) -> Option<String> {
        std::fs::read_to_string(self.workspace.join(path)).ok()
    }

    /// Waits for a command to write a process id into this file.
    #[track_caller]
    pub fn pid_in(&self, path: &str) -> u32 {
        wait_for(&format!("a process id in {path}"), || self.text_of(path)?.strip_suffix('\n')?.parse().ok())
    }
}

/// Processes that have nothing to do with Baton. They end when this is dropped, or the test dies.
pub struct Bystanders(Vec<Child>, Option<std::io::PipeWriter>);

impl Bystanders {
    pub fn start(count: usize) -> Bystanders {
        let (reader, writer) = std::io::pipe().unwrap();
        let start = |_| Command::new("cat").stdin(reader.try_clone().unwrap()).stdout(Stdio::null()).spawn();
        Bystanders((0..count).map(start).map(Result::unwrap).collect(), Some(writer))
    }
}

impl Drop for Bystanders {
    fn drop(&mut self) {
        self.1.take();
        self.0.iter_mut().for_each(|child| drop(child.wait()));
    }
}

/// The text of `/proc/PID/io`.
pub fn io_of(pid: u32) -> String {
    std::fs::read_to_string(format!("/proc/{pid}/io")).unwrap()
}

/// A figure from the text of `/proc/PID/io`.
pub fn io_count(io: &str, name: &str) -> u64 {
    io.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap().parse().unwrap()
}

/// The lengths of all the files in a folder.
pub fn bytes_in(folder: &Path) -> u64 {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    entries.flat_map(|entry| entry.metadata()).filter(|file| file.is_file()).map(|file| file.len()).sum()
}

pub fn is_alive(pid: u32) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}

#[track_caller]
pub fn wait_for_death(pid: u32) {
    until(&format!("process {pid} to end"), || !is_alive(pid));
}

#[track_caller]
pub fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "no {wanted:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, unwanted: &str) {
    assert!(!text.contains(unwanted), "{unwanted:?} in:\n{text}");
}

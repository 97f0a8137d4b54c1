//! Notes the instant at which Baton died, if that happens while a command runs.
//!
//! A shell waits on a pipe from Baton, and makes a file if the pipe closes without a word.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

pub struct ExitMark(Child);

impl ExitMark {
    /// `None` if no shell starts. A crash then counts as a power cut does: all that changed is in doubt.
    pub fn start(prefix: &Path) -> Option<ExitMark> {
        let mut shell = Command::new("/bin/sh");
        let script = r#"trap '' HUP TERM; read -r record || exit; read -r word || : > "$0$record""#;
        shell.args(["-c", script]).arg(prefix).env_clear().current_dir("/").process_group(0);
        let started = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let warn =
            |error: &_| tracing::warn!("cannot start /bin/sh to note a crash under a command: {error}");
        started.inspect_err(warn).ok().map(ExitMark)
    }

    pub fn arm(mut self, record: i64) -> ExitMark {
        self.tell(&format!("{record}\n"));
        self
    }

    pub fn disarm(mut self) {
        self.tell("over\n");
        // The turn need not wait for the shell to exit.
        tokio::task::spawn_blocking(move || drop(self));
    }

    fn tell(&mut self, line: &str) {
        self.0.stdin.as_mut().map(|pipe| pipe.write_all(line.as_bytes()));
    }
}

/// Dropped while armed, it makes the mark.
impl Drop for ExitMark {
    fn drop(&mut self) {
        self.0.wait().ok();
    }
}

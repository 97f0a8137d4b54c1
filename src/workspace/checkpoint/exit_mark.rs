//! Notes the instant at which Baton died, if that happens while a command runs.
//!
//! A shell waits on a pipe from Baton, and makes a file if the pipe closes without a word.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

pub struct ExitMark(Child);

impl ExitMark {
    pub fn arm(file: &Path) -> io::Result<ExitMark> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", r#"trap '' HUP TERM; read -r word || : > "$0""#]).arg(file);
        shell.env_clear().current_dir("/").process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(ExitMark)
    }

    pub fn disarm(mut self) {
        self.0.stdin.as_mut().map(|pipe| pipe.write_all(b"over\n"));
        // The turn need not wait for the shell to exit.
        tokio::task::spawn_blocking(move || drop(self));
    }
}

/// Dropped while armed, it makes the mark.
impl Drop for ExitMark {
    fn drop(&mut self) {
        self.0.wait().ok();
    }
}

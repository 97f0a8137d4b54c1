//! A command that has started: its output, its end, and what it leaves in the background.

use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};

use crate::store::Store;
use crate::workspace::network::Link;
use crate::workspace::process::{self, ExitStatus, PAGE_BYTES, Spool, Tree};
use crate::workspace::{LiveOutput, Local};

/// How long output is awaited after the shell has exited, if something that it started holds the pipe.
const LINGER: Duration = Duration::from_millis(200);

/// How often the last lines of a command that is awaited are passed on.
const SHOW_EVERY: Duration = Duration::from_millis(250);

/// How often a background process is looked for once its shell is gone.
const LOOK_EVERY: Duration = Duration::from_secs(30);

/// A script that only puts work in the background is over within this time.
const LAUNCH_TIME: Duration = Duration::from_secs(3);

pub struct Running {
    tree: Tree,
    shell: Child,
    pipe: pipe::Receiver,
    spool: Spool,
    link: Option<Link>,
    store: Store,
    uses_ampersand: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Finished {
    /// The id under which its output and what it left running are found.
    pub process: i64,
    pub status: ExitStatus,
    pub output: String,
    /// The middle of the output is left out.
    pub is_cut: bool,
    pub left_running: Option<LeftRunning>,
    pub confined: bool,
    /// The folder is lent, and no approval would let a command out of the sandbox.
    pub is_locked_in: bool,
    /// How `tools.network` held the command, if it did.
    pub network_limits: Option<String>,
    /// The hosts that it was refused, or had to wait for.
    pub hosts: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LeftRunning {
    /// The script put it in the background with `&`, so its end is awaited.
    Work,
    /// It served the command, like the daemons of build tools and browsers.
    Daemon,
}

impl Running {
    pub async fn start(
        local: &Local,
        script: &str,
        mut command: Command,
        link: Option<Link>,
    ) -> Result<Running> {
        // One pipe for both streams keeps their order.
        let (reader, writer) = std::io::pipe()?;
        command.stdout(writer.try_clone()?).stderr(writer);
        let pipe = pipe::Receiver::from_owned_fd(OwnedFd::from(reader))?;
        let (tree, shell) =
            Tree::spawn(&local.store, Some((&local.session, &local.person)), script, command).await?;
        let spool = Spool::new(PAGE_BYTES).saved_to(local.store.paths().output().join(tree.id.to_string()));
        let uses_ampersand = uses_ampersand(script);
        Ok(Running { tree, shell, pipe, spool, link, store: local.store.clone(), uses_ampersand })
    }

    /// Once the shell has exited.
    async fn left_running(&self) -> Option<LeftRunning> {
        let kind = if self.uses_ampersand { LeftRunning::Work } else { LeftRunning::Daemon };
        self.tree.is_alive().await.then_some(kind)
    }

    async fn wait(&mut self, limit: Duration, live: Option<&LiveOutput>) -> Result<ExitStatus> {
        let end = async {
            let Some(link) = &self.link else { return self.tree.wait(&mut self.shell, limit).await };
            match link.gate.timeout(limit, self.shell.wait()).await {
                Some(status) => Ok(status?.into()),
                None => self.tree.kill().await.map(|()| ExitStatus::TimedOut(limit)),
            }
        };
        let read = async {
            let Some(live) = live else { return self.spool.fill(&mut self.pipe).await };
            while tokio::time::timeout(SHOW_EVERY, self.spool.fill(&mut self.pipe)).await.is_err() {
                let lines = self.spool.last_lines();
                if *live.borrow() != lines {
                    live.send_replace(lines);
                }
            }
        };
        process::read_until(read, end, LINGER).await
    }

    /// A client may give up before the owner answers, and the answer still counts.
    async fn hosts(&self) -> Vec<String> {
        let Some(link) = &self.link else { return Vec::new() };
        link.gate.settle().await;
        link.gate.report(|_| true)
    }

    pub async fn finish(mut self, limit: Duration, confined: bool, live: &LiveOutput) -> Result<Finished> {
        let status = self.wait(limit, Some(live)).await?;
        let finished = Finished {
            hosts: self.hosts().await,
            network_limits: self.link.as_ref().map(|link| link.limits().into()),
            process: self.tree.id,
            status,
            output: self.spool.plain_text(),
            is_cut: self.spool.is_cut(),
            left_running: self.left_running().await,
            confined,
            is_locked_in: false,
        };
        if finished.left_running.is_some() {
            tokio::spawn(self.outlast_shell(status, finished.left_running));
        } else if finished.is_cut {
            self.record(Some(status)).await;
        } else {
            self.spool.delete_file();
            self.record(None).await;
        }
        Ok(finished)
    }

    /// Lets it continue in the background, and gives its id.
    pub fn leave(mut self, limit: Duration) -> i64 {
        let id = self.tree.id;
        tokio::spawn(async move {
            let began = Instant::now();
            let status = self.wait(limit, None).await.unwrap_or(ExitStatus::Unknown);
            self.uses_ampersand &= was_only_a_launcher(status, began.elapsed());
            let left_running = self.left_running().await;
            self.outlast_shell(status, left_running).await;
        });
        id
    }

    /// Keeps the output of what the shell left running, and records the end.
    async fn outlast_shell(mut self, mut status: ExitStatus, left_running: Option<LeftRunning>) {
        let id = self.tree.id;
        match left_running {
            Some(LeftRunning::Work) => status = ExitStatus::Unknown,
            Some(LeftRunning::Daemon) => {
                self.store.write_detached_retrying(move |db| db.set_process_outcome(id, &status.to_string()))
            }
            None => {}
        }
        self.spool.fill(&mut self.pipe).await;
        let mut pause = LINGER;
        while self.tree.is_alive().await {
            tokio::time::sleep(pause).await;
            pause = LOOK_EVERY.min(pause * 2);
        }
        let hosts = self.link.take().map(|link| link.gate.report(|_| true)).unwrap_or_default();
        for line in hosts {
            self.spool.fill(&mut format!("[{line}]\n").as_bytes()).await;
        }
        self.record(Some(status)).await;
    }

    /// The command has run, so a failure here must not look like the command's own.
    async fn record(self, status: Option<ExitStatus>) {
        let mut recorded = self.tree.end(status).await;
        if status.is_some() {
            recorded = recorded.and(process::prune(&self.store).await);
        }
        if let Err(error) = recorded {
            tracing::warn!("cannot record the end of a command: {error:#}");
        }
    }
}

/// Tells `make &` from `server & run-tests`, whose end must not wait for the server's.
fn was_only_a_launcher(status: ExitStatus, ran_for: Duration) -> bool {
    status.succeeded() && ran_for < LAUNCH_TIME
}

/// It may take a quoted `&` for the operator, which at worst has a daemon's end reported.
fn uses_ampersand(script: &str) -> bool {
    let mut before =
        script.split_whitespace().filter_map(|word| word.trim_end_matches(')').strip_suffix('&'));
    before.any(|before| !before.ends_with(['&', '|', '>']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_that_failed_or_took_long_did_work_of_its_own() {
        assert!(was_only_a_launcher(ExitStatus::Exited(0), Duration::from_millis(10)));
        assert!(!was_only_a_launcher(ExitStatus::Exited(1), Duration::from_millis(10)));
        assert!(!was_only_a_launcher(ExitStatus::Exited(0), Duration::from_mins(1)));
    }

    #[test]
    fn only_the_background_operator_counts() {
        for script in ["make &", "nohup make > log 2>&1 & echo ok", "(make&)", "a &\nb"] {
            assert!(uses_ampersand(script), "{script}");
        }
        for script in ["a && b", "a 2>&1", "a |& b", "a &> log", "a >& log", "open 'http://x/?a=1&b=2'"] {
            assert!(!uses_ampersand(script), "{script}");
        }
    }
}

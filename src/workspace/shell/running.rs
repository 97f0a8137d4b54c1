//! A command that has started: its output, its end, and what it leaves in the background.

use std::os::fd::OwnedFd;
use std::time::Duration;

use anyhow::Result;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};

use crate::config::Paths;
use crate::store::Store;
use crate::workspace::Local;
use crate::workspace::network::Link;
use crate::workspace::process::{self, ExitStatus, PAGE_BYTES, Spool, Tree};

/// How long output is awaited after the shell has exited, if something that it started holds the pipe.
const LINGER: Duration = Duration::from_millis(200);

/// How often a background process is looked for once its shell is gone.
const LOOK_EVERY: Duration = Duration::from_secs(30);

pub struct Running {
    tree: Tree,
    shell: Child,
    pipe: pipe::Receiver,
    spool: Spool,
    link: Option<Link>,
    store: Store,
    paths: Paths,
}

pub struct Finished {
    /// The id under which its output and what it left running are found.
    pub process: i64,
    pub status: ExitStatus,
    pub output: String,
    /// The middle of the output is left out.
    pub is_cut: bool,
    pub left_running: bool,
    pub confined: bool,
    /// How `tools.network` held the command, if it did.
    pub network_limits: Option<String>,
    /// The hosts that it was refused, or had to wait for.
    pub hosts: Vec<String>,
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
        let paths = local.config().paths.clone();
        let spool = Spool::new(PAGE_BYTES).saved_to(paths.output().join(tree.id.to_string()));
        Ok(Running { tree, shell, pipe, spool, link, store: local.store.clone(), paths })
    }

    async fn wait(&mut self, limit: Duration) -> Result<ExitStatus> {
        let end = async {
            let Some(link) = &self.link else { return self.tree.wait(&mut self.shell, limit).await };
            match link.gate.timeout(limit, self.shell.wait()).await {
                Some(status) => Ok(status?.into()),
                None => self.tree.kill().await.map(|()| ExitStatus::TimedOut(limit)),
            }
        };
        process::read_until(self.spool.fill(&mut self.pipe), end, LINGER).await
    }

    /// A client may give up before the owner answers, and the answer still counts.
    async fn hosts(&self) -> Vec<String> {
        let Some(link) = &self.link else { return Vec::new() };
        link.gate.settle().await;
        link.gate.report(|_| true)
    }

    pub async fn finish(mut self, limit: Duration, confined: bool) -> Result<Finished> {
        let status = self.wait(limit).await?;
        let finished = Finished {
            hosts: self.hosts().await,
            network_limits: self.link.as_ref().map(|link| link.limits().into()),
            process: self.tree.id,
            status,
            output: self.spool.plain_text(),
            is_cut: self.spool.is_cut(),
            left_running: self.tree.is_alive().await,
            confined,
        };
        if finished.left_running {
            self.leave(Duration::MAX);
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
            let status = self.wait(limit).await.ok();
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
            self.record(status).await;
        });
        id
    }

    /// The command has run, so a failure here must not look like the command's own.
    async fn record(self, status: Option<ExitStatus>) {
        let mut recorded = self.tree.end(status).await;
        if status.is_some() {
            recorded = recorded.and(process::prune(&self.store, &self.paths).await);
        }
        if let Err(error) = recorded {
            tracing::warn!("cannot record the end of a command: {error:#}");
        }
    }
}

//! A command that has started: its output, its end, and what it leaves in the background.

use std::os::fd::OwnedFd;
use std::time::Duration;

use anyhow::Result;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};

use crate::config::Paths;
use crate::store::Store;
use crate::workspace::Local;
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
}

impl Running {
    pub async fn start(local: &Local, script: &str, mut command: Command) -> Result<Running> {
        // One pipe for both streams keeps their order.
        let (reader, writer) = std::io::pipe()?;
        command.stdout(writer.try_clone()?).stderr(writer);
        let pipe = pipe::Receiver::from_owned_fd(OwnedFd::from(reader))?;
        let (tree, shell) = Tree::spawn(&local.store, Some(&local.session), script, command).await?;
        let paths = local.config().paths.clone();
        let spool = Spool::new(PAGE_BYTES).saved_to(paths.output().join(tree.id.to_string()));
        Ok(Running { tree, shell, pipe, spool, store: local.store.clone(), paths })
    }

    async fn wait(&mut self, limit: Duration) -> Result<ExitStatus> {
        process::read_until(self.spool.fill(&mut self.pipe), self.tree.wait(&mut self.shell, limit), LINGER)
            .await
    }

    pub async fn finish(mut self, limit: Duration, confined: bool) -> Result<Finished> {
        let status = self.wait(limit).await?;
        let finished = Finished {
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

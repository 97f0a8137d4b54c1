//! The signals that end a client.

use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::core::Core;
use super::tell;

pub struct Signals {
    pub interrupt: Signal,
    pub terminate: Signal,
    pub hangup: Signal,
}

impl Signals {
    pub fn catch() -> Result<Signals> {
        // Past a limit on file sizes a write must fail, as on a full disk, rather than end the process.
        drop(signal(SignalKind::from_raw(libc::SIGXFSZ))?);
        let [interrupt, terminate, hangup] =
            [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(signal);
        Ok(Signals { interrupt: interrupt?, terminate: terminate?, hangup: hangup? })
    }

    /// Closes `core` once its running commands have ended and their results are stored, so that
    /// another process can continue each turn.
    pub async fn hand_over(&mut self, core: &Core) {
        let _paused = self.await_commands(core.runner.pause_between_steps()).await;
        core.close().await;
    }

    /// Ctrl-C and SIGTERM cut the wait short.
    pub async fn await_commands<T>(&mut self, ended: impl Future<Output = T>) -> Option<T> {
        let explain = async {
            tokio::time::sleep(Duration::from_millis(300)).await;
            tell("Waiting for the running command to end. Ctrl-C kills it.");
            std::future::pending().await
        };
        // Any earlier Ctrl-C was meant for a turn.
        let mut interrupt = signal(SignalKind::interrupt()).ok();
        tokio::select! {
            ended = ended => Some(ended),
            _ = interrupt.as_mut().unwrap_or(&mut self.interrupt).recv() => None,
            _ = self.terminate.recv() => None,
            never = explain => never,
        }
    }

    pub async fn any(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
            _ = self.hangup.recv() => {}
        }
    }

    /// For a process that has only its output left to write, which may block.
    pub fn restore_defaults() {
        for number in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
            // SAFETY: `SIG_DFL` is valid for every signal, and installs no code.
            unsafe { libc::signal(number, libc::SIG_DFL) };
        }
    }
}

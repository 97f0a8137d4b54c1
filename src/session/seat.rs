//! The terminal's place in the core: the session that it is on, and its way in.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use baton_api::Choice;
use tokio::sync::{mpsc, watch};

use super::intake::{self, Content, Taken};
use super::{App, Report, commands, lock};
use crate::domain::{Person, SessionId, Source};
use crate::media;

#[derive(Clone)]
pub struct Seat {
    pub app: App,
    session: Arc<Mutex<SessionId>>,
    cwd: PathBuf,
    interactive: bool,
}

impl Seat {
    /// The receiver hears of every turn that this process runs.
    pub fn take(
        app: App,
        session: SessionId,
        cwd: PathBuf,
        interactive: bool,
    ) -> (Seat, mpsc::UnboundedReceiver<Report>) {
        let (reporter, reports) = mpsc::unbounded_channel();
        app.terminal.get_or_init(|| reporter);
        (Seat { app, session: Arc::new(Mutex::new(session)), cwd, interactive }, reports)
    }

    pub fn session(&self) -> SessionId {
        lock(&self.session).clone()
    }

    /// Ticks whenever the store may have changed.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.app.changes.subscribe()
    }

    /// `piped` is appended as it is: an `@path` in it attaches nothing.
    pub async fn submit(&self, typed: &str, piped: &str) -> Result<Taken> {
        let (app, session, cwd) = (self.app.clone(), self.session(), self.cwd.clone());
        let source = Source::Terminal { runner: app.store.me(), interactive: self.interactive };
        let text = [typed, piped]
            .into_iter()
            .filter(|part| !part.trim().is_empty())
            .collect::<Vec<_>>()
            .join("\n\n");
        let content = Content { text, files: media::mentioned_files(typed, &cwd), ..Content::default() };
        let taken = self
            .app
            .store
            .write(move |db| intake::from_terminal(&app, db, source, session, &cwd, content))
            .await?;
        if let Taken::Answered(answer) = &taken {
            if let Some(session) = &answer.kill_jobs_of {
                commands::kill_jobs(&self.app, session).await;
            }
            if let Some(session) = &answer.switched_to {
                self.leave().await;
                *lock(&self.session) = session.clone();
            }
        }
        Ok(taken)
    }

    /// Leaves no empty session behind.
    pub async fn leave(&self) {
        let session = self.session();
        if self
            .app
            .store
            .read(|db| db.find_session(&session))
            .is_ok_and(|found| found.is_some_and(|found| found.is_blank()))
        {
            self.app.store.write_lazily(move |db| db.discard_if_unused(&session)).await.ok();
        }
    }

    pub fn complete(&self, command: &str, typed: &str) -> Vec<Choice> {
        let config = self.app.config();
        self.app
            .store
            .read(|db| commands::complete(db, &config, &Person::owner(), None, command, typed))
            .unwrap_or_default()
    }
}

//! A workspace on this machine.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use super::bounds::Bounds;
use super::checkpoint::Recorder;
use super::lending::Loan;
use super::permission::Nobody;
use super::process::{self, PAGE_BYTES};
use super::{
    Approver, CallId, Edit, Edited, File, Finished, LiveOutput, NamedCall, Order, Overview, Picture, Ran,
    Screenshot, Search, ShellCommand, Workspace, browser, cd, files, rules, search, shell, skills,
};
use crate::config::{Approval, Config, Settings};
use crate::domain::{Folder, Person, SessionId, TurnId};
use crate::media::uploads;
use crate::store::{Process, Store};
use crate::sync::lock;
use crate::words;

#[derive(Clone)]
pub struct Local {
    pub settings: Settings,
    pub store: Store,
    pub session: SessionId,
    pub turn: TurnId,
    pub person: Person,
    pub folder: PathBuf,
    pub approver: Arc<dyn Approver>,
    pub recorder: Recorder,
    /// For the end of the turn, in Markdown.
    pub notices: Arc<Mutex<Vec<String>>>,
    /// Set if the turn is another machine's.
    pub loan: Option<Arc<Loan>>,
}

impl Local {
    /// For reading outside any turn.
    pub(super) fn outside_a_turn(
        settings: Settings,
        store: Store,
        session: SessionId,
        person: Person,
        folder: PathBuf,
    ) -> Local {
        let (recorder, notices) = Default::default();
        let (turn, approver) = (TurnId(0), Arc::new(Nobody));
        Local { settings, store, session, turn, person, folder, approver, recorder, notices, loan: None }
    }

    pub(super) fn config(&self) -> Arc<Config> {
        self.settings.current()
    }

    pub(super) fn bounds(&self) -> Bounds {
        let bounds = Bounds::new(&self.config(), &self.person, &self.folder);
        match &self.loan {
            Some(loan) => loan.narrow(bounds, &self.config()),
            None => bounds,
        }
    }

    pub(super) fn may_leave_sandbox(&self) -> bool {
        self.person.is_owner() && self.loan.as_ref().is_none_or(|loan| loan.may_leave_sandbox)
    }

    pub(super) fn approval(&self) -> Approval {
        self.config().approval_for(&self.person)
    }

    pub(super) async fn own_processes(&self) -> Result<Vec<Process>> {
        process::clean_up(&self.store).await?;
        self.store.read(|db| db.processes_of(&self.session, &self.person))
    }

    pub(super) async fn own_process(&self, id: i64) -> Result<Process> {
        let found = self.own_processes().await?.into_iter().find(|process| process.id == id);
        found.with_context(|| format!("This session has no job {id}."))
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Local) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let local = self.clone();
        tokio::task::spawn_blocking(move || work(&local)).await?
    }
}

#[async_trait]
impl Workspace for Local {
    fn folder(&self) -> Folder {
        self.folder.clone().into()
    }

    async fn reach(&self) -> Result<()> {
        Ok(())
    }

    fn for_call(&self, _: NamedCall) -> Option<Arc<dyn Workspace>> {
        None
    }

    async fn find_folder(&self, typed: &str) -> Result<Folder> {
        cd::find(self, &self.folder(), typed).await
    }

    fn has_browser(&self) -> bool {
        browser::find(&process::folders_on_path()).is_some()
    }

    async fn overview(&self) -> Result<Overview> {
        let root = rules::root_above(self);
        let (rules, mut unreadable) = rules::read(self, root.as_deref());
        let (skills, broken_skills) = skills::list(self);
        unreadable.extend(broken_skills);
        Ok(Overview {
            system: std::env::consts::OS.into(),
            unavailable: None,
            root,
            rules,
            skills,
            unreadable,
        })
    }

    async fn read(&self, path: &str, max_bytes: u64) -> Result<File> {
        let path = path.to_owned();
        self.blocking(move |local| files::read(&local.bounds(), &path, max_bytes)).await
    }

    async fn search(&self, search: Search) -> Result<String> {
        let stop = CancellationToken::new();
        let _stop_when_dropped = stop.clone().drop_guard();
        self.blocking(move |local| search::run(&local.bounds(), search, &stop)).await
    }

    async fn edit(&self, path: &str, edit: Edit) -> Result<Edited> {
        files::edit(self, path, edit).await
    }

    async fn keep_upload(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let (name, bytes) = (name.to_owned(), bytes.to_owned());
        let saved = self.blocking(move |local| Ok(uploads::save(&local.person.0, &name, &bytes)?)).await;
        saved.map_err(|error| anyhow!("{error}. Check that `{}` can be written and has room.", uploads::ROOT))
    }

    async fn run(&self, command: ShellCommand, live: &LiveOutput) -> Result<Ran> {
        let call = CallId::new();
        let ran = shell::run(self, call, command, live).await;
        self.end_call(call).await;
        ran
    }

    async fn run_typed(&self, script: &str, live: &LiveOutput) -> Result<Finished> {
        shell::run_typed(self, script, live).await
    }

    async fn warnings(&self, script: &str) -> Result<Vec<String>> {
        shell::warnings(self, script).await
    }

    async fn processes(&self) -> Result<Vec<Process>> {
        self.own_processes().await
    }

    async fn output(&self, process: i64, offset: Option<u64>) -> Result<String> {
        let file = self.store.paths().output().join(self.own_process(process).await?.id.to_string());
        process::page(&file, offset, PAGE_BYTES as u64).context("Its output was not kept")
    }

    async fn kill(&self, process: i64) -> Result<bool> {
        Ok(process::stop(&self.store, vec![self.own_process(process).await?], "killed").await? > 0)
    }

    async fn screenshot(&self, screenshot: Screenshot) -> Result<Picture> {
        browser::shoot(self, screenshot).await
    }

    async fn render(&self, url: url::Url) -> Result<browser::Rendered> {
        browser::render(self, url).await
    }

    async fn read_skill(&self, name: &str, file: Option<PathBuf>) -> Result<String> {
        let name = name.to_owned();
        self.blocking(move |local| skills::read(local, &name, file)).await
    }

    async fn begin_call(&self, call: CallId) {
        self.recorder.begin_command(self, call).await;
    }

    async fn end_call(&self, call: CallId) {
        self.recorder.end_command(self, call).await;
    }

    async fn end_turn(&self) -> Option<String> {
        let mut notices = std::mem::take(&mut *lock(&self.notices));
        notices.extend(self.recorder.end_turn(self).await);
        (!notices.is_empty()).then(|| words::paragraphs(notices))
    }

    async fn diff_of(&self, turn: TurnId) -> Result<String> {
        self.recorder.diff_of(self, turn).await
    }

    async fn checkpoints(&self, order: Order) -> Result<String> {
        self.recorder.carry_out(self, order).await
    }
}

//! A workspace on another machine. The owner's instructions and web pages stay the server's business.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow, bail};
use async_trait::async_trait;
use serde::de::DeserializeOwned;

use super::calls::{Calls, OutcomeUnknown};
use super::frames::Call;
use crate::config::expand_home;
use crate::domain::{Folder, LenderId, TurnId};
use crate::store::Process;
use crate::sync::lock;
use crate::workspace::{
    CallId, Edit, Edited, File, Finished, LiveOutput, Local, NamedCall, Order, Overview, Picture, Ran,
    Rendered, Screenshot, Search, ShellCommand, Skills, Workspace, cd, skills,
};
use crate::{secrets, words};

const SKILL_IS_ELSEWHERE: &str = "[This skill is on the server, and commands run on another machine. To run one of \
    its files, read that with `file` and write it to a temp folder.]";

/// A path below which nothing can be.
const NO_PROJECT: &str = "/dev/null";

#[derive(Clone)]
pub struct Lent {
    calls: Arc<Calls>,
    /// The lender has a checkpoint to complete.
    uses_checkpoints: Arc<AtomicBool>,
    begun: Arc<Mutex<HashSet<CallId>>>,
    /// The lender's, as of the latest overview.
    skills: Arc<Mutex<Skills>>,
    named: Option<NamedCall>,
}

impl Lent {
    /// `here` is the same turn on the server.
    pub fn new(here: Local, folder: Folder, preferred: Option<LenderId>) -> Lent {
        let (uses_checkpoints, begun, skills) = Default::default();
        Lent {
            calls: Calls::new(here, folder, preferred).into(),
            uses_checkpoints,
            begun,
            skills,
            named: None,
        }
    }

    /// Where the folder really is, if it exists.
    pub async fn locate(&self) -> Result<Folder> {
        Ok(Folder { path: self.call(Call::Locate).await?, ..self.folder() })
    }

    fn here(&self) -> &Local {
        &self.calls.here
    }

    async fn call<T: DeserializeOwned>(&self, call: Call) -> Result<T> {
        self.call_showing(call, None).await
    }

    async fn call_showing<T: DeserializeOwned>(&self, call: Call, live: Option<&LiveOutput>) -> Result<T> {
        self.uses_checkpoints.fetch_or(call.uses_checkpoints(), Ordering::Relaxed);
        let named = self.named.as_ref().filter(|_| call.has_effects());
        self.calls.make(call, named, live).await
    }

    /// For what is not worth waiting for a lender.
    async fn call_if_connected<T: DeserializeOwned>(&self, call: Call) -> Option<T> {
        let (_, channel) = self.calls.connected()?;
        tokio::select! {
            biased;
            made = self.call(call) => made.ok(),
            () = channel.closed() => None,
        }
    }

    /// `SOUL.md` or a skill, at the path that the model was told.
    fn is_instruction(&self, path: &str) -> bool {
        expand_home(Path::new(path)).is_absolute() && self.here().bounds().instruction_file(path).is_some()
    }

    /// The server's skills, without those of any project.
    fn installed(&self) -> Local {
        Local { folder: NO_PROJECT.into(), ..self.here().clone() }
    }

    /// The server's id of a process that the lender has reported. Nothing refers to any other.
    fn id_of(&self, tag: i64) -> Result<i64> {
        Ok(self.here().store.read(|db| db.process_tagged(tag))?.map_or(0, |process| process.id))
    }
}

#[async_trait]
impl Workspace for Lent {
    fn folder(&self) -> Folder {
        self.calls.folder.clone()
    }

    async fn reach(&self) -> Result<()> {
        self.locate().await.map(drop)
    }

    fn for_call(&self, call: NamedCall) -> Option<Arc<dyn Workspace>> {
        Some(Arc::new(Lent { named: Some(call), ..self.clone() }))
    }

    async fn find_folder(&self, typed: &str) -> Result<Folder> {
        cd::find(self.here(), &self.folder(), typed).await
    }

    fn has_browser(&self) -> bool {
        self.calls.connected().is_some_and(|(lender, _)| lender.offer.has_browser)
    }

    async fn overview(&self) -> Result<Overview> {
        let unavailable = |error| Overview { unavailable: Some(format!("{error:#}")), ..Overview::default() };
        let mut overview = self.call(Call::Overview).await.unwrap_or_else(unavailable);
        lock(&self.skills).clone_from(&overview.skills);
        let (installed, unreadable) = skills::list(&self.installed());
        overview.skills = installed.into_iter().chain(overview.skills).collect();
        overview.unreadable.extend(unreadable);
        Ok(overview)
    }

    async fn read(&self, path: &str, max_bytes: u64) -> Result<File> {
        if self.is_instruction(path) {
            return self.here().read(path, max_bytes).await;
        }
        let (file, known): (File, Vec<String>) =
            self.call(Call::Read { path: path.into(), max_bytes }).await?;
        known.iter().for_each(|secret| secrets::remember(secret));
        Ok(file)
    }

    async fn search(&self, search: Search) -> Result<String> {
        self.call(Call::Search(search)).await
    }

    async fn edit(&self, path: &str, edit: Edit) -> Result<Edited> {
        // No lender has the result of such an edit, and so it answers that the outcome is unknown.
        if self.is_instruction(path) && !self.named.as_ref().is_some_and(|named| named.is_pickup) {
            return self.here().edit(path, edit).await;
        }
        self.call(Call::Edit { path: path.into(), edit }).await
    }

    async fn keep_upload(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        self.call(Call::KeepUpload { name: name.into(), bytes: bytes.into() }).await
    }

    async fn run(&self, command: ShellCommand, live: &LiveOutput) -> Result<Ran> {
        Ok(match self.call_showing(Call::Run(command), Some(live)).await? {
            Ran::Started(tag) => Ran::Started(self.id_of(tag)?),
            Ran::Finished(finished) => {
                Ran::Finished(Finished { process: self.id_of(finished.process)?, ..finished })
            }
        })
    }

    async fn run_typed(&self, script: &str, live: &LiveOutput) -> Result<Finished> {
        let finished: Finished = self.call_showing(Call::RunTyped(script.into()), Some(live)).await?;
        Ok(Finished { process: self.id_of(finished.process)?, ..finished })
    }

    /// Scheduled scripts run on the server.
    async fn warnings(&self, script: &str) -> Result<Vec<String>> {
        self.here().warnings(script).await
    }

    /// The lender keeps the server's records up to date.
    async fn processes(&self) -> Result<Vec<Process>> {
        self.here().processes().await
    }

    async fn output(&self, process: i64, offset: Option<u64>) -> Result<String> {
        match self.here().own_process(process).await? {
            Process { lender: Some(_), tag, .. } => self.call(Call::Output { tag, offset }).await,
            _ => self.here().output(process, offset).await,
        }
    }

    async fn kill(&self, process: i64) -> Result<bool> {
        let Process { lender, tag, .. } = self.here().own_process(process).await?;
        let killed = match lender {
            Some(_) => self.call_if_connected(Call::Kill { tag }).await,
            None => None,
        };
        // Recording the end is what kills it later, or on a third machine.
        let recorded = self.here().kill(process).await?;
        match killed {
            None if recorded && lender.is_some() => {
                Err(anyhow!("Its machine is away. It is killed when that is back."))
            }
            killed => Ok(killed.unwrap_or(recorded)),
        }
    }

    async fn screenshot(&self, screenshot: Screenshot) -> Result<Picture> {
        self.call(Call::Screenshot(screenshot)).await
    }

    async fn render(&self, url: url::Url) -> Result<Rendered> {
        self.here().render(url).await
    }

    async fn read_skill(&self, name: &str, file: Option<PathBuf>) -> Result<String> {
        let has_it = |skills: &Skills| skills.keys().any(|known| known.eq_ignore_ascii_case(name.trim()));
        if has_it(&lock(&self.skills)) || !has_it(&skills::list(&self.installed()).0) {
            return self.call(Call::ReadSkill { name: name.into(), file }).await;
        }
        let note = if file.is_none() { SKILL_IS_ELSEWHERE } else { "" };
        Ok(words::paragraphs([note, &self.installed().read_skill(name, file).await?]))
    }

    async fn begin_call(&self, call: CallId) {
        lock(&self.begun).insert(call);
        self.call_if_connected::<()>(Call::BeginRecord(call)).await;
    }

    async fn end_call(&self, call: CallId) {
        if lock(&self.begun).remove(&call) {
            self.call_if_connected::<()>(Call::EndRecord(call)).await;
        }
    }

    /// A lender that does not hear of the end completes the checkpoint by itself.
    async fn end_turn(&self) -> Option<String> {
        let mut notices = Vec::from_iter(self.here().end_turn().await);
        if self.uses_checkpoints.swap(false, Ordering::Relaxed) {
            notices.extend(self.call_if_connected::<Option<String>>(Call::EndTurn).await.flatten());
        }
        (!notices.is_empty()).then(|| words::paragraphs(notices))
    }

    async fn diff_of(&self, turn: TurnId) -> Result<String> {
        self.call(Call::DiffOf(turn)).await
    }

    async fn checkpoints(&self, order: Order) -> Result<String> {
        let reply = self.call(Call::Checkpoints(order)).await;
        let Some(OutcomeUnknown(machine)) = reply.as_ref().err().and_then(|error| error.downcast_ref())
        else {
            return reply;
        };
        self.calls
            .note(
                "The user may have rolled back changes to files. Read any again before relying on it.".into(),
            )
            .await?;
        bail!(
            "The connection to {} was lost, so the rollback may or may not have been made. Do not send it again, which \
             could undo it: `/rollback` alone shows whether it is in the list.",
            words::escape(machine)
        )
    }
}

//! Asking the owner before a tool does something that cannot be undone.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use baton_api::Approval;
use tokio::sync::{Mutex, watch};
use tokio_util::sync::CancellationToken;

use super::access;
use crate::config::{Config, Settings};
use crate::domain::{Address, Source};
use crate::log::{Stopped, TurnLog};
use crate::store::{Db, Decision, OutboundMessage, Turn};
use crate::words;
use crate::workspace::{Approver, Permission};

pub struct Approvals {
    pub log: Arc<TurnLog>,
    pub settings: Settings,
    /// Ticks when something about the session may have changed.
    pub changes: watch::Receiver<()>,
    /// Cancelled when this process starts to hand its turns over.
    pub leaving: CancellationToken,
    /// One question is open at a time, so that a bare yes has one meaning.
    pub asking: Mutex<()>,
}

/// Withdraws the turn's open question when its caller stops waiting.
struct Withdraw<'a>(Option<&'a TurnLog>);

impl Drop for Withdraw<'_> {
    fn drop(&mut self) {
        let Some(log) = self.0 else { return };
        let turn = log.turn.id;
        log.store
            .write_detached(move |db| if db.holds(turn)? { db.withdraw_approvals(turn) } else { Ok(()) });
    }
}

const WATCHER_POLL: Duration = Duration::from_secs(1);
const OWNER_LEFT: &str =
    "Not run: the owner left the terminal before answering. Make the call again to ask in their chat.";
const NO_OWNERS_CHAT: &str = "Denied: this needs the owner's approval, and they have no chat to be asked in.";
const NOBODY_TO_ASK: &str =
    "Denied: this needs the owner's approval, and there is nobody to ask in an unattended run.";

#[async_trait]
impl Approver for Approvals {
    async fn approve(&self, permission: Permission) -> Result<()> {
        if self.is_granted(&permission)? {
            tracing::debug!("approval given by a grant");
            return Ok(());
        }
        let turn = &self.log.turn;
        if matches!(turn.request.source, Source::Job { .. })
            || self.log.store.read(|db| db.is_one_shot(turn))?
        {
            tracing::debug!("approval denied, with nobody to ask");
            bail!(NOBODY_TO_ASK);
        }
        let _asking = self.asking.lock().await;
        // The answer to the question before may cover this one.
        if self.is_granted(&permission)? {
            return Ok(());
        }
        let mut withdraw = Withdraw(Some(&self.log));
        let answer = self.ask_and_wait(permission).await;
        if answer.is_ok() {
            withdraw.0 = None;
        }
        answer
    }

    async fn renew(&self, Permission { grants, terms, .. }: Permission, from: String, to: String) {
        let renew = move |db: &Db, turn: &Turn| {
            for mut grant in db.grants_covering(&turn.request.person, &turn.session, &grants, &terms)? {
                if let Some(terms) = &mut grant.terms {
                    terms.runs.remove(&from);
                    terms.runs.insert(to.clone());
                    db.grant(&grant)?;
                }
            }
            Ok(())
        };
        // At worst the owner is asked again.
        self.log.write(renew).await.ok();
    }
}

impl Approvals {
    fn is_granted(&self, Permission { grants, terms, .. }: &Permission) -> Result<bool> {
        let Turn { request, session, .. } = &self.log.turn;
        // The owner gave these for their own requests, not for a stranger's.
        if request.source.webhook().is_some() {
            return Ok(false);
        }
        Ok(!self.log.store.read(|db| db.grants_covering(&request.person, session, grants, terms))?.is_empty())
    }

    async fn ask_and_wait(&self, permission: Permission) -> Result<()> {
        let config = self.settings.current();
        let timeout = config.tools.approval_timeout;
        let (approval, in_a_chat) =
            self.log.write_durably(move |db, turn| ask(db, &config, turn, &permission)).await?;
        let id = approval.id;
        tracing::debug!(id, in_a_chat, "approval asked");
        let unanswered = tokio::select! {
            decision = self.decision(id) => return permit(decision?),
            Err(error) = self.ask_chat_once_unwatched(approval), if !in_a_chat => return Err(error),
            () = tokio::time::sleep(timeout) => {
                format!("Denied: the owner did not answer within {}.", words::span(timeout))
            }
            () = self.leaving.cancelled() => OWNER_LEFT.into(),
        };
        if self.log.write_durably(move |db, _| db.decide(id, &Decision::Denied { reason: None })).await? {
            tracing::debug!(id, "approval not answered");
            bail!(unanswered);
        }
        permit(self.decision(id).await?)
    }

    /// The terminal that shows the question may leave, or be killed, while another process runs the turn.
    async fn ask_chat_once_unwatched(&self, approval: Approval) -> Result<()> {
        while self.log.store.read(|db| access::is_watched(db, &self.log.turn))? {
            tokio::time::sleep(WATCHER_POLL).await;
        }
        let config = self.settings.current();
        let post = move |db: &Db, turn: &Turn| {
            let was_handed_off = db.turn(turn.id)?.is_some_and(|turn| turn.handoff.is_some());
            match access::owners_chat(db, &config, Some(&turn.session))? {
                Some(chat) if !was_handed_off => {
                    db.post(&chat, &OutboundMessage::asking(&approval, &turn.session))
                }
                _ => Ok(()),
            }
        };
        self.log.write(post).await
    }

    async fn decision(&self, id: i64) -> Result<Decision> {
        let mut changes = self.changes.clone();
        loop {
            match self.log.store.read(|db| db.decision(id))? {
                Some(decision) => {
                    tracing::debug!(id, allowed = decision == Decision::Allowed, "approval answered");
                    return Ok(decision);
                }
                None => changes.changed().await?,
            }
        }
    }
}

fn permit(decision: Decision) -> Result<()> {
    match decision {
        Decision::Allowed => Ok(()),
        Decision::Denied { reason: Some(reason) } => bail!("Denied by the owner, who said: {reason}"),
        Decision::Denied { reason: None } => {
            bail!("Denied by the owner. Do not try to get the same done another way.")
        }
    }
}

/// Also says whether any chat was asked.
fn ask(db: &Db, config: &Config, turn: &Turn, permission: &Permission) -> Result<(Approval, bool)> {
    // It may have been handed off since it was claimed.
    let turn = db.turn(turn.id)?.ok_or(Stopped)?;
    let person = &turn.request.person;
    let session = db.session(&turn.session)?;
    let whose = match person.is_owner() {
        true => format!("in {}{}", words::escape(session.label()), session.mark()),
        false => format!("for {}", words::escape(&person.0)),
    };
    let action = words::fenced("sh", &words::visible(&permission.action));
    let approval = db.ask(
        &turn,
        &format!("**Allow this {whose}?** {}\n\n{action}", permission.why),
        &permission.grants,
        &permission.terms,
    )?;
    let chats = chats_to_ask(db, config, &turn)?;
    chats.iter().try_for_each(|chat| db.post(chat, &OutboundMessage::asking(&approval, &turn.session)))?;
    if let Some(chat) = turn.request.source.chat().filter(|_| !person.is_owner()) {
        db.post(
            chat,
            &OutboundMessage::markdown(format!("The owner has been asked to allow this:\n\n{action}")),
        )?;
    }
    Ok((approval, !chats.is_empty()))
}

/// Those that get the turn's reply. Failing those, the owner's, unless a terminal alone has their attention.
/// An operator's question goes to the owner's alone.
fn chats_to_ask(db: &Db, config: &Config, turn: &Turn) -> Result<Vec<Address>> {
    if !turn.request.person.is_owner() {
        return Ok(vec![access::owners_chat(db, config, Some(&turn.session))?.context(NO_OWNERS_CHAT)?]);
    }
    let mut chats: Vec<_> = turn.request.source.chat().into_iter().chain(&turn.handoff).cloned().collect();
    chats.dedup();
    if !chats.is_empty() {
        return Ok(chats);
    }
    let watched = access::is_watched(db, turn)?;
    match access::owners_chat(db, config, Some(&turn.session))? {
        Some(chat) if !watched || db.chat(&chat)?.session.as_ref() == Some(&turn.session) => Ok(vec![chat]),
        // A remote client may be between two connections, or look for questions by polling.
        _ if watched
            || matches!(turn.request.source, Source::Terminal { remote: Some(_), interactive: true, .. }) =>
        {
            Ok(Vec::new())
        }
        _ => bail!(NOBODY_TO_ASK),
    }
}

//! A visit's questions to the owner, which the server asks for it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow, bail};
use async_trait::async_trait;
use tokio::sync::oneshot;

use super::Lender;
use super::frames::{FromVisit, Id};
use crate::sync::lock;
use crate::workspace::{Approver, Permission};

type Refusal = Option<String>;

pub struct Questions {
    lender: Arc<Lender>,
    visit: Id,
    open: Mutex<BTreeMap<Id, (Permission, oneshot::Sender<Refusal>)>>,
}

/// Withdraws the question when its caller stops waiting.
struct Asked<'a>(&'a Questions, Id);

impl Drop for Asked<'_> {
    fn drop(&mut self) {
        lock(&self.0.open).remove(&self.1);
        self.0.send_all();
    }
}

impl Questions {
    pub fn new(lender: Arc<Lender>, visit: Id) -> Questions {
        Questions { lender, visit, open: Mutex::default() }
    }

    /// Each list replaces the one before, so one that is lost does no harm.
    pub fn send_all(&self) {
        let open = lock(&self.open);
        let all = open.iter().map(|(id, (permission, _))| (*id, permission.clone()));
        self.lender.send(self.visit, FromVisit::Questions(all.collect()));
    }

    pub fn answer(&self, question: Id, refusal: Refusal) {
        if let Some((_, asker)) = lock(&self.open).remove(&question) {
            asker.send(refusal).ok();
        }
    }
}

#[async_trait]
impl Approver for Questions {
    async fn approve(&self, permission: Permission) -> Result<()> {
        let (id, (asker, answer)) = (fastrand::u64(..), oneshot::channel());
        lock(&self.open).insert(id, (permission, asker));
        let _asked = Asked(self, id);
        self.send_all();
        let Some(answer) = self.lender.leaving.run_until_cancelled(answer).await else {
            bail!(
                "Not run: Baton was closed on the machine that lends the folder before the owner answered. Make the call again."
            );
        };
        answer?.map_or(Ok(()), |refusal| Err(anyhow!(refusal)))
    }

    async fn renew(&self, permission: Permission, from: String, to: String) {
        self.lender.send(self.visit, FromVisit::Renew { permission: permission.into(), from, to });
    }
}

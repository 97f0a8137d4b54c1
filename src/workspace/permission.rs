//! What is put to the owner before something happens that cannot be undone.

use anyhow::{Result, bail};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::domain::Terms;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Permission {
    /// Exactly what would run.
    pub action: String,
    /// A sentence on why it needs asking.
    pub why: String,
    /// A standing approval allows every later permission with this same text, within its `terms`.
    pub grants: String,
    pub terms: Terms,
}

impl Permission {
    pub fn new(action: String, why: String, grants: String) -> Permission {
        Permission { action, why, grants, terms: Terms::default() }
    }

    /// A plain yes holds for the session, and "always" in every folder.
    pub fn host(host: &str, why: impl Into<String>) -> Permission {
        Permission {
            action: format!("connect to {host}"),
            why: why.into(),
            grants: format!("host {}", host.to_ascii_lowercase()),
            terms: Terms { lasts: true, ..Terms::default() },
        }
    }
}

#[async_trait]
pub trait Approver: Send + Sync {
    /// The error tells the model why not: denied, expired, or nobody to ask.
    /// Calls made at once are asked one after another, and dropping one withdraws its question.
    async fn approve(&self, permission: Permission) -> Result<()>;

    /// Moves any standing approval of it from one digest in `terms.runs` to another.
    async fn renew(&self, _permission: Permission, _from: String, _to: String) {}
}

/// Outside a turn no question can be put.
pub struct Nobody;

#[async_trait]
impl Approver for Nobody {
    async fn approve(&self, _: Permission) -> Result<()> {
        bail!("There is nobody to ask.")
    }
}

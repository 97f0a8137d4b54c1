//! What is put to the owner before something happens that cannot be undone.

use anyhow::Result;
use async_trait::async_trait;

#[derive(Clone, Debug)]
pub struct Permission {
    /// Exactly what would run.
    pub action: String,
    /// A sentence on why it needs asking.
    pub why: String,
    /// An answer "for this session" allows every later permission with this same text.
    pub grants: String,
}

#[async_trait]
pub trait Approver: Send + Sync {
    /// The error tells the model why not: denied, expired, or nobody to ask.
    async fn approve(&self, permission: Permission) -> Result<()>;
}

//! A session's checkpoints for someone who reviews them, wherever its folder is and whatever its turns do.

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

use super::checkpoint::{CheckpointDiff, CheckpointList, CheckpointRow, Look};
use super::{Local, lending};
use crate::config::Settings;
use crate::domain::{Folder, Person, SessionId, TurnId};
use crate::store::Store;

pub struct Review {
    here: Local,
    folder: Folder,
}

impl Review {
    pub fn new(
        settings: Settings,
        store: Store,
        session: SessionId,
        person: Person,
        folder: Folder,
    ) -> Review {
        let path = folder.here().map_or_else(|| settings.current().workspace(), Into::into);
        Review { here: Local::outside_a_turn(settings, store, session, person, path), folder }
    }

    pub async fn list(&self) -> Result<CheckpointList> {
        let list: CheckpointList = self.look(Look::List).await?;
        let folder = Folder { path: list.folder.into(), ..self.folder.clone() };
        Ok(CheckpointList { folder: folder.to_string(), ..list })
    }

    pub async fn find(&self, id: TurnId) -> Result<Option<CheckpointRow>> {
        self.look(Look::Row(id)).await
    }

    pub async fn diff(&self, id: TurnId) -> Result<Option<CheckpointDiff>> {
        self.look(Look::Diff(id)).await
    }

    async fn look<T: DeserializeOwned>(&self, look: Look) -> Result<T> {
        let seen = match self.folder.here() {
            Some(_) => look.take(self.here.clone()).await?,
            None => lending::look(&self.here, &self.folder, look).await?,
        };
        serde_json::from_value(lending::masked(seen)?)
            .context("The other machine's answer cannot be read. Upgrade Baton on both")
    }
}

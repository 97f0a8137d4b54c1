//! Finding a model when the settings name none.

use anyhow::Result;

use super::{setup, tell};
use crate::agent::Services;

/// Says which was found; failing that, asks for one if someone can answer.
pub async fn find(Services { settings, recovery, .. }: &Services, may_ask: bool) -> Result<()> {
    let config = settings.current();
    if config.model.default.is_some() {
        return Ok(());
    }
    match recovery.first_choice(&config, None).await {
        Ok(model) => {
            settings.set_discovered_model(model);
            recovery.origin_of_choice().inspect(|origin| tell(origin));
            Ok(())
        }
        Err(_) if may_ask => {
            setup::first_model(&config.paths).await?;
            settings.reload()
        }
        Err(error) => Err(error),
    }
}

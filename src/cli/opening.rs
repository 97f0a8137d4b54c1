//! What `baton` does before the first message: find a model, and the session that the flags name.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Talk, setup, tell};
use crate::domain::Person;
use crate::misuse::misuse;
use crate::session::{App, lookup, reload};
use crate::store::{Db, Session};
use crate::workspace::process;

pub fn current_folder() -> Result<PathBuf> {
    std::env::current_dir().context("The current folder is gone. Change to another")
}

pub async fn session(app: &App, talk: &Talk) -> Result<Session> {
    process::clean_up(&app.store).await?;
    let owner = Person::owner();
    if let Some(wanted) = talk.resume.as_ref().or(talk.latest.as_ref().and_then(Option::as_ref)) {
        return app.store.read(|db| lookup::find(db, &owner, None, wanted));
    }
    if talk.latest.is_some() {
        let latest = app.store.read(|db| db.sessions_of(&owner, 1))?.pop();
        return latest.ok_or_else(|| misuse!("There is no session to continue. `baton` starts one."));
    }
    let (name, cwd) = (talk.session.clone(), Some(current_folder()?));
    let find_or_create = move |db: &Db| {
        if let Some(existing) =
            name.as_ref().map(|name| db.session_named(&owner, &lookup::tidy(name))).transpose()?.flatten()
        {
            return Ok(existing);
        }
        let name = name.map(|name| lookup::free_name(db, &owner, &name, None)).transpose()?;
        let session = Session { name, cwd, ..Session::new(owner, "terminal") };
        db.create_session(&session).map(|()| session)
    };
    app.store.write_lazily(find_or_create).await
}

/// With no model set, finds one and says which; failing that, asks for one if someone can answer.
pub async fn find_model(app: &App, may_ask: bool) -> Result<()> {
    let config = app.config();
    if config.model.default.is_some() {
        return Ok(());
    }
    match app.recovery.first_choice(&config, None).await {
        Ok(model) => {
            app.discovered_model.get_or_init(|| model);
            app.recovery.origin_of_choice().inspect(|origin| tell(origin));
            Ok(())
        }
        Err(_) if may_ask => {
            setup::first_model(&config.paths).await?;
            reload::apply(app)
        }
        Err(error) => Err(error),
    }
}

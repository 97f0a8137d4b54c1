//! `baton usage`: the bill, without opening a session.

use std::process::ExitCode;

use anyhow::Result;

use super::show;
use crate::config::Paths;
use crate::domain::Person;
use crate::session::lookup;
use crate::store::Store;
use crate::{budget, words};

pub fn run(paths: &Paths, session: Option<&str>) -> Result<ExitCode> {
    let report = Store::open(paths)?.read(|db| {
        let session = match session {
            Some(name) => Some(lookup::find(db, &Person::owner(), None, name)?),
            None => db.sessions_of(&Person::owner(), 1)?.pop(),
        };
        let titled = session.map(|session| {
            (format!("Session {}{}", words::escape(session.label()), session.mark()), session.id)
        });
        budget::usage_report(db, titled.as_ref().map(|(title, id)| (title.as_str(), id)), None)
    })?;
    show(&report);
    Ok(ExitCode::SUCCESS)
}

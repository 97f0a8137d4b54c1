//! `baton sessions`: the owner's sessions, without opening one.

use std::process::ExitCode;

use anyhow::Result;
use chrono::DateTime;
use clap::Subcommand;
use futures_util::StreamExt;
use serde_json::json;

use super::{say, table, tell};
use crate::commands::search_results;
use crate::config::{Config, Paths};
use crate::domain::{Person, Seq, SessionId, Time};
use crate::log;
use crate::remote::Target;
use crate::server::wire::SessionSummary;
use crate::session::export::Export;
use crate::session::{delete, lookup};
use crate::store::{Session, Store};

#[derive(Subcommand)]
pub enum Action {
    /// List your sessions, newest first
    List {
        /// Print one JSON array
        #[arg(long)]
        json: bool,
    },
    /// Find the messages that hold all of these words
    Search {
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// Print a whole transcript as Markdown
    Export {
        /// The session
        #[arg(value_name = "ID_OR_NAME")]
        name: String,
        /// Print JSON instead
        #[arg(long)]
        json: bool,
    },
    /// Print all that happened in a session, as one JSON event a line
    Events {
        /// The session
        #[arg(value_name = "ID_OR_NAME")]
        name: String,
        /// Start after the event with this `seq`
        #[arg(long, value_name = "SEQ", default_value_t = 0)]
        after: u32,
        /// Keep printing events as they happen
        #[arg(short, long)]
        follow: bool,
    },
    /// Delete a session and its text for good
    Delete {
        /// The session
        #[arg(value_name = "ID_OR_NAME")]
        name: String,
    },
}

pub async fn run(paths: &Paths, action: Action) -> Result<ExitCode> {
    let (store, owner) = (Store::open(paths)?, Person::owner());
    let find = |name: &str| store.read(|db| lookup::find(db, &owner, None, name));
    // Broken settings must not stand between anyone and their transcript.
    let config = || Config::load(paths).unwrap_or_default();
    match action {
        Action::List { json } => list(
            store.read(|db| db.sessions_of(&owner, u32::MAX))?.into_iter().map(Into::into).collect(),
            json,
        ),
        Action::Search { words } => {
            let hits = store.read(|db| search_results(db, &owner, None, &words.join(" "), 50))?;
            hits.iter().for_each(|(session, excerpt)| {
                say(&format!("{}  {}{}  {excerpt}", session.id, session.label(), session.mark()))
            });
            if hits.is_empty() {
                tell("Nothing holds all of those words.");
            }
        }
        Action::Export { name, json } => {
            let session = find(&name)?;
            store.finish_forks().await?;
            let export = store.read(|db| Export::read(db, &session.id))?;
            say(&if json {
                export.json(json!(SessionSummary::from(session))).to_string()
            } else {
                let config = config();
                export.markdown(store.read(|db| db.zone_of(&config, &owner))?)
            });
        }
        Action::Events { name, after, follow } => {
            events(&store, find(&name)?.id, Seq(after.into()), follow).await?
        }
        Action::Delete { name } => delete(&store, &config(), find(&name)?).await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn events(store: &Store, session: SessionId, after: Seq, follow: bool) -> Result<()> {
    store.finish_forks().await?;
    let mut events = if follow {
        store.listen();
        log::subscribe(store, session, after, false)
    } else {
        log::replay(store, session, after)
    };
    while let Some(envelope) = events.next().await
        && !super::nobody_reads()
    {
        say(&serde_json::to_string(&envelope)?);
    }
    Ok(())
}

pub async fn list_on(paths: &Paths, server: Target, json: bool) -> Result<ExitCode> {
    list(super::connect::without_retries(paths, server)?.sessions().await?, json);
    Ok(ExitCode::SUCCESS)
}

fn list(sessions: Vec<SessionSummary>, json: bool) {
    if json {
        return say(&json!(sessions).to_string());
    }
    if sessions.is_empty() {
        return tell("There are no sessions yet. `baton` starts one.");
    }
    let row = |SessionSummary { id, name, title, origin, shared, updated_at, .. }| {
        let title =
            format!("{}{}", title.unwrap_or_default(), if shared { Session::SHARED_MARK } else { "" });
        let when = DateTime::parse_from_rfc3339(&updated_at)
            .map_or(updated_at, |at| Time(at.timestamp_millis()).ago());
        [id, name.unwrap_or("-".into()), origin, when, title.trim_start().into()]
    };
    table::print(["ID", "NAME", "WHERE", "WHEN", "TITLE"], sessions.into_iter().map(row));
}

async fn delete(store: &Store, config: &Config, session: Session) -> Result<()> {
    let deleted = delete::begin(store, config, session).await?;
    if deleted.is_long {
        tell("It is out of reach now. Overwriting its text may take minutes, and holds up nobody else.");
    }
    let is_scrubbed = deleted.finish(store).await?;
    say(&format!("Deleted {}.", deleted.session.handle()));
    if !is_scrubbed {
        tell("Another program is reading state.db, so traces stay in its write-ahead log until that ends.");
    }
    deleted.caveats().into_iter().for_each(tell);
    Ok(())
}

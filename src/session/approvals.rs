//! Asking the owner before a tool does something that cannot be undone.

use anyhow::{Result, bail};
use async_trait::async_trait;
use baton_api::Button;

use super::{App, access};
use crate::domain::Source;
use crate::store::{Db, OutboundMessage, Turn, Wake};
use crate::tools::{Approver, Permission};
use crate::words;

pub struct Approvals {
    pub app: App,
    pub turn: Turn,
}

const NOBODY_TO_ASK: &str =
    "Denied: this needs the owner's approval, and there is nobody to ask in an unattended run.";

#[async_trait]
impl Approver for Approvals {
    async fn approve(&self, permission: Permission) -> Result<()> {
        let (app, turn) = (self.app.clone(), self.turn.clone());
        let store = &self.app.store;
        if store.read(|db| db.is_granted(&turn.session, &permission.grants))? {
            return Ok(());
        }
        let source = &turn.request.source;
        if matches!(source, Source::Job { .. }) || source.is_one_shot_of(store.me()) {
            bail!(NOBODY_TO_ASK);
        }
        let mut changes = app.changes.subscribe();
        let id = store.write(move |db| ask(&app, db, &turn, &permission)).await?;
        let answered = async {
            loop {
                match store.read(|db| db.answer_to(id))? {
                    Some(allowed) => return anyhow::Ok(allowed),
                    None => changes.changed().await?,
                }
            }
        };
        let lasts = self.app.config().tools.approval_timeout;
        if let Ok(answer) = tokio::time::timeout(lasts, answered).await {
            return decided(answer?);
        }
        let session = self.turn.session.clone();
        if store.write_retrying(move |db| db.answer(id, &session, false)).await? {
            bail!("Denied: the owner did not answer within {}.", words::span(lasts));
        }
        decided(store.read(|db| db.answer_to(id))? == Some(true))
    }
}

fn decided(allowed: bool) -> Result<()> {
    anyhow::ensure!(allowed, "Denied by the owner. Do not try to get the same done another way.");
    Ok(())
}

fn ask(app: &App, db: &Db, turn: &Turn, permission: &Permission) -> Result<i64> {
    let session = db.session(&turn.session)?;
    let (name, action) = (words::escape(session.label()), words::fenced("sh", &visible(&permission.action)));
    let text = format!("**Allow this in {name}?** {}\n\n{action}", permission.why);
    let id = db.ask(turn.id, &text, &permission.grants)?;
    db.wake(Wake::Session(turn.session.clone()));
    let (config, watched) = (app.config(), access::is_watched(app, db, turn)?);
    let chat = match turn.request.source.chat() {
        Some(chat) => Some(chat.clone()),
        None => access::owners_chat(db, &config, Some(&turn.session))?,
    };
    match chat {
        Some(chat)
            if !watched
                || db.chat(&chat)?.session == Some(session.id)
                || turn.request.source.chat().is_some() =>
        {
            db.post(&chat, &OutboundMessage { buttons: buttons(id), ..OutboundMessage::markdown(text) })?;
        }
        _ if watched => {}
        _ => bail!(NOBODY_TO_ASK),
    }
    Ok(id)
}

/// Spells out what a screen would hide or act on, so that what is read is what would run.
fn visible(action: &str) -> String {
    let show = |c: char| match c {
        '\n' | '\t' => c.into(),
        '\0'..' ' | '\x7f'..='\u{9f}' | '\u{200b}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' => {
            c.escape_unicode().to_string()
        }
        _ => c.into(),
    };
    action.chars().map(show).collect()
}

pub fn buttons(question: i64) -> Vec<Button> {
    vec![
        Button::new("Once", format!("/approve {question}")),
        Button::new("For this session", format!("/approve {question} session")),
        Button::new("Deny", format!("/deny {question}")),
    ]
}

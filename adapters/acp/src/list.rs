//! `session/list`.

use std::path::Path;

use baton_api::ListedSession;
use serde_json::{Value, json};

use crate::rpc::{self, Error};
use crate::thread::Folder;

const PAGE: usize = 50;

/// A session with no folder of its own is listed in every folder, since it moves to the one where it is continued.
pub fn page(
    mut sessions: Vec<ListedSession>,
    wanted: Option<&Folder>,
    cursor: Option<&str>,
) -> Result<Value, Error> {
    if let Some(wanted) = wanted {
        sessions.retain(|it| !it.is_elsewhere && it.folder.as_ref().is_none_or(|own| *own == wanted.real));
    }
    // A cursor is a place in this order, so a session that is used or deleted between two pages shifts no other.
    sessions.sort_by(|a, b| place(b).cmp(&place(a)));
    if let Some(cursor) = cursor {
        let last = cursor.split_once('/').ok_or_else(|| {
            Error(
                rpc::INVALID_PARAMS,
                "That `cursor` is not a `nextCursor` of Baton's. List again without it.".into(),
            )
        })?;
        sessions.retain(|session| place(session) < last);
    }
    // Every session needs a `cwd`. Zed loads it with that one, which must then exist here, and is lent.
    let fallback = std::env::current_dir().unwrap_or_else(|_| "/".into());
    let describe = |session: &ListedSession| {
        let own = session.folder.as_ref().filter(|folder| !session.is_elsewhere && folder.is_dir());
        let cwd: &Path = wanted.map(|it| &it.given).or(own).unwrap_or(&fallback);
        json!({
            "sessionId": session.id,
            "cwd": cwd.to_string_lossy(),
            "title": session.label,
            "updatedAt": session.updated_at,
        })
    };
    let mut page = json!({"sessions": sessions.iter().take(PAGE).map(describe).collect::<Value>()});
    if sessions.len() > PAGE {
        let (time, id) = place(&sessions[PAGE - 1]);
        page["nextCursor"] = format!("{time}/{id}").into();
    }
    Ok(page)
}

fn place(session: &ListedSession) -> (&str, &str) {
    (&session.updated_at, &session.id)
}

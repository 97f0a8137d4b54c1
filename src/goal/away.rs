//! A goal whose folder is on a machine that is away.

use anyhow::Result;
use baton_api::{Event, TurnOutcome};

use super::standing::{active, keep_evidence, next_iteration, reactivate};
use crate::domain::{Body, Folder, Goal, GoalStatus};
use crate::session::TurnEnd;
use crate::store::{Db, Turn};
use crate::workspace::lending::is_lent;

const AWAY: &str = "its folder is away";

/// An iteration that could not reach its folder. It does not count as one.
pub fn wait_for_folder(db: &Db, turn: &Turn, folder: &Folder) -> Result<TurnEnd> {
    keep_evidence(db, turn)?;
    let mut end = TurnEnd { entries: Vec::new(), outcome: TurnOutcome::NotDone, next: None };
    let Some(mut goal) = active(db, &turn.session)? else {
        return Ok(end);
    };
    goal.count_tokens(db.tokens_used(&turn.session)?);
    // It may have come back since the iteration gave up.
    if is_lent(db, folder)? {
        end.next = Some(next_iteration(&goal));
    } else {
        goal.status = GoalStatus::Paused(AWAY.into());
        let text = format!("**Goal paused:** {AWAY}. It continues by itself when that is back.");
        end.entries.push(Body::shown(Event::Verdict { text }));
    }
    db.save_goal(&turn.session, &goal).map(|()| end)
}

/// Whether it would continue by itself.
pub fn is_waiting(goal: &Goal) -> bool {
    goal.status == GoalStatus::Paused(AWAY.into())
}

/// Continues the goals whose folders are back.
pub fn resume_waiting(db: &Db) -> Result<()> {
    for session in db.sessions_with_goals()? {
        if let Some(goal) = db.goal(&session)?.filter(is_waiting)
            && let Some(folder) = db.session(&session)?.cwd
            && is_lent(db, &folder)?
        {
            db.enqueue(&session, &next_iteration(&goal))?;
            reactivate(db, &session, goal)?;
        }
    }
    Ok(())
}

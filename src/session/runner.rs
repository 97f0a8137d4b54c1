//! A task for each busy session, which runs its inbox in order.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;
use tracing::Instrument;

use super::{App, Mode, lock, turn};
use crate::domain::SessionId;
use crate::store::Turn;

/// A process that dies writes nothing, so its death has to be looked for.
const LIVENESS_POLL: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Runners {
    /// Each channel ticks when its session may have changed.
    active: Mutex<HashMap<SessionId, watch::Sender<()>>>,
    count: watch::Sender<usize>,
}

impl Runners {
    pub async fn ended(&self) {
        self.count.subscribe().wait_for(|count| *count == 0).await.ok();
    }
}

pub fn wake(app: &App, session: SessionId) {
    let mut active = lock(&app.runners.active);
    if let Some(changes) = active.get(&session) {
        changes.send_replace(());
    } else if !app.closing.is_cancelled() {
        let (sender, changes) = watch::channel(());
        active.insert(session.clone(), sender);
        app.runners.count.send_replace(active.len());
        tokio::spawn(serve(app.clone(), session, changes));
    }
}

pub fn wake_all(app: &App) {
    lock(&app.runners.active).values().for_each(|changes| changes.send_replace(()));
    if app.mode == Mode::Gateway {
        match app.store.read(|db| db.busy_sessions()) {
            Ok(sessions) => sessions.into_iter().for_each(|session| wake(app, session)),
            Err(error) => tracing::error!("cannot read the inbox: {error:#}"),
        }
    }
}

async fn serve(app: App, session: SessionId, mut changes: watch::Receiver<()>) {
    loop {
        app.closing.run_until_cancelled(drain(&app, &session, &mut changes)).await;
        let mut active = lock(&app.runners.active);
        // Work that came after the last look has ticked the channel by now, or will start a new task.
        if app.closing.is_cancelled() || !changes.has_changed().unwrap_or(false) {
            active.remove(&session);
            app.runners.count.send_replace(active.len());
            return;
        }
    }
}

async fn drain(app: &App, session: &SessionId, changes: &mut watch::Receiver<()>) {
    let _attention = app.store.attend();
    loop {
        changes.mark_unchanged();
        let pause = match step(app, session, changes).await {
            Ok(Step::Nothing) => return,
            Ok(Step::Ran) => continue,
            Ok(Step::Wait(pause)) => pause,
            Err(error) => {
                tracing::error!(%session, "cannot run the session: {error:#}");
                Duration::from_secs(5)
            }
        };
        tokio::time::timeout(pause, changes.changed()).await.ok();
    }
}

enum Step {
    Nothing,
    Ran,
    Wait(Duration),
}

async fn step(app: &App, session: &SessionId, changes: &watch::Receiver<()>) -> Result<Step> {
    let Some(front) = front_if_ours_to_run(app, session)? else { return Ok(Step::Nothing) };
    if front.runner != app.store.me() && app.store.is_alive(front.runner) {
        return Ok(Step::Wait(LIVENESS_POLL));
    }
    if !front.held_until.remaining().is_zero() {
        return Ok(Step::Wait(front.held_until.remaining()));
    }
    if let Some(claimed) = app.store.write_lazily_retrying(move |db| turn::claim(db, &front)).await? {
        let span = tracing::info_span!("turn", %session, turn = %claimed.id);
        Box::pin(turn::run(app, claimed, changes.clone())).instrument(span).await?;
    }
    Ok(Step::Ran)
}

fn front_if_ours_to_run(app: &App, session: &SessionId) -> Result<Option<Turn>> {
    app.store.read(|db| {
        let me = app.store.me();
        let ours =
            app.mode == Mode::Gateway || db.has_work(session, me)? || db.watchers(session)?.contains(&me);
        Ok(db.front(session)?.filter(|_| ours))
    })
}

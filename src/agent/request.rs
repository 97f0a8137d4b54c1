//! One request to a model, begun again whenever there is a better way to make it.

use std::sync::Arc;

use anyhow::Result;
use baton_api::Event;

use super::Agent;
use crate::config::Config;
use crate::domain::Moment;
use crate::provider;
use crate::recovery::{Call, Completion, Patience, Subject, Task};

/// What a request starts from.
struct Plan {
    config: Arc<Config>,
    model: Option<String>,
    patience: Patience,
}

impl Agent<'_> {
    pub(super) async fn complete(&self, task: Task, subject: &mut dyn Subject) -> Result<Completion> {
        // The faults of an aside or a subagent are shown, and its words are not.
        let is_quiet = task.is_aside() || self.scope.is_subagent;
        let emit = |event| {
            if !(is_quiet && matches!(event, Event::Delta { .. } | Event::Reasoning { .. } | Event::Discard))
            {
                self.log.emit(event);
            }
        };
        loop {
            let plan = self.plan()?;
            tokio::select! {
                completion = self.services.recovery.complete(self.call(&plan, task, &emit), subject) => {
                    let completion = completion?;
                    return self.log.unpark().await.map(|()| completion);
                }
                outdated = self.outdated(&plan) => outdated?,
            }
            tracing::debug!("request begun again, since the model or the settings changed");
            emit(Event::Discard);
        }
    }

    pub async fn transcribe(&self, name: &str, audio: &[u8]) -> Result<String> {
        let emit = |event| self.log.emit(event);
        loop {
            let plan = self.plan()?;
            tokio::select! {
                heard = self.services.recovery.transcribe(self.call(&plan, Task::Chat, &emit), name, audio) => {
                    let heard = heard?;
                    return self.log.unpark().await.map(|()| heard);
                }
                outdated = self.outdated(&plan) => outdated?,
            }
        }
    }

    /// Reads plain text aloud. Of a long text only the start is read. It waits out no outage,
    /// and its error is Markdown with the cause and the fix.
    pub async fn speak(&self, text: &str) -> Result<Vec<u8>> {
        let plan = self.plan()?;
        Ok(self.services.recovery.speak(self.call(&plan, Task::Chat, &|_| {}), text).await?)
    }

    fn call<'a>(&'a self, plan: &'a Plan, task: Task, emit: &'a (dyn Fn(Event) + Send + Sync)) -> Call<'a> {
        Call {
            config: &plan.config,
            task,
            model: plan.model.as_deref(),
            patience: plan.patience,
            for_owner: self.turn().request.person.is_owner(),
            audience: self.audience,
            meter: self.meter,
            emit,
        }
    }

    fn plan(&self) -> Result<Plan> {
        let store = &self.log.store;
        let model = self.session_model()?;
        let knows_model =
            |config: &Config| model.as_ref().is_none_or(|model| provider::check_model(config, model).is_ok());
        let config = self.services.settings.current_with(knows_model);
        let patience = if store.read(|db| db.is_one_shot(self.turn()))? {
            Patience::GiveUp
        } else {
            let parked_since = store.read(|db| db.turn(self.turn().id))?.and_then(|turn| turn.parked_since);
            Patience::Until(parked_since.unwrap_or_else(Moment::now) + config.recovery.patience)
        };
        Ok(Plan { config, model, patience })
    }

    /// Returns when the session has another model, or when the request is waiting and the settings have changed.
    async fn outdated(&self, plan: &Plan) -> Result<()> {
        let model_changes = async {
            let mut changes = self.changes.clone();
            while self.session_model()? == plan.model {
                changes.changed().await?;
            }
            Ok(())
        };
        let settings_change = async {
            self.services.settings.subscribe().wait_for(|config| !Arc::ptr_eq(config, &plan.config)).await?;
            self.log.progress().wait_for(|progress| progress.waiting.is_some()).await?;
            Ok(())
        };
        tokio::select! {
            changed = model_changes => changed,
            changed = settings_change => changed,
        }
    }

    fn session_model(&self) -> Result<Option<String>> {
        let turn = self.turn();
        self.log.store.read(|db| db.model_for(&db.session(&turn.session)?, &turn.request.person))
    }
}

//! Opening a session in a thread, going to another, and leaving.

use std::time::Duration;

use baton_api::{ClientError, Envelope, InputId, Op};
use futures_util::stream::{self, StreamExt};
use serde_json::{Value, json};

use super::{Opening, Thread};
use crate::history;
use crate::view::View;

/// Zed drops updates that come right behind the id of a new session, and then refuses every command as unknown.
const NEW_SESSION_PAUSE: Duration = Duration::from_millis(200);

impl Thread {
    pub(super) async fn open(&mut self, opening: Opening) {
        let Opening { request, result, client, folder, status, history, servers, problems } = opening;
        if status.id != self.status.id {
            self.leave().await;
            self.followers.add(&status.id).await;
            self.seq = status.last_seq;
        }
        self.withdraw_question(false);
        self.flush();
        self.client = client;
        self.folder = folder;
        self.servers = servers;
        self.view = View::default();
        self.view.turn_to(&status.id);
        self.set_status(status);
        if let Some(log) = history {
            self.replay(log);
        }
        let is_new = result.get("sessionId").is_some();
        self.respond(request, Ok(result));
        if is_new {
            tokio::time::sleep(NEW_SESSION_PAUSE).await;
        }
        self.view.show_commands();
        problems.iter().for_each(|problem| self.view.say(problem, &[]));
        self.follow().await;
    }

    fn replay(&mut self, log: Vec<Envelope>) {
        // Only a thread that is loaded again has prompts, and their turns may have ended meanwhile.
        let heard = self.seq;
        log.iter().filter(|it| it.seq > Some(heard)).for_each(|envelope| _ = self.advance_prompts(envelope));
        self.seq = log.iter().rev().find_map(|envelope| envelope.seq).unwrap_or(0);
        history::standing(log).iter().for_each(|envelope| self.view.apply(envelope));
    }

    /// Begins to follow the session, after the entry `seq`.
    async fn follow(&mut self) {
        self.flush();
        // First, since subscribing may continue a turn that needs their tools.
        let problems = self.client.set_mcp_servers(&self.status.id, self.servers.clone()).await;
        self.events = self.client.subscribe(&self.status.id, self.seq);
        self.refresh().await;
        problems.iter().chain(&self.where_it_works()).for_each(|line| self.view.say(line, &[]));
        if let Some(approval) = self.status.approval.clone() {
            self.ask(approval);
        }
    }

    pub(super) async fn switch_to(&mut self, session: &str) -> Result<(), ClientError> {
        let status = self.client.status(session).await?;
        self.leave().await;
        self.followers.add(&status.id).await;
        self.view.turn_to(session);
        self.view.say(
            "This thread now shows that session. To return to it later, open it from the list of sessions.",
            &[],
        );
        self.seq = status.last_seq;
        self.set_status(status);
        self.follow().await;
        Ok(())
    }

    pub(super) async fn close(mut self, request: Value) {
        self.cancel(None).await;
        self.view.end_turn();
        self.leave().await;
        self.respond(request, Ok(json!({})));
    }

    /// Its turns continue.
    pub(super) async fn leave(&mut self) {
        self.events = stream::pending().boxed();
        self.withdraw_question(false);
        self.end_prompts(|prompt| prompt.is_cancelled);
        self.fail_prompts("This thread has left the session. The turn continues in it.");
        if self.followers.remove(&self.status.id).await {
            self.client.submit(InputId::random(), &self.status.id, Op::Leave).await.ok();
            self.client.set_mcp_servers(&self.status.id, Vec::new()).await;
        }
    }

    /// It was deleted, or the server has refused for good.
    pub(super) async fn lose_session(&mut self) {
        self.events = stream::pending().boxed();
        let why = self.client.status(&self.status.id).await.err().map(|why| why.to_string());
        let text =
            format!("This session can no longer be followed. {}", why.unwrap_or("Load it again.".into()));
        self.withdraw_question(false);
        self.view.end_turn();
        self.view.say(&text, &[]);
        self.fail_prompts(&text);
    }
}

//! A session's history as the loop's transcript: something to add to, to fit to a window, and to repair.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use baton_api::Event;

use super::briefings::Briefings;
use super::compress::{self, Keep};
use super::context::{self, Context};
use super::run::Transcript;
use super::{Agent, messages, steering, system};
use crate::domain::{
    Body, Briefing, Prompt, Seq, SessionId, Source, ToolCall, ToolSchema, Trim, estimate_tokens,
};
use crate::recovery::{Completion, Fit, Repair, Subject, Task};
use crate::store::{Db, Turn, blob_hash};
use crate::tools::{self, Instructions, Output, Role};
use crate::words;

/// Old reports are read from the store at each step until a summary comes after them.
const MAX_OLD_REPORTS: usize = 5000;

/// A model's answer that is not yet in the log.
pub struct Said {
    completion: Completion,
    system: String,
    briefing: Box<Briefing>,
    /// Those of the briefing that the person has yet to be told of.
    problems: Vec<String>,
}

impl Said {
    pub fn text(&self) -> &str {
        &self.completion.answer.text
    }

    pub(super) fn is_cut_short(&self) -> bool {
        self.completion.cut_short
    }

    /// The answer's entry followed by what there is to say about it.
    pub fn entries(&self, db: &Db, session: &SessionId) -> Result<Vec<Body>> {
        let Completion { answer, usage, model, fell_back, cut_short } = self.completion.clone();
        let mut notices = self.problems.clone();
        if answer.calls.is_empty() {
            notices.extend(answer.text.trim().is_empty().then(|| "The model had nothing to add.".into()));
            notices.extend(fell_back.then(|| format!("Answered by {}.", words::code(&model))));
            notices.extend(
                cut_short.then(|| {
                    format!("{} Say \"continue\", or raise `model.max_tokens`.", Event::OUTPUT_LIMIT)
                }),
            );
        }
        let system = db.keep_blob(session, self.system.as_bytes())?;
        let briefing = Some(db.keep_blob(session, &serde_json::to_vec(&self.briefing)?)?);
        let answer = Body::Assistant { answer, model, usage, system, briefing };
        Ok(std::iter::once(answer).chain(notices.into_iter().map(Event::notice).map(Body::shown)).collect())
    }

    pub fn record(&self, db: &Db, turn: &Turn) -> Result<()> {
        self.entries(db, &turn.session)?.into_iter().try_for_each(|body| db.append_to(turn, body))
    }
}

impl Agent<'_> {
    /// Answers the message at the end of the history. The caller records the answer, so that it can
    /// do so in the transaction that ends the turn.
    pub async fn answer(&self) -> Result<Said> {
        let task =
            if matches!(self.turn().request.source, Source::Job { .. }) { Task::Cron } else { Task::Chat };
        let mut conversation = Conversation::new(self, Box::pin(tools::instructions(&self.scope())).await?);
        if self.turn().logged && !self.scope.is_subagent {
            Box::pin(self.continue_subagents(&mut conversation)).await?;
        }
        let completion = self.run(&mut conversation, task, self.scope().config.tools.max_steps.get()).await?;
        Ok(conversation.said(completion))
    }
}

struct Conversation<'a> {
    agent: &'a Agent<'a>,
    instructions: Instructions,
    /// What the latest route has room for of those.
    briefing: Briefing,
    /// For the briefing, after a refusal that did not state the window's size.
    guessed_room: Option<u64>,
    earlier_briefings: Briefings,
    /// The one in the system prompt.
    first_briefing: Briefing,
    /// How the briefing has changed since that.
    news: HashMap<Seq, String>,
    tools: Vec<Arc<ToolSchema>>,
    /// Whether the latest route got the tools.
    offers_tools: bool,
    /// The tokens of the system prompt, the news and those tools.
    overhead: u64,
    context: Context,
    summary_failed: bool,
    /// A window of at most this size has no room for the tools.
    too_small_for_tools: Option<u64>,
}

impl<'a> Conversation<'a> {
    fn new(agent: &'a Agent<'a>, instructions: Instructions) -> Conversation<'a> {
        let briefing = instructions.briefing(None);
        Conversation {
            agent,
            first_briefing: briefing.clone(),
            briefing,
            instructions,
            guessed_room: None,
            earlier_briefings: Briefings::default(),
            news: HashMap::new(),
            tools: Vec::new(),
            offers_tools: false,
            overhead: 0,
            context: Context::default(),
            summary_failed: false,
            too_small_for_tools: None,
        }
    }

    fn said(&self, completion: Completion) -> Said {
        let problems = self.earlier_briefings.new_problems(&self.context.entries, &self.briefing);
        Said { completion, system: self.system_prompt(), briefing: Box::new(self.briefing.clone()), problems }
    }

    fn offer_tools(&mut self, offered: bool) {
        self.offers_tools = offered && !self.tools.is_empty();
        let tools = self.offered_tools().iter().map(|tool| tool.estimate_tokens());
        let news = self.news.values().map(|news| estimate_tokens(news));
        self.overhead = estimate_tokens(&self.system_prompt()) + tools.chain(news).sum::<u64>();
    }

    fn offered_tools(&self) -> &[Arc<ToolSchema>] {
        if self.offers_tools { &self.tools } else { &[] }
    }

    fn system_prompt(&self) -> String {
        system::prompt(&self.first_briefing, self.offers_tools)
    }

    fn refresh(&mut self) -> Result<()> {
        let store = &self.agent.history.store;
        let session = &self.agent.history.turn.session;
        self.context = store.read(|db| Context::load(db, session))?;
        store.read(|db| self.earlier_briefings.load(db, session, &self.context.entries))?;
        let (first, news) = self.earlier_briefings.tell(&self.context.entries, &self.briefing);
        (self.first_briefing, self.news) = (first.clone(), news);
        self.offer_tools(self.offers_tools);
        Ok(())
    }

    /// Fits the briefing to a window. `true` if that made it smaller.
    fn fit_briefing(&mut self, room: Option<u64>) -> Result<bool> {
        let fitted = self.instructions.briefing(room.or(self.guessed_room));
        let before = self.overhead;
        if fitted != self.briefing {
            self.briefing = fitted;
            self.refresh()?;
        }
        Ok(self.overhead < before)
    }

    /// Takes the mildest step that makes the context smaller. `false` if none is left.
    async fn shrink(&mut self, room: u64, overflowed: bool) -> Result<bool> {
        if self.condense(room, overflowed).await? {
            return Ok(true);
        }
        // Some servers cut a prompt that is too long without a word, so the guess has to do.
        let too_long = overflowed || self.size() > room;
        Ok(self.drop_images(overflowed).await?
            || (too_long && self.trim(Trim::ToolOutput, Seq(i64::MAX)).await?))
    }

    /// The steps of `shrink` that leave the latest step whole.
    async fn condense(&mut self, room: u64, overflowed: bool) -> Result<bool> {
        let entries = &self.context.entries;
        let latest_step = entries.iter().rposition(|entry| matches!(entry.body, Body::Assistant { .. }));
        let latest_step = entries[latest_step.unwrap_or(0)..].first().map_or(Seq(0), |entry| entry.seq);
        if self.trim(Trim::ToolOutput, latest_step).await? {
            return Ok(true);
        }
        let spare = room.saturating_sub(self.overhead);
        match compress::plan(&self.context, spare, overflowed) {
            Some(keep) => self.summarise(keep, spare).await,
            None => Ok(false),
        }
    }

    /// After a provider has refused the prompt as too long.
    async fn make_smaller(&mut self, room: Option<u64>) -> Result<bool> {
        if room.is_none() && self.overhead > self.size() / 2 {
            self.guessed_room = Some(self.size() * 2 / 3);
        }
        if self.fit_briefing(room)? || self.shrink(room.unwrap_or(u64::MAX).min(self.size()), true).await? {
            return Ok(true);
        }
        let mostly_tools = self.offers_tools && self.overhead > self.size() / 2;
        let Some(room) = room.filter(|room| mostly_tools && self.size() > room / 2) else { return Ok(false) };
        self.leave_out_tools(room);
        Ok(true)
    }

    async fn summarise(&mut self, keep: Keep, spare: u64) -> Result<bool> {
        if self.summary_failed {
            return Ok(false);
        }
        let outcome = self.agent.compress(keep, None, spare / 4).await;
        self.summary_failed = outcome.is_err();
        self.refresh()?;
        match outcome {
            Ok(None) => return Ok(false),
            Ok(Some(_)) => {
                self.agent.history.emit(Event::notice("Older turns were summarised to make room."))
            }
            Err(error) => self
                .agent
                .history
                .emit(Event::notice(format!("Older turns could not be summarised: {error:#}"))),
        }
        Ok(!self.summary_failed)
    }

    /// Earlier turns' images go first.
    async fn drop_images(&mut self, even_the_latest: bool) -> Result<bool> {
        let request = self.context.entries.iter().rfind(|entry| entry.body.starts_turn());
        let dropped = self.trim(Trim::Images, request.map_or(Seq(0), |entry| entry.seq)).await?
            || (even_the_latest && self.trim(Trim::Images, Seq(i64::MAX)).await?);
        if dropped {
            self.agent.history.emit(Event::notice(
                "Images were left out of the request, because the model could not take them.",
            ));
        }
        Ok(dropped)
    }

    /// Those of the latest entry that no model has answered yet.
    async fn drop_new_images(&mut self) -> Result<bool> {
        let entries = self.context.entries.iter().rev();
        let mut unanswered = entries.take_while(|entry| !matches!(entry.body, Body::Assistant { .. }));
        let Some(entry) = unanswered.find(|entry| !entry.body.images().is_empty()) else { return Ok(false) };
        self.agent.history.append(Body::Trimmed { what: Trim::OwnImages, through: entry.seq }).await?;
        self.agent.history.emit(Event::notice("An image was left out, because the model refused it."));
        self.refresh().map(|()| true)
    }

    /// Trims the entries before `before`, if that changes any.
    async fn trim(&mut self, what: Trim, before: Seq) -> Result<bool> {
        let affected = |body: &Body| match (what, body) {
            (Trim::ToolOutput, Body::ToolResult { text, .. }) => context::is_worth_trimming(text),
            (Trim::Reasoning, Body::Assistant { answer, .. }) => answer.reasoning.is_some(),
            _ => what == Trim::Images && !body.images().is_empty(),
        };
        let last = self.context.entries.iter().rfind(|entry| entry.seq < before && affected(&entry.body));
        let Some(through) = last.map(|entry| entry.seq) else { return Ok(false) };
        self.agent.history.append(Body::Trimmed { what, through }).await?;
        self.refresh()?;
        Ok(true)
    }

    fn leave_out_tools(&mut self, room: u64) {
        self.too_small_for_tools = Some(room);
        self.offer_tools(false);
        self.agent
            .history
            .emit(Event::notice("The model's window is too small for tools, so it answers without them."));
    }
}

#[async_trait]
impl Subject for Conversation<'_> {
    async fn prompt(&mut self, fit: Fit) -> Result<Prompt> {
        self.fit_briefing(fit.room)?;
        let offered = fit.tools && fit.room.is_none_or(|room| Some(room) > self.too_small_for_tools);
        if offered != self.offers_tools {
            self.offer_tools(offered);
        }
        if self.context.old_reports > MAX_OLD_REPORTS {
            self.summarise(Keep::Exchanges(2), fit.compress_at).await?;
        }
        if fit.room.is_none_or(|room| room > fit.compress_at) {
            while self.size() > fit.compress_at * 9 / 10 && self.condense(fit.compress_at, false).await? {}
        }
        if let Some(room) = fit.room {
            if self.offers_tools && self.overhead > room * 4 / 5 {
                self.leave_out_tools(room);
            }
            while self.size() > room * 9 / 10 && self.shrink(room, false).await? {}
        }
        if self.agent.retell_time(&self.context).await? {
            self.refresh()?;
        }
        let store = &self.agent.history.store;
        let session = &self.agent.history.turn.session;
        let mut images = HashMap::new();
        for image in self.context.images() {
            let bytes = store.read(|db| db.blob(session, &image.hash))?;
            images.extend(bytes.map(|bytes| (image.hash.clone(), bytes)));
        }
        let system = self.system_prompt();
        Ok(Prompt {
            messages: messages::of(&self.context, &blob_hash(system.as_bytes()), &self.news, &images),
            system,
            tools: self.offered_tools().to_vec(),
            cache_key: Some(session.to_string()),
        })
    }

    async fn repair(&mut self, repair: Repair) -> Result<bool> {
        match repair {
            Repair::Shrink(fit) => self.make_smaller(fit.room).await,
            Repair::DropNewImages => self.drop_new_images().await,
            Repair::DropImages => self.drop_images(true).await,
            Repair::DropReasoning => self.trim(Trim::Reasoning, Seq(i64::MAX)).await,
        }
    }

    fn size(&self) -> u64 {
        self.context.size(self.overhead)
    }
}

#[async_trait]
impl Transcript for Conversation<'_> {
    fn begin_step(&mut self, tools: Vec<Arc<ToolSchema>>) -> Result<()> {
        self.tools = tools;
        self.offers_tools = true;
        self.refresh()
    }

    /// The intent is on disk before any tool runs, so a crash cannot make one run twice.
    async fn add_calls(&mut self, completion: &Completion) -> Result<()> {
        let said = self.said(completion.clone());
        self.agent.history.write_durably(move |db, turn| said.record(db, turn)).await
    }

    async fn add_result(&mut self, call: &ToolCall, output: Output) -> Result<()> {
        if self.agent.scope.is_subagent {
            self.agent.show_result(Role::Worker, call, &output);
        }
        let call = call.clone();
        let record = move |db: &Db, turn: &Turn| {
            let result = Body::ToolResult {
                call_id: call.id.clone(),
                name: call.name.clone(),
                text: output.text.clone(),
                ok: !output.failed,
                images: db.keep_images(&turn.session, &output.images)?,
                diff: output.diff.clone(),
            };
            db.append_to(turn, result)
        };
        self.agent.history.write(record).await
    }

    async fn add_steering(&mut self) -> Result<bool> {
        if self.agent.scope.is_subagent {
            Ok(false)
        } else {
            steering::take(self.agent.log, self.agent.scope().config).await
        }
    }
}

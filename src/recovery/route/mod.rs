//! One model that a call may go to: what is known of it, and what this call has tried on it.

mod cap;
mod tools;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::Fit;
use super::fault::{Cause, Fault, Reason, Remedy};
use super::keys::Keys;
use crate::config::{Api, Config};
use crate::domain::{Message, ModelInfo, Moment, Prompt, Quirk, ToolSchema};
use crate::provider::{Flaw, Target};
use crate::store::{Db, ModelFacts, ToolFix};

/// What every Anthropic account may use.
pub const STANDARD_TIER: u64 = 200_000;
/// Longer prompts cost more for each token at several providers, and every step pays for them again.
const COMPRESS_AT: u64 = 200_000;
/// A server may be restarted with another window, and a model may gain abilities.
const WINDOW_HOLDS: Duration = Duration::from_hours(1);
const QUIRKS_HOLD: Duration = Duration::from_hours(24);
const MAX_RESAMPLES: usize = 3;

pub struct Route {
    pub target: Target,
    pub facts: ModelFacts,
    /// Read when the route is first considered.
    pub keys: Option<Keys>,
    pub keys_refreshed: bool,
    /// A smaller window than the model's, which is not saved.
    pub narrowed: Option<u64>,
    /// A cap for this one prompt.
    cap_for_now: Option<u64>,
    cap_is_the_models: bool,
    tool_fixes: BTreeMap<String, ToolFix>,
    /// The sets of tools to try without, after a refusal that names none. The first is being tried.
    suspects: Option<VecDeque<Vec<String>>>,
    pub hint: Option<Flaw>,
    /// By key fingerprint, or under a fixed name for faults that any key would meet.
    pub failures: HashMap<String, u32>,
    pub tried: Vec<Remedy>,
    pub sent: Sent,
    pub last_fault: Option<Fault>,
    /// For the user, when the route is next used.
    pub notices: Vec<String>,
}

/// What the last request held, and brought.
#[derive(Default)]
pub struct Sent {
    pub tokens: u64,
    pub reply_tokens: u64,
    images: bool,
    tools: Vec<Arc<ToolSchema>>,
}

impl Route {
    pub fn open(db: &Db, config: &Config, name: &str) -> Result<Route> {
        let mut target = Target::named(config, name)?;
        let endpoint = &target.endpoint;
        let setup = format!(
            "{} {:?} {:?} {:?}",
            endpoint.base_url, endpoint.api, target.configured.window, endpoint.thinking
        );
        let setup = blake3::hash(setup.as_bytes()).to_hex()[..16].to_owned();
        let known = db.model_facts(&target.name())?.filter(|facts| facts.setup == setup);
        let mut facts = known.unwrap_or(ModelFacts { setup, ..ModelFacts::default() });
        if facts.quirks_learned.elapsed() > QUIRKS_HOLD {
            (facts.quirks, facts.tool_fixes, facts.raised_cap, facts.output_limit) = Default::default();
        }
        target.quirks.extend(&facts.quirks);
        Ok(Route {
            target,
            tool_fixes: facts.tool_fixes.clone(),
            facts,
            keys: None,
            keys_refreshed: false,
            narrowed: None,
            cap_for_now: None,
            cap_is_the_models: false,
            suspects: None,
            hint: None,
            failures: HashMap::new(),
            tried: Vec::new(),
            sent: Sent::default(),
            last_fault: None,
            notices: Vec::new(),
        })
    }

    /// The settings outrank the provider's list, which outranks the catalogue.
    pub fn info(&self) -> ModelInfo {
        self.target.configured.or(self.facts.listed).or(self.target.catalogued)
    }

    pub fn window(&self) -> Option<u64> {
        let stated = [self.target.configured.window, self.facts.window].into_iter().flatten().min();
        [stated.or(self.target.catalogued.window), self.narrowed].into_iter().flatten().min()
    }

    pub fn takes_tools(&self) -> bool {
        !self.target.has(Quirk::NoTools) && self.info().tools != Some(false)
    }

    pub fn should_ask_for_list(&self) -> bool {
        self.facts.window_checked.elapsed() > WINDOW_HOLDS
    }

    pub fn learn_window(&mut self, window: Option<u64>) {
        self.facts.window = window.or(self.facts.window);
        self.facts.window_checked = Moment::now();
    }

    pub fn fit(&self, config: &Config) -> Fit {
        let by_default = COMPRESS_AT.max(self.target.configured.window.unwrap_or(0));
        Fit {
            room: self.window().map(|window| window - self.room_for_reply(config, window)),
            compress_at: config.model.compress_at.unwrap_or(by_default),
            max_tokens: config.model.max_tokens,
            tools: self.takes_tools(),
        }
    }

    /// Fits the prompt and the target to each other, and notes what is about to be sent.
    pub fn prepare(&mut self, mut prompt: Prompt, config: &Config) -> Prompt {
        self.target.max_tokens = self.cap(config);
        if !self.takes_tools() {
            prompt.tools.clear();
        }
        self.apply_tool_fixes(&mut prompt.tools);
        if self.info().images == Some(false) {
            self.target.quirks.insert(Quirk::NoImages);
        }
        if self.tried.contains(&Remedy::HideImages) {
            prompt.messages.iter_mut().for_each(Message::remove_images);
        }
        let sees = !self.target.has(Quirk::NoImages);
        let mut unanswered =
            prompt.messages.iter().rev().take_while(|it| !matches!(it, Message::Assistant(_)));
        if !sees && unanswered.any(Message::has_images) {
            self.tell_of_lack(Quirk::NoImages);
        }
        self.sent = Sent {
            tokens: prompt.estimate_tokens(),
            reply_tokens: 0,
            images: sees && prompt.messages.iter().any(Message::has_images),
            tools: prompt.tools.clone(),
        };
        prompt
    }

    pub fn tell_of_lack(&mut self, quirk: Quirk) {
        let lack = match quirk {
            Quirk::NoTools => "cannot use tools",
            Quirk::NoImages => "cannot see images",
            Quirk::NoThinking if self.target.endpoint.thinking.is_some() => "refuses the `thinking` setting",
            Quirk::EffortNone => "cannot combine tools with reasoning at this server",
            _ => return,
        };
        self.notices
            .push(format!("{} {lack}, so it answers without.", crate::words::code(&self.target.name())));
    }

    /// Whether the remedy would change anything that has not been changed already.
    pub fn admits(&self, remedy: Remedy, fault: &Fault, config: &Config) -> bool {
        let times = self.tried.iter().filter(|tried| **tried == remedy).count();
        let resamples =
            self.tried.iter().filter(|tried| matches!(tried, Remedy::Hint(_) | Remedy::RaiseCap)).count();
        match remedy {
            // Once Responses has worked, only a missing route speaks against it.
            Remedy::Adopt(Quirk::NoResponses)
                if self.facts.quirks.contains(&Quirk::Responses) && fault.cause != Some(Cause::Address) =>
            {
                false
            }
            Remedy::Hint(_) | Remedy::RaiseCap if resamples >= MAX_RESAMPLES => false,
            Remedy::HideImages => self.sent.images,
            Remedy::Adopt(quirk) => !self.target.has(quirk) && self.would_change(quirk),
            Remedy::DropNewImages => self.sent.images && times < 4,
            Remedy::DropImages => self.sent.images && times < 2,
            Remedy::FixTool => times < 64,
            Remedy::LowerCap => config.model.max_tokens.is_none() && times < 4,
            Remedy::AffordCap => config.model.max_tokens.is_none() && times == 0,
            Remedy::RaiseCap => config.model.max_tokens.is_none(),
            // A sample that filled the output limit is an expensive one.
            Remedy::Hint(_) => times < 2 || fault.reason != Reason::OutputCap,
            // This refusal has been seen on short prompts, which no shrinking would have saved.
            Remedy::Shrink if fault.reason == Reason::LongContextTier => {
                times == 0 && self.sent.tokens > STANDARD_TIER / 2
            }
            Remedy::Shrink => true,
            _ => times == 0,
        }
    }

    fn would_change(&self, quirk: Quirk) -> bool {
        let target = &self.target;
        let is_chat = self.target.api() == Api::Openai;
        match quirk {
            Quirk::NoTools => !self.sent.tools.is_empty(),
            Quirk::NoImages => self.sent.images,
            Quirk::NoThinking => target.thinking().is_some() || target.has(Quirk::EffortNone),
            Quirk::PlainMaxTokens => target.has(Quirk::CompletionTokens),
            Quirk::Responses | Quirk::EffortNone => is_chat,
            Quirk::NoResponses => target.api() != target.endpoint.api && !target.endpoint.is_the_vendors(),
            _ => true,
        }
    }

    /// After a success: keeps the changes that led to it. `false` if there were none.
    pub fn keep_what_worked(&mut self) -> bool {
        let before = self.facts.clone();
        for remedy in &self.tried {
            if let Remedy::Adopt(quirk) = remedy {
                self.facts.quirks.insert(*quirk);
            }
        }
        self.keep_tool_fixes();
        if self.tried.last() == Some(&Remedy::RaiseCap) {
            self.facts.raised_cap = self.cap_for_now;
        }
        if self.cap_is_the_models {
            self.facts.output_limit = self.target.max_tokens;
        }
        if self.facts != before {
            self.facts.quirks_learned = Moment::now();
        }
        self.facts != before
    }
}

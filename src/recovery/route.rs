//! One model that a call may go to: what is known of it, and what this call has tried on it.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;

use super::Fit;
use super::fault::{Fault, Reason, Remedy};
use super::keys::Keys;
use crate::config::Config;
use crate::domain::{Message, Moment, Prompt, Quirk};
use crate::provider::{self, Target};
use crate::store::{Db, ModelFacts};

/// Where a format or provider needs a cap and the user set none.
const DEFAULT_CAP: u64 = 16_384;
/// What every Anthropic account may use.
pub const STANDARD_TIER: u64 = 200_000;
/// A server may be restarted with another window, and a model may gain abilities.
const WINDOW_HOLDS: Duration = Duration::from_hours(1);
const QUIRKS_HOLD: Duration = Duration::from_hours(24);

pub struct Route {
    pub target: Target,
    pub facts: ModelFacts,
    /// Read when the route is first considered.
    pub keys: Option<Keys>,
    pub keys_refreshed: bool,
    /// A smaller window than the model's, which is not saved.
    pub narrowed: Option<u64>,
    /// A cap that fits beside this one prompt.
    cap_for_now: Option<u64>,
    /// By key fingerprint, or under a fixed name for faults that any key would meet.
    pub failures: HashMap<String, u32>,
    pub tried: Vec<Remedy>,
    pub sent: Sent,
    pub last_fault: Option<Fault>,
    /// For the user, when the route is next used.
    pub notice: Option<String>,
}

/// What the last request held.
#[derive(Clone, Copy, Default)]
pub struct Sent {
    pub tokens: u64,
    images: bool,
    tools: bool,
}

impl Sent {
    pub fn of(prompt: &Prompt) -> Sent {
        let has_images = |message: &Message| match message {
            Message::User { images, .. } | Message::ToolResult { images, .. } => !images.is_empty(),
            Message::Assistant(_) => false,
        };
        let images = prompt.messages.iter().any(has_images);
        Sent { tokens: prompt.estimate_tokens(), images, tools: !prompt.tools.is_empty() }
    }
}

impl Route {
    pub fn open(db: &Db, config: &Config, name: &str) -> Result<Route> {
        let (endpoint, model) = provider::resolve(config, name)?;
        let mut target = Target::new(endpoint, model);
        let endpoint = &target.endpoint;
        let setup = format!(
            "{} {:?} {:?} {:?}",
            endpoint.base_url, endpoint.api, endpoint.context_window, endpoint.thinking
        );
        let setup = blake3::hash(setup.as_bytes()).to_hex()[..16].to_owned();
        let known = db.model_facts(&target.name())?.filter(|facts| facts.setup == setup);
        let mut facts = known.unwrap_or(ModelFacts { setup, ..ModelFacts::default() });
        if facts.quirks_learned.elapsed() > QUIRKS_HOLD {
            facts.quirks.clear();
        }
        target.quirks.extend(&facts.quirks);
        Ok(Route {
            target,
            facts,
            keys: None,
            keys_refreshed: false,
            narrowed: None,
            cap_for_now: None,
            failures: HashMap::new(),
            tried: Vec::new(),
            sent: Sent::default(),
            last_fault: None,
            notice: None,
        })
    }

    pub fn window(&self) -> Option<u64> {
        [self.target.endpoint.context_window, self.facts.window, self.narrowed].into_iter().flatten().min()
    }

    pub fn should_ask_for_window(&self) -> bool {
        self.target.endpoint.context_window.is_none() && self.facts.window_checked.elapsed() > WINDOW_HOLDS
    }

    pub fn learn_window(&mut self, window: Option<u64>) {
        self.facts.window = window.or(self.facts.window);
        self.facts.window_checked = Moment::now();
    }

    /// The output cap to send, if any.
    pub fn cap(&self, config: &Config) -> Option<u64> {
        let corrected = self.cap_for_now.or(self.facts.output_limit);
        let own = corrected.or(self.target.needs_cap().then_some(DEFAULT_CAP));
        config.model.max_tokens.or(own.map(|cap| cap.min(self.window().map_or(cap, |window| window / 4))))
    }

    pub fn fit(&self, config: &Config) -> Fit {
        let reply = |window: u64| self.cap(config).unwrap_or(DEFAULT_CAP.min(window / 4)).min(window / 2);
        Fit {
            room: self.window().map(|window| window - reply(window)),
            tools: !self.target.has(Quirk::NoTools),
        }
    }

    /// Whether the remedy would change anything that has not been changed already.
    pub fn admits(&self, remedy: Remedy, fault: &Fault, config: &Config) -> bool {
        let times = self.tried.iter().filter(|tried| **tried == remedy).count();
        match remedy {
            Remedy::Adopt(quirk) if self.target.has(quirk) => false,
            Remedy::Adopt(Quirk::NoTools) => self.sent.tools,
            Remedy::Adopt(Quirk::NoImages) => self.sent.images,
            Remedy::Adopt(Quirk::NoThinking) => self.target.thinking().is_some(),
            Remedy::Adopt(Quirk::PlainMaxTokens) => self.target.has(Quirk::CompletionTokens),
            Remedy::DropImages => self.sent.images && times < 2,
            Remedy::LowerCap => config.model.max_tokens.is_none() && times < 4,
            // This refusal has been seen on short prompts, which no shrinking would have saved.
            Remedy::Shrink if fault.reason == Reason::LongContextTier => {
                times == 0 && self.sent.tokens > STANDARD_TIER / 2
            }
            Remedy::Shrink => true,
            _ => times == 0,
        }
    }

    pub fn lower_cap(&mut self, fault: &Fault) {
        let halved = self.target.max_tokens.unwrap_or(DEFAULT_CAP) / 2;
        let lower =
            fault.output_limit.filter(|limit| self.target.max_tokens.is_none_or(|sent| *limit < sent));
        self.cap_for_now = Some(lower.unwrap_or(halved).max(1));
    }

    /// After a success: keeps the changes that led to it. `false` if there were none.
    pub fn keep_what_worked(&mut self) -> bool {
        let before = self.facts.clone();
        for remedy in &self.tried {
            match remedy {
                Remedy::Adopt(quirk) => {
                    self.facts.quirks.insert(*quirk);
                    self.facts.quirks_learned = Moment::now();
                }
                Remedy::LowerCap => self.facts.output_limit = self.target.max_tokens,
                _ => {}
            }
        }
        self.facts != before
    }
}

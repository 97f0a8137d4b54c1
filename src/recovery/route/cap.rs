//! The cap on a reply's length, where the user has set none.

use super::Route;
use crate::config::Config;
use crate::recovery::fault::{Fault, Reason, Remedy};

/// Where a format or provider needs a cap. The second is for a model that is known to allow it.
const FIRST_CAP: u64 = 16_384;
const FIRST_CAP_IF_ALLOWED: u64 = 32_768;
const HIGHEST_CAP: u64 = 128_000;

impl Route {
    /// The cap to send, if any.
    pub(super) fn cap(&self, config: &Config) -> Option<u64> {
        config.model.max_tokens.or(self.cap_for_now).or(self.usual_cap())
    }

    pub(super) fn room_for_reply(&self, config: &Config, window: u64) -> u64 {
        let own =
            self.cap_for_now.into_iter().chain([self.usual_cap().unwrap_or(FIRST_CAP), window / 4]).min();
        config.model.max_tokens.or(own).unwrap_or(0).min(window / 2)
    }

    fn usual_cap(&self) -> Option<u64> {
        let is_needed = self.target.needs_cap() || self.facts.output_limit.is_some();
        let first = if self.output_limit().is_some() { FIRST_CAP_IF_ALLOWED } else { FIRST_CAP };
        let wanted = self.facts.raised_cap.or(is_needed.then_some(first))?;
        [Some(wanted), self.output_limit(), self.window().map(|window| window / 4)]
            .into_iter()
            .flatten()
            .min()
    }

    fn output_limit(&self) -> Option<u64> {
        self.info().output_limit.into_iter().chain(self.facts.output_limit).min()
    }

    pub fn lower_cap(&mut self, fault: &Fault) {
        let halved = self.target.max_tokens.unwrap_or(FIRST_CAP) / 2;
        let lower =
            fault.output_limit.filter(|limit| self.target.max_tokens.is_none_or(|sent| *limit < sent));
        self.cap_for_now = Some(lower.unwrap_or(halved).max(1));
        // Otherwise it is this prompt's length or the account's credit that leaves no more.
        self.cap_is_the_models = fault.reason == Reason::OutputCap && fault.context_limit.is_none();
    }

    /// `false` if no clearly higher cap is to be had.
    pub fn raise_cap(&mut self) -> bool {
        let was_refused =
            self.tried.iter().any(|tried| matches!(tried, Remedy::LowerCap | Remedy::AffordCap));
        let (old, wanted) = match (self.target.max_tokens, self.output_limit()) {
            (Some(sent), _) => (sent, sent * 4),
            // The server's own default may be far below what the model can write.
            (None, Some(limit)) => (self.sent.reply_tokens, limit),
            (None, None) => return false,
        };
        let free = self.window().map(|window| window.saturating_sub(self.sent.tokens * 5 / 4));
        let new = [self.output_limit(), free].into_iter().flatten().fold(wanted.min(HIGHEST_CAP), u64::min);
        let raises = self.target.takes_cap() && !was_refused && new > old + old / 4;
        if raises {
            self.cap_for_now = Some(new);
        }
        raises
    }
}

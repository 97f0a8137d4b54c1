//! A question to the owner, and the short ways to answer it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Button;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    pub id: i64,
    /// Markdown.
    pub text: String,
    /// The start of the command, which can be allowed in its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    /// A plain yes holds for the session, so "once" is not on offer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lasts: bool,
    /// Only "once" and "deny" are on offer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub once: bool,
}

impl Approval {
    pub fn buttons(&self) -> Vec<Button> {
        self.choices().into_iter().map(|(_, button)| button).collect()
    }

    /// The buttons with their numbers. A number means the same in every question.
    pub fn choices(&self) -> Vec<(usize, Button)> {
        self.answers()
            .into_iter()
            .zip(1..)
            .map(|(button, number)| (number, button))
            .skip(self.lasts.into())
            .filter(|(number, _)| self.takes(*number))
            .collect()
    }

    /// Of two choices, someone may type 2 and mean "deny".
    fn takes(&self, number: usize) -> bool {
        !self.once || matches!(number, 1 | 3)
    }

    fn answers(&self) -> Vec<Button> {
        let approve = |label: &str, rest: &str| Button::new(label, format!("/approve {}{rest}", self.id));
        let mut answers = vec![
            approve("Once", ""),
            approve("For this session", " session"),
            Button::new("Deny", format!("/deny {}", self.id)),
            approve("Always", " always"),
        ];
        if let Some(prefix) = &self.prefix {
            let wider = [
                approve(&format!("Any “{prefix}”, this session"), &format!(" session {prefix}")),
                approve(&format!("Any “{prefix}”, always"), &format!(" always {prefix}")),
            ];
            if wider.iter().all(|button| button.command.len() <= Button::MAX_COMMAND_BYTES) {
                answers.extend(wider);
            }
        }
        answers
    }

    /// The button that a typed line stands for: its number, a bare yes, or a no with any reason.
    pub fn answer(&self, line: &str) -> Option<Button> {
        let line = line.trim();
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let word = word.trim_end_matches([',', '.', ':', '!']).to_lowercase();
        let place = match (word.as_str(), rest) {
            ("1" | "y" | "yes", "") => 0,
            ("2", "") => 1,
            ("3", "") | ("n" | "no", _) => 2,
            ("4", "") => 3,
            ("5", "") => 4,
            ("6", "") => 5,
            _ => return None,
        };
        let mut button = self.answers().into_iter().nth(place).filter(|_| self.takes(place + 1))?;
        if !rest.is_empty() {
            // In "no force pushes" the first word is part of the reason.
            button.command = format!("{} {}", button.command, if word == "n" { rest } else { line });
        }
        Some(button)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_yes_approves_and_a_no_keeps_its_reason() {
        let approval = Approval { id: 7, ..Approval::default() };
        for (line, command) in [
            (" Y ", Some("/approve 7")),
            ("Yes.", Some("/approve 7")),
            ("2", Some("/approve 7 session")),
            ("4", Some("/approve 7 always")),
            ("5", None),
            ("no", Some("/deny 7")),
            ("n use git clean", Some("/deny 7 use git clean")),
            ("no force pushes", Some("/deny 7 no force pushes")),
            ("yes, but keep the logs", None),
            ("1 more thing", None),
            ("nothing", None),
        ] {
            assert_eq!(approval.answer(line).map(|button| button.command).as_deref(), command, "{line}");
        }
    }

    #[test]
    fn a_number_that_is_not_on_offer_approves_nothing() {
        let approval = Approval { id: 7, once: true, ..Approval::default() };
        let answers = ["1", "2", "3", "4"].map(|line| approval.answer(line).map(|button| button.label));
        assert_eq!(answers, [Some("Once".into()), None, Some("Deny".into()), None]);
    }
}

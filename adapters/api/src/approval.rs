//! A question to the owner, and the short ways to answer it.

use serde::{Deserialize, Serialize};

use crate::Button;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub id: i64,
    /// Markdown.
    pub text: String,
}

impl Approval {
    pub fn buttons(&self) -> Vec<Button> {
        vec![
            Button::new("Once", format!("/approve {}", self.id)),
            Button::new("For this session", format!("/approve {} session", self.id)),
            Button::new("Deny", format!("/deny {}", self.id)),
        ]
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
            _ => return None,
        };
        let mut button = self.buttons().swap_remove(place);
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
        let approval = Approval { id: 7, text: String::new() };
        for (line, command) in [
            (" Y ", Some("/approve 7")),
            ("Yes.", Some("/approve 7")),
            ("2", Some("/approve 7 session")),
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
}

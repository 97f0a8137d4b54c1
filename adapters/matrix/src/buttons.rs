//! Matrix has no buttons. A message ends with a legend, and a reaction stands for a press.

use baton_api::Button;
use baton_api::commands::{self, Command, Line};
use baton_api::entities::escape;
use serde_json::Value;

/// The field of an event's content that maps its reactions to their commands.
pub const FIELD: &str = "baton.buttons";

const YES: &str = "✅";
const NO: &str = "❌";
const SESSION: &str = "🕒";
const ALWAYS: &str = "♾️";
const PREFIX_SESSION: &str = "🧩";
const PREFIX_ALWAYS: &str = "🔓";
/// No key is a digit, since a typed number answers an approval in another order.
const ANSWERS: [&str; 6] = [YES, NO, SESSION, ALWAYS, PREFIX_SESSION, PREFIX_ALWAYS];
/// For any other button. None is red or green, which could pass for an answer.
const SHAPES: [&str; 12] = ["🔵", "🟣", "🟠", "🟡", "🟤", "⚪", "⚫", "🟦", "🟪", "🟧", "🟨", "🟫"];
const MAX_LABEL_CHARS: usize = 80;
/// Each costs a send, so a long list would hold up the next answers.
const MAX_REACTIONS: usize = 6;

/// The buttons that get a key, in their order.
fn keyed(buttons: &[Button]) -> Vec<(&'static str, &Button)> {
    let mut keyed: Vec<(_, &Button)> = Vec::new();
    for button in buttons.iter().take(SHAPES.len()) {
        let is_free = |key: &&str| keyed.iter().all(|(taken, _)| taken != key);
        let key = answer_keys(&button.command).iter().chain(&SHAPES).copied().find(is_free);
        keyed.extend(key.map(|key| (key, button)));
    }
    keyed
}

/// The keys that suit an answer to an approval. Where "once" is not on offer, a yes holds for the session.
fn answer_keys(command: &str) -> &'static [&'static str] {
    let Line::Command(spec, argument) = commands::parse(command) else { return &[] };
    match (spec.command, &argument.split(' ').collect::<Vec<_>>()[..]) {
        (Command::Deny, _) => &[NO],
        (Command::Approve, [_]) => &[YES],
        (Command::Approve, [_, "session"]) => &[YES, SESSION],
        (Command::Approve, [_, "always"]) => &[ALWAYS],
        (Command::Approve, [_, "session", ..]) => &[PREFIX_SESSION],
        (Command::Approve, [_, "always", ..]) => &[PREFIX_ALWAYS],
        _ => &[],
    }
}

/// HTML: a line for each button, with the command that can be typed in its place.
pub fn legend(buttons: &[Button]) -> String {
    let line = |(key, button): (&str, &Button)| {
        let label: String = button.label.chars().take(MAX_LABEL_CHARS).collect();
        format!("{key} {} · <code>{}</code>", escape(&label), escape(&button.command.replacen('/', "!", 1)))
    };
    keyed(buttons).into_iter().map(line).collect::<Vec<_>>().join("<br>")
}

/// The value of [`FIELD`].
pub fn commands(buttons: &[Button]) -> Value {
    keyed(buttons).into_iter().map(|(key, button)| (key, &*button.command)).collect()
}

/// The reactions that the bot adds itself. None allows more than one command, or beyond the session.
pub fn reactions(buttons: &[Button]) -> Vec<&'static str> {
    let keyed = keyed(buttons);
    let used =
        [YES, NO, SESSION].into_iter().chain(SHAPES).filter(|key| keyed.iter().any(|(used, _)| used == key));
    used.take(MAX_REACTIONS).collect()
}

/// The key that a reaction stands for, whatever its variation selector or skin tone.
pub fn key_of(reaction: &str) -> Option<&'static str> {
    let is_variation = |c| matches!(c, '\u{fe0e}' | '\u{fe0f}' | '\u{1f3fb}'..='\u{1f3ff}');
    match reaction.trim_end_matches(is_variation) {
        "👍" | "✔" | "☑" => Some(YES),
        "👎" | "✖" => Some(NO),
        bare => ANSWERS.into_iter().chain(SHAPES).find(|key| key.trim_end_matches(is_variation) == bare),
    }
}

/// Anyone can write [`FIELD`], so `content` has to be the bot's own.
pub fn command<'a>(content: &'a Value, key: &str) -> Option<&'a str> {
    content[FIELD][key].as_str()
}

#[cfg(test)]
mod tests {
    use baton_api::Approval;
    use serde_json::json;

    use super::*;

    fn pressed(buttons: &[Button], reaction: &str) -> Option<String> {
        command(&json!({FIELD: commands(buttons)}), key_of(reaction)?).map(str::to_owned)
    }

    #[test]
    fn an_approvals_keys_mean_the_same_in_every_question() {
        let full = Approval { id: 7, prefix: Some("git push".into()), ..Approval::default() };
        let lasting = Approval { id: 7, lasts: true, ..Approval::default() };
        let once = Approval { once: true, ..full.clone() };
        for (approval, reaction, expected) in [
            (&full, "✅\u{fe0f}", Some("/approve 7")),
            (&full, "👍🏽", Some("/approve 7")),
            (&full, "👎\u{fe0f}", Some("/deny 7")),
            (&full, "🕒", Some("/approve 7 session")),
            (&full, "♾", Some("/approve 7 always")),
            (&full, "🔓", Some("/approve 7 always git push")),
            (&full, "🔵", None),
            (&full, "1️⃣", None),
            (&lasting, "✅", Some("/approve 7 session")),
            (&once, "❌", Some("/deny 7")),
            (&once, "♾️", None),
        ] {
            assert_eq!(pressed(&approval.buttons(), reaction).as_deref(), expected, "{reaction}");
        }
        assert_eq!(reactions(&full.buttons()), [YES, NO, SESSION]);
    }

    #[test]
    fn a_thumb_picks_nothing_from_a_list() {
        let list: Vec<_> =
            (0..10).map(|at| Button::new(format!("<{at}>"), format!("/resume {at}"))).collect();
        assert_eq!((pressed(&list, "👍"), pressed(&list, "🟧").as_deref()), (None, Some("/resume 9")));
        assert!(legend(&list).starts_with("🔵 &lt;0&gt; · <code>!resume 0</code><br>🟣"));
        assert_eq!(reactions(&list), SHAPES[..MAX_REACTIONS]);
    }
}

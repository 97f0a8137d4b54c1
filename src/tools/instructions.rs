//! What the model is told of its owner, the folder and the person, and how that fits a window.

use anyhow::Result;

use super::tool::Scope;
use super::{notes, skills};
use crate::domain::{Briefing, Folder};
use crate::workspace::{self, MAX_SOUL_BYTES, Overview, RulesFile, Skills, Unreadable};
use crate::{secrets, words};

const MAX_RULES_FILE_BYTES: usize = 32_000;
const MAX_RULES_BYTES: usize = 64_000;
const MAX_UNREADABLE_NAMED: usize = 5;

/// All that there is to tell, as it was when the turn began. Secrets are masked before anything is cut.
pub struct Instructions {
    /// The parts that are the same on any window.
    fixed: Briefing,
    soul: String,
    rules: Vec<RulesFile>,
    skills: Skills,
    notes: Vec<(i64, String)>,
}

/// The bytes that each part may take.
struct Allowance {
    soul: usize,
    rules: usize,
    skills: usize,
    notes: usize,
}

impl Allowance {
    /// `room` is the tokens that a prompt may use, if that is known.
    fn within(room: Option<u64>) -> Allowance {
        let Some(room) = room else {
            return Allowance { skills: 16_000, ..Allowance::within(Some(u64::MAX)) };
        };
        let bytes = usize::try_from(room.saturating_mul(3)).unwrap_or(usize::MAX);
        Allowance {
            soul: (bytes / 6).min(MAX_SOUL_BYTES),
            rules: (bytes / 3).min(MAX_RULES_BYTES),
            skills: (bytes / 8).clamp(2000, 64_000),
            notes: bytes / 6,
        }
    }
}

pub async fn instructions(scope: &Scope) -> Result<Instructions> {
    let (mut folder, mut overview) = (String::new(), Overview::default());
    if scope.may_see_host() {
        overview = scope.workspace.overview().await?;
        folder = describe_folder(&scope.workspace.folder(), &overview);
    }
    let Overview { mut rules, mut skills, mut unreadable, unavailable, .. } = overview;
    let mut soul = workspace::read_soul(&scope.config.paths).unwrap_or_else(|error| {
        if scope.person.is_owner() {
            unreadable.insert(0, Unreadable::new(scope.config.paths.soul(), &error));
        }
        String::new()
    });
    let mut notes = if scope.is_webhook() { Vec::new() } else { notes::recall(scope)? };
    let texts = rules.iter_mut().map(|file| &mut file.text).chain(skills.values_mut());
    for text in texts.chain(notes.iter_mut().map(|(_, text)| text)).chain([&mut soul]) {
        *text = secrets::mask(text.trim());
    }
    let own_soul = scope.person.is_owner().then_some(("SOUL.md", &soul));
    let files = own_soul.into_iter().chain(rules.iter().map(|file| (&*file.name, &file.text)));
    let problems =
        unavailable.into_iter().chain(describe(&unreadable)).chain(files.filter_map(undecoded)).collect();
    let fixed = Briefing {
        folder: secrets::mask(&folder),
        self_edit: self_edit(scope),
        problems,
        ..Briefing::blank(scope.person.clone(), scope.private)
    };
    Ok(Instructions { fixed, soul, rules, skills, notes })
}

fn describe_folder(folder: &Folder, Overview { system, root, unavailable, .. }: &Overview) -> String {
    if let Some(why) = unavailable {
        return format!("The working directory is out of reach for now, though your other tools work. {why}");
    }
    let root =
        root.as_ref().map(|root| format!(", in the repository {}", root.display())).unwrap_or_default();
    let machine = folder
        .machine
        .as_ref()
        .map(|machine| format!(", on the owner's machine {machine}"))
        .unwrap_or_default();
    format!("Working directory: {} ({system}){root}{machine}.", folder.path.display())
}

fn self_edit(scope: &Scope) -> String {
    if !scope.person.is_owner() || scope.is_webhook() || !scope.config.model.tools {
        return String::new();
    }
    format!(
        "To change how you behave from now on, edit {}. To keep a procedure as a skill, write {}/NAME/SKILL.md, \
         with `name` and `description` as YAML front matter. Only the file tools reach these, and they ask the owner.",
        scope.config.paths.soul().display(),
        scope.config.paths.skills().display()
    )
}

/// The rest of such a file still holds.
fn undecoded((name, text): (&str, &String)) -> Option<String> {
    let line = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER))? + 1;
    Some(format!(
        "{} has characters that are not UTF-8, first on line {line}. Save it as UTF-8.",
        words::code(name)
    ))
}

fn describe(unreadable: &[Unreadable]) -> Vec<String> {
    let line = |Unreadable { path, cause }: &Unreadable| {
        let (path, cause) =
            (words::code(&path.to_string_lossy()), words::escape(cause.trim_end_matches('.')));
        secrets::mask(&format!("{path} was left out: {cause}."))
    };
    let mut lines: Vec<_> = unreadable.iter().take(MAX_UNREADABLE_NAMED).map(line).collect();
    if unreadable.len() > lines.len() {
        let more = words::count((unreadable.len() - lines.len()) as u64, "more file");
        lines.push(format!("{more} cannot be read either."));
    }
    lines
}

impl Instructions {
    /// `room` is the tokens that a prompt may use, if that is known.
    pub fn briefing(&self, room: Option<u64>) -> Briefing {
        let (allowance, mut cuts) = (Allowance::within(room), Vec::new());
        let mut take = |(text, cut): (String, Option<String>)| {
            cuts.extend(cut);
            text
        };
        let (soul, cut) = self.soul_within(allowance.soul);
        let soul = take((soul, cut.filter(|_| self.fixed.person.is_owner())));
        let rules =
            self.rules_within(allowance.rules).into_iter().map(&mut take).collect::<Vec<_>>().join("\n\n");
        let skills = take(skills::listing(&self.skills, allowance.skills));
        let notes = take(notes::listing(&self.notes, allowance.notes));
        let mut briefing = Briefing { soul, rules, skills, notes, ..self.fixed.clone() };
        if !cuts.is_empty() || self.soul.len() > allowance.soul {
            briefing.cut_for = room;
        }
        briefing.problems.extend(cuts);
        briefing
    }

    fn soul_within(&self, bytes: usize) -> (String, Option<String>) {
        if self.soul.is_empty() {
            return (String::new(), None);
        }
        let (text, cut) = shorten("SOUL.md", &self.soul, bytes, bytes < MAX_SOUL_BYTES);
        (format!("Follow your owner's SOUL.md, even over your default name and manner:\n{text}"), cut)
    }

    fn rules_within(&self, bytes: usize) -> Vec<(String, Option<String>)> {
        let sizes = self.rules.iter().map(|file| file.text.len().min(MAX_RULES_FILE_BYTES));
        let longest = fair_share(sizes.collect(), bytes).min(MAX_RULES_FILE_BYTES);
        let for_the_window = bytes < MAX_RULES_BYTES && longest < MAX_RULES_FILE_BYTES;
        let part = |(place, RulesFile { name, text }): (usize, &RulesFile)| {
            let (text, cut) = shorten(name, text, longest, for_the_window);
            match place {
                0 => (format!("Follow the project's {name}:\n{text}"), cut),
                _ => (format!("Follow {name} too, which wins where they differ:\n{text}"), cut),
            }
        };
        self.rules.iter().enumerate().map(part).collect()
    }
}

/// The text and, if it had to be cut, a notice.
fn shorten(name: &str, text: &str, bytes: usize, for_the_window: bool) -> (String, Option<String>) {
    let notice = (text.len() > bytes).then(|| {
        let limit = if for_the_window { "this model's window has room for" } else { "the limit is" };
        format!(
            "{} has {} bytes and {limit} {}, so the model gets only its start and its end. Shorten it.",
            words::code(name),
            words::grouped(text.len() as u64),
            words::grouped(bytes as u64)
        )
    });
    (words::head_and_tail(text, bytes), notice)
}

/// The size to which the largest must be cut so that all fit in `total`.
fn fair_share(mut sizes: Vec<usize>, mut total: usize) -> usize {
    sizes.sort_unstable();
    for (place, size) in sizes.iter().enumerate() {
        let share = total / (sizes.len() - place);
        if *size > share {
            return share;
        }
        total -= size;
    }
    usize::MAX
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_files_stay_whole_and_long_ones_share_the_rest() {
        assert_eq!(fair_share(vec![900, 10, 800], 110), 50);
        assert_eq!(fair_share(vec![100, 10], 110), usize::MAX);
    }
}

//! Finding tools by keywords, and a report of bounded size.

use std::collections::BTreeSet;

use serde_json::json;

use crate::domain::ToolSchema;

const MAX_SCHEMAS: usize = 5;
/// The best match is given even if it is larger.
const SCHEMA_BYTES: usize = 8_000;
const NAME_BYTES: usize = 4_000;
const MAX_KEYWORDS: usize = 32;
/// How many times more a word counts in a tool's name than in the rest of it.
const NAME_WEIGHT: f64 = 3.0;

/// The best matches in full, one a line, and the names of the rest.
pub fn report(tools: &[&ToolSchema], query: &str) -> String {
    let found = rank(tools, query);
    if found.is_empty() {
        let lead = if query.trim().is_empty() { "" } else { "Nothing matches. " };
        return format!("{lead}Search for a name to get its schema. The tools: {}", some_of(&names(tools)));
    }
    let mut lines = Vec::new();
    let mut bytes = 0;
    for line in found.iter().take(MAX_SCHEMAS).map(|tool| render(tool)) {
        bytes += line.len();
        if bytes > SCHEMA_BYTES && !lines.is_empty() {
            break;
        }
        lines.push(line);
    }
    let rest = names(&found[lines.len()..]);
    if !rest.is_empty() {
        lines.push(format!("Search for a name to get its schema. More matches: {}", some_of(&rest)));
    }
    lines.join("\n")
}

pub fn render(tool: &ToolSchema) -> String {
    let (name, description) = (json!(tool.name), json!(tool.description));
    format!(r#"{{"name":{name},"description":{description},"parameters":{}}}"#, tool.parameters)
}

pub fn some_of(names: &[&str]) -> String {
    within(names, NAME_BYTES)
}

/// As many of `names` as fit, and the number of the rest.
pub fn within(names: &[&str], limit: usize) -> String {
    let mut bytes = 0;
    let fitting = names.iter().take_while(|name| {
        bytes += name.len() + 2;
        bytes <= limit
    });
    match names.split_at(fitting.count()) {
        ([], []) => "none".into(),
        (all, []) => all.join(", "),
        (some, rest) => format!("{} and {} more", some.join(", "), rest.len()),
    }
}

fn names<'a>(tools: &[&'a ToolSchema]) -> Vec<&'a str> {
    tools.iter().map(|tool| tool.name.as_str()).collect()
}

/// Best first. A word counts for more the fewer tools have it.
fn rank<'a>(tools: &[&'a ToolSchema], query: &str) -> Vec<&'a ToolSchema> {
    let typed: Vec<_> = query.split([' ', ',', '`']).collect();
    let named: Vec<_> = tools.iter().copied().filter(|tool| typed.contains(&tool.name.as_str())).collect();
    if !named.is_empty() {
        return named;
    }
    let texts: Vec<_> = tools.iter().map(|tool| (keywords(&tool.name), keywords(&about(tool)))).collect();
    let mut scores = vec![0.0; tools.len()];
    for wanted in keywords(query).iter().take(MAX_KEYWORDS) {
        let weigh = |(name, about): &(BTreeSet<String>, BTreeSet<String>)| {
            f64::max(NAME_WEIGHT * likeness(name, wanted), likeness(about, wanted))
        };
        let weights: Vec<_> = texts.iter().map(weigh).collect();
        let holders = weights.iter().filter(|weight| **weight > 0.0).count().max(1);
        let rarity = (1.0 + tools.len() as f64 / holders as f64).ln();
        scores.iter_mut().zip(weights).for_each(|(score, weight)| *score += rarity * weight);
    }
    let mut found: Vec<_> = scores.into_iter().zip(tools).filter(|(score, _)| *score > 0.0).collect();
    // Of two equal matches, the shorter name has less that was not asked for.
    found.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.name.len().cmp(&b.1.name.len())));
    found.into_iter().map(|(_, tool)| *tool).collect()
}

/// The description, and the names of the arguments.
fn about(tool: &ToolSchema) -> String {
    let arguments = tool.parameters["properties"].as_object().into_iter().flatten();
    arguments.fold(tool.description.clone(), |text, (name, _)| text + " " + name)
}

/// Part of a word counts too, for endings and for scripts without spaces.
fn likeness(words: &BTreeSet<String>, wanted: &str) -> f64 {
    let overlaps = |word: &String| {
        (wanted.len() > 3 && word.contains(wanted)) || (word.len() > 3 && wanted.starts_with(word.as_str()))
    };
    if words.contains(wanted) {
        1.0
    } else if words.iter().any(overlaps) {
        0.5
    } else {
        0.0
    }
}

/// In lower case, with snake_case and camelCase taken apart.
fn keywords(text: &str) -> BTreeSet<String> {
    let mut spaced = String::new();
    for c in text.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(c);
    }
    let words = spaced.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tool(name: &str, description: &str) -> ToolSchema {
        ToolSchema::new(name.into(), description.into(), json!({}))
    }

    #[test]
    fn names_and_rare_words_count_most() {
        let tools = [
            tool("mcp__git__list_issue_comments", "List the comments of an issue"),
            tool("mcp__git__createIssue", "Open a ticket"),
            tool("mcp__git__create_branch", "Create a branch, as for an issue"),
            tool("mcp__sky__forecast", "查询城市的天气预报"),
        ];
        let found = |query| names(&rank(&tools.each_ref(), query));
        assert_eq!(found("create issues")[0], "mcp__git__createIssue");
        assert_eq!(found("a git TICKET")[0], "mcp__git__createIssue");
        assert_eq!(found("mcp__git__create_branch"), ["mcp__git__create_branch"]);
        assert_eq!([found("sky"), found("天气")], [["mcp__sky__forecast"]; 2]);
        assert!(found("zebra").is_empty() && found("").is_empty());
    }

    #[test]
    fn a_report_is_bounded_and_holds_the_best_match() {
        let mut tools: Vec<_> = (0..2000).map(|n| tool(&format!("job_{n}"), &"work ".repeat(600))).collect();
        tools.push(tool("large", &"é".repeat(9000)));
        let tools: Vec<_> = tools.iter().collect();
        for query in ["", "work", "zebra"] {
            let report = report(&tools, query);
            assert!(report.len() < 13_000 && report.ends_with(" more"), "{report}");
        }
        assert_eq!(report(&tools, "large"), render(tools[2000]));
    }
}

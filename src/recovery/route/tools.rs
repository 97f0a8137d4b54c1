//! Mending, or leaving out, just the tool whose schema a provider refuses.

use super::Route;
use crate::domain::ToolSchema;
use crate::provider::plain_schema;
use crate::recovery::fault::{Cause, Fault};
use crate::store::ToolFix;
use crate::words;

impl Route {
    pub(super) fn apply_tool_fixes(&self, tools: &mut Vec<ToolSchema>) {
        tools.retain(|tool| self.tool_fixes.get(&tool.name) != Some(&ToolFix::Omit));
        for tool in tools.iter_mut().filter(|tool| self.tool_fixes.contains_key(&tool.name)) {
            tool.parameters = plain_schema(&tool.parameters);
        }
    }

    /// `false` if no tool can be to blame.
    pub fn fix_tool(&mut self, fault: &Fault) -> bool {
        let is_plain = |tool: &ToolSchema| plain_schema(&tool.parameters) == tool.parameters;
        let is_suspect = |tool: &&ToolSchema| !is_plain(tool) || self.tool_fixes.contains_key(&tool.name);
        let suspects: Vec<_> = match blamed(fault, &self.sent.tools) {
            Some(tool) => vec![tool],
            None => self.sent.tools.iter().filter(is_suspect).collect(),
        };
        let (plain, intricate): (Vec<_>, Vec<_>) = suspects.into_iter().partition(|tool| is_plain(tool));
        let (fix, tools) =
            if intricate.is_empty() { (ToolFix::Omit, plain) } else { (ToolFix::Simplify, intricate) };
        for tool in &tools {
            self.tool_fixes.insert(tool.name.clone(), fix);
            if fix == ToolFix::Omit {
                let (model, tool) = (words::code(&self.target.name()), words::code(&tool.name));
                self.notices
                    .push(format!("{model} refuses the schema of the tool {tool}, so that is left out."));
            }
        }
        !tools.is_empty()
    }
}

fn blamed<'a>(fault: &Fault, tools: &'a [ToolSchema]) -> Option<&'a ToolSchema> {
    let is_quoted = |tool: &&ToolSchema| {
        ["function", "tool"].iter().any(|kind| fault.message.contains(&format!("{kind} '{}'", tool.name)))
    };
    match fault.cause {
        Some(Cause::ToolSchema(Some(place))) => tools.get(place),
        _ => tools.iter().find(is_quoted),
    }
}

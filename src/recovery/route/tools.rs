//! Simplifying, or leaving out, just the tool whose schema a provider refuses.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Route;
use crate::domain::ToolSchema;
use crate::provider::plain_schema;
use crate::recovery::fault::{Cause, Fault};
use crate::store::ToolFix;
use crate::words;

impl Route {
    pub(super) fn apply_tool_fixes(&self, tools: &mut Vec<Arc<ToolSchema>>) {
        tools.retain(|tool| self.tool_fixes.get(&tool.name) != Some(&ToolFix::Omit));
        tools.retain(|tool| !self.left_out_on_a_guess().contains(&tool.name));
        for tool in tools.iter_mut().filter(|tool| self.tool_fixes.contains_key(&tool.name)) {
            let parameters = plain_schema(&tool.parameters);
            *tool = Arc::new(ToolSchema::new(tool.name.clone(), tool.description.clone(), parameters));
        }
    }

    /// `false` if no tool can be to blame.
    pub fn fix_tool(&mut self, fault: &Fault) -> bool {
        let blamed = blamed(fault, &self.sent.tools);
        let candidates = blamed.map_or(&self.sent.tools[..], std::slice::from_ref);
        let complex: Vec<_> =
            candidates.iter().filter(|tool| plain_schema(&tool.parameters) != tool.parameters).collect();
        if !complex.is_empty() {
            self.tool_fixes.extend(complex.iter().map(|tool| (tool.name.clone(), ToolFix::Simplify)));
        } else if let Some(tool) = blamed {
            self.tool_fixes.insert(tool.name.clone(), ToolFix::Omit);
        } else if let Some(suspects) = &mut self.suspects {
            suspects.pop_front();
            return !suspects.is_empty();
        } else {
            return !self.suspects.insert(suspects_among(&self.sent.tools)).is_empty();
        }
        true
    }

    pub(super) fn keep_tool_fixes(&mut self) {
        let guessed = self.left_out_on_a_guess().iter().map(|tool| (tool.clone(), ToolFix::Omit));
        for (tool, fix) in self.tool_fixes.clone().into_iter().chain(guessed).collect::<Vec<_>>() {
            if self.facts.tool_fixes.insert(tool.clone(), fix) != Some(fix) && fix == ToolFix::Omit {
                let model = words::code(&self.target.name());
                let tool = words::code(&tool);
                self.notices
                    .push(format!("{model} refuses the schema of the tool {tool}, so that is left out."));
            }
        }
    }

    fn left_out_on_a_guess(&self) -> &[String] {
        self.suspects.as_ref().and_then(VecDeque::front).map_or(&[], Vec::as_slice)
    }
}

/// Each MCP tool alone, and then all of them. A refusal costs nothing, and there are a few dozen at most.
fn suspects_among(tools: &[Arc<ToolSchema>]) -> VecDeque<Vec<String>> {
    let names: Vec<_> =
        tools.iter().map(|tool| tool.name.clone()).filter(|name| name.starts_with("mcp_")).collect();
    let alone = names.iter().map(|name| vec![name.clone()]);
    alone.chain((names.len() > 1).then(|| names.clone())).collect()
}

fn blamed<'a>(fault: &Fault, tools: &'a [Arc<ToolSchema>]) -> Option<&'a Arc<ToolSchema>> {
    let is_quoted = |tool: &&Arc<ToolSchema>| {
        ["function", "tool"].iter().any(|kind| fault.message.contains(&format!("{kind} '{}'", tool.name)))
    };
    match fault.cause {
        Some(Cause::ToolSchema(Some(place))) => tools.get(place),
        _ => tools.iter().find(is_quoted),
    }
}

//! What a refusal names is what to change.

use super::report::Report;
use super::wording::TOOLS_FIELD;
use crate::domain::Quirk::*;
use crate::recovery::fault::{Cause, Fault, Reason, Remedy};

/// The narrowest first.
pub fn named_in(report: &Report, fault: &Fault) -> Vec<Remedy> {
    match fault.cause {
        Some(Cause::ToolSchema(_)) => return vec![Remedy::FixTool],
        Some(Cause::Address) => return vec![Remedy::Adopt(NoResponses)],
        Some(Cause::Region) => return Vec::new(),
        _ => {}
    }
    let names = |words: &[&str]| words.iter().any(|word| report.text.contains(word));
    let unable = fault.reason == Reason::ModelIncompatible;
    let out_of_turn = names(&["must alternate"]);
    let effort_with_tools = names(&["reasoning effort"]) && names(&["tool"]);
    let wants_text = names(&["content must be a string", "messages.content.type"]);
    let image = wants_text || names(&["image", "vision", "multimodal", "multi modal", "图片"]);
    let one_kind_of_image = names(&["animated", "image format", "image type", "media type", "mime"]);
    let extras = [
        "stream options",
        "include usage",
        "prompt cache key",
        "cache control",
        "encrypted content",
        "session id",
    ];
    let quirks = [
        (Responses, effort_with_tools || names(&["v1/responses", "responses api", "responses endpoint"])),
        (EffortNone, effort_with_tools),
        (CompletionTokens, names(&["max tokens"]) && names(&["max completion tokens"])),
        (PlainMaxTokens, names(&["max completion tokens"])),
        (NoExtras, names(&extras)),
        (NoReasoning, names(&["reasoning content", "reasoning details", "extra content"])),
        (NoThinking, names(&["thinking", "effort", "output config"])),
        (StrictHistory, out_of_turn || names(&["tool call id", "after role tool"])),
        (NoSystem, names(&["system role", "system message", "developer instruction"])),
        (NoImages, wants_text || (image && unable && !one_kind_of_image)),
        (
            NoTools,
            out_of_turn
                || effort_with_tools
                || unable && names(&["tool", "function call"])
                || report.says(&TOOLS_FIELD),
        ),
        (NoSystem, out_of_turn),
        (NoResponses, !image),
    ];
    let adopted = quirks.into_iter().filter(|(_, named)| *named).map(|(quirk, _)| Remedy::Adopt(quirk));
    let mut remedies: Vec<_> = adopted.collect();
    if image {
        remedies.extend([Remedy::DropNewImages, Remedy::DropImages]);
    } else if !unable {
        // An image is the likeliest cause of a refusal that names none, and would spoil every later request too.
        remedies.push(Remedy::HideImages);
    }
    remedies
}

//! Finds a tool call that the model wrote as text, or that its server failed to parse.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// How the chat templates of Qwen, GLM, Llama, Mistral, Kimi, DeepSeek, MiniMax, gpt-oss and Claude open a call.
/// The last is how Baton itself quotes one to a model without tools.
const OPENERS: [&str; 14] = [
    "<tool_call>",
    "<function=",
    "<|python_tag|>",
    "[TOOL_CALLS]",
    "<|tool_calls_section_begin|>",
    "<|tool_call_begin|>",
    "<｜tool▁calls▁begin｜>",
    "<｜DSML｜",
    "<minimax:tool_call>",
    "<|channel|>commentary to=",
    "<function_calls>",
    "<invoke name=",
    "<tool_use>",
    "[Called ",
];

/// Markup that is quoted as code, or only spoken of, is no call.
pub fn holds_call(text: &str, tools: &[String]) -> bool {
    // The pattern takes a while to compile, and most replies have no opener.
    static CODE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)```.*?(```|$)|~~~.*?(~~~|$)|`[^`\n]*`").expect("a valid pattern"));
    let in_prose = || CODE.split(text).any(|part| opens_call(part, tools));
    !tools.is_empty() && (is_bare_call(text, tools) || (opens_call(text, tools) && in_prose()))
}

fn opens_call(text: &str, tools: &[String]) -> bool {
    let is_call = |opener: &str, rest: &str| {
        let follows_special_token = opener.contains(['|', '｜']) && !rest.starts_with(' ');
        let rest = rest.trim_start();
        let names_tool = tools.iter().any(|tool| rest.trim_start_matches('"').starts_with(tool));
        let object = rest.trim_start_matches('[').strip_prefix('{').map(str::trim_start);
        let has_payload = rest.starts_with('<') || object.is_some_and(|keys| keys.starts_with(['"', '\'']));
        names_tool || has_payload || (follows_special_token && rest.contains(['{', '<']))
    };
    OPENERS.iter().any(|opener| text.split(opener).skip(1).any(|rest| is_call(opener, rest)))
}

/// The whole reply is one JSON object that names a tool and its arguments.
fn is_bare_call(text: &str, tools: &[String]) -> bool {
    let Ok(Value::Object(call)) = serde_json::from_str(text) else { return false };
    let names_tool = call.get("name").is_some_and(|name| tools.iter().any(|tool| name == tool));
    names_tool && (call.contains_key("arguments") || call.contains_key("parameters"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_told_from_talk_about_one() {
        let tools = ["shell".to_owned()];
        for call in [
            "Let me look.\n<tool_call>\n{\"name\": \"ls\", \"arguments\": {}}\n</tool_call>",
            "<tool_call>shell<arg_key>command</arg_key>",
            "<function=shell>\n<parameter=command>ls</parameter>",
            "[TOOL_CALLS][{\"name\": \"shell\"}]",
            "<|tool_call_begin|>functions.shell:0<|tool_call_argument_begin|>{}",
            "<function_calls>\n<invoke name=\"shell\">",
            " {\"name\": \"shell\", \"parameters\": {\"command\": \"ls\"}}\n",
            "It is the ` key. <tool_call>{\"name\": \"shell\"}",
            "[Called shell with {\"command\": \"ls\"}]",
        ] {
            assert!(holds_call(call, &tools), "{call}");
            assert!(!holds_call(call, &[]), "{call}");
        }
        for talk in [
            "Qwen wraps each call in a <tool_call> tag, and then shell runs.",
            "Kimi opens with <|tool_call_begin|> and closes with <|tool_call_end|>.",
            "It looks like this:\n```\n<tool_call>\n{\"name\": \"shell\"}\n```",
            "Qwen wraps calls as <tool_call>{...}</tool_call>.",
            "~~~\n<tool_call>{\"name\": \"weather\"}\n~~~",
            "Write `<tool_call>{}` there.",
            "{\"name\": \"Ada\", \"arguments\": 3}",
            "[Called Mum on Sunday]",
        ] {
            assert!(!holds_call(talk, &tools), "{talk}");
        }
    }
}

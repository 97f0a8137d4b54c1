//! The token counts in an error, and the sum that tells a long prompt from a large output cap.

use super::report::Report;
use super::{Pattern, pattern};
use crate::recovery::fault::Reason;

/// In these patterns `#` stands for the number that is wanted.
macro_rules! figure {
    ($source:expr) => {
        pattern!(&$source.replace('#', "([0-9]+k?)"))
    };
}

static WINDOW: Pattern = figure!(
    "(?:context (?:length|window|size|limit)|prompt length|input length|model length|sequence length|max model len)\
     (?: limit)?(?: for this model| of this model)?(?: is| of|:|=)?(?: only)? ?\\(?#(?: tokens|[^0-9 ]|$| and| for| \\(| [^+>])\
     |[0-9] (?:tokens )?> #(?: maximum|[^0-9 ]|$| tokens)|n ctx(?::|=) ?#|tokens allowed \\(?#\
     |with # maximum context|input length should be \\[[0-9]+, ?#|model token limit:? #\
     |max new tokens must be <= #|inputs must have less than #|max size: # tokens\
     |(?:the|configured|token|allowed|maximum|models?) (?:limit|length|maximum|input length)(?: of| is|:)? \\(?#\
     |while limit is #|cannot exceed # tokens|# token (?:context|limit)"
);
/// Wordings in which the first number after "context length" is the prompt's.
static WINDOW_AFTER_SUM: Pattern =
    figure!("[0-9] \\+ [0-9]+ > #|context (?:length|window|size) \\(?[0-9]+.{0,20}exceeds[^0-9]{0,50}#");
static INPUT: Pattern = figure!(
    "# (?:in (?:the|your) (?:messages|prompt)|of text input|input tokens|inputs tokens|tokens from the input)\
     |# \\+ [0-9]+ >|(?:input|prompt) tokens?(?: count)? ?[(:=] ?#"
);
static TOOL_INPUT: Pattern = figure!("# (?:in the functions|of tool input)");
static OUTPUT: Pattern = figure!(
    "# (?:(?:tokens )?(?:in|for) the (?:completion|output)|output tokens|max new tokens)|[0-9] \\+ # >\
     |max (?:completion |output |new )?tokens(?: is too large)? ?[(:=] ?#"
);
static CAP_REFUSED: Pattern = pattern!(
    "max(imum)? ?(completion |output |new )?tokens.{0,80}(too (large|high|big)|must (be (less|at most|<|between|in|no)|not)\
     |(should|cannot) (be|exceed)|exceed|greater than|less than|range|at most|>|不合法|非法|范围)\
     |(range of|invalid|exceeds the).{0,12}max ?(completion |output )?tokens|at most [0-9]+ (completion|output) tokens\
     |less than or equal.{0,80}max (completion |output )?tokens|maximum tokens you requested exceeds"
);
static CAP_TOO_SMALL: Pattern = pattern!(
    "budget tokens|thinking budget|at least 1|below minimum|must be (greater|positive)|>= ?[0-9]{1,2}[^0-9]"
);
static CAP: Pattern = figure!(
    "at most #|(?:than or equal to|<=|less than|no more than|not exceed|cannot exceed|limit of|maximum(?: value)? (?:of|is)) ?#\
     |[0-9] > #|\\[[0-9]+, ?#|between [0-9]+ and #|to # \\((?:ex|in)clusive|max (?:model len|total tokens)=#"
);

pub struct Sizes {
    pub window: Option<u64>,
    input: Option<u64>,
    /// The output that was asked for.
    output: Option<u64>,
    /// `input` is only a lower bound.
    input_is_floor: bool,
    /// The error is about the cap's value. Holds the largest allowed, if stated.
    cap_refused: Option<Option<u64>>,
}

fn number(pattern: &Pattern, text: &str) -> Option<u64> {
    let digits = pattern.captures(text)?.iter().skip(1).flatten().next()?.as_str();
    let thousands = digits.strip_suffix('k').and_then(|digits| digits.parse::<u64>().ok()?.checked_mul(1000));
    thousands.or_else(|| digits.parse().ok()).filter(|number| *number <= u32::MAX.into())
}

impl Sizes {
    pub fn read(report: &Report) -> Sizes {
        let text = &report.text;
        if !text.contains("token") && !text.contains("length") && !text.contains("context") {
            return Sizes {
                window: None,
                input: None,
                output: None,
                input_is_floor: false,
                cap_refused: None,
            };
        }
        let input = number(&INPUT, text).map(|input| input + number(&TOOL_INPUT, text).unwrap_or(0));
        let blames_prompt =
            ["(prompt", "prompt tokens", "input tokens", "input length", "prompt length", "inputs", "total"];
        let about_cap = report.says(&CAP_REFUSED) && !report.says(&CAP_TOO_SMALL);
        let about_cap = about_cap
            && (text.contains("max total tokens") || !blames_prompt.iter().any(|words| text.contains(words)));
        let field = report.field("n_ctx").and_then(|window| window.parse().ok());
        let window = field.or_else(|| number(&WINDOW_AFTER_SUM, text)).or_else(|| number(&WINDOW, text));
        // MiniMax ends many errors with its code for a bad parameter.
        let window = window.filter(|window| *window >= 256 && *window != 2013);
        let cap_refused = (about_cap && input.is_none())
            .then(|| number(&CAP, text).map(|cap| cap.saturating_sub(text.contains("(exclusive)").into())));
        Sizes {
            window: window.filter(|_| cap_refused.is_none() && !text.contains("bytes")),
            input,
            output: number(&OUTPUT, text),
            input_is_floor: text.contains("at least") || text.contains("characters"),
            cap_refused,
        }
    }

    /// What the figures alone show.
    pub fn verdict(&self) -> Option<Reason> {
        if self.cap_refused.is_some() {
            return Some(Reason::OutputCap);
        }
        let (window, output) = (self.window?, self.output?);
        let room = window.saturating_sub(self.input?);
        let ample = room >= 1024 && (room >= window / 4 || room >= 16_384) && !self.input_is_floor;
        let cap_to_blame = output > room && (ample || output >= window && room >= window / 4);
        Some(if cap_to_blame { Reason::OutputCap } else { Reason::ContextOverflow })
    }

    pub fn output_limit(&self) -> Option<u64> {
        self.cap_refused
            .unwrap_or_else(|| Some(self.window?.saturating_sub(self.input?)))
            .filter(|limit| *limit > 0)
    }
}

/// A per-minute limit that this one request exceeds, so that no wait can help.
pub fn bucket_too_small(report: &Report) -> Option<u64> {
    static LIMIT: Pattern = figure!("limit:? #");
    static REQUESTED: Pattern = figure!("requested:? ~?#");
    let limit = number(&LIMIT, &report.text).filter(|limit| *limit >= 256)?;
    (number(&REQUESTED, &report.text)? > limit).then_some(limit)
}

//! The token counts in an error, and the sum that tells a long prompt from a large output cap.

use super::report::Report;
use super::{Pattern, pattern};
use crate::recovery::fault::Reason;

/// In these patterns `#` stands for the number that is wanted.
macro_rules! figure {
    ($source:expr) => {
        pattern!(&$source.replace('#', "([0-9]+)"))
    };
}

static INPUT: Pattern = figure!(
    "# (?:in (?:the|your) (?:messages|prompt)|of text input|inputs? tokens|tokens from the input)\
     |# \\+ [0-9]+ >|(?:input|prompt) tokens?(?: count)? ?[(:=] ?#|contains # characters"
);
static TOOL_INPUT: Pattern = figure!("# (?:in the functions|of tool input)");
static OUTPUT: Pattern = figure!(
    "# (?:(?:tokens )?(?:in|for) the (?:completion|output)|output tokens|max new tokens)|[0-9] \\+ # >\
     |max (?:completion |output |new )?tokens(?: is too large)? ?[(:=] ?#"
);
static CAP_REFUSED: Pattern = pattern!(
    "max(imum)? ?(completion |output |new )?tokens.{0,80}(too (large|high|big)|must (be (less|at most|<|between|in|no)|not)\
     |(should|cannot) (be|exceed)|exceed|(greater|larger|less) than|above|range|at most|>|不合法|非法|范围)\
     |(range of|invalid|exceeds the).{0,12}max ?(completion |output )?tokens|at most [0-9]+ (completion|output) tokens\
     |less than or equal.{0,80}max (completion |output )?tokens|maximum tokens you requested exceeds"
);
static OTHER_BOUND: Pattern = pattern!(
    "budget tokens|thinking budget|at least 1[^0-9]|below minimum|(must|should) be (greater|positive|a valid|an integer)|>= ?[0-9]{1,2}[^0-9]"
);
static ABOUT_THE_PROMPT: Pattern = pattern!(
    "\\(prompt|(prompt|input) (tokens?|length|and|plus|\\+|has|contains|exceeds|(is|of|was) [0-9]+ tokens)|inputs tokens|messages have|total (number of )?tokens[^=]"
);

pub struct Sizes {
    pub window: Option<u64>,
    input: Option<u64>,
    /// The output that was asked for.
    output: Option<u64>,
    /// `input` is only a lower bound.
    input_is_floor: bool,
    blames_prompt: bool,
    /// The error is about the cap's value. Holds the largest allowed, if stated.
    cap_refused: Option<Option<u64>>,
}

fn number(pattern: &Pattern, text: &str) -> Option<u64> {
    let digits = pattern.captures(text)?.iter().skip(1).flatten().next()?;
    digits.as_str().parse::<u32>().ok().map(u64::from)
}

/// The output that the account's credit covers, if that is enough for an answer.
pub fn affordable(report: &Report) -> Option<u64> {
    static AFFORDABLE: Pattern = figure!("fewer max tokens.{0,80}can only afford #");
    number(&AFFORDABLE, &report.text).filter(|tokens| *tokens >= 1000)
}

/// Gemini has all functions inside its first tool.
pub fn place_of_tool(report: &Report) -> Option<usize> {
    static FUNCTION: Pattern = figure!("function declarations\\[#");
    static TOOL: Pattern = figure!("tools[.\\[]#");
    number(&FUNCTION, &report.text).or_else(|| number(&TOOL, &report.text)).map(|place| place as usize)
}

/// The first number that the words around it mark as a bound, rather than as what was sent.
fn stated_limit(text: &str) -> Option<u64> {
    static NUMBER: Pattern = pattern!(
        "(?:[:=(>,\\[]|(?:is|of|only|to|than|most|and|with|the|exceeds?|limit|length|size|window|allowed|tokens|max|maximum) ) ?([0-9]+)(k?)"
    );
    // The last cue before the number decides. Those in the group mark a bound.
    static CUE: Pattern = pattern!(
        "(max(?:imum)?(?: value)?|limit|context|n ctx|at most|up to|less than|more than|not exceed|allowed|range|between|<=|>|范围)\
         |requested|received|given|got|resulted|contains|has|have|current|total of|by |too large:|value of|provided|code|id:"
    );
    static SENT: Pattern = pattern!(
        "^\\)? ?(?:tokens)?\\)?,? ?(?:exceed|is (?:longer|greater|larger|too)|must be|cannot|which exceeds|[>+]|bytes|char|pixel|[a-z]*[0-9]+[a-z])"
    );
    static BOUND: Pattern = pattern!("^ (?:tokens? )?(?:maximum|context|limit)");
    NUMBER.captures_iter(text).find_map(|found| {
        let before = &text[..found.get(1)?.start()];
        let after = &text[found.get(0)?.end()..];
        let clause = &before[before.rfind(". ").max(before.rfind("; ")).unwrap_or(0)..];
        let cued = CUE.captures_iter(clause).last().is_some_and(|cue| cue.get(1).is_some());
        let value = found[1].parse::<u32>().ok()?.checked_mul(if found[2].is_empty() { 1 } else { 1000 })?;
        // MiniMax ends many errors with 2013, its code for a bad parameter.
        let plausible = value >= 256 && value != 2013 && !SENT.is_match(after);
        (plausible && (cued || BOUND.is_match(after)))
            .then(|| u64::from(value) - u64::from(after.starts_with(" (exclusive")))
    })
}

impl Sizes {
    pub fn read(report: &Report) -> Sizes {
        let text = &report.text;
        let counts_tokens = [
            "token",
            "context",
            "input length",
            "prompt length",
            "model len",
            "n ctx",
            "length of the messages",
        ]
        .iter()
        .any(|word| text.contains(word));
        let find = |pattern| counts_tokens.then(|| number(pattern, text)).flatten();
        let input = find(&INPUT).map(|input| input + find(&TOOL_INPUT).unwrap_or(0));
        let output = find(&OUTPUT);
        let counts_tokens = counts_tokens && !report.says(&OTHER_BOUND);
        let blames_prompt = counts_tokens && report.says(&ABOUT_THE_PROMPT);
        let about_cap = counts_tokens && input.is_none() && !blames_prompt && report.says(&CAP_REFUSED);
        let field = report
            .field("n_ctx")
            .and_then(|window| window.parse::<u32>().ok())
            .filter(|window| *window >= 256);
        let limit = field.map(u64::from).or_else(|| counts_tokens.then(|| stated_limit(text)).flatten());
        Sizes {
            window: if about_cap { None } else { limit },
            input: input.map(|input| if text.contains("characters") { input / 4 } else { input }),
            output,
            input_is_floor: text.contains("at least") || text.contains("characters"),
            blames_prompt,
            cap_refused: about_cap.then_some(limit),
        }
    }

    /// What the figures alone show.
    pub fn verdict(&self) -> Option<Reason> {
        if self.cap_refused.is_some() {
            return Some(Reason::OutputCap);
        }
        let window = self.window?;
        let (Some(input), Some(output)) = (self.input, self.output) else {
            return self.blames_prompt.then_some(Reason::ContextOverflow);
        };
        let room = window.saturating_sub(input);
        let ample = room >= 1024 && (room >= window / 4 || room >= 16_384) && !self.input_is_floor;
        let cap_to_blame = output > room && (ample || output >= window && room >= window / 4);
        Some(if cap_to_blame { Reason::OutputCap } else { Reason::ContextOverflow })
    }

    pub fn output_limit(&self) -> Option<u64> {
        let room = || Some(self.window?.saturating_sub(self.input?));
        self.cap_refused.unwrap_or_else(room).filter(|limit| *limit > 0)
    }
}

/// A per-minute limit that this one request exceeds, so that no wait can help.
pub fn bucket_too_small(report: &Report) -> Option<u64> {
    static LIMIT: Pattern = figure!("limit:? #");
    static REQUESTED: Pattern = figure!("requested:? ~?#");
    let limit = number(&LIMIT, &report.text).filter(|limit| *limit >= 256)?;
    (number(&REQUESTED, &report.text)? > limit).then_some(limit)
}

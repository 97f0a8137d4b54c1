//! An error body of any shape, reduced to what it says.

use serde_json::Value;

use super::{Pattern, pattern};

/// Fields that echo the request or name things, where a stray word would mislead.
const IGNORED: [&str; 16] = [
    "input",
    "failed_generation",
    "flagged_input",
    "prompt",
    "instructions",
    "tools",
    "output",
    "delta",
    "headers",
    "links",
    "id",
    "request_id",
    "user_id",
    "model",
    "provider",
    "provider_name",
];
/// Where the sentence for people may be, the likeliest first.
const SENTENCES: [&str; 9] =
    ["raw", "message", "msg", "status_msg", "detail", "error", "Message", "error_message", "title"];
const LONGEST: usize = 8 << 10;

pub struct Report {
    /// That of the failure itself, where a 200 or a proxy wrapped it.
    pub status: u16,
    /// Every code and sentence as lower-case words, without URLs, quotes or thousands separators.
    pub text: String,
    /// The same, as it was written.
    pub written: String,
    pub message: String,
    /// An HTML page, whose wording is about the proxy rather than the request.
    pub is_page: bool,
    /// Every field that holds no others, at any depth.
    fields: Vec<(String, String)>,
    pub json: Value,
}

impl Report {
    pub fn read(status: u16, body: &str) -> Report {
        let body = body.trim_start_matches('\u{feff}').trim();
        let json = parse(body).map(narrow).unwrap_or_default();
        let is_page =
            body.starts_with('<') && body.contains("</") || body.to_lowercase().starts_with("<!doctype");
        let mut fields = Vec::new();
        match &json {
            Value::Null if is_page => fields.push(("message".into(), page_title(body))),
            Value::Null | Value::String(_) => fields.push(("message".into(), body.into())),
            json => flatten("", json, 0, &mut fields),
        }
        let sentence = |name: &&str| fields.iter().find(|(field, text)| field == name && !text.is_empty());
        let message = SENTENCES.iter().find_map(sentence).map(|(_, text)| text.clone());
        let mut written = fields.iter().map(|(_, text)| &**text).collect::<Vec<_>>().join("; ");
        written.truncate(written.floor_char_boundary(LONGEST));
        let message = message.unwrap_or_else(|| format!("HTTP {status} {written}"));
        let mut report = Report { status, text: as_words(&written), written, message, is_page, fields, json };
        if let (200..300 | 400 | 500 | 502, Some(inner)) = (status, report.inner_status()) {
            report.status = inner;
        }
        report
    }

    pub fn says(&self, pattern: &Pattern) -> bool {
        pattern.is_match(&self.text)
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        self.fields.iter().find(|(field, _)| field == name).map(|(_, value)| &**value)
    }

    pub fn has_code(&self, code: &str) -> bool {
        self.fields.iter().any(|(field, value)| field == "code" && value == code)
    }

    fn inner_status(&self) -> Option<u16> {
        static QUOTED: Pattern =
            pattern!("(?:error code|status code|status|http):? ([45][0-9]{2})(?:[^0-9]|$)");
        let is_status =
            |field: &str| ["code", "status", "status_code", "statusCode", "http_code"].contains(&field);
        let fields = self.fields.iter().filter(|(field, _)| is_status(field)).map(|(_, value)| &**value);
        let quoted = QUOTED.captures_iter(&self.text).filter_map(|found| Some(found.get(1)?.as_str()));
        let statuses = fields.chain(quoted).filter_map(|status| status.parse().ok());
        statuses.into_iter().find(|status| (400..600).contains(status) && *status != self.status)
    }
}

/// The body as JSON or, if it is a stream, its last event.
fn parse(body: &str) -> Option<Value> {
    let events = body.lines().rev().filter_map(|line| line.strip_prefix("data:"));
    [body].into_iter().chain(events).find_map(|text| serde_json::from_str(text).ok())
}

/// A failed response repeats the whole request beside its error.
fn narrow(mut json: Value) -> Value {
    let inner = json.pointer_mut("/response/error").filter(|error| error.is_object()).map(Value::take);
    inner.unwrap_or(json)
}

fn flatten(name: &str, value: &Value, depth: u8, fields: &mut Vec<(String, String)>) {
    match value {
        Value::Object(object) => {
            let wanted = object.iter().filter(|(name, _)| !IGNORED.contains(&name.as_str()));
            wanted.for_each(|(name, value)| flatten(name, value, depth, fields));
        }
        Value::Array(items) => items.iter().for_each(|item| flatten(name, item, depth, fields)),
        // A proxy passes the upstream's body on as a string.
        Value::String(text) => match serde_json::from_str(text) {
            Ok(inner @ (Value::Object(_) | Value::Array(_))) if depth < 4 => {
                flatten(name, &inner, depth + 1, fields)
            }
            _ => fields.push((name.into(), unescape(text))),
        },
        Value::Number(number) => fields.push((name.into(), number.to_string())),
        Value::Null | Value::Bool(_) => {}
    }
}

fn unescape(text: &str) -> String {
    if text.contains("%20") && !text.contains(' ') {
        return url::form_urlencoded::parse(text.as_bytes()).map(|(name, value)| name + value).collect();
    }
    text.replace("\\u003e", ">").replace("\\u003c", "<").replace("\\n", " ")
}

fn page_title(page: &str) -> String {
    static TITLE: Pattern = pattern!("<(?:title|TITLE|h1|H1)[^>]*>([^<]+)");
    TITLE.captures(page).map_or_else(|| "The answer was a web page.".into(), |found| found[1].trim().into())
}

/// `ContextWindowExceeded`, `context_window_exceeded` and the sentence all come out alike.
fn as_words(written: &str) -> String {
    static URL: Pattern = pattern!(r#"https?://[^ \n"';)]+"#);
    static THOUSANDS: Pattern = pattern!("[0-9]{1,3}(?:,[0-9]{3})+(?:[^0-9]|$)");
    let text = URL.replace_all(written, " ");
    let text = THOUSANDS.replace_all(&text, |found: &regex::Captures| found[0].replace(',', ""));
    let mut words = String::with_capacity(text.len());
    let mut last = ' ';
    for c in text.chars().filter(|c| !"`'\"’\\*".contains(*c)) {
        let c = if c == '_' || c == '-' || c.is_whitespace() { ' ' } else { c };
        if last.is_ascii_lowercase() && c.is_ascii_uppercase() {
            words.push(' ');
        }
        if c != ' ' || last != ' ' {
            words.push(c.to_ascii_lowercase());
        }
        last = c;
    }
    words
}

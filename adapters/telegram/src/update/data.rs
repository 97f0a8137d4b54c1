//! Messages that are plain data, such as a place or a poll, in words for the model.

use serde_json::Value;

type Details = fn(&Value) -> Vec<String>;

pub fn describe(message: &Value) -> Option<String> {
    let kinds: [(&str, &str, Details); 7] = [
        // A venue also has `location`.
        ("venue", "Place", |venue| {
            [fields(venue, &["title", "address"]), position(&venue["location"])].concat()
        }),
        ("location", "Location", position),
        ("contact", "Contact", contact),
        ("sticker", "Sticker", |sticker| fields(sticker, &["emoji"])),
        ("poll", "Poll", poll),
        ("checklist", "Checklist", checklist),
        ("dice", "Dice", |dice| {
            [fields(dice, &["emoji"]), vec![format!("shows {}", dice["value"])]].concat()
        }),
    ];
    let (field, name, details) = kinds.into_iter().find(|(field, ..)| message[field].is_object())?;
    Some(match details(&message[field]).join("; ") {
        details if details.is_empty() => format!("[{name}]"),
        details => format!("[{name}: {details}]"),
    })
}

fn position(location: &Value) -> Vec<String> {
    let mut details = vec![format!("latitude {}, longitude {}", location["latitude"], location["longitude"])];
    details.extend(location.get("live_period").map(|_| "live, but later moves are not passed on".into()));
    details
}

fn contact(contact: &Value) -> Vec<String> {
    let name = fields(contact, &["first_name", "last_name"]).join(" ");
    [vec![name], fields(contact, &["phone_number", "vcard"])].concat()
}

fn poll(poll: &Value) -> Vec<String> {
    let option = |option: &Value| {
        let votes = option["voter_count"].as_u64().filter(|votes| *votes > 0);
        format!(
            "option “{}”{}",
            words(option),
            votes.map(|votes| format!(", votes: {votes}")).unwrap_or_default()
        )
    };
    fields(poll, &["question"]).into_iter().chain(each(&poll["options"]).map(option)).collect()
}

fn checklist(checklist: &Value) -> Vec<String> {
    let task = |task: &Value| {
        let is_done = task["completion_date"].as_u64().is_some_and(|date| date > 0);
        format!("{} “{}”", if is_done { "done" } else { "to do" }, words(task))
    };
    fields(checklist, &["title"]).into_iter().chain(each(&checklist["tasks"]).map(task)).collect()
}

fn fields(object: &Value, names: &[&str]) -> Vec<String> {
    names.iter().filter_map(|name| object[name].as_str()).map(str::to_owned).collect()
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn words(entry: &Value) -> &str {
    entry["text"].as_str().unwrap_or_default()
}

//! What the pages have done, from the browser's events.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

#[derive(Default)]
pub struct Record {
    pub requests: Vec<String>,
    pub errors: Vec<String>,
    /// Parts of the errors that the test means to cause.
    pub expected: Vec<String>,
    /// Those that have finished.
    pub downloads: VecDeque<Download>,
    /// Of the others, by id.
    download_names: HashMap<String, String>,
}

pub struct Download {
    /// The name of its file on disk.
    pub id: String,
    pub name: String,
}

impl Record {
    pub fn note(&mut self, method: &str, params: &Value) {
        match method {
            "Network.requestWillBeSent" => self.requests.push(text(&params["request"]["url"])),
            "Runtime.exceptionThrown" => self.errors.push(describe_exception(&params["exceptionDetails"])),
            "Runtime.consoleAPICalled" if params["type"] == "error" || params["type"] == "assert" => {
                let arguments: Vec<_> =
                    params["args"].as_array().into_iter().flatten().map(describe).collect();
                self.errors.push(format!("console: {}", arguments.join(" ")));
            }
            // Violations of the content security policy come this way.
            "Log.entryAdded"
                if params["entry"]["level"] == "error" && params["entry"]["source"] != "network" =>
            {
                self.errors.push(text(&params["entry"]["text"]))
            }
            "ServiceWorker.workerErrorReported" => {
                self.errors.push(text(&params["errorMessage"]["errorMessage"]))
            }
            "Browser.downloadWillBegin" => {
                self.download_names.insert(text(&params["guid"]), text(&params["suggestedFilename"]));
            }
            "Browser.downloadProgress" if params["state"] == "completed" => {
                let finished = self.download_names.remove_entry(&text(&params["guid"]));
                self.downloads.extend(finished.map(|(id, name)| Download { id, name }));
            }
            _ => {}
        }
    }

    pub fn unexpected_errors(&self) -> Vec<String> {
        let is_expected = |error: &String| self.expected.iter().any(|part| error.contains(part));
        self.errors.iter().filter(|error| !is_expected(error)).cloned().collect()
    }
}

pub fn describe_exception(details: &Value) -> String {
    format!("{} {} {}", text(&details["text"]), describe(&details["exception"]), text(&details["url"]))
}

fn describe(object: &Value) -> String {
    text(object.get("description").unwrap_or(&object["value"]))
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

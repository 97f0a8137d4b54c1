//! One call to Discord's HTTP API, as data.

use baton_api::Upload;
use reqwest::header::CONTENT_LENGTH;
use reqwest::multipart::{Form, Part};
use reqwest::{Method, RequestBuilder};
use serde::Serialize;
use serde_json::{Value, json};
use serenity::model::prelude::{ChannelId, MessageId};

pub(crate) struct Request {
    pub method: Method,
    /// Below `/api/v10/`, with any query.
    pub path: String,
    json: Option<Value>,
    file: Option<Upload>,
}

impl Request {
    pub fn new(method: Method, path: impl Into<String>) -> Request {
        Request { method, path: path.into(), json: None, file: None }
    }

    pub fn get(path: impl Into<String>) -> Request {
        Request::new(Method::GET, path)
    }

    pub fn post(path: impl Into<String>, body: &impl Serialize) -> Request {
        Request::new(Method::POST, path).json(body)
    }

    pub fn json(self, body: &impl Serialize) -> Request {
        Request { json: Some(json!(body)), ..self }
    }

    pub fn file(self, file: Upload) -> Request {
        Request { file: Some(file), ..self }
    }

    pub fn has_file(&self) -> bool {
        self.file.is_some()
    }

    pub fn build(self, http: &reqwest::Client, api_url: &str) -> reqwest::Result<RequestBuilder> {
        let request = http.request(self.method, format!("{api_url}/api/v10/{}", self.path));
        Ok(match (self.json, self.file) {
            (json, Some(file)) => request.multipart(form(json.unwrap_or_default(), file)?),
            (Some(json), None) => request.json(&json),
            // Discord refuses a POST or a PUT that states no length.
            (None, None) => request.header(CONTENT_LENGTH, 0),
        })
    }
}

pub(crate) fn message_path(channel: ChannelId, message: MessageId) -> String {
    format!("channels/{channel}/messages/{message}")
}

fn form(json: Value, Upload { name, bytes }: Upload) -> reqwest::Result<Form> {
    let mime = mime_guess::from_path(&name).first_or_octet_stream();
    let file = Part::stream(bytes).file_name(name).mime_str(mime.essence_str())?;
    Ok(Form::new().part("files[0]", file).text("payload_json", json.to_string()))
}

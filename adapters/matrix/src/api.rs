//! Calls to the homeserver's client API, and what their failures mean.

use std::fmt;
use std::time::Duration;

use baton_api::{NotStored, Refusal, SendError, http};
use reqwest::{Method, RequestBuilder, Response, Url};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;

const TIMEOUT: Duration = Duration::from_secs(30);
const USUAL_WAIT: Duration = Duration::from_secs(5);
const MAX_WAIT: Duration = Duration::from_hours(1);

#[derive(Clone)]
pub struct Api {
    pub http: reqwest::Client,
    pub url: String,
    token: Option<SecretString>,
}

impl Api {
    pub fn new(http: reqwest::Client, url: &str, token: Option<SecretString>) -> Api {
        Api { http, url: url.trim_end_matches('/').into(), token }
    }

    pub fn without_token(&self) -> Api {
        Api { token: None, ..self.clone() }
    }

    /// Each of `segments` is percent-encoded, since ids are opaque.
    pub fn request(&self, method: Method, prefix: &str, segments: &[&str]) -> RequestBuilder {
        let mut address = format!("{}/{prefix}", self.url);
        if let Ok(mut url) = Url::parse(&address) {
            url.path_segments_mut().iter_mut().for_each(|path| _ = path.extend(segments));
            address = url.into();
        }
        let request = self.http.request(method, address).timeout(TIMEOUT);
        match &self.token {
            Some(token) => request.bearer_auth(token.expose_secret()),
            None => request,
        }
    }

    pub fn client(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.request(method, "_matrix/client/v3", path)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T, Failure> {
        json(self.client(Method::GET, path)).await
    }

    /// A domain's own description of its homeserver, which it may keep on another server.
    pub async fn well_known(&self) -> Result<Value, Failure> {
        let response =
            self.without_token().request(Method::GET, ".well-known/matrix/client", &[]).send().await?;
        Ok(check(http::follow_redirects(&self.http, response, TIMEOUT).await?).await?.json().await?)
    }

    pub async fn post(&self, path: &[&str], body: &Value) -> Result<Value, Failure> {
        json(self.client(Method::POST, path).json(body)).await
    }

    pub async fn put(&self, path: &[&str], body: &Value) -> Result<Value, Failure> {
        json(self.client(Method::PUT, path).json(body)).await
    }

    /// Gives the event's id. With a `transaction` that was used before, that is the earlier event's.
    pub async fn send(
        &self,
        room: &str,
        kind: &str,
        transaction: &str,
        content: &Value,
    ) -> Result<String, Failure> {
        field(&self.put(&["rooms", room, "send", kind, transaction], content).await?, "event_id")
    }
}

pub fn field(answer: &Value, name: &str) -> Result<String, Failure> {
    answer[name].as_str().map(str::to_owned).ok_or(Failure::Garbled)
}

pub async fn json<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, Failure> {
    serde_json::from_slice(&response(request).await?.bytes().await?).map_err(|_| Failure::Garbled)
}

pub async fn response(request: RequestBuilder) -> Result<Response, Failure> {
    check(request.send().await?).await
}

pub async fn check(response: Response) -> Result<Response, Failure> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let seconds = http::header(response.headers(), "retry-after");
    let body: Value = response.json().await.unwrap_or_default();
    if status == 429 {
        let wait = body["retry_after_ms"].as_u64().map(Duration::from_millis);
        return Err(Failure::Flood(
            wait.or(seconds.map(Duration::from_secs)).unwrap_or(USUAL_WAIT).min(MAX_WAIT),
        ));
    }
    let text = |name: &str| body[name].as_str().unwrap_or_default().chars().take(200).collect();
    Err(Failure::Status { status: status.as_u16(), code: text("errcode"), message: text("error") })
}

#[derive(Debug)]
pub enum Failure {
    Unanswered(SendError),
    Flood(Duration),
    /// `code` is empty if the answer came from something else, such as a reverse proxy.
    Status {
        status: u16,
        code: String,
        message: String,
    },
    Garbled,
    /// A room that the bot created came out encrypted.
    AlwaysEncrypted,
    NotStored(NotStored),
}

impl Failure {
    pub fn status(&self) -> Option<u16> {
        if let Failure::Status { status, .. } = self { Some(*status) } else { None }
    }

    /// Whether the same call may work later. A refused token can be replaced.
    pub fn is_transient(&self) -> bool {
        match self {
            Failure::Status { status: 413, .. } | Failure::AlwaysEncrypted => false,
            Failure::Status { status, code, .. } => code.is_empty() || matches!(status, 401 | 408 | 500..),
            _ => true,
        }
    }

    pub fn wait(&self) -> Duration {
        if let Failure::Flood(wait) = self { *wait } else { Duration::ZERO }
    }

    pub fn refusal(&self) -> Option<Refusal> {
        (self.status() == Some(401)).then(|| {
            Refusal(format!(
                "The Matrix access token was refused: {self}. Run `baton setup matrix` to sign in again, or \
                 set matrix.token or MATRIX_ACCESS_TOKEN."
            ))
        })
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Failure::Unanswered(error) => error.fmt(f),
            Failure::Flood(wait) => write!(f, "the homeserver asks for a wait of {} s", wait.as_secs()),
            Failure::Status { status, code, .. } if code.is_empty() => write!(f, "the homeserver answered {status}"),
            Failure::Status { status, code, message } => {
                write!(f, "the homeserver answered {status} {code} ({message})")
            }
            Failure::Garbled => f.write_str("the homeserver's answer could not be read"),
            Failure::AlwaysEncrypted => f.write_str(
                "the homeserver encrypts every private room, which Baton cannot read; give the bot an account elsewhere",
            ),
            Failure::NotStored(cause) => write!(f, "messages wait at the homeserver until they can be stored: {cause}"),
        }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Failure {
        Failure::Unanswered(http::unanswered("the homeserver", error))
    }
}

impl From<NotStored> for Failure {
    fn from(cause: NotStored) -> Failure {
        Failure::NotStored(cause)
    }
}

impl From<Failure> for SendError {
    fn from(failure: Failure) -> SendError {
        let why = failure.to_string();
        match failure {
            Failure::Unanswered(error) => error,
            Failure::Flood(wait) => SendError::Flood(wait),
            Failure::Garbled | Failure::Status { status: 500.., .. } => SendError::Unknown(why),
            _ if failure.is_transient() => SendError::Unsent(why),
            Failure::Status { status: 403, .. } | Failure::AlwaysEncrypted => SendError::Blocked(why),
            _ => SendError::Rejected(why),
        }
    }
}

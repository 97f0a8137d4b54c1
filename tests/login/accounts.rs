//! The sign-in servers of OpenAI and OpenRouter, which refuse any request that breaks their rules.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use regex::Regex;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use tokio::sync::watch;
use url::Url;

use crate::support::provider::{Provider, Reply, echo};
use crate::support::server::Server;

const SCOPES: &str = "openid profile email offline_access resource.invoke chatgpt.tokens.use.direct";
const RESOURCE: &str = "https://api.openai.com/v1";

type Fields = HashMap<String, String>;
type Shared = Arc<Mutex<Memory>>;
/// An error is a broken rule, which fails the test.
type Answer = Result<Response, String>;

pub struct Accounts {
    server: Server,
    state: Shared,
}

#[derive(Default)]
pub struct Memory {
    pub denies_consent: bool,
    pub withholds_plan: bool,
    /// The status and error code that token and key requests get. The error quotes a secret.
    pub failure: Option<(u16, &'static str)>,
    /// While it is true, a refresh takes effect but its answer waits.
    pub holds_refreshes: watch::Sender<bool>,
    /// A used refresh token is refused without failing the test.
    pub expects_reuse: bool,
    /// The query of each visit to OpenAI's page.
    pub visits: Vec<Fields>,
    /// Attempts, failed ones included.
    pub refreshes: usize,
    /// The access tokens and keys that the API takes.
    pub valid: Vec<String>,
    /// The client of each refresh token that is still unused.
    pub refresh_tokens: Fields,
    /// The host of each client.
    clients: Fields,
    /// The request that each unused code answers.
    codes: HashMap<String, Fields>,
    issued: usize,
    refusals: Vec<String>,
}

impl Accounts {
    /// `api` takes only the keys and tokens that these servers have issued.
    pub fn start(api: &Provider) -> Accounts {
        let state = Shared::default();
        let page = |handler: fn(&mut Memory, Fields) -> Answer| {
            get(move |State(state): State<Shared>, Query(query): Query<Fields>| async move {
                judge(&state, |memory| handler(memory, query))
            })
        };
        let keys = |State(state): State<Shared>, Json(body): Json<Fields>| async move {
            judge(&state, |memory| memory.create_key(&body))
        };
        let revoke = |State(state): State<Shared>, headers: HeaderMap, body: String| async move {
            judge(&state, |memory| memory.revoke(&form(&headers, &body)?))
        };
        let router = Router::new()
            .route("/auth", page(Memory::authorize_openrouter))
            .route("/api/v1/auth/keys", post(keys))
            .route("/api/accounts/authorize", page(Memory::authorize_openai))
            .route("/api/accounts/oauth/token", post(token))
            .route("/api/accounts/oauth/revoke", post(revoke))
            .with_state(state.clone());
        let shared = state.clone();
        api.answer(move |request| match shared.lock().unwrap().valid.contains(&request.key) {
            true => echo(request),
            false => Reply::error(401, format!("The token {} has expired.", request.key)),
        });
        Accounts { server: Server::start(router), state }
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    pub fn memory(&self) -> MutexGuard<'_, Memory> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Accounts {
    fn drop(&mut self) {
        crate::support::assert_nothing_refused("The sign-in server", &self.memory().refusals);
    }
}

fn judge(state: &Shared, handler: impl FnOnce(&mut Memory) -> Answer) -> Response {
    let mut memory = state.lock().unwrap();
    handler(&mut memory).unwrap_or_else(|rule| {
        memory.refusals.push(rule.clone());
        refusal(400, "invalid_grant", &rule)
    })
}

fn refusal(status: u16, code: &str, description: &str) -> Response {
    let body = Json(json!({"error": code, "error_description": description}));
    (StatusCode::from_u16(status).unwrap(), body).into_response()
}

fn form(headers: &HeaderMap, body: &str) -> Result<Fields, String> {
    if headers.get("content-type").is_none_or(|kind| kind != "application/x-www-form-urlencoded") {
        return Err("the body is not a form".into());
    }
    Ok(url::form_urlencoded::parse(body.as_bytes()).into_owned().collect())
}

fn field<'a>(fields: &'a Fields, name: &str) -> Result<&'a str, String> {
    fields.get(name).map(String::as_str).ok_or(format!("{name} is missing"))
}

fn require(fields: &Fields, name: &str, wanted: &str) -> Result<(), String> {
    let found = field(fields, name)?;
    if found == wanted { Ok(()) } else { Err(format!("{name} is {found}, not {wanted}")) }
}

fn require_like(fields: &Fields, name: &str, pattern: &str) -> Result<(), String> {
    let found = field(fields, name)?;
    let fits = Regex::new(&format!("^{pattern}$")).unwrap().is_match(found);
    if fits { Ok(()) } else { Err(format!("{name} is {found}, which is not like {pattern}")) }
}

async fn token(State(state): State<Shared>, headers: HeaderMap, body: String) -> Response {
    let response = judge(&state, |memory| memory.grant(&form(&headers, &body)?));
    let mut held = state.lock().unwrap().holds_refreshes.subscribe();
    held.wait_for(|held| !held).await.unwrap();
    response
}

impl Memory {
    fn issue(&mut self, kind: &str) -> String {
        self.issued += 1;
        format!("secret-{kind}-{:03}", self.issued)
    }

    fn fail(&self, secret: &str) -> Option<Response> {
        self.failure.map(|(status, code)| refusal(status, code, &format!("Cannot take {secret}.")))
    }

    fn redirect(&mut self, request: Fields, to: &str, extra: &[(&str, &str)]) -> Answer {
        require(&request, "code_challenge_method", "S256")?;
        require_like(&request, "code_challenge", r"[\w-]{43}")?;
        let mut url = Url::parse_with_params(field(&request, to)?, extra).unwrap();
        if self.denies_consent {
            url.query_pairs_mut()
                .extend_pairs([("error", "access_denied"), ("error_description", "You said no.")]);
        } else {
            let code = self.issue("code");
            url.query_pairs_mut().append_pair("code", &code);
            self.codes.insert(code, request);
        }
        Ok(Redirect::to(url.as_str()).into_response())
    }

    /// The request that the code answers.
    fn redeem(&mut self, proof: &Fields) -> Result<Fields, String> {
        let request = self.codes.remove(field(proof, "code")?).ok_or("the code is unknown or used")?;
        require_like(proof, "code_verifier", r"[\w.~-]{43,128}")?;
        let hash = digest(&SHA256, proof["code_verifier"].as_bytes());
        require(&request, "code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(hash))?;
        Ok(request)
    }

    fn authorize_openrouter(&mut self, query: Fields) -> Answer {
        require_like(&query, "callback_url", r"http://127\.0\.0\.1:\d+/.{20,}")?;
        self.redirect(query, "callback_url", &[])
    }

    fn create_key(&mut self, body: &Fields) -> Answer {
        require(body, "code_challenge_method", "S256")?;
        self.redeem(body)?;
        if let Some(failure) = self.fail(&body["code"]) {
            return Ok(failure);
        }
        let key = self.issue("key");
        self.valid.push(key.clone());
        Ok(Json(json!({"key": key})).into_response())
    }

    fn authorize_openai(&mut self, mut query: Fields) -> Answer {
        self.visits.push(query.clone());
        require(&query, "response_type", "code")?;
        require(&query, "resource", RESOURCE)?;
        require(&query, "scope", SCOPES)?;
        require_like(&query, "redirect_uri", r"http://127\.0\.0\.1:\d+/auth/callback")?;
        let uuid = "urn:uuid:[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}";
        require_like(&query, "ext_agent_host_id", uuid)?;
        ["state", "nonce"].iter().try_for_each(|name| require_like(&query, name, ".{20,}"))?;
        let (state, host) = (query["state"].clone(), query["ext_agent_host_id"].clone());
        if field(&query, "client_id")? != "dynamic_agent_client" {
            require(&self.clients, &query["client_id"], &host)?;
            return self.redirect(query, "redirect_uri", &[("state", &state)]);
        }
        require(&query, "agent_name_hint", "Baton")?;
        let client = format!("oaiapp_{}", self.clients.len());
        self.clients.insert(client.clone(), host);
        query.insert("client_id".into(), client.clone());
        self.redirect(query, "redirect_uri", &[("state", &state), ("client_id", &client)])
    }

    fn grant(&mut self, form: &Fields) -> Answer {
        require(form, "resource", RESOURCE)?;
        let client = field(form, "client_id")?;
        if field(form, "grant_type")? == "refresh_token" {
            self.refreshes += 1;
            let token = field(form, "refresh_token")?;
            if self.expects_reuse && !self.refresh_tokens.contains_key(token) {
                return Ok(refusal(401, "refresh_token_reused", "This token has been used."));
            }
            require(&self.refresh_tokens, token, client)?;
            if let Some(failure) = self.fail(token) {
                return Ok(failure);
            }
            self.refresh_tokens.remove(token);
        } else {
            require(form, "grant_type", "authorization_code")?;
            let request = self.redeem(form)?;
            ["client_id", "redirect_uri"].iter().try_for_each(|name| require(form, name, &request[*name]))?;
            if let Some(failure) = self.fail(&form["code_verifier"]) {
                return Ok(failure);
            }
        }
        Ok(Json(self.tokens_for(client)).into_response())
    }

    fn tokens_for(&mut self, client: &str) -> Value {
        let (access, refresh) = (self.issue("access"), self.issue("refresh"));
        self.valid.push(access.clone());
        self.refresh_tokens.insert(refresh.clone(), client.into());
        let scope = if self.withholds_plan { SCOPES.rsplit_once(' ').unwrap().0 } else { SCOPES };
        json!({"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": 3600, "scope": scope})
    }

    fn revoke(&mut self, form: &Fields) -> Answer {
        require(form, "token_type_hint", "refresh_token")?;
        let token = field(form, "token")?;
        require(&self.refresh_tokens, token, field(form, "client_id")?)?;
        if let Some(failure) = self.fail(token) {
            return Ok(failure);
        }
        self.refresh_tokens.remove(token);
        Ok(StatusCode::OK.into_response())
    }
}

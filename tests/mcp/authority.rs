//! A strict authorization server, and the check that it puts in front of an MCP server.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use tokio::sync::RwLock;
use url::{Url, form_urlencoded};

use super::remote::{self, Manner, Remote};
use crate::support::assert_nothing_refused;
use crate::support::server::Server;

/// A client that was registered by hand. Its secret needs encoding.
pub const OWN_CLIENT: (&str, &str) = ("own-client", "s3cret: +/word");

type Form = HashMap<String, String>;

#[derive(Default)]
pub struct Memory {
    /// Entries that replace those of the usual metadata.
    pub metadata: Value,
    /// What the redirect gives as `iss`, in place of the issuer.
    pub iss: Option<String>,
    /// Of a token that a code gives. A refreshed one lasts an hour.
    pub first_lifetime: Option<u32>,
    pub is_down: bool,
    /// A scope that the account does not have.
    pub withheld: Option<&'static str>,
    /// The scopes of each authorization request.
    pub asked: Vec<String>,
    pub refreshes: usize,
    /// Each valid token, with its scopes.
    pub access_tokens: HashMap<String, String>,
    /// Each valid token, with the authorization request that led to it.
    pub refresh_tokens: HashMap<String, Form>,
    /// Each registered client's redirect address.
    pub clients: HashMap<String, String>,
    url: String,
    resource: String,
    codes: HashMap<String, Form>,
    spent: HashSet<String>,
    refusals: Vec<String>,
}

#[derive(Default)]
pub struct Shared {
    memory: Mutex<Memory>,
    /// While a test holds it for writing, the token endpoint keeps back its answers.
    pub answers: RwLock<()>,
}

pub struct Authority {
    pub shared: Arc<Shared>,
    pub server: Server,
}

impl Authority {
    /// It issues tokens for `resource` alone.
    pub fn start(resource: &str) -> Authority {
        let shared = Arc::new(Shared::default());
        let router = Router::new()
            .route("/.well-known/oauth-authorization-server", get(metadata))
            .route("/register", post(register))
            .route("/authorize", get(authorize))
            .route("/token", post(token))
            .route("/revoke", post(revoke));
        let authority = Authority { server: Server::start(router.with_state(shared.clone())), shared };
        authority.memory().url = authority.server.url.clone();
        authority.memory().resource = resource.into();
        authority
    }

    pub fn memory(&self) -> MutexGuard<'_, Memory> {
        self.shared.memory.lock().unwrap()
    }
}

impl Drop for Authority {
    fn drop(&mut self) {
        assert_nothing_refused("the authorization server", &self.memory().refusals);
    }
}

fn failure(error: &str) -> Response {
    (StatusCode::BAD_REQUEST, Json(json!({"error": error}))).into_response()
}

fn field<'a>(form: &'a Form, name: &str) -> &'a str {
    form.get(name).map_or("", String::as_str)
}

fn fresh(kind: &str) -> String {
    format!("{kind}-{:016x}", fastrand::u64(..))
}

impl Memory {
    /// For a request that no correct client sends. It fails the test.
    fn refuse(&mut self, why: &str) -> Response {
        self.refusals.push(why.into());
        failure("invalid_request")
    }

    /// The client that a request to the token endpoint proves to come from.
    fn client(&self, headers: &HeaderMap, form: &Form) -> Option<String> {
        let Some(header) = headers.get("authorization") else {
            return form.get("client_id").filter(|id| self.clients.contains_key(*id)).cloned();
        };
        let pair = BASE64_STANDARD.decode(header.to_str().ok()?.strip_prefix("Basic ")?).ok()?;
        let pair = String::from_utf8(pair).ok()?.replacen(':', "=", 1);
        let (id, secret) = form_urlencoded::parse(pair.as_bytes()).next()?;
        ((&*id, &*secret) == OWN_CLIENT).then(|| id.into())
    }

    fn grant(&mut self, headers: &HeaderMap, form: &Form) -> Response {
        if self.is_down {
            return StatusCode::SERVICE_UNAVAILABLE.into_response();
        }
        let is_refresh = field(form, "grant_type") == "refresh_token";
        self.refreshes += usize::from(is_refresh);
        let given = field(form, if is_refresh { "refresh_token" } else { "code" });
        if !self.spent.insert(given.into()) {
            return self.refuse("a code or a refresh token was used twice");
        }
        let known = if is_refresh { &mut self.refresh_tokens } else { &mut self.codes };
        let Some(request) = known.remove(given) else { return failure("invalid_grant") };
        let hashed = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, field(form, "code_verifier").as_bytes()));
        let is_proven =
            hashed == request["code_challenge"] && field(form, "redirect_uri") == request["redirect_uri"];
        if !is_refresh && !is_proven {
            return self.refuse("a wrong verifier or redirect address");
        }
        if self.client(headers, form).as_ref() != request.get("client_id")
            || field(form, "resource") != self.resource
        {
            return self.refuse("a wrong client or resource");
        }
        let scopes = field(&request, "scope").split(' ').filter(|scope| Some(*scope) != self.withheld);
        let scope = scopes.collect::<Vec<_>>().join(" ");
        let lifetime = if is_refresh { None } else { self.first_lifetime };
        let access_token = fresh("access");
        let refresh_token = fresh("refresh");
        self.access_tokens.insert(access_token.clone(), scope.clone());
        self.refresh_tokens.insert(refresh_token.clone(), request);
        let tokens = json!({
            "token_type": "Bearer",
            "access_token": access_token,
            "refresh_token": refresh_token,
            "expires_in": lifetime.unwrap_or(3600),
            "scope": scope,
        });
        Json(tokens).into_response()
    }
}

async fn metadata(State(shared): State<Arc<Shared>>) -> Json<Value> {
    let memory = shared.memory.lock().unwrap();
    let url = &memory.url;
    let mut metadata = json!({
        "issuer": url,
        "authorization_endpoint": format!("{url}/authorize"),
        "token_endpoint": format!("{url}/token"),
        "registration_endpoint": format!("{url}/register"),
        "revocation_endpoint": format!("{url}/revoke"),
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["client_secret_basic", "none"],
        "authorization_response_iss_parameter_supported": true,
    });
    metadata.as_object_mut().unwrap().extend(memory.metadata.as_object().cloned().unwrap_or_default());
    Json(metadata)
}

async fn register(State(shared): State<Arc<Shared>>, Json(client): Json<Value>) -> Response {
    let mut memory = shared.memory.lock().unwrap();
    if client["application_type"] != "native" || client["token_endpoint_auth_method"] != "none" {
        return memory.refuse("a client that is not native and public");
    }
    let id = fresh("client");
    memory.clients.insert(id.clone(), client["redirect_uris"][0].as_str().unwrap().into());
    (StatusCode::CREATED, Json(json!({"client_id": id}))).into_response()
}

async fn authorize(State(shared): State<Arc<Shared>>, Query(request): Query<Form>) -> Response {
    let mut memory = shared.memory.lock().unwrap();
    let client = field(&request, "client_id");
    if client != OWN_CLIENT.0 && memory.clients.get(client) != request.get("redirect_uri") {
        return memory.refuse("an unknown client or redirect address");
    }
    let wanted =
        [("response_type", "code"), ("code_challenge_method", "S256"), ("resource", &memory.resource)];
    if wanted.iter().any(|(name, value)| field(&request, name) != *value) {
        return memory.refuse(&format!("a bad authorization request: {request:?}"));
    }
    let code = fresh("code");
    let iss = memory.iss.as_ref().unwrap_or(&memory.url);
    let answer = [("code", &code), ("state", &request["state"]), ("iss", iss)];
    let back = Url::parse_with_params(&request["redirect_uri"], answer).unwrap();
    memory.asked.push(field(&request, "scope").into());
    memory.codes.insert(code, request);
    Redirect::to(back.as_str()).into_response()
}

async fn token(State(shared): State<Arc<Shared>>, headers: HeaderMap, body: Bytes) -> Response {
    let form = form_urlencoded::parse(&body).into_owned().collect();
    let answer = shared.memory.lock().unwrap().grant(&headers, &form);
    drop(shared.answers.read().await);
    answer
}

async fn revoke(State(shared): State<Arc<Shared>>, headers: HeaderMap, body: Bytes) -> Response {
    let form = form_urlencoded::parse(&body).into_owned().collect();
    let mut memory = shared.memory.lock().unwrap();
    if memory.client(&headers, &form).is_none() {
        return memory.refuse("a revocation by an unknown client");
    }
    memory.refresh_tokens.remove(field(&form, "token"));
    StatusCode::OK.into_response()
}

/// An MCP server that takes the tokens of one authority.
pub struct Guard {
    pub remote: Arc<Remote>,
    /// The scope that a call needs. All else needs `read`.
    pub call_scope: Mutex<&'static str>,
    /// The token of each request, or an empty text.
    pub tokens_seen: Mutex<Vec<String>>,
    authority: Mutex<Arc<Shared>>,
}

impl Guard {
    pub fn start(manner: Manner) -> (Arc<Guard>, Server) {
        let guard = Arc::new(Guard {
            remote: Remote::new(manner),
            call_scope: "read".into(),
            tokens_seen: Mutex::default(),
            authority: Mutex::default(),
        });
        let router = Router::new().route("/mcp", post(guarded)).route("/about", get(about));
        (guard.clone(), Server::start(router.with_state(guard)))
    }

    pub fn trust(&self, authority: &Authority) {
        *self.authority.lock().unwrap() = authority.shared.clone();
    }

    fn refusal(&self, headers: &HeaderMap, request: &Value) -> Option<Response> {
        let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
        let token = header("authorization").trim_start_matches("Bearer ");
        self.tokens_seen.lock().unwrap().push(token.into());
        let needed =
            if request["method"] == "tools/call" { *self.call_scope.lock().unwrap() } else { "read" };
        let granted = self.authority.lock().unwrap().memory.lock().unwrap().access_tokens.get(token).cloned();
        let (status, error, scope) = match granted {
            Some(granted) if granted.split(' ').any(|scope| scope == needed) => return None,
            Some(_) => (StatusCode::FORBIDDEN, "insufficient_scope", needed),
            None => (StatusCode::UNAUTHORIZED, "invalid_token", "read"),
        };
        let host = header("host");
        let challenge =
            format!(r#"Bearer error="{error}", scope="{scope}", resource_metadata="http://{host}/about""#);
        Some((status, [("www-authenticate", challenge)]).into_response())
    }
}

async fn guarded(State(guard): State<Arc<Guard>>, headers: HeaderMap, request: Json<Value>) -> Response {
    match guard.refusal(&headers, &request) {
        Some(refusal) => refusal,
        None => remote::serve(State(guard.remote.clone()), headers, request).await,
    }
}

async fn about(State(guard): State<Arc<Guard>>) -> Json<Value> {
    let authority = guard.authority.lock().unwrap();
    let memory = authority.memory.lock().unwrap();
    Json(json!({"resource": memory.resource, "authorization_servers": [memory.url]}))
}

//! Making sign-in links, and signing a browser in and out.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::SET_COOKIE;
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Answer;
use crate::domain::Time;
use crate::server::Server;
use crate::server::access::{NEW_LINK, Peer, Who};
use crate::server::cookie::Cookie;
use crate::server::extract::JsonBody;
use crate::server::failure::Failure;
use crate::server::openapi::Route;
use crate::server::wire::SignInLink;
use crate::session::sign_in::{self, AskedBy};
use crate::session::tokens;
use crate::store::Token;

/// Anyone can send this body.
const MAX_SIGN_IN_BYTES: usize = 1024;

type WithCookie<T> = Result<([(HeaderName, String); 1], Json<T>), Failure>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SignIn {
    /// What follows `#/sign-in/` in a link.
    code: String,
}

#[derive(Serialize, JsonSchema)]
struct SignedIn {
    /// Send it as `Baton-Key` with each request, beside the cookie that this answer sets.
    key: String,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::post("/v1/sign-in-links", new_link, "Make the code of a sign-in link. Not for a browser")
            .gives::<SignInLink>(),
        Route::post("/v1/sign-in", redeem, "Trade a link's code for a cookie and a key")
            .public()
            .takes::<SignIn>()
            .gives::<SignedIn>(),
        Route::post("/v1/sign-out", sign_out, "End this browser's sign-in").gives::<()>(),
    ]
}

async fn new_link(State(server): State<Arc<Server>>, Extension(who): Extension<Who>) -> Answer<SignInLink> {
    // Otherwise it could outlive its own revocation.
    if who.is_browser() {
        return Err(Failure(StatusCode::FORBIDDEN, format!("A browser cannot sign another in. {NEW_LINK}")));
    }
    server.count_input(&who)?;
    let expires_at = (Time::now() + sign_in::CODE_LASTS).0;
    let code = server
        .store
        .write(move |db| {
            sign_in::new_code(
                db,
                &who.person,
                who.token.as_ref().map_or(AskedBy::ThisMachine, AskedBy::Token),
            )
        })
        .await?;
    Ok(Json(SignInLink { code, expires_at }))
}

async fn redeem(
    State(server): State<Arc<Server>>,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    JsonBody(SignIn { code }): JsonBody<SignIn, MAX_SIGN_IN_BYTES>,
) -> WithCookie<SignedIn> {
    let refusal = || {
        let lasts = sign_in::lifetime();
        let why = format!("That link is used or has expired: each works once, for {lasts}. {NEW_LINK}");
        server.count_wrong("sign-in link", peer.address(), why)
    };
    // Reading first keeps wrong codes away from the write lock.
    let open = server.store.read(|db| db.sign_in_code(&tokens::hash(&code)))?;
    if !open.is_some_and(|open| server.serves(&open.person, open.chat.as_ref())) {
        return Err(refusal());
    }
    let cookie = Cookie::of(&server.store).await?;
    let earlier = cookie.values_in(&headers);
    let browser =
        server.store.write(move |db| sign_in::redeem(db, &code, &earlier)).await?.ok_or_else(refusal)?;
    Ok(([(SET_COOKIE, cookie.set(&browser.cookie, &headers))], Json(SignedIn { key: browser.key })))
}

async fn sign_out(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    headers: HeaderMap,
) -> WithCookie<()> {
    let Some(token) = who.token.filter(Token::is_browser) else {
        return Err(Failure::bad_request(
            "Only a browser signs out. `baton token revoke NAME` on the server ends a token.",
        ));
    };
    let cookie = Cookie::of(&server.store).await?;
    server.store.write(move |db| db.revoke_token(&token.name)).await?;
    Ok(([(SET_COOKIE, cookie.clear(&headers))], Json(())))
}

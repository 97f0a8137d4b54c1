//! The routes of a machine that lends folders: calls go down a stream, and reports come back as requests.

use std::sync::Arc;

use axum::extract::{FromRequest, Path, Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::response::sse::Event;
use axum::{Extension, Json};
use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::events;
use crate::domain::{LenderId, is_lender_name};
use crate::goal;
use crate::server::Server;
use crate::server::access::Who;
use crate::server::extract::JsonBody;
use crate::server::failure::Failure;
use crate::server::openapi::Route;
use crate::server::wire::{Lend, MAX_REPORT_BYTES, SILENCE};
use crate::store::Offer;
use crate::workspace::lending::{Relay, Report};

/// A lender's open connection.
#[derive(Clone)]
pub struct Link {
    pub lender: LenderId,
    /// Cancelled once it is over.
    pub ended: CancellationToken,
    relay: Arc<Relay>,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::post(
            "/v1/lending",
            connect,
            "Lend folders. For Baton alone: its frames change with the protocol",
        )
        .takes::<Lend>()
        .streams::<Value>(),
        Route::post("/v1/lending/{link}", report, "Send a lender's results. For Baton alone")
            .takes::<Value>()
            .gives::<()>(),
    ]
}

async fn connect(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    JsonBody(Lend { lender, link: number, offer }): JsonBody<Lend>,
) -> Result<Response, Failure> {
    check_owner(&who)?;
    check_offer(&offer)?;
    let (lender, machine) = (LenderId(lender), offer.machine.clone());
    let (relay, mut instructions) = Relay::open(server.store.clone(), lender, offer)?;
    let link = Link { lender, ended: CancellationToken::new(), relay: Arc::new(relay) };
    let relay = link.relay.clone();
    server.store.write_lazily(move |db| relay.register(db).and_then(|()| goal::resume_waiting(db))).await?;
    server.links.insert(number, link.clone());
    let ended = link.ended.clone().cancelled_owned();
    tokio::spawn(async move {
        tracing::info!(machine, "a lender has connected");
        tokio::select! {
            () = link.relay.serve(SILENCE) => {}
            () = server.clone().loses_access(who) => {}
        }
        tracing::info!(machine, "a lender has gone");
        server.links.remove(&number);
        link.ended.cancel();
    });
    let instructions = stream::poll_fn(move |context| instructions.poll_recv(context));
    Ok(events::respond(
        instructions.map(|instruction| Event::default().json_data(instruction)).take_until(ended),
    ))
}

async fn report(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    Path(number): Path<u64>,
    request: Request,
) -> Result<Json<()>, Failure> {
    check_owner(&who)?;
    let JsonBody::<Report, MAX_REPORT_BYTES>(report) = JsonBody::from_request(request, &server).await?;
    let relay = server.links.get(&number).map(|link| link.relay.clone());
    let relay = relay
        .ok_or_else(|| Failure(StatusCode::NOT_FOUND, "That connection is over. Connect again.".into()))?;
    Ok(Json(relay.hear(report).await?))
}

fn check_owner(who: &Who) -> Result<(), Failure> {
    if who.is_browser() {
        return Err(Failure(
            StatusCode::FORBIDDEN,
            "A browser cannot lend folders. Run `baton lend`.".into(),
        ));
    }
    match who.person.is_owner() {
        true => Ok(()),
        false => Err(Failure(StatusCode::FORBIDDEN, "Only the owner can lend folders.".into())),
    }
}

fn check_offer(Offer { machine, folders, .. }: &Offer) -> Result<(), Failure> {
    if !is_lender_name(machine) {
        return Err(Failure::bad_request(
            "This machine needs another name. Give it one with `baton connect URL --name laptop`.",
        ));
    }
    if folders.is_empty() || !folders.iter().all(|folder| folder.is_absolute()) {
        return Err(Failure::bad_request("Name the folders by their absolute paths."));
    }
    Ok(())
}

//! The HTTP routes. Every route that [`serve`] is given has the same [`AccessControl`] and the same limits.

mod auth;
mod body;
mod call;
mod callers;
mod guesses;
mod headers;
pub(super) mod join;
mod keep_alive;
mod keyed_limiter;
mod listener;
mod listings;
mod parking;
mod secret;
mod tls;

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use roomcast_wire::limits::MAX_HEALTHY_TICK_GAP;

pub(super) use self::auth::{AccessControl, Caller};
pub(super) use self::body::parse_body;
pub(super) use self::callers::Source;
pub(super) use self::guesses::Guesses;
#[cfg(feature = "store")]
pub(super) use self::keyed_limiter::KeyedLimiter;
pub(super) use self::listener::{ListenError, listen, serve};
pub(super) use self::parking::Parking;
pub(crate) use self::secret::Secret;
pub(crate) use self::tls::{Tls, client_tls};
use super::failure::Failure;
use super::lobby::Lobby;
use super::matchmaking::{self, Matchmaker};
use super::metrics;
use crate::metrics::Metrics;

pub(super) fn routes(lobby: Arc<Lobby>, matchmaker: Arc<Matchmaker>, game_metrics: Metrics) -> Router {
    Router::new()
        .route("/v1/join", post(join::join))
        .route("/v1/listings", get(listings::list))
        .route("/v1/rooms", get(rooms))
        .route("/v1/rooms/{name}/call", post(call::call))
        .route("/healthz", get(health))
        .route("/metrics", get(scrape).layer(Extension(game_metrics)))
        .layer(Extension(matchmaker.clone()))
        .with_state(lobby)
        .merge(matchmaking::routes(matchmaker))
}

/// Returns whether this is a loopback address, which includes an IPv4 one that is mapped to IPv6.
pub(crate) fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

async fn rooms(State(lobby): State<Arc<Lobby>>) -> Result<impl IntoResponse, Failure> {
    let mut rooms = lobby.rooms().await?;
    rooms.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(Json(rooms))
}

async fn health(State(lobby): State<Arc<Lobby>>) -> Result<&'static str, Failure> {
    lobby.check_open()?;
    if lobby.loops.time_since_last_tick() > MAX_HEALTHY_TICK_GAP {
        return Err(Failure::unavailable("stalled", "an event loop has stopped ticking; restart the server"));
    }
    // An overloaded server still answers 200, because restarting it would disconnect all of its players.
    Ok(if lobby.loops.is_overloaded() { "overloaded\n" } else { "ok\n" })
}

async fn scrape(
    State(lobby): State<Arc<Lobby>>,
    Extension(matchmaker): Extension<Arc<Matchmaker>>,
    Extension(game_metrics): Extension<Metrics>,
) -> Result<impl IntoResponse, Failure> {
    let stats = lobby.loops.stats().await?;
    let text =
        metrics::text(&stats, lobby.check_open().is_err(), lobby.directory.as_deref(), matchmaker.stats());
    Ok(([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], game_metrics.text() + &text))
}

async fn not_found() -> Failure {
    let message = "there is no such route; try /v1/join, /v1/rooms, /healthz or /metrics";
    Failure::new(StatusCode::NOT_FOUND, "not_found", message)
}

async fn wrong_method() -> Failure {
    let message = "the route does not take this method; use one from the Allow header";
    Failure::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", message)
}

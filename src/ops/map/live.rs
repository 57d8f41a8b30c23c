//! The map's routes on a running server.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Bytes;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use roomcast_wire::limits::{MAP_FRAME_PERIOD, MAP_STALL_TIMEOUT};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::cache::Cache;
use super::frame::{Frame, Selection, members};
use super::inspector::Inspector;
use super::reply::{JsonText, Reply, new_instance, not_found, outline};
use super::{players, profile};
use crate::host::PoolStats;
use crate::ops::failure::Failure;
use crate::ops::lobby::Lobby;
use crate::ops::stats::TICK_BUCKETS_US;
use crate::{RoomName, Server};

/// The server's statistics are collected once in this many frames.
const FRAMES_PER_OVERVIEW: u32 = 6;

type MaybeQuery<T> = Result<Query<T>, QueryRejection>;

struct LiveMap {
    lobby: Arc<Lobby>,
    inspector: Inspector,
    instance: String,
    /// What the page needs to suggest a command that starts bots.
    swarm: Value,
    started: Instant,
    overviews: Cache<()>,
    profiles: Cache<()>,
    frames: Cache<(RoomName, Selection)>,
    levels: Cache<RoomName>,
    searches: Cache<u64>,
    /// Held while a level is traced, so that tracing takes at most one core from the loops.
    tracer: Mutex<()>,
}

pub(in crate::ops) fn routes(lobby: Arc<Lobby>, has_secret: bool, schema_file: Option<&Path>) -> Router {
    let live = LiveMap {
        inspector: Inspector::new(&lobby.schema),
        lobby,
        instance: new_instance(),
        swarm: json!({ "program": program(), "has_secret": has_secret, "schema_file": schema_file.map(Path::to_string_lossy) }),
        started: Instant::now(),
        overviews: Cache::new(MAP_FRAME_PERIOD * FRAMES_PER_OVERVIEW),
        profiles: Cache::new(MAP_FRAME_PERIOD * FRAMES_PER_OVERVIEW),
        frames: Cache::new(MAP_FRAME_PERIOD),
        levels: Cache::new(MAP_FRAME_PERIOD),
        searches: Cache::new(MAP_FRAME_PERIOD),
        tracer: Mutex::default(),
    };
    Router::new()
        .route("/v1/map/server", get(overview))
        .route("/v1/map/room", get(frame))
        .route("/v1/map/level", get(level))
        .route("/v1/map/find", get(find))
        .route("/v1/map/profile", get(profile))
        .route("/v1/kick", post(kick))
        .with_state(Arc::new(live))
        .merge(super::files())
}

/// Returns the command that runs this program, without its folder.
fn program() -> String {
    let mut names =
        std::env::args_os().map_while(|path| Some(Path::new(&path).file_name()?.display().to_string()));
    match names.next() {
        Some(host) if host.trim_end_matches(".exe") == "dotnet" => {
            format!("dotnet {}", names.next().unwrap_or_default())
        }
        name => name.unwrap_or_else(|| "roomcast".into()),
    }
}

/// Fails if a loop that `asking` waits for is stalled.
async fn promptly<T>(asking: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let stalled = |_| Failure::unavailable("stalled", "an event loop does not answer; try again");
    tokio::time::timeout(MAP_STALL_TIMEOUT, asking).await.map_err(stalled)?
}

impl LiveMap {
    async fn rooms_and_figures(&self) -> Result<Value, Failure> {
        let mut rooms = self.lobby.rooms().await?;
        rooms.sort_by(|a, b| a.name.cmp(&b.name));
        let stats = self.lobby.loops.stats().await?;
        let pool = |pool: PoolStats| [pool.active, pool.capacity];
        Ok(json!({
            "rooms": rooms,
            "figures": {
                "seconds": self.started.elapsed().as_secs_f64(),
                "tick_seconds": stats.tick_time.as_secs_f64(),
                "tick_buckets": stats.tick_buckets,
                "tick_bounds_us": TICK_BUCKETS_US,
                "bytes_down": stats.core.counters.bytes_sent,
                "bytes_up": stats.core.counters.bytes_received,
                "sessions": pool(stats.sessions),
                "effects": pool(stats.core.effects),
                "monsters": pool(stats.core.monsters),
            },
        }))
    }
}

async fn overview(State(live): State<Arc<LiveMap>>) -> Reply {
    let gather = async {
        let (state, mut body) = match promptly(live.rooms_and_figures()).await {
            Ok(body) if live.lobby.check_open().is_ok() => ("running", body),
            Ok(body) => ("draining", body),
            Err(_) => ("stalled", json!({})),
        };
        body["game"] = live.lobby.schema.name().into();
        body["instance"] = live.instance.as_str().into();
        body["swarm"] = live.swarm.clone();
        body["state"] = state.into();
        Ok(JsonText::of(&body))
    };
    live.overviews.get((), gather).await
}

async fn profile(State(live): State<Arc<LiveMap>>) -> Reply {
    let gather = async {
        let stats = promptly(live.lobby.loops.stats()).await?;
        Ok(JsonText::of(&profile::to_json(&stats.profile, live.started.elapsed())))
    };
    live.profiles.get((), gather).await
}

#[derive(Deserialize)]
struct RoomQuery {
    name: String,
}

fn room_name(query: MaybeQuery<RoomQuery>) -> Result<RoomName, Failure> {
    query.map_err(Failure::bad_request)?.name.parse().map_err(Failure::bad_request)
}

async fn frame(
    State(live): State<Arc<LiveMap>>,
    room: MaybeQuery<RoomQuery>,
    selection: MaybeQuery<Selection>,
) -> Reply {
    let name = room_name(room)?;
    let Query(selection) = selection.map_err(Failure::bad_request)?;
    let inspector = live.inspector.clone();
    let gather = async {
        let capture = move |server: &mut Server| capture_frame(server, name, selection, &inspector);
        Ok(JsonText::of(&promptly(live.lobby.loops.ask_any(capture)).await?.ok_or_else(not_found)?))
    };
    live.frames.get((name, selection), gather).await
}

fn capture_frame(
    server: &Server,
    name: RoomName,
    selection: Selection,
    inspector: &Inspector,
) -> Option<Frame> {
    let room = server.core().room(name)?;
    let now = server.elapsed();
    let mut frame = Frame::of(room, selection, inspector);
    for (shown, player) in frame.players.iter_mut().zip(members(room)) {
        shown.link = server.core().link_stats(name, player, now).map(Into::into);
    }
    Some(frame)
}

async fn level(State(live): State<Arc<LiveMap>>, room: MaybeQuery<RoomQuery>) -> Reply {
    let name = room_name(room)?;
    let gather = async {
        let walls = live.lobby.loops.ask_any(move |server| Some(server.core().room(name)?.walls().cloned()));
        let walls = promptly(walls).await?.ok_or_else(not_found)?;
        let _tracing = live.tracer.lock().await;
        outline(walls).await
    };
    live.levels.get(name, gather).await
}

#[derive(Deserialize)]
struct Search {
    id: u64,
}

async fn find(State(live): State<Arc<LiveMap>>, search: MaybeQuery<Search>) -> Reply {
    let id = search.map_err(Failure::bad_request)?.id;
    live.searches.get(id, promptly(players::find(&live.lobby.loops, id))).await
}

async fn kick(State(live): State<Arc<LiveMap>>, body: Bytes) -> Result<StatusCode, Failure> {
    players::kick(&live.lobby.loops, body).await
}

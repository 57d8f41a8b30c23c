//! Serves the map for a recording. The page controls the clock, and requests the tick that it wants to show.
//!
//! HTTP has a thread of its own, so that it answers during a long seek.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::routing::get;
use roomcast_wire::Walls;
use serde::Deserialize;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::{Notify, mpsc, oneshot, watch};

use super::frame::Selection;
use super::reply::{JsonText, Reply, new_instance, outline};
use super::seeker::{Seek, Seeker};
use crate::ops::error::ServiceError;
use crate::ops::failure::Failure;
use crate::ops::http::AccessControl;
use crate::ops::record::{Ending, ReadError, Replay, ReplayReport};
use crate::ops::{Secret, http, signals};

pub(crate) struct PlaybackServer {
    pub(crate) address: SocketAddr,
    listener: TcpListener,
    access_control: AccessControl,
    runtime: Runtime,
    interrupted: Arc<Notify>,
}

impl PlaybackServer {
    pub(crate) fn bind(address: SocketAddr, secret: Option<Secret>) -> Result<Self, ServiceError> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(async { http::listen(address) })?;
        let address = listener.local_addr()?;
        let interrupted = Arc::new(Notify::new());
        let notified = interrupted.clone();
        signals::on_first(move || notified.notify_one());
        Ok(Self {
            address,
            listener,
            access_control: AccessControl::new(address, secret, false, super::is_file),
            runtime,
            interrupted,
        })
    }

    /// Serves a recording that has this many ticks, and this ending. `rewind` opens it at its start. Returns on a signal,
    /// or if `rewind` fails.
    pub(crate) fn serve(
        self,
        (ticks, ending): (u64, Ending),
        rewind: impl Fn() -> Result<Replay, ReadError>,
    ) -> Result<(), ReadError> {
        let replay = rewind()?;
        let report = replay.report().clone();
        let seeker = Seeker::new(replay);
        let (seeks, incoming) = mpsc::channel(1);
        let overview = overview(&report, ticks, ending);
        let routes = super::files().route("/v1/map/server", get(async move || overview)).merge(
            Router::new().route("/v1/map/room", get(frame)).route("/v1/map/level", get(level)).with_state(
                Arc::new(Playback { room: report.room, ticks, seeks, walls: seeker.walls.subscribe() }),
            ),
        );
        let Self { listener, access_control, runtime, interrupted, .. } = self;
        let stop = interrupted.clone();
        // When this thread ends, it drops the routes. That ends the seeker, even during a seek.
        let http_thread = std::thread::Builder::new().name("http".into()).spawn(move || {
            runtime.spawn(http::serve(listener, routes, access_control, None));
            runtime.block_on(interrupted.notified());
            runtime.shutdown_background();
        })?;
        let outcome = seeker.run(incoming, rewind);
        stop.notify_one();
        drop(http_thread.join());
        outcome
    }
}

fn overview(report: &ReplayReport, ticks: u64, ending: Ending) -> JsonText {
    let seconds = ticks / u64::from(report.ticks_per_second);
    let end = format!("It plays up to tick {ticks} ({}:{:02}).", seconds / 60, seconds % 60);
    let damage = match ending {
        Ending::Whole => None,
        Ending::Cut => Some(format!("The file is cut short: it stops before the room closed. {end}")),
        Ending::Damaged => Some(format!("The file is damaged: one of its blocks cannot be read. {end}")),
    };
    JsonText::of(&json!({
        "game": report.game,
        "instance": new_instance(),
        "state": "running",
        "rooms": [{ "name": report.room }],
        "replay": { "ticks": ticks, "ticks_per_second": report.ticks_per_second, "damage": damage },
    }))
}

struct Playback {
    room: String,
    ticks: u64,
    seeks: mpsc::Sender<Seek>,
    walls: watch::Receiver<Option<Walls>>,
}

#[derive(Deserialize)]
struct SeekQuery {
    tick: u64,
    name: Option<String>,
    /// Any text that tells one open page from the others.
    #[serde(default)]
    page: String,
}

async fn frame(
    State(playback): State<Arc<Playback>>,
    query: Result<Query<SeekQuery>, QueryRejection>,
    selection: Result<Query<Selection>, QueryRejection>,
) -> Reply {
    let Query(SeekQuery { tick, name, page }) = query.map_err(Failure::bad_request)?;
    let Query(selection) = selection.map_err(Failure::bad_request)?;
    if name.is_some_and(|name| name != playback.room) {
        let message = format!("the recording is of another room; ask for {:?}", playback.room);
        return Err(Failure::new(StatusCode::NOT_FOUND, "not_found", message));
    }
    let (answer, answered) = oneshot::channel();
    drop(playback.seeks.send(Seek { tick: tick.min(playback.ticks), selection, page, answer }).await);
    match answered.await {
        Ok(Some(frame)) => Ok(JsonText::of(&*frame)),
        Ok(None) => {
            Err(Failure::unavailable("no_room", "the game failed as it opened; run `replay` to see why"))
        }
        Err(_) => Err(Failure::new(
            StatusCode::CONFLICT,
            "outdated",
            "the page has asked for another tick; use that answer",
        )),
    }
}

async fn level(State(playback): State<Arc<Playback>>) -> Reply {
    let walls = playback.walls.borrow().clone();
    outline(walls).await
}

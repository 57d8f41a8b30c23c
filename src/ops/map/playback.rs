//! Serves the map for a recording. The page controls the clock, and requests the tick that it wants to show.
//!
//! A game's own state cannot be copied, so seeking backwards replays the recording from the start.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::{Notify, mpsc, oneshot};

use super::frame::Frame;
use crate::ops::error::ServiceError;
use crate::ops::failure::Failure;
use crate::ops::http::AccessControl;
use crate::ops::record::{ReadError, Replay};
use crate::ops::{Secret, http, signals};

#[derive(Deserialize)]
struct Seek {
    tick: u64,
}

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

    /// Serves a recording that is `ticks` long. `rewind` opens it at its start. Returns on a signal, or if `rewind`
    /// fails.
    pub(crate) fn serve(
        self,
        ticks: u64,
        rewind: impl Fn() -> Result<Replay, ReadError>,
    ) -> Result<(), ReadError> {
        let (seek, mut seeks) = mpsc::channel::<(u64, oneshot::Sender<Option<Value>>)>(1);
        let handle_seeks = async {
            let mut replay = rewind()?;
            let report = replay.report();
            let overview = json!({
                "game": report.game,
                "rooms": [{ "name": report.room }],
                "replay": { "ticks": ticks, "ticks_per_second": report.ticks_per_second },
            });
            self.runtime.spawn(http::serve(self.listener, routes(overview, seek), self.access_control, None));
            loop {
                let Some((tick, answer)) = seeks.recv().await else { return std::future::pending().await };
                if tick < replay.report().ticks {
                    replay = rewind()?;
                }
                let differs_at = replay.run_to(tick.min(ticks)).first_differing_tick;
                let mut frame = replay.room().map(|room| json!(Frame::of(room)));
                if let Some(frame) = &mut frame {
                    frame["first_differing_tick"] = differs_at.into();
                }
                drop(answer.send(frame));
            }
        };
        self.runtime.block_on(async {
            tokio::select! {
                failed = handle_seeks => failed,
                () = self.interrupted.notified() => Ok(()),
            }
        })
    }
}

fn routes(overview: Value, seek: mpsc::Sender<(u64, oneshot::Sender<Option<Value>>)>) -> Router {
    let frame = async move |query: Result<Query<Seek>, QueryRejection>| {
        let (answer, answered) = oneshot::channel();
        drop(seek.send((query.map_err(Failure::bad_request)?.tick, answer)).await);
        let no_room =
            || Failure::unavailable("no_room", "the game failed as it opened; run `replay` to see why");
        answered.await.ok().flatten().map(Json).ok_or_else(no_room)
    };
    super::files().route("/v1/map/server", get(Json(overview))).route("/v1/map/room", get(frame))
}

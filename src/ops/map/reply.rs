//! The replies that a running server and a replay have in common.

use axum::body::Bytes;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use roomcast_wire::Walls;
use serde::Serialize;

use crate::ops::failure::Failure;

pub(super) type Reply = Result<JsonText, Failure>;

/// Serialised JSON, which is cheap to clone.
#[derive(Debug, Clone)]
pub(super) struct JsonText(Bytes);

impl JsonText {
    pub(super) fn of(value: &impl Serialize) -> Self {
        Self(serde_json::to_vec(value).unwrap_or_default().into())
    }
}

impl IntoResponse for JsonText {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, "application/json")], self.0).into_response()
    }
}

pub(super) fn not_found() -> Failure {
    let message = "this server has no such room or player; /v1/rooms lists those that are open";
    Failure::new(StatusCode::NOT_FOUND, "not_found", message)
}

/// Returns a name for this run of the server. When it changes, a page forgets what it has shown.
pub(super) fn new_instance() -> String {
    format!("{:016x}", crate::ops::random_id())
}

/// Traces the walls on a thread of their own, because a large level takes seconds.
pub(super) async fn outline(walls: Option<Walls>) -> Reply {
    #[derive(Default, Serialize)]
    struct Body<'a> {
        walls: &'a [[f32; 4]],
        left_out: usize,
    }
    let traced = tokio::task::spawn_blocking(move || {
        let outline = walls.as_ref().map(Walls::outline);
        JsonText::of(
            &outline.map_or_else(Body::default, |it| Body { walls: &it.segments, left_out: it.left_out }),
        )
    });
    traced.await.map_err(|_| Failure::unavailable("no_walls", "the level could not be traced; see the log"))
}

//! The error of a request: an HTTP status, a code for programs and a message for people.

use std::borrow::Cow;
use std::fmt::Display;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};

use crate::Reason;
use crate::host::JoinError;

#[derive(Debug, Clone, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Failure {
    status: u16,
    pub(super) code: Cow<'static, str>,
    message: String,
    /// The name or the number of the [`Refusal`](crate::Refusal) with which a room has answered a call.
    refusal: Option<Box<serde_json::Value>>,
}

impl Failure {
    pub(super) const ROOM_FULL: &str = "room_full";
    pub(super) const SERVER_FULL: &str = "server_full";
    pub(super) const NOT_PUBLIC: &str = "not_public";
    pub(super) const OVERLOADED: &str = "overloaded";
    pub(super) const WRONG_SCHEMA: &str = "wrong_schema";
    pub(super) const DIRECTORY_UNAVAILABLE: &str = "directory_unavailable";
    pub(super) const OWNER_UNREACHABLE: &str = "owner_unreachable";

    pub(super) fn new(status: StatusCode, code: &'static str, message: impl Display) -> Self {
        Self { status: status.as_u16(), code: code.into(), message: message.to_string(), refusal: None }
    }

    pub(super) fn with_refusal(self, refusal: serde_json::Value) -> Self {
        Self { refusal: Some(refusal.into()), ..self }
    }

    /// Returns the disconnect reason for a client that is already connected.
    pub(super) fn reason(&self) -> Reason {
        match &*self.code {
            Self::ROOM_FULL | Self::SERVER_FULL | "too_many_rooms" => Reason::Full,
            "locked" => Reason::Locked,
            "draining" => Reason::Draining,
            "room_failed" => Reason::RoomFailed,
            "store_unavailable" => Reason::StoreUnavailable,
            "save_unreadable" => Reason::SaveUnreadable,
            Self::OVERLOADED => Reason::Overloaded,
            Self::WRONG_SCHEMA => Reason::WrongSchema,
            _ => Reason::Unavailable,
        }
    }

    /// Returns whether the same request is likely to succeed within a few seconds.
    pub(super) fn is_transient(&self) -> bool {
        [Self::DIRECTORY_UNAVAILABLE, Self::OWNER_UNREACHABLE, "busy"].contains(&&*self.code)
    }

    pub(super) fn body(&self) -> serde_json::Value {
        let mut body = serde_json::json!({ "error": self.code, "message": self.message });
        if let Some(refusal) = &self.refusal {
            body["refusal"] = (**refusal).clone();
        }
        body
    }

    pub(super) fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", message)
    }

    pub(super) fn unavailable(code: &'static str, message: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, code, message)
    }
}

impl From<JoinError> for Failure {
    fn from(error: JoinError) -> Self {
        match error {
            JoinError::RoomFull(_) => Self::new(StatusCode::CONFLICT, Self::ROOM_FULL, error),
            JoinError::TooManyRooms(_) => Self::unavailable("too_many_rooms", error),
            JoinError::ServerFull(_) | JoinError::OutOfBuffers => Self::unavailable(Self::SERVER_FULL, error),
            JoinError::Overloaded => Self::unavailable(Self::OVERLOADED, error),
            JoinError::TooManyReservations | JoinError::TooManyNewRooms => {
                Self::new(StatusCode::TOO_MANY_REQUESTS, "too_many_requests", error)
            }
            JoinError::Locked => Self::new(StatusCode::CONFLICT, "locked", error),
            JoinError::RoomExists => Self::new(StatusCode::CONFLICT, "room_exists", error),
            JoinError::NoSuchRoom => Self::new(StatusCode::NOT_FOUND, "no_such_room", error),
            JoinError::Loading => Self::unavailable("busy", error),
            JoinError::StoreUnavailable => Self::unavailable("store_unavailable", error),
            JoinError::SaveUnreadable => {
                Self::new(StatusCode::INTERNAL_SERVER_ERROR, "save_unreadable", error)
            }
            JoinError::NotPublic => Self::unavailable(Self::NOT_PUBLIC, error),
            JoinError::Draining => Self::unavailable("draining", error),
            JoinError::RoomFailed => Self::new(StatusCode::INTERNAL_SERVER_ERROR, "room_failed", error),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::BAD_GATEWAY);
        let mut response = (status, Json(self.body())).into_response();
        let (name, value) = match status {
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => (header::RETRY_AFTER, "1"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}

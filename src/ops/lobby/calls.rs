//! Takes a backend's call to its room, on whichever loop or server has it. A call never opens a room, and is never retried.

use std::fmt::Display;

use axum::http::StatusCode;
use roomcast_json::{CallRecord, Object};
use roomcast_wire::limits::{DEFAULT_CALL_TIMEOUT, MAX_BACKEND_CALL_TIMEOUT, MAX_BACKEND_CALLS};
use serde_json::Value;
use tokio::sync::SemaphorePermit;
use tokio::time::timeout;

use super::Lobby;
use crate::ops::failure::Failure;
use crate::ops::room_request::{BackendCall, RoomRequest};
use crate::{Refusal, RoomName};

impl Lobby {
    /// Gives a call its timeout. Only the room's owner checks the rest, because its schema may be newer.
    pub(in crate::ops) fn new_call(&self, name: String, arguments: Object) -> BackendCall {
        let timeout =
            self.find_call(&name).map_or(DEFAULT_CALL_TIMEOUT, |call| self.schema.call_timeout(call.id));
        BackendCall { name, arguments, timeout: timeout.min(MAX_BACKEND_CALL_TIMEOUT) }
    }

    /// Returns the call's result.
    pub(in crate::ops) async fn call_room(
        &self,
        room: RoomName,
        call: BackendCall,
    ) -> Result<Value, Failure> {
        let _permit = self.call_permit()?;
        if let Some(index) = self.loop_of(room).await? {
            return self.call_on_loop(index, room, &call).await;
        }
        let Some(directory) = &self.directory else { return Err(not_open()) };
        let owner = directory.other_owner(room).await?.ok_or_else(not_open)?;
        let patience = call.timeout;
        directory.forward(owner, room, RoomRequest::Call(call), patience).await
    }

    pub(super) async fn answer_forwarded_call(
        &self,
        room: RoomName,
        call: &BackendCall,
    ) -> Result<Value, Failure> {
        let _permit = self.call_permit()?;
        self.call_on_loop(self.loop_of(room).await?.ok_or_else(not_open)?, room, call).await
    }

    async fn call_on_loop(&self, index: usize, room: RoomName, call: &BackendCall) -> Result<Value, Failure> {
        let record = self.find_call(&call.name)?;
        let arguments = record.arguments.encode(&call.arguments).map_err(|misfit| {
            let message = format!("the argument {misfit}; see the schema's <call>");
            Failure::new(StatusCode::BAD_REQUEST, "bad_arguments", message)
        })?;
        let answer = timeout(call.timeout, self.loops[index].call_room(room, record.id, arguments)).await;
        let answer = answer.map_err(|_| {
            let message = format!(
                "the room has not answered within {:?}; it may still have acted on the call",
                call.timeout
            );
            Failure::new(StatusCode::GATEWAY_TIMEOUT, "timed_out", message)
        })?;
        let result = answer?.ok_or_else(not_open)?.map_err(refused)?;
        Ok(record.result.decode(&result).map_err(|_| failed("its answer is not this call's result"))?.into())
    }

    fn find_call(&self, name: &str) -> Result<&CallRecord, Failure> {
        self.records.calls.iter().find(|call| call.name == name).ok_or_else(|| {
            let known = Vec::from_iter(self.records.calls.iter().map(|call| &call.name));
            let message =
                format!("the schema has no <call> to the server named {name:?}; use one of {known:?}");
            Failure::new(StatusCode::BAD_REQUEST, "no_such_call", message)
        })
    }

    async fn loop_of(&self, room: RoomName) -> Result<Option<usize>, Failure> {
        let is_open = self.loops.ask_all(move |server| server.core().room(room).is_some()).await?;
        Ok(is_open.iter().position(|&is_open| is_open))
    }

    fn call_permit(&self) -> Result<SemaphorePermit<'_>, Failure> {
        self.calls.try_acquire().map_err(|_| {
            Failure::unavailable("busy", format_args!("{MAX_BACKEND_CALLS} calls are in progress; try again"))
        })
    }
}

fn not_open() -> Failure {
    Failure::new(
        StatusCode::NOT_FOUND,
        "no_such_room",
        "no room of this name is open; a call does not open one",
    )
}

fn refused(refusal: Refusal) -> Failure {
    let name = match refusal {
        Refusal::Internal => return failed("its hook has failed"),
        Refusal::Game(code) => code.into(),
        _ => format!("{refusal:?}").into(),
    };
    let message = format!("the room has refused the call: {refusal}; see its game's `backend_call`");
    Failure::new(StatusCode::CONFLICT, "refused", message).with_refusal(name)
}

fn failed(cause: impl Display) -> Failure {
    let message = format!("the room cannot answer the call, because {cause}; see the server's log");
    Failure::new(StatusCode::INTERNAL_SERVER_ERROR, "call_failed", message)
}

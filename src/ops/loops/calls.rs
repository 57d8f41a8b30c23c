//! Carries a backend's calls into a loop, and the rooms' answers back.

use std::sync::mpsc;

use tokio::sync::oneshot;

use super::Loop;
use crate::host::ServerCore;
use crate::ops::failure::Failure;
use crate::{Refusal, RoomName};

type Answer = Result<Vec<u8>, Refusal>;

/// A call's number, and where its answer goes.
type OpenCall = (u32, oneshot::Sender<Answer>);

/// Adds a call to the [`OpenCalls`]. Only commands on the loop's thread send to it.
pub(super) type CallStarter = mpsc::Sender<OpenCall>;

/// The calls that wait for their answers. It belongs to the loop's thread.
pub(super) struct OpenCalls {
    started: mpsc::Receiver<OpenCall>,
    waiting: Vec<OpenCall>,
}

impl OpenCalls {
    pub(super) fn new() -> (CallStarter, Self) {
        let (starter, started) = mpsc::channel();
        (starter, Self { started, waiting: Vec::new() })
    }

    /// Gives each caller the first answer to its call.
    pub(super) fn poll(&mut self, core: &mut ServerCore) {
        if let Ok(call) = self.started.try_recv() {
            self.waiting.retain(|(_, caller)| !caller.is_closed());
            self.waiting.push(call);
            self.waiting.extend(self.started.try_iter());
        }
        for answer in core.take_backend_answers() {
            if let Some(index) = self.waiting.iter().position(|&(number, _)| number == answer.number) {
                // The caller may have timed out.
                let _ = self.waiting.swap_remove(index).1.send(answer.result);
            }
        }
    }
}

impl Loop {
    /// Calls a room, and waits for its answer without a time limit. Returns `None` if the room is not open on this loop, or
    /// the loop ends.
    pub(in crate::ops) async fn call_room(
        &self,
        room: RoomName,
        id: u16,
        arguments: Vec<u8>,
    ) -> Result<Option<Answer>, Failure> {
        let (caller, answer) = oneshot::channel();
        let starter = self.calls.clone();
        let started = self.ask(move |server| {
            if let Some(number) = server.core_mut().call_room(room, id, &arguments) {
                let _ = starter.send((number, caller));
            }
        });
        started.await?;
        Ok(answer.await.ok())
    }
}

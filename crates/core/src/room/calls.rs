//! The room's side of calls (RPCs): calling a client, and answering a client's call.

use roomcast_wire::table::CallType;
use roomcast_wire::{Channel, Encode, PlayerId, encode};

use super::{Output, Room};
use crate::protocol::{Call, CallError, MessageError, Peer, Pending, Refusal, Responder, Rest, ToClient};

impl Room {
    /// Starts a call (RPC) to a player's client. Keep the returned [`Pending`], and check it for the result in a
    /// later [tick](super::Game::tick).
    pub fn call<C: Call>(&mut self, player: PlayerId, call: &C) -> Pending<C::Output> {
        self.call_by_id(player, CallType { id: C::ID, timeout: C::TIMEOUT }, call)
    }

    /// Like [`call`](Self::call), for a type that is known only at run time. The arguments and the result `T` must
    /// encode as that type's do. Both may be [`Encoded`](crate::codec::Encoded) bytes.
    pub fn call_by_id<T>(&mut self, player: PlayerId, ty: CallType, call: &impl Encode) -> Pending<T> {
        let deadline = self.time().saturating_add(ty.timeout);
        self.calls.start(ty.id, deadline, |number| {
            let peer =
                self.players.get(player).and_then(|player| player.peer()).ok_or(CallError::Disconnected)?;
            let head = ToClient::Call { number, id: ty.id, body: Rest::default() };
            let message = self.outputs.store_value(Channel::Ordered, head, call)?;
            self.outputs.send_ordered(Some(player), message);
            Ok(peer)
        })
    }

    /// Answers a player's or a backend's call (RPC) with a result. It does nothing if the connection that made the call has ended.
    ///
    /// # Errors
    /// If the result cannot be sent. The caller then receives a refusal.
    pub fn answer<T: Encode>(&mut self, responder: Responder<T>, output: &T) -> Result<(), MessageError> {
        let Responder { peer, number, .. } = responder;
        if peer != Peer::BACKEND && !self.is_connected(peer) {
            return Ok(());
        }
        let head = ToClient::Answer { number, refusal: None, body: Rest::default() };
        let message = match self.outputs.store_value(Channel::Ordered, head, output) {
            Ok(message) => message,
            Err(error) => {
                let error = self.fault("answer", std::any::type_name::<T>(), error);
                self.refuse_call(peer, number, error.into());
                return Err(error);
            }
        };
        if peer == Peer::BACKEND {
            // The result is what follows the head, which only a client needs.
            let Ok(Some(ToClient::Answer { body, .. })) =
                ToClient::read(&self.outputs.bytes[message.clone()])
            else {
                unreachable!("it was written above")
            };
            let result = Ok(message.end - body.0.len()..message.end);
            self.outputs.list.push(Output::AnswerBackend { number, result });
        } else {
            self.outputs.send_ordered(peer.player, message);
        }
        Ok(())
    }

    /// Answers one of the library's built-in calls, after its work is done. Like a refusal, the answer is small, so
    /// it is sent even when the room's output is over its limit.
    pub(super) fn answer_built_in_call<T: Encode>(&mut self, responder: Responder<T>, output: &T) {
        let head = ToClient::Answer { number: responder.number, refusal: None, body: Rest::default() };
        let message = self.outputs.store_with(|out| {
            head.write(out);
            encode(output, out).expect("the library's results have no range to miss");
        });
        self.outputs.send_ordered(responder.peer.player, message);
    }

    /// Answers a player's call (RPC) with an error.
    pub fn refuse<T>(&mut self, responder: Responder<T>, refusal: Refusal) {
        self.refuse_call(responder.peer, responder.number, refusal);
    }

    pub(super) fn refuse_call(&mut self, peer: Peer, number: u32, refusal: Refusal) {
        if peer == Peer::BACKEND {
            self.outputs.list.push(Output::AnswerBackend { number, result: Err(refusal) });
        } else if self.is_connected(peer) {
            self.outputs.send_control(
                peer.player,
                ToClient::Answer { number, refusal: Some(refusal), body: Rest::default() },
            );
        }
    }

    fn is_connected(&self, peer: Peer) -> bool {
        peer.player.and_then(|player| self.players.get(player)?.peer()) == Some(peer)
    }
}

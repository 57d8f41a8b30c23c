//! Decodes a player's message, and passes it to the room's handler or the game's hook.

use roomcast_wire::limits::{CALL_RATE, FIRST_RESERVED_ID};
use roomcast_wire::{Channel, PlayerId};

use super::{Game, Output, Room};
use crate::protocol::{
    Call, CompleteEffect, Incoming, MOVE_KEY, PlayEffect, Reason, Refusal, Request, ToClient, ToServer,
};
use crate::stopwatch::Hook;

impl Room {
    #[inline]
    pub(super) fn receive(&mut self, game: &mut dyn Game, from: PlayerId, bytes: &[u8]) {
        let mut message = ToServer::read(bytes);
        if let Ok(Some(ToServer::Seen { stamp, message: inner })) = message {
            self.set_render_time(from, stamp);
            message = ToServer::read(inner.0);
        }
        let now = self.time();
        let Some(player) = self.players.get_mut(from) else { return };
        let Some(peer) = player.peer() else { return };
        match message {
            Ok(Some(ToServer::Move { to, teleport })) => {
                if let Err(refusal) = self.move_player(game, from, to, teleport.0) {
                    self.refuse_move(from, refusal);
                }
            }
            Ok(Some(ToServer::MoveOnParent { to, teleport, parent, offset })) => {
                let avatar = player.avatar;
                let to = self.position_on(parent, avatar, offset).unwrap_or(to);
                if let Err(refusal) = self.move_player(game, from, to, Some(teleport)) {
                    self.refuse_move(from, refusal);
                }
            }
            Ok(Some(ToServer::Inputs { id, first, entries })) => {
                if let Err(refusal) = self.buffer_inputs(from, id, first, entries.0) {
                    self.refuse_move(from, refusal);
                }
            }
            Ok(Some(ToServer::Message { id, body })) => {
                let message = Incoming { id, body: body.0 };
                let handled = match self.schema.relay(id) {
                    Some(relay) => self.relay(game, from, relay, message),
                    None => self.run_hook(Hook::Message, |room| game.message(room, from, message)),
                };
                if let Err(refusal) = handled {
                    self.outputs
                        .send_control(Some(from), ToClient::MessageRefused { id, refusal: Some(refusal) });
                }
            }
            Ok(Some(ToServer::Call { number, id, body })) => {
                let request = Request { peer, number, id, body: body.0 };
                let handled = match id {
                    _ if !player.calls.allows(now, CALL_RATE, 1) => Err(Refusal::TooFrequent),
                    PlayEffect::ID | CompleteEffect::ID => self.effect_call(game, from, request),
                    id if id >= FIRST_RESERVED_ID => self.entity_call(game, from, request),
                    _ => self.run_hook(Hook::Call, |room| game.call(room, from, request)),
                };
                if let Err(refusal) = handled {
                    self.refuse_call(peer, number, refusal);
                }
            }
            Ok(Some(ToServer::Answer { number, refusal, body })) => {
                self.calls.answer(peer, number, refusal, body.0)
            }
            Ok(Some(ToServer::Set { entity, update })) => self.receive_set(game, from, entity, update.0),
            Ok(Some(ToServer::Leave {})) => self.disconnect(from, Reason::Left, ""),
            Ok(Some(ToServer::Hello { .. } | ToServer::Verdict { .. } | ToServer::Seen { .. }) | None) => {}
            Err(_) => self.disconnect(from, Reason::ProtocolError, "a message was cut short"),
        }
    }

    /// Reports a refused move. It uses the newest-only channel, so that a stream of invalid moves cannot fill a
    /// queue.
    pub(super) fn refuse_move(&mut self, player: PlayerId, refusal: Refusal) {
        let message =
            self.outputs.store_with(|out| ToClient::MoveRefused { refusal: Some(refusal) }.write(out));
        self.outputs.list.push(Output::Send {
            to: Some(player),
            channel: Channel::Newest,
            key: MOVE_KEY,
            message,
        });
    }
}

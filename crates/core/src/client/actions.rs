//! The methods with which a game sends to its room. Each queues a message, which the next `poll_transmit`
//! sends.

use std::time::Duration;

use glam::Vec3;
use roomcast_wire::table::{Field, FieldUpdate, Kind};
use roomcast_wire::{Channel, Encode, EntityId, FieldValue, InvalidValue, PlayerId, encode};

use super::{Client, Phase};
use crate::protocol::{
    Call, CompleteEffect, DespawnEntity, EffectId, INPUT_KEY, InputEntry, Item, MOVE_KEY, Message,
    MessageError, Peer, Pending, PlayEffect, Refusal, RenderTime, Responder, Rest, SetOwner, SpawnEntity,
    ToServer, Trailing, message_key,
};

impl Client {
    /// Returns `true` once in each tick period, at the *send time*: the moment from which a packet reaches the server
    /// just ahead of its next tick. Call it in every frame.
    ///
    /// A game that sends one move per tick should send it when this returns `true`. Every tick then gets exactly one
    /// move, which is as new as possible. Nothing is ever held back for a send time, except the client's acks.
    #[inline]
    pub fn should_send(&mut self, now: Duration) -> bool {
        let Some(period) = self.tick_period() else { return false };
        let Phase::Connected(transport) = &mut self.phase else { return false };
        let is_due = transport.send_clock.poll(now, period);
        transport.acks_immediately |= is_due;
        is_due
    }

    /// Returns when [`should_send`](Self::should_send) next returns `true`, for a program that sleeps between its
    /// actions. Returns `None` if that method has not been called on this connection.
    #[inline]
    pub fn next_send_time(&self) -> Option<Duration> {
        let Phase::Connected(transport) = &self.phase else { return None };
        transport.send_clock.next()
    }

    /// Asks the server to move this client's player to `position`.
    ///
    /// The server is authoritative. It sends the resulting position to every client that can see the player,
    /// including this client. If you make several moves in quick succession, only the last is guaranteed to
    /// arrive. The room discards a move that you make before you have received the latest
    /// [`Teleported`](super::Event::Teleported) event.
    ///
    /// If the player has a parent, give a position on the parent as it is drawn in this frame. The room puts the player
    /// at the same place on the parent, wherever the parent is by then.
    #[inline]
    pub fn move_to(&mut self, position: Vec3) -> Result<(), MessageError> {
        let teleport = self.room_view.last_teleport;
        let head = match self.offset_on_own_parent(position) {
            Some((parent, offset)) => ToServer::MoveOnParent { to: position, teleport, parent, offset },
            None => ToServer::Move { to: position, teleport: Trailing(Some(teleport)) },
        };
        self.enqueue(Channel::Newest, MOVE_KEY, head, &())?;
        self.sent_move = Some(position);
        Ok(())
    }

    /// Returns the target of the last move, if there has been one since the last call. A load test uses it to follow
    /// the moves of a game's own bots.
    #[doc(hidden)]
    #[inline]
    pub fn take_sent_move(&mut self) -> Option<Vec3> {
        self.sent_move.take()
    }

    /// Sends a message on its type's channel.
    pub fn send<M: Message>(&mut self, message: &M) -> Result<(), MessageError> {
        let head = ToServer::Message { id: M::ID, body: Rest::default() };
        self.enqueue(M::CHANNEL, message_key(M::ID), head, message).map(drop)
    }

    /// Sends the input for one tick, to a room whose [`Movement`](crate::Movement) is `Inputs`.
    ///
    /// An input is any message of up to [`MAX_INPUT_BYTES`](roomcast_wire::limits::MAX_INPUT_BYTES). Its
    /// type's channel is ignored. A [`Predictor`](crate::Predictor) calls this method at the room's tick
    /// rate. A client that draws nothing can call it directly.
    pub fn send_input<M: Message>(&mut self, input: &M) -> Result<(), MessageError> {
        self.room_view.active_epoch().ok_or(MessageError::NotInRoom)?;
        self.scratch.clear();
        encode(input, &mut self.scratch)?;
        let body = self.scratch[..].try_into().or(Err(InvalidValue::InputTooLarge))?;
        let entry = InputEntry { seen: self.stamp(), body };

        let inputs = &mut self.room_view.inputs;
        inputs.push(M::ID, entry);

        let mut entries = std::mem::take(&mut inputs.entries);
        entries.clear();
        for entry in &inputs.unacked {
            entry.write(&mut entries);
        }
        let first = inputs.last.wrapping_sub(inputs.unacked.len() as u32 - 1);
        let head = ToServer::Inputs { id: M::ID, first, entries: Rest(&entries) };
        let sent = self.enqueue(Channel::Newest, INPUT_KEY, head, &());
        self.room_view.inputs.entries = entries;
        sent.map(drop)
    }

    /// Makes a call (RPC) to the room's game. The returned [`Pending`] gives the result or the error.
    pub fn call<C: Call>(&mut self, call: &C) -> Pending<C::Output> {
        let mut calls = std::mem::take(&mut self.calls);
        let pending = calls.start(C::ID, self.now.saturating_add(C::TIMEOUT), |number| {
            let head = ToServer::Call { number, id: C::ID, body: Rest::default() };
            Ok(self.enqueue(Channel::Ordered, 0, head, call)?)
        });
        self.calls = calls;
        pending
    }

    /// Answers a call from the room's game with a result.
    pub fn answer<T: Encode>(&mut self, responder: Responder<T>, output: &T) -> Result<(), MessageError> {
        self.reply(&responder, None, output)
    }

    /// Answers a call from the room's game with an error.
    pub fn refuse<T>(&mut self, responder: Responder<T>, refusal: Refusal) -> Result<(), MessageError> {
        self.reply(&responder, Some(refusal), &())
    }

    /// Asks the room to play an effect from the pool called `name`.
    pub fn play_effect(&mut self, name: &str, position: Vec3) -> Pending<EffectId> {
        self.call(&PlayEffect { name, position })
    }

    /// Ends one of this player's effects early, and returns it to its pool.
    pub fn complete_effect(&mut self, effect: EffectId) -> Pending<()> {
        self.call(&CompleteEffect(effect))
    }

    /// Asks the room to spawn an entity that this player owns, with first values for some of its fields. The schema
    /// must let clients spawn the kind, and let the owner write the fields.
    pub fn spawn(&mut self, kind: Kind, position: Vec3, fields: &[FieldUpdate]) -> Pending<EntityId> {
        self.call(&SpawnEntity { kind, position, fields: fields.into() })
    }

    /// Asks the room to set a field of an entity that this player owns, which may be its [avatar](Self::avatar). The
    /// schema must let the owner write the field.
    ///
    /// The request is sent on the ordered channel. This client sees the new value when the others do. If the room
    /// refuses it, the client raises [`SetRefused`](super::Event::SetRefused).
    pub fn set<T: FieldValue>(
        &mut self,
        entity: EntityId,
        field: Field<T>,
        value: T,
    ) -> Result<(), MessageError> {
        let head = ToServer::Set { entity, update: Rest::default() };
        self.enqueue(Channel::Ordered, 0, head, &field.with(value)).map(drop)
    }

    /// Asks the room to despawn an entity that this player owns. The schema must let clients spawn its kind.
    pub fn despawn(&mut self, entity: EntityId) -> Pending<()> {
        self.call(&DespawnEntity(entity))
    }

    /// Asks the room to change an entity's owner, as the schema allows. Name this player to take the entity, another
    /// player to hand it over, or nobody to release it.
    pub fn set_owner(&mut self, entity: EntityId, owner: Option<PlayerId>) -> Pending<()> {
        self.call(&SetOwner { entity, owner })
    }

    /// Leaves the room, after the ordered messages that were sent so far have been delivered. The connection
    /// then ends.
    pub fn leave(&mut self) {
        self.leaving_epoch = Some(self.room_view.epoch);
        if self.enqueue(Channel::Ordered, 0, ToServer::Leave {}, &()).is_err() {
            self.disconnect();
        }
    }

    /// Returns the render time in the form that is sent to the room.
    #[inline]
    fn stamp(&self) -> Option<RenderTime> {
        self.render_time().map(|time| RenderTime::new(time.tick, time.fraction))
    }

    fn reply<T>(
        &mut self,
        responder: &Responder<T>,
        refusal: Option<Refusal>,
        output: &impl Encode,
    ) -> Result<(), MessageError> {
        self.room_view
            .active_epoch()
            .filter(|epoch| epoch.number == responder.peer.generation)
            .ok_or(MessageError::NotInRoom)?;
        let answer = ToServer::Answer { number: responder.number, refusal, body: Rest::default() };
        self.enqueue_answering(Channel::Ordered, 0, answer, output, Some(responder.id)).map(drop)
    }

    /// Queues a message for the room that was last reported to the game, and returns that room as a [`Peer`].
    #[inline]
    fn enqueue(
        &mut self,
        channel: Channel,
        key: u32,
        head: ToServer<'_>,
        body: &impl Encode,
    ) -> Result<Peer, MessageError> {
        self.enqueue_answering(channel, key, head, body, None)
    }

    /// Like [`enqueue`](Self::enqueue). If the message is an answer, `call_id` is the id of its call's type.
    #[inline]
    fn enqueue_answering(
        &mut self,
        channel: Channel,
        key: u32,
        head: ToServer<'_>,
        body: &impl Encode,
        call_id: Option<u16>,
    ) -> Result<Peer, MessageError> {
        let needs_render_time = matches!(head, ToServer::Message { .. } | ToServer::Call { .. });
        let stamp = if needs_render_time { self.stamp() } else { None };
        let epoch = self.room_view.active_epoch().ok_or(MessageError::NotInRoom)?;
        let Phase::Connected(transport) = &mut self.phase else { return Err(MessageError::NotInRoom) };
        self.scratch.clear();
        self.scratch.push(epoch.number as u8);
        if let Some(stamp) = stamp {
            ToServer::Seen { stamp, message: Rest::default() }.write(&mut self.scratch);
        }
        head.write(&mut self.scratch);
        encode(body, &mut self.scratch)?;
        if let Some(translation) = &self.room_view.translation {
            let own = self.scratch.split_off(1);
            translation.to_server(&own, &|_| translation.server_call_id(call_id?), &mut self.scratch);
        }
        transport.link.send(&mut self.blocks, channel, key, &self.scratch)?;
        Ok(Peer { player: None, generation: epoch.number })
    }
}

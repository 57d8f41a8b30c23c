//! Handles the messages and frames in a server's payload. State takes effect immediately, answers wait for
//! their state, and other messages wait until the game polls.

use std::time::Duration;

use roomcast_wire::table::CollectionField;
use roomcast_wire::{Channel, Cursor, Malformed, Tick};

use super::collections::{Target, Update};
use super::event::{Event, Fields, Mail, Question};
use super::room_view::{OrderedMessage, RoomEpoch, RoomView};
use crate::netcode::{ConnectToken, RoomName};
use crate::protocol::{
    Arrival, Body, CLOSE_FRAME, CollectionId, Disconnect, Item, Peer, PendingCalls, Refusal, ToClient,
    read_close,
};
use crate::reliability::{Handler, ReceiveError};
use crate::replication::{EMPTY_TICK_FRAME, FENCE_FRAME, STATE_FRAME, StateHeader};
use crate::world::Kind;

/// The effects of a packet that the [`Client`](super::Client) itself must apply.
#[derive(Debug, Default)]
pub(super) struct PacketOutcome {
    /// The tick of the packet's state, if the server sent the packet in that tick.
    pub(super) tick: Option<Tick>,
    /// Whether the packet has the last piece of that tick.
    pub(super) ends_tick: bool,
    pub(super) redirect: Option<Box<ConnectToken>>,
    pub(super) close: Option<Disconnect>,
    /// The version and the description of the server's schema.
    pub(super) schema: Option<(u32, Box<[u8]>)>,
    /// The room epoch and the number of each call that has no form in the client's schema, with the reason.
    pub(super) unreadable_calls: Vec<(u32, u32, Refusal)>,
}

pub(super) struct PacketHandler<'a> {
    pub(super) now: Duration,
    pub(super) room_view: &'a mut RoomView,
    pub(super) calls: &'a mut PendingCalls,
    /// The room epoch that the ordered channel has reached.
    pub(super) epoch: &'a mut Option<RoomEpoch>,
    /// The fence in this packet, which comes before its state.
    pub(super) fence: Option<u16>,
    /// Whether the link is about to be reset. Its stored messages have been acked, so they are accepted even
    /// if the queues are full.
    pub(super) is_closing: bool,
    pub(super) outcome: PacketOutcome,
}

impl PacketHandler<'_> {
    /// Returns the full number of the room epoch with this low byte. If that epoch is later than the current
    /// one, begins it.
    fn expand_epoch(&mut self, low_byte: u8) -> u32 {
        let ahead = low_byte.wrapping_sub(self.room_view.epoch as u8) as i8;
        let epoch = self.room_view.epoch.wrapping_add_signed(ahead.into());
        if ahead > 0 {
            self.room_view.begin_epoch(epoch);
        }
        epoch
    }

    /// Returns a message or a call in the client's own schema.
    #[inline]
    fn mail(&self, body: Body, id: u16, bytes: &[u8]) -> Result<Mail, Refusal> {
        match &self.room_view.translation {
            Some(translation) => {
                translation.to_client(body, id, bytes).map(|(id, body)| Mail { id, body: body.into() })
            }
            None => Ok(Mail { id, body: bytes.into() }),
        }
    }

    fn handle_answer(&mut self, peer: Peer, number: u32, mut refusal: Option<Refusal>, body: &[u8]) {
        let translation = self.room_view.translation.as_ref().filter(|_| refusal.is_none());
        let translated = translation.and_then(|translation| {
            let result = translation.body_to_client(Body::Result, self.calls.id_of(peer, number)?, body);
            result.inspect_err(|&error| refusal = Some(error)).ok()
        });
        let body = translated.as_deref().unwrap_or(body);
        match self.room_view.last_mark.filter(|_| peer.generation == self.room_view.epoch) {
            Some(tick) => self.calls.hold(peer, number, refusal, body, tick),
            None => self.calls.answer(peer, number, refusal, body),
        }
    }

    /// Queues an update of a list or a map, unless it is from an earlier room or the client's schema lacks the field.
    fn queue_items(
        &mut self,
        CollectionId { entity, kind, field }: CollectionId,
        update: Update,
    ) -> Result<(), Malformed> {
        let view = &mut *self.room_view;
        let field = match &view.translation {
            Some(translation) => translation.client_field(kind, field),
            None => Some(CollectionField { kind: Kind(kind), index: field }),
        };
        let is_wanted = self.epoch.is_some_and(|epoch| epoch.number == view.epoch) && !view.skips_state;
        let Some(field) = field.filter(|_| is_wanted) else { return Ok(()) };
        let layout = &view.state.layout;
        let kind = (field.kind.index() < layout.kinds()).then(|| layout.kind(field.kind));
        let collection = kind.and_then(|kind| kind.collection(field.index)).ok_or(Malformed)?;
        view.collections
            .queue(Target { entity, field, part: collection.part, max_items: collection.max_items }, update);
        Ok(())
    }

    fn handle_message(&mut self, message: ToClient<'_>) -> Result<Option<OrderedMessage>, Malformed> {
        let number = self.epoch.map_or(0, |epoch| epoch.number);
        let event = match message {
            ToClient::Epoch { .. } if self.room_view.has_refused_schema => return Err(Malformed),
            ToClient::Epoch { epoch, ticks_per_second, room } => {
                let room = RoomName::new(room).ok().filter(|_| ticks_per_second > 0).ok_or(Malformed)?;
                *self.epoch = Some(RoomEpoch { number: self.expand_epoch(epoch), room, ticks_per_second });
                self.room_view.last_mark = None;
                self.room_view.timeout_ticks = ticks_per_second;
                // All answers from the previous room arrived before this message.
                self.calls.cancel(None);
                return Ok(None);
            }
            ToClient::Answer { number: call, refusal, body } => {
                self.handle_answer(Peer { player: None, generation: number }, call, refusal, body.0);
                return Ok(None);
            }
            // A server describes its schema once, before the first room.
            ToClient::Schema { .. } if self.epoch.is_some() || self.room_view.translation.is_some() => {
                return Err(Malformed);
            }
            ToClient::Schema { version, description } => {
                self.outcome.schema = Some((version, description.0.into()));
                return Ok(None);
            }
            ToClient::Items { of, items } => {
                return self.queue_items(of, Update::Whole(items.0.into())).and(Ok(None));
            }
            ToClient::EditItems { of, edits } => {
                return self.queue_items(of, Update::Edits(edits.0.into(), 0)).and(Ok(None));
            }
            ToClient::ForgetItems { of } => return self.queue_items(of, Update::Forget).and(Ok(None)),
            ToClient::Applied { number, position, state } => {
                self.room_view.inputs.handle_ack(number, position, None, state.0)?;
                return Ok(None);
            }
            ToClient::AppliedOnParent { number, position, carrier, state } => {
                self.room_view.inputs.handle_ack(number, position, Some(carrier), state.0)?;
                return Ok(None);
            }
            ToClient::Redirect { token } => {
                self.outcome.redirect = Some(Box::new(ConnectToken::from_bytes(token.0).or(Err(Malformed))?));
                return Ok(None);
            }
            ToClient::Roster { you, arrivals } => {
                let epoch = Box::new(self.epoch.ok_or(Malformed)?);
                let mut cursor = Cursor::new(arrivals.0);
                let mut arrivals = Vec::new();
                while !cursor.is_empty() {
                    arrivals.push(Arrival::read(&mut cursor)?);
                }
                arrivals.retain(|arrival| !self.room_view.skips_state || arrival.player == you);
                self.room_view.newest_own_player = Some(you).filter(|_| number == self.room_view.epoch);
                return Ok(Some(OrderedMessage::Roster { epoch, you, arrivals }));
            }
            ToClient::Mark { tick } => {
                // A mark for the whole room can be one tick earlier than this client's own mark before it.
                let later = self.room_view.last_mark.filter(|last| last.since(tick) == 1);
                self.room_view.last_mark = later.or(Some(tick));
                return Ok(Some(OrderedMessage::Mark { epoch: number, tick }));
            }
            ToClient::Teleported { number, position } if position.is_finite() => {
                return Ok(Some(OrderedMessage::Teleported { number, position }));
            }
            ToClient::Teleported { .. } => return Err(Malformed),
            ToClient::Entered { .. } if self.room_view.skips_state => return Ok(None),
            ToClient::Entered { arrival } => return Ok(Some(OrderedMessage::Entered(arrival))),
            ToClient::Left { player } => {
                if self.room_view.newest_own_player == Some(player) {
                    self.room_view.end_timeline();
                }
                return Ok(Some(OrderedMessage::Left(player)));
            }
            ToClient::EffectPool { index, name } => {
                return Ok(Some(OrderedMessage::EffectPool { index: index.into(), name: name.into() }));
            }
            ToClient::Message { id, body } => {
                let Ok(mail) = self.mail(Body::Message, id, body.0) else { return Ok(None) };
                Event::Message(mail)
            }
            ToClient::Call { number: call, id, body } => match self.mail(Body::Arguments, id, body.0) {
                Ok(mail) => Event::Call(Question { epoch: number, number: call, mail }),
                Err(refusal) => {
                    self.outcome.unreadable_calls.push((number, call, refusal));
                    return Ok(None);
                }
            },
            ToClient::MessageRefused { id, refusal } => {
                let own_id = self.room_view.translation.as_ref().map_or(Some(id), |it| it.refused_id(id));
                let Some(id) = own_id else { return Ok(None) };
                Event::MessageRefused { id, refusal: refusal.unwrap_or(Refusal::Unknown) }
            }
            ToClient::Relayed { from, id, body } => {
                let Ok(message) = self.mail(Body::Message, id, body.0) else { return Ok(None) };
                Event::Relayed { from, message }
            }
            ToClient::SetRefused { entity, kind, field, refusal } => {
                let translation = self.room_view.translation.as_ref();
                let own = translation.map_or(Some((kind, field)), |it| it.refused_field(kind, field));
                let (kind, field) = own.unwrap_or((u8::MAX, u8::MAX));
                let fields = Fields { kind: Kind(kind), bits: 1u64.checked_shl(field.into()).unwrap_or(0) };
                Event::SetRefused { entity, fields, refusal: refusal.unwrap_or(Refusal::Unknown) }
            }
            ToClient::MoveRefused { refusal } => Event::MoveRefused(refusal.unwrap_or(Refusal::Unknown)),
            ToClient::LoadSector { sector } => Event::SectorLoaded(sector),
            ToClient::UnloadSector { sector } => Event::SectorUnloaded(sector),
        };
        Ok(Some(OrderedMessage::Event(event)))
    }

    /// Handles a message from any channel except the ordered channel. Its first byte is its room epoch.
    fn handle_non_ordered(&mut self, bytes: &[u8]) -> Result<(), Malformed> {
        let (&epoch, bytes) = bytes.split_first().ok_or(Malformed)?;
        let epoch = self.expand_epoch(epoch);
        let message = match ToClient::read(bytes)? {
            Some(message @ (ToClient::Applied { .. } | ToClient::AppliedOnParent { .. }))
                if epoch == self.room_view.epoch =>
            {
                message
            }
            Some(
                message
                @ (ToClient::Message { .. } | ToClient::Relayed { .. } | ToClient::MoveRefused { .. }),
            ) => message,
            _ => return Ok(()),
        };
        if let Some(OrderedMessage::Event(event)) = self.handle_message(message)? {
            self.room_view.queue_non_ordered(epoch, event, bytes.len());
        }
        Ok(())
    }
}

impl Handler for PacketHandler<'_> {
    fn message(&mut self, channel: Channel, _: u32, bytes: &[u8]) -> Result<(), ReceiveError> {
        if !(self.is_closing || self.room_view.has_capacity(channel)) {
            self.room_view.has_refused = true;
            return Err(ReceiveError::Refused);
        }
        if channel != Channel::Ordered {
            return Ok(self.handle_non_ordered(bytes)?);
        }
        if let Some(message) = ToClient::read(bytes)?
            && let Some(queued) = self.handle_message(message)?
        {
            self.room_view.queue(queued, bytes.len());
        }
        Ok(())
    }

    #[inline]
    fn frame(&mut self, kind: u8, body: &[u8]) -> Result<(), ReceiveError> {
        match kind {
            STATE_FRAME | EMPTY_TICK_FRAME => {
                let mut body = Cursor::new(body);
                let header: &StateHeader = body.view()?;
                if self.room_view.skips_state {
                    body.rest();
                }
                if self.expand_epoch(header.epoch) == self.room_view.epoch {
                    let may_ack = self.room_view.state.apply(header, self.fence, body)?;
                    self.room_view.state.time_out_missing_parts(self.room_view.timeout_ticks);
                    if let Some(timeline) = &mut self.room_view.timeline {
                        timeline.limit_delay(&mut self.room_view.state);
                    }
                    self.outcome.tick = (kind == STATE_FRAME).then(|| header.tick());
                    if kind == STATE_FRAME && header.is_last() {
                        self.outcome.ends_tick = true;
                        self.room_view.clock.observe(header.tick(), self.now);
                    }
                    if !may_ack {
                        return Err(ReceiveError::Refused);
                    }
                }
            }
            FENCE_FRAME => self.fence = Some(Cursor::new(body).u16()?),
            CLOSE_FRAME => {
                let (reason, detail) = read_close(body)?;
                self.outcome.close = Some(Disconnect { reason, detail: detail.into() });
            }
            _ => {}
        }
        Ok(())
    }
}

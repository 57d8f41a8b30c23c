//! A room's output: a list of messages and commands that the server executes. A message is encoded once, for any
//! number of recipients.

use std::ops::Range;

use glam::Vec3;
use roomcast_wire::limits::{MAX_OUTPUT_BYTES, MAX_OUTPUTS};
use roomcast_wire::table::MessageType;
use roomcast_wire::{Channel, Encode, PlayerId, encode};

use super::{GroupDestination, Room, RoomMessage};
use crate::protocol::{Message, MessageError, Reason, Refusal, Rest, ToClient, limit_bytes, message_key};
use crate::reliability::SendError;
use crate::world::{Kind, Team};

/// The recipients of a message. Bots, and players who have left or are away, are skipped.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum To<'a> {
    /// All players and spectators. On the ordered channel, the server stores the message once for all of them. On the
    /// other channels, each player's queue gets a copy.
    Everyone,
    /// All players and spectators except this one.
    EveryoneBut(PlayerId),
    /// One player.
    Player(PlayerId),
    /// These players.
    Group(&'a [PlayerId]),
    /// The players on a team.
    Team(Team),
    /// The players and the spectators' viewpoints within a distance of a point.
    Near(Vec3, f32),
}

impl From<PlayerId> for To<'_> {
    fn from(player: PlayerId) -> Self {
        Self::Player(player)
    }
}

/// A range of [`Outputs::bytes`].
pub(crate) type Bytes = Range<usize>;

/// One command from a room to the server.
#[derive(Debug, Clone)]
pub enum Output {
    /// Attaches the joining client to this player. The client receives the messages that follow.
    Admit { player: PlayerId },
    /// Refuses the joining client.
    Reject { reason: Reason, detail: Bytes },
    /// Ends the connection of a player who has left the room.
    Disconnect { player: PlayerId, reason: Reason, detail: Bytes },
    /// Sends a player who has left the room to another room.
    Transfer { player: PlayerId, room: Bytes, user_data: Bytes },
    /// Asks for places for these players in another room.
    ReserveGroup { number: u32, group: Box<(Vec<PlayerId>, GroupDestination)> },
    /// Sends a message to other rooms.
    Post(Box<RoomMessage>),
    /// Answers a backend's call with an encoded result.
    AnswerBackend { number: u32, result: Result<Bytes, Refusal> },
    /// Sends a message to one player, or to all players if `to` is `None`.
    Send { to: Option<PlayerId>, channel: Channel, key: u32, message: Bytes },
}

/// The outputs that the server has not executed yet.
#[derive(Debug, Default)]
pub struct Outputs {
    /// The outputs, in order.
    pub list: Vec<Output>,
    /// The bytes that the outputs refer to.
    pub bytes: Vec<u8>,
}

impl Outputs {
    pub fn clear(&mut self) {
        self.list.clear();
        self.bytes.clear();
    }

    pub(super) fn store(&mut self, bytes: &[u8]) -> Bytes {
        self.store_with(|out| out.extend_from_slice(bytes))
    }

    pub(super) fn store_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Bytes {
        let start = self.bytes.len();
        write(&mut self.bytes);
        start..self.bytes.len()
    }

    /// Encodes and stores a message whose body is a value from the game.
    pub(super) fn store_value(
        &mut self,
        channel: Channel,
        head: ToClient<'_>,
        value: &impl Encode,
    ) -> Result<Bytes, MessageError> {
        let start = self.bytes.len();
        if start > MAX_OUTPUT_BYTES || self.list.len() > MAX_OUTPUTS {
            return Err(SendError::QueueFull.into());
        }
        head.write(&mut self.bytes);
        let encoded = encode(value, &mut self.bytes).map_err(MessageError::from);
        let bytes = self.bytes.len() - start;
        let limit_bytes = limit_bytes(channel);
        let error = match encoded {
            Ok(()) if bytes <= limit_bytes => return Ok(start..start + bytes),
            Ok(()) => SendError::TooLarge { bytes, limit_bytes }.into(),
            Err(error) => error,
        };
        self.bytes.truncate(start);
        Err(error)
    }

    pub(super) fn send_ordered(&mut self, to: Option<PlayerId>, message: Bytes) {
        self.list.push(Output::Send { to, channel: Channel::Ordered, key: 0, message });
    }

    /// Queues one of the protocol's control messages on the ordered channel.
    pub(super) fn send_control(&mut self, to: Option<PlayerId>, message: ToClient<'_>) {
        let message = self.store_with(|out| message.write(out));
        self.send_ordered(to, message);
    }
}

impl Room {
    /// Sends a message on the channel that its type declares.
    ///
    /// A player who falls too far behind on reliable messages is disconnected with [`Reason::TooSlow`], so a reliable
    /// message is never lost silently.
    ///
    /// # Errors
    /// If the message cannot be encoded, is too large for its channel, or the room has too much unsent output.
    pub fn send<'a, M: Message>(&mut self, to: impl Into<To<'a>>, message: &M) -> Result<(), MessageError> {
        let sent = self.try_send(to.into(), MessageType { id: M::ID, channel: M::CHANNEL }, message);
        sent.map_err(|error| self.fault("send", std::any::type_name::<M>(), error))
    }

    /// Like [`send`](Self::send), for a type that is known only at run time. `body` must encode as that type does. It
    /// may be [`Encoded`](crate::codec::Encoded) bytes.
    pub fn send_by_id<'a>(
        &mut self,
        to: impl Into<To<'a>>,
        ty: MessageType,
        body: &impl Encode,
    ) -> Result<(), MessageError> {
        let sent = self.try_send(to.into(), ty, body);
        sent.map_err(|error| self.fault("send", format_args!("message {}", ty.id), error))
    }

    fn try_send(&mut self, to: To<'_>, ty: MessageType, body: &impl Encode) -> Result<(), MessageError> {
        let head = ToClient::Message { id: ty.id, body: Rest::default() };
        let message = self.outputs.store_value(ty.channel, head, body)?;
        self.queue_message(to, ty.channel, message_key(ty.id), message);
        Ok(())
    }

    /// Queues a stored message for each of its recipients.
    pub(super) fn queue_message(&mut self, to: To<'_>, channel: Channel, key: u32, message: Bytes) {
        let Self { outputs, players, world, .. } = self;
        let mut send = |to: Option<PlayerId>| {
            outputs.list.push(Output::Send { to, channel, key, message: message.clone() })
        };
        match to {
            To::Everyone => send(None),
            To::Player(player) => send(Some(player)),
            To::Group(group) => {
                for &player in group {
                    send(Some(player));
                }
            }
            To::EveryoneBut(excluded) => {
                let everyone = players.ids().iter().chain(players.spectators.ids());
                for &player in everyone.filter(|&&player| player != excluded) {
                    send(Some(player));
                }
            }
            To::Team(team) => {
                let avatars = players.iter().filter_map(|player| world.entity(player.avatar).ok());
                let members = avatars.filter(|avatar| avatar.team == Some(team));
                for player in members.filter_map(|avatar| avatar.owner) {
                    send(Some(player));
                }
            }
            To::Near(point, distance) => {
                for player in world
                    .near(Kind::PLAYER, point, distance)
                    .filter_map(|avatar| avatar.owner)
                    .chain(players.spectators_near(point, distance))
                {
                    send(Some(player));
                }
            }
        }
    }
}

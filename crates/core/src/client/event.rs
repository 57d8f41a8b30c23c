//! The events that a client reports to its game.

use std::sync::Arc;
use std::time::Duration;

use glam::Vec3;
use roomcast_wire::{Decode, EntityId, Malformed, PlayerId};

use super::Item;
use crate::protocol::{Call, Disconnect, EffectId, Incoming, IncomingCall, Message, Peer, Refusal, Request};
use crate::world::{Field, Kind, Sector};

/// An event in the client's room. [`Client::poll_event`](super::Client::poll_event) returns these.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// The client has entered a room, which has these players. This is always the first event in a room.
    /// Discard everything that you know about an earlier room.
    Roster(Vec<RosterEntry>),
    /// Another player has entered the room.
    Entered {
        /// The player who entered.
        player: PlayerId,
        /// The player's position, if this client can see the player.
        position: Option<Vec3>,
    },
    /// A visible player, or the client's own player, has a new position. Several moves between two polls are
    /// reported as one event.
    Moved {
        /// The player who moved.
        player: PlayerId,
        /// The authoritative position from the server.
        position: Vec3,
    },
    /// The room has set the position of the client's own player, for example in a respawn. Continue from this
    /// position, because the room discards the moves that you made before this event. Only a room that
    /// accepts moves sends this event.
    Teleported {
        /// The new position.
        position: Vec3,
    },
    /// A player has left the room, and no further event refers to that player. If it is the client's own
    /// player, no further event comes from this room.
    Left {
        /// The player who left.
        player: PlayerId,
    },
    /// An entity has become visible, because it was spawned or because it entered this client's area of
    /// interest. Players' entities also raise this event. The entity has every field that this client may
    /// see.
    Appeared {
        /// The entity that appeared.
        entity: EntityId,
        /// The entity's kind.
        kind: Kind,
    },
    /// An entity's fields or its owner have changed. A change in a player's position is reported as
    /// [`Moved`](Self::Moved) instead.
    Changed {
        /// The entity that changed.
        entity: EntityId,
        /// The fields that changed.
        fields: Fields,
    },
    /// An entity was despawned, or has left this client's area of interest. This event comes after the
    /// ordered messages that were sent before the removal, unless those are more than one second late.
    Disappeared {
        /// The entity that disappeared.
        entity: EntityId,
        /// The entity's kind.
        kind: Kind,
    },
    /// An item was added to a list or a map. The items that an entity has when it appears raise no event.
    ItemAdded {
        /// The entity that has the list or the map.
        entity: EntityId,
        /// The new item.
        item: Item,
    },
    /// An item of a list or a map has a new value.
    ItemChanged {
        /// The entity that has the list or the map.
        entity: EntityId,
        /// The item, with its new value.
        item: Item,
    },
    /// An item was removed from a list or a map. The items that an entity has when it disappears raise no event.
    ItemRemoved {
        /// The entity that has the list or the map.
        entity: EntityId,
        /// The item, with its last value.
        item: Item,
    },
    /// The entity of a [predicted spawn](super::Client::predict_spawn) has arrived, and its `Appeared` event
    /// follows. Keep the object that you drew for the prediction, and draw it at the entity's
    /// [`drawn_position`](super::Client::drawn_position), which continues from the prediction.
    SpawnMerged {
        /// The prediction key.
        key: u16,
        /// The server's entity.
        entity: EntityId,
    },
    /// No entity has arrived for a [predicted spawn](super::Client::predict_spawn). Stop drawing it.
    SpawnWithdrawn {
        /// The prediction key.
        key: u16,
    },
    /// A sector has entered the client's loading radius. Load its scenery here.
    SectorLoaded(Sector),
    /// A sector has left the client's loading radius. Unload its scenery here.
    SectorUnloaded(Sector),
    /// An effect has started, or a playing effect has become visible.
    EffectStarted {
        /// The id of this instance of the effect.
        effect: EffectId,
        /// The name of the effect's pool.
        name: Arc<str>,
        /// The effect's position.
        position: Vec3,
        /// How long the effect has been playing.
        age: Duration,
    },
    /// An effect has ended, or has left this client's area of interest.
    EffectEnded {
        /// The id of this instance of the effect.
        effect: EffectId,
    },
    /// A message from the room's game.
    Message(Mail),
    /// A message from a player, which the room has relayed as the schema says.
    Relayed {
        /// The player who sent it. Unless the message is on the ordered channel, it may arrive before that player's
        /// `Entered` or after its `Left`.
        from: PlayerId,
        /// The message.
        message: Mail,
    },
    /// A call (RPC) from the room's game. Reply with [`answer`](super::Client::answer) or
    /// [`refuse`](super::Client::refuse).
    Call(Question),
    /// The room refused a message from this client.
    MessageRefused {
        /// The [`Message::ID`] of the message's type.
        id: u16,
        /// The reason for the refusal.
        refusal: Refusal,
    },
    /// The room refused to [set](super::Client::set) a field. The field keeps its value.
    SetRefused {
        /// The entity whose field was not set.
        entity: EntityId,
        /// The set that holds only that field.
        fields: Fields,
        /// The reason for the refusal.
        refusal: Refusal,
    },
    /// The room refused a move or an input. A refused move does not change the player's position.
    MoveRefused(Refusal),
    /// The connection has ended. This is always the last event.
    Disconnected(Disconnect),
}

/// One player in a [roster](Event::Roster).
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct RosterEntry {
    /// The player's id.
    pub player: PlayerId,
    /// Whether this is the client's own player.
    pub is_self: bool,
    /// The player's position, if this client can see the player.
    pub position: Option<Vec3>,
}

/// A set of fields of one entity kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fields {
    pub(super) kind: Kind,
    pub(super) bits: u64,
}

impl Fields {
    /// Returns the kind that the fields belong to.
    pub fn kind(self) -> Kind {
        self.kind
    }

    /// Returns whether `field` is in the set.
    pub fn contains<T>(self, field: Field<T>) -> bool {
        field.kind() == self.kind && self.bits >> field.index & 1 == 1
    }
}

/// A message that the client has received. Decode it with [`read`](Self::read).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mail {
    pub(super) id: u16,
    #[doc(hidden)]
    pub body: Box<[u8]>,
}

impl Mail {
    /// Returns the [`Message::ID`] of the message's type.
    pub fn id(&self) -> u16 {
        self.id
    }

    /// Decodes the message. Returns `Ok(None)` if it is not an `M`.
    pub fn read<'a, M: Message + Decode<'a>>(&'a self) -> Result<Option<M>, Malformed> {
        Incoming { id: self.id, body: &self.body }.read()
    }
}

/// A call (RPC) that the client has received. Decode it with [`read`](Self::read).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Question {
    pub(super) epoch: u32,
    pub(super) number: u32,
    pub(super) mail: Mail,
}

impl Question {
    /// Returns the [`Call::ID`] of the call's type.
    pub fn id(&self) -> u16 {
        self.mail.id
    }

    /// Decodes the arguments, and returns them with the [`Responder`](crate::Responder) for the answer.
    /// Returns `Ok(None)` if the call is not a `C`.
    pub fn read<'a, C: Call + Decode<'a>>(&'a self) -> Result<Option<IncomingCall<C>>, Malformed> {
        let peer = Peer { player: None, generation: self.epoch };
        Request { peer, number: self.number, id: self.mail.id, body: &self.mail.body }.read()
    }
}

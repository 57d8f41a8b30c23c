//! What a schema lets clients do with no game code: relay messages, and own entities (client authority).

use std::fmt;

use crate::Channel;

/// Who receives a message that the server relays for a client.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum RelayTo {
    /// Every player in the room, including the sender.
    Room,
    /// Every player in the room except the sender.
    Others,
    /// The player whose id is the message's first field.
    Player,
}

/// Returns whether bytes are a valid value of one message type.
pub type Validator = dyn Fn(&[u8]) -> bool + Sync;

/// A type of message that the server relays from one client to others.
#[derive(Clone, Copy)]
pub struct RelayDef {
    #[doc(hidden)]
    pub id: u16,
    #[doc(hidden)]
    pub channel: Channel,
    #[doc(hidden)]
    pub to: RelayTo,
    #[doc(hidden)]
    pub is_valid: &'static Validator,
}

impl RelayDef {
    /// Defines a relay for the message type `id`. The server relays only the messages that `is_valid` accepts, so that
    /// one client cannot send malformed bytes to another.
    pub const fn new(id: u16, channel: Channel, to: RelayTo, is_valid: &'static Validator) -> Self {
        Self { id, channel, to, is_valid }
    }
}

impl fmt::Debug for RelayDef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RelayDef").field("id", &self.id).field("to", &self.to).finish_non_exhaustive()
    }
}

/// How clients may change the owner of an entity.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ownership {
    /// Only the game on the server changes the owner.
    Fixed,
    /// The owner may hand the entity over or release it. Any player may take an entity that has no owner.
    Transferable,
    /// Like `Transferable`, but any player may also take the entity from its owner.
    Takeover,
}

/// What happens to an entity when its owner leaves the room.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum OwnerLeaves {
    /// The entity is despawned.
    Despawn,
    /// The entity stays, and has no owner.
    Keep,
    /// The entity passes to the player who has been in the room longest. In an empty room, it passes to the next
    /// player who joins.
    Transfer,
}

/// The most entities of one kind that clients have spawned and that still exist.
#[derive(Debug, Clone, Copy)]
pub struct SpawnQuota {
    /// The limit for the entities that one player has spawned, whoever owns them now.
    pub per_player: u32,
    /// The limit for a whole room.
    pub per_room: u32,
}

//! The ids that the server and the client exchange. Each has its own type, so that they cannot be confused. An id
//! is valid only within one room.

use std::fmt;
use std::num::NonZeroU32;

/// The id of a player in a room. A room never gives the same id to two players.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct PlayerId(NonZeroU32);

impl PlayerId {
    /// Returns the id with this number, or `None` for zero, which means no player.
    #[inline]
    pub const fn new(number: u32) -> Option<Self> {
        match NonZeroU32::new(number) {
            Some(number) => Some(Self(number)),
            None => None,
        }
    }

    /// Returns the id's number, which is at least 1.
    #[inline]
    pub const fn get(self) -> u32 {
        self.0.get()
    }
}

impl fmt::Display for PlayerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The id of an entity in a room. After the entity is despawned, a lookup with its id finds nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntityId {
    #[doc(hidden)]
    pub index: u16,
    #[doc(hidden)]
    pub generation: u32,
}

impl EntityId {
    /// Returns a small number that no other live entity in the room has. A game can use it as an index into its own
    /// arrays. The number is reused after the entity is despawned.
    #[inline]
    pub const fn index(self) -> usize {
        self.index as usize
    }
}

impl fmt::Display for EntityId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}v{}", self.index, self.generation)
    }
}

/// One step of a room's clock. Tick numbers wrap around, so ticks have no order. Compare them with
/// [`since`](Self::since).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Tick(#[doc(hidden)] pub u32);

impl Tick {
    /// Returns the tick's number.
    #[inline]
    pub const fn get(self) -> u32 {
        self.0
    }

    /// Returns the number of ticks from `earlier` to this tick. It is negative if this tick came first.
    #[inline]
    pub const fn since(self, earlier: Self) -> i32 {
        self.0.wrapping_sub(earlier.0) as i32
    }

    #[doc(hidden)]
    #[inline]
    pub const fn plus(self, ticks: u32) -> Self {
        Self(self.0.wrapping_add(ticks))
    }
}

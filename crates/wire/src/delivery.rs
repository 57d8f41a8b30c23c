//! How a message is delivered, and who receives state.

/// The delivery guarantee of a message. A delay on one channel never delays another channel.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Channel {
    /// The message is sent once. It may be lost or arrive out of order, but it never arrives twice.
    Unreliable,
    /// The latest message of each type arrives. Earlier ones may be skipped, and never arrive after a later one.
    Newest,
    /// Reliable and unordered: each message arrives exactly once, in any order.
    Unordered,
    /// Reliable and ordered: each message arrives exactly once, in the order in which it was sent.
    Ordered,
}

impl Channel {
    /// The channels, by their codes in schema descriptions and recordings. The order must never change.
    #[doc(hidden)]
    pub const BY_CODE: [Self; 4] = [Self::Unreliable, Self::Newest, Self::Unordered, Self::Ordered];
}

/// The players who receive an entity or a field (interest management).
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Audience {
    /// Every player who can see the entity's sector.
    Everyone,
    /// Every player who can see the entity's sector and is on the entity's team.
    Team,
    /// The entity's owner, at any distance.
    Owner,
}

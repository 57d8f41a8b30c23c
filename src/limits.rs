//! Every bound in the library, with its unit and its reason.

// Datagrams

/// Bytes in the body of one payload packet, as netcode sets it. With the packet's header and tag, and
/// IPv6 and UDP headers, it fits the 1,280 bytes that every IPv6 path carries.
pub const MAX_PAYLOAD_BYTES: usize = 1200;

/// Bytes in one datagram: a prefix, the longest sequence number, a full payload and its tag.
pub const MAX_DATAGRAM_BYTES: usize = 1 + 8 + MAX_PAYLOAD_BYTES + 16;

// Connections

// Reliability

/// Bytes in one reliable message.
pub const MAX_MESSAGE_BYTES: usize = 1 << 20;

// Pools

/// Objects that an [`ObjectPool`](crate::ObjectPool) creates up front, unless told otherwise.
pub const DEFAULT_POOL_INITIAL_OBJECTS: usize = 10;

/// Idle objects that an [`ObjectPool`](crate::ObjectPool) keeps, unless told otherwise, so that one burst
/// does not hold its memory for ever.
pub const DEFAULT_POOL_MAX_IDLE_OBJECTS: usize = 10_000;

// Sockets

// Worlds

// Rooms

// Schemas

// Levels

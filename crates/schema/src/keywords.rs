//! The keywords of the schema format that more than one module needs.

use roomcast_wire::table::{OwnerLeaves, Ownership, RelayTo};
use roomcast_wire::{Audience, Channel};

pub(crate) const AUDIENCES: [(&str, Audience); 3] =
    [("everyone", Audience::Everyone), ("team", Audience::Team), ("owner", Audience::Owner)];

pub(crate) const DECLARATIONS: [&str; 11] = [
    "packet",
    "call",
    "entity",
    "struct",
    "enum",
    "vector",
    "rotation",
    "effect",
    "room",
    "room-type",
    "queue",
];

pub(crate) const CHANNELS: [(&str, Channel); 4] = [
    ("ordered", Channel::Ordered),
    ("unordered", Channel::Unordered),
    ("newest", Channel::Newest),
    ("unreliable", Channel::Unreliable),
];

pub(crate) const RELAYS: [(&str, Option<RelayTo>); 4] = [
    ("room", Some(RelayTo::Room)),
    ("others", Some(RelayTo::Others)),
    ("player", Some(RelayTo::Player)),
    ("none", None),
];

pub(crate) const OWNERSHIPS: [(&str, Ownership); 3] = [
    ("fixed", Ownership::Fixed),
    ("transferable", Ownership::Transferable),
    ("takeover", Ownership::Takeover),
];

pub(crate) const OWNER_LEAVES: [(&str, OwnerLeaves); 3] =
    [("despawn", OwnerLeaves::Despawn), ("keep", OwnerLeaves::Keep), ("transfer", OwnerLeaves::Transfer)];

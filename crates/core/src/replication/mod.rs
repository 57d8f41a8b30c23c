//! State replication, from the server's world to each client's copy of it.
//!
//! Each part of an entity occupies a *slot* in a *chunk*, which has up to 64 slots. A chunk's *version* counts the
//! ticks in which it changed. The encoded bits of a chunk are an *entry*. An entry does not depend on the client, so
//! it is encoded once per tick, and copied for each client that needs it. There are two kinds:
//!
//! - A *delta entry* assumes that the earlier entries arrived. It holds the Rice-coded residuals of a
//!   constant-velocity prediction, so its size does not depend on the round trip.
//! - A *window entry* decodes against the version that the client has acked (its *baseline*) or any later one. Each
//!   value that the client holds differs from the current value by at most the sum of the steps since the baseline, so
//!   the client needs only the low bits of the current value. This is window-based least significant bits (W-LSB)
//!   encoding, as in RFC 3095. It starts a chunk, repairs it after a loss, and serves links with heavy loss.
//!
//! State is never retransmitted. The server sends newer state instead. `docs/protocol/state.md` describes the wire
//! format.

mod chunk;
mod collection_sync;
mod completeness;
mod decode;
mod delta;
mod encode;
mod entity_table;
mod entry_cache;
mod far;
mod far_values;
mod fence;
mod format;
mod interpolation_buffer;
mod plan;
mod record;
mod redundancy;
mod replicated_state;
mod replicator;
mod rice;
mod state_bytes;
mod subscription;
mod values;
mod view;
mod visibility;

#[cfg(test)]
mod tests;

pub(crate) use collection_sync::{CollectionSync, SyncBuffer};
pub(crate) use completeness::Completeness;
pub(crate) use entry_cache::EntryCache;
pub(crate) use fence::FENCE_FRAME;
pub use format::STATE_FRAME;
pub(crate) use format::{EMPTY_TICK_BYTES, EMPTY_TICK_FRAME, StateHeader, write_empty_tick};
pub(crate) use interpolation_buffer::Sample;
pub(crate) use plan::SendPlan;
pub(crate) use record::{EntityRecord, RecordIndex};
pub(crate) use replicated_state::ReplicatedState;
pub(crate) use replicator::{Replicator, Viewer};
pub(crate) use state_bytes::StateBytes;
pub(crate) use view::ClientView;
pub use visibility::Sight;
pub(crate) use visibility::is_replicated;

//! The sans-IO half of saved data: what rooms ask of a store, and the encoding of what they save.
//!
//! Each saved player and each saved room has one *owner*, which is the room that loaded it last. A load returns a [`Claim`]
//! with a new fencing token. A [`Commit`] names the token of everything that it writes, and the store applies it only if
//! all those tokens are still the newest. So an owner that was paused or cut off can never overwrite newer data.
//!
//! The host's store takes the requests from a [`StoreQueue`], on a thread of its own. The simulator has a store in memory.

mod committer;
mod entry;
mod error;
mod fields;
mod load;
mod queue;
mod stats;

pub(crate) use self::committer::{CommitOutcome, Committer};
pub use self::entry::{ClientRecord, EntityRecord, MemberRecord, RoomRecord, SaveEntry};
pub use self::error::{StoreError, StoreErrorKind};
pub use self::fields::{SavedFields, write_field};
pub(crate) use self::load::Load;
pub use self::queue::{
    Claim, Commit, FencingToken, LoadedPlayer, LoadedRoom, Migration, Reply, SaveKey, StoreAddress,
    StoreQueue, StoreRequest,
};
pub use self::stats::{LAG_BUCKETS, StoreStats};

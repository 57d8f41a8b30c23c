//! The bounded lock-free queue from a server's loops to its store, and the requests in it.

use std::fmt;
use std::sync::Arc;

use crossbeam_queue::ArrayQueue;
use roomcast_wire::limits::MAX_STORE_REQUESTS;

use super::{StoreError, StoreStats};
use crate::netcode::{ClientId, RoomName};
use crate::worker_thread::{ThreadSlot, WorkError};
use crate::world::Schema;

/// Where saved data lives, as `--store` names it. `Debug` does not show it, because it may hold a password.
#[derive(Clone, PartialEq, Eq)]
pub struct StoreAddress(pub String);

impl fmt::Debug for StoreAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("StoreAddress(..)")
    }
}

type Migrate = dyn Fn(&str) -> Result<String, WorkError> + Send + Sync;

/// A game's function that rewrites the saves of earlier versions of its schema.
#[derive(Clone)]
pub struct Migration {
    /// The first version of the schema whose saves do not need it.
    pub version: u32,
    /// Takes and returns a JSON object with a `kind` and its `fields`.
    pub migrate: Arc<Migrate>,
}

/// A number that a store gives to each load. No two loads get the same one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FencingToken(pub u64);

/// Something that is loaded and owned as a whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum SaveKey {
    /// A client's player.
    Player(ClientId),
    /// A room with its entities.
    Room(RoomName),
}

/// The ownership of a save, from its load until the owner's last commit is durable. Dropping it releases the save.
pub struct Claim {
    key: SaveKey,
    token: FencingToken,
    queue: Arc<StoreQueue>,
}

impl Claim {
    /// Creates the claim that a load has taken.
    pub fn new(queue: &Arc<StoreQueue>, key: SaveKey, token: FencingToken) -> Self {
        Self { key, token, queue: queue.clone() }
    }

    /// Returns what is claimed.
    pub fn key(&self) -> SaveKey {
        self.key
    }

    /// Returns the fencing token.
    pub fn token(&self) -> FencingToken {
        self.token
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // A crash loses releases too, so nothing depends on them for safety.
        self.queue.push(StoreRequest::Release { key: self.key, token: self.token });
    }
}

/// The answer to [`StoreRequest::LoadPlayer`].
pub struct LoadedPlayer {
    /// The player's claim.
    pub claim: Claim,
    /// The [`SavedFields`](super::SavedFields), or `None` if the player has no save.
    pub fields: Option<Vec<u8>>,
}

/// The answer to [`StoreRequest::LoadRoom`].
pub struct LoadedRoom {
    /// The room's claim.
    pub claim: Claim,
    /// The [entries](super::SaveEntry), of which `Room` is the first. There are none if the room has no save.
    pub entries: Vec<u8>,
    /// A claim for each member that has a client and an avatar.
    pub players: Vec<Claim>,
}

/// Changes that a store applies together or not at all. Applying a commit twice is the same as applying it once.
#[derive(Debug, Default)]
pub struct Commit {
    /// A saved room's name and token. The store checks this token, and that of each `Player` entry.
    pub room: Option<(RoomName, FencingToken)>,
    /// The encoded [entries](super::SaveEntry).
    pub entries: Vec<u8>,
}

/// A place for the answer to one request at a time. The loop polls it.
pub struct Reply<T>(Arc<ArrayQueue<T>>);

impl<T> Reply<T> {
    /// Creates an empty one.
    #[expect(clippy::new_without_default, reason = "it allocates")]
    pub fn new() -> Self {
        Self(Arc::new(ArrayQueue::new(1)))
    }

    /// Gives the answer.
    pub fn send(self, answer: T) {
        drop(self.0.push(answer));
    }

    /// Takes the answer, if it has arrived.
    pub fn take(&self) -> Option<T> {
        self.0.pop()
    }

    /// Returns whether the asker has stopped waiting. A store skips such a load, because it could take the save from a
    /// later owner.
    pub fn is_abandoned(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }
}

impl<T> Clone for Reply<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// What a loop asks of a store. A store carries out the requests in their order, and answers each one, also while its
/// database is down. It does not retry.
pub enum StoreRequest {
    /// Takes a new token for a player, and reads its save. If the save cannot be read, it is left as it is.
    LoadPlayer(ClientId, Reply<Result<LoadedPlayer, StoreError>>),
    /// Takes a new token for a room, and reads its save.
    ///
    /// If the room was handed over, this also loads each member that has a token, in the same transaction. It leaves out a
    /// member whose save is claimed with another token, because that client has logged in elsewhere.
    LoadRoom(RoomName, Reply<Result<LoadedRoom, StoreError>>),
    /// Applies a commit, and answers when it is durable. The commit is returned, so that its buffer is reused.
    Commit(Commit, Reply<(Commit, Result<(), StoreError>)>),
    /// Records that a save is no longer in use, unless it has a newer token. If it holds no data, it is deleted.
    Release {
        /// The save.
        key: SaveKey,
        /// The token of the claim that has ended.
        token: FencingToken,
    },
}

/// The requests that wait for a server's store, and what the store needs to know about the game.
pub struct StoreQueue {
    /// Where the store is.
    pub address: StoreAddress,
    /// The game's schema.
    pub schema: Schema,
    /// The game's migrations, in the order of their versions.
    pub migrations: Vec<Migration>,
    /// The thread that takes the requests.
    pub thread: ThreadSlot,
    /// The lag and the failures, as the rooms see them.
    pub stats: StoreStats,
    requests: ArrayQueue<StoreRequest>,
}

impl StoreQueue {
    /// Creates an empty queue.
    pub fn new(address: StoreAddress, schema: Schema, migrations: Vec<Migration>) -> Arc<Self> {
        Arc::new(Self {
            address,
            schema,
            migrations,
            thread: ThreadSlot::default(),
            stats: StoreStats::default(),
            requests: ArrayQueue::new(MAX_STORE_REQUESTS),
        })
    }

    /// Queues a request. If the queue is full, it returns the request.
    pub fn push(&self, request: StoreRequest) -> Option<StoreRequest> {
        let refused = self.requests.push(request).err();
        self.thread.wake();
        refused
    }

    /// Takes the oldest request.
    pub fn pop(&self) -> Option<StoreRequest> {
        self.requests.pop()
    }
}

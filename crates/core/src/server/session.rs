//! Sessions, which hold the server's state for each connection. Each session has a slot from a lock-free pool.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::net::SocketAddr;
use std::time::Duration;

use arrayvec::ArrayString;
use roomcast_wire::limits::{CLIENT_DATAGRAM_RATE, MAX_DETAIL_BYTES};
use roomcast_wire::{PlayerId, Route, Tick};

use super::RoomIndex;
use super::address_cache::AddressCache;
use super::destination::Destination;
use super::entry_request::EntryRequestId;
use super::profile::SessionMessages;
use crate::netcode::{Cipher, ClientId, KeepAliveTimer, KeyedHasher, PathValidator, canonical};
use crate::pool::{Lease, SlotPool, prefetch_front};
use crate::protocol::{Reason, SchemaId};
use crate::rate_limiter::RateLimiter;
use crate::reliability::{Link, Quota};
use crate::replication::{ClientView, CollectionSync};

/// The large parts of a session. They are allocated once, and later sessions reuse them.
#[derive(Debug)]
#[repr(C)]
pub(crate) struct SessionSlot {
    pub(super) view: ClientView,
    pub(crate) link: Link,
    pub(super) collections: CollectionSync,
    pub(super) messages: SessionMessages,
}

impl SessionSlot {
    pub(crate) fn pool(capacity: usize) -> SlotPool<Self> {
        SlotPool::new(capacity, || Self {
            view: ClientView::default(),
            link: Link::new(Quota::default()),
            collections: CollectionSync::default(),
            messages: SessionMessages::default(),
        })
    }
}

/// The state of a session. `repr(u8)` fixes the layout, which puts the tag and all fields of `Playing` at the front.
#[derive(Debug)]
#[repr(u8)]
pub(crate) enum Stage {
    /// The client has not sent its hello yet, or its verdict on the server's schema.
    AwaitingHello { to: Destination, deadline: Duration },
    /// The client has been transferred, and has not acked all the messages of its previous room yet.
    Departing { to: Destination, deadline: Duration },
    /// The client is going through the [steps](super::entry) to enter a room.
    Entering { to: Destination, deadline: Duration, awaited: Option<EntryRequestId> },
    /// The client is a player in a room.
    Playing { room: RoomIndex, player: PlayerId },
    /// The server is sending the last messages, and then the reason for closing.
    Closing { reason: Reason, detail: ArrayString<MAX_DETAIL_BYTES>, since: Duration },
}

/// The rate limiters for what a client sends.
#[derive(Debug, Default)]
pub(super) struct ReceiveLimiters {
    pub(super) datagrams: RateLimiter,
    pub(super) bytes: RateLimiter,
    pub(super) messages: RateLimiter,
    /// A message is waiting in the link until the rate limiter allows it.
    pub(super) is_held_back: bool,
}

/// One connection. `repr(C)` keeps the field order, so that the fields that every packet of a player uses are
/// contiguous and can be prefetched together.
#[derive(Debug)]
#[repr(C)]
pub(crate) struct Session {
    pub(crate) slot: Lease<SessionSlot>,
    pub(crate) route: Route,
    pub(super) limiters: ReceiveLimiters,
    pub(super) timeout: Duration,
    pub(super) received_at: Duration,
    pub(super) keep_alive: KeepAliveTimer,
    /// Whether a packet has arrived since the handshake, which proves that the client knows that it is connected.
    pub(super) is_confirmed: bool,
    /// The room epoch, which increases each time that the session enters a room.
    pub(super) epoch: u8,
    /// Whether this client's packets have made the game change an entity since the last tick.
    pub(super) has_changed_state: bool,
    /// Whether the client needed no entry in the last tick.
    pub(super) is_up_to_date: bool,
    /// Whether messages were still waiting for bandwidth after the last send.
    pub(super) has_backlog: bool,
    /// Whether the session is in the list of [early sends](super::early).
    pub(super) is_sending_early: bool,
    /// Whether the client holds a message that waits for the next tick.
    pub(super) needs_tick: bool,
    pub(crate) cipher: Cipher,
    pub(crate) stage: Stage,
    /// The tick of the last mark that was queued for this session alone.
    pub(super) marked_tick: Option<Tick>,
    pub(crate) client_id: ClientId,
    /// The client's schema, once it has sent its hello.
    pub(super) schema: Option<SchemaId>,
    pub(super) path: PathValidator,
}

impl Session {
    /// The size of the prefetched prefix, which ends after the fields of [`Stage::Playing`].
    pub(super) const HOT_BYTES: usize = std::mem::offset_of!(Self, stage) + 3 * size_of::<usize>();

    /// Returns how far the client's sequence number can have advanced since its last packet. A packet that is further
    /// ahead is rejected without decryption. A rate limit on failed decryptions would be stricter, but an attacker
    /// could use it up and so block the player.
    #[inline]
    pub(super) fn max_sequence_lead(&self, now: Duration) -> u64 {
        let seconds = now.as_secs().saturating_sub(self.received_at.as_secs());
        let lead =
            u64::from(CLIENT_DATAGRAM_RATE.burst) + u64::from(CLIENT_DATAGRAM_RATE.per_second) * seconds;
        if self.is_confirmed { lead } else { u64::MAX }
    }
}

/// An `Option<Session>` whose tag is at the front. An `Option` keeps its tag in any field that has unused values, and
/// that may be outside the prefetched prefix.
#[repr(u8)]
#[expect(
    clippy::large_enum_variant,
    reason = "the table is allocated once, so that a join allocates nothing"
)]
enum Entry {
    Vacant,
    Occupied(Session),
}

/// The sessions of one loop, indexed by their slot's index. That index is also netcode's client index.
pub(crate) struct Sessions {
    /// The pool of slots. It is one of the [`SharedResources`](super::SharedResources) of a server's loops.
    pub(crate) slots: SlotPool<SessionSlot>,
    sessions: Vec<Entry>,
    /// For each session, the time until which a tick has nothing to do for it, unless its room changes. Any mutable
    /// access resets it. With this small array, a tick does not load the sessions of an idle room.
    idle_until: Vec<Duration>,
    /// One past the highest index ever used, which bounds every scan.
    used: usize,
    pub(super) address_cache: AddressCache,
    by_address: HashMap<SocketAddr, usize, KeyedHasher>,
    by_client: HashMap<ClientId, usize, KeyedHasher>,
}

impl Sessions {
    pub(super) fn new(slots: SlotPool<SessionSlot>, hasher: KeyedHasher) -> Self {
        let capacity = slots.capacity();
        Self {
            slots,
            sessions: (0..capacity).map(|_| Entry::Vacant).collect(),
            idle_until: vec![Duration::ZERO; capacity],
            used: 0,
            address_cache: AddressCache::new(capacity, hasher.hash_one(capacity)),
            // A map that is less than half full clears its tombstones in place, and never reallocates.
            by_address: HashMap::with_capacity_and_hasher(2 * capacity + 2, hasher.clone()),
            by_client: HashMap::with_capacity_and_hasher(2 * capacity + 2, hasher),
        }
    }

    /// Returns an upper bound (exclusive) for the indices that are in use.
    pub(super) fn index_end(&self) -> usize {
        self.used
    }

    /// Returns the number of connections, in any stage.
    pub(crate) fn count(&self) -> usize {
        self.by_address.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Session> {
        (0..self.used).filter_map(|index| self.get(index))
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<&Session> {
        let Entry::Occupied(session) = self.sessions.get(index)? else { return None };
        Some(session)
    }

    #[inline]
    pub(super) fn get_mut(&mut self, index: usize) -> Option<&mut Session> {
        *self.idle_until.get_mut(index)? = Duration::ZERO;
        let Entry::Occupied(session) = self.sessions.get_mut(index)? else { return None };
        Some(session)
    }

    #[inline]
    pub(super) fn is_idle(&self, index: usize, now: Duration) -> bool {
        now < self.idle_until[index]
    }

    #[inline]
    pub(super) fn set_idle_until(&mut self, index: usize, time: Duration) {
        self.idle_until[index] = time;
    }

    /// Prefetches the session at `index`. It does not check whether there is one, because that would wait for the
    /// load.
    #[inline]
    pub(super) fn prefetch_session(&self, index: usize) {
        if let Some(entry) = self.sessions.get(index) {
            prefetch_front(entry, align_of::<Session>() + Session::HOT_BYTES);
        }
    }

    /// Returns the session, if it is in a room.
    #[inline]
    pub(super) fn playing(&mut self, index: usize) -> Option<&mut Session> {
        self.get_mut(index).filter(|session| matches!(session.stage, Stage::Playing { .. }))
    }

    #[inline]
    pub(super) fn at_address(&self, address: SocketAddr) -> Option<usize> {
        let cached = self.address_cache.get(address);
        if self.get(cached).is_some_and(|session| session.route.peer == address) {
            return Some(cached);
        }
        self.by_address.get(&canonical(address)).copied()
    }

    pub(crate) fn of_client(&self, client_id: ClientId) -> Option<usize> {
        self.by_client.get(&client_id).copied()
    }

    /// Adds a session. No other session may have its address or its client id.
    pub(super) fn insert(&mut self, session: Session) -> usize {
        let index = session.slot.handle().index();
        self.address_cache.insert(session.route.peer, index);
        self.by_address.insert(canonical(session.route.peer), index);
        self.by_client.insert(session.client_id, index);
        self.sessions[index] = Entry::Occupied(session);
        self.idle_until[index] = Duration::ZERO;
        self.used = self.used.max(index + 1);
        index
    }

    pub(super) fn remove(&mut self, index: usize) -> Option<Session> {
        let Entry::Occupied(session) = std::mem::replace(self.sessions.get_mut(index)?, Entry::Vacant) else {
            return None;
        };
        self.by_address.remove(&canonical(session.route.peer));
        self.by_client.remove(&session.client_id);
        Some(session)
    }

    /// Changes a session's route. No other session may have the new address.
    pub(super) fn reroute(&mut self, index: usize, route: Route) {
        if let Some(mut session) = self.remove(index) {
            session.route = route;
            self.insert(session);
        }
    }
}

//! Every limit in the library, with its unit and the reason for its value.
//!
//! `roomcast::limits` re-exports the ones that a game's code needs, and `docs/limits.md` lists them all.

use std::time::Duration;

/// A rate limit: how often something may happen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rate {
    /// The sustained rate, in units per second.
    pub per_second: u32,
    /// The number of units that are allowed at once, after an idle period.
    pub burst: u32,
}

impl Rate {
    #[doc(hidden)]
    pub fn new(per_second: u32, burst: u32) -> Self {
        Self { per_second, burst }
    }
}

// Datagrams

/// The most bytes in the body of one payload packet, as netcode specifies. With the packet's header and tag, and
/// the IPv6 and UDP headers, it fits in the minimum IPv6 MTU of 1,280 bytes.
pub const MAX_PAYLOAD_BYTES: usize = 1200;

/// The most bytes in one datagram: a prefix, the longest sequence number, a full payload and its authentication
/// tag.
pub const MAX_DATAGRAM_BYTES: usize = 1 + 8 + MAX_PAYLOAD_BYTES + 16;

// Connections

/// The most bytes of UTF-8 in a room's name. This is enough for 21 Hangul syllables, or for a UUID with a prefix.
pub const MAX_ROOM_NAME_BYTES: usize = 64;

/// The most bytes of game data in a connect token. The room's name and roomcast's other fields use the rest of
/// netcode's 256 bytes of user data.
pub const MAX_TOKEN_GAME_BYTES: usize = 169;

/// The fewest bytes in the `guest_secret` of a join. Whoever guesses the secret can play as that guest.
pub const MIN_GUEST_SECRET_BYTES: usize = 32;

/// The most server addresses in a connect token, as netcode specifies.
pub const MAX_TOKEN_ADDRESSES: usize = 32;

/// The number of session slots that netcode's reference client supports. It cannot connect in a higher slot, but
/// roomcast's own clients can.
pub const MAX_REFERENCE_CLIENTS: u32 = 256;

/// The default lifetime of a connect token. It is also the default for the longest lifetime that a server accepts.
pub const DEFAULT_TOKEN_LIFETIME: Duration = Duration::from_secs(30);

/// How far a token service's clock may be ahead of a server's clock.
pub const MAX_CLOCK_SKEW: Duration = Duration::from_secs(5);

/// A connection ends when nothing is received for this long, unless its token sets another timeout.
pub const DEFAULT_CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);

/// The longest connection timeout. A token that asks for a longer timeout, or for no timeout, gets this one.
pub const MAX_CONNECTION_TIMEOUT: Duration = Duration::from_secs(3600);

/// The most handshakes that have started and not finished. At the limit, requests with new tokens are dropped.
pub const MAX_PENDING_HANDSHAKES: usize = 7000;

/// The most unfinished handshakes from one address and port. If another starts, the oldest cannot finish.
pub const MAX_HANDSHAKES_PER_ADDRESS: usize = 4;

/// The most used tokens that have not expired. This allows 1,600 joins per second at the default lifetime. At the
/// limit, no client is admitted.
pub const MAX_USED_TOKENS: usize = 57_000;

/// Handshake decryptions per second. New tokens, repeated requests and responses each have a separate budget of
/// this size.
pub const HANDSHAKES_PER_SECOND: u32 = 10_000;

/// The burst size of each of the three handshake budgets, in decryptions. It lets a room of 501 players connect at
/// once, and costs a few milliseconds of work.
pub const HANDSHAKE_BURST: u32 = 1024;

/// The size of the table of senders and tokens that recently wasted a decryption. They cannot use the second half
/// of a burst.
pub const HANDSHAKE_SUSPECTS: usize = 8192;

/// How often a client retransmits its connection request or its response.
pub const HANDSHAKE_RESEND_INTERVAL: Duration = Duration::from_millis(100);

/// The delay between the connection attempts to one address in a token and to the next, as Happy Eyeballs (RFC
/// 8305) recommends.
pub const HANDSHAKE_ATTEMPT_DELAY: Duration = Duration::from_millis(250);

/// How often a client looks up a server's NAT64 address, while it has no route to the server and receives nothing
/// from it.
pub const NAT64_LOOKUP_INTERVAL: Duration = Duration::from_millis(500);

/// The shortest time between two replies to one handshake's requests, or to its responses.
pub const HANDSHAKE_REPEAT_INTERVAL: Duration = Duration::from_millis(50);

/// A client that receives nothing for this long (three missed keep-alives) assumes that its address may have
/// changed, and sends a rebind. On an idle connection, it waits for three of the longer keep-alive intervals.
pub const REBIND_AFTER_SILENCE: Duration = Duration::from_millis(350);

/// How often a client repeats the rebind while it receives nothing.
pub const REBIND_INTERVAL: Duration = Duration::from_millis(100);

/// How often a client sends a rebind even while it receives packets. A NAT may change the source port of outgoing
/// packets while the old port still delivers incoming ones, and then only the server stops receiving.
pub const REBIND_ROUTINE_INTERVAL: Duration = Duration::from_secs(2);

/// How long a new address has to answer its path challenge. It is longer than the worst RTT.
pub const PATH_CHALLENGE_LIFETIME: Duration = Duration::from_secs(5);

// Reliability

/// The most bytes in one reliable message: 1 MiB of game data, and 16 bytes of headers.
pub const MAX_MESSAGE_BYTES: usize = (1 << 20) + 16;

/// The bytes in one block, which holds one fragment or one bundle of small messages. A block fits in a payload
/// after the longest header.
pub const BLOCK_BYTES: usize = 1152;

/// The most bytes in one unreliable or newest-only message, including its few bytes of headers. It is one block
/// minus the message's length prefix.
pub const MAX_UNFRAGMENTED_BYTES: usize = BLOCK_BYTES - 2;

/// The most message types on one connection's newest-only channel, in each direction.
pub const MAX_NEWEST_KEYS: usize = 64;

/// The most packets in flight on one connection, in each direction. netcode's replay window accepts this many out
/// of order.
pub const PACKET_WINDOW: usize = 256;

/// The send window of one reliable channel: the most segments from the oldest unacked one to the newest sent one.
pub const SEGMENT_WINDOW: usize = 256;

/// The default for the bytes that may be queued on one reliable channel of one connection. It holds four of the
/// largest messages.
pub const SEND_QUOTA_BYTES: usize = 4 * MAX_MESSAGE_BYTES.next_multiple_of(BLOCK_BYTES);

/// The most blocks of unreliable messages that may be queued for one connection. Any more would be out of date
/// before they were sent.
pub const UNRELIABLE_QUEUE_BLOCKS: usize = 64;

/// The segments of room broadcast logs that a buffer pool can queue, for each of its links. This is enough to send
/// the largest message to every client at once.
pub const LOG_SEGMENTS_PER_LINK: usize = 1024;

/// How long an ack is delayed, so that it can be sent in a packet that carries data.
pub const ACK_DELAY: Duration = Duration::from_millis(20);

/// The longest time that a client holds an ack for its next send time. It is just over one tick at 30 Hz.
pub const MAX_ACK_HOLD: Duration = Duration::from_millis(35);

/// How long a peer may keep sending packets without acking any. It is more than twice the RTT of the worst playable
/// link.
pub const MAX_UNACKED_ACTIVITY: Duration = Duration::from_secs(5);

/// The bytes that a new connection may have in flight before its first ack. With the packet that may exceed it, it
/// takes less than a second at 64 kbit/s.
pub const INITIAL_CONGESTION_WINDOW_BYTES: usize = 6_000;

/// The lowest rate that congestion control chooses, in bytes per second. A sender whose acks have stopped keeps
/// sending at this rate, so that it notices the end of an outage.
pub const MIN_SEND_RATE: u64 = 4_000;

/// The highest rate at which congestion control paces a sender, in bytes per second. It is about one packet window per
/// tick at 60 Hz. A sender that has met no congestion is not paced, and can exceed it on a short path.
pub const MAX_SEND_RATE: u64 = 16_000_000;

// Pools

/// The default number of objects that an `ObjectPool` creates when it is built.
pub const DEFAULT_POOL_INITIAL_OBJECTS: usize = 10;

/// The default for the most idle objects that an `ObjectPool` keeps. The limit frees the memory of a burst after
/// the burst ends.
pub const DEFAULT_POOL_MAX_IDLE_OBJECTS: usize = 10_000;

// Sockets

/// The most datagrams that one system call reads. A larger batch would save almost nothing per datagram.
pub const RECEIVE_BATCH_DATAGRAMS: usize = 32;

/// The socket flushes automatically after this many datagrams. They take about 38 KiB, so the kernel copies them
/// from the fastest CPU caches, and the first clients' packets leave before the last clients' packets are
/// encrypted.
pub const SEND_BATCH_DATAGRAMS: usize = 32;

/// The most datagrams merged into one message for UDP segmentation offload (GSO). The message must stay under 64
/// KiB.
pub const MAX_SEGMENTS: usize = 48;

/// The most datagrams queued while the kernel's send buffer is full. It holds one tick of traffic for 1,000 players
/// who all see each other. Later datagrams are dropped and counted.
pub const MAX_QUEUED_DATAGRAMS: usize = 4096;

/// The most datagrams that the link conditioner holds in each direction, on each event loop. It drops further ones.
pub const MAX_DELAYED_DATAGRAMS: usize = 1 << 16;

/// The bytes requested from the kernel for each of a socket's two buffers. Linux grants no more than
/// `net.core.rmem_max` and `net.core.wmem_max`.
pub const SOCKET_BUFFER_BYTES: usize = 4 << 20;

// Worlds

/// The most kinds of entity in one schema. A kind is sent as one byte, and the library reserves the remaining
/// values.
pub const MAX_KINDS: usize = 250;

/// The most components in one kind. A number takes 1, a vector 3, a rotation 4, a motion 7 and a spin 8. Text takes
/// 1, plus 1 for every 4 bytes. With this limit, the mask of changed components is one 64-bit word, and a whole
/// entity always fits in a datagram.
pub const MAX_COMPONENTS: usize = 64;

/// The most bytes of UTF-8 in a text field. This is enough for 21 Hangul syllables. Send longer text in a message.
pub const MAX_LABEL_BYTES: usize = 64;

/// The most items in a replicated list or map. An insertion moves the items after it, so its cost grows with this number.
pub const MAX_COLLECTION_ITEMS: usize = 16_384;

/// The most bytes in the encoded items of one replicated list or map. A late joiner receives them in one message.
pub const MAX_COLLECTION_BYTES: usize = 256 << 10;

/// While a client has more unacked ordered bytes than this, the server sends it no whole list or map. Edits are held back
/// at twice this size, plus the size of the last whole one. The client gets the newest contents when it has caught up.
pub const MAX_COLLECTION_BACKLOG_BYTES: usize = 64 << 10;

/// The most entities in one room, including players and effects. The index in an entity's id has 16 bits.
pub const MAX_ENTITIES: usize = 1 << 16;

/// The most bots in one room. They are in the roster, which a joining client receives as one message.
pub const MAX_BOTS: usize = 4096;

/// The most sectors in one room: 256 by 256. This also limits a client's copy of the set of loaded sectors.
pub const MAX_SECTORS: usize = 1 << 16;

/// The largest distance, in sectors, from a player's own sector to one that it loads or sees. The largest area is
/// 17 by 17 sectors.
pub const MAX_SECTOR_RADIUS: u8 = 8;

/// The most ticks between two updates of an entity that has far detail.
pub const MAX_FAR_INTERVAL_TICKS: u8 = 16;

/// The most chunks that one client receives. A chunk holds up to 64 entities. Above the limit, the chunks in the
/// client's furthest rows are not sent.
pub const MAX_VISIBLE_CHUNKS: usize = 8192;

// Rooms

/// The first message or call id that is reserved for the library. A game's ids must be lower.
pub const FIRST_RESERVED_ID: u16 = 0xff00;

/// How long a call (RPC) waits for its result, unless the call's type sets another timeout.
pub const DEFAULT_CALL_TIMEOUT: Duration = Duration::from_secs(5);

/// The most calls for which one room or one client awaits a result. At the limit, a new call fails immediately and
/// is not sent.
pub const MAX_OPEN_CALLS: usize = 4096;

/// The rate limit on calls from one player, which allows several per frame. Calls above it are refused as too
/// frequent.
pub const CALL_RATE: Rate = Rate { per_second: 200, burst: 400 };

/// The most bytes of messages that a room's hooks may send before the server next collects the room's output. Above
/// the limit, `send` fails.
pub const MAX_OUTPUT_BYTES: usize = 16 << 20;

/// The most messages that a room's hooks may send before the server next collects the room's output. A message
/// counts once for each player that it names.
pub const MAX_OUTPUTS: usize = 1 << 20;

/// The most bytes of the text that is sent with a kick or a refused join. Longer text is truncated.
pub const MAX_DETAIL_BYTES: usize = 256;

/// The longest time that a room keeps a player whose connection is lost.
pub const MAX_GRACE_PERIOD: Duration = Duration::from_secs(3600);

/// The most unused movement that a player may accumulate, as a time at top speed. It is longer than the delay with
/// which a bad link delivers moves in a burst.
pub const MAX_SAVED_TRAVEL: Duration = Duration::from_secs(1);

/// The most effect pools in one room.
pub const MAX_EFFECT_POOLS: usize = 1024;

/// The most bytes of UTF-8 in an effect pool's name.
pub const MAX_EFFECT_NAME_BYTES: usize = 128;

/// The default for the largest size to which an effect pool grows.
pub const DEFAULT_EFFECT_CEILING: usize = 1024;

/// The default for how long an effect plays.
pub const DEFAULT_EFFECT_LIFETIME: Duration = Duration::from_secs(2);

/// The most effects of one player that play at the same time. At the limit, a request is refused as exhausted.
pub const MAX_EFFECTS_PER_PLAYER: usize = 64;

/// The rate limit on effect requests from one player, which allows one per tick. Requests above it are refused as
/// too frequent.
pub const EFFECT_REQUEST_RATE: Rate = Rate { per_second: 30, burst: 40 };

/// The rate limit on the game's mistakes that one room logs. Mistakes above it are not logged, so a client that
/// triggers one repeatedly cannot flood the log.
pub const FAULT_LOG_RATE: Rate = Rate { per_second: 1, burst: 10 };

/// The most spawners in one sector.
pub const MAX_SPAWNERS_PER_SECTOR: usize = 8;

/// The most monsters that one room spawns in a tick. The rest wait for a later tick, so that fast travel cannot
/// stall a tick.
pub const MAX_SPAWNS_PER_TICK: usize = 128;

/// The most events of one type that subscribers may publish in response to one event. More than this is treated as
/// an infinite loop, and closes the room.
pub const MAX_CHAINED_EVENTS: usize = 65_536;

// Client authority

/// The rate limit on the messages that a room relays for one player, which allows several per frame. Messages above
/// it are refused as too frequent.
pub const RELAY_RATE: Rate = Rate { per_second: 200, burst: 400 };

/// The rate limit on the bytes of the messages that a room relays for one player. The burst is also the size of the
/// largest message that is relayed.
pub const RELAY_BYTE_RATE: Rate = Rate { per_second: 64_000, burst: 256_000 };

/// The rate limit on the bytes that one room relays, where a message counts once for each recipient. It keeps a large
/// room from stalling a tick. Messages above it are refused as exhausted.
pub const ROOM_RELAY_BYTE_RATE: Rate = Rate { per_second: 16_000_000, burst: 4_000_000 };

/// The bytes that are added to a relayed message's size for the room's limit, because each copy also has a fixed cost.
pub const RELAY_OVERHEAD_BYTES: usize = 32;

/// The rate limit on the fields that one player sets, which allows 60 in each tick at 30 Hz. Updates above it are
/// refused as too frequent.
pub const SET_RATE: Rate = Rate { per_second: 1800, burst: 3600 };

/// The default for the most entities of one kind that one player has spawned and that still exist.
pub const DEFAULT_SPAWNS_PER_PLAYER: u32 = 100;

/// The default for the most entities of one kind that a room's players have spawned and that still exist.
pub const DEFAULT_SPAWNS_PER_ROOM: u32 = 10_000;

/// The default grace period of a game that has no code. It is long enough for a phone to change networks, or for its
/// user to answer a message.
pub const DEFAULT_CODELESS_GRACE_PERIOD: Duration = Duration::from_secs(30);

// Servers in C#

/// The most workers of a game in C#, including the one for jobs that name no worker. Each is a thread.
pub const MAX_CSHARP_WORKERS: usize = 8;

/// The most weapons that one room of a game in C# uses. A game needs one for each type of attack. The limit stops a
/// game that creates a weapon for each hit, which would have no cooldown.
pub const MAX_CSHARP_WEAPONS: usize = 4096;

// Servers

/// The most players on one event loop, whatever the configuration says. Each player is an entity, and half of a
/// room's entities may be players.
pub const MAX_PLAYERS: usize = MAX_ENTITIES / 2;

/// The highest tick rate, in ticks per second.
pub const MAX_TICK_RATE: u16 = 240;

/// The rate limit on datagrams from one client, which allows a large message at full speed. Datagrams above it are
/// dropped.
pub const CLIENT_DATAGRAM_RATE: Rate = Rate { per_second: 2000, burst: 1000 };

/// The rate limit on bytes from one client. Datagrams above it are dropped, and the client retransmits their
/// reliable messages.
pub const CLIENT_BYTE_RATE: Rate = Rate { per_second: 2_000_000, burst: 1_200_000 };

/// The rate limit on messages from one client, including its moves and calls. Above it, reliable messages wait and
/// the others are dropped.
pub const CLIENT_MESSAGE_RATE: Rate = Rate { per_second: 2000, burst: 5000 };

/// A client that holds fewer bytes of the shared buffers than this is never dropped to free buffers for another
/// client.
pub const MIN_EVICTED_BYTES: usize = 4 * BLOCK_BYTES;

/// How long a connection may hold a session slot without entering a room.
pub const HELLO_TIMEOUT: Duration = Duration::from_secs(15);

/// How long a transferred player may take to ack the messages of its previous room. It allows for full queues on a
/// bad link. After this time, the player is dropped as too slow.
pub const TRANSFER_TIMEOUT: Duration = Duration::from_secs(60);

/// How long a connected client waits for the directory, and for its previous room's jobs, before it enters a room.
/// It is longer than the lease of a server that was killed. After this time, the client is told `Unavailable`.
pub const ENTRY_TIMEOUT: Duration = Duration::from_secs(15);

/// The most players who have left one event loop while their rooms' jobs are unfinished. At the limit, joins are
/// refused as overloaded.
pub const MAX_SAVING_LOGINS: usize = 2 * MAX_PLAYERS;

/// The number of departed players whose unfinished jobs one tick checks. The others are checked in later ticks.
pub const LOGINS_POLLED_PER_TICK: usize = 1024;

/// The most unused tokens that one anonymous address holds on one event loop. A token is normally used within a
/// second, so many more players than this can share an address.
pub const MAX_RESERVATIONS_PER_ADDRESS: usize = 32;

/// The most open rooms on one event loop that one anonymous address has created.
pub const MAX_ROOMS_PER_ADDRESS: usize = 16;

/// How long either end of a connection waits after its last packet before it sends a keep-alive.
pub const KEEP_ALIVE_INTERVAL: Duration = Duration::from_millis(100);

/// While a connection is idle, the time between its keep-alives doubles up to this limit, or up to a tenth of the
/// connection's timeout if that is less.
pub const MAX_KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(1);

/// How many times between two ticks an event loop sends to a client at once. Further messages leave with the next
/// tick.
pub const EARLY_SENDS_PER_TICK: usize = 1024;

/// How long a closing connection has to deliver its last messages and the reason for closing.
pub const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

/// The default for how long a room stays open while it has no players and expects none.
pub const DEFAULT_ROOM_LINGER: Duration = Duration::from_secs(5);

// Load

/// The window over which an event loop's load is measured. If a tick is longer, the window is one tick.
pub const LOAD_WINDOW: Duration = Duration::from_millis(100);

/// The load is the median of this many windows, so that one or two stalls do not affect it.
pub const LOAD_WINDOWS: usize = 5;

/// The load at which an event loop refuses new players. Load is the percentage of its time that the loop works or
/// waits for a CPU core.
pub const OVERLOAD_PERCENT: u8 = 80;

/// The load, as a percentage, below which an overloaded event loop recovers.
pub const RECOVERY_PERCENT: u8 = 70;

/// How long the load must stay below `RECOVERY_PERCENT` before the event loop recovers.
pub const RECOVERY_TIME: Duration = Duration::from_secs(1);

/// The longest recovery time. If an overload returns within this time after a recovery, the recovery time doubles,
/// up to this value.
pub const MAX_RECOVERY_TIME: Duration = Duration::from_secs(8);

/// The percentage of a window that late ticks may skip. Above it, the window counts as fully loaded.
pub const MAX_SKIPPED_PERCENT: u8 = 10;

/// The datagrams that the kernel may drop for every 100 that are read. Above it, the window counts as fully loaded,
/// unless the cause is a flood of invalid datagrams.
pub const MAX_DROPPED_PERCENT: u8 = 2;

/// The new players per second that an empty event loop admits. The rate grows with the number of players, and falls
/// as the load rises. Joins above the rate wait.
pub const INITIAL_ADMISSIONS_PER_SECOND: u32 = 640;

// Clients

/// The most bytes of received messages that a client holds until its game polls them. At the limit, the client
/// stops acking (backpressure), and the server eventually drops it as too slow.
pub const MAX_UNPOLLED_BYTES: usize = 8 << 20;

/// The most bytes in all the lists and maps that one client can see. A client that is sent more disconnects.
pub const MAX_CLIENT_COLLECTION_BYTES: usize = 256 << 20;

/// The part of `MAX_UNPOLLED_BYTES` that channels other than the ordered one may use. Their messages may be waiting
/// for a roster, so space must remain for the roster.
pub const MAX_UNPOLLED_UNORDERED_BYTES: usize = 6 << 20;

// Inputs, interpolation and rewinding

/// The most bytes in one input. Two sticks, an aim direction and buttons take about 12.
pub const MAX_INPUT_BYTES: usize = 64;

/// The number of recent inputs that one message repeats. This many of the largest inputs fit in a datagram. If all
/// the messages that carry an input are lost, the input is skipped.
pub const INPUTS_PER_MESSAGE: usize = 16;

/// The most inputs of one player in the server's jitter buffer. Above the limit, the oldest is dropped.
pub const MAX_BUFFERED_INPUTS: usize = 64;

/// The most ticks without an input for which a player may run extra inputs later. It equals the number of inputs in
/// one message.
pub const MAX_SAVED_INPUTS: usize = INPUTS_PER_MESSAGE;

/// The most inputs that a predictor keeps to run again during reconciliation. This is one second at the highest
/// tick rate.
pub const MAX_UNACKED_INPUTS: usize = 256;

/// The most bytes in a player's predicted state, which the server sends to that player on every tick.
pub const MAX_PREDICTED_BYTES: usize = 128;

/// The samples of each entity that a client keeps for interpolation. The interpolation delay is at most this many
/// ticks minus four.
pub const INTERPOLATION_SAMPLES: usize = 32;

/// The default speed, in distance per second, above which a move counts as a teleport. In metres, it is faster than
/// most cars.
pub const DEFAULT_TELEPORT_SPEED: f32 = 50.0;

/// The longest time that lag compensation rewinds a room for a player.
pub const MAX_REWIND: Duration = Duration::from_secs(1);

/// The most ancestors that an entity can have. A player on a seat on a turret on a ship has three.
pub const MAX_PARENT_DEPTH: usize = 8;

/// The most predicted spawns of one client that have not been merged or withdrawn. This allows 60 shots in each
/// second on a link with a round trip of four seconds.
pub const MAX_PREDICTED_SPAWNS: usize = 256;

// Operations

/// The most event loops in one server.
pub const MAX_THREADS: u16 = 256;

/// The most seconds in any setting that is a time. It is longer than a match, and short enough to refuse most
/// values that were given in milliseconds by mistake.
pub const MAX_SETTING_SECONDS: u64 = 3600;

/// The most bytes in a config, key or secret file.
pub const MAX_SETTINGS_FILE_BYTES: usize = 1 << 20;

/// The allowed length of the bearer secret, in characters. It must be too long to guess, and short enough for an
/// HTTP header.
pub const SECRET_CHARS: std::ops::RangeInclusive<usize> = 16..=1024;

/// The default for how long a draining server waits for its rooms to become empty.
pub const DEFAULT_DRAIN_TIMEOUT: Duration = Duration::from_secs(30);

/// How long a stopping server waits for its event loops to close their rooms.
pub const STOP_TIMEOUT: Duration = Duration::from_secs(8);

/// An event loop is unhealthy if it runs no tick for longer than this. It is three ticks at the lowest tick rate.
pub const MAX_HEALTHY_TICK_GAP: Duration = Duration::from_secs(3);

/// How long a request waits for an event loop to answer.
pub const LOOP_ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

/// The longest total time that a join may take.
pub const JOIN_TIMEOUT: Duration = Duration::from_secs(10);

/// The most rooms that quick match tries for a join that names no room, before it creates a new room.
pub const MAX_ROOMS_TRIED: usize = 8;

/// How long a server still owns a room after it stops renewing its lease.
pub const DIRECTORY_LEASE: Duration = Duration::from_secs(5);

/// How often a server renews its leases. Three renewals in a row may fail before a lease expires.
pub const DIRECTORY_RENEWAL: Duration = Duration::from_secs(1);

/// If no server contacts the directory's Valkey for this long, Valkey is assumed to have been paused or to have
/// lost its data.
pub const DIRECTORY_GAP: Duration = Duration::from_secs(2);

/// How long the directory assigns nothing to a new owner after a `DIRECTORY_GAP`, so that the current owners can
/// reconnect and renew their leases.
pub const DIRECTORY_SETTLING: Duration = Duration::from_secs(3);

/// How long the directory keeps a client's last login. An active login is renewed four times in this period.
pub const DIRECTORY_LOGIN_RETENTION: Duration = Duration::from_secs(600);

/// How long a server searches for another server that can accept a client with a different schema.
pub const RELOCATION_TIMEOUT: Duration = Duration::from_secs(4);

/// How long the directory has to accept a connection, or to answer a command.
pub const DIRECTORY_TIMEOUT: Duration = Duration::from_secs(2);

/// How long a room's owner has to answer another server's request to reserve a place for a player.
pub const DIRECTORY_PEER_TIMEOUT: Duration = Duration::from_secs(4);

/// The most requests and answers from other servers that wait to be read. Later ones are dropped, and time out.
pub const MAX_DIRECTORY_MESSAGES: usize = 16_384;

/// How often the server reports its health and its players to Agones. It is well within Agones's default health
/// period of 5 s.
pub const AGONES_PERIOD: Duration = Duration::from_secs(1);

/// How long the Agones sidecar has to answer one call.
pub const AGONES_TIMEOUT: Duration = Duration::from_secs(2);

/// How long a starting server waits for the Agones sidecar.
pub const AGONES_START_TIMEOUT: Duration = Duration::from_secs(30);

/// The most log lines that wait to be written to standard error. Later ones are dropped and counted.
pub const MAX_QUEUED_LOG_LINES: usize = 8192;

/// The most HTTP connections that are served at the same time. Others wait in the listen backlog.
pub const MAX_HTTP_CONNECTIONS: usize = 2048;

/// The file descriptors that HTTP connections may not use, which are reserved for the rest of the process. If the
/// process's limit is very low, three quarters of it are reserved instead.
pub const RESERVED_DESCRIPTORS: u64 = 256;

/// The most HTTP connections from one address that have not presented the secret. It allows a room of 501 players
/// behind one proxy. A port on loopback has no such limit, because all its callers have the same address.
pub const MAX_HTTP_CONNECTIONS_PER_ADDRESS: usize = 512;

/// The most HTTP connections that wait to be accepted. Linux grants no more than `net.core.somaxconn`.
pub const HTTP_BACKLOG: u32 = 8192;

/// The most bytes in an HTTP request's line and headers.
pub const MAX_HTTP_HEAD_BYTES: usize = 16 << 10;

/// The most bytes in an HTTP request's body. It is five times the longest join request, with every character of the
/// room's name escaped.
pub const MAX_HTTP_BODY_BYTES: usize = 4096;

/// How long the server waits for the headers of the first request on an HTTP connection, and for the body of any
/// request.
pub const HTTP_READ_TIMEOUT: Duration = Duration::from_secs(5);

/// How long an idle HTTP connection waits for another request. A load balancer must be the first to close, and
/// Google's load balancer waits 600 s.
pub const HTTP_IDLE_TIMEOUT: Duration = Duration::from_secs(620);

/// An HTTP connection that reaches this age is closed after its next response.
pub const MAX_HTTP_CONNECTION_AGE: Duration = Duration::from_secs(60);

/// The rate limit on HTTP requests from one address. The burst is twice the joins of ten rooms of 501 players, and
/// the sustained rate is more than an event loop admits.
pub const HTTP_REQUEST_RATE: Rate = Rate { per_second: 2000, burst: 10_020 };

/// The number of rate limiters for HTTP clients. A hash of the client's address selects one.
pub const HTTP_RATE_BUCKETS: usize = 16_384;

/// The longest run of a swarm, in seconds: one week.
pub const MAX_SWARM_SECONDS: u64 = 7 * 24 * 3600;

/// The most latency, and the most jitter, in milliseconds, that a swarm or a server's link conditioner adds in each
/// direction. The delayed datagrams are kept in memory.
pub const MAX_SWARM_DELAY_MS: u64 = 10_000;

/// The most counters that a game's own bots add to a swarm's report.
pub const MAX_SWARM_COUNTERS: usize = 1000;

// A game's own metrics

/// The most time series in a game's metrics. Each label value counts, and so does each bucket of a histogram. The
/// limit bounds the time that a scrape takes.
pub const MAX_GAME_SERIES: usize = 10_000;

/// The most bytes in a metric's name, in its help, in its label, and in each value of that label.
pub const MAX_METRIC_TEXT_BYTES: usize = 512;

// Sign-in and HTTPS

/// How long a session is valid. A client then signs in again.
pub const SESSION_LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// How often a server extends the life of its public key in the store. Other servers check its sessions with that key.
pub const SESSION_KEY_RENEWAL: Duration = Duration::from_secs(3600);

/// The rate limit on the requests of one signed-in client id, on one server. It allows a list of rooms that is
/// refreshed several times a second.
pub const SESSION_REQUEST_RATE: Rate = Rate { per_second: 20, burst: 200 };

/// The rate limit on sign-ins from one address. It allows for thousands of players behind a mobile carrier's NAT.
pub const SIGN_IN_RATE: Rate = Rate { per_second: 100, burst: 2000 };

/// The most sessions that one client id gets from one server in a minute.
pub const SIGN_INS_PER_ID_PER_MINUTE: u32 = 60;

/// The most accounts and links that one address creates on one server in a minute. It allows a hall of players who all
/// start the game at once.
pub const NEW_ACCOUNTS_PER_ADDRESS_PER_MINUTE: u32 = 600;

/// The most wrong join codes and party codes from one client id, on one server, in a minute.
pub const FAILED_GUESSES_PER_ID_PER_MINUTE: u32 = 10;

/// The most wrong join codes and party codes from one address, on one server, in a minute.
pub const FAILED_GUESSES_PER_ADDRESS_PER_MINUTE: u32 = 60;

/// The most requests that wait for the connection to the accounts. Later ones are refused as busy.
pub const MAX_ACCOUNT_REQUESTS: usize = 2048;

/// The most new accounts in one transaction. Saves in the same SQLite file wait for it, so it must be short.
pub const MAX_ACCOUNT_BATCH: usize = 256;

/// How long a request waits for the connection to the accounts.
pub const ACCOUNT_ANSWER_TIMEOUT: Duration = Duration::from_secs(8);

/// How often a server asks the store for new bans.
pub const BAN_POLL_INTERVAL: Duration = Duration::from_secs(1);

/// The most bytes of UTF-8 in the reason for a ban.
pub const MAX_BAN_REASON_BYTES: usize = 256;

/// How long the store keeps a ban that has ended, so that a server that was cut off learns that it was lifted.
pub const ENDED_BAN_RETENTION: Duration = Duration::from_secs(7 * 24 * 3600);

/// How far a provider's clock may differ from the server's, for the start and the expiry of a JWT.
pub const JWT_LEEWAY: Duration = Duration::from_secs(30);

/// The longest time between two fetches of a provider's keys. A removed key stops working within it.
pub const KEY_SET_REFRESH: Duration = Duration::from_secs(300);

/// The shortest time between two fetches of a provider's keys, however many tokens name an unknown key.
pub const KEY_SET_FETCH_PAUSE: Duration = Duration::from_secs(2);

/// How long a fetch of a provider's keys may take.
pub const KEY_SET_FETCH_TIMEOUT: Duration = Duration::from_secs(5);

/// The most bytes in a provider's key set. One RSA key with its certificate takes about 2 KB.
pub const MAX_KEY_SET_BYTES: u64 = 256 << 10;

/// How long a provider's keys stay in use while they cannot be fetched again.
pub const MAX_KEY_SET_AGE: Duration = Duration::from_secs(6 * 3600);

/// The most HTTP connections that wait in a queue for a match. They do not count as ordinary connections.
pub const MAX_PARKED_CONNECTIONS: usize = 8192;

/// The most HTTP connections from one address that wait in a queue for a match.
pub const MAX_PARKED_CONNECTIONS_PER_ADDRESS: usize = 1024;

/// How long a TLS handshake may take.
pub const TLS_HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);

/// The rate limit on TLS handshakes from one address, apart from loopback. Each costs the HTTP thread a signature.
pub const TLS_HANDSHAKE_RATE: Rate = Rate { per_second: 200, burst: 2000 };

/// How often the files of the TLS certificate are read. A change is used when two reads in a row agree.
pub const TLS_RELOAD_INTERVAL: Duration = Duration::from_secs(1);

// Room options, groups, and messages between rooms

/// The most bytes in a room's encoded options. They are in every listing of the room.
pub const MAX_ROOM_OPTIONS_BYTES: usize = 512;

/// The most bytes in the keys and the values of a room's metadata together.
pub const MAX_METADATA_BYTES: usize = 1024;

/// The characters in a join code. Each is one of 31, so there are about 850 billion codes.
pub const JOIN_CODE_LENGTH: usize = 8;

/// The most rooms with free places that one server offers to the other servers' quick matches.
pub const MAX_PUBLISHED_VACANCIES: usize = 512;

/// The most players that transfer as one group. It is enough for a whole lobby of a battle royale.
pub const MAX_GROUP_SIZE: usize = 256;

/// How long a group waits for its places in another room. It covers the load of a saved room.
pub const GROUP_TRANSFER_TIMEOUT: Duration = Duration::from_secs(10);

/// How long a group's places are held. A member may take all of `TRANSFER_TIMEOUT` to leave, and `ENTRY_TIMEOUT` to enter.
pub const GROUP_PLACES_LIFETIME: Duration = TRANSFER_TIMEOUT.saturating_add(ENTRY_TIMEOUT);

/// The most groups of one loop that wait for the host to look for their places.
pub const MAX_QUEUED_GROUPS: usize = 4096;

/// The most public rooms of one server that are listed. Those that can be joined come first, and then the fullest.
pub const MAX_LISTED_ROOMS: usize = 1000;

/// The most rooms in one page of a listing.
pub const MAX_LISTING_PAGE: usize = 100;

/// How long a server answers listings from one snapshot of the rooms.
pub const LISTING_LIFETIME: Duration = Duration::from_secs(1);

/// The most calls from backends that one server has in progress, and the most answers that a loop keeps for its host.
pub const MAX_BACKEND_CALLS: usize = 1024;

/// The longest time that a backend waits for a room's answer, whatever the call's own timeout is.
pub const MAX_BACKEND_CALL_TIMEOUT: Duration = Duration::from_secs(60);

/// The most bytes in a message between rooms. It holds a chat line of 1,000 characters in any script.
pub const MAX_ROOM_MESSAGE_BYTES: usize = 4096;

/// The messages that one room may send to other rooms. The burst lets a room of 1,000 players send one for each.
pub const ROOM_MESSAGE_RATE: Rate = Rate { per_second: 500, burst: 1000 };

/// The most topics that one room joins. It allows one for the guild of each of 1,000 players.
pub const MAX_TOPICS_PER_ROOM: usize = 1024;

/// The most messages between rooms that wait in each queue on their way: in a loop, between loops, and to other servers.
pub const MAX_QUEUED_ROOM_MESSAGES: usize = 4096;

/// After this many deliveries of a topic's message to a room, the other messages wait for the next tick. That is about a
/// millisecond.
pub const TOPIC_DELIVERIES_PER_TICK: usize = 4096;

// Parties and queues

/// The most queues in a schema.
pub const MAX_QUEUES: usize = 64;

/// The most bytes of UTF-8 in a queue's name. The name is part of a connect token's game data.
pub const MAX_QUEUE_NAME_BYTES: usize = 64;

/// The most players in a match. It is enough for a battle royale.
pub const MAX_MATCH_SIZE: usize = 256;

/// The most players in a party.
pub const MAX_PARTY_SIZE: usize = 8;

/// How long a party lasts after a member has last changed it, read it or started a ticket.
pub const PARTY_RETENTION: Duration = Duration::from_secs(2 * 3600);

/// The default for how long a ticket waits for a match.
pub const DEFAULT_TICKET_TIMEOUT: Duration = Duration::from_secs(120);

/// The longest time that a queue may let a ticket wait.
pub const MAX_TICKET_TIMEOUT: Duration = Duration::from_secs(3600);

/// How long one call to a queue waits before it answers 202. Many proxies end a silent request after 60 s.
pub const QUEUE_POLL_TIMEOUT: Duration = Duration::from_secs(45);

/// How long a ticket can still be matched after its player's call has ended, or its server has failed.
pub const TICKET_PRESENCE: Duration = Duration::from_secs(2);

/// How long a player has to repeat its call, to keep its ticket or to learn why the ticket has ended.
pub const TICKET_GRACE: Duration = Duration::from_secs(10);

/// How long a repeated call to a queue gives the same match, if the player has not entered it.
pub const MATCH_REPEAT_PERIOD: Duration = Duration::from_secs(120);

/// How long a player can join the room of its last match again by the room's name.
pub const MATCH_RETENTION: Duration = Duration::from_secs(2 * 3600);

/// The pause between two rounds of matching.
pub const MATCHING_INTERVAL: Duration = Duration::from_millis(250);

/// How long a server remains the matcher of a queue after its last round. Then another server takes over.
pub const MATCHER_LEASE: Duration = Duration::from_secs(1);

/// The most waiting players of one queue that a round considers. Others are considered when the queue is shorter.
pub const MAX_QUEUED_PLAYERS: usize = 16_384;

/// The most new players that a round of one queue reads, and the most that it matches.
pub const MAX_PLAYERS_PER_ROUND: usize = 1024;

/// The steps after which a round of one queue ends. A step looks at one ticket. The next round continues from there.
pub const MAX_STEPS_PER_ROUND: usize = 400_000;

/// The most combinations of party sizes that a round tries for one ticket.
pub const MAX_COMBINATIONS_PER_TICKET: usize = 2048;

/// The most bytes of parties, tickets and matches that a server without a directory keeps. At the limit, it refuses new
/// parties and tickets.
pub const MAX_MATCHMAKING_BYTES: usize = 128 << 20;

// The Rust client of the HTTP routes

/// The most bytes that a client reads of an answer over HTTP. It holds the largest page of a listing.
pub const MAX_FETCHED_BYTES: usize = 4 << 20;

// Saves

/// The most bytes in the saved lists and maps of one player or entity together, and in a game's own saved state. It is
/// four full lists.
pub const MAX_SAVE_BYTES: usize = 1 << 20;

/// The most bytes in the saved lists and maps of all the entities of one room, apart from its players. A room is restored
/// between two ticks, and this much takes a few milliseconds.
pub const MAX_ROOM_SAVE_BYTES: usize = 16 << 20;

/// How long a room collects changes before it commits them, unless a game waits for them or a player has left. It leaves
/// most of a second for the store.
pub const COMMIT_INTERVAL: Duration = Duration::from_millis(200);

/// The pause before a commit that has failed is tried again.
pub const COMMIT_RETRY: Duration = Duration::from_millis(250);

/// How long a room plays on while its changes are not durable. It covers the failover of a database. The room then closes,
/// and the server keeps trying to commit them.
pub const MAX_STORE_OUTAGE: Duration = Duration::from_secs(30);

/// How long a server that is stopping keeps trying to commit. After that, the changes are lost, as in a crash.
pub const LAST_COMMIT_TIMEOUT: Duration = Duration::from_secs(15);

/// How long a login waits for the store to load a player or a room.
pub const LOAD_TIMEOUT: Duration = Duration::from_secs(5);

/// The most requests that wait for the store. It allows a load and a release for each player that a server can hold.
pub const MAX_STORE_REQUESTS: usize = 2 * MAX_PLAYERS;

/// The most callbacks that wait in one room for its changes to become durable.
pub const MAX_SAVE_WAITERS: usize = 1 << 16;

/// How long a handover waits for a room's jobs, so that their results are part of what is handed over.
pub const HANDOVER_JOB_TIMEOUT: Duration = Duration::from_secs(5);

/// The shortest time for which a room that was handed over keeps the place of a player who has not arrived. It is as long
/// as a client waits to enter a room.
pub const HANDOVER_GRACE_PERIOD: Duration = Duration::from_secs(15);

/// The most requests in one transaction of the store. It allows the logins of four full rooms at once.
pub const MAX_STORE_BATCH_REQUESTS: usize = 2048;

/// A transaction of the store takes no more commits once it has this many bytes of them, so that it holds its locks briefly.
pub const MAX_STORE_BATCH_BYTES: usize = 4 << 20;

/// How long PostgreSQL keeps the locks of a server that has fallen silent inside a transaction.
pub const STORE_IDLE_TIMEOUT: Duration = Duration::from_millis(1500);

/// How long the store waits for another server's lock. It outlasts the locks of a server that is paused.
pub const STORE_LOCK_TIMEOUT: Duration = Duration::from_millis(2500);

/// How long the store waits for PostgreSQL to accept a connection or to answer a statement.
pub const STORE_ANSWER_TIMEOUT: Duration = Duration::from_secs(4);

/// The pause between two tries to connect to the store's database again.
pub const STORE_RECONNECT_PAUSE: Duration = Duration::from_millis(250);

/// How long a server that is stopping waits for the requests that its store still has.
pub const STORE_STOP_TIMEOUT: Duration = Duration::from_secs(5);

/// The most bytes in a file for `saves import`. JSON with names and indentation is much larger than the save in it.
pub const MAX_IMPORT_FILE_BYTES: usize = 64 * MAX_SAVE_BYTES;

// The profiler

/// A phase or a hook is fast if its runs in this tick have taken less than this on average. Timing a slower one adds
/// less than 3% to it.
pub const PROFILE_FAST_RUN: Duration = Duration::from_micros(2);

/// A fast phase or hook is timed this many times in each tick, and after that once in this many runs.
pub const PROFILE_SAMPLING_INTERVAL: u32 = 16;

/// How many of a client's latest calls the profiler remembers. The answer to an older call counts as `(Answer)`.
pub const PROFILE_RECENT_CALLS: usize = 32;

/// How many types of message, and of call, the profiler tells apart if the schema is a table and has no names for them.
pub const PROFILE_UNNAMED_TYPES: u16 = 256;

// Jobs, recordings and the map

/// The most jobs of one room that have not returned a result. It allows sixteen for each of 501 players.
pub const MAX_JOBS_PER_ROOM: usize = 8192;

/// The number of jobs by which saves may exceed the limit of a room, and that of a worker. So other jobs, which a client
/// may be able to start, cannot keep a leaving player from being saved.
pub const JOBS_RESERVED_FOR_SAVES: usize = 8192;

/// The most jobs that are queued for one worker. It allows two for each player that a server can hold.
pub const MAX_JOBS_PER_WORKER: usize = 2 * MAX_PLAYERS;

/// The most bytes in a job's encoded output. It is the same as for the game data in a message.
pub const MAX_JOB_RESULT_BYTES: usize = 1 << 20;

/// How many jobs of a chain a closed room and a player's next login always wait for. In a chain, each job is started
/// from the result of the previous one. It allows a read, a write and two retries.
pub const MAX_JOB_CHAIN: usize = 4;

/// How long a chain of jobs that began in `leave` or `close` may continue beyond `MAX_JOB_CHAIN` jobs. It is as long
/// as a login waits for that chain.
pub const SAVE_TIMEOUT: Duration = Duration::from_secs(15);

/// The most job results that a room processes before one tick. The rest wait for the next tick.
pub const MAX_JOB_RESULTS_PER_TICK: usize = 512;

/// The bytes of entries in one block of a recording.
pub const RECORD_BLOCK_BYTES: usize = 16 << 10;

/// The blocks that may wait to be written to disk, in addition to two for each room. They take 32 MiB, and hold two
/// minutes of 501 busy players.
pub const RECORD_SPARE_BLOCKS: usize = 2048;

/// The most blocks of one recording that may wait to be written to disk (8 MiB), so that one room cannot use the
/// blocks that the other rooms need.
pub const MAX_RECORD_BACKLOG_BLOCKS: usize = 512;

/// A room's quota is the size limit of the recordings folder divided by this number.
pub const RECORD_QUOTA_DIVISOR: u64 = 8;

/// The smallest quota of a room, in bytes. It holds a file with one full block.
pub const MIN_RECORD_QUOTA_BYTES: u64 = 32 << 10;

/// The most bytes of old recordings that are deleted on a full disk without gaining any space. Deleting more would
/// not help.
pub const MAX_RECORD_EVICTION_BYTES: u64 = 16 << 20;

/// How long a stopping server waits for the last recordings to be written.
pub const RECORD_FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// The most bytes in one entry of a recording: the largest message and the entry's header.
pub const MAX_RECORD_ENTRY_BYTES: usize = MAX_MESSAGE_BYTES + 1024;

/// The default size limit of the recordings folder, in bytes.
pub const DEFAULT_RECORD_BYTES: u64 = 4 << 30;

/// The allowed size limits of the recordings folder, in bytes. A positive integer in TOML has at most 63 bits.
pub const RECORD_BYTES: std::ops::RangeInclusive<u64> = 1 << 16..=i64::MAX as u64;

/// The shortest time between two snapshots of one view of a room for the map, however many people watch it.
pub const MAP_FRAME_PERIOD: Duration = Duration::from_millis(80);

/// The most entities in one snapshot of a room for the map, not counting the players.
pub const MAX_MAP_ENTITIES: usize = 20_000;

/// The shortest time between any two snapshots for the map. It bounds the loops' work when pages watch different things.
pub const MAP_SNAPSHOT_GAP: Duration = Duration::from_millis(10);

/// The map reports a loop as stalled when the loop has not answered for this long.
pub const MAP_STALL_TIMEOUT: Duration = Duration::from_secs(1);

/// The most items of one list or map that the map's inspector shows.
pub const MAX_MAP_ITEMS: usize = 500;

/// The most encoded bytes of items that the map's inspector copies from one entity. Its lists and maps get equal shares.
pub const MAX_MAP_ITEM_BYTES: usize = 64 << 10;

/// The most wall segments of a level that the map draws. It keeps the longest.
pub const MAX_MAP_WALLS: usize = 20_000;

/// The most players that one search in the map returns.
pub const MAX_MAP_MATCHES: usize = 20;

/// The number of recent snapshots that the map of a replay keeps, so that a step back does not replay the file.
pub const MAP_REPLAY_HISTORY: usize = 120;

// Schemas

/// The most bytes in a schema file. This is enough for several thousand packets with their comments, in UTF-16.
pub const MAX_SCHEMA_BYTES: usize = 4 << 20;

/// The most bytes in a schema's description, which a server sends in one message to a client of another version. A field
/// takes about 30 bytes. A larger schema works only with peers that have the same fingerprint.
pub const MAX_DESCRIPTION_BYTES: usize = 1 << 20;

/// The most fields and items that are visited to translate one value between two versions of a schema. It is four for each
/// bit of the largest message.
pub const MAX_TRANSCODING_STEPS: usize = 4 * 8 * (1 << 20);

/// The deepest nesting of lists and structs. It limits the stack space needed to read a message.
pub const MAX_SCHEMA_DEPTH: usize = 16;

/// The most packets, calls, entities and named types in one schema.
pub const MAX_SCHEMA_DECLARATIONS: usize = 10_000;

/// The most packets of one schema on the newest-only channel, in each direction. Moves and inputs use the channel's
/// other two keys.
pub const MAX_NEWEST_PACKETS: usize = MAX_NEWEST_KEYS - 2;

/// The most values in one enum or in one packet. A packet is counted with its structs expanded and with one item in
/// each list. Without this limit, a few lines of nested structs could describe a type of any size.
pub const MAX_SCHEMA_VALUES: usize = 4096;

/// The most characters in a name within a schema. C# limits the length of a type's full name.
pub const MAX_SCHEMA_NAME_CHARS: usize = 64;

/// The most bytes of UTF-8 in the schema's own name, which the server sends to a client that it refuses.
pub const MAX_SCHEMA_TITLE_BYTES: usize = 64;

/// The most attributes on one element, and the most namespaces in one file. The XML parser's time is quadratic in
/// both.
pub const MAX_SCHEMA_ATTRIBUTES: usize = 128;

/// The most mistakes that are reported for one schema.
pub const MAX_SCHEMA_MISTAKES: usize = 1000;

/// The default for the most bytes in a message's string, and for the most items in a message's list. It is the most
/// that the 16-bit lengths of a classic packet list allow.
pub const DEFAULT_MAX_LENGTH: u32 = 65_535;

/// The default for the most bytes in an entity's string. Such a string takes 9 of its kind's components.
pub const DEFAULT_LABEL_BYTES: u32 = 32;

// Levels

/// The most bytes in a level file. The same limit applies separately to the total of the buffers that a glTF file
/// names. An OBJ file with the most triangles allowed takes about half of it.
pub const MAX_LEVEL_FILE_BYTES: usize = 256 << 20;

/// The most triangles in a level. Colliders have far fewer triangles than the meshes that are drawn.
pub const MAX_LEVEL_TRIANGLES: usize = 2_000_000;

/// The most vertices in a level. This is enough even if the triangles share no vertices.
pub const MAX_LEVEL_VERTICES: usize = 3 * MAX_LEVEL_TRIANGLES;

/// The most corners of one OBJ face. Triangulating a face takes quadratic time in the worst case.
pub const MAX_LEVEL_FACE_CORNERS: usize = 4096;

/// The largest distance from the origin to a level's vertex, in metres along each axis. Beyond it, an `f32` does
/// not have the millimetre precision that collision needs.
pub const MAX_LEVEL_COORDINATE_METRES: f32 = 16_384.0;

/// The most cells in the grid from which a navmesh is built, counting each storey separately. Recast indexes them
/// with 24 bits.
pub const MAX_NAVMESH_CELLS: usize = (1 << 24) - 1;

/// The most corners in one path. A longer path is truncated, and the search is repeated from its end.
pub const MAX_PATH_CORNERS: usize = 32;

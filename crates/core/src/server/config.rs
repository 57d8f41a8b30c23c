//! A server's settings.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use roomcast_wire::limits::{
    DEFAULT_ROOM_LINGER, DEFAULT_TOKEN_LIFETIME, MAX_MESSAGE_BYTES, MAX_PLAYERS, MAX_TICK_RATE,
    MAX_TOKEN_ADDRESSES,
};

use crate::netcode::{DEFAULT_PROTOCOL_ID, PrivateKey, RoomName};
use crate::room::App;
use crate::saves::StoreAddress;

/// The maximum size of the pool of effects, and of the pool of monsters.
const MAX_POOL_SLOTS: usize = 1 << 22;

/// A server's settings. The defaults are suitable for development on one machine.
#[derive(Debug, Clone)]
#[must_use]
pub struct Config {
    #[doc(hidden)]
    pub listen: SocketAddr,
    #[doc(hidden)]
    pub public_addresses: Vec<SocketAddr>,
    #[doc(hidden)]
    pub key: Option<PrivateKey>,
    pub(crate) protocol_id: u64,
    #[doc(hidden)]
    pub max_token_lifetime: Duration,
    #[doc(hidden)]
    pub tick_rate: u16,
    #[doc(hidden)]
    pub max_players: usize,
    #[doc(hidden)]
    pub max_rooms: usize,
    #[doc(hidden)]
    pub max_effects: usize,
    #[doc(hidden)]
    pub max_monsters: usize,
    #[doc(hidden)]
    pub buffer_bytes: usize,
    #[doc(hidden)]
    pub default_room: RoomName,
    #[doc(hidden)]
    pub room_linger: Duration,
    pub(crate) rate_control: bool,
    #[doc(hidden)]
    pub portable_socket: bool,
    #[doc(hidden)]
    pub store: Option<StoreAddress>,
}

/// The error for a setting that is outside its valid range.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{name} is {value}; choose a value from {min} to {max}")]
pub struct ConfigError {
    name: &'static str,
    value: usize,
    min: usize,
    max: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 7777).into(),
            public_addresses: Vec::new(),
            key: None,
            protocol_id: DEFAULT_PROTOCOL_ID,
            max_token_lifetime: DEFAULT_TOKEN_LIFETIME,
            tick_rate: 30,
            max_players: 1024,
            max_rooms: 1024,
            max_effects: 16_384,
            max_monsters: 32_768,
            buffer_bytes: 256 << 20,
            default_room: RoomName::new("lobby").expect("it is short and plain"),
            room_linger: DEFAULT_ROOM_LINGER,
            rate_control: true,
            portable_socket: false,
            store: None,
        }
    }
}

macro_rules! setters {
    ($($(#[$doc:meta])+ $name:ident: $type:ty,)+) => {$(
        $(#[$doc])+
        pub fn $name(self, $name: $type) -> Self {
            Self { $name, ..self }
        }
    )+};
}

impl Config {
    setters! {
        /// Sets the UDP address to bind. The default is 127.0.0.1:7777. Port 0 selects a free port.
        listen: SocketAddr,
        /// Sets the protocol id that connect tokens must contain. Use it if your token service does not use
        /// [`DEFAULT_PROTOCOL_ID`].
        protocol_id: u64,
        /// Sets the longest lifetime that an accepted connect token may have. The default is 30 s.
        max_token_lifetime: Duration,
        /// Sets the number of ticks per second. The default is 30.
        tick_rate: u16,
        /// Sets the maximum number of players in all rooms together. The default is 1,024.
        max_players: usize,
        /// Sets the maximum number of open rooms on each event loop. The default is 1,024.
        max_rooms: usize,
        /// Sets the maximum number of playing effects in all rooms of one event loop. The default is 16,384.
        max_effects: usize,
        /// Sets the maximum number of spawners' monsters in all rooms of one event loop. The default is 32,768.
        max_monsters: usize,
        /// Sets the size in bytes of each event loop's buffers for messages that wait to be sent, acked or
        /// reassembled. The default is 256 MiB. Only the part that has been used occupies physical memory.
        buffer_bytes: usize,
        /// Sets the room that a client joins if its token names no room. The default is `lobby`.
        default_room: RoomName,
        /// Sets how long a room stays open when it has no players and no reservations. The default is 5 s.
        room_linger: Duration,
        /// Sets whether the send rate to each client adapts to its link (congestion control). It is on by default.
        rate_control: bool,
        /// Sets whether Linux uses one system call per datagram, as Windows and macOS do, instead of batched calls.
        /// It is off by default.
        portable_socket: bool,
    }

    /// Adds an address at which clients reach the server. If you add none, the bound address is used.
    pub fn public_address(mut self, address: SocketAddr) -> Self {
        self.public_addresses.push(address);
        self
    }

    /// Sets the private key that the server shares with the token service. If you set none, the server generates a
    /// random key at each start.
    pub fn key(self, key: PrivateKey) -> Self {
        Self { key: Some(key), ..self }
    }

    /// Sets where saved data lives: `sqlite:FILE`, a `postgres://` URL, or `none` to save nothing. By default, a game that
    /// saves anything uses a SQLite file in the working folder, which is named after its schema.
    pub fn store(self, address: impl Into<String>) -> Self {
        Self { store: Some(StoreAddress(address.into())), ..self }
    }

    /// Returns the store that an app uses with these settings.
    #[doc(hidden)]
    pub fn store_for(&self, app: &App) -> Option<StoreAddress> {
        let is_wanted = self.store.is_some() || !app.is_store_optional;
        self.store_or_default(app).filter(|_| is_wanted && app.schema.saves_anything())
    }

    /// Returns the store that these settings name, or the app's default file, even if the app saves nothing.
    #[doc(hidden)]
    pub fn store_or_default(&self, app: &App) -> Option<StoreAddress> {
        let address = self.store.clone().unwrap_or_else(|| {
            let name = app.schema.name().replace(|c: char| !(c.is_alphanumeric() || c == '-'), "_");
            StoreAddress(format!("sqlite:{name}.sqlite"))
        });
        (!address.0.eq_ignore_ascii_case("none")).then_some(address)
    }

    pub(super) fn check_public_addresses(&self) -> Result<(), ConfigError> {
        match self.public_addresses.len() {
            0 => Err(ConfigError {
                name: "the number of public addresses",
                value: 0,
                min: 1,
                max: MAX_TOKEN_ADDRESSES,
            }),
            _ => Ok(()),
        }
    }

    #[doc(hidden)]
    pub fn check(&self) -> Result<(), ConfigError> {
        let ranges = [
            ("tick_rate", self.tick_rate.into(), 1, MAX_TICK_RATE.into()),
            ("max_players", self.max_players, 1, MAX_PLAYERS),
            ("max_rooms", self.max_rooms, 1, MAX_PLAYERS),
            ("max_effects", self.max_effects, 0, MAX_POOL_SLOTS),
            ("max_monsters", self.max_monsters, 0, MAX_POOL_SLOTS),
            ("buffer_bytes", self.buffer_bytes, 2 * MAX_MESSAGE_BYTES, u32::MAX as usize),
        ];
        for (name, value, min, max) in ranges {
            if !(min..=max).contains(&value) {
                return Err(ConfigError { name, value, min, max });
            }
        }
        Ok(())
    }
}

//! The server's settings. Each field is a flag, a `ROOMCAST_*` variable and a key of the config file.

use std::fmt;
use std::net::SocketAddr;
use std::num::ParseIntError;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Args};
use roomcast_core::saves::StoreAddress;
use roomcast_wire::limits::{
    DEFAULT_DRAIN_TIMEOUT, DEFAULT_RECORD_BYTES, MAX_SETTING_SECONDS, MAX_SWARM_DELAY_MS, MAX_THREADS,
    MAX_TOKEN_ADDRESSES, RECORD_BYTES,
};
use serde::{Deserialize, Serialize};

use super::{Exit, RegisteredGame, files, logs};
use crate::ops::record::RecordOptions;
use crate::ops::{AuthOptions, DirectoryUrl, Methods, Options, Tls, is_loopback};
use crate::{App, Conditions, Config, DEFAULT_PROTOCOL_ID};

#[derive(Debug, Args, Serialize, Deserialize)]
pub(super) struct Settings {
    /// The game to run
    #[arg(long, env = "ROOMCAST_GAME", value_name = "NAME")]
    pub(super) game: Option<String>,
    /// Serve this XML schema with no game code, in place of a game [default: none]
    #[arg(long, env = "ROOMCAST_SCHEMA", value_name = "FILE")]
    pub(super) schema: Option<PathBuf>,
    /// The UDP address to bind; port 0 picks a free one
    #[arg(long, env = "ROOMCAST_LISTEN", value_name = "ADDR", default_value_t = Config::default().listen)]
    listen: SocketAddr,
    /// The address at which clients reach the server; may be repeated, and port 0 means the bound port [default: the
    /// bound address]
    #[arg(long, env = "ROOMCAST_PUBLIC_ADDRESS", value_name = "ADDR", value_delimiter = ',')]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    public_address: Vec<SocketAddr>,
    /// The HTTP address to bind; an address other than loopback needs --secret-file, --auth or --open
    #[arg(long, env = "ROOMCAST_HTTP", value_name = "ADDR", default_value_t = Options::default().http)]
    http: SocketAddr,
    /// The private key, which is shared with the service that issues tokens [default: a key for this run only]
    #[arg(long, env = "ROOMCAST_KEY_FILE", value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// The bearer secret of the HTTP routes [default: none]
    #[arg(long, env = "ROOMCAST_SECRET_FILE", value_name = "FILE")]
    secret_file: Option<PathBuf>,
    /// Let anyone use /v1/join without the secret
    #[arg(long, env = "ROOMCAST_OPEN", switch(false))]
    open: bool,
    /// Let players sign in: `guest`, or `jwks=URL,issuer=ISSUER,audience=AUDIENCE` for an OpenID provider; may be
    /// repeated [default: none]
    #[arg(long, env = "ROOMCAST_AUTH", value_name = "METHOD")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    auth: Vec<String>,
    /// Serve HTTPS with this PEM certificate chain, which is loaded again when it changes [default: none]
    #[arg(long, env = "ROOMCAST_TLS_CERT", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The PEM private key of --tls-cert [default: none]
    #[arg(long, env = "ROOMCAST_TLS_KEY", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Ticks in a second
    #[arg(long, env = "ROOMCAST_TICK_RATE", value_name = "HZ", default_value_t = Config::default().tick_rate)]
    tick_rate: u16,
    /// The maximum number of players on the whole server
    #[arg(long, env = "ROOMCAST_MAX_PLAYERS", value_name = "N", default_value_t = Config::default().max_players)]
    max_players: usize,
    /// The number of event loops; each has its own rooms, and they use consecutive ports
    #[arg(long, env = "ROOMCAST_THREADS", value_name = "N", default_value_t = 1)]
    threads: u16,
    /// Share rooms with other servers through Valkey or Redis at this redis:// URL [default: none]
    #[arg(long, env = "ROOMCAST_DIRECTORY", hide_env_values = true, value_name = "URL")]
    directory: Option<String>,
    /// Where saved data lives: sqlite:FILE, a postgres:// URL, or none [default: a SQLite file that is named after the
    /// game, if it saves anything or has --auth]
    #[arg(long, env = "ROOMCAST_STORE", hide_env_values = true, value_name = "STORE")]
    store: Option<String>,
    /// Report to the Agones sidecar at AGONES_SDK_HTTP_PORT, and take the public address from it
    #[arg(long, env = "ROOMCAST_AGONES", switch(false))]
    agones: bool,
    /// Record every room into this folder, for `replay` [default: none]
    #[arg(long, env = "ROOMCAST_RECORD", value_name = "DIR")]
    record: Option<PathBuf>,
    /// The maximum total size of the recordings; old ones are deleted to stay within it
    #[arg(long, env = "ROOMCAST_RECORD_MAX_BYTES", value_name = "N", default_value_t = DEFAULT_RECORD_BYTES)]
    record_max_bytes: u64,
    /// How long SIGTERM waits for the rooms to empty
    #[arg(long, env = "ROOMCAST_DRAIN_SECONDS", value_name = "N")]
    #[arg(default_value_t = DEFAULT_DRAIN_TIMEOUT.as_secs())]
    drain_seconds: u64,
    /// The maximum number of open rooms on each event loop
    #[arg(long, env = "ROOMCAST_MAX_ROOMS", value_name = "N", default_value_t = Config::default().max_rooms)]
    max_rooms: usize,
    /// The maximum number of playing effects on each event loop
    #[arg(long, env = "ROOMCAST_MAX_EFFECTS", value_name = "N", default_value_t = Config::default().max_effects)]
    max_effects: usize,
    /// The maximum number of monsters from spawners on each event loop
    #[arg(long, env = "ROOMCAST_MAX_MONSTERS", value_name = "N")]
    #[arg(default_value_t = Config::default().max_monsters)]
    max_monsters: usize,
    /// The buffer size for queued messages on each event loop; only the part that has been used is resident
    #[arg(long, env = "ROOMCAST_BUFFER_BYTES", value_name = "N")]
    #[arg(default_value_t = Config::default().buffer_bytes)]
    buffer_bytes: usize,
    /// The room for a token that names no room
    #[arg(long, env = "ROOMCAST_DEFAULT_ROOM", value_name = "NAME")]
    #[arg(default_value_t = Config::default().default_room.to_string())]
    default_room: String,
    /// How long an empty room stays open
    #[arg(long, env = "ROOMCAST_ROOM_LINGER_SECONDS", value_name = "N")]
    #[arg(default_value_t = Config::default().room_linger.as_secs())]
    room_linger_seconds: u64,
    /// The lifetime of this server's tokens, and the longest that it accepts
    #[arg(long, env = "ROOMCAST_TOKEN_SECONDS", value_name = "N")]
    #[arg(default_value_t = Config::default().max_token_lifetime.as_secs())]
    token_seconds: u64,
    /// The connection timeout in the tokens that this server issues
    #[arg(long, env = "ROOMCAST_TIMEOUT_SECONDS", value_name = "N")]
    #[arg(default_value_t = Options::default().connection_timeout.as_secs())]
    timeout_seconds: u64,
    /// The protocol id that tokens must contain
    #[arg(long, env = "ROOMCAST_PROTOCOL_ID", value_name = "N", default_value_t)]
    protocol_id: ProtocolId,
    /// Adapt the send rate to each client's link (congestion control)
    #[arg(long, env = "ROOMCAST_RATE_CONTROL", switch(true))]
    rate_control: bool,
    /// Make one plain system call for each datagram, as on Windows and macOS
    #[arg(long, env = "ROOMCAST_PORTABLE_SOCKET", switch(false))]
    portable_socket: bool,
    /// For development: the share of every client's datagrams to lose in each direction, from 0 to 1
    #[arg(
        long,
        env = "ROOMCAST_LOSS",
        value_name = "P",
        default_value_t = 0.0,
        allow_negative_numbers = true
    )]
    pub(super) loss: f64,
    /// For development: delay each direction by this much
    #[arg(long, env = "ROOMCAST_LATENCY_MS", value_name = "N", default_value_t = 0)]
    pub(super) latency_ms: u64,
    /// For development: vary that delay by up to this much either way
    #[arg(long, env = "ROOMCAST_JITTER_MS", value_name = "N", default_value_t = 0)]
    pub(super) jitter_ms: u64,
    /// The lowest level that is logged
    #[arg(
        long,
        env = "ROOMCAST_LOG_LEVEL",
        value_name = "LEVEL",
        ignore_case = true,
        default_value = "info"
    )]
    pub(super) log_level: logs::Level,
    /// The format of each log line
    #[arg(
        long,
        env = "ROOMCAST_LOG_FORMAT",
        value_name = "FORMAT",
        ignore_case = true,
        default_value = "text"
    )]
    pub(super) log_format: logs::Format,
}

impl Settings {
    /// Checks everything that can be checked without a socket, and reads the key and the secret.
    pub(super) fn options(&self, game: &RegisteredGame) -> Result<Options, Exit> {
        // Building a game can be slow, and only one that saves anything is needed here.
        if game.schema().saves_anything() {
            self.store_of(&game.app())?;
        }
        within("threads", self.threads.into(), 1..=MAX_THREADS.into())?;
        self.check_addresses()?;
        let max_bytes = within("record_max_bytes", self.record_max_bytes, RECORD_BYTES)?;
        Ok(Options {
            config: self.config()?,
            threads: self.threads,
            conditions: self.conditions()?,
            http: self.http,
            secret: self.secret_file.as_deref().map(files::secret).transpose()?,
            is_join_open: self.open,
            auth: self.auth(game)?,
            tls: self.tls()?,
            connection_timeout: seconds("timeout_seconds", self.timeout_seconds, 1)?,
            drain_timeout: seconds("drain_seconds", self.drain_seconds, 0)?,
            obeys_signals: true,
            directory: self.directory.as_deref().map(str::parse).transpose().map_err(Exit::usage)?,
            agones_port: None,
            metrics: Default::default(),
            schema_file: self.schema.clone(),
            record: self.record.clone().map(|folder| RecordOptions { folder, max_bytes }),
        })
    }

    /// Returns the Agones sidecar's port. This is separate from the other options, so that `check` can validate a
    /// file for Agones outside a GameServer.
    pub(super) fn agones_port(&self) -> Result<Option<u16>, Exit> {
        if !self.agones {
            return Ok(None);
        }
        match std::env::var("AGONES_SDK_HTTP_PORT").ok().and_then(|port| port.parse().ok()) {
            Some(port) => Ok(Some(port)),
            None => {
                Err(Exit::usage("AGONES_SDK_HTTP_PORT names no port; run in a GameServer, or drop --agones"))
            }
        }
    }

    fn auth(&self, game: &RegisteredGame) -> Result<Option<AuthOptions>, Exit> {
        if self.auth.is_empty() {
            return Ok(None);
        }
        let methods = Methods::parse(&self.auth).map_err(Exit::usage)?;
        if self.open {
            return Err(Exit::usage(
                "with --open, a banned player could join without signing in; drop --open, or drop --auth",
            ));
        }
        let store = self.account_store_of(&game.app())?;
        let store =
            store.ok_or_else(|| Exit::usage("--auth keeps its accounts in the store; drop --store none"))?;
        Ok(Some(AuthOptions { methods, store }))
    }

    fn conditions(&self) -> Result<Conditions, Exit> {
        if !(0.0..=1.0).contains(&self.loss) {
            return Err(Exit::usage(format!("loss is {}; give a share from 0 to 1, such as 0.1", self.loss)));
        }
        let delay = |name, ms| within(name, ms, 0..=MAX_SWARM_DELAY_MS).map(Duration::from_millis);
        Ok(Conditions::default()
            .loss(self.loss as f32)
            .latency(delay("latency_ms", self.latency_ms)?)
            .jitter(delay("jitter_ms", self.jitter_ms)?))
    }

    fn tls(&self) -> Result<Option<Tls>, Exit> {
        match (&self.tls_cert, &self.tls_key) {
            (Some(certificate), Some(key)) => Tls::load(certificate, key).map(Some).map_err(Exit::usage),
            (None, None) => Ok(None),
            _ => {
                Err(Exit::usage("HTTPS needs a certificate and its key; give both --tls-cert and --tls-key"))
            }
        }
    }

    /// Returns the store that the app uses.
    pub(super) fn store_of(&self, app: &App) -> Result<Option<StoreAddress>, Exit> {
        self.check_shared(self.with_store(Config::default())?.store_for(app))
    }

    /// Returns the store of the accounts, which an app has even if it saves nothing.
    pub(super) fn account_store_of(&self, app: &App) -> Result<Option<StoreAddress>, Exit> {
        self.check_shared(self.with_store(Config::default())?.store_or_default(app))
    }

    fn check_shared(&self, address: Option<StoreAddress>) -> Result<Option<StoreAddress>, Exit> {
        if address.is_some() && self.store.is_none() && self.directory.is_some() {
            return Err(Exit::usage(
                "servers that share a directory must share their saves and accounts, and by default each would have a file of its \
                 own; add --store postgres://…, or --store sqlite:FILE if they are all on this machine",
            ));
        }
        Ok(address)
    }

    fn with_store(&self, config: Config) -> Result<Config, Exit> {
        let Some(address) = &self.store else { return Ok(config) };
        redacted_store(address).map(|_| config.store(address))
    }

    /// Hides the passwords of the directory and the store, so that the settings can be printed.
    pub(super) fn without_passwords(self) -> Self {
        let directory = self.directory.and_then(|url| url.parse::<DirectoryUrl>().ok());
        let store = self.store.and_then(|address| redacted_store(&address).ok());
        Self { directory: directory.map(|url| url.to_string()), store, ..self }
    }

    fn config(&self) -> Result<Config, Exit> {
        let default_room = self.default_room.parse();
        let default_room = default_room.map_err(|error| Exit::usage(format!("default_room: {error}")))?;
        let mut config = Config::default()
            .listen(self.listen)
            .protocol_id(self.protocol_id.0)
            .max_token_lifetime(seconds("token_seconds", self.token_seconds, 1)?)
            .tick_rate(self.tick_rate)
            .max_players(self.max_players)
            .max_rooms(self.max_rooms)
            .max_effects(self.max_effects)
            .max_monsters(self.max_monsters)
            .buffer_bytes(self.buffer_bytes)
            .default_room(default_room)
            .room_linger(seconds("room_linger_seconds", self.room_linger_seconds, 0)?)
            .rate_control(self.rate_control)
            .portable_socket(self.portable_socket);
        config.public_addresses.clone_from(&self.public_address);
        config.key = self.key_file.as_deref().map(files::key).transpose()?;
        config.check().map_err(Exit::usage)?;
        self.with_store(config)
    }

    fn check_addresses(&self) -> Result<(), Exit> {
        let listen = self.listen;
        let public = &self.public_address;
        let http = self.http;
        let threads = self.threads;
        let is_wildcard = |address: &SocketAddr| address.ip().to_canonical().is_unspecified();
        let last_port = u16::MAX - (threads - 1);
        let problem = if let Some(wildcard) = public.iter().find(|address| is_wildcard(address)) {
            format!("no client can send to {wildcard}; set --public-address to one that they can reach")
        } else if public.is_empty() && is_wildcard(&listen) && !self.agones {
            format!("no token can name the wildcard {listen}; add --public-address, as clients reach it")
        } else if public.len() > MAX_TOKEN_ADDRESSES {
            format!("a token cannot list {} public addresses; give up to {MAX_TOKEN_ADDRESSES}", public.len())
        } else if public.iter().chain([&listen]).any(|address| address.port() > last_port) {
            format!("{threads} threads need {threads} ports in a row; choose a port up to {last_port}")
        } else if !is_loopback(http.ip()) && self.secret_file.is_none() && !self.open && self.auth.is_empty()
        {
            format!(
                "other machines can reach HTTP on {http}; add --secret-file, or --auth, or --open to let anyone join"
            )
        } else {
            return Ok(());
        };
        Err(Exit::usage(problem))
    }
}

/// Checks a store's address, and returns it without its password.
fn redacted_store(address: &str) -> Result<String, Exit> {
    if address.eq_ignore_ascii_case("none") {
        return Ok("none".into());
    }
    #[cfg(feature = "store")]
    return address
        .parse::<roomcast_store::Address>()
        .map(|address| address.to_string())
        .map_err(Exit::usage);
    #[cfg(not(feature = "store"))]
    Err(Exit::usage("this build has no store; add the feature `store` to its dependency on roomcast"))
}

fn within(name: &str, value: u64, range: RangeInclusive<u64>) -> Result<u64, Exit> {
    if range.contains(&value) {
        return Ok(value);
    }
    let (min, max) = range.into_inner();
    Err(Exit::usage(format!("{name} is {value}; choose a value from {min} to {max}")))
}

fn seconds(name: &str, value: u64, min: u64) -> Result<Duration, Exit> {
    within(name, value, min..=MAX_SETTING_SECONDS).map(Duration::from_secs)
}

trait Switch {
    /// Makes a flag that `--name` turns on and `--name=false` turns off, so that it can override a variable or the
    /// file.
    fn switch(self, default: bool) -> Self;
}

impl Switch for Arg {
    fn switch(self, default: bool) -> Self {
        self.action(ArgAction::Set)
            .value_parser(BoolishValueParser::new())
            .value_name("BOOL")
            .hide_possible_values(true)
            .required(false)
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
            .default_value(if default { "true" } else { "false" })
    }
}

/// A protocol id, written in decimal, or in hexadecimal after `0x`. A file may quote it, because TOML's integers have
/// only 63 bits.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(super) struct ProtocolId(pub(super) u64);

impl Default for ProtocolId {
    fn default() -> Self {
        Self(DEFAULT_PROTOCOL_ID)
    }
}

impl FromStr for ProtocolId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        let hex = text.strip_prefix("0x").or(text.strip_prefix("0X"));
        hex.map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16)).map(Self)
    }
}

impl TryFrom<toml::Value> for ProtocolId {
    type Error = ParseIntError;

    fn try_from(value: toml::Value) -> Result<Self, ParseIntError> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}

impl fmt::Display for ProtocolId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl Serialize for ProtocolId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

//! What a peer says about its schema, and what that alone shows about two peers.

use std::fmt;

use crate::world::Schema;

/// Identifies a peer's schema.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct SchemaId {
    /// The schema's fingerprint.
    pub fingerprint: u64,
    /// The schema's version.
    pub version: u32,
    /// The oldest version that the peer accepts.
    pub oldest_version: u32,
    /// Whether the peer can work with another fingerprint. That needs the schema's description.
    pub is_described: bool,
}

/// How well two schemas fit, judging by their ids.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SchemaFit {
    /// They cannot work together.
    No,
    /// Their fingerprints differ and their versions do not. Only their descriptions can show whether they work together.
    Unknown,
    /// Their fingerprints are equal, or each accepts the other's version.
    Declared,
}

impl SchemaId {
    /// Returns the id of a schema.
    pub fn of(schema: &Schema) -> Self {
        Self {
            fingerprint: schema.fingerprint(),
            version: schema.version(),
            oldest_version: schema.oldest_version(),
            is_described: !schema.description.is_empty(),
        }
    }

    /// Returns how well the two fit. The order does not matter.
    pub fn fit(self, other: Self) -> SchemaFit {
        if self.version < other.oldest_version || other.version < self.oldest_version {
            SchemaFit::No
        } else if self.fingerprint == other.fingerprint {
            SchemaFit::Declared
        } else if !(self.is_described && other.is_described) {
            SchemaFit::No
        } else if self.version == other.version {
            SchemaFit::Unknown
        } else {
            SchemaFit::Declared
        }
    }

    /// Says why a server with this schema cannot take a client.
    pub fn mismatch(self, client: Self) -> String {
        let too_old = |older: &str, version: u32, newer: &str, oldest: u32| {
            format!(
                "the {older}'s schema is version {version}, and the {newer} needs {oldest} or later; update the {older}"
            )
        };
        if client.version < self.oldest_version {
            too_old("client", client.version, "server", self.oldest_version)
        } else if self.version < client.oldest_version {
            too_old("server", self.version, "client", client.oldest_version)
        } else {
            format!("the server has the schema {self}, and the client {client}; update the older")
        }
    }
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x} (version {})", self.fingerprint, self.version)
    }
}

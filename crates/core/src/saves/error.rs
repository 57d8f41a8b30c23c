//! The errors of a store.

use std::fmt::Display;

/// Why a store did not carry out a request.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct StoreError {
    /// The cause, for programs.
    pub kind: StoreErrorKind,
    /// The cause and its remedy, for the server's log. No client receives it.
    pub message: String,
}

/// The causes of a [`StoreError`]. A commit is retried after each of them, except `Fenced`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StoreErrorKind {
    /// The database cannot be reached, or did not answer in time. A commit may have been applied.
    Unavailable,
    /// The database's disk is full.
    Full,
    /// The database or one of its rows is damaged.
    Damaged,
    /// This build cannot read the save. A newer build has migrated it, a value does not fit, or a migration failed.
    Incompatible,
    /// Another owner has loaded something that the commit writes. Nothing of the commit was applied.
    Fenced,
}

impl StoreError {
    /// Creates an error.
    pub fn new(kind: StoreErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }
}

impl StoreErrorKind {
    /// Every kind, in the order of declaration.
    pub const ALL: [Self; 5] =
        [Self::Unavailable, Self::Full, Self::Damaged, Self::Incompatible, Self::Fenced];

    /// Returns the kind's name in metrics and logs.
    pub fn label(self) -> &'static str {
        match self {
            Self::Unavailable => "unavailable",
            Self::Full => "full",
            Self::Damaged => "damaged",
            Self::Incompatible => "incompatible",
            Self::Fenced => "fenced",
        }
    }
}

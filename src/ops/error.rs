//! The reasons why a whole server cannot start or continue.

use std::io;

use roomcast_core::saves::StoreError;
use roomcast_wire::limits::STOP_TIMEOUT;

use super::agones::AgonesError;
use super::directory::DirectoryError;
use super::http::ListenError;
use super::loops::LoopStartError;
use super::record::RecordError;
use crate::ServerError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ServiceError {
    #[error(transparent)]
    Loop(#[from] ServerError),
    #[error(transparent)]
    Http(#[from] ListenError),
    #[error(transparent)]
    Directory(#[from] DirectoryError),
    #[error(transparent)]
    Agones(#[from] AgonesError),
    #[error(transparent)]
    Record(#[from] RecordError),
    #[error(transparent)]
    Store(StoreError),
    #[error("the system refused a thread or a file: {0}; raise this user's limits (`ulimit -a`)")]
    Io(io::Error),
    #[error("one of the server's threads panicked; please report the message above")]
    Panicked,
    #[error("an event loop did not stop within {STOP_TIMEOUT:?}; look for a hook of the game that blocks")]
    Hung,
}

impl From<io::Error> for ServiceError {
    /// [`Workers::start`](crate::host::Workers::start) returns the store's error inside an I/O error.
    fn from(error: io::Error) -> Self {
        error.downcast().map_or_else(Self::Io, Self::Store)
    }
}

impl From<LoopStartError> for ServiceError {
    fn from(error: LoopStartError) -> Self {
        match error {
            LoopStartError::Spawn(error) => Self::Io(error),
            LoopStartError::Bind(error) => Self::Loop(error),
            LoopStartError::Panicked => Self::Panicked,
        }
    }
}

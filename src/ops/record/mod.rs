//! Writes recordings to disk, and replays them. `docs/recording.md` describes the format.
//!
//! Rooms fill the pages of a [`Spool`](roomcast_core::room::Spool) without blocking. Everything that can block or
//! fail runs here, on the recorder's thread. A failure can stop a recording, but never a game.

mod file;
mod recorder;
mod replay;
mod retention;
mod store;
#[cfg(test)]
mod tests;

pub use file::write_block;
pub(crate) use file::{Ending, ReadError};
pub(crate) use recorder::{RecordError, RecordOptions, Recorder};
pub use replay::Replay;
pub(crate) use replay::ReplayReport;

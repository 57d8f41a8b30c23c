//! A UDP room server for multiplayer games.

#![allow(dead_code, unused_imports)]

#[doc(hidden)]
pub mod internals;
pub mod limits;

mod pool;
mod sync;
mod wire;

pub use pool::{ObjectHandle, ObjectPool, ObjectPoolBuilder, ObjectPoolError, Scoped};

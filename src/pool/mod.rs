//! Pools, which keep allocation out of the tick.
//!
//! [`SlotPool`] has a fixed size and is shared between threads. [`ObjectPool`] grows on demand, runs hooks
//! and belongs to one game.

mod object;
mod slot;

pub use object::{ObjectHandle, ObjectPool, ObjectPoolBuilder, ObjectPoolError, Scoped};
pub use slot::{Lease, SlotHandle, SlotPool};

//! What C# may use during one hook: the room, and the native state that belongs to its game.

use std::any::Any;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use roomcast::codec::{Encoded, encode};
use roomcast::metrics::GaugeShare;
use roomcast::table::AnyValue;
use roomcast::{EntityId, Pending, Room, Timer, Weapon};

use crate::mirrored::{FoundEntity, Vector3};
use crate::types::Bytes;

/// The Rust values that a C# game refers to by number.
#[derive(Default)]
pub struct GameState {
    /// The open calls to clients, each with its tag.
    pub calls: Vec<(u64, Pending<Encoded<Vec<u8>>>)>,
    /// The timers that are set, by tag, each with whether it repeats.
    pub timers: HashMap<u64, (Timer, bool)>,
    pub weapons: Vec<Weapon>,
    /// The room's parts of gauges, by the address of each gauge.
    pub gauges: HashMap<usize, GaugeShare>,
    /// The result of the last function that returned bytes.
    pub bytes: Vec<u8>,
    /// The result of the last query.
    found: Vec<FoundEntity>,
}

impl GameState {
    /// Returns the encoded value of a field, or no bytes.
    pub fn value(&mut self, value: Option<AnyValue>) -> Bytes {
        self.bytes.clear();
        if let Some(value) = value {
            encode(&value, &mut self.bytes).expect("a stored value is valid");
        }
        Bytes::new(&self.bytes)
    }

    pub fn list(&mut self, entities: impl Iterator<Item = (EntityId, Vector3)>) -> Bytes {
        self.found.clear();
        self.found.extend(entities.map(FoundEntity::from));
        Bytes::of_items(&self.found)
    }
}

pub struct Scope<'a> {
    pub room: &'a mut Room,
    pub state: &'a mut GameState,
    /// A panic cannot unwind through C#. It waits here, and closes the room when the hook has returned.
    pub panic: Option<Box<dyn Any + Send>>,
}

impl Scope<'_> {
    /// Runs the body of an exported function. After a panic, it returns the default value.
    #[inline]
    pub fn run<T: Default>(&mut self, body: impl FnOnce(&mut Room, &mut GameState) -> T) -> T {
        catch_unwind(AssertUnwindSafe(|| body(self.room, self.state))).unwrap_or_else(|panic| {
            self.panic = Some(panic);
            T::default()
        })
    }
}

/// Returns an optional value through an out parameter.
pub fn write_some<T>(out: &mut T, value: Option<impl Into<T>>) -> bool {
    value.map(|value| *out = value.into()).is_some()
}

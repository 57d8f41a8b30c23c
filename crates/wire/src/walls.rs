//! The handle through which a level gives its walls to a room, and the room gives them to the map.

use std::panic::UnwindSafe;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

type Trace = Box<dyn FnOnce() -> Outline + Send + UnwindSafe>;

/// A level's walls, for the map to draw. `Level::walls` returns them, and `Room::show_walls` takes them.
#[derive(Debug, Clone)]
pub struct Walls {
    id: u64,
    outline: Arc<LazyLock<Outline, Trace>>,
}

/// A level's walls as they look from above.
#[derive(Debug)]
pub struct Outline {
    /// The x and z of each segment's start, and then of its end.
    pub segments: Vec<[f32; 4]>,
    /// The number of segments that were omitted because of [`MAX_MAP_WALLS`](crate::limits::MAX_MAP_WALLS).
    pub left_out: usize,
}

impl Walls {
    #[doc(hidden)]
    pub fn new(trace: impl FnOnce() -> Outline + Send + UnwindSafe + 'static) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            outline: Arc::new(LazyLock::new(Box::new(trace))),
        }
    }

    /// Returns a number that no other walls in this process have.
    #[doc(hidden)]
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Returns the outline. The first call computes it, which can take seconds, so an event loop must not call this.
    #[doc(hidden)]
    pub fn outline(&self) -> &Outline {
        &self.outline
    }
}

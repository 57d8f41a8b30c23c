//! Checks lag compensation. A rewound field must have the value that the game gave it in the rewound tick.

use std::collections::VecDeque;
use std::time::Duration;

use roomcast::{EntityId, Field, PlayerId, Rewind, Room};

use super::check::{CheckResult, ensure};
use super::protocol::{CRATE, FIELDS_BY_KIND};

const CAP: Duration = Duration::from_millis(300);

/// The game's own history of one field of the crates. The newest tick is first.
pub(super) struct CrateHistory {
    field: Field<i32>,
    ticks: VecDeque<Vec<(EntityId, Option<i32>)>>,
}

impl CrateHistory {
    /// Turns on the room's history of the same field.
    pub(super) fn start(room: &mut Room) -> Self {
        let [field, ..] = FIELDS_BY_KIND[CRATE.index()].numbers.expect("a crate has them");
        room.set_rewind(Rewind::up_to(CAP));
        room.rewind_field(field).expect("it is in the schema");
        Self { field, ticks: VecDeque::new() }
    }

    /// Call it in every tick, after the last change to the field.
    pub(super) fn record(&mut self, room: &Room) {
        self.ticks.truncate(CAP.div_duration_f32(room.tick_period()) as usize + 2);
        self.ticks.push_front(room.entities(CRATE).map(|id| (id, room.get(id, self.field))).collect());
    }

    pub(super) fn check(&self, room: &Room, viewer: PlayerId) -> CheckResult {
        let seen = room.as_seen_by(viewer);
        let lag_ticks = seen.age().div_duration_f32(room.tick_period());
        // So close to a tick, the rounded age does not say on which side of it the view is.
        if (lag_ticks - lag_ticks.round()).abs() < 0.001 {
            return Ok(());
        }
        for &(id, value) in self.ticks.get(lag_ticks.ceil() as usize).into_iter().flatten() {
            ensure!(
                room.kind(id).is_none() || seen.get(id, self.field) == value,
                "{id} is not as it was {lag_ticks} ticks ago"
            );
        }
        Ok(())
    }
}

//! The order of the steps in a room's tick.

use super::{Game, Movement, Room};
use crate::stopwatch::Hook;

impl Room {
    pub(super) fn run_tick(&mut self, game: &mut dyn Game) {
        self.ticks += 1;
        self.world.advance();
        self.carry_by_dead_reckoning();
        self.end_grace_periods();
        self.calls.expire(self.time());
        self.expire_groups(game);
        self.expire_effects();
        self.run_timers(game);
        if self.movement == Movement::Inputs {
            self.apply_inputs(game);
        }
        self.process_departures(game);
        self.timed(Hook::Tick, |room| game.tick(room));
        self.process_departures(game);
        self.update_interest(game);
        self.run_spawners(game);
        self.record_history();
        if self.movement == Movement::Inputs {
            self.send_input_results();
        }
    }
}

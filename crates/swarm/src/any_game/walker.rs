//! Plans the moves of a bot that walks, in a game that may refuse or correct any of them.

use std::time::Duration;

use roomcast_core::{Rng, Vec3};
use roomcast_wire::Scale;

const WANDER_METRES_PER_SECOND: f32 = 2.0;

/// How far from its home a bot wanders, on each axis.
const WANDER_METRES: f32 = 10.0;

/// A wandering bot pauses after a refused move. The pause doubles, up to this time, until a move is accepted.
const MAX_PAUSE: Duration = Duration::from_secs(2);

/// The server's position of a bot trails its moves by one RTT. If it trails them by this much more, the game has corrected them.
const MAX_LAG: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Walker {
    rng: Rng,
    low: Vec3,
    high: Vec3,
    precision: Vec3,
    /// The target of the last move, or the server's position if the server has overruled that move.
    position: Vec3,
    /// The position that the server has sent last. A spectator has none.
    confirmed: Option<Vec3>,
    tick_period: Duration,
    round_trip: Duration,
    /// Where the game has placed the player.
    home: Vec3,
    goal: Option<Vec3>,
    pause: Duration,
    resumes_at: Duration,
}

impl Walker {
    pub(super) fn new(axes: [Scale; 3], rng: Rng) -> Self {
        Self {
            rng,
            low: axes.map(|axis| axis.min()).into(),
            high: axes.map(|axis| axis.max()).into(),
            precision: axes.map(|axis| axis.precision()).into(),
            position: Vec3::ZERO,
            confirmed: None,
            tick_period: Duration::ZERO,
            round_trip: Duration::ZERO,
            home: Vec3::ZERO,
            goal: None,
            pause: Duration::ZERO,
            resumes_at: Duration::ZERO,
        }
    }

    pub(super) fn position(&self) -> Vec3 {
        self.position
    }

    /// Starts again from where the game has placed the player.
    pub(super) fn place(&mut self, position: Option<Vec3>) {
        self.confirmed = position;
        self.position = position.unwrap_or_default();
        self.home = self.position;
        self.goal = None;
    }

    pub(super) fn begin_tick(
        &mut self,
        confirmed: Option<Vec3>,
        tick_period: Duration,
        round_trip: Duration,
    ) {
        if self.confirmed.is_none() {
            self.place(confirmed);
        } else if confirmed != self.confirmed {
            self.pause = Duration::ZERO;
        }
        self.confirmed = confirmed;
        self.tick_period = tick_period;
        self.round_trip = round_trip;
    }

    pub(super) fn on_sent(&mut self, to: Vec3) {
        self.position = to;
    }

    pub(super) fn on_refused(&mut self, now: Duration) {
        self.return_to_confirmed();
        self.pause = (2 * self.pause).max(self.tick_period).min(MAX_PAUSE);
        self.resumes_at = now + self.pause;
    }

    /// Returns the move of one tick towards `goal`, unless the bot is already there or has no position.
    pub(super) fn step_towards(&mut self, goal: Vec3, metres_per_second: f32) -> Option<Vec3> {
        let max_lead =
            metres_per_second * (self.round_trip + MAX_LAG).as_secs_f32() + self.precision.length();
        if self.confirmed?.distance(self.position) > max_lead {
            self.return_to_confirmed();
        }
        let stride = metres_per_second * self.tick_period.as_secs_f32();
        let to = self.within_bounds(self.position.move_towards(self.within_bounds(goal), stride));
        (to != self.position).then_some(to)
    }

    /// Returns the move of one tick towards a random point near home.
    pub(super) fn wander(&mut self, now: Duration) -> Option<Vec3> {
        if now < self.resumes_at {
            return None;
        }
        let goal = self.goal.filter(|&goal| goal != self.position).unwrap_or_else(|| self.choose_goal());
        self.goal = Some(goal);
        self.step_towards(goal, WANDER_METRES_PER_SECOND)
    }

    /// The ground is the plane of x and z. If the range is flat on one of those two, it is a 2D game that uses y.
    fn choose_goal(&mut self) -> Vec3 {
        let is_flat = (self.high - self.low).cmplt(self.precision);
        let reach = Vec3::new(1.0, f32::from(is_flat.x || is_flat.z), 1.0) * WANDER_METRES;
        let [low, high] = [self.home - reach, self.home + reach].map(|corner| self.within_bounds(corner));
        let shares = Vec3::from_array(std::array::from_fn(|_| self.rng.within(0.0..1.0)));
        self.within_bounds(low + (high - low) * shares)
    }

    fn return_to_confirmed(&mut self) {
        self.position = self.confirmed.unwrap_or(self.position);
        self.goal = None;
    }

    fn within_bounds(&self, position: Vec3) -> Vec3 {
        position.clamp(self.low, self.high)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TICK: Duration = Duration::from_millis(50);
    const WIDE: Scale = Scale::new(-100.0, 100.0, 0.01);

    /// Wanders for a minute, and returns the moves. `server` returns the position after a move, or `None` to refuse it.
    fn wander(axes: [Scale; 3], start: Vec3, server: impl Fn(Vec3) -> Option<Vec3>) -> Vec<Vec3> {
        let mut walker = Walker::new(axes, Rng::new(1));
        let mut confirmed = start;
        let tick = |tick| {
            walker.begin_tick(Some(confirmed), TICK, Duration::ZERO);
            let to = walker.wander(TICK * tick)?;
            walker.on_sent(to);
            match server(to) {
                Some(position) => confirmed = position,
                None => walker.on_refused(TICK * tick),
            }
            Some(to)
        };
        (0..1200).filter_map(tick).collect()
    }

    fn extent(moves: &[Vec3]) -> (Vec3, Vec3) {
        moves.iter().fold((Vec3::MAX, Vec3::MIN), |(low, high), &to| (low.min(to), high.max(to)))
    }

    #[test]
    fn a_bot_wanders_on_the_ground_near_its_spawn_within_the_bounds_and_at_walking_speed() {
        let moves = wander([WIDE; 3], Vec3::new(97.0, 3.0, 0.0), Some);
        let (low, high) = extent(&moves);
        assert_eq!((moves.len(), low.y, high.y), (1200, 3.0, 3.0));
        assert!(low.x >= 87.0 && high.x <= 100.0 && low.z >= -10.0 && high.z <= 10.0, "{low} {high}");
        assert!(high.x - low.x > 5.0 && high.z - low.z > 5.0, "{low} {high}");
        assert!(moves.windows(2).all(|pair| pair[0].distance(pair[1]) < 0.101));
    }

    #[test]
    fn a_bot_uses_the_axes_that_the_game_has() {
        let flat = Scale::new(0.0, 0.0, 0.01);
        let (low, high) = extent(&wander([WIDE, WIDE, flat], Vec3::ZERO, Some));
        assert!(high.y - low.y > 5.0 && (low.z, high.z) == (0.0, 0.0), "{low} {high}");
        assert_eq!(wander([flat; 3], Vec3::ZERO, Some), []);
    }

    #[test]
    fn a_bot_does_not_walk_away_from_where_the_game_holds_it() {
        let (_, high) = extent(&wander([WIDE; 3], Vec3::ZERO, |to| Some(to.with_x(to.x.min(0.0)))));
        assert!(high.x > 0.0 && high.x < 2.2, "{high}");
    }

    #[test]
    fn a_bot_whose_moves_are_all_refused_seldom_tries_again() {
        assert!((30..40).contains(&wander([WIDE; 3], Vec3::ZERO, |_| None).len()));
    }
}

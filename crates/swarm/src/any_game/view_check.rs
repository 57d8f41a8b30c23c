//! The check of views that is valid in any game. The server tells each bot where its own player is. Every other bot
//! that sees this player must see it at the same position, once it has come to rest.

use std::collections::HashMap;
use std::time::Duration;

use super::Sighting;
use super::scope::Member;
use crate::{CHECK_PERIOD, CHECK_TIMEOUT, Views};

/// How long a view must differ before it is finally wrong. A game may move its players during a check, and the bots then
/// learn about each move at different times.
const MAX_DISAGREEMENT: Duration = Duration::from_secs(CHECK_TIMEOUT.as_secs() / 2);

/// The numbers of the bot that looks, and of the bot that it looks at.
type Pair = (usize, usize);

struct Disagreement {
    /// The subject's [`Member::moved_at`]. A later move starts another disagreement.
    moved_at: Duration,
    since: Duration,
}

#[derive(Default)]
pub(super) struct ViewCheck {
    disagreements: HashMap<Pair, Disagreement>,
}

impl ViewCheck {
    /// Compares one bot's sighting of another with what that bot knows about itself. It counts no view where the two
    /// may rightly differ.
    pub(super) fn compare(
        &mut self,
        pair: Pair,
        subject: &Member,
        sighting: Sighting,
        now: Duration,
        is_final: bool,
    ) -> Views {
        let is_right = match (subject.position, sighting) {
            (None, _) | (_, Sighting::Unseen) => None,
            _ if !subject.has_rested(CHECK_PERIOD, now) => None,
            (Some(_), Sighting::Absent) => Some(false),
            (Some(truth), Sighting::At(seen)) => Some(seen == truth),
        };
        if is_right != Some(false) {
            if !self.disagreements.is_empty() {
                self.disagreements.remove(&pair);
            }
            return Views { checked: is_right.is_some().into(), wrong: 0 };
        }
        let new = || Disagreement { moved_at: subject.moved_at, since: now };
        let disagreement = self.disagreements.entry(pair).or_insert_with(new);
        if disagreement.moved_at != subject.moved_at {
            *disagreement = new();
        }
        let is_wrong = !is_final || now >= disagreement.since + MAX_DISAGREEMENT;
        Views { checked: is_wrong.into(), wrong: is_wrong.into() }
    }
}

#[cfg(test)]
mod tests {
    use roomcast_core::{PlayerId, Vec3};

    use super::*;

    const RIGHT: Views = Views { checked: 1, wrong: 0 };
    const WRONG: Views = Views { checked: 1, wrong: 1 };
    const SKIPPED: Views = Views { checked: 0, wrong: 0 };

    fn seconds(count: u64) -> Duration {
        Duration::from_secs(count)
    }

    fn at_x_since(second: u64) -> Member {
        Member {
            room: 0,
            player: PlayerId::new(1).unwrap(),
            position: Some(Vec3::X),
            moved_at: seconds(second),
        }
    }

    #[test]
    fn only_a_resting_player_who_should_be_seen_is_compared() {
        let spectator = Member { position: None, ..at_x_since(0) };
        for (subject, sighting, expected) in [
            (at_x_since(0), Sighting::At(Vec3::X), RIGHT),
            (at_x_since(0), Sighting::At(Vec3::X * 1.01), WRONG),
            (at_x_since(0), Sighting::Absent, WRONG),
            (at_x_since(0), Sighting::Unseen, SKIPPED),
            (at_x_since(1), Sighting::At(Vec3::Y), SKIPPED),
            (spectator, Sighting::Absent, SKIPPED),
        ] {
            let views = ViewCheck::default().compare((0, 1), &subject, sighting, seconds(1), false);
            assert_eq!(views, expected, "{subject:?} {sighting:?}");
        }
    }

    #[test]
    fn a_view_is_finally_wrong_only_if_the_same_difference_has_lasted() {
        let finally = |moved_at| {
            let mut check = ViewCheck::default();
            check.compare((0, 1), &at_x_since(0), Sighting::At(Vec3::Y), seconds(1), false);
            check.compare((0, 1), &at_x_since(moved_at), Sighting::At(Vec3::Y), seconds(20), true)
        };
        assert_eq!([finally(0), finally(19)], [WRONG, SKIPPED]);
    }
}

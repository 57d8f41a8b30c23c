//! Chooses matches among the waiting tickets. It is a pure function of its arguments.
//!
//! Each ticket in turn, oldest first, is the *anchor* of a match. The anchor's rating window decides which other tickets
//! may join it, and [`fill`] completes the teams. The anchor is always part of its match, so a party gets the players that
//! it needs before a younger ticket can take them.

mod fill;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::time::Duration;

use roomcast_wire::limits::{MAX_PARTY_SIZE, MAX_PLAYERS_PER_ROUND, MAX_STEPS_PER_ROUND};
use roomcast_wire::table::QueueDef;

use self::fill::{Candidates, fill};

/// A player, or a whole party, that waits.
#[derive(Debug, Clone, Copy)]
pub(super) struct Candidate {
    /// Only the tickets of one pool can be matched together.
    pub(super) pool: usize,
    pub(super) players: usize,
    pub(super) rating: f64,
    pub(super) waited: Duration,
}

/// The teams of a match. Each holds indices of tickets, and the first ticket of the first team is the anchor.
pub(super) type Teams = Vec<Vec<usize>>;

#[derive(Debug, Default)]
pub(super) struct Round {
    pub(super) matches: Vec<Teams>,
    /// Where the next round should continue. It is zero if this round has reached the youngest ticket.
    pub(super) resume_at: usize,
}

/// Finds matches among `tickets`, which are sorted from the oldest to the youngest.
///
/// Half of the steps go to the oldest tickets, and the rest to those from `resume_at` on. So old tickets that cannot be
/// matched do not use up every round.
pub(super) fn find_matches(queue: &QueueDef, tickets: &[Candidate], resume_at: usize) -> Round {
    let key = |index: usize| (tickets[index].pool, tickets[index].players, index);
    let fits = |&index: &usize| (1..=queue.team_size().min(MAX_PARTY_SIZE)).contains(&tickets[index].players);
    let mut unmatched: BTreeSet<_> = (0..tickets.len()).filter(fits).map(key).collect();
    let mut matches = Vec::new();
    let mut steps = 0;
    let mut anchor = 0;
    while anchor < tickets.len() {
        if (matches.len() + 1) * queue.size > MAX_PLAYERS_PER_ROUND || steps >= MAX_STEPS_PER_ROUND {
            // The matched tickets will not be in the next round's list.
            let gone = matches.iter().flatten().flatten().filter(|&&index| index < anchor).count();
            return Round { matches, resume_at: anchor - gone };
        }
        if unmatched.contains(&key(anchor)) {
            let candidates = candidates(queue, tickets, &unmatched, anchor, &mut steps);
            if let Some(teams) = fill(queue, (anchor, tickets[anchor].players), &candidates, &mut steps) {
                for &index in teams.iter().flatten() {
                    unmatched.remove(&key(index));
                }
                matches.push(teams);
            }
        }
        anchor += 1;
        if steps >= MAX_STEPS_PER_ROUND / 2 {
            anchor = anchor.max(resume_at);
        }
    }
    Round { matches, resume_at: 0 }
}

/// Returns the oldest tickets of each size that may join the anchor, and no more of them than a match can hold.
fn candidates(
    queue: &QueueDef,
    tickets: &[Candidate],
    unmatched: &BTreeSet<(usize, usize, usize)>,
    anchor: usize,
    steps: &mut usize,
) -> Candidates {
    let Candidate { pool, players, rating, waited } = tickets[anchor];
    let window =
        queue.rating.map_or(f64::INFINITY, |rule| rule.window + rule.widen_per_second * waited.as_secs_f64());
    std::array::from_fn(|slot| {
        let size = slot + 1;
        (unmatched.range((pool, size, 0)..=(pool, size, usize::MAX)))
            .map(|&(.., index)| index)
            .inspect(|_| *steps += 1)
            .filter(|&index| index != anchor && (tickets[index].rating - rating).abs() <= window)
            .take((queue.size - players) / size)
            .collect()
    })
}

//! Fills the teams of one match exactly with whole parties. This is bin packing, solved by a depth-first search that
//! remembers its dead ends.
//!
//! Parties of one size are interchangeable, so the search chooses only the size of the next party, and takes the oldest
//! party of that size. A state of the search is therefore the number of parties of each size that it has taken.

use std::collections::HashSet;

use arrayvec::ArrayVec;
use roomcast_wire::limits::{MAX_COMBINATIONS_PER_TICKET, MAX_PARTY_SIZE};
use roomcast_wire::table::QueueDef;

use super::Teams;

/// The tickets that may be taken, in ascending order. Those at index `n` have `n + 1` players.
pub(super) type Candidates = [Vec<usize>; MAX_PARTY_SIZE];

/// Returns teams that hold the anchor, which is a ticket and its number of players. It prefers older tickets.
pub(super) fn fill(
    queue: &QueueDef,
    anchor: (usize, usize),
    candidates: &Candidates,
    steps: &mut usize,
) -> Option<Teams> {
    let available: usize = candidates.iter().zip(1..).map(|(tickets, size)| tickets.len() * size).sum();
    if anchor.1 + available < queue.size {
        return None;
    }
    let mut search =
        Search { queue, candidates, taken: [0; _], chosen: vec![anchor], visited: HashSet::new() };
    let is_filled = search.extend(anchor.1);
    *steps += search.visited.len() * MAX_PARTY_SIZE;
    is_filled.then(|| {
        let mut teams = vec![Vec::new(); queue.teams];
        let mut placed = 0;
        for (ticket, players) in search.chosen {
            teams[placed / queue.team_size()].push(ticket);
            placed += players;
        }
        teams
    })
}

struct Search<'a> {
    queue: &'a QueueDef,
    candidates: &'a Candidates,
    taken: [u16; MAX_PARTY_SIZE],
    /// The tickets and their sizes, team after team.
    chosen: Vec<(usize, usize)>,
    visited: HashSet<[u16; MAX_PARTY_SIZE]>,
}

impl Search<'_> {
    /// Returns whether a match that has `placed` players could be completed.
    fn extend(&mut self, placed: usize) -> bool {
        if placed == self.queue.size {
            return true;
        }
        if self.visited.len() == MAX_COMBINATIONS_PER_TICKET || !self.visited.insert(self.taken) {
            return false;
        }
        let free_in_team = self.queue.team_size() - placed % self.queue.team_size();
        let mut choices: ArrayVec<_, MAX_PARTY_SIZE> = (1..=free_in_team.min(MAX_PARTY_SIZE))
            .filter_map(|size| {
                Some((*self.candidates[size - 1].get(usize::from(self.taken[size - 1]))?, size))
            })
            .collect();
        choices.sort_unstable();
        for (ticket, size) in choices {
            self.taken[size - 1] += 1;
            self.chosen.push((ticket, size));
            if self.extend(placed + size) {
                return true;
            }
            self.chosen.pop();
            self.taken[size - 1] -= 1;
        }
        false
    }
}

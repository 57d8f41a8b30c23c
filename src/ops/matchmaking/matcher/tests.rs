use std::collections::HashSet;

use super::*;
use crate::Rng;

fn party(players: usize) -> Candidate {
    Candidate { pool: 0, players, rating: 0.0, waited: Duration::ZERO }
}

fn accepts(queue: &QueueDef, anchor: &Candidate, other: &Candidate) -> bool {
    let rule = queue.rating.unwrap();
    let window = rule.window + rule.widen_per_second * anchor.waited.as_secs_f64();
    anchor.pool == other.pool && (anchor.rating - other.rating).abs() <= window
}

/// Tries every way to fill the free places of the teams with some of the parties.
fn can_fill(free: &mut [usize], parties: &[usize]) -> bool {
    let Some((&first, rest)) = parties.split_first() else { return free.iter().all(|&places| places == 0) };
    (0..free.len()).any(|team| {
        free[team] >= first && {
            free[team] -= first;
            let is_filled = can_fill(free, rest);
            free[team] += first;
            is_filled
        }
    }) || can_fill(free, rest)
}

#[test]
fn matches_are_exact_and_the_oldest_ticket_that_can_be_matched_is() {
    let mut matched = 0;
    for seed in 0..3000 {
        let mut rng = Rng::new(seed);
        let teams = 1 + rng.below(3);
        let queue = QueueDef::new("q", teams * (1 + rng.below(5)), teams).rating("elo", 0.0, 30.0, 5.0);
        let tickets: Vec<_> = (0..rng.below(12) as u64)
            .rev()
            .map(|seconds| Candidate {
                pool: rng.below(8) / 7,
                players: 1 + rng.below(4),
                rating: rng.below(100) as f64,
                waited: Duration::from_secs(seconds),
            })
            .collect();
        let mut matches = find_matches(&queue, &tickets, 0).matches.into_iter().peekable();
        let mut taken = HashSet::new();
        for (index, anchor) in tickets.iter().enumerate() {
            if let Some(found) = matches.next_if(|found| found[0][0] == index) {
                matched += 1;
                assert_eq!(found.len(), teams, "seed {seed}");
                for team in found {
                    let players: usize = team.iter().map(|&each| tickets[each].players).sum();
                    assert_eq!(players, queue.team_size(), "seed {seed}");
                    let is_fair = |each| accepts(&queue, anchor, &tickets[each]) && taken.insert(each);
                    assert!(team.into_iter().all(is_fair), "seed {seed}");
                }
            } else if !taken.contains(&index) && anchor.players <= queue.team_size() {
                let others: Vec<_> = (0..tickets.len())
                    .filter(|each| *each != index && !taken.contains(each))
                    .filter(|&each| accepts(&queue, anchor, &tickets[each]))
                    .map(|each| tickets[each].players)
                    .collect();
                let mut free = vec![queue.team_size(); teams];
                free[0] -= anchor.players;
                assert!(!can_fill(&mut free, &others), "seed {seed}: ticket {index} was passed over");
            }
        }
        assert_eq!(matches.next(), None, "seed {seed}");
    }
    assert!(matched > 1000, "{matched}");
}

#[test]
fn older_tickets_are_preferred_and_a_party_is_not_passed_over() {
    let matches = |size, teams, parties: &[usize]| {
        let tickets: Vec<_> = parties.iter().copied().map(party).collect();
        find_matches(&QueueDef::new("q", size, teams), &tickets, 0).matches
    };
    assert_eq!(matches(4, 1, &[3, 2, 1, 1, 1, 1]), [[vec![0, 2]], [vec![1, 3, 4]]]);
    assert_eq!(matches(4, 1, &[1, 1, 2, 1, 1]), [[[0, 1, 2]]]);
    // Filling the first team with the three oldest players would leave two parties that make no team.
    assert_eq!(matches(6, 2, &[1, 1, 1, 2, 2]), [[[0, 3], [1, 4]]]);
}

#[test]
fn the_window_widens_with_the_wait_of_the_older_ticket() {
    let queue = QueueDef::new("q", 2, 1).rating("elo", 0.0, 100.0, 25.0);
    let matches_after = |millis| {
        let old = Candidate { rating: 1000.0, waited: Duration::from_millis(millis), ..party(1) };
        find_matches(&queue, &[old, Candidate { rating: 1300.0, ..party(1) }], 0).matches.len()
    };
    assert_eq!([0, 7999, 8000].map(matches_after), [0, 0, 1]);
}

#[test]
fn a_round_is_bounded_and_later_rounds_reach_the_youngest_tickets() {
    let queue = QueueDef::new("q", 2, 1).rating("elo", 0.0, 0.0, 0.0);
    let mut tickets: Vec<_> = (0..2000).map(|n| Candidate { rating: n.into(), ..party(1) }).collect();
    tickets.push(tickets[1999]);
    let mut round = Round::default();
    let rounds = (1..30).find(|_| {
        round = find_matches(&queue, &tickets, round.resume_at);
        !round.matches.is_empty()
    });
    assert!(rounds > Some(9), "{rounds:?}");
    assert_eq!(round.matches, [[[1999, 2000]]]);

    let crowd = find_matches(&queue, &[party(1); 5000], 0);
    assert_eq!((crowd.matches.len(), crowd.resume_at), (MAX_PLAYERS_PER_ROUND / 2, 0));
}

#[test]
fn a_battle_royale_of_squads_is_filled() {
    for seed in 0..50 {
        let mut rng = Rng::new(seed);
        let tickets: Vec<_> = (0..80).map(|_| party(1 + rng.below(4))).collect();
        let round = find_matches(&QueueDef::new("q", 100, 25), &tickets, 0);
        assert_eq!(round.matches[0][0][0], 0, "seed {seed}");
    }
}

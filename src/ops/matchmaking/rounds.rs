//! Runs the rounds of one queue: it matches the players who are present, and wakes the calls that have an outcome.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use roomcast_wire::limits::{MATCH_REPEAT_PERIOD, MATCH_RETENTION, MATCHING_INTERVAL, MAX_PLAYERS_PER_ROUND};
use roomcast_wire::table::QueueDef;
use serde_json::json;

use super::board::{Board, Change, Millis};
use super::matcher::{Candidate, Teams, find_matches};
use super::records::{
    Assignment, Attendance, LastMatch, State, Ticket, Waiting, client_of, match_key, ticket_key,
};
use super::{Matchmaker, Queue, rooms};
use crate::ops::failure::Failure;

pub(super) async fn run(matchmaker: Arc<Matchmaker>, index: usize) {
    let Matchmaker { board, lobby, queues, .. } = &*matchmaker;
    let queue = &queues[index];
    let mut rounds = Rounds::default();
    loop {
        tokio::time::sleep(MATCHING_INTERVAL).await;
        let Some(entries) = queue.waiters.entries() else {
            rounds = Rounds::default();
            continue;
        };
        if lobby.check_open().is_err() {
            queue.waiters.wake(&entries);
            continue;
        }
        // The directory logs its failures, and the next round tries again.
        let _ = rounds.run_one(board, queue).await;
        for entries in entries.chunks(MAX_PLAYERS_PER_ROUND) {
            let Ok(absent) = board.renew(queue.rules.name, entries).await else { break };
            queue.waiters.wake(&absent);
        }
    }
}

/// A player who is present.
struct Player {
    client: u64,
    ticket: Ticket,
    waiting: Waiting,
    /// The ticket's bytes on the board. They do not change while it waits.
    record: String,
    /// Players with equal texts want the same room, and can share a server.
    pool: String,
}

#[derive(Default)]
struct Rounds {
    /// The players by their entries, so that each ticket is read only once.
    players: HashMap<String, Player>,
    resume_at: usize,
}

impl Rounds {
    async fn run_one(&mut self, board: &Board, queue: &Queue) -> Result<(), Failure> {
        let Some((now, entries)) = board.lead(queue.rules.name).await? else {
            *self = Self::default();
            return Ok(());
        };
        self.update(board, entries).await?;
        let parties = complete_parties(self.players.values(), now);
        let round = find_matches(&queue.rules, &candidates(&parties, now), self.resume_at);
        self.resume_at = round.resume_at;
        if !round.matches.is_empty() {
            let changes = round.matches.iter().map(|teams| assign(&queue.rules, teams, &parties)).collect();
            // A match fails if one of its tickets has just ended. Its other tickets are in the next round.
            let made = board.commit(changes).await?.into_iter().filter(|&is_made| is_made).count();
            queue.matches.fetch_add(made as u64, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Forgets the players who are no longer present, and reads the tickets of new ones.
    async fn update(&mut self, board: &Board, entries: Vec<String>) -> Result<(), Failure> {
        let present: HashSet<_> = entries.iter().collect();
        self.players.retain(|entry, _| present.contains(entry));
        let new = entries.iter().filter(|&entry| !self.players.contains_key(entry));
        let clients: Vec<_> = new.filter_map(|entry| client_of(entry)).take(MAX_PLAYERS_PER_ROUND).collect();
        if clients.is_empty() {
            return Ok(());
        }
        let (_, records) = board.read(&clients.iter().copied().map(ticket_key).collect::<Vec<_>>()).await?;
        for (client, record) in clients.into_iter().zip(records) {
            if let Ok(ticket) = serde_json::from_str::<Ticket>(&record)
                && let Some(waiting) = ticket.waiting().cloned()
                && present.contains(&ticket.entry(client))
            {
                let pool = json!([ticket.criteria.options, waiting.host]).to_string();
                self.players.insert(ticket.entry(client), Player { client, ticket, waiting, record, pool });
            }
        }
        Ok(())
    }
}

/// Returns the parties whose members all wait, oldest first. A player who is alone counts as a party.
fn complete_parties<'a>(players: impl Iterator<Item = &'a Player>, now: Millis) -> Vec<Vec<&'a Player>> {
    let mut parties: HashMap<_, Vec<_>> = HashMap::new();
    for player in players.filter(|player| player.waiting.deadline > now) {
        parties.entry((&player.waiting.members, &player.pool)).or_default().push(player);
    }
    let mut parties: Vec<_> =
        parties.into_values().filter(|party| party.len() == party[0].waiting.members.len()).collect();
    parties.sort_by_cached_key(|party| (party[0].waiting.since, party[0].waiting.members[0]));
    parties
}

fn candidates(parties: &[Vec<&Player>], now: Millis) -> Vec<Candidate> {
    let mut pools = HashMap::new();
    let candidate = |(index, party): (usize, &Vec<&Player>)| Candidate {
        pool: *pools.entry(party[0].pool.clone()).or_insert(index),
        players: party.len(),
        rating: party.iter().map(|player| player.waiting.rating).sum::<f64>() / party.len() as f64,
        waited: Duration::from_millis(now.saturating_sub(party[0].waiting.since)),
    };
    parties.iter().enumerate().map(candidate).collect()
}

/// Returns the change that assigns every player of a match to a new room, if all of them still wait.
fn assign(queue: &QueueDef, teams: &Teams, parties: &[Vec<&Player>]) -> Change {
    let room = rooms::new_name();
    let mut change = Change::default();
    let tickets =
        teams.iter().enumerate().flat_map(|(team, tickets)| tickets.iter().map(move |&it| (team, it)));
    for (party, (team, index)) in tickets.enumerate() {
        let user_data = json!({ "queue": queue.name, "size": queue.size, "team": team, "party": party });
        for &&Player { client, ref ticket, ref waiting, ref record, .. } in &parties[index] {
            let assignment = Assignment {
                room: room.clone(),
                options: ticket.criteria.options.clone(),
                host: waiting.host,
                user_data: user_data.to_string(),
            };
            change.expect(ticket_key(client), record.clone());
            change.unlist(queue.name, ticket.entry(client));
            let last_match = LastMatch { assignment: assignment.clone(), attendance: Attendance::Expected };
            change.put(match_key(client), &last_match, MATCH_RETENTION);
            let matched = Ticket { state: State::Matched(assignment), ..ticket.clone() };
            change.put(ticket_key(client), &matched, MATCH_REPEAT_PERIOD);
        }
    }
    change
}

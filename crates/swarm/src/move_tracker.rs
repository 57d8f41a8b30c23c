//! Tracks which players are the swarm's bots, where each bot has moved, and how long its moves take to reach the
//! other bots.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use hdrhistogram::Histogram;
use roomcast_core::{PlayerId, Vec3};

/// The number of each bot's recent moves that are kept for latency samples. At 30 moves per second, they cover four
/// seconds.
const REMEMBERED_MOVES: usize = 128;

#[derive(Debug)]
struct Member {
    room: usize,
    player: PlayerId,
    /// The target of the bot's last move, or its starting position if it has not moved.
    position: Option<Vec3>,
    /// The target and the send time of each recent move, newest first. A move that cannot be timed has no time.
    moves: VecDeque<(Vec3, Option<Duration>)>,
}

/// The players, positions and move statistics of a swarm's bots, which are numbered from 0.
#[derive(Debug)]
pub struct MoveTracker {
    /// The number of moves that the bots have sent.
    pub moves_sent: u64,
    /// The number of moves and inputs that the rooms have refused.
    pub moves_refused: u64,
    /// The number of position changes that the bots have seen. A change counts once for each bot that sees it.
    pub moves_seen: u64,
    /// The time from when one bot sends a move until another bot gets the event, in microseconds. It is measured for
    /// a sample of the moves.
    pub move_to_peer_us: Histogram<u64>,
    members: Vec<Option<Member>>,
    bots: HashMap<(usize, PlayerId), usize>,
    departed: Vec<(usize, PlayerId)>,
    /// The players who have just become visible to one bot, and whose positions it has not yet reported.
    appeared: Vec<(usize, PlayerId)>,
    until_sample: usize,
    tolerance: f32,
}

impl MoveTracker {
    /// A position is taken for the result of a move if it is within `tolerance` of the move's target on each axis.
    pub fn new(bots: usize, tolerance: f32) -> Self {
        Self {
            moves_sent: 0,
            moves_refused: 0,
            moves_seen: 0,
            move_to_peer_us: Histogram::new(3).expect("three digits are allowed"),
            members: (0..bots).map(|_| None).collect(),
            bots: HashMap::new(),
            departed: Vec::new(),
            appeared: Vec::with_capacity(bots),
            until_sample: 0,
            tolerance,
        }
    }

    /// Returns the swarm's players in a room. Each comes with the target of its last move, or with its starting
    /// position if it has not moved.
    pub fn players(&self, room: usize) -> impl Iterator<Item = (PlayerId, Option<Vec3>)> {
        let members = self.members.iter().flatten().filter(move |member| member.room == room);
        members.map(|member| (member.player, member.position))
    }

    /// Whether a player is one of the swarm's bots.
    pub fn has(&self, room: usize, player: PlayerId) -> bool {
        self.bots.contains_key(&(room, player))
    }

    /// Sets the statistics to zero.
    pub(crate) fn reset(&mut self) {
        self.moves_sent = 0;
        self.moves_refused = 0;
        self.moves_seen = 0;
        self.move_to_peer_us.reset();
    }

    /// Clears the list of the players who have left. Call it after a check of the views has covered them.
    pub(crate) fn forget_departed(&mut self) {
        self.departed.clear();
    }

    /// Returns the players who have left a room cleanly since the last check.
    pub fn departed(&self, room: usize) -> impl Iterator<Item = PlayerId> {
        self.departed.iter().filter(move |(from, _)| *from == room).map(|&(_, player)| player)
    }

    /// Records that a bot has entered a room.
    pub fn enter(&mut self, bot: usize, room: usize, player: PlayerId, position: Option<Vec3>) {
        // A room that has closed and reopened numbers its players from 1 again.
        self.departed.retain(|&gone| gone != (room, player));
        self.bots.insert((room, player), bot);
        let moves = VecDeque::with_capacity(REMEMBERED_MOVES);
        self.members[bot] = Some(Member { room, player, position, moves });
    }

    /// Records that a bot is no longer in its room.
    pub fn exit(&mut self, bot: usize, has_left_cleanly: bool) {
        if let Some(Member { room, player, .. }) = self.members[bot].take() {
            self.bots.remove(&(room, player));
            if has_left_cleanly {
                self.departed.push((room, player));
            }
            // The room may close now. If it reopens, any player can get the id of one who has left.
            if self.players(room).next().is_none() {
                self.departed.retain(|&(from, _)| from != room);
            }
        }
    }

    /// Records a move of a bot that does not return to its recent positions.
    #[inline]
    pub fn send_move(&mut self, bot: usize, to: Vec3, now: Duration) {
        let Some(member) = &mut self.members[bot] else { return };
        self.moves_sent += 1;
        member.position = Some(to);
        member.moves.truncate(REMEMBERED_MOVES - 1);
        member.moves.push_front((to, Some(now)));
    }

    /// Records a move of a bot that may stand still or return. A position that the bot has visited twice is not timed,
    /// because it does not tell which of the two moves has arrived.
    pub(crate) fn send_any_move(&mut self, bot: usize, to: Vec3, now: Duration) {
        let Some(member) = &mut self.members[bot] else { return };
        self.moves_sent += 1;
        if member.position.replace(to) != Some(to) {
            let is_first_visit = member.moves.iter().all(|&(earlier, _)| earlier != to);
            member.moves.truncate(REMEMBERED_MOVES - 1);
            member.moves.push_front((to, is_first_visit.then_some(now)));
        }
    }

    /// Stops timing the moves that a bot has sent so far.
    pub(crate) fn forget_moves(&mut self, bot: usize) {
        if let Some(member) = &mut self.members[bot] {
            member.moves.clear();
        }
    }

    /// Records that a player has become visible to `bot`. A later event of the same poll gives that player's position,
    /// which may be of any age, so it does not count as a move.
    pub fn see_appear(&mut self, bot: usize, player: PlayerId) {
        self.forget_appearances_of_others(bot);
        self.appeared.push((bot, player));
    }

    /// Records that `bot` has seen a player at a new position.
    #[inline]
    pub fn see_move(&mut self, bot: usize, mover: PlayerId, position: Vec3, now: Duration) {
        if !self.appeared.is_empty() && self.take_appearance(bot, mover) {
            return;
        }
        self.moves_seen += 1;
        match self.until_sample.checked_sub(1) {
            Some(left) => self.until_sample = left,
            None => self.sample(bot, mover, position, now),
        }
    }

    #[cold]
    fn take_appearance(&mut self, bot: usize, player: PlayerId) -> bool {
        self.forget_appearances_of_others(bot);
        let index = self.appeared.iter().position(|&appearance| appearance == (bot, player));
        index.map(|index| self.appeared.swap_remove(index)).is_some()
    }

    /// Bots are polled one at a time, so an event of one bot means that the poll of any other has ended.
    fn forget_appearances_of_others(&mut self, bot: usize) {
        if self.appeared.first().is_some_and(|&(observer, _)| observer != bot) {
            self.appeared.clear();
        }
    }

    #[cold]
    fn sample(&mut self, bot: usize, mover: PlayerId, position: Vec3, now: Duration) {
        // The sampling interval is one more than the number of bots, so that the samples cover all pairs of bots.
        self.until_sample = self.members.len();
        if let Some(sent_at) = self.sent_at(bot, mover, position) {
            // The histogram grows to hold any value.
            let _ = self.move_to_peer_us.record(now.saturating_sub(sent_at).as_micros() as u64);
        }
    }

    fn sent_at(&self, observer: usize, mover: PlayerId, position: Vec3) -> Option<Duration> {
        let room = self.members[observer].as_ref()?.room;
        let &mover = self.bots.get(&(room, mover)).filter(|&&mover| mover != observer)?;
        let mut moves = self.members[mover].as_ref()?.moves.iter();
        moves.find(|&&(to, _)| to.abs_diff_eq(position, self.tolerance))?.1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_move_is_timed_from_its_first_sending_unless_the_bot_has_returned_there() {
        let sent_at = |targets: &[Vec3], seen| {
            let mut tracker = MoveTracker::new(2, 0.005);
            let players = [1, 2].map(|id| PlayerId::new(id).unwrap());
            (0..2).for_each(|bot| tracker.enter(bot, 0, players[bot], None));
            for (second, &to) in (0..).zip(targets) {
                tracker.send_any_move(0, to, Duration::from_secs(second));
            }
            tracker.sent_at(1, players[0], seen).map(|at| at.as_secs())
        };
        assert_eq!(sent_at(&[Vec3::X, Vec3::Y, Vec3::Y], Vec3::Y), Some(1));
        assert_eq!(sent_at(&[Vec3::X, Vec3::Y, Vec3::X], Vec3::X), None);
        assert_eq!(sent_at(&[Vec3::X], Vec3::X * 0.99), None);
    }
}

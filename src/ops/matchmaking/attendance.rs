//! Records which players have entered and left the rooms of their matches.

use std::collections::HashMap;
use std::sync::Arc;

use roomcast_wire::limits::{MATCH_RETENTION, MATCHING_INTERVAL, MAX_QUEUED_PLAYERS};
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::Matchmaker;
use super::board::{Board, Change, Transaction};
use super::records::{Attendance, LastMatch, match_key};
use super::rooms::is_match;
use crate::host::{RosterChange, ServerCore};
use crate::ops::failure::Failure;

/// The most roster changes that one command writes.
const MAX_BATCH: usize = 512;

impl Matchmaker {
    /// Returns the client's last match, if it is in this room.
    pub(super) async fn last_match(&self, client: u64, room: &str) -> Result<Option<LastMatch>, Failure> {
        let last_match = Transaction::new(&self.board).get::<LastMatch>(match_key(client)).await?;
        Ok(last_match.filter(|last_match| last_match.assignment.room == room))
    }

    /// Returns whether the client has entered the room. It does not count if the server has failed under the client.
    pub(super) async fn has_played(&self, client: u64, room: &str) -> Result<bool, Failure> {
        let read = async || self.last_match(client, room).await.map(|found| found.map(|it| it.attendance));
        let mut attendance = read().await?;
        if attendance == Some(Attendance::Expected) {
            // A loop reports an arrival after its next tick, and the client may be faster than that.
            sleep(MATCHING_INTERVAL).await;
            attendance = read().await?;
        }
        match attendance {
            Some(Attendance::Expected) => Ok(false),
            Some(Attendance::PlayingAt(server)) => self.board.is_running(server).await,
            Some(Attendance::Left) | None => Ok(true),
        }
    }
}

/// The players who have entered or left the rooms of matches, on their way from the loops to the board.
pub(in crate::ops) struct RosterChanges(mpsc::Receiver<RosterChange>);

impl RosterChanges {
    /// Also returns the function that each loop calls after a tick.
    pub(in crate::ops) fn new() -> (Self, impl Fn(&mut ServerCore) + Send + Sync) {
        let (sender, receiver) = mpsc::channel(MAX_QUEUED_PLAYERS);
        let forward = move |core: &mut ServerCore| {
            for change in core.take_roster_changes().filter(|change| is_match(change.room)) {
                // If this is lost, the player may count as one who has not played the match yet.
                let _ = sender.try_send(change);
            }
        };
        (Self(receiver), forward)
    }

    pub(super) async fn record(mut self, matchmaker: Arc<Matchmaker>) {
        let mut batch = Vec::new();
        while self.0.recv_many(&mut batch, MAX_BATCH).await > 0 {
            while write(&matchmaker.board, &batch).await.is_err() {
                sleep(MATCHING_INTERVAL).await;
            }
            batch.clear();
        }
    }
}

/// Updates each player's [`LastMatch`]. A write that fails its compare-and-set has lost to a later match or arrival.
async fn write(board: &Board, batch: &[RosterChange]) -> Result<(), Failure> {
    let keys = Vec::from_iter(batch.iter().map(|each| match_key(each.client_id.0)));
    let (_, records) = board.read(&keys).await?;
    // Only a player's last roster change counts.
    let mut changes = HashMap::new();
    for ((key, record), each) in keys.into_iter().zip(records).zip(batch) {
        if let Ok(LastMatch { assignment, .. }) = serde_json::from_str(&record)
            && assignment.room == each.room.as_str()
        {
            let attendance =
                if each.has_left { Attendance::Left } else { Attendance::PlayingAt(board.server()) };
            let mut change = Change::default();
            change.expect(key.clone(), record);
            change.put(key, &LastMatch { assignment, attendance }, MATCH_RETENTION);
            changes.insert(each.client_id, change);
        }
    }
    board.commit(changes.into_values().collect()).await.map(drop)
}

//! The public rooms that players can list. Every listing is served from a shared snapshot, so however many there are, the
//! loops and the directory are asked once in each [`LISTING_LIFETIME`].

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use roomcast_json::{Object, Records};
use roomcast_wire::limits::{LISTING_LIFETIME, MAX_LISTED_ROOMS};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::failure::Failure;
use super::room_options::JsonOptions;
use super::vacancy::is_discoverable;
use crate::host::RoomInfo;

/// A room in a listing. Servers also publish these in the directory.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct ListedRoom {
    pub(super) name: String,
    #[serde(rename = "type")]
    pub(super) room_type: Option<String>,
    pub(super) options: Object,
    pub(super) metadata: BTreeMap<String, String>,
    players: usize,
    max_players: Option<usize>,
    locked: bool,
}

impl ListedRoom {
    /// Returns the public rooms, up to [`MAX_LISTED_ROOMS`].
    pub(super) fn among(rooms: &[RoomInfo], records: &Records) -> Vec<Self> {
        let mut listed = Vec::from_iter(
            rooms.iter().filter(|room| is_discoverable(room)).map(|room| Self::new(room, records)),
        );
        listed.sort_by_key(|room| Reverse((room.is_joinable(), room.players)));
        listed.truncate(MAX_LISTED_ROOMS);
        listed
    }

    fn new(room: &RoomInfo, records: &Records) -> Self {
        let options = room.options.as_ref().and_then(|options| JsonOptions::decode(records, options));
        let (room_type, options) = options.map(|options| (options.room_type, options.fields)).unzip();
        Self {
            name: room.name.clone(),
            room_type,
            options: options.unwrap_or_default(),
            metadata: (*room.metadata).clone(),
            players: room.players,
            max_players: room.max_players,
            locked: room.is_locked,
        }
    }

    pub(super) fn is_joinable(&self) -> bool {
        !self.locked && self.max_players.is_none_or(|max| self.players < max)
    }
}

/// The rooms, in the order of their names.
pub(super) type Snapshot = Arc<[ListedRoom]>;

/// The last snapshot, and the time at which it was taken. A failure is kept too.
#[derive(Default)]
pub(super) struct Listings(Mutex<Option<(Instant, Result<Snapshot, Failure>)>>);

impl Listings {
    /// Returns the snapshot. It awaits `collect` only if the last one is too old.
    pub(super) async fn snapshot(
        &self,
        collect: impl Future<Output = Result<Vec<ListedRoom>, Failure>>,
    ) -> Result<Snapshot, Failure> {
        let mut last = self.0.lock().await;
        if let Some((taken_at, snapshot)) = &*last
            && taken_at.elapsed() < LISTING_LIFETIME
        {
            return snapshot.clone();
        }
        // This stays if the caller is dropped. So abandoned requests cannot ask the loops more often.
        *last =
            Some((Instant::now(), Err(Failure::unavailable("busy", "the listing is not ready; try again"))));
        let snapshot = collect.await.map(|mut rooms| {
            rooms.sort_by(|a, b| a.name.cmp(&b.name));
            // For a moment, two servers may list a room that has moved.
            rooms.dedup_by(|a, b| a.name == b.name);
            rooms.into()
        });
        last.insert((Instant::now(), snapshot)).1.clone()
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_flood_of_listings_collects_the_rooms_once_in_each_lifetime() {
        let listings = Listings::default();
        let collections = Cell::new(0);
        let started = Instant::now();
        for _ in 0..1000 {
            let collect = async {
                collections.set(collections.get() + 1);
                Ok(Vec::new())
            };
            pollster::block_on(listings.snapshot(collect)).unwrap();
        }
        assert!(
            (1..=1 + started.elapsed().div_duration_f32(LISTING_LIFETIME) as u32)
                .contains(&collections.get())
        );
    }
}

//! Matchmaking for a quick match, which is a join that names no room.
//!
//! The join goes to the public room that is currently being filled. If that fails, it goes to the fullest public room
//! that has capacity, or else to a new room. Only rooms with the join's type and options count.
//!
//! Joins to the current room run concurrently. Searches for the next room run one at a time, so that a burst of joins
//! fills one new room after another, and does not open a room for each player.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use roomcast_wire::limits::MAX_ROOMS_TRIED;

use super::{JoinGrant, Lobby};
use crate::RoomName;
use crate::host::{Access, SchemaFit, SchemaId};
use crate::ops::failure::Failure;
use crate::ops::joining_client::JoiningClient;
use crate::ops::room_options::{JsonOptions, OptionsDigest};
use crate::ops::vacancy::Vacancy;
use crate::ops::{lock, random_id};

/// How long a chosen room stays the current room. After that, the next join searches again.
const CURRENT_ROOM_LIFETIME: Duration = Duration::from_secs(1);

/// After this many concurrent attempts have failed, a join keeps the search lock. Otherwise, with small rooms, a large
/// burst of joins would race for each new room, and most of them would fail every time.
const MAX_CONCURRENT_ATTEMPTS: u32 = 2;

#[derive(Default)]
pub(super) struct QuickMatchState {
    /// For a client's schema and options, the room that is being filled and the time at which it was chosen.
    current_rooms: Mutex<HashMap<(SchemaId, OptionsDigest), (RoomName, Instant)>>,
    search_lock: tokio::sync::Mutex<()>,
}

impl Lobby {
    pub(super) async fn join_quick_match(
        &self,
        options: Option<&JsonOptions>,
        client: &JoiningClient,
    ) -> Result<JoinGrant, Failure> {
        let digest = options.map_or(0, |options| options.digest(&self.records));
        let key = (client.schema, digest);
        let state = &self.quick_match;
        let mut tried = None;
        let mut failed_attempts = 0;
        loop {
            let guard = state.search_lock.lock().await;
            let current =
                lock(&state.current_rooms).get(&key).copied().filter(|&(_, since)| is_current(since));
            let untried = current.map(|(room, ..)| room).filter(|&room| tried != Some(room));
            let may_search = untried.is_none() || failed_attempts >= MAX_CONCURRENT_ATTEMPTS;
            // This releases the lock, unless this join may search.
            let _guard = may_search.then_some(guard);
            if let Some(room) = untried {
                tried = Some(room);
                if let Some(grant) = self.try_room(room, Access::Matched, options, client).await? {
                    return Ok(grant);
                }
            }
            if may_search {
                let grant = self.search(options, digest, client).await?;
                let mut current_rooms = lock(&state.current_rooms);
                current_rooms.retain(|_, (_, since)| is_current(*since));
                current_rooms.insert(key, (grant.room, Instant::now()));
                return Ok(grant);
            }
            failed_attempts += 1;
        }
    }

    async fn search(
        &self,
        options: Option<&JsonOptions>,
        digest: OptionsDigest,
        client: &JoiningClient,
    ) -> Result<JoinGrant, Failure> {
        let ours = SchemaId::of(&self.schema);
        let mut vacancies = Vec::new();
        let mut is_candidate = ours.fit(client.schema) != SchemaFit::No;
        if let Some(directory) = &self.directory {
            let schemas = directory.schemas_for(client.schema).await?;
            is_candidate = schemas.contains(&ours) && !self.is_surplus.load(Ordering::Relaxed);
            vacancies = directory.vacancies(&schemas).await?;
        }
        if is_candidate {
            vacancies.splice(..0, Vacancy::among(&self.rooms().await?, &self.records));
        }
        for room in Vacancy::fullest(vacancies, digest).iter().filter_map(|vacancy| vacancy.name.parse().ok())
        {
            if let Some(grant) = self.try_room(room, Access::Matched, options, client).await? {
                return Ok(grant);
            }
        }
        // The newest room of the other servers may not be in their published vacancies yet.
        if let Some(directory) = &self.directory {
            let mut full = None;
            for _ in 0..MAX_ROOMS_TRIED {
                let room = directory.newest_room(client.schema, digest, full, new_name()).await?;
                full = Some(room);
                if let Some(grant) = self.try_room(room, Access::NewMatch, options, client).await? {
                    return Ok(grant);
                }
            }
        }
        self.join_room(new_name(), Access::NewMatch, options, client).await
    }

    /// Tries to join one room. Returns `None` if that failed, but another room may succeed.
    async fn try_room(
        &self,
        room: RoomName,
        access: Access,
        options: Option<&JsonOptions>,
        client: &JoiningClient,
    ) -> Result<Option<JoinGrant>, Failure> {
        let is_about_room =
            |code: &str| [Failure::ROOM_FULL, Failure::NOT_PUBLIC, Failure::OVERLOADED].contains(&code);
        match self.join_room(room, access, options, client).await {
            Ok(grant) => Ok(Some(grant)),
            Err(failure) if is_about_room(&failure.code) || self.directory.is_some() => Ok(None),
            Err(failure) => Err(failure),
        }
    }
}

fn is_current(since: Instant) -> bool {
    since.elapsed() < CURRENT_ROOM_LIFETIME
}

pub(in crate::ops) fn new_name() -> RoomName {
    format!("room-{:016x}", random_id()).parse().expect("it is short and plain")
}

//! The rooms that matchmaking can choose from. Servers publish theirs in the directory, as JSON.

use std::cmp::Reverse;
use std::collections::HashMap;

use roomcast_json::Records;
use roomcast_wire::limits::{MAX_PUBLISHED_VACANCIES, MAX_ROOMS_TRIED};
use serde::{Deserialize, Serialize};

use super::code::Code;
use super::matchmaking::is_match;
use super::room_options::{JsonOptions, OptionsDigest};
use crate::host::RoomInfo;

/// Returns whether listings and quick match may reveal a room. The name of a room that has a code, or that a queue has made,
/// is what lets players in. So such a room stays private, even if its game makes every room public.
pub(super) fn is_discoverable(room: &RoomInfo) -> bool {
    let is_secret = |name| Code::of_room(name).is_some() || is_match(name);
    room.is_public && !room.name.parse().is_ok_and(is_secret)
}

/// A public room that recently had capacity for another player.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Vacancy {
    pub(super) name: String,
    players: usize,
    #[serde(default)]
    options: OptionsDigest,
}

impl Vacancy {
    /// Returns the public rooms that are neither full nor locked.
    pub(super) fn among(rooms: &[RoomInfo], records: &Records) -> Vec<Self> {
        let vacant = rooms.iter().filter(|room| {
            is_discoverable(room) && !room.is_locked && room.max_players.is_none_or(|max| room.players < max)
        });
        let vacancy = |room: &RoomInfo| {
            let options = room.options.as_ref().and_then(|options| JsonOptions::decode(records, options));
            let options = options.map_or(0, |options| options.digest(records));
            Self { name: room.name.clone(), players: room.players, options }
        };
        vacant.map(vacancy).collect()
    }

    /// Returns the fullest rooms with these options, up to [`MAX_ROOMS_TRIED`].
    pub(super) fn fullest(mut vacancies: Vec<Self>, options: OptionsDigest) -> Vec<Self> {
        vacancies.retain(|vacancy| vacancy.options == options);
        Self::fullest_of_each(vacancies)
    }

    /// Returns the fullest rooms for each set of options, up to [`MAX_PUBLISHED_VACANCIES`] in all.
    pub(super) fn fullest_of_each(mut vacancies: Vec<Self>) -> Vec<Self> {
        vacancies.sort_by_key(|vacancy| Reverse(vacancy.players));
        let mut counts = HashMap::<_, usize>::new();
        vacancies.retain(|vacancy| {
            let count = counts.entry(vacancy.options).or_default();
            *count += 1;
            *count <= MAX_ROOMS_TRIED
        });
        vacancies.truncate(MAX_PUBLISHED_VACANCIES);
        vacancies
    }
}

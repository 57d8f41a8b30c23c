//! The part of the host API for operators: listing rooms, measuring connections and kicking players.

use std::time::Duration;

use roomcast_wire::PlayerId;

use super::ServerCore;
use crate::netcode::RoomName;
use crate::reliability::LinkStats;
use crate::room::{Metadata, Room, RoomEvent, RoomOptions};

/// One entry in the list of a server's rooms.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct RoomInfo {
    /// The room's name.
    pub name: String,
    /// The players in it, including those who are away and may resume. Bots and spectators are not included.
    pub players: usize,
    /// Its capacity. This is `None` if the game has set none, or the room has not opened yet.
    pub max_players: Option<usize>,
    /// Whether matchmaking (quick match) may send players to it.
    #[cfg_attr(feature = "serde", serde(rename = "public"))]
    pub is_public: bool,
    /// Whether its game has locked it.
    #[cfg_attr(feature = "serde", serde(rename = "locked"))]
    pub is_locked: bool,
    /// Its type and options.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub options: Option<RoomOptions>,
    /// What its game has [attached](Room::set_metadata) to it.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub metadata: Metadata,
}

impl ServerCore {
    /// Lists the open rooms, and the rooms that will open when their first client connects.
    pub fn rooms(&self) -> Vec<RoomInfo> {
        let open = self.rooms.iter().map(|hosted| RoomInfo {
            name: hosted.name.to_string(),
            players: hosted.runner.room.human_players(),
            max_players: hosted.runner.room.max_players(),
            is_public: hosted.runner.room.is_public(),
            is_locked: hosted.runner.room.is_locked(),
            options: hosted.runner.room.options().cloned(),
            metadata: hosted.runner.room.listing.metadata.clone(),
        });
        let pending = self.reservations.pending_rooms().map(|(name, creation)| RoomInfo {
            name: name.to_string(),
            players: 0,
            max_players: None,
            is_public: creation.is_public,
            is_locked: false,
            options: self.reservations.options_of(name),
            metadata: Metadata::default(),
        });
        open.chain(pending).collect()
    }

    /// Iterates over the open rooms, without copying anything.
    #[doc(hidden)]
    pub fn open_rooms(&self) -> impl Iterator<Item = (RoomName, &Room)> {
        self.rooms.iter().map(|hosted| (hosted.name, &hosted.runner.room))
    }

    /// Returns the room of this name, if it is open.
    pub fn room(&self, name: RoomName) -> Option<&Room> {
        Some(&self.rooms.get(self.rooms.find(name)?)?.runner.room)
    }

    /// Measures a player's connection. Returns `None` if there is no such player, or the player is away.
    pub fn link_stats(&self, room: RoomName, player: PlayerId, now: Duration) -> Option<LinkStats> {
        let hosted = self.rooms.get(self.rooms.find(room)?)?;
        Some(self.sessions.get(hosted.session_of(player)?)?.slot.link.stats(now))
    }

    /// Removes a player or a spectator from a room, and sends `why` to its client. Returns `false` if there is no such
    /// player, or if it is a bot, which only its game removes.
    pub fn kick(&mut self, room: RoomName, player: PlayerId, why: &str) -> bool {
        let has_player = self.room(room).is_some_and(|room| room.client_id(player).is_some());
        if has_player && let Some(index) = self.rooms.find(room) {
            self.apply(index, RoomEvent::Kick { player, why });
        }
        has_player
    }
}

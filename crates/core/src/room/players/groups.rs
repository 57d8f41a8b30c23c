//! Group transfers, as a two-phase commit: places are reserved for all the members, and only then does any member leave.

use std::collections::BTreeMap;
use std::time::Duration;

use roomcast_wire::PlayerId;
use roomcast_wire::limits::{GROUP_TRANSFER_TIMEOUT, MAX_GROUP_SIZE, MAX_TOKEN_GAME_BYTES};

use crate::netcode::{ClientId, RoomName};
use crate::protocol::{Reason, Refusal, truncate_detail};
use crate::room::{Game, Output, Room, RoomOptions};
use crate::stopwatch::Hook;

/// Where a [group](Room::transfer_group) goes.
#[derive(Debug, Clone)]
#[must_use]
pub struct GroupDestination {
    #[doc(hidden)]
    pub room: RoomName,
    #[doc(hidden)]
    pub user_data: Vec<u8>,
    #[doc(hidden)]
    pub options: Option<RoomOptions>,
}

impl GroupDestination {
    /// Names the room. It opens if it is not open.
    pub fn new(room: RoomName) -> Self {
        Self { room, user_data: Vec::new(), options: None }
    }

    /// Sets the bytes that the room receives in [`Game::allow_group`], and in each member's [`Joiner`](crate::Joiner).
    pub fn user_data(self, user_data: &[u8]) -> Self {
        Self { user_data: user_data.into(), ..self }
    }

    /// Sets the type and the options that the room gets if it is new.
    pub fn options(self, options: RoomOptions) -> Self {
        Self { options: Some(options), ..self }
    }
}

/// Why a [group transfer](Room::transfer_group) did not start.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GroupError {
    /// The group is empty, is larger than [`MAX_GROUP_SIZE`], or names a player twice.
    #[error("a group has 1 to {MAX_GROUP_SIZE} different players")]
    WrongSize,
    /// This member is not in the room, is away or is a bot.
    #[error("the player {0} is not connected to this room")]
    NotConnected(PlayerId),
    /// This member is in another group, which is still waiting for its places.
    #[error("the player {0} is already being transferred")]
    AlreadyTransferring(PlayerId),
    /// The user data has more than [`MAX_TOKEN_GAME_BYTES`].
    #[error("the user data holds {MAX_TOKEN_GAME_BYTES} bytes")]
    UserDataTooLong,
    /// The destination is the room that the group is in.
    #[error("the group is already in that room")]
    SameRoom,
}

impl From<GroupError> for Refusal {
    fn from(error: GroupError) -> Self {
        match error {
            GroupError::WrongSize | GroupError::SameRoom => Self::NotAllowed,
            GroupError::NotConnected(_) => Self::NotFound,
            GroupError::AlreadyTransferring(_) => Self::TooFrequent,
            GroupError::UserDataTooLong => Self::Internal,
        }
    }
}

/// Why a group has stayed in its room.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[error("{detail}")]
#[non_exhaustive]
pub struct GroupRefused {
    /// The cause, such as `Full`, `Locked`, `Refused` by the other room's game, or `Left` if a member has gone.
    pub reason: Reason,
    /// The cause in words, which you can show to the players.
    pub detail: String,
}

impl GroupRefused {
    /// Creates a refusal. A long `detail` is shortened.
    pub fn new(reason: Reason, detail: &str) -> Self {
        Self { reason, detail: truncate_detail(detail).into() }
    }
}

type Callback = Box<dyn FnOnce(&mut dyn Game, &mut Room, Result<(), GroupRefused>)>;

struct PendingGroup {
    members: Vec<PlayerId>,
    to: GroupDestination,
    deadline: Duration,
    then: Callback,
}

#[derive(Default)]
pub(in crate::room) struct Groups {
    started: u32,
    /// The groups that wait for their places, by their numbers.
    pending: BTreeMap<u32, PendingGroup>,
    last_to_leave: Option<u32>,
    /// What the game has said about the group that asked last to enter this room.
    pub(in crate::room) objection: Option<String>,
}

impl Room {
    /// Moves players to another room together, or not at all. The other room, on any server, first reserves a place for each of
    /// them, and its game is [asked](Game::allow_group). Meanwhile the players stay here.
    ///
    /// `then` is called within [`GROUP_TRANSFER_TIMEOUT`]. With `Ok`, the players leave when it returns. With an error, they
    /// all stay.
    ///
    /// # Panics
    /// Panics when `then` is due, if the room's game is not of the type `G`.
    pub fn transfer_group<G: Game>(
        &mut self,
        members: &[PlayerId],
        to: GroupDestination,
        then: impl FnOnce(&mut G, &mut Room, Result<(), GroupRefused>) + 'static,
    ) -> Result<(), GroupError> {
        if to.user_data.len() > MAX_TOKEN_GAME_BYTES {
            return Err(self.fault(
                "transfer_group",
                to.room.as_str().escape_debug(),
                GroupError::UserDataTooLong,
            ));
        } else if to.room == self.setup.name {
            return Err(GroupError::SameRoom);
        } else if !(1..=MAX_GROUP_SIZE).contains(&members.len()) {
            return Err(GroupError::WrongSize);
        }
        for (index, &member) in members.iter().enumerate() {
            if members[..index].contains(&member) {
                return Err(GroupError::WrongSize);
            } else if !self.can_transfer(member) {
                return Err(GroupError::NotConnected(member));
            } else if self.groups.pending.values().any(|group| group.members.contains(&member)) {
                return Err(GroupError::AlreadyTransferring(member));
            }
        }
        let then: Callback =
            Box::new(move |game, room, result| then(game.downcast("transfer_group"), room, result));
        let number = self.groups.started;
        self.groups.started = number.wrapping_add(1);
        let group = Box::new((members.to_vec(), to.clone()));
        self.outputs.list.push(Output::ReserveGroup { number, group });
        let deadline = self.time() + GROUP_TRANSFER_TIMEOUT;
        self.groups.pending.insert(number, PendingGroup { members: members.into(), to, deadline, then });
        Ok(())
    }

    fn can_transfer(&self, player: PlayerId) -> bool {
        !self.is_closed && self.players.get(player).is_some_and(|player| player.peer().is_some())
    }

    /// Ends a group's wait for its places. It does nothing if the group has stopped waiting.
    pub(in crate::room) fn finish_group(
        &mut self,
        game: &mut dyn Game,
        number: u32,
        reserved: Result<(), GroupRefused>,
    ) {
        let Some(PendingGroup { members, to, then, .. }) = self.groups.pending.remove(&number) else {
            return;
        };
        let is_leaving = |member| self.players.departures.iter().any(|&(player, _)| player == member);
        let is_whole = members.iter().all(|&member| self.can_transfer(member) && !is_leaving(member));
        let whole = if is_whole { Ok(()) } else { Err(GroupRefused::new(Reason::Left, "a member has left")) };
        let result = reserved.and(whole);
        if result.is_ok() {
            self.groups.last_to_leave = Some(number);
            for member in members {
                self.transfer(member, to.room, &to.user_data)
                    .expect("the member and the data have been checked");
            }
        }
        self.timed(Hook::GroupCallback, |room| then(game, room, result));
    }

    pub(in crate::room) fn expire_groups(&mut self, game: &mut dyn Game) {
        while let Some((&number, group)) = self.groups.pending.first_key_value()
            && group.deadline <= self.time()
        {
            self.finish_group(
                game,
                number,
                Err(GroupRefused::new(Reason::Unavailable, "the other room did not answer")),
            );
        }
    }

    /// Ends the groups of a room that has closed.
    pub(in crate::room) fn cancel_groups(&mut self, game: &mut dyn Game) {
        while let Some((&number, _)) = self.groups.pending.first_key_value() {
            self.finish_group(
                game,
                number,
                Err(GroupRefused::new(Reason::RoomClosed, "the room has closed or moved")),
            );
        }
    }

    pub(crate) fn last_group_to_leave(&self) -> Option<u32> {
        self.groups.last_to_leave
    }

    pub(crate) fn has_pending_groups(&self) -> bool {
        !self.groups.pending.is_empty()
    }

    /// Asks the game about a group that wants to enter. `clients` holds each client id as eight bytes.
    pub(in crate::room) fn judge_group(&mut self, game: &mut dyn Game, clients: &[u8], user_data: &[u8]) {
        let clients =
            Vec::from_iter(clients.as_chunks().0.iter().map(|&id| ClientId(u64::from_le_bytes(id))));
        self.groups.objection =
            self.timed(Hook::AllowGroup, |room| game.allow_group(room, &clients, user_data)).err();
    }

    pub(crate) fn take_group_objection(&mut self) -> Option<String> {
        self.groups.objection.take()
    }
}

//! The [`Game`] trait, whose hooks hold the server-side rules of a game.

use std::any::{Any, type_name};

use glam::Vec3;
use roomcast_wire::table::FieldUpdate;
use roomcast_wire::{EntityId, PlayerId};

use super::{Room, SavedState};
use crate::netcode::ClientId;
use crate::protocol::{Incoming, Reason, Refusal, Request};
use crate::world::{Sector, SectorChange};

/// The server-side rules of one room.
///
/// The server calls these methods, which are named *hooks*. Every hook has a default. With only the defaults, a room
/// replicates each player's moves to the other players.
///
/// Hooks run on the event loop's thread, so they must not block. Use a [job](Room::start_job) for slow work. A panic
/// in a hook closes this room, and does not affect other rooms.
#[allow(unused_variables)]
pub trait Game: Any {
    /// Called before [`join`](Self::join), with the client id and the user data of a client's token. Return `true` to
    /// make the client a [spectator](Room::set_max_spectators).
    fn joins_as_spectator(&mut self, room: &mut Room, client_id: ClientId, user_data: &[u8]) -> bool {
        false
    }

    /// Called when another room wants to [transfer a group](Room::transfer_group) here, and this room has places for it. Return
    /// an error to keep the whole group where it is. [`join`](Self::join) still runs for each member, but a member that it
    /// refuses is disconnected.
    fn allow_group(&mut self, room: &mut Room, clients: &[ClientId], user_data: &[u8]) -> Result<(), String> {
        Ok(())
    }

    /// Called when a player or a spectator asks to join (connection approval).
    ///
    /// A player's entity already exists, with its saved fields, and no client has been told about it yet. Return an error
    /// to refuse the player. Its client receives the error's text.
    fn join(&mut self, room: &mut Room, joiner: &Joiner<'_>) -> Result<(), String> {
        Ok(())
    }

    /// Called when a player leaves. Afterwards, the room despawns the player's entity. It also despawns the entities
    /// that the player still owns, unless the schema says otherwise.
    ///
    /// It runs once for each player whose `join` succeeded, even after another hook has panicked. The client's next
    /// `join`, on any server, waits for the [jobs](Room::start_job) that this room has started by the end of this
    /// hook. A job from this hook can retry from its callback for 15 s, and the next `join` waits for that too.
    fn leave(&mut self, room: &mut Room, player: PlayerId, reason: Reason) {}

    /// Called when a player's connection is lost and its [grace period](Room::set_grace_period) begins.
    fn away(&mut self, room: &mut Room, player: PlayerId) {}

    /// Called when a player of this room connects again with a new token.
    ///
    /// Return `true` to let the player [resume](Self::resume). If you return `false`, the player leaves, and
    /// [`join`](Self::join) is then called with the new token and may refuse it.
    ///
    /// By default, the player resumes unless the new token has user data that differs from the data of the token that
    /// the player logged in with. A [transfer](Room::transfer) does not change which token that is.
    fn allow_resume(&mut self, room: &mut Room, joiner: &Joiner<'_>) -> bool {
        !joiner.has_new_user_data
    }

    /// Called when a player who was away has reconnected. Messages that were sent to the player while it was away
    /// were dropped.
    fn resume(&mut self, room: &mut Room, player: PlayerId) {}

    /// Called when a player asks to move, and the move has passed the checks of the [bounds](Room::bounds) and of the
    /// room's [`Movement`](super::Movement). Return the position that the player gets, or an error to refuse the
    /// move.
    ///
    /// A move to a position outside the bounds is refused with [`Refusal::Malformed`], and does not reach this hook.
    fn allow_move(&mut self, room: &mut Room, player: PlayerId, to: Vec3) -> Result<Vec3, Refusal> {
        Ok(to)
    }

    /// Called with a player's next input, in a room whose [`Movement`](super::Movement) is `Inputs`. Move the player
    /// by the distance for one [tick](Room::tick_period).
    ///
    /// It runs before [`tick`](Self::tick). On average, it runs at most once per tick for each player. If you return
    /// an error, the sender receives it as a refused move.
    ///
    /// If a client's batch of inputs does not decode, or holds too many inputs, the client receives
    /// [`Refusal::Malformed`] in the same way.
    fn input(&mut self, room: &mut Room, player: PlayerId, input: Incoming<'_>) -> Result<(), Refusal> {
        Err(Refusal::Unknown)
    }

    /// Called when a player asks to play an effect from a pool that exists. Return an error to refuse it.
    ///
    /// A request for a position outside the [bounds](Room::bounds) is refused with [`Refusal::Malformed`], and does
    /// not reach this hook.
    fn allow_effect(
        &mut self,
        room: &mut Room,
        player: PlayerId,
        name: &str,
        at: Vec3,
    ) -> Result<(), Refusal> {
        Ok(())
    }

    /// Called before the room relays a player's message, whose type has a `relay` in the schema. Return an error to
    /// refuse it.
    fn allow_relay(&mut self, room: &mut Room, from: PlayerId, message: Incoming<'_>) -> Result<(), Refusal> {
        Ok(())
    }

    /// Called when a player spawns an entity, as the schema allows. Return an error to refuse it.
    ///
    /// The entity already exists, with its owner and its first values. No client has been told about it yet.
    fn allow_spawn(&mut self, room: &mut Room, player: PlayerId, entity: EntityId) -> Result<(), Refusal> {
        Ok(())
    }

    /// Called before a player sets a field of its own entity to a valid value, as the schema allows. Return an error to
    /// refuse it. It is also called for each first value of an entity that a player spawns, which includes the
    /// position if the owner may write that.
    fn allow_set(
        &mut self,
        room: &mut Room,
        player: PlayerId,
        entity: EntityId,
        update: FieldUpdate,
    ) -> Result<(), Refusal> {
        Ok(())
    }

    /// Called before a player despawns its own entity, as the schema allows. Return an error to refuse it.
    fn allow_despawn(&mut self, room: &mut Room, player: PlayerId, entity: EntityId) -> Result<(), Refusal> {
        Ok(())
    }

    /// Called before a player takes, hands over or releases an entity, as the schema allows. `owner` is the new owner.
    /// Return an error to refuse the change.
    fn allow_owner(
        &mut self,
        room: &mut Room,
        player: PlayerId,
        entity: EntityId,
        owner: Option<PlayerId>,
    ) -> Result<(), Refusal> {
        Ok(())
    }

    /// Called with a message from a player, unless the schema relays its type. If you return an error, the sender receives it.
    fn message(&mut self, room: &mut Room, from: PlayerId, message: Incoming<'_>) -> Result<(), Refusal> {
        Err(Refusal::Unknown)
    }

    /// Called with a call (RPC) from a player. [Answer](Room::answer) it in this hook or later, or return an error to
    /// end the call with that error.
    fn call(&mut self, room: &mut Room, from: PlayerId, request: Request<'_>) -> Result<(), Refusal> {
        Err(Refusal::Unknown)
    }

    /// Called with a call (RPC) from your backend, which has the server's secret. [Answer](Room::answer) it as you answer a
    /// player's call. No client can reach this hook.
    fn backend_call(&mut self, room: &mut Room, request: Request<'_>) -> Result<(), Refusal> {
        Err(Refusal::Unknown)
    }

    /// Called with a message that a room has [posted](Room::post) to a topic that this room has joined. No client receives it
    /// unless you send it on.
    fn topic_message(&mut self, room: &mut Room, topic: &str, message: Incoming<'_>) {}

    /// Called with a message that a room has [posted](Room::post) to one of this room's players. Return `false` to keep it
    /// from the player's client, for example if the player has blocked the sender.
    fn allow_direct_message(&mut self, room: &mut Room, to: PlayerId, message: Incoming<'_>) -> bool {
        true
    }

    /// Called once per tick to advance the game. The players receive a snapshot of the world as it is after the tick.
    fn tick(&mut self, room: &mut Room) {}

    /// Called when a timer that was set with this `tag` is due. See [`Room::after`] and [`Room::every`].
    fn timer(&mut self, room: &mut Room, tag: u64) {}

    /// Called when a sector changes state because players have come near it or have left it. [Add its
    /// spawners](Room::add_spawner) when it loads.
    fn sector(&mut self, room: &mut Room, sector: Sector, change: SectorChange) {}

    /// Called when a spawner has put a monster at a random point of its sector. No client has received the monster
    /// yet.
    fn monster_spawned(&mut self, room: &mut Room, monster: EntityId, sector: Sector) {}

    /// Called when the server starts a graceful shutdown. It accepts no new players, and it stops when its rooms are
    /// empty or when its deadline passes.
    fn drain(&mut self, room: &mut Room) {}

    /// Called when the room closes, after every player has left. It runs once, even after another hook has panicked.
    fn close(&mut self, room: &mut Room) {}

    /// Called before each commit of a room whose schema has a `<room state="…">`. [Write](SavedState::write) the game's own
    /// state, so that it is committed together with the players and the entities. When the room next opens,
    /// [`Room::saved_state`] returns it.
    fn save(&self, state: &mut SavedState<'_>) {}

    /// Returns a hash of the game's own state, such as the score. `replay --verify` compares it together with the
    /// room's entities. It is called after each tick of a recorded room.
    fn digest(&self) -> u64 {
        0
    }
}

impl dyn Game {
    /// Returns the game as the type that a callback takes. `method` is the room's method that was given the callback.
    pub(super) fn downcast<G: Game>(&mut self, method: &str) -> &mut G {
        let game = (self as &mut dyn Any).downcast_mut();
        game.unwrap_or_else(|| panic!("the callback of `{method}` is for a {}", type_name::<G>()))
    }
}

/// A player who is joining a room, or who has reconnected to it.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Joiner<'a> {
    /// The player's id in this room.
    pub player: PlayerId,
    /// The client id in the player's connect token.
    pub client_id: ClientId,
    /// The game's own bytes from the connect token, or from the room that [transferred](Room::transfer) the player.
    /// The client cannot read or change them.
    pub user_data: &'a [u8],
    /// The `version` of the client's schema.
    pub schema_version: u32,
    /// Whether the player's saved fields were loaded from a save. It is `false` the first time that a client plays, and in
    /// [`allow_resume`](Game::allow_resume).
    pub has_save: bool,
    pub(super) has_new_user_data: bool,
}

//! Players, bots and spectators, and how they move.

use roomcast::codec::Encoded;
use roomcast::{Movement, RoomName};

use crate::mirrored::{PlayerId, TimeSpan, Vector3};
use crate::scope::{Scope, write_some};
use crate::types::Bytes;

#[repr(u8)]
#[expect(dead_code, reason = "C# creates the values")]
pub enum MovementKind {
    Teleport,
    TopSpeed,
    Server,
    Inputs,
}

/// Returns a list of `PlayerId`.
#[unsafe(no_mangle)]
pub extern "C" fn rc_players(scope: &mut Scope) -> Bytes {
    const { assert!(size_of::<roomcast::PlayerId>() == size_of::<PlayerId>()) };
    scope.run(|room, _| Bytes::of_items(room.players()))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_client_id(scope: &mut Scope, player: PlayerId, id: &mut u64) -> bool {
    scope.run(|room, _| write_some(id, room.client_id(player.required()).map(|id| id.0)))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_schema_version(scope: &mut Scope, player: PlayerId, version: &mut u32) -> bool {
    scope.run(|room, _| write_some(version, room.schema_version(player.required())))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_is_away(scope: &mut Scope, player: PlayerId) -> bool {
    scope.run(|room, _| room.is_away(player.required()))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_set_max_players(scope: &mut Scope, max: u32) {
    scope.run(|room, _| room.set_max_players(max as usize))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_add_bot(scope: &mut Scope) -> PlayerId {
    scope.run(|room, _| room.add_bot().into())
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_is_bot(scope: &mut Scope, player: PlayerId) -> bool {
    scope.run(|room, _| room.is_bot(player.required()))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_set_max_spectators(scope: &mut Scope, max: u32) {
    scope.run(|room, _| room.set_max_spectators(max as usize))
}

/// Returns a list of `PlayerId`.
#[unsafe(no_mangle)]
pub extern "C" fn rc_spectators(scope: &mut Scope) -> Bytes {
    scope.run(|room, _| Bytes::of_items(room.spectators()))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_viewpoint(scope: &mut Scope, spectator: PlayerId, position: &mut Vector3) -> bool {
    scope.run(|room, _| write_some(position, room.viewpoint(spectator.required())))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_set_viewpoint(scope: &mut Scope, spectator: PlayerId, position: Vector3) -> bool {
    scope.run(|room, _| room.set_viewpoint(spectator.required(), position).is_ok())
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_set_public(scope: &mut Scope, is_public: bool) {
    scope.run(|room, _| room.set_public(is_public))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_set_grace_period(scope: &mut Scope, grace: TimeSpan) {
    scope.run(|room, _| room.set_grace_period(grace.into()))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_kick(scope: &mut Scope, player: PlayerId, why: Bytes) {
    scope.run(|room, _| room.kick(player.required(), &why.text()))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_transfer(scope: &mut Scope, player: PlayerId, to: Bytes, user_data: Bytes) -> bool {
    scope.run(|room, _| {
        let name = RoomName::new(&to.text())
            .inspect_err(|error| room.log_fault("transfer", &"the room's name", error));
        name.is_ok_and(|name| room.transfer(player.required(), name, user_data.get()).is_ok())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_set_movement(scope: &mut Scope, kind: MovementKind, top_speed: f32) {
    scope.run(|room, _| {
        room.set_movement(match kind {
            MovementKind::Teleport => Movement::Teleport,
            MovementKind::TopSpeed => Movement::TopSpeed(top_speed),
            MovementKind::Server => Movement::Server,
            MovementKind::Inputs => Movement::Inputs,
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_set_predicted(scope: &mut Scope, player: PlayerId, state: Bytes) -> bool {
    scope.run(|room, _| room.set_predicted(player.required(), &Encoded(state.get())).is_ok())
}

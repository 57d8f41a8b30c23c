//! Entities and their fields. A field's value crosses the ABI in the encoding of [`AnyValue`].

use roomcast::codec::decode;
use roomcast::table::AnyValue;
use roomcast::{Audience, Field, FieldUpdate, Kind, Room, Team};

use crate::mirrored::{NetworkEntityId, PlayerId, Subject, Vector3};
use crate::scope::{Scope, write_some};
use crate::types::Bytes;

#[repr(C)]
pub struct EntityInfo {
    id: NetworkEntityId,
    owner: PlayerId,
    /// It is negative for no team.
    team: i32,
    kind: u8,
}

fn entity_info(room: &Room, subject: Subject) -> Option<EntityInfo> {
    let id = match subject.into() {
        roomcast::Subject::Player(player) => room.avatar(player)?,
        roomcast::Subject::Entity(entity) => entity,
        _ => return None,
    };
    let team = room.team(id).map_or(-1, |team| team.0.into());
    Some(EntityInfo { id: id.into(), owner: room.owner(id).into(), team, kind: room.kind(id)?.0 })
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_entity(scope: &mut Scope, subject: Subject, info: &mut EntityInfo) -> bool {
    scope.run(|room, _| write_some(info, entity_info(room, subject)))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_spawn(scope: &mut Scope, kind: u8, position: Vector3, id: &mut NetworkEntityId) -> bool {
    scope.run(|room, _| write_some(id, room.spawn(Kind(kind), position).ok()))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_despawn(scope: &mut Scope, entity: NetworkEntityId) -> bool {
    scope.run(|room, _| room.despawn(entity.into()).is_ok())
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_position(scope: &mut Scope, subject: Subject, position: &mut Vector3) -> bool {
    scope.run(|room, _| write_some(position, room.position(subject)))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_set_position(scope: &mut Scope, subject: Subject, position: Vector3) -> bool {
    scope.run(|room, _| room.set_position(subject, position).is_ok())
}

/// Returns the encoded value, or no bytes.
#[unsafe(no_mangle)]
pub extern "C" fn rc_get(scope: &mut Scope, subject: Subject, kind: u8, field: u8) -> Bytes {
    scope.run(|room, state| state.value(room.get(subject, Field::<AnyValue>::new(Kind(kind), field))))
}

/// `update` is an encoded [`FieldUpdate`].
#[unsafe(no_mangle)]
pub extern "C" fn rc_set(scope: &mut Scope, subject: Subject, update: Bytes) -> bool {
    scope.run(|room, _| {
        let update: FieldUpdate = decode(update.get()).expect("C# has checked the value");
        room.set(subject, update.field(), update.value).is_ok()
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_set_owner(scope: &mut Scope, entity: NetworkEntityId, owner: PlayerId) -> bool {
    scope.run(|room, _| room.set_owner(entity.into(), owner.optional()).is_ok())
}

/// `team` is negative for no team.
#[unsafe(no_mangle)]
pub extern "C" fn rc_set_team(scope: &mut Scope, subject: Subject, team: i32) -> bool {
    scope.run(|room, _| room.set_team(subject, team.try_into().ok().map(Team)).is_ok())
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_set_audience(scope: &mut Scope, subject: Subject, audience: u8) -> bool {
    const AUDIENCES: [Audience; 3] = [Audience::Everyone, Audience::Team, Audience::Owner];
    scope.run(|room, _| room.set_audience(subject, AUDIENCES[usize::from(audience)]).is_ok())
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_set_hidden(scope: &mut Scope, subject: Subject, is_hidden: bool) -> bool {
    scope.run(|room, _| room.set_hidden(subject, is_hidden).is_ok())
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_set_hidden_from(
    scope: &mut Scope,
    subject: Subject,
    viewer: PlayerId,
    is_hidden: bool,
) -> bool {
    scope.run(|room, _| room.set_hidden_from(subject, viewer.required(), is_hidden).is_ok())
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_is_hidden_from(scope: &mut Scope, subject: Subject, viewer: PlayerId) -> bool {
    scope.run(|room, _| room.is_hidden_from(subject, viewer.required()))
}

/// Returns a list of `FoundEntity`.
#[unsafe(no_mangle)]
pub extern "C" fn rc_entities(scope: &mut Scope, kind: u8) -> Bytes {
    scope.run(|room, state| {
        state.list(room.entities(Kind(kind)).filter_map(|id| Some((id, room.position(id)?))))
    })
}

/// Returns a list of `FoundEntity`.
#[unsafe(no_mangle)]
pub extern "C" fn rc_near(scope: &mut Scope, kind: u8, point: Vector3, distance: f32) -> Bytes {
    scope.run(|room, state| state.list(room.near(Kind(kind), point, distance)))
}

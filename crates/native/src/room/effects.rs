//! Effect pools. An effect's id is the id of its entity.

use roomcast::{EffectId, EffectPool};

use crate::mirrored::{NetworkEntityId, TimeSpan, Vector3};
use crate::reply;
use crate::scope::{Scope, write_some};
use crate::types::Bytes;

/// After an error, the reply holds the cause.
#[unsafe(no_mangle)]
pub extern "C" fn rc_add_effect_pool(
    scope: &mut Scope,
    name: Bytes,
    count: u32,
    ceiling: u32,
    lifetime: TimeSpan,
) -> bool {
    scope.run(|room, _| {
        let pool =
            EffectPool::new(&name.text(), count as usize).ceiling(ceiling as usize).lifetime(lifetime.into());
        reply::or_error(room.add_effect_pool(pool)).is_some()
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_effect_counts(scope: &mut Scope, name: Bytes, size: &mut i32, active: &mut i32) -> bool {
    scope.run(|room, _| {
        let counts = room.effect_counts(&name.text());
        write_some(size, counts.map(|counts| counts.size as i32))
            && write_some(active, counts.map(|counts| counts.active as i32))
    })
}

/// Returns a list of `FoundEntity`.
#[unsafe(no_mangle)]
pub extern "C" fn rc_effects(scope: &mut Scope, name: Bytes) -> Bytes {
    scope.run(|room, state| {
        let of_pool = room.effects().filter(|(_, pool, _)| pool.as_bytes() == name.get());
        state.list(of_pool.map(|(effect, _, position)| (effect.0, position)))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_play_effect(
    scope: &mut Scope,
    name: Bytes,
    position: Vector3,
    id: &mut NetworkEntityId,
) -> bool {
    scope.run(|room, _| write_some(id, room.play_effect(&name.text(), position).ok().map(|effect| effect.0)))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_end_effect(scope: &mut Scope, effect: NetworkEntityId) -> bool {
    scope.run(|room, _| room.end_effect(EffectId(effect.into())).is_ok())
}

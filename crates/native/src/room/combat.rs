//! Hits and lag compensation.

use std::cell::Cell;

use roomcast::table::AnyValue;
use roomcast::{EntityId, Field, HitError, HitRules, Hitbox, Kind, Rewind, Room, Weapon};
use roomcast_wire::limits::MAX_CSHARP_WEAPONS;

use crate::mirrored::{NetworkEntityId, PlayerId, Quaternion, Subject, TimeSpan, Vector3};
use crate::scope::{Scope, write_some};
use crate::types::Bytes;

/// Adds a weapon. The room's weapons are numbered from 0. Returns `false` if the room has too many.
#[unsafe(no_mangle)]
pub extern "C" fn rc_add_weapon(
    scope: &mut Scope,
    range: f32,
    cooldown: TimeSpan,
    friendly_fire: bool,
    is_compensated: bool,
) -> bool {
    let weapon = Weapon::new(range, cooldown.into()).friendly_fire(friendly_fire).compensated(is_compensated);
    scope.run(|_, state| {
        (state.weapons.len() < MAX_CSHARP_WEAPONS).then(|| state.weapons.push(weapon)).is_some()
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_is_weapon_ready(scope: &mut Scope, weapon: u32, attacker: NetworkEntityId) -> bool {
    scope.run(|room, state| state.weapons[weapon as usize].is_ready(room, attacker.into()))
}

#[repr(u8)]
#[derive(Default)]
pub enum HitOutcome {
    Landed,
    #[default]
    CannotAct,
    NoTarget,
    Friendly,
    OutOfReach,
    CoolingDown,
    /// The target is within range. C# must check the line of sight, and then try again.
    NeedsLineOfSight,
}

/// Stands in for the game's rules. The room cannot call those during a hit, because C# could change the room while it
/// is borrowed. So C# checks its rules before the hit, and reacts after it.
struct CheckedRules {
    has_line_of_sight: bool,
    line: Cell<Option<[Vector3; 2]>>,
}

impl HitRules for CheckedRules {
    type Detail = ();

    fn can_reach(&self, _: &Room, from: Vector3, to: Vector3) -> bool {
        self.line.set(Some([from, to]));
        self.has_line_of_sight
    }

    fn detail(&self, _: &Room, _: EntityId) -> Option<()> {
        Some(())
    }
}

/// If the target is within range, `from` and `to` receive the line of the attack.
#[unsafe(no_mangle)]
pub extern "C" fn rc_hit(
    scope: &mut Scope,
    weapon: u32,
    attacker: Subject,
    target: Subject,
    has_line_of_sight: bool,
    from: &mut Vector3,
    to: &mut Vector3,
) -> HitOutcome {
    scope.run(|room, state| {
        let mut rules = CheckedRules { has_line_of_sight, line: Cell::new(None) };
        let hit = room.hit(&mut rules, &mut state.weapons[weapon as usize], attacker, target);
        let line = rules.line.get().inspect(|line| [*from, *to] = *line);
        match hit {
            Ok(_) => HitOutcome::Landed,
            Err(HitError::OutOfReach) if line.is_some() => HitOutcome::NeedsLineOfSight,
            Err(HitError::OutOfReach) => HitOutcome::OutOfReach,
            Err(HitError::NoTarget) => HitOutcome::NoTarget,
            Err(HitError::Friendly) => HitOutcome::Friendly,
            Err(HitError::CoolingDown) => HitOutcome::CoolingDown,
            Err(_) => HitOutcome::CannotAct,
        }
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_set_rewind(
    scope: &mut Scope,
    cap: TimeSpan,
    has_teleport_speed: bool,
    teleport_speed: f32,
) {
    let rewind = Rewind::up_to(cap.into());
    scope.run(|room, _| {
        room.set_rewind(if has_teleport_speed { rewind.teleport_speed(teleport_speed) } else { rewind })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_rewind_field(scope: &mut Scope, kind: u8, field: u8) -> bool {
    scope.run(|room, _| room.rewind_field(Field::<AnyValue>::new(Kind(kind), field)).is_ok())
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_rewound_age(scope: &mut Scope, viewer: PlayerId) -> TimeSpan {
    scope.run(|room, _| room.as_seen_by(viewer.required()).age().into())
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_rewound_position(
    scope: &mut Scope,
    viewer: PlayerId,
    subject: Subject,
    position: &mut Vector3,
) -> bool {
    scope.run(|room, _| write_some(position, room.as_seen_by(viewer.required()).position(subject)))
}

/// Returns the encoded value, or no bytes.
#[unsafe(no_mangle)]
pub extern "C" fn rc_rewound_get(
    scope: &mut Scope,
    viewer: PlayerId,
    subject: Subject,
    kind: u8,
    field: u8,
) -> Bytes {
    scope.run(|room, state| {
        state.value(room.as_seen_by(viewer.required()).get(subject, Field::new(Kind(kind), field)))
    })
}

#[repr(u8)]
#[expect(dead_code, reason = "C# creates the values")]
pub enum HitboxShape {
    Sphere,
    Capsule,
    Cuboid,
}

/// The entities that a query looks at, and their hitbox.
#[repr(C)]
pub struct Targets {
    viewer: PlayerId,
    kind: u8,
    shape: HitboxShape,
    radius: f32,
    height: f32,
    size: Vector3,
    is_placed: bool,
    position: Vector3,
    rotation: Quaternion,
    is_turned: bool,
    /// The index of the kind's field that turns the hitbox.
    rotation_field: u8,
}

impl Targets {
    fn hitbox(&self) -> Hitbox {
        let mut hitbox = match self.shape {
            HitboxShape::Sphere => Hitbox::sphere(self.radius),
            HitboxShape::Capsule => Hitbox::capsule(self.radius, self.height),
            HitboxShape::Cuboid => Hitbox::cuboid(self.size),
        };
        if self.is_placed {
            hitbox = hitbox.at(self.position, self.rotation.into());
        }
        if self.is_turned {
            hitbox = hitbox.turned_by(Field::<AnyValue>::new(Kind(self.kind), self.rotation_field));
        }
        hitbox
    }
}

#[repr(C)]
pub struct StruckInfo {
    entity: NetworkEntityId,
    point: Vector3,
    distance: f32,
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_rewound_raycast(
    scope: &mut Scope,
    targets: &Targets,
    origin: Vector3,
    direction: Vector3,
    range: f32,
    struck: &mut StruckInfo,
) -> bool {
    scope.run(|room, _| {
        let seen = room.as_seen_by(targets.viewer.required());
        let hit = seen.raycast(Kind(targets.kind), targets.hitbox(), origin, direction, range);
        write_some(
            struck,
            hit.map(|hit| StruckInfo { entity: hit.entity.into(), point: hit.point, distance: hit.distance }),
        )
    })
}

/// Returns a list of `FoundEntity`.
#[unsafe(no_mangle)]
pub extern "C" fn rc_rewound_overlap(
    scope: &mut Scope,
    targets: &Targets,
    centre: Vector3,
    radius: f32,
) -> Bytes {
    scope.run(|room, state| {
        let seen = room.as_seen_by(targets.viewer.required());
        state.list(seen.overlap(Kind(targets.kind), targets.hitbox(), centre, radius))
    })
}

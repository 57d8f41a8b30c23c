//! Sectors, their spawners, and detail by distance.

use roomcast::{FarDetail, Kind, Sectors};

use crate::mirrored::{Sector, Subject, Vector3};
use crate::reply;
use crate::scope::{Scope, write_some};

/// After an error, the reply holds the cause.
#[unsafe(no_mangle)]
pub extern "C" fn rc_set_sectors(
    scope: &mut Scope,
    size: f32,
    margin: f32,
    load: u8,
    active: u8,
    sight: u8,
) -> bool {
    let sectors =
        Sectors::new(size).margin(margin).load_radius(load).active_radius(active).sight_radius(sight);
    scope.run(|room, _| reply::or_error(room.set_sectors(sectors)).is_some())
}

/// After an error, the reply holds the cause.
#[unsafe(no_mangle)]
pub extern "C" fn rc_set_far_detail(scope: &mut Scope, kind: u8, interval_ticks: u8, precision: f32) -> bool {
    let detail = FarDetail::new(interval_ticks, precision);
    scope.run(|room, _| reply::or_error(room.set_far_detail(Kind(kind), detail)).is_some())
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_sector(scope: &mut Scope, subject: Subject, sector: &mut Sector) -> bool {
    scope.run(|room, _| write_some(sector, room.sector(subject)))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_random_point(scope: &mut Scope, sector: Sector) -> Vector3 {
    scope.run(|room, _| room.random_point(sector.into()))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_add_spawner(scope: &mut Scope, sector: Sector, kind: u8, count: u16) -> bool {
    scope.run(|room, _| room.add_spawner(sector.into(), Kind(kind), count).is_ok())
}

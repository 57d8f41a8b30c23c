//! Level geometry and paths. A function that creates an object returns null after an error, and the reply then holds
//! the cause.

use std::sync::Arc;

use roomcast::level::{
    Character, Level as NativeLevel, LevelBuilder, LevelError, NavMesh, Path, PathError, PathFinder,
};

use crate::mirrored::Vector3;
use crate::reply;
use crate::scope::{Scope, write_some};
use crate::types::Bytes;

/// C# has checked that these values are in range.
#[repr(C)]
pub struct CharacterInfo {
    radius: f32,
    height: f32,
    step_height: f32,
    max_slope_degrees: f32,
}

impl From<&CharacterInfo> for Character {
    fn from(info: &CharacterInfo) -> Self {
        Self::new(info.radius, info.height)
            .step_height(info.step_height)
            .max_slope_degrees(info.max_slope_degrees)
    }
}

#[repr(C)]
pub struct MoveInfo {
    position: Vector3,
    is_grounded: bool,
    is_blocked: bool,
    hit_ceiling: bool,
}

#[repr(C)]
pub struct RayHitInfo {
    distance: f32,
    point: Vector3,
    normal: Vector3,
}

#[repr(u8)]
pub enum PathOutcome {
    ReachesGoal,
    Partial,
    OutOfBudget,
    StartOffMesh,
    GoalOffMesh,
}

/// The navmesh, which several finders share.
pub struct SharedNavMesh {
    mesh: Arc<NavMesh>,
}

/// A finder, and the last path that it has found.
pub struct Finder {
    finder: PathFinder,
    path: Path,
}

fn create<T>(build: impl FnOnce() -> Result<T, LevelError>) -> *mut T {
    reply::or_panic(build).map_or(std::ptr::null_mut(), |built| Box::into_raw(Box::new(built)))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_level_load(path: Bytes) -> *mut NativeLevel {
    create(|| NativeLevel::load(&*path.text()))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_level_from_bytes(bytes: Bytes) -> *mut NativeLevel {
    create(|| NativeLevel::from_bytes(bytes.get()))
}

/// `vertices` is a list of `Vector3`, `indices` has three `uint` for each triangle, and `boxes` has two `Vector3` for
/// each box.
#[unsafe(no_mangle)]
pub extern "C" fn rc_level_build(vertices: Bytes, indices: Bytes, boxes: Bytes) -> *mut NativeLevel {
    // SAFETY: C# passes arrays of these types, and every bit pattern is valid for them.
    let (vertices, triangles, boxes) =
        unsafe { (vertices.items(), indices.items(), boxes.items::<[Vector3; 2]>()) };
    create(|| {
        let mut builder = LevelBuilder::new();
        builder.add_mesh(vertices, triangles);
        for &[min, max] in boxes {
            builder.add_box(min, max);
        }
        builder.build()
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_level_free(level: Box<NativeLevel>) {
    drop(level);
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_level_bounds(level: &NativeLevel, min: &mut Vector3, max: &mut Vector3) {
    (*min, *max) = level.bounds();
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_show_walls(scope: &mut Scope, level: &NativeLevel) {
    scope.run(|room, _| room.show_walls(level.walls()))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_level_raycast(
    level: &NativeLevel,
    origin: Vector3,
    direction: Vector3,
    max_distance: f32,
    hit: &mut RayHitInfo,
) -> bool {
    let found = level.raycast(origin, direction, max_distance);
    write_some(
        hit,
        found.map(|hit| RayHitInfo { distance: hit.distance, point: hit.point, normal: hit.normal }),
    )
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_level_line_of_sight(level: &NativeLevel, from: Vector3, to: Vector3) -> bool {
    level.line_of_sight(from, to)
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_level_move(
    level: &NativeLevel,
    character: &CharacterInfo,
    position: Vector3,
    delta: Vector3,
) -> MoveInfo {
    let moved = level.move_character(&character.into(), position, delta);
    MoveInfo {
        position: moved.position,
        is_grounded: moved.is_grounded,
        is_blocked: moved.is_blocked,
        hit_ceiling: moved.hit_ceiling,
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_navmesh_build(
    level: &NativeLevel,
    character: &CharacterInfo,
    cell_size: f32,
) -> *mut SharedNavMesh {
    create(|| {
        NavMesh::build(level, &character.into(), cell_size).map(|mesh| SharedNavMesh { mesh: mesh.into() })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_navmesh_free(mesh: Box<SharedNavMesh>) {
    drop(mesh);
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_navmesh_nearest_point(
    mesh: &SharedNavMesh,
    point: Vector3,
    nearest: &mut Vector3,
) -> bool {
    write_some(nearest, mesh.mesh.nearest_point(point))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_finder_new(
    mesh: &SharedNavMesh,
    work_per_tick: u32,
    work_per_search: u32,
) -> Box<Finder> {
    let finder = PathFinder::new(mesh.mesh.clone(), work_per_tick).work_per_search(work_per_search);
    Box::new(Finder { finder, path: Path::new() })
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_finder_free(finder: Box<Finder>) {
    drop(finder);
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_finder_begin_tick(finder: &mut Finder) {
    finder.finder.begin_tick();
}

/// If a path is found, `corners` receives a list of `Vector3`.
#[unsafe(no_mangle)]
pub extern "C" fn rc_finder_find(
    finder: &mut Finder,
    from: Vector3,
    to: Vector3,
    corners: &mut Bytes,
) -> PathOutcome {
    let found = finder.finder.find(from, to, &mut finder.path);
    *corners = Bytes::of_items(finder.path.corners());
    match found {
        Ok(()) if finder.path.reaches_goal() => PathOutcome::ReachesGoal,
        Ok(()) => PathOutcome::Partial,
        Err(PathError::StartOffMesh) => PathOutcome::StartOffMesh,
        Err(PathError::GoalOffMesh) => PathOutcome::GoalOffMesh,
        Err(_) => PathOutcome::OutOfBudget,
    }
}

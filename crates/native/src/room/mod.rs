//! The methods of [`Room`](roomcast::Room). Each function has the meaning of the method that it calls.
//!
//! A function that returns `false` has changed nothing. Where it says so, the reply then holds the cause.

mod collections;
mod combat;
mod effects;
mod entities;
mod groups;
mod messages;
mod players;
mod sectors;
mod topics;

use crate::mirrored::{TimeSpan, Vector3};
use crate::scope::Scope;
use crate::types::Bytes;

#[repr(C)]
#[derive(Default)]
pub struct RoomInfo {
    tick: u32,
    time: TimeSpan,
    ticks_per_second: u16,
    min: Vector3,
    max: Vector3,
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_room_info(scope: &mut Scope) -> RoomInfo {
    scope.run(|room, _| {
        let (min, max) = room.bounds();
        let ticks_per_second = room.tick_period().as_secs_f64().recip().round() as u16;
        RoomInfo { tick: room.tick().get(), time: room.time().into(), ticks_per_second, min, max }
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_random_bits(scope: &mut Scope) -> u64 {
    scope.run(|room, _| room.rng().bits())
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_close(scope: &mut Scope) {
    scope.run(|room, _| room.close())
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_log(scope: &mut Scope, text: Bytes) {
    scope.run(|room, _| tracing::info!(room = ?room.name(), text = ?text.text(), "the game says"))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_log_mistake(scope: &mut Scope, method: Bytes, subject: Bytes, error: Bytes) {
    scope.run(|room, _| room.log_fault(&method.text(), &subject.text(), &error.text().escape_debug()))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_set_timer(scope: &mut Scope, delay: TimeSpan, repeats: bool, tag: u64) {
    scope.run(|room, state| {
        let timer = if repeats { room.every(delay.into(), tag) } else { room.after(delay.into(), tag) };
        state.timers.insert(tag, (timer, repeats));
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_cancel_timer(scope: &mut Scope, tag: u64) -> bool {
    scope.run(|room, state| state.timers.remove(&tag).is_some_and(|(timer, _)| room.cancel(timer)))
}

//! Messages and calls (RPCs), which C# has already encoded.

use roomcast::codec::Encoded;
use roomcast::table::{CallType, MessageType};
use roomcast::{Channel, Responder, Team, To};

use crate::mirrored::{PlayerId, Refusal, SendResult, TimeSpan, Vector3};
use crate::scope::Scope;
use crate::types::Bytes;

#[repr(u8)]
#[expect(dead_code, reason = "C# creates the values")]
pub enum RecipientsKind {
    Player,
    Everyone,
    EveryoneBut,
    Group,
    Team,
    Near,
}

#[repr(C)]
pub struct Recipients {
    kind: RecipientsKind,
    team: u16,
    player: PlayerId,
    point: Vector3,
    distance: f32,
}

#[inline]
pub(super) fn message_type(id: u16, channel: u8) -> MessageType {
    MessageType { id, channel: Channel::BY_CODE[usize::from(channel)] }
}

/// `group` is a list of `PlayerId` that holds no zero.
#[unsafe(no_mangle)]
pub extern "C" fn rc_send(
    scope: &mut Scope,
    to: &Recipients,
    group: Bytes,
    id: u16,
    channel: u8,
    body: Bytes,
) -> SendResult {
    scope.run(|room, _| {
        let to = match to.kind {
            RecipientsKind::Player => To::Player(to.player.required()),
            RecipientsKind::Everyone => To::Everyone,
            RecipientsKind::EveryoneBut => To::EveryoneBut(to.player.required()),
            // SAFETY: the id is a transparent `NonZeroU32`, and C# passes its own checked copy of the list.
            RecipientsKind::Group => To::Group(unsafe { group.items() }),
            RecipientsKind::Team => To::Team(Team(to.team)),
            RecipientsKind::Near => To::Near(to.point, to.distance),
        };
        let ty = message_type(id, channel);
        room.send_by_id(to, ty, &Encoded(body.get())).map_or_else(SendResult::from, |()| SendResult::Queued)
    })
}

/// Starts a call. The hook `CallEnded` reports its end, with `tag`.
#[unsafe(no_mangle)]
pub extern "C" fn rc_call(
    scope: &mut Scope,
    player: PlayerId,
    id: u16,
    timeout: TimeSpan,
    body: Bytes,
    tag: u64,
) {
    scope.run(|room, state| {
        let ty = CallType { id, timeout: timeout.into() };
        state.calls.push((tag, room.call_by_id(player.required(), ty, &Encoded(body.get()))));
    })
}

/// Ends a call with `refusal`, or with `result` if nothing is refused. A backend's call has no `caller`.
#[unsafe(no_mangle)]
pub extern "C" fn rc_answer(
    scope: &mut Scope,
    caller: PlayerId,
    responder: u64,
    refusal: Refusal,
    result: Bytes,
) {
    scope.run(|room, _| {
        let responder = Responder::from_bits(caller.optional(), responder);
        match refusal.into_result() {
            // If the result cannot be sent, the room logs that and refuses the call.
            Ok(()) => drop(room.answer(responder, &Encoded(result.get()))),
            Err(refusal) => room.refuse(responder, refusal),
        }
    })
}

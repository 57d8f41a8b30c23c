//! Group transfers.

use roomcast::{
    GroupDestination, GroupError, GroupRefused, Reason, Refusal, Room, RoomName, Schema as NativeSchema,
};

use crate::callbacks::{Hook, HookKind};
use crate::game::ManagedGame;
use crate::mirrored::PlayerId;
use crate::options::EncodedOptions;
use crate::reply;
use crate::scope::Scope;
use crate::types::Bytes;

#[repr(C)]
pub struct Group {
    /// A list of `PlayerId`.
    members: Bytes,
    room: Bytes,
    user_data: Bytes,
    options: EncodedOptions,
}

impl Group {
    fn destination(&self, schema: &NativeSchema) -> Result<GroupDestination, Box<dyn std::error::Error>> {
        let to = GroupDestination::new(RoomName::new(&self.room.text())?).user_data(self.user_data.get());
        Ok(self.options.decode(schema)?.into_iter().fold(to, GroupDestination::options))
    }
}

/// If the transfer starts, the hook `GroupEnded` runs later with this tag. If not, it sets `reason`, and the reply holds the
/// cause.
#[unsafe(no_mangle)]
pub extern "C" fn rc_transfer_group(
    scope: &mut Scope,
    schema: &NativeSchema,
    group: &Group,
    tag: u64,
    reason: &mut u32,
) -> bool {
    let then = move |game: &mut ManagedGame, room: &mut Room, result: Result<(), GroupRefused>| {
        let mut hook = Hook { kind: HookKind::GroupEnded, number: tag, ..Hook::default() };
        if let Err(refused) = &result {
            hook.refusal = Refusal::NotAllowed.into();
            hook.id = refused.reason as u32;
            hook.bytes = Bytes::new(refused.detail.as_bytes());
        }
        game.run(room, hook);
    };
    *reason = Reason::Refused as u32;
    scope.run(|room, _| {
        let Some(to) = reply::or_error(group.destination(schema)) else { return false };
        // SAFETY: C# passes an array of its own ids, and every bit pattern is valid for this type.
        let members = unsafe { group.members.items::<PlayerId>() };
        let members = Vec::from_iter(members.iter().map(|member| member.required()));
        let started = room.transfer_group(&members, to, then);
        if matches!(started, Err(GroupError::NotConnected(_))) {
            *reason = Reason::Left as u32;
        }
        reply::or_error(started).is_some()
    })
}

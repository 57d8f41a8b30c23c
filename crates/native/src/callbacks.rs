//! The calls from this library into C#.

use std::sync::OnceLock;

use roomcast_swarm::BotScope;

use crate::bots::BotCall;
use crate::mirrored::{NetworkEntityId, PlayerId, Refusal, Sector, Vector3};
use crate::scope::Scope;
use crate::types::Bytes;

/// A function that returns `false` or zero has failed, and has stored its exception as the reply.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Callbacks {
    pub hook: extern "C" fn(target: isize, scope: *mut Scope, hook: *mut Hook) -> bool,
    pub create_worker: extern "C" fn(factory: isize) -> isize,
    /// It stores the job's output as the reply.
    pub run_job: extern "C" fn(job: isize, worker: isize) -> bool,
    /// It stores the new JSON as the reply.
    pub migrate: extern "C" fn(migration: isize, json: Bytes) -> bool,
    /// It stores the text of a refusal as the reply, and sets `is_refused`.
    pub check_options: extern "C" fn(
        check: isize,
        client_id: u64,
        room_type: Bytes,
        options: Bytes,
        is_refused: *mut bool,
    ) -> bool,
    pub bot: extern "C" fn(target: isize, scope: *mut BotScope, call: *mut BotCall) -> bool,
    pub release: extern "C" fn(handle: isize),
}

static CALLBACKS: OnceLock<Callbacks> = OnceLock::new();

#[unsafe(no_mangle)]
pub extern "C" fn rc_set_callbacks(callbacks: &Callbacks) {
    CALLBACKS.get_or_init(|| *callbacks);
}

#[inline]
pub fn get() -> &'static Callbacks {
    CALLBACKS.get().expect("C# sets its callbacks before it creates an app")
}

/// Owns a .NET `GCHandle`, which keeps a managed object alive.
pub struct Managed(pub isize);

impl Drop for Managed {
    fn drop(&mut self) {
        (get().release)(self.0);
    }
}

/// The hooks of [`roomcast::Game`], and the other events of a room that run C#. Each names the fields of [`Hook`]
/// that it uses.
#[repr(u8)]
#[derive(Clone, Copy, Default)]
pub enum HookKind {
    /// `bytes` is the room's name. The target is the app, and `number` returns the handle of the new room.
    Open,
    /// `number` is the client id, `bytes` is the user data, and `id` returns 1 for a spectator.
    JoinsAsSpectator,
    /// `bytes` holds `id` client ids and then the user data. A refusal's text is the reply.
    AllowGroup,
    /// `player`, `number` is the client id, `bytes` is the user data, `id` is 1 if it has a save. A refusal's text is
    /// the reply.
    Join,
    /// `player`, `id` is the reason.
    Leave,
    /// `player`.
    Away,
    /// As for `Join`, and `id` is 1 if the library would allow it.
    AllowResume,
    /// `player`.
    Resume,
    /// `player`, and `position`, which the hook may change.
    AllowMove,
    /// `player`, `id`, `bytes`.
    Input,
    /// `player`, `position`, `bytes` is the pool's name.
    AllowEffect,
    /// `player`, `entity`.
    AllowSpawn,
    /// `player`, `entity`, `bytes` is the encoded update.
    AllowSet,
    /// `player`, `entity`.
    AllowDespawn,
    /// `player`, `entity`, `owner`.
    AllowOwner,
    /// `player`, `id`, `bytes`. The message is for the game, or is about to be relayed.
    Message,
    /// `player`, `id`, `bytes`, `number` is the responder.
    Call,
    /// As for `Call`, with no player.
    BackendCall,
    /// `id`, `bytes` holds the topic's name, which has `number` bytes, and then the message.
    TopicMessage,
    /// `player`, `id`, `bytes`.
    AllowDirectMessage,
    /// `number` is the tag. With a `refusal`, `id` is the reason and `bytes` is the detail.
    GroupEnded,
    /// `number` is the tag, `id` is a [`CallOutcome`], `refusal`, `bytes` is the result.
    CallEnded,
    /// `number` is the tag, `id` is 1 for a success, `bytes` is the output or the error.
    JobEnded,
    /// `number` is the tag, `id` is a [`SaveOutcome`](crate::saves::SaveOutcome).
    SaveEnded,
    #[default]
    Tick,
    /// `number` is the tag.
    Timer,
    /// `sector`, `id` is the change.
    Sector,
    /// `entity`, `sector`.
    MonsterSpawned,
    Drain,
    Close,
    /// The reply is the encoded state. There is no scope.
    Save,
    /// `number` returns the hash. There is no scope.
    Digest,
    /// A test uses the room.
    Visit,
}

#[repr(u32)]
pub enum CallOutcome {
    Answered,
    Refused,
    TimedOut,
    Disconnected,
    TooLarge,
    QueueFull,
}

/// The arguments and the results of one hook. Every hook that can refuse returns `refusal`.
#[repr(C)]
#[derive(Default)]
pub struct Hook {
    pub kind: HookKind,
    pub id: u32,
    pub schema_version: u32,
    pub refusal: Refusal,
    pub player: PlayerId,
    pub owner: PlayerId,
    pub entity: NetworkEntityId,
    pub position: Vector3,
    pub sector: Sector,
    pub number: u64,
    pub bytes: Bytes,
}

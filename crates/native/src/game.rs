//! The [`Game`] that passes each hook to C#.

use std::panic::resume_unwind;

use roomcast::codec::{Encoded, encode};
use roomcast::{
    CallError, ClientId, EntityId, FieldUpdate, Game, Incoming, Joiner, PlayerId, Reason, Refusal, Request,
    Room, SavedState, Sector, SectorChange, Vec3,
};

use crate::callbacks::{self, CallOutcome, Hook, HookKind, Managed};
use crate::mirrored::SendResult;
use crate::reply;
use crate::scope::{GameState, Scope};
use crate::types::Bytes;

pub struct ManagedGame {
    /// The C# `Room`.
    target: Managed,
    state: GameState,
}

/// Calls C#. An exception there continues as a panic here, which closes the room. The panic hook does not run, so the
/// exception is logged only once.
#[inline]
fn invoke(target: &Managed, scope: *mut Scope<'_>, hook: &mut Hook) {
    if !(callbacks::get().hook)(target.0, scope, hook) {
        resume_unwind(Box::new(reply::take_text()));
    }
}

#[inline]
fn invoke_in_room(target: &Managed, room: &mut Room, state: &mut GameState, hook: &mut Hook) {
    let mut scope = Scope { room, state, panic: None };
    invoke(target, &mut scope, hook);
    if let Some(panic) = scope.panic {
        resume_unwind(panic);
    }
}

#[inline]
fn of(kind: HookKind, player: PlayerId) -> Hook {
    Hook { kind, player: player.into(), ..Hook::default() }
}

fn of_joiner(kind: HookKind, joiner: &Joiner<'_>) -> Hook {
    Hook {
        number: joiner.client_id.0,
        schema_version: joiner.schema_version,
        bytes: Bytes::new(joiner.user_data),
        ..of(kind, joiner.player)
    }
}

#[inline]
fn of_message(kind: HookKind, from: PlayerId, message: Incoming<'_>) -> Hook {
    Hook { id: message.id().into(), bytes: Bytes::new(message.bytes()), ..of(kind, from) }
}

#[inline]
fn of_request(kind: HookKind, request: Request<'_>) -> Hook {
    let number = request.responder::<()>().into_bits();
    Hook { kind, id: request.id().into(), number, bytes: Bytes::new(request.bytes()), ..Hook::default() }
}

impl ManagedGame {
    pub fn open(app: &Managed, room: &mut Room) -> Self {
        let name = room.name().to_owned();
        let mut state = GameState::default();
        let mut hook = Hook { kind: HookKind::Open, bytes: Bytes::new(name.as_bytes()), ..Hook::default() };
        invoke_in_room(app, room, &mut state, &mut hook);
        Self { target: Managed(hook.number as isize), state }
    }

    /// Runs a hook, and returns its results.
    #[inline]
    pub fn run(&mut self, room: &mut Room, mut hook: Hook) -> Hook {
        invoke_in_room(&self.target, room, &mut self.state, &mut hook);
        hook
    }

    #[inline]
    fn ask(&mut self, room: &mut Room, hook: Hook) -> Result<(), Refusal> {
        self.run(room, hook).refusal.into_result()
    }

    /// Resumes the code that awaits each call that has ended, in the order in which the calls were made.
    fn finish_calls(&mut self, room: &mut Room) {
        let mut ended = Vec::new();
        self.state.calls.retain_mut(|(tag, pending)| {
            pending.try_take().map(|result| ended.push((*tag, result))).is_none()
        });
        for (number, result) in ended {
            let mut hook = Hook { kind: HookKind::CallEnded, number, ..Hook::default() };
            hook.id = match &result {
                Ok(Encoded(bytes)) => {
                    hook.bytes = Bytes::new(bytes);
                    CallOutcome::Answered
                }
                Err(CallError::Refused(refusal)) => {
                    hook.refusal = (*refusal).into();
                    CallOutcome::Refused
                }
                Err(CallError::TimedOut) => CallOutcome::TimedOut,
                Err(CallError::Unsent(error)) => match SendResult::from(*error) {
                    SendResult::TooLarge => CallOutcome::TooLarge,
                    _ => CallOutcome::QueueFull,
                },
                Err(_) => CallOutcome::Disconnected,
            } as u32;
            self.run(room, hook);
        }
    }
}

impl Game for ManagedGame {
    fn joins_as_spectator(&mut self, room: &mut Room, client_id: ClientId, user_data: &[u8]) -> bool {
        let kind = HookKind::JoinsAsSpectator;
        let bytes = Bytes::new(user_data);
        self.run(room, Hook { kind, number: client_id.0, bytes, ..Hook::default() }).id == 1
    }

    fn allow_group(&mut self, room: &mut Room, clients: &[ClientId], user_data: &[u8]) -> Result<(), String> {
        let ids = clients.iter().flat_map(|client| client.0.to_ne_bytes());
        let both = Vec::from_iter(ids.chain(user_data.iter().copied()));
        let hook = Hook {
            kind: HookKind::AllowGroup,
            id: clients.len() as u32,
            bytes: Bytes::new(&both),
            ..Hook::default()
        };
        self.ask(room, hook).map_err(|_| reply::take_text())
    }

    fn join(&mut self, room: &mut Room, joiner: &Joiner<'_>) -> Result<(), String> {
        self.ask(room, Hook { id: joiner.has_save.into(), ..of_joiner(HookKind::Join, joiner) })
            .map_err(|_| reply::take_text())
    }

    fn leave(&mut self, room: &mut Room, player: PlayerId, reason: Reason) {
        self.run(room, Hook { id: reason as u32, ..of(HookKind::Leave, player) });
    }

    fn away(&mut self, room: &mut Room, player: PlayerId) {
        self.run(room, of(HookKind::Away, player));
    }

    fn allow_resume(&mut self, room: &mut Room, joiner: &Joiner<'_>) -> bool {
        struct Defaults;
        impl Game for Defaults {}
        let id = Defaults.allow_resume(room, joiner).into();
        self.ask(room, Hook { id, ..of_joiner(HookKind::AllowResume, joiner) }).is_ok()
    }

    fn resume(&mut self, room: &mut Room, player: PlayerId) {
        self.run(room, of(HookKind::Resume, player));
    }

    fn allow_move(&mut self, room: &mut Room, player: PlayerId, to: Vec3) -> Result<Vec3, Refusal> {
        let hook = self.run(room, Hook { position: to, ..of(HookKind::AllowMove, player) });
        hook.refusal.into_result().map(|()| hook.position)
    }

    fn input(&mut self, room: &mut Room, player: PlayerId, input: Incoming<'_>) -> Result<(), Refusal> {
        self.ask(room, of_message(HookKind::Input, player, input))
    }

    fn allow_effect(
        &mut self,
        room: &mut Room,
        player: PlayerId,
        name: &str,
        at: Vec3,
    ) -> Result<(), Refusal> {
        let bytes = Bytes::new(name.as_bytes());
        self.ask(room, Hook { position: at, bytes, ..of(HookKind::AllowEffect, player) })
    }

    fn allow_relay(&mut self, room: &mut Room, from: PlayerId, message: Incoming<'_>) -> Result<(), Refusal> {
        self.message(room, from, message)
    }

    fn allow_spawn(&mut self, room: &mut Room, player: PlayerId, entity: EntityId) -> Result<(), Refusal> {
        self.ask(room, Hook { entity: entity.into(), ..of(HookKind::AllowSpawn, player) })
    }

    fn allow_set(
        &mut self,
        room: &mut Room,
        player: PlayerId,
        entity: EntityId,
        update: FieldUpdate,
    ) -> Result<(), Refusal> {
        // C# copies the bytes before it calls a function that could reuse the buffer.
        self.state.bytes.clear();
        encode(&update, &mut self.state.bytes)?;
        let bytes = Bytes::new(&self.state.bytes);
        self.ask(room, Hook { entity: entity.into(), bytes, ..of(HookKind::AllowSet, player) })
    }

    fn allow_despawn(&mut self, room: &mut Room, player: PlayerId, entity: EntityId) -> Result<(), Refusal> {
        self.ask(room, Hook { entity: entity.into(), ..of(HookKind::AllowDespawn, player) })
    }

    fn allow_owner(
        &mut self,
        room: &mut Room,
        player: PlayerId,
        entity: EntityId,
        owner: Option<PlayerId>,
    ) -> Result<(), Refusal> {
        self.ask(
            room,
            Hook { entity: entity.into(), owner: owner.into(), ..of(HookKind::AllowOwner, player) },
        )
    }

    fn message(&mut self, room: &mut Room, from: PlayerId, message: Incoming<'_>) -> Result<(), Refusal> {
        self.ask(room, of_message(HookKind::Message, from, message))
    }

    fn call(&mut self, room: &mut Room, from: PlayerId, request: Request<'_>) -> Result<(), Refusal> {
        self.ask(room, Hook { player: from.into(), ..of_request(HookKind::Call, request) })
    }

    fn backend_call(&mut self, room: &mut Room, request: Request<'_>) -> Result<(), Refusal> {
        self.ask(room, of_request(HookKind::BackendCall, request))
    }

    fn topic_message(&mut self, room: &mut Room, topic: &str, message: Incoming<'_>) {
        // C# copies the bytes before it calls a function that could reuse the buffer.
        self.state.bytes.clear();
        self.state.bytes.extend_from_slice(topic.as_bytes());
        self.state.bytes.extend_from_slice(message.bytes());
        let hook = Hook {
            kind: HookKind::TopicMessage,
            id: message.id().into(),
            number: topic.len() as u64,
            bytes: Bytes::new(&self.state.bytes),
            ..Hook::default()
        };
        self.run(room, hook);
    }

    fn allow_direct_message(&mut self, room: &mut Room, to: PlayerId, message: Incoming<'_>) -> bool {
        self.ask(room, of_message(HookKind::AllowDirectMessage, to, message)).is_ok()
    }

    fn tick(&mut self, room: &mut Room) {
        self.finish_calls(room);
        self.run(room, Hook { kind: HookKind::Tick, ..Hook::default() });
    }

    fn timer(&mut self, room: &mut Room, tag: u64) {
        if matches!(self.state.timers.get(&tag), Some((_, false))) {
            self.state.timers.remove(&tag);
        }
        self.run(room, Hook { kind: HookKind::Timer, number: tag, ..Hook::default() });
    }

    fn sector(&mut self, room: &mut Room, sector: Sector, change: SectorChange) {
        self.run(
            room,
            Hook { kind: HookKind::Sector, sector: sector.into(), id: change as u32, ..Hook::default() },
        );
    }

    fn monster_spawned(&mut self, room: &mut Room, monster: EntityId, sector: Sector) {
        let kind = HookKind::MonsterSpawned;
        self.run(room, Hook { kind, entity: monster.into(), sector: sector.into(), ..Hook::default() });
    }

    fn drain(&mut self, room: &mut Room) {
        self.run(room, Hook { kind: HookKind::Drain, ..Hook::default() });
    }

    fn close(&mut self, room: &mut Room) {
        // The game's `close` must run even if code that awaits a call throws, so it comes first.
        self.run(room, Hook { kind: HookKind::Close, ..Hook::default() });
        self.finish_calls(room);
    }

    fn save(&self, state: &mut SavedState<'_>) {
        invoke(&self.target, std::ptr::null_mut(), &mut Hook { kind: HookKind::Save, ..Hook::default() });
        reply::read(|bytes| state.write_unchecked(&Encoded(bytes)));
    }

    fn digest(&self) -> u64 {
        let mut hook = Hook { kind: HookKind::Digest, ..Hook::default() };
        invoke(&self.target, std::ptr::null_mut(), &mut hook);
        hook.number
    }
}

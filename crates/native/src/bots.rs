//! A C# game's bots. Their clients and their code run in C#. The swarm has their sockets and their clock, and makes the
//! report.
//!
//! C# uses a [`BotScope`] only on the swarm's thread, and only until the callback that received it returns.

use std::net::{Ipv6Addr, SocketAddr};
use std::time::Duration;

use roomcast_swarm::{BotClient, BotDriver, BotFactory, BotScope, BotSetup, Ending, Sighting};
use roomcast_wire::limits::MAX_DATAGRAM_BYTES;

use crate::callbacks::{self, Managed};
use crate::mirrored::{PlayerId, TimeSpan, Vector3};
use crate::reply;
use crate::scope::write_some;
use crate::types::Bytes;

/// What the swarm asks of a bot. Each names the fields of [`BotCall`] that it uses, besides `now`.
#[repr(u8)]
#[derive(Clone, Copy, Default)]
pub enum BotCallKind {
    /// The target is the factory. `index`, `bytes` is the token, and `number` is the seed and returns the bot's handle.
    Create,
    /// `bytes` is the datagram.
    Receive,
    /// It returns a datagram in `bytes`, for `address` and `port`. If there is none, it returns `deadline`, `send_time` and
    /// `ending`.
    Transmit,
    /// It raises the client's events. It has a scope.
    #[default]
    Poll,
    /// A send time in which the bot plays. It has a scope.
    Play,
    /// A send time in which the bot does not play. It has a scope.
    Rest,
    Leave,
    /// `player`. It returns `sighting` and `position`.
    Look,
}

#[repr(u8)]
#[derive(Clone, Copy, Default)]
#[expect(dead_code, reason = "C# creates the other values")]
pub enum BotEnding {
    #[default]
    None,
    Left,
    /// The reply is the reason.
    Dropped,
}

#[repr(u8)]
#[derive(Clone, Copy, Default)]
#[expect(dead_code, reason = "C# creates the other values")]
pub enum BotSighting {
    #[default]
    Absent,
    Unseen,
    Seen,
}

/// The arguments and the results of one call of a bot.
#[repr(C)]
#[derive(Default)]
pub struct BotCall {
    pub kind: BotCallKind,
    pub ending: BotEnding,
    pub sighting: BotSighting,
    pub port: u16,
    /// An IPv4 address is mapped to IPv6.
    pub address: [u8; 16],
    pub index: u32,
    pub player: PlayerId,
    pub position: Vector3,
    pub now: TimeSpan,
    pub deadline: TimeSpan,
    pub send_time: TimeSpan,
    pub number: u64,
    pub bytes: Bytes,
}

impl BotCall {
    fn new(kind: BotCallKind, now: Duration) -> Self {
        Self { kind, now: now.into(), ..Self::default() }
    }

    fn run(mut self, target: &Managed, scope: Option<&mut BotScope<'_>>) -> Result<Self, String> {
        let scope = scope.map_or(std::ptr::null_mut(), std::ptr::from_mut);
        if (callbacks::get().bot)(target.0, scope, &mut self) { Ok(self) } else { Err(reply::take_text()) }
    }
}

/// Returns a factory that owns the handle of the C# function that creates a bot.
pub fn factory(create: Managed) -> BotFactory {
    BotFactory::new(move |BotSetup { index, token, now, seed, .. }| {
        let token = token.to_bytes();
        let call = BotCall::new(BotCallKind::Create, now);
        let created = BotCall { index: index as u32, number: seed, bytes: Bytes::new(&token), ..call }
            .run(&create, None)?;
        let bot = Managed(created.number as isize);
        Ok(Box::new(ManagedBot { bot, now, deadline: now, send_time: now, ending: None }))
    })
}

/// Keeps what the last `Transmit` has returned, so that a bot with nothing to do costs no call.
struct ManagedBot {
    bot: Managed,
    now: Duration,
    deadline: Duration,
    send_time: Duration,
    ending: Option<Ending>,
}

impl ManagedBot {
    /// Makes a call that runs only the client's own code. If that throws, the connection cannot continue.
    fn call_client(&mut self, call: BotCall) -> Option<BotCall> {
        call.run(&self.bot, None).map_err(|exception| self.ending = Some(Ending::Dropped(exception))).ok()
    }
}

impl BotClient for ManagedBot {
    fn handle_datagram(&mut self, now: Duration, _: SocketAddr, datagram: &mut [u8]) {
        self.call_client(BotCall { bytes: Bytes::new(datagram), ..BotCall::new(BotCallKind::Receive, now) });
    }

    fn poll_transmit(
        &mut self,
        now: Duration,
        buffer: &mut [u8; MAX_DATAGRAM_BYTES],
    ) -> Option<(SocketAddr, usize)> {
        self.now = now;
        let result = self.call_client(BotCall::new(BotCallKind::Transmit, now))?;
        let datagram = result.bytes.get();
        if !datagram.is_empty() {
            buffer[..datagram.len()].copy_from_slice(datagram);
            return Some(((Ipv6Addr::from(result.address), result.port).into(), datagram.len()));
        }
        self.deadline = result.deadline.into();
        self.send_time = result.send_time.into();
        match result.ending {
            BotEnding::None => {}
            BotEnding::Left => self.ending = Some(Ending::Left),
            BotEnding::Dropped => self.ending = Some(Ending::Dropped(reply::take_text())),
        }
        None
    }

    fn poll_timeout(&self) -> Option<Duration> {
        self.ending.is_none().then_some(self.deadline)
    }

    fn leave(&mut self) {
        self.call_client(BotCall::new(BotCallKind::Leave, self.now));
    }

    fn ending(&self) -> Option<Ending> {
        self.ending.clone()
    }
}

impl BotDriver for ManagedBot {
    fn handle_events(&mut self, scope: &mut BotScope<'_>) -> Result<(), String> {
        BotCall::new(BotCallKind::Poll, scope.now).run(&self.bot, Some(scope)).map(drop)
    }

    fn is_due(&self, now: Duration) -> bool {
        self.send_time <= now
    }

    fn tick(&mut self, scope: &mut BotScope<'_>, is_playing: bool) -> Result<(), String> {
        let kind = if is_playing { BotCallKind::Play } else { BotCallKind::Rest };
        BotCall::new(kind, scope.now).run(&self.bot, Some(scope)).map(drop)
    }

    fn sighting(&self, player: roomcast::PlayerId) -> Sighting {
        let call = BotCall { player: player.into(), ..BotCall::new(BotCallKind::Look, self.now) };
        match call.run(&self.bot, None) {
            Ok(BotCall { sighting: BotSighting::Seen, position, .. }) => Sighting::At(position),
            Ok(BotCall { sighting: BotSighting::Unseen, .. }) => Sighting::Unseen,
            _ => Sighting::Absent,
        }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_bot_on_entered(
    scope: &mut BotScope,
    room: Bytes,
    player: PlayerId,
    position: Option<&Vector3>,
) {
    scope.on_entered(&room.text(), player.required(), position.copied());
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_bot_on_left(scope: &mut BotScope) {
    scope.on_left();
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_bot_on_appeared(scope: &mut BotScope, player: PlayerId) {
    scope.on_appeared(player.required());
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_bot_on_moved(scope: &mut BotScope, player: PlayerId, position: Vector3) {
    scope.on_moved(player.required(), position);
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_bot_on_teleported(scope: &mut BotScope, position: Vector3) {
    scope.on_teleported(position);
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_bot_on_move_sent(scope: &mut BotScope, to: Vector3) {
    scope.on_move_sent(to);
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_bot_on_move_refused(scope: &mut BotScope) {
    scope.on_move_refused();
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_bot_begin_tick(
    scope: &mut BotScope,
    position: Option<&Vector3>,
    tick_period: TimeSpan,
    round_trip: TimeSpan,
) {
    scope.begin_tick(position.copied(), tick_period.into(), round_trip.into());
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_bot_position(scope: &mut BotScope, position: &mut Vector3) {
    *position = scope.position();
}

/// Sets `has_step` if there is a move to send. After an error, the reply holds the cause.
#[unsafe(no_mangle)]
pub extern "C" fn rc_bot_step_towards(
    scope: &mut BotScope,
    goal: Vector3,
    metres_per_second: f32,
    step: &mut Vector3,
    has_step: &mut bool,
) -> bool {
    let planned = reply::or_error(scope.step_towards(goal, metres_per_second));
    planned.map(|planned| *has_step = write_some(step, planned)).is_some()
}

/// Returns whether there is a move to send.
#[unsafe(no_mangle)]
pub extern "C" fn rc_bot_wander(scope: &mut BotScope, step: &mut Vector3) -> bool {
    write_some(step, scope.wander())
}

/// After an error, the reply holds the cause.
#[unsafe(no_mangle)]
pub extern "C" fn rc_bot_count(scope: &mut BotScope, name: Bytes, amount: u64) -> bool {
    reply::or_error(scope.count(&name.text(), amount)).is_some()
}

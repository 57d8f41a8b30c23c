//! A game's own bot in Rust: the public API, and its driver.

use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use roomcast_core::entropy::os_seed;
use roomcast_core::{Client, Event, Kind, PlayerId, Rng, Vec3};
use roomcast_wire::limits::MAX_DATAGRAM_BYTES;

use super::{BotDriver, BotFactory, BotScope, BotSetup, Sighting};
use crate::{BotClient, Ending};

/// One player of a load test. Give it to `Cli::bot`, and the command `swarm` runs hundreds of them.
///
/// All the bots run on one thread, so a bot must not block. A panic ends the run. `docs/load-tests.md` has an example.
pub trait Bot: 'static {
    /// Plays for one tick. It is called at the client's [send times](Client::should_send), while the bot is in a room. It
    /// is not called while the swarm checks the views.
    fn tick(&mut self, bot: &mut BotContext<'_>);

    /// Handles one of the client's events. The first is a [`Roster`](Event::Roster).
    #[inline]
    #[expect(unused_variables)]
    fn event(&mut self, bot: &mut BotContext<'_>, event: Event) {}
}

/// What a [`Bot`] plays with.
#[derive(Debug)]
pub struct BotContext<'a> {
    /// The bot's client. The swarm connects it, polls its events and sends its datagrams.
    pub client: &'a mut Client,
    /// The bot's own random numbers, which depend on `--seed`.
    pub rng: &'a mut Rng,
    player: PlayerId,
    scope: BotScope<'a>,
}

impl BotContext<'_> {
    /// Returns the bot's number, from 0. Use it to give the bots different roles.
    pub fn index(&self) -> usize {
        self.scope.index
    }

    /// Returns the time since the swarm started, which is also the time on the client's clock.
    pub fn now(&self) -> Duration {
        self.scope.now
    }

    /// Returns the bot's player.
    pub fn player(&self) -> PlayerId {
        self.player
    }

    /// Returns the position from which the bot walks on. It is the target of its last move, or the server's position if the
    /// room has refused a move or teleported the player. In a game that is moved by inputs, use a
    /// [`Predictor`](roomcast_core::Predictor).
    pub fn position(&self) -> Vec3 {
        self.scope.position()
    }

    /// Sends the move of one tick in a straight line towards `goal`, within the range of a player's position.
    ///
    /// # Panics
    /// If an argument is not finite, or the speed is negative.
    #[track_caller]
    pub fn walk_towards(&mut self, goal: Vec3, metres_per_second: f32) {
        match self.scope.step_towards(goal, metres_per_second) {
            Ok(step) => self.send_move(step),
            Err(mistake) => panic!("{mistake}"),
        }
    }

    /// Sends the move of one tick towards a random point near where the game has placed the player, at walking speed.
    pub fn wander(&mut self) {
        let step = self.scope.wander();
        self.send_move(step);
    }

    /// Adds to a counter of the report. All the bots share the counters.
    ///
    /// # Panics
    /// If the report would have more than 1,000 counters.
    #[track_caller]
    pub fn count(&mut self, name: &str, amount: u64) {
        if let Err(mistake) = self.scope.count(name, amount) {
            panic!("{mistake}");
        }
    }

    fn send_move(&mut self, step: Option<Vec3>) {
        // A move that cannot be sent is not recorded, so the next tick tries it again.
        if step.is_some_and(|to| self.client.move_to(to).is_ok()) {
            record_sent_move(self.client, &mut self.scope);
        }
    }
}

#[inline]
fn record_sent_move(client: &mut Client, scope: &mut BotScope<'_>) {
    if let Some(to) = client.take_sent_move() {
        scope.on_move_sent(to);
    }
}

/// The bot of a game that has none of its own.
struct Wanderer;

impl Bot for Wanderer {
    fn tick(&mut self, bot: &mut BotContext<'_>) {
        bot.wander();
    }
}

impl BotFactory {
    /// Creates a factory of bots that are written in Rust.
    pub fn of<B: Bot>(new: impl Fn() -> B + Send + Sync + 'static) -> Self {
        Self::new(move |BotSetup { schema, token, now, seed, .. }| {
            let bot = Some(catch_panic(&new)?);
            let client = Client::new(schema, token, now, os_seed());
            Ok(Box::new(RustDriver { client, rng: Rng::new(seed), player: None, bot }))
        })
    }
}

impl Default for BotFactory {
    fn default() -> Self {
        Self::of(|| Wanderer)
    }
}

struct RustDriver<B> {
    client: Client,
    rng: Rng,
    /// The player of the last roster. It outlasts the client's, for the events that follow the player's `Left`.
    player: Option<PlayerId>,
    /// It is `None` after a panic.
    bot: Option<B>,
}

impl<B: Bot> RustDriver<B> {
    #[inline]
    fn run(&mut self, scope: &mut BotScope<'_>, hook: impl FnOnce(&mut B, &mut BotContext<'_>)) {
        let (Some(bot), Some(player)) = (&mut self.bot, self.player) else { return };
        hook(
            bot,
            &mut BotContext { client: &mut self.client, rng: &mut self.rng, player, scope: scope.reborrow() },
        );
        record_sent_move(&mut self.client, scope);
    }

    #[inline]
    fn record(&mut self, scope: &mut BotScope<'_>, event: &Event) {
        match *event {
            Event::Moved { player, position } => scope.on_moved(player, position),
            Event::Roster(_) => {
                self.player = self.client.player();
                if let Some(player) = self.player {
                    scope.on_entered(
                        self.client.room().unwrap_or_default(),
                        player,
                        self.client.position(player),
                    );
                }
            }
            Event::Left { player } if Some(player) == self.player => scope.on_left(),
            Event::Appeared { entity, kind: Kind::PLAYER } => {
                if let Some(player) = self.client.owner(entity) {
                    scope.on_appeared(player);
                }
            }
            Event::Teleported { position } => scope.on_teleported(position),
            Event::MoveRefused(_) => scope.on_move_refused(),
            _ => {}
        }
    }

    fn guard(&mut self, work: impl FnOnce(&mut Self)) -> Result<(), String> {
        catch_panic(|| work(self)).inspect_err(|_| self.bot = None)
    }
}

impl<B: Bot> BotDriver for RustDriver<B> {
    fn handle_events(&mut self, scope: &mut BotScope<'_>) -> Result<(), String> {
        self.guard(|driver| {
            while let Some(event) = driver.client.poll_event() {
                driver.record(scope, &event);
                driver.run(scope, |bot, context| bot.event(context, event));
            }
        })
    }

    fn is_due(&self, now: Duration) -> bool {
        self.client.next_send_time().is_none_or(|at| at <= now)
    }

    fn tick(&mut self, scope: &mut BotScope<'_>, is_playing: bool) -> Result<(), String> {
        if !self.client.should_send(scope.now) {
            return Ok(());
        }
        // Each send time is a frame, for a bot that interpolates, predicts or delays its events.
        self.client.begin_frame(scope.now);
        self.handle_events(scope)?;
        let (Some(player), Some(period)) = (self.client.player(), self.client.tick_period()) else {
            return Ok(());
        };
        let round_trip = self.client.stats().map_or(Duration::ZERO, |stats| stats.round_trip);
        scope.begin_tick(self.client.position(player), period, round_trip);
        if is_playing { self.guard(|driver| driver.run(scope, B::tick)) } else { Ok(()) }
    }

    fn sighting(&self, player: PlayerId) -> Sighting {
        match self.client.avatar(player) {
            None => Sighting::Absent,
            Some(avatar) if self.client.is_far(avatar) => Sighting::Unseen,
            Some(avatar) => self.client.position(avatar).map_or(Sighting::Unseen, Sighting::At),
        }
    }
}

impl<B> BotClient for RustDriver<B> {
    fn handle_datagram(&mut self, now: Duration, from: SocketAddr, datagram: &mut [u8]) {
        self.client.handle_datagram(now, from, datagram);
    }

    fn poll_transmit(
        &mut self,
        now: Duration,
        buffer: &mut [u8; MAX_DATAGRAM_BYTES],
    ) -> Option<(SocketAddr, usize)> {
        self.client.poll_transmit(now, buffer)
    }

    fn poll_timeout(&self) -> Option<Duration> {
        self.client.poll_timeout()
    }

    fn leave(&mut self) {
        self.client.leave();
    }

    fn ending(&self) -> Option<Ending> {
        BotClient::ending(&self.client)
    }
}

fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        format!(
            "it panicked: {}",
            text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("with no message")
        )
    })
}

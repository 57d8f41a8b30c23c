//! Runs all the bots of a swarm on one thread, from each bot's token request to its last datagram.

use std::collections::VecDeque;
use std::io;
use std::net::UdpSocket;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use roomcast_core::{ConnectToken, Rng};

use crate::connection::{Connection, SharedIo};
use crate::token_fetcher::TokenFetcher;
use crate::{Activity, BotClient, Bots, Ending, SwarmPlan, Views, polling};

/// The time limit from when a bot gets its token until it receives its roster.
const JOIN_TIMEOUT: Duration = Duration::from_secs(30);

/// The longest time that a bot stays disconnected before it rejoins.
const MAX_ABSENCE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// The bot requested a token at this time, and has not yet received its roster.
    Joining(Duration),
    Present,
    Leaving,
    /// The bot is disconnected, and will request a new token at this time.
    Absent(Duration),
    /// The bot failed to join, was dropped, or has left permanently.
    Finished,
}

struct Bot<C> {
    stage: Stage,
    connection: Option<Connection<C>>,
    /// The connection's timeout, which is how long the server keeps the session after a crash.
    timeout: Duration,
    /// When the bot stops waiting for its roster.
    join_deadline: Duration,
    has_joined: bool,
}

/// Counts how the bots' connections have started and ended.
#[derive(Debug, Clone)]
pub(super) struct ConnectionStats {
    /// The number of bots that have been in their room at least once.
    pub(super) joined: usize,
    pub(super) failed_joins: usize,
    pub(super) dropped: usize,
    pub(super) leaves: u64,
    pub(super) crashes: u64,
    pub(super) rejoins: u64,
    pub(super) join_us: Histogram<u64>,
    /// Why the first bot failed to join or was dropped.
    pub(super) first_error: Option<String>,
}

pub(super) struct BotRunner<'a, B: Bots> {
    pub(super) group: B,
    pub(super) activity: Activity,
    pub(super) shared_io: SharedIo,
    pub(super) stats: ConnectionStats,
    plan: &'a SwarmPlan,
    bots: Vec<Bot<B::Client>>,
    tokens: TokenFetcher,
    rng: Rng,
    /// The sockets of crashed bots. Each stays open until the server has timed its session out, so that no new bot
    /// gets its port.
    crashed_sockets: VecDeque<(Duration, UdpSocket)>,
    pub(super) is_closing: bool,
}

impl<'a, B: Bots> BotRunner<'a, B> {
    /// `first` is the token of bot 0, which was requested at `started`.
    pub(super) fn new(
        plan: &'a SwarmPlan,
        group: B,
        first: ConnectToken,
        started: Instant,
    ) -> io::Result<Self> {
        let bot = |_| Bot {
            stage: Stage::Joining(Duration::ZERO),
            connection: None,
            timeout: Duration::ZERO,
            join_deadline: Duration::ZERO,
            has_joined: false,
        };
        let mut runner = Self {
            group,
            activity: Activity::Wait,
            shared_io: SharedIo::new(started),
            stats: ConnectionStats {
                joined: 0,
                failed_joins: 0,
                dropped: 0,
                leaves: 0,
                crashes: 0,
                rejoins: 0,
                join_us: Histogram::new(3).expect("three digits are allowed"),
                first_error: None,
            },
            plan,
            bots: (0..plan.bots).map(bot).collect(),
            tokens: TokenFetcher::start(&plan.tokens)?,
            rng: Rng::new(!plan.seed),
            crashed_sockets: VecDeque::new(),
            is_closing: false,
        };
        runner.shared_io.read_clock();
        runner.connect(0, Ok(first));
        for bot in 1..plan.bots {
            runner.request_token(bot);
        }
        Ok(runner)
    }

    /// Polls every bot once, and then sleeps for the rest of the polling period. Returns how long all that took.
    pub(super) fn poll(&mut self) -> Duration {
        let began = Instant::now();
        let now = self.shared_io.read_clock();
        while !self.is_closing
            && let Ok((bot, token)) = self.tokens.ready.try_recv()
        {
            self.connect(bot, token);
        }
        while self.crashed_sockets.pop_front_if(|(until, _)| *until <= now).is_some() {}
        for bot in 0..self.bots.len() {
            match self.bots[bot].stage {
                Stage::Absent(until) if until <= now => {
                    self.bots[bot].stage = Stage::Joining(now);
                    self.request_token(bot);
                }
                _ => self.poll_bot(bot),
            }
        }
        polling::sleep_until_next_pass(began);
        began.elapsed()
    }

    /// The number of bots that are in their rooms.
    pub(super) fn present(&self) -> usize {
        self.bots.iter().filter(|bot| bot.stage == Stage::Present).count()
    }

    /// Whether no bot is joining, leaving or waiting to rejoin.
    pub(super) fn is_settled(&self) -> bool {
        self.bots.iter().all(|bot| matches!(bot.stage, Stage::Present | Stage::Finished))
    }

    /// Returns a bot that is in its room, and has received nothing since this time.
    pub(super) fn silent_since(&self, time: Duration) -> Option<usize> {
        self.bots.iter().position(|bot| {
            bot.stage == Stage::Present && bot.connection.as_ref().is_some_and(|it| it.received_at <= time)
        })
    }

    pub(super) fn views(&mut self, is_final: bool) -> Views {
        let mut views = Views::default();
        for (bot, Bot { connection, .. }) in self.bots.iter().enumerate() {
            if let Some(connection) = connection {
                views += self.group.views(bot, &connection.client, self.shared_io.now, is_final);
            }
        }
        views
    }

    /// Makes a random bot leave, or crash with a probability of one in three. The bot rejoins within [`MAX_ABSENCE`].
    pub(super) fn churn(&mut self) {
        let bot = self.rng.below(self.bots.len());
        if self.bots[bot].stage != Stage::Present {
            return;
        }
        if self.rng.below(3) > 0 {
            self.stats.leaves += 1;
            return self.leave(bot);
        }
        self.stats.crashes += 1;
        self.group.exit(bot, false);
        let timed_out_at = self.shared_io.now + self.bots[bot].timeout + MAX_ABSENCE;
        if let Some(connection) = self.bots[bot].connection.take() {
            self.crashed_sockets.push_back((timed_out_at, connection.socket));
        }
        self.go_offline(bot);
    }

    /// Makes every bot leave permanently. After a failure, some may still be joining or waiting to rejoin.
    pub(super) fn close(&mut self) {
        self.is_closing = true;
        self.activity = Activity::Wait;
        for bot in 0..self.bots.len() {
            match self.bots[bot] {
                Bot { connection: None, .. } => self.bots[bot].stage = Stage::Finished,
                _ => self.leave(bot),
            }
        }
    }

    fn leave(&mut self, bot: usize) {
        if let Bot {
            stage: stage @ (Stage::Joining(_) | Stage::Present), connection: Some(connection), ..
        } = &mut self.bots[bot]
        {
            *stage = Stage::Leaving;
            connection.client.leave();
            connection.wake();
            self.group.exit(bot, true);
        }
    }

    fn request_token(&self, bot: usize) {
        self.tokens.request(bot, self.plan.room_name(bot));
    }

    fn connect(&mut self, bot: usize, token: Result<ConnectToken, String>) {
        let token = match token {
            Ok(token) => token,
            Err(error) => return self.fail(bot, error),
        };
        let now = self.shared_io.now;
        let server = token.addresses()[0];
        self.bots[bot].timeout = token.timeout();
        self.bots[bot].join_deadline = now + JOIN_TIMEOUT;
        let Some(client) = self.group.connect(bot, token, now) else { return self.finish(bot) };
        match Connection::open(client, server, self.plan.conditions, &mut self.rng, now) {
            Ok(connection) => self.bots[bot].connection = Some(connection),
            Err(cause) => {
                self.fail(
                    bot,
                    format!("a bot cannot open its socket: {cause}; raise `ulimit -n`, or lower --bots"),
                );
            }
        }
    }

    #[inline]
    fn poll_bot(&mut self, bot: usize) {
        let Bot { stage, connection: Some(connection), join_deadline, has_joined, .. } = &mut self.bots[bot]
        else {
            return;
        };
        let has_work = connection.receive(&mut self.shared_io);
        let now = self.shared_io.now;
        let client = &mut connection.client;
        if has_work {
            self.group.handle_events(bot, client, now);
            if let Stage::Joining(since) = *stage
                && self.group.is_in_room(bot)
            {
                *stage = Stage::Present;
                self.stats.count_join(now - since, std::mem::replace(has_joined, true));
            }
        }
        let is_due = self.group.is_due(bot, client, now);
        if is_due {
            self.group.act(bot, client, self.shared_io.read_clock(), self.activity);
        }
        if has_work || is_due {
            connection.send(&mut self.shared_io);
        }
        match (*stage, connection.client.ending()) {
            (Stage::Leaving, _) if connection.is_over() => self.go_offline(bot),
            (Stage::Joining(_), None) if now >= *join_deadline => {
                self.fail(bot, "a bot's room never answered; see the server's log".into());
            }
            (Stage::Joining(_) | Stage::Present, Some(Ending::Dropped(why))) => {
                self.fail(bot, format!("a bot's connection ended: {why}"));
            }
            // The bot's own code has chosen to leave.
            (Stage::Present, Some(Ending::Left)) => self.finish(bot),
            (Stage::Joining(_), Some(Ending::Left)) => {
                self.fail(bot, "a bot left before it had entered its room".into())
            }
            _ => {}
        }
    }

    fn go_offline(&mut self, bot: usize) {
        let returns_at = self.shared_io.now + MAX_ABSENCE.mul_f32(self.rng.within(0.0..1.0));
        self.bots[bot].stage = if self.is_closing { Stage::Finished } else { Stage::Absent(returns_at) };
        self.bots[bot].connection = None;
    }

    pub(super) fn fail(&mut self, bot: usize, error: String) {
        match self.bots[bot].stage {
            Stage::Present => self.stats.dropped += 1,
            _ => self.stats.failed_joins += 1,
        }
        self.stats.first_error.get_or_insert(error);
        self.finish(bot);
    }

    fn finish(&mut self, bot: usize) {
        self.bots[bot].stage = Stage::Finished;
        self.bots[bot].connection = None;
        self.group.exit(bot, false);
    }
}

impl ConnectionStats {
    fn count_join(&mut self, took: Duration, is_rejoin: bool) {
        if is_rejoin {
            self.rejoins += 1;
        } else {
            self.joined += 1;
        }
        // The histogram grows to hold any value.
        let _ = self.join_us.record(took.as_micros() as u64);
    }
}

//! Runs a group of bots on one thread, and logs each of them in again when its connection has ended.

use std::collections::BTreeMap;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use roomcast::{ConnectToken, PlayerId, Rng, UdpClient};

use super::http::Endpoint;
use super::{Bot, Counts, PATIENCE, Result, Script, Server};
use crate::protocol::SCHEMA;

/// The bots poll their sockets, because on loopback the cost of waking them would be added to the server's CPU time.
const POLL_PERIOD: Duration = Duration::from_millis(2);
const MAX_JOINS_AT_ONCE: usize = 64;
const JOIN_RETRY: Duration = Duration::from_millis(100);

pub struct Bots {
    pub all: Vec<Bot>,
    pub counts: Counts,
    /// Without a script, the bots stand still.
    pub script: Option<Script>,
    pub(super) rooms: Vec<String>,
    rng: Rng,
    /// Where the bots log in. While there is none, they stay logged out.
    endpoints: Vec<Endpoint>,
    /// The requests for tokens, by the bot's index.
    joins: BTreeMap<usize, JoinHandle<Result<ConnectToken>>>,
}

impl Bots {
    pub fn new(count: u16, rooms: u16, seed: u64) -> Result<Self> {
        if rooms == 0 || count / 2 < rooms {
            return Err("a trial needs a room, and two bots for each room".into());
        }
        // If this fails, opening a socket reports the limit.
        let _ = rlimit::increase_nofile_limit(u64::MAX);
        let mut rng = Rng::new(seed);
        Ok(Self {
            all: (0..count).map(|_| Bot::new(Rng::new(rng.bits()))).collect(),
            counts: Counts::default(),
            script: None,
            rooms: (1..=rooms).map(|number| format!("branch-{number}")).collect(),
            rng,
            endpoints: Vec::new(),
            joins: BTreeMap::new(),
        })
    }

    /// Makes the bots ack the state without decoding it. They then cannot check their saves.
    pub fn blind(mut self) -> Self {
        for bot in &mut self.all {
            bot.is_blind = true;
        }
        self
    }

    /// Sets the servers through which the bots log in from now on.
    pub fn use_servers<'a>(&mut self, servers: impl IntoIterator<Item = &'a Server>) {
        self.endpoints = servers.into_iter().map(|server| server.endpoint.clone()).collect();
    }

    /// Returns when every bot is in a room, and has checked its save.
    pub fn log_in<'a>(&mut self, servers: impl IntoIterator<Item = &'a Server>) -> Result<()> {
        self.use_servers(servers);
        // A busy server admits players slowly, so the timeout starts again after each one.
        let ready = |bots: &Self| bots.all.iter().filter_map(Bot::place).count();
        let mut most = ready(self);
        while most < self.all.len() {
            self.run_until("every bot to log in", |bots| Ok(ready(bots) > most))?;
            most = ready(self);
        }
        Ok(())
    }

    /// Disconnects the bots, after they have read the answers that have arrived.
    pub fn log_out(&mut self) -> Result<()> {
        self.script = None;
        self.endpoints.clear();
        // A token that is not used would keep its room open.
        self.run_until("the last joins", |bots| Ok(bots.joins.is_empty()))?;
        for bot in &mut self.all {
            bot.log_out();
        }
        Ok(())
    }

    pub fn play(&mut self, script: Script, duration: Duration) -> Result<()> {
        self.script = Some(script);
        self.run(duration)
    }

    pub fn run(&mut self, duration: Duration) -> Result<()> {
        let end = Instant::now() + duration;
        while Instant::now() < end {
            self.poll()?;
        }
        Ok(())
    }

    pub fn run_until(
        &mut self,
        what: &str,
        mut is_done: impl FnMut(&mut Self) -> Result<bool>,
    ) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            self.poll()?;
            if is_done(self)? {
                return Ok(());
            }
        }
        Err(format!("gave up waiting for {what}; the last error of a bot was: {}", self.counts.last_error)
            .into())
    }

    fn poll(&mut self) -> Result<()> {
        let began = Instant::now();
        self.finish_joins()?;
        for index in 0..self.all.len() {
            self.all[index].receive(&mut self.counts);
            if let Some(action) = self.script.and_then(|script| self.all[index].walk(script)) {
                let payee = self.neighbour_of(index);
                self.all[index].act(action, payee, &self.rooms[self.rng.below(self.rooms.len())]);
            }
            match &mut self.all[index].client {
                Some(client) => client.flush(),
                None => self.start_join(index),
            }
        }
        std::thread::sleep(POLL_PERIOD.saturating_sub(began.elapsed()));
        Ok(())
    }

    /// Chooses another bot in the same room.
    fn neighbour_of(&mut self, index: usize) -> Option<PlayerId> {
        let (room, _) = self.all[index].place()?;
        let (before, after) = self.all.split_at(self.rng.below(self.all.len()));
        let others = after.iter().chain(before).filter(|&other| !std::ptr::eq(other, &self.all[index]));
        others.filter_map(Bot::place).find(|place| place.0 == room).map(|(_, player)| player)
    }

    /// A bot always logs in to the same room, so that every room has bots after a login of all of them.
    fn start_join(&mut self, index: usize) {
        if self.endpoints.is_empty()
            || self.joins.len() >= MAX_JOINS_AT_ONCE
            || self.joins.contains_key(&index)
        {
            return;
        }
        let endpoint = self.endpoints[self.rng.below(self.endpoints.len())].clone();
        let room = self.rooms[index % self.rooms.len()].clone();
        let join =
            move || endpoint.join(&room, index as u64 + 1).inspect_err(|_| std::thread::sleep(JOIN_RETRY));
        self.joins.insert(index, std::thread::spawn(join));
    }

    fn finish_joins(&mut self) -> Result<()> {
        for (index, join) in self.joins.extract_if(.., |_, join| join.is_finished()) {
            match join.join().expect("a join does not panic") {
                Ok(token) => {
                    let bot = &mut self.all[index];
                    let client = bot.client.insert(UdpClient::connect(SCHEMA, token)?);
                    if bot.is_blind {
                        client.skip_state();
                    }
                }
                Err(error) => self.counts.last_error = error.to_string(),
            }
        }
        Ok(())
    }
}

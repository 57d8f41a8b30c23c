//! One bot: a real client that plays a script, and remembers which of its trades were confirmed.

use std::time::{Duration, Instant};

use roomcast::{Event, Pending, PlayerId, Rng, Tick, UdpClient};
use roomcast_tools::games::arena::{HALF_FLOOR, Moves, Walker};
use serde::Serialize;

use crate::protocol::{C_Travel, Donate, DropGold, PickUp, Pile, Player, Trade};

const MAX_PAYMENT: usize = 50;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Trade,
    Drop,
    PickUp,
    Donate,
    Travel,
    /// Disconnects, and logs in to the bot's first room again.
    LogOut,
}

/// A bot that has a script walks, and takes one of the actions in each period.
#[derive(Clone, Copy)]
pub struct Script {
    pub period: Duration,
    /// Each action, with its probability.
    pub actions: &'static [(Action, f32)],
}

impl Script {
    pub const BUSY: Self = Self {
        period: Duration::from_millis(100),
        actions: &[
            (Action::Trade, 0.45),
            (Action::Drop, 0.18),
            (Action::PickUp, 0.25),
            (Action::Donate, 0.07),
            (Action::Travel, 0.04),
            (Action::LogOut, 0.01),
        ],
    };

    fn choose(&self, rng: &mut Rng) -> Option<Action> {
        let mut left = rng.within(0.0..1.0);
        self.actions.iter().find_map(|&(action, probability)| {
            left -= probability;
            (left < 0.0).then_some(action)
        })
    }
}

/// What all the bots have done. An action counts when the server has confirmed it.
#[derive(Debug, Default, Clone, Serialize)]
pub struct Counts {
    pub trades: u64,
    pub drops: u64,
    pub pickups: u64,
    pub donations: u64,
    pub room_changes: u64,
    pub logins: u64,
    /// The connections that have ended without the bot asking for that.
    pub disconnects: u64,
    pub confirmed_trades_lost: u64,
    /// The time from each trade's call until its confirmation.
    #[serde(skip)]
    pub trade_times: Vec<Duration>,
    /// The longest time between two state updates on one connection.
    #[serde(skip)]
    pub longest_pause: Duration,
    #[serde(skip)]
    pub last_error: String,
}

struct OpenCall {
    action: Action,
    number: u32,
    sent_at: Instant,
    answer: Pending<()>,
}

pub struct Bot {
    pub client: Option<UdpClient>,
    /// A blind bot does not decode the state, so that one thread can run thousands of them.
    pub(super) is_blind: bool,
    rng: Rng,
    walker: Walker,
    acts_at: Option<Instant>,
    /// The number of the last call. Numbers are never reused, whatever a server forgets.
    number: u32,
    calls: Vec<OpenCall>,
    /// The numbers of the confirmed trades, in ascending order.
    confirmed: Vec<u32>,
    /// Whether the bot has compared its save with `confirmed` since it entered its room.
    is_checked: bool,
    room: Option<String>,
    last_update: Option<(Tick, Instant)>,
}

impl Bot {
    pub(super) fn new(mut rng: Rng) -> Self {
        Self {
            client: None,
            is_blind: false,
            walker: Walker::new(Rng::new(rng.bits()), HALF_FLOOR),
            rng,
            acts_at: None,
            number: 0,
            calls: Vec::new(),
            confirmed: Vec::new(),
            is_checked: false,
            room: None,
            last_update: None,
        }
    }

    /// Returns the bot's room and its player there, if it is ready to play.
    pub fn place(&self) -> Option<(&str, PlayerId)> {
        let client = self.client.as_ref().filter(|_| self.is_checked)?;
        client.room().zip(client.player())
    }

    pub fn has_open_calls(&self) -> bool {
        !self.calls.is_empty()
    }

    pub(super) fn log_out(&mut self) {
        self.client = None;
        self.calls.clear();
        self.is_checked = false;
        self.room = None;
        self.last_update = None;
    }

    pub(super) fn receive(&mut self, counts: &mut Counts) {
        let Some(client) = &mut self.client else { return };
        client.receive();
        while let Some(event) = client.poll_event() {
            if let Event::Roster(_) = event {
                self.is_checked = false;
                match std::mem::replace(&mut self.room, client.room().map(String::from)) {
                    None => counts.logins += 1,
                    previous => counts.room_changes += u64::from(previous != self.room),
                }
            }
        }
        if let Some(tick) = client.tick()
            && self.last_update.is_none_or(|(last, _)| last != tick)
            && let Some((_, last_at)) = self.last_update.replace((tick, Instant::now()))
        {
            counts.longest_pause = counts.longest_pause.max(last_at.elapsed());
        }
        let ending = client.ending().map(ToString::to_string);
        self.take_answers(counts);
        self.check_save(counts);
        if let Some(ending) = ending {
            counts.disconnects += 1;
            counts.last_error = ending;
            self.log_out();
        }
    }

    fn take_answers(&mut self, counts: &mut Counts) {
        self.calls.retain_mut(|call| {
            let Some(answer) = call.answer.try_take() else { return true };
            match answer.map(|()| call.action) {
                Ok(Action::Trade) => {
                    self.confirmed.push(call.number);
                    counts.trades += 1;
                    counts.trade_times.push(call.sent_at.elapsed());
                }
                Ok(Action::Drop) => counts.drops += 1,
                Ok(Action::PickUp) => counts.pickups += 1,
                Ok(Action::Donate) => counts.donations += 1,
                Ok(Action::Travel | Action::LogOut) | Err(_) => {}
            }
            false
        });
    }

    /// Counts the confirmed trades that are newer than the save which the room has loaded. The bot does not trade in a
    /// room before this check, so a later trade cannot hide a loss.
    fn check_save(&mut self, counts: &mut Counts) {
        let Some(client) = self.client.as_ref().filter(|_| !self.is_checked) else { return };
        let Some(player) = client.player() else { return };
        if let Some(last_saved) = client.get(player, Player::LAST_TRADE) {
            let kept = self.confirmed.partition_point(|&number| number <= last_saved);
            counts.confirmed_trades_lost += self.confirmed.drain(kept..).len() as u64;
            self.is_checked = true;
        }
        self.is_checked |= self.is_blind;
    }

    /// Takes a step if one is due, and returns the action that is due.
    pub(super) fn walk(&mut self, script: Script) -> Option<Action> {
        let client = self.client.as_mut().filter(|_| self.is_checked)?;
        let now = client.now();
        if !client.should_send(now) {
            return None;
        }
        let position = self.walker.step(Moves::Wander, now, client.tick_period()?)?;
        client.move_to(position).ok()?;

        let now = Instant::now();
        let due = self.acts_at.filter(|&due| now < due + script.period && due <= now + script.period);
        let due = due.unwrap_or_else(|| now + script.period.mul_f32(self.rng.within(0.0..1.0)));
        self.acts_at = Some(if due <= now { due + script.period } else { due });
        if due <= now { script.choose(&mut self.rng) } else { None }
    }

    /// `payee` is a player in the bot's room, and `destination` is any room.
    pub(super) fn act(&mut self, action: Action, payee: Option<PlayerId>, destination: &str) {
        let Some(client) = &mut self.client else { return };
        self.number += 1;
        let number = self.number;
        let gold = 1 + self.rng.below(MAX_PAYMENT) as u64;
        let answer = match action {
            Action::Trade => payee.map(|to| client.call(&Trade { number, to, gold })),
            Action::Drop => Some(client.call(&DropGold { gold })),
            Action::Donate => Some(client.call(&Donate { gold: 1 })),
            Action::PickUp => {
                let piles: Vec<_> = client.entities(Pile::KIND).collect();
                (!piles.is_empty()).then(|| client.call(&PickUp { pile: piles[self.rng.below(piles.len())] }))
            }
            Action::Travel => return client.send(&C_Travel { room: destination }).unwrap_or_default(),
            Action::LogOut => return self.log_out(),
        };
        self.calls.extend(answer.map(|answer| OpenCall { action, number, sent_at: Instant::now(), answer }));
    }
}

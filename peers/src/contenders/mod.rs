//! The servers that are compared, each with its bot.
//!
//! A server prints its address, and then a line of hex for each bot: its token, if it needs one.

mod batch;
mod enet;
mod floor;
mod ours;
mod renet;

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::Result;
use roomcast::Vec3;
use serde::{Deserialize, Serialize};

use crate::trial::Setup;
use crate::workload::TICK;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Contender {
    Roomcast,
    Floor,
    Enet,
    Renet,
}

/// A contender's client, without its socket.
pub trait Bot {
    fn receive(&mut self, now: Duration, datagram: &mut [u8]);
    /// Decodes all that has come, and returns the newest tick that it has heard of.
    fn digest(&mut self, now: Duration) -> Option<u32>;
    fn move_to(&mut self, position: Vec3);
    fn flush(&mut self, now: Duration, send: &mut dyn FnMut(&[u8]));
    fn is_in(&self) -> bool;
    fn id(&self) -> u32;
    fn position_of(&self, id: u32) -> Option<Vec3>;
    /// The share that it has had of all bots' `moves`, or of the bytes that are sent in their place.
    fn share_received(&self, moves: u64) -> f64;
}

impl Contender {
    pub fn serve(self, setup: &Setup) -> Result<()> {
        match self {
            Self::Roomcast => ours::serve(setup),
            Self::Floor => floor::serve(setup),
            Self::Enet => enet::serve(setup),
            Self::Renet => renet::serve(setup),
        }
    }

    pub fn bot(
        self,
        setup: &Setup,
        number: usize,
        server: SocketAddr,
        token: &[u8],
        now: Duration,
    ) -> Result<Box<dyn Bot>> {
        let view = batch::View::new(setup, number);
        Ok(match self {
            Self::Roomcast => Box::new(ours::OurBot::new(setup, server, token, now)?),
            Self::Floor => Box::new(floor::FloorBot::new(view)),
            Self::Enet => Box::new(enet::EnetBot::new(view, server)?),
            Self::Renet => Box::new(renet::RenetBot::new(view, token, now)?),
        })
    }
}

fn announce(address: SocketAddr, tokens: impl Iterator<Item = Vec<u8>>) {
    println!("{address}");
    tokens.for_each(|token| println!("{}", hex::encode(token)));
}

/// Wakes once for each tick and never between, which is the cheapest that a server can do. The socket's
/// buffer holds the moves meanwhile.
fn each_tick(mut tick: impl FnMut(u32) -> Result<()>) -> Result<()> {
    let mut due = Instant::now();
    (0..).try_for_each(|number| {
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        due = (due + TICK).max(Instant::now() + TICK / 2);
        tick(number)
    })
}

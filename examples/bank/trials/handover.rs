//! Drains a server whose room is full of walking, trading bots, and checks that they all follow the room.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use clap::Args;
use roomcast::{Client, EntityId, PlayerId};
use roomcast_tools::games::bots::is_same_place;
use serde_json::json;

use super::Report;
use crate::harness::{
    Action, Bot, Bots, Build, Database, DatabaseKind, Ledger, Result, Script, Server, Settings, Valkey,
};
use crate::protocol::{AuditResult, Pile, Player};

/// This gives the room some piles, and some gold in its vault.
const FURNISH: Script =
    Script { period: Duration::from_millis(500), actions: &[(Action::Drop, 0.5), (Action::Donate, 0.5)] };
const TRADE: Script = Script { period: Duration::from_secs(1), actions: &[(Action::Trade, 1.0)] };

/// How long the bots play before the handover, and after it.
const PLAY: Duration = Duration::from_secs(2);

/// How long the bots' views may take to become right, once the bots stand still.
const SETTLING: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct Plan {
    /// The number of bots
    #[arg(long, default_value_t = 501)]
    pub bots: u16,
    /// The store that the two servers share
    #[arg(long, value_enum, default_value = "sqlite")]
    pub store: DatabaseKind,
}

impl Plan {
    /// The room moves from a server of the first build to one of the second.
    pub fn run(&self, [old_build, new_build]: [Build; 2], seed: u64) -> Result<Report> {
        let mut bots = Bots::new(self.bots, 1, seed)?;
        let database = Database::start(self.store)?;
        let valkey = Valkey::start()?;
        let settings =
            Settings::new(&database.url()).directory(valkey.address).with("MAX_PLAYERS", self.bots);
        let mut old = Server::start(old_build, &settings)?;
        bots.log_in([&old])?;
        // A bot that is dropped stays out.
        bots.use_servers([]);
        let new = Server::start(new_build, &settings)?;
        bots.play(FURNISH, 2 * FURNISH.period)?;
        let (before, _) = settle(&mut bots)?;
        let ids_before: Vec<_> = bots.all.iter().map(ids).collect();

        bots.play(TRADE, PLAY / 2)?;
        bots.counts.longest_pause = Duration::ZERO;
        bots.run(PLAY / 2)?;
        let usual_pause = bots.counts.longest_pause;
        old.signal("TERM")?;
        bots.run_until("the old server to exit", |_| Ok(old.exit_status()?.is_some()))?;
        let trades_before = bots.counts.trades;
        bots.run(PLAY)?;
        bots.run_until("the bots to arrive", |bots| {
            Ok(bots.all.iter().all(|bot| bot.client.is_none() || bot.place().is_some()))
        })?;
        let longest_pause = bots.counts.longest_pause;

        let (after, wrong_views) = settle(&mut bots)?;
        let changed_ids = bots.all.iter().map(ids).zip(ids_before).filter(|(now, then)| now != then).count();
        let changed_entities = entities(&before).symmetric_difference(&entities(&after)).count();
        let dropped = bots.counts.disconnects;
        let arrived = new.metrics()?.get("roomcast_players")? as u16;
        let trades_after = bots.counts.trades - trades_before;

        let mut report = Report::of(&bots, &Ledger(vec![before.gold(), after.gold()]));
        report.add(json!({
            "bots": self.bots,
            "arrived": arrived,
            "entities": after.holders.len(),
            "bots_with_other_ids": changed_ids,
            "entities_with_other_ids": changed_entities,
            "views_wrong": wrong_views,
            "trades_after": trades_after,
            "longest_pause_before_ms": usual_pause.as_millis(),
            "longest_pause_ms": longest_pause.as_millis(),
        }));
        report.check(dropped == 0, format!("{dropped} bots were dropped: {}", bots.counts.last_error));
        report.check(arrived == self.bots, format!("the new server has {arrived} players"));
        report.check(changed_ids + changed_entities == 0, "players or entities have other ids");
        report.check(wrong_views == 0, format!("{wrong_views} bots have a wrong view"));
        report.check(trades_after > 0, "the new server confirmed no trade");
        report.check(old.exit_status()?.is_some_and(|status| status.success()), "the old server has failed");
        Ok(report)
    }
}

fn ids(bot: &Bot) -> Option<(PlayerId, EntityId)> {
    let (_, player) = bot.place()?;
    Some((player, bot.client.as_ref()?.avatar(player)?))
}

fn entities(room: &AuditResult) -> BTreeSet<EntityId> {
    room.holders.iter().map(|holder| holder.entity).collect()
}

/// Stops the bots. Returns what the server then has, and the number of bots that see something else.
fn settle(bots: &mut Bots) -> Result<(AuditResult, usize)> {
    bots.script = None;
    bots.run_until("the last answers", |bots| Ok(!bots.all.iter().any(Bot::has_open_calls)))?;
    let deadline = Instant::now() + SETTLING;
    loop {
        bots.run(Duration::from_millis(300))?;
        let truth = bots.ask_rooms()?.remove(0);
        let is_right =
            |bot: &&Bot| bot.client.as_ref().is_some_and(|client| sees(client, &truth, bots.all.len()));
        let wrong = bots.all.len() - bots.all.iter().filter(is_right).count();
        if wrong == 0 || Instant::now() > deadline {
            return Ok((truth, wrong));
        }
    }
}

/// Returns whether a client has all the players and entities of the room, with their values, and nothing else.
fn sees(client: &Client, truth: &AuditResult, players: usize) -> bool {
    let gold = |entity| client.get(entity, Player::GOLD).or_else(|| client.get(entity, Pile::GOLD));
    client.players().len() == players
        && client.entities(Player::KIND).chain(client.entities(Pile::KIND)).count() == truth.holders.len()
        && truth.holders.iter().all(|holder| {
            client.position(holder.entity).is_some_and(|at| is_same_place(at, holder.position))
                && gold(holder.entity) == Some(holder.gold)
        })
}

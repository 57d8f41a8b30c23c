//! Counts the gold that is in the store.

use std::time::Duration;

use super::{Bots, Result, Server};
use crate::game::STARTING_GOLD;
use crate::protocol::{Audit, AuditResult};

const METRICS_POLL: Duration = Duration::from_millis(50);

impl Bots {
    /// Asks each room for its gold. The bots must be in their first rooms.
    pub fn ask_rooms(&mut self) -> Result<Vec<AuditResult>> {
        let mut results = Vec::new();
        for index in 0..self.rooms.len() {
            let mut call =
                self.all[index].client.as_mut().ok_or("an auditor was disconnected")?.call(&Audit {});
            self.run_until("an audit", |_| {
                results.extend(call.try_take().transpose()?);
                Ok(results.len() > index)
            })?;
        }
        Ok(results)
    }
}

impl AuditResult {
    pub fn gold(&self) -> u64 {
        self.vault + self.holders.iter().map(|holder| holder.gold).sum::<u64>()
    }
}

/// The total gold at each audit.
#[derive(Default)]
pub struct Ledger(pub Vec<u64>);

impl Ledger {
    /// Logs the bots out, waits until no room is open, and logs them in again. So all that the rooms then count has just
    /// been loaded from the store. The servers must close their empty rooms at once.
    pub fn audit(&mut self, bots: &mut Bots, servers: &[&Server]) -> Result<()> {
        bots.log_out()?;
        for server in servers {
            bots.run_until("the rooms to close", |bots| {
                bots.run(METRICS_POLL)?;
                Ok(server.metrics()?.get("roomcast_rooms")? == 0.0)
            })?;
        }
        bots.log_in(servers.iter().copied())?;
        self.0.push(bots.ask_rooms()?.iter().map(AuditResult::gold).sum());
        Ok(())
    }

    /// Returns the number of audits whose total is not the gold that the bots started with.
    pub fn wrong_audits(&self, bots: &Bots) -> usize {
        self.0.iter().filter(|&&total| total != bots.all.len() as u64 * STARTING_GOLD).count()
    }
}

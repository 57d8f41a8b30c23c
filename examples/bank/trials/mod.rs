//! The trials, and their reports.

pub mod bench;
pub mod cluster;
pub mod crashes;
pub mod handover;

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::harness::{Bots, Ledger, Settings};

#[derive(Debug, Default)]
pub struct Report {
    pub figures: Map<String, Value>,
    /// The trial has passed if this is empty.
    pub failures: Vec<String>,
}

impl Report {
    /// Reports what the bots did, and checks that they lost nothing.
    fn of(bots: &Bots, ledger: &Ledger) -> Self {
        let totals = &ledger.0;
        let wrong_audits = ledger.wrong_audits(bots);
        let lost = bots.counts.confirmed_trades_lost;
        let mut report = Self::default();
        report.add(&bots.counts);
        report.add(json!({
            "audits": totals.len(),
            "wrong_audits": wrong_audits,
            "gold_before": totals.first(),
            "gold_after": totals.last(),
        }));
        report.check(wrong_audits == 0, format!("the total gold has changed: the audits counted {totals:?}"));
        report.check(lost == 0, format!("{lost} confirmed trades were lost"));
        report.check(bots.counts.trades > 0, "no trade was confirmed");
        report
    }

    /// Adds the fields of an object.
    fn add(&mut self, figures: impl Serialize) {
        let Value::Object(figures) = json!(figures) else { panic!("figures have names") };
        self.figures.extend(figures);
    }

    fn check(&mut self, holds: bool, failure: impl Into<String>) {
        self.failures.extend((!holds).then(|| failure.into()));
    }

    pub fn print(&self, as_json: bool) {
        if as_json {
            return println!("{}", json!(self.figures));
        }
        for (name, value) in &self.figures {
            println!("{name:30} {value}");
        }
    }
}

/// Returns the settings of a server that is audited. Its clients give up on it soon, and its empty rooms close at once.
fn audited(store: &str) -> Settings {
    Settings::new(store).with("TIMEOUT_SECONDS", 2).with("TOKEN_SECONDS", 3).with("ROOM_LINGER_SECONDS", 0)
}

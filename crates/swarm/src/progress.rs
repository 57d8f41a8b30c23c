//! Shows live statistics on standard error: a progress bar on a terminal, and otherwise a plain line every few
//! seconds.

use std::io::{self, Write};
use std::time::Duration;

use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

use crate::SwarmPlan;
use crate::report::Percentiles;

const BAR_PERIOD: Duration = Duration::from_millis(500);
const LINE_PERIOD: Duration = Duration::from_secs(5);

/// The state of a run at one moment.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Sample {
    pub(super) played: Duration,
    pub(super) present: usize,
    pub(super) moves_seen: u64,
    pub(super) bytes_down: u64,
    pub(super) move_to_peer_ms: Percentiles,
}

pub(super) struct Progress {
    bar: ProgressBar,
    period: Duration,
    bots: usize,
    phase: &'static str,
    shown_at: Duration,
    last: Sample,
}

impl Progress {
    pub(super) fn new(plan: &SwarmPlan) -> Self {
        let style = ProgressStyle::with_template("{prefix:8} {bar:12} {pos}/{len} s  {wide_msg}");
        let bar = ProgressBar::new(plan.duration.as_secs()).with_finish(ProgressFinish::AndClear);
        bar.set_style(style.expect("the template is well formed"));
        let period = if bar.is_hidden() { LINE_PERIOD } else { BAR_PERIOD };
        Self { bar, period, bots: plan.bots, phase: "", shown_at: Duration::ZERO, last: Sample::default() }
    }

    /// Shows a sample if the period has passed or the phase has changed.
    pub(super) fn show(&mut self, now: Duration, phase: &'static str, read: impl FnOnce() -> Sample) {
        let is_new = std::mem::replace(&mut self.phase, phase) != phase;
        if !is_new && now < self.shown_at + self.period {
            return;
        }
        let sample = read();
        let seconds = (now - self.shown_at).as_secs_f64();
        let mut text = format!("{}/{} bots", sample.present, self.bots);
        if !is_new {
            let rate = |count: u64, before| (count.saturating_sub(before) as f64 / seconds) as u64;
            text += &format!(
                ", {} moves seen/s, {}/s down",
                HumanCount(rate(sample.moves_seen, self.last.moves_seen)),
                HumanBytes(rate(sample.bytes_down, self.last.bytes_down)),
            );
            if sample.move_to_peer_ms.samples > 0 {
                text += &format!(", p99 {:.0} ms", sample.move_to_peer_ms.p99);
            }
        }
        self.last = sample;
        self.shown_at = now;
        if self.bar.is_hidden() {
            // The run continues even if standard error is closed.
            let _ = writeln!(io::stderr(), "{phase} at {} s: {text}", sample.played.as_secs());
        } else {
            self.bar.set_prefix(phase);
            self.bar.set_position(sample.played.as_secs());
            self.bar.set_message(text);
        }
    }
}

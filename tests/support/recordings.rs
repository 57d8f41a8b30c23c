//! Replays what a simulator has recorded.

use std::collections::BTreeMap;

use roomcast::App;
use roomcast::internals::{Replay, write_block};
use roomcast_core::room::Spool;

/// Replays each recording, and returns its first differing tick.
pub fn first_differing_ticks(spool: &Spool, app: &App) -> Vec<Option<u64>> {
    let mut files = BTreeMap::<_, Vec<u8>>::new();
    while let Some(page) = spool.filled.pop() {
        write_block(files.entry(page.recording).or_default(), page.number, &page.bytes);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    let reports = files.values().map(|bytes| {
        std::fs::write(file.path(), bytes).unwrap();
        let report = Replay::open(file.path(), std::slice::from_ref(app)).unwrap().run_to(u64::MAX).clone();
        assert!(report.ticks > 20 && !report.is_cut() && !report.is_damaged(), "{report:?}");
        report.first_differing_tick
    });
    reports.collect()
}

//! `roomcast simulate`.

use std::process::Command;

use serde_json::Value;

fn simulate(seed: u64, runs: u64) -> Value {
    let mut command = Command::new(env!("CARGO_BIN_EXE_roomcast"));
    let output = command
        .args(["simulate", "--json", &format!("--seed={seed}"), &format!("--runs={runs}")])
        .output()
        .unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(output.status.success() && report["passed"] == runs, "{report}");
    report
}

#[test]
fn three_hundred_seeds_keep_every_invariant() {
    let covered = &simulate(0, 300)["covered"];
    for (what, least) in
        [("messages", 30_000), ("calls", 3000), ("values_checked", 100_000), ("views_converged", 600)]
    {
        assert!(covered[what].as_u64().unwrap() > least, "{covered}");
    }
}

#[test]
fn a_list_that_returns_and_is_forgotten_again_stays_readable() {
    simulate(385, 1);
}

#[test]
fn a_seed_repeats_its_trial_byte_for_byte() {
    assert_eq!(simulate(1000, 10), simulate(1000, 10));
    assert_ne!(simulate(1000, 1)["digest"], simulate(1001, 1)["digest"]);
}

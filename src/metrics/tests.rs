use super::*;

#[track_caller]
fn assert_refused<M: std::fmt::Debug>(declared: Result<M, MetricError>, cause: &str) {
    let error = declared.unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}

#[test]
fn a_wrong_declaration_names_its_cause_and_leaves_nothing() {
    let metrics = Metrics::new();
    metrics.counter("kills_total", "").unwrap();
    metrics.gauge("loot_count", "").unwrap();
    let before = metrics.text();

    for name in ["", "9lives", "a-b", "a b", "é", "a\nb 1", "_total"] {
        assert_refused(metrics.counter(name, ""), "must start with a letter");
    }
    for name in ["roomcast_players", "process_cpu_seconds", "roomcast"] {
        assert_refused(metrics.counter(name, ""), "for the server's metrics");
    }
    assert_refused(metrics.gauge("kills", ""), "already declared");
    assert_refused(metrics.gauge("kills_total", ""), "with the metric \"kills\"");
    assert_refused(metrics.histogram("loot", "", &[1.0]), "with the metric \"loot_count\"");
    assert_refused(metrics.gauge("a", &"x".repeat(513)), "over 512 bytes");
    assert_refused(metrics.gauge_by("a", "", "__name__", &["x"]), "its label");
    assert_refused(metrics.histogram_by("a", "", &[1.0], "le", &["x"]), "names a histogram's buckets");
    assert_refused(metrics.histogram("a", "", &[1.0, 1.0]), "greater than the one before");
    for bound in [f64::NAN, f64::INFINITY, -1.0] {
        assert_refused(metrics.histogram("a", "", &[bound]), "finite");
    }
    let many = Vec::from_iter((0..2499).map(|value| value.to_string()));
    assert_refused(metrics.histogram_by("a", "", &[1.0], "item", &many), "10002 series");
    assert_eq!(metrics.text(), before);
}

#[test]
fn text_stays_text_and_an_undeclared_value_adds_no_series() {
    let metrics = Metrics::new();
    let values = ["zebra", "a\"} 1\nforged{b=\"\\", "zebra"];
    let said = metrics.counter_by("said", "Two\nlines.", "word", &values).unwrap();
    for (word, count) in [(values[0], 1), (values[1], 2), ("new", 3), ("other", 4)] {
        said.get(word).add(count);
    }
    let expected = r#"# HELP said Two\nlines.
# TYPE said counter
said_total{word="a\"} 1\nforged{b=\"\\"} 2
said_total{word="other"} 7
said_total{word="zebra"} 1
"#;
    assert_eq!(metrics.text(), expected);
}

#[test]
fn a_histogram_includes_each_bound_and_drops_invalid_values() {
    let metrics = Metrics::new();
    let damage = metrics.histogram("damage", "", &[1.0, 10.0]).unwrap();
    for value in [0.0, 1.0, 1.5, 11.0, f64::NAN, f64::INFINITY, -1.0] {
        damage.observe(value);
    }
    let bucket = |bound| metrics.value(&format!("damage_bucket{{le=\"{bound}\"}}")).unwrap();
    assert_eq!(["1.0", "10.0", "+Inf"].map(bucket), [2.0, 3.0, 4.0]);
    assert_eq!(metrics.value("damage_sum"), Some(13.5));
    assert_eq!(metrics.value("roomcast_game_values_dropped_total{metric=\"damage\"}"), Some(3.0));
    assert_eq!(metrics.value("damage"), None);
}

#[test]
fn a_gauge_is_exact_after_extreme_shares_have_left() {
    let metrics = Metrics::new();
    let gauge = metrics.gauge("alive", "").unwrap();
    gauge.add(-3);
    for extreme in [i64::MAX, i64::MIN] {
        let mut shares = [gauge.share(), gauge.share()];
        shares.iter_mut().for_each(|share| share.set(extreme));
    }
    assert_eq!(metrics.value("alive"), Some(-3.0));
}

#[test]
fn updates_from_many_threads_add_up_and_allocate_nothing() {
    let metrics = Metrics::new();
    let kills = metrics.counter_by("kills", "", "weapon", &["bow"]).unwrap();
    let damage = metrics.histogram("damage", "", &[1.0]).unwrap();
    let alive = metrics.gauge("alive", "").unwrap();
    let update = || {
        let mut share = alive.share();
        for step in 0..50_000 {
            kills.get("bow").add(1);
            damage.observe(0.5);
            share.set(step);
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(allocation_counter::measure(update).count_total, 0));
        }
    });
    let values = ["kills_total{weapon=\"bow\"}", "damage_sum", "alive"].map(|series| metrics.value(series));
    assert_eq!(values, [Some(200_000.0), Some(100_000.0), Some(0.0)]);
}

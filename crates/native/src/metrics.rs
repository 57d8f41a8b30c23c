//! A game's own metrics. A game declares them once, so they are never freed, and an update needs no reference count.

use roomcast::metrics::{Counter, Gauge, Histogram, Labelled, MetricError, Metrics as NativeMetrics};

use crate::reply;
use crate::scope::{Scope, write_some};
use crate::types::Bytes;

/// Ends each of a label's values. UTF-8 never has this byte.
const TERMINATOR: u8 = 0xff;

#[repr(u8)]
#[derive(Clone, Copy)]
#[expect(dead_code, reason = "C# creates the values")]
pub enum MetricKind {
    Counter,
    Gauge,
    Histogram,
}

#[repr(C)]
pub struct MetricInfo {
    kind: MetricKind,
    name: Bytes,
    help: Bytes,
    /// A list of `double`.
    bounds: Bytes,
    label: Bytes,
    /// Empty for a metric without a label.
    values: Bytes,
}

/// The series of one metric, in the order of the values that C# gave. Only the list for its kind has items.
#[derive(Default)]
pub struct Metric {
    counters: Vec<Counter>,
    gauges: Vec<Gauge>,
    histograms: Vec<Histogram>,
}

fn declare(metrics: &NativeMetrics, info: &MetricInfo) -> Result<Metric, MetricError> {
    fn in_order<M: Clone>(metric: Labelled<M>, values: &[impl AsRef<str>]) -> Vec<M> {
        values.iter().map(|value| metric.get(value.as_ref()).clone()).collect()
    }

    let (name, help, label) = (&info.name.text(), &info.help.text(), &info.label.text());
    // SAFETY: C# passes an array of this type, and every bit pattern is valid for it.
    let bounds = unsafe { info.bounds.items::<f64>() };
    let mut values =
        Vec::from_iter(info.values.get().split(|&byte| byte == TERMINATOR).map(String::from_utf8_lossy));
    values.pop();
    let mut metric = Metric::default();
    match (info.kind, &values[..]) {
        (MetricKind::Counter, []) => metric.counters.push(metrics.counter(name, help)?),
        (MetricKind::Gauge, []) => metric.gauges.push(metrics.gauge(name, help)?),
        (MetricKind::Histogram, []) => metric.histograms.push(metrics.histogram(name, help, bounds)?),
        (MetricKind::Counter, values) => {
            metric.counters = in_order(metrics.counter_by(name, help, label, values)?, values);
        }
        (MetricKind::Gauge, values) => {
            metric.gauges = in_order(metrics.gauge_by(name, help, label, values)?, values);
        }
        (MetricKind::Histogram, values) => {
            metric.histograms = in_order(metrics.histogram_by(name, help, bounds, label, values)?, values);
        }
    }
    Ok(metric)
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_metrics_new() -> Box<NativeMetrics> {
    Box::default()
}

/// Returns null after an error, and the reply then holds the cause.
#[unsafe(no_mangle)]
pub extern "C" fn rc_metrics_declare(metrics: &NativeMetrics, info: &MetricInfo) -> *const Metric {
    reply::or_panic(|| declare(metrics, info)).map_or(std::ptr::null(), |metric| Box::leak(Box::new(metric)))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_metrics_value(metrics: &NativeMetrics, series: Bytes, value: &mut f64) -> bool {
    write_some(value, metrics.value(&series.text()))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_counter_add(metric: &Metric, series: u32, amount: i64) {
    metric.counters[series as usize].add_signed(amount);
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_gauge_add(metric: &Metric, series: u32, change: i64) {
    metric.gauges[series as usize].add(change);
}

/// Sets the room's share, which is dropped with the room's game.
#[unsafe(no_mangle)]
pub extern "C" fn rc_gauge_set(scope: &mut Scope, metric: &Metric, series: u32, value: i64) {
    let gauge = &metric.gauges[series as usize];
    scope.state.gauges.entry(std::ptr::from_ref(gauge).addr()).or_insert_with(|| gauge.share()).set(value);
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_histogram_observe(metric: &Metric, series: u32, value: f64) {
    metric.histograms[series as usize].observe(value);
}

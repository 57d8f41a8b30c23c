//! A game's own counters, gauges and histograms, which `GET /metrics` serves beside the server's.
//!
//! Declare each metric once, and give a clone of it to each room or job. An update takes no lock and allocates nothing.
//! A metric cannot be read through its handle, so it cannot change what a room does.
//!
//! ```
//! # use roomcast_tools::games::arena::SCHEMA;
//! use roomcast::metrics::{Counter, Metrics};
//! use roomcast::{App, Game, Room, Simulator};
//!
//! struct Clock(Counter);
//!
//! impl Game for Clock {
//!     fn tick(&mut self, _: &mut Room) {
//!         self.0.add(1);
//!     }
//! }
//!
//! let metrics = Metrics::new();
//! let ticks = metrics.counter("clock_ticks", "Ticks of all rooms.")?;
//! let app = App::new(SCHEMA, move |_| Clock(ticks.clone()));
//!
//! // A server runs `Cli::new(app).metrics(metrics).main()`.
//! let mut sim = Simulator::new(app, 1);
//! sim.join("lobby");
//! assert!(sim.run_until(|_| metrics.value("clock_ticks_total") > Some(10.0)));
//! # Ok::<(), roomcast::metrics::MetricError>(())
//! ```

mod declaration;
mod encode;
mod series;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use self::declaration::MetricError;
use self::declaration::{Declaration, Kind};
use self::series::Series;
pub use self::series::{Counter, Gauge, GaugeShare, Histogram};

/// The label value of the series that receives every value that was not declared.
const OTHER: &str = "other";

/// The registry of a game's metrics. Its clones share them.
///
/// # Errors
///
/// A declaration fails if its name is not a Prometheus name, is already in use, or starts with `roomcast_` or `process_`.
#[derive(Debug, Clone, Default)]
pub struct Metrics(Arc<Mutex<Vec<Arc<Family>>>>);

/// A metric, with one series for each value of its label.
#[derive(Debug)]
struct Family {
    declaration: Declaration,
    series: Vec<Series>,
}

/// A metric that has one series for each declared value of a label, and one more for the value `other`.
#[derive(Debug, Clone)]
pub struct Labelled<M> {
    /// Sorted by value.
    series: Arc<[(String, M)]>,
    other: usize,
}

impl<M> Labelled<M> {
    /// Returns the series of this value, or that of `other` if the value was not declared. So it is safe to pass a
    /// player's text.
    pub fn get(&self, value: &str) -> &M {
        let found = self.series.binary_search_by(|(declared, _)| declared.as_str().cmp(value));
        &self.series[found.unwrap_or(self.other)].1
    }
}

impl Metrics {
    /// Creates an empty registry.
    pub fn new() -> Self {
        Self::default()
    }

    /// Declares a count that only grows. It is served as `NAME_total`.
    pub fn counter(&self, name: &str, help: &str) -> Result<Counter, MetricError> {
        self.single(Declaration::new(Kind::Counter, name, help), Counter::new(), Series::Counter)
    }

    /// Declares a number that rises and falls.
    pub fn gauge(&self, name: &str, help: &str) -> Result<Gauge, MetricError> {
        self.single(Declaration::new(Kind::Gauge, name, help), Gauge::new(), Series::Gauge)
    }

    /// Declares a distribution. `bounds` are the rising upper bounds of its buckets. A last bucket has no bound.
    pub fn histogram(&self, name: &str, help: &str, bounds: &[f64]) -> Result<Histogram, MetricError> {
        let declaration = Declaration::new(Kind::Histogram(bounds.into()), name, help);
        self.single(declaration, Histogram::new(bounds), Series::Histogram)
    }

    /// Declares a [counter](Self::counter) for each of the values of a label.
    pub fn counter_by(
        &self,
        name: &str,
        help: &str,
        label: &str,
        values: &[impl AsRef<str>],
    ) -> Result<Labelled<Counter>, MetricError> {
        self.labelled(
            Declaration::new(Kind::Counter, name, help).by(label, values),
            Counter::new,
            Series::Counter,
        )
    }

    /// Declares a [gauge](Self::gauge) for each of the values of a label.
    pub fn gauge_by(
        &self,
        name: &str,
        help: &str,
        label: &str,
        values: &[impl AsRef<str>],
    ) -> Result<Labelled<Gauge>, MetricError> {
        self.labelled(Declaration::new(Kind::Gauge, name, help).by(label, values), Gauge::new, Series::Gauge)
    }

    /// Declares a [histogram](Self::histogram) for each of the values of a label.
    pub fn histogram_by(
        &self,
        name: &str,
        help: &str,
        bounds: &[f64],
        label: &str,
        values: &[impl AsRef<str>],
    ) -> Result<Labelled<Histogram>, MetricError> {
        let declaration = Declaration::new(Kind::Histogram(bounds.into()), name, help).by(label, values);
        self.labelled(declaration, || Histogram::new(bounds), Series::Histogram)
    }

    /// Returns the value of a series, which is named as `GET /metrics` names it: `kills_total{weapon="bow"}`.
    ///
    /// This is for tests. It is slow, and a room that depends on it cannot be replayed.
    pub fn value(&self, series: &str) -> Option<f64> {
        self.text().lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    /// Returns the metrics in the OpenMetrics text format, without the line that ends a page.
    pub(crate) fn text(&self) -> String {
        let families = self.families().clone();
        encode::text(families)
    }

    fn single<M: Clone>(
        &self,
        declaration: Declaration,
        metric: M,
        wrap: fn(M) -> Series,
    ) -> Result<M, MetricError> {
        self.register(declaration, |_| vec![wrap(metric.clone())])?;
        Ok(metric)
    }

    fn labelled<M: Clone>(
        &self,
        declaration: Declaration,
        create: impl Fn() -> M,
        wrap: fn(M) -> Series,
    ) -> Result<Labelled<M>, MetricError> {
        let mut series = Vec::new();
        self.register(declaration, |values| {
            series.extend(values.iter().map(|value| (value.clone(), create())));
            series.iter().map(|(_, metric)| wrap(metric.clone())).collect()
        })?;
        let other = series.partition_point(|(value, _)| value.as_str() < OTHER);
        Ok(Labelled { series: series.into(), other })
    }

    /// Checks a declaration, and only then creates its series from its label's values.
    fn register(
        &self,
        declaration: Declaration,
        create: impl FnOnce(&[String]) -> Vec<Series>,
    ) -> Result<(), MetricError> {
        let mut families = self.families();
        declaration.check(families.iter().map(|family| &family.declaration))?;
        let series = create(&declaration.values);
        families.push(Arc::new(Family { declaration, series }));
        Ok(())
    }

    /// Only a declaration and a scrape take this lock.
    fn families(&self) -> MutexGuard<'_, Vec<Arc<Family>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

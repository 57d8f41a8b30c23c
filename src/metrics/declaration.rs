//! What a game declares about a metric, and the checks that keep the page of metrics valid and bounded.

use roomcast_wire::limits::{MAX_GAME_SERIES, MAX_METRIC_TEXT_BYTES};

use super::OTHER;

/// The server's own metrics have these prefixes.
const RESERVED_PREFIXES: [&str; 2] = ["roomcast_", "process_"];

/// A metric was declared wrongly. The text names the metric and the cause.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("cannot declare the metric {name:?}: {cause}")]
pub struct MetricError {
    name: String,
    cause: String,
}

#[derive(Debug)]
pub(super) enum Kind {
    Counter,
    Gauge,
    /// The upper bounds of the buckets.
    Histogram(Vec<f64>),
}

#[derive(Debug)]
pub(super) struct Declaration {
    pub(super) kind: Kind,
    /// A counter's name is without its `_total`.
    pub(super) name: String,
    pub(super) help: String,
    pub(super) label: Option<String>,
    /// The label's values, sorted and distinct. They include `other`.
    pub(super) values: Vec<String>,
}

impl Declaration {
    pub(super) fn new(kind: Kind, name: &str, help: &str) -> Self {
        let name = name.strip_suffix("_total").filter(|_| matches!(kind, Kind::Counter)).unwrap_or(name);
        Self { kind, name: name.into(), help: help.into(), label: None, values: Vec::new() }
    }

    pub(super) fn by(self, label: &str, values: &[impl AsRef<str>]) -> Self {
        let mut values = Vec::from_iter(values.iter().map(AsRef::as_ref).chain([OTHER]).map(String::from));
        values.sort();
        values.dedup();
        Self { label: Some(label.into()), values, ..self }
    }

    pub(super) fn check<'a>(&self, earlier: impl Iterator<Item = &'a Self>) -> Result<(), MetricError> {
        let checked = self.check_alone().and_then(|()| self.check_against(earlier));
        checked.map_err(|cause| MetricError { name: self.name.clone(), cause })
    }

    fn check_alone(&self) -> Result<(), String> {
        const SYNTAX: &str = "must start with a letter, and have only ASCII letters, digits and underscores";
        if !is_name(&self.name) {
            return Err(format!("its name {SYNTAX}"));
        }
        let is_reserved = |prefix: &&str| format!("{}_", self.name).starts_with(prefix);
        if let Some(prefix) = RESERVED_PREFIXES.into_iter().find(is_reserved) {
            return Err(format!("the prefix {prefix} is for the server's metrics; use your game's name"));
        }
        if let Some(label) = self.label.as_deref().filter(|label| !is_name(label)) {
            return Err(format!("its label {label:?} {SYNTAX}"));
        }
        let mut texts = [&self.name, &self.help].into_iter().chain(&self.label).chain(&self.values);
        if texts.any(|text| text.len() > MAX_METRIC_TEXT_BYTES) {
            return Err(format!("its name, help, label or a value has over {MAX_METRIC_TEXT_BYTES} bytes"));
        }
        let Kind::Histogram(bounds) = &self.kind else { return Ok(()) };
        if self.label.as_deref() == Some("le") {
            return Err("the label \"le\" names a histogram's buckets; choose another".into());
        }
        if !bounds.iter().all(|bound| (0.0..f64::INFINITY).contains(bound)) {
            return Err("the bounds of its buckets must be finite, and not negative".into());
        }
        if !bounds.is_sorted_by(|lower, upper| lower < upper) {
            return Err("each bound of its buckets must be greater than the one before".into());
        }
        Ok(())
    }

    fn check_against<'a>(&self, earlier: impl Iterator<Item = &'a Self>) -> Result<(), String> {
        let mut series = self.series();
        for other in earlier {
            if other.name == self.name {
                return Err("it is already declared; declare it once, and share it between rooms".into());
            }
            if self.claims(&other.name) || other.claims(&self.name) {
                return Err(format!("it would share the name of a series with the metric {:?}", other.name));
            }
            series += other.series();
        }
        if series > MAX_GAME_SERIES {
            return Err(format!("the game would have {series} series, and the limit is {MAX_GAME_SERIES}"));
        }
        Ok(())
    }

    /// Returns whether OpenMetrics reserves `name` for a series of this metric.
    fn claims(&self, name: &str) -> bool {
        let suffixes: &[&str] = match self.kind {
            Kind::Counter => &["_total", "_created"],
            Kind::Gauge => &[],
            Kind::Histogram(_) => &["_bucket", "_count", "_sum", "_created"],
        };
        name.strip_prefix(&self.name).is_some_and(|suffix| suffixes.contains(&suffix))
    }

    /// Returns the number of time series, as Prometheus counts them.
    fn series(&self) -> usize {
        let for_each_value = match &self.kind {
            Kind::Counter | Kind::Gauge => 1,
            // The last bucket, the count and the sum.
            Kind::Histogram(bounds) => bounds.len() + 3,
        };
        for_each_value * self.values.len().max(1)
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

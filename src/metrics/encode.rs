//! A game's metrics in the OpenMetrics text format.

use std::fmt;
use std::sync::Arc;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use super::Family;
use super::declaration::{Declaration, Kind};
use super::series::Series;

pub(super) fn text(families: Vec<Arc<Family>>) -> String {
    let mut registry = Registry::default();
    registry.register_collector(Box::new(Scrape(families)));
    let mut page = String::new();
    text::encode_registry(&mut page, &registry).expect("a string accepts every write");
    page
}

#[derive(Debug)]
struct Scrape(Vec<Arc<Family>>);

impl Collector for Scrape {
    fn encode(&self, mut out: DescriptorEncoder<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|family| encode_family(family, &mut out))?;
        encode_dropped(&self.0, &mut out)
    }
}

fn encode_family(family: &Family, out: &mut DescriptorEncoder<'_>) -> fmt::Result {
    let Declaration { kind, name, help, label, values } = &family.declaration;
    let metric_type = match kind {
        Kind::Counter => MetricType::Counter,
        Kind::Gauge => MetricType::Gauge,
        Kind::Histogram(_) => MetricType::Histogram,
    };
    let mut out = out.encode_descriptor(name, &escape(help), None, metric_type)?;
    let Some(label) = label else { return encode_series(&family.series[0], out) };
    for (value, series) in values.iter().zip(&family.series) {
        encode_series(series, out.encode_family(&[(label.as_str(), value.as_str())])?)?;
    }
    Ok(())
}

fn encode_series(series: &Series, mut out: MetricEncoder<'_>) -> fmt::Result {
    match series {
        Series::Counter(counter) => out.encode_counter::<NoLabelSet, _, u64>(&counter.total(), None),
        Series::Gauge(gauge) => out.encode_gauge(&gauge.value()),
        Series::Histogram(histogram) => {
            let buckets = histogram.buckets();
            let count = buckets.iter().map(|(_, count)| count).sum();
            out.encode_histogram::<NoLabelSet>(histogram.sum(), count, &buckets, None)
        }
    }
}

fn encode_dropped(families: &[Arc<Family>], out: &mut DescriptorEncoder<'_>) -> fmt::Result {
    let counts =
        families.iter().map(|family| (family, family.series.iter().map(Series::dropped).sum::<u64>()));
    let mut counts = counts.filter(|&(_, count)| count > 0).peekable();
    if counts.peek().is_none() {
        return Ok(());
    }
    let help = "Values that were left out of a game's metric for being negative, infinite or NaN.";
    let mut out = out.encode_descriptor("roomcast_game_values_dropped", help, None, MetricType::Counter)?;
    for (family, count) in counts {
        let labels = [("metric", family.declaration.name.as_str())];
        out.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(&count, None)?;
    }
    Ok(())
}

/// Escapes a help text. The encoder escapes only label values.
fn escape(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n")
}

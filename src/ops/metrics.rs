//! The server's statistics as Prometheus metrics, in the OpenMetrics text format.
//!
//! Every label value is a constant or a name from the schema, so no player can add a time series.

use std::fmt;
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeCounterValue, EncodeMetric, NoLabelSet};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use roomcast_core::netcode::Rejection;
use roomcast_core::room::StopReason;
use roomcast_core::saves::LAG_BUCKETS;

use super::directory::Directory;
use super::matchmaking::QueueStats;
use super::process::ProcessUsage;
use super::stats::{ServiceStats, StoreTotals, TICK_BUCKETS_US};
use crate::Reason;
use crate::host::ServerStats;

pub(super) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Returns the body of `GET /metrics`.
pub(super) fn text(
    stats: &ServiceStats,
    is_draining: bool,
    directory: Option<&Directory>,
    queues: Vec<QueueStats>,
) -> String {
    let directory = directory.map(|directory| DirectoryStats {
        is_up: directory.has_lease(),
        rooms_lost: directory.rooms_lost(),
        posts_dropped: directory.posts_dropped(),
    });
    let mut registry = Registry::default();
    registry.register_collector(Box::new(Scrape { stats: stats.clone(), is_draining, directory, queues }));
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).expect("a string accepts every write");
    text
}

/// The values of all metrics at one moment.
#[derive(Debug)]
struct Scrape {
    stats: ServiceStats,
    is_draining: bool,
    directory: Option<DirectoryStats>,
    queues: Vec<QueueStats>,
}

#[derive(Debug, Clone, Copy)]
struct DirectoryStats {
    is_up: bool,
    rooms_lost: u64,
    posts_dropped: u64,
}

impl Collector for Scrape {
    fn encode(&self, encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let mut out = Families(encoder);
        self.gauges(&mut out)?;
        self.counters(&mut out)?;
        self.tick_histogram(&mut out)?;
        self.bandwidth(&mut out)?;
        self.times(&mut out)?;
        self.queues(&mut out)?;
        if let Some(store) = &self.stats.store {
            self.store(store, &mut out)?;
        }
        if let Some(DirectoryStats { is_up, rooms_lost, .. }) = self.directory {
            out.gauge(
                "roomcast_directory_up",
                "1 while this server holds its lease in the directory.",
                is_up.into(),
            )?;
            out.counter(
                "roomcast_rooms_lost",
                "Rooms closed because another server had taken them over.",
                rooms_lost,
            )?;
        }
        if let Some(usage) = ProcessUsage::read() {
            out.single(
                "process_cpu_seconds",
                "User and system CPU time.",
                ConstCounter::new(usage.cpu_seconds),
            )?;
            out.gauge("process_resident_memory_bytes", "Resident memory.", usage.resident_bytes)?;
        }
        Ok(())
    }
}

impl Scrape {
    fn gauges(&self, out: &mut Families<'_>) -> fmt::Result {
        let ServerStats { players, rooms, effects, monsters, buffer_bytes, .. } = self.stats.core;
        out.gauge("roomcast_players", "Players connected and in a room.", players)?;
        out.gauge("roomcast_rooms", "Open rooms.", rooms)?;
        out.gauge("roomcast_draining", "1 once the server takes no new players.", self.is_draining.into())?;
        out.gauge(
            "roomcast_overloaded",
            "Event loops that are overloaded and refuse new players.",
            self.stats.overloaded_loops,
        )?;

        let mean = |sum: f64| ConstGauge::new(sum / players.max(1) as f64);
        out.single(
            "roomcast_loss_ratio",
            "Recent packet loss, averaged over players.",
            mean(self.stats.core.loss_sum),
        )?;
        out.single(
            "roomcast_round_trip_seconds",
            "Round-trip time, averaged over players.",
            mean(self.stats.core.round_trip_sum.as_secs_f64()),
        )?;

        let pools = [("sessions", self.stats.sessions), ("effects", effects), ("monsters", monsters)];
        let active = pools.map(|(name, pool)| (name, ConstGauge::new(pool.active)));
        let capacity = pools.map(|(name, pool)| (name, ConstGauge::new(pool.capacity)));
        out.labelled("roomcast_pool_active", "Slots in use.", "pool", &active)?;
        out.labelled("roomcast_pool_capacity", "Slots in all.", "pool", &capacity)?;
        out.gauge("roomcast_buffer_used_bytes", "Message buffers in use.", buffer_bytes.active)?;
        out.gauge("roomcast_buffer_capacity_bytes", "Message buffers in all.", buffer_bytes.capacity)
    }

    fn counters(&self, out: &mut Families<'_>) -> fmt::Result {
        let stats = &self.stats;
        let counters = &stats.core.counters;
        for (name, help, count) in [
            ("roomcast_ticks", "Ticks of all loops.", counters.ticks),
            ("roomcast_late_ticks", "Ticks that began too late to be made up for.", stats.late_ticks),
            ("roomcast_datagrams_received", "Datagrams received.", counters.datagrams_received),
            ("roomcast_datagrams_dropped", "Datagrams that the kernel dropped unread.", stats.receive_drops),
            ("roomcast_datagrams_sent", "Datagrams sent.", counters.datagrams_sent),
            ("roomcast_datagrams_unsent", "Datagrams that the kernel did not take.", stats.unsent),
            ("roomcast_bytes_received", "UDP payload received.", counters.bytes_received),
            ("roomcast_bytes_sent", "UDP payload sent.", counters.bytes_sent),
            ("roomcast_resends", "Reliable frames sent again.", stats.core.resends),
            ("roomcast_messages_dropped", "Unreliable messages not queued.", counters.messages_dropped),
            (
                "roomcast_room_messages_dropped",
                "Messages between rooms lost to a full queue, the directory or another schema.",
                counters.room_messages_dropped + self.directory.map_or(0, |it| it.posts_dropped),
            ),
        ] {
            out.counter(name, help, count)?;
        }

        out.by_reason(
            "roomcast_datagrams_rejected",
            "Datagrams dropped unanswered.",
            Rejection::ALL.iter().map(|&cause| (cause.label(), counters.rejected(cause))),
        )?;
        out.by_reason(
            "roomcast_disconnects",
            "Connections that have ended.",
            Reason::ALL.iter().map(|&reason| (reason.label(), counters.disconnects(reason))),
        )?;
        if let Some(stopped) = stats.recordings_stopped {
            out.by_reason(
                "roomcast_recordings_stopped",
                "Recordings that stopped before their room closed.",
                StopReason::ALL.map(StopReason::label).into_iter().zip(stopped),
            )?;
        }
        Ok(())
    }

    fn tick_histogram(&self, out: &mut Families<'_>) -> fmt::Result {
        let longest = ConstGauge::new(self.stats.longest_tick.as_secs_f64());
        out.single("roomcast_longest_tick_seconds", "The longest tick since the server started.", longest)?;
        let bounds = TICK_BUCKETS_US.iter().map(|&us| us as f64 / 1e6).chain([f64::INFINITY]);
        let help = "Time that a tick takes, sending included.";
        out.histogram(
            "roomcast_tick_seconds",
            help,
            self.stats.tick_time,
            bounds.zip(self.stats.tick_buckets),
        )
    }

    fn bandwidth(&self, out: &mut Families<'_>) -> fmt::Result {
        let profile = &self.stats.profile;
        let kinds = profile.kinds.iter().map(|kind| ([("kind", kind.name)], kind.bytes));
        out.counters("roomcast_kind_bytes", "Replicated state sent, by kind of entity.", kinds)?;
        let fields = profile.kinds.iter().flat_map(|kind| {
            kind.fields().map(|(field, bytes)| ([("kind", kind.name), ("field", field)], bytes))
        });
        out.counters("roomcast_field_bytes", "Replicated state sent, by field.", fields)?;
        let messages = profile.sent_messages().map(|(name, bytes)| ([("message", name)], bytes));
        out.counters("roomcast_message_bytes", "Messages, calls and answers sent, by type.", messages)?;
        let overhead = profile.overhead.iter().map(|(_, bytes)| bytes).sum();
        out.counter("roomcast_overhead_bytes", "Bytes sent that are neither state nor messages.", overhead)?;
        let parts = profile.overhead.iter().map(|&(part, bytes)| ([("part", part)], bytes));
        out.counters("roomcast_overhead_part_bytes", "The overhead, by part.", parts)
    }

    fn times(&self, out: &mut Families<'_>) -> fmt::Result {
        let profile = &self.stats.profile;
        let phases = profile.phases.iter().map(|&(phase, time)| ([("phase", phase)], time.as_secs_f64()));
        out.counters("roomcast_phase_seconds", "Time of the event loops, by phase.", phases)?;
        let times = profile.called_hooks().map(|hook| ([("hook", hook.name)], hook.time.as_secs_f64()));
        out.counters("roomcast_hook_seconds", "Time in the game's code, by hook.", times)?;
        let calls = profile.called_hooks().map(|hook| ([("hook", hook.name)], hook.calls));
        out.counters("roomcast_hook_calls", "Calls of the game's code, by hook.", calls)
    }

    fn queues(&self, out: &mut Families<'_>) -> fmt::Result {
        let queues = || self.queues.iter();
        let waiting = Vec::from_iter(queues().map(|it| (it.name, ConstGauge::new(it.waiting))));
        let matches = Vec::from_iter(queues().map(|it| (it.name, ConstCounter::new(it.matches))));
        let expired = Vec::from_iter(queues().map(|it| (it.name, ConstCounter::new(it.expired))));
        out.labelled(
            "roomcast_queue_waiting",
            "Players whose calls wait here for a match.",
            "queue",
            &waiting,
        )?;
        out.labelled("roomcast_matches", "Matches that this server has made.", "queue", &matches)?;
        out.labelled(
            "roomcast_tickets_expired",
            "Calls that ended with an expired ticket.",
            "queue",
            &expired,
        )
    }

    fn store(&self, store: &StoreTotals, out: &mut Families<'_>) -> fmt::Result {
        out.histogram(
            "roomcast_store_lag_seconds",
            "Time from a commit's oldest change until the commit is durable.",
            store.lag_sum,
            LAG_BUCKETS.into_iter().zip(store.lags),
        )?;
        out.by_reason(
            "roomcast_store_failures",
            "Loads and tries of commits that have failed.",
            store.failures.iter().map(|&(kind, count)| (kind.label(), count)),
        )?;
        out.single(
            "roomcast_store_oldest_unsaved_seconds",
            "The age of the oldest change that is not durable yet.",
            ConstGauge::new(self.stats.core.oldest_unsaved.as_secs_f64()),
        )
    }
}

/// Encodes metric families. The encoder adds `_total` to the name of each counter.
struct Families<'a>(DescriptorEncoder<'a>);

impl Families<'_> {
    fn single(&mut self, name: &str, help: &str, metric: impl EncodeMetric) -> fmt::Result {
        metric.encode(self.0.encode_descriptor(name, help, None, metric.metric_type())?)
    }

    fn gauge(&mut self, name: &str, help: &str, value: usize) -> fmt::Result {
        self.single(name, help, ConstGauge::new(value))
    }

    fn counter(&mut self, name: &str, help: &str, count: u64) -> fmt::Result {
        self.single(name, help, ConstCounter::new(count))
    }

    /// Each bucket is its upper bound and its own count.
    fn histogram(
        &mut self,
        name: &str,
        help: &str,
        sum: Duration,
        buckets: impl Iterator<Item = (f64, u64)>,
    ) -> fmt::Result {
        let buckets: Vec<_> = buckets.collect();
        let count = buckets.iter().map(|(_, count)| count).sum();
        let mut family = self.0.encode_descriptor(name, help, None, MetricType::Histogram)?;
        family.encode_histogram::<NoLabelSet>(sum.as_secs_f64(), count, &buckets, None)
    }

    /// Encodes a family that has one series for each value of `label`.
    fn labelled(
        &mut self,
        name: &str,
        help: &str,
        label: &str,
        series: &[(&str, impl EncodeMetric)],
    ) -> fmt::Result {
        let Some((_, first)) = series.first() else { return Ok(()) };
        let mut family = self.0.encode_descriptor(name, help, None, first.metric_type())?;
        for (value, metric) in series {
            metric.encode(family.encode_family(&[(label, *value)])?)?;
        }
        Ok(())
    }

    /// Encodes a family of counters. Each series has its labels and its value.
    fn counters<'a, const LABELS: usize>(
        &mut self,
        name: &str,
        help: &str,
        series: impl Iterator<Item = ([(&'a str, &'a str); LABELS], impl EncodeCounterValue)>,
    ) -> fmt::Result {
        let mut family = self.0.encode_descriptor(name, help, None, MetricType::Counter)?;
        for (labels, value) in series {
            ConstCounter::new(value).encode(family.encode_family(&labels)?)?;
        }
        Ok(())
    }

    fn by_reason(
        &mut self,
        name: &str,
        help: &str,
        counts: impl Iterator<Item = (&'static str, u64)>,
    ) -> fmt::Result {
        self.counters(name, help, counts.map(|(reason, count)| ([("reason", reason)], count)))
    }
}

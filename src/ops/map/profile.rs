//! The profiler's totals for the map. The page computes rates from the difference between two responses.

use std::time::Duration;

use roomcast_core::server::Profile;
use serde_json::{Value, json};

/// `uptime` is the time since the server started.
pub(super) fn to_json(profile: &Profile, uptime: Duration) -> Value {
    let kinds = profile.kinds.iter().map(|kind| {
        let fields = kind.fields().map(|(name, bytes)| json!({ "name": name, "bytes": bytes }));
        json!({ "name": kind.name, "bytes": kind.bytes, "fields": Value::from_iter(fields) })
    });
    let messages = profile.sent_messages().map(|(name, bytes)| json!({ "name": name, "bytes": bytes }));
    let overhead = profile.overhead.iter().map(|(name, bytes)| json!({ "name": name, "bytes": bytes }));
    let phases =
        profile.phases.iter().map(|(name, time)| json!({ "name": name, "seconds": time.as_secs_f64() }));
    let hooks = (profile.called_hooks())
        .map(|hook| json!({ "name": hook.name, "seconds": hook.time.as_secs_f64(), "calls": hook.calls }));
    json!({
        "seconds": uptime.as_secs_f64(),
        "ticks": profile.ticks,
        "bytes_sent": profile.bytes_sent,
        "kinds": Value::from_iter(kinds),
        "messages": Value::from_iter(messages),
        "overhead": Value::from_iter(overhead),
        "phases": Value::from_iter(phases),
        "hooks": Value::from_iter(hooks),
    })
}

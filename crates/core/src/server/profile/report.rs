//! The profiler's totals, with their names.

use std::ops::AddAssign;
use std::sync::Arc;
use std::time::Duration;

/// What one event loop has sent and done since the start. Add those of a server's loops with `+=`.
///
/// The bytes of the kinds, the messages and the overhead add up to `bytes_sent`.
#[derive(Debug, Clone, Default)]
pub struct Profile {
    /// Ticks that have run.
    pub ticks: u64,
    /// The UDP payload of the sent datagrams.
    pub bytes_sent: u64,
    /// The replicated state of each kind of entity.
    pub kinds: Vec<KindProfile>,
    /// The bytes of each type of message and call. The names of roomcast's own messages are in parentheses.
    pub(super) messages: Vec<(Arc<str>, u64)>,
    /// The bytes of each part of the protocol's overhead.
    pub overhead: Vec<(&'static str, u64)>,
    /// The time of each phase.
    pub phases: Vec<(&'static str, Duration)>,
    /// The time of each hook, which is also part of the time of the phases.
    pub(super) hooks: Vec<HookProfile>,
}

/// The replicated state that was sent for one kind of entity.
#[derive(Debug, Clone)]
pub struct KindProfile {
    /// The kind's name.
    pub name: &'static str,
    /// The bytes of its fields and of their framing.
    pub bytes: u64,
    /// The bits of each field, and then those of `(framing)`, which are the rest.
    field_bits: Vec<(&'static str, u64)>,
}

/// The runs of one hook.
#[derive(Debug, Clone)]
pub struct HookProfile {
    /// The hook's name.
    pub name: &'static str,
    /// The time of all its calls.
    pub time: Duration,
    /// The number of its calls.
    pub calls: u64,
}

impl KindProfile {
    pub(super) fn new(
        name: &'static str,
        bytes: u64,
        fields: impl Iterator<Item = (&'static str, u64)>,
    ) -> Self {
        let mut field_bits = Vec::from_iter(fields);
        let in_fields: u64 = field_bits.iter().map(|(_, bits)| bits).sum();
        field_bits.push(("(framing)", 8 * bytes - in_fields));
        Self { name, bytes, field_bits }
    }

    /// Returns the bytes of each field, which add up to the kind's. Fields are packed as bits, so bytes have fractions.
    pub fn fields(&self) -> impl Iterator<Item = (&'static str, f64)> {
        self.field_bits.iter().map(|&(name, bits)| (name, bits as f64 / 8.0))
    }
}

impl Profile {
    /// Returns the bytes of each type of message that has been sent.
    pub fn sent_messages(&self) -> impl Iterator<Item = (&str, u64)> {
        self.messages.iter().filter(|(_, bytes)| *bytes > 0).map(|(name, bytes)| (&**name, *bytes))
    }

    /// Returns the hooks that have been called.
    pub fn called_hooks(&self) -> impl Iterator<Item = &HookProfile> {
        self.hooks.iter().filter(|hook| hook.calls > 0)
    }
}

impl AddAssign for Profile {
    fn add_assign(&mut self, other: Self) {
        if self.kinds.is_empty() {
            return *self = other;
        }
        self.ticks += other.ticks;
        self.bytes_sent += other.bytes_sent;
        for (total, kind) in self.kinds.iter_mut().zip(other.kinds) {
            total.bytes += kind.bytes;
            add_each(&mut total.field_bits, kind.field_bits);
        }
        add_each(&mut self.messages, other.messages);
        add_each(&mut self.overhead, other.overhead);
        add_each(&mut self.phases, other.phases);
        for (total, hook) in self.hooks.iter_mut().zip(other.hooks) {
            total.time += hook.time;
            total.calls += hook.calls;
        }
    }
}

/// The loops of a server have the same schema, so their lists have the same names in the same order.
fn add_each<N, T: AddAssign>(totals: &mut [(N, T)], others: Vec<(N, T)>) {
    for ((_, total), (_, other)) in totals.iter_mut().zip(others) {
        *total += other;
    }
}

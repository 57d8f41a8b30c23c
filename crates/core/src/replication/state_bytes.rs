//! The totals of the replicated state that a loop has sent, by kind and by field.

use crate::world::{Kind, Layout};

#[derive(Debug)]
pub(crate) struct StateBytes {
    by_kind: Vec<u64>,
    /// One row of `stride` components for each kind.
    component_bits: Vec<u64>,
    stride: usize,
}

impl StateBytes {
    pub(crate) fn new(layout: &Layout) -> Self {
        let kinds = layout.kinds();
        Self {
            by_kind: vec![0; kinds],
            component_bits: vec![0; kinds * layout.stride],
            stride: layout.stride,
        }
    }

    /// Counts an entry that was sent `copies` times, and that took `bytes` in all. `bits` has the size of each of its
    /// components in one copy.
    #[inline]
    pub(super) fn add_entry(
        &mut self,
        kind: Kind,
        first_component: usize,
        bits: &[u16],
        copies: u32,
        bytes: u32,
    ) {
        self.by_kind[kind.index()] += u64::from(bytes);
        let totals = &mut self.component_bits[kind.index() * self.stride + first_component..];
        for (total, &bits) in totals.iter_mut().zip(bits) {
            *total += u64::from(bits) * u64::from(copies);
        }
    }

    /// Counts a message about a list or a map.
    pub(crate) fn add_items(&mut self, layout: &Layout, kind: Kind, field: u8, bytes: u64) {
        let component = layout.kind(kind).fields[usize::from(field)].components.start;
        self.by_kind[kind.index()] += bytes;
        self.component_bits[kind.index() * self.stride + component] += 8 * bytes;
    }

    pub(crate) fn of_kind(&self, kind: Kind) -> u64 {
        self.by_kind[kind.index()]
    }

    /// Returns the name of each of a kind's fields, with the bits that it took.
    pub(crate) fn of_fields(&self, layout: &Layout, kind: Kind) -> impl Iterator<Item = (&'static str, u64)> {
        let row = &self.component_bits[kind.index() * self.stride..];
        layout.kind(kind).fields.iter().map(|field| (field.name, row[field.components.clone()].iter().sum()))
    }
}

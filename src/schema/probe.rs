//! Lets tests hold another language's reading of lanes against ours, without a room around them.

use crate::table::FieldValue;
use crate::world::Moment;
use crate::{Field, Kind, Schema, Tick};

/// Each of a kind's lanes: its width, and what it holds in a new entity.
pub fn lane_layout(schema: &Schema, kind: Kind) -> Vec<(u32, u32)> {
    let mut layout = Vec::new();
    for field in schema.kinds[kind.index()].fields {
        let mut initial = vec![0; field.ty.lanes()];
        field.ty.initial(&mut initial);
        layout.extend(field.ty.bits().into_iter().zip(initial));
    }
    layout
}

/// A field's value among its kind's `lanes`, at a tick, a fraction of the next, and a tick rate.
pub fn read_lanes<T: FieldValue>(
    schema: &Schema,
    field: Field<T>,
    lanes: &[u32],
    (tick, fraction, ticks_per_second): (u32, f32, u16),
) -> Option<T> {
    let (before, rest) = schema.kinds[field.kind().index()].fields.split_at(field.index.into());
    let first: usize = before.iter().map(|earlier| earlier.ty.lanes()).sum();
    let at = Moment { tick: Tick(tick), fraction, ticks_per_second };
    T::load(&rest[0].ty, &lanes[first..][..rest[0].ty.lanes()], at)
}

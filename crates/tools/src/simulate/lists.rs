//! Replicated lists. In some trials, each player and each crate has one for each audience.

use roomcast::table::{CollectionField, FieldDef, FieldType, ItemCodec};
use roomcast::{EntityId, Kind, ListField, Rng, Room};

use super::check::mix;
use super::protocol::{AUDIENCES, CRATE_FIELDS};

const MAX_ITEMS: usize = 6;

const fn list(name: &'static str, part: usize) -> FieldDef {
    FieldDef::new(name, FieldType::list(MAX_ITEMS)).seen_by(AUDIENCES[part])
}

pub(super) const FIELDS_WITH_LISTS: &[FieldDef] = &[
    CRATE_FIELDS[0],
    CRATE_FIELDS[1],
    CRATE_FIELDS[2],
    CRATE_FIELDS[3],
    CRATE_FIELDS[4],
    list("open_list", 0),
    list("team_list", 1),
    list("own_list", 2),
];

/// Returns the lists of a kind, in the order of [`AUDIENCES`].
pub(super) const fn lists_of(kind: Kind) -> [ListField<u32>; 3] {
    const fn field(kind: Kind, part: usize) -> ListField<u32> {
        let codec = ItemCodec::new(|writer, item| writer.write(item), |reader| reader.read());
        ListField::new(CollectionField { kind, index: (CRATE_FIELDS.len() + part) as u8 }, codec)
    }
    [field(kind, 0), field(kind, 1), field(kind, 2)]
}

pub(super) fn hash(items: impl Iterator<Item = (usize, u32)>) -> u64 {
    items.fold(1, |hash, (_, item)| mix(hash, item.into()))
}

/// Makes a few random edits, or so many that the server sends the whole list. The room may refuse each of them.
pub(super) fn change(room: &mut Room, entity: EntityId, field: ListField<u32>, rng: &mut Rng) {
    let Ok(mut list) = room.list_mut(entity, field) else { return };
    for _ in 0..if rng.chance(0.05) { 100 } else { 1 + rng.below(3) } {
        let index = rng.below(MAX_ITEMS);
        let item = rng.bits() as u32;
        let _ = match rng.below(12) {
            0 => {
                list.clear();
                Ok(())
            }
            1..4 => list.push(item),
            4..6 => list.insert(index, item),
            6..9 => list.set(index, item),
            _ => list.remove(index),
        };
    }
}

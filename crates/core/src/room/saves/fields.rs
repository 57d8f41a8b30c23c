//! Converts between an entity's fields and their [saved form](SavedFields).

use roomcast_wire::table::CollectionField;
use roomcast_wire::{AnyValue, EntityId, FieldValue, Malformed, Repr, decode, encode};

use crate::protocol::Translation;
use crate::room::Room;
use crate::saves::{SavedFields, write_field};
use crate::world::{Field, ItemTranscoder, RawItem, RawItems, World, localise};

/// The fields of an entity that are encoded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fields {
    Saved,
    NotSaved,
    All,
}

/// Buffers for encoding, which are reused.
#[derive(Default)]
pub(super) struct FieldEncoder {
    fields: Vec<u8>,
    value: Vec<u8>,
}

impl FieldEncoder {
    /// Encodes some of an entity's fields.
    pub(super) fn encode(&mut self, world: &World, id: EntityId, which: Fields) -> SavedFields<'_> {
        self.fields.clear();
        let kind = world.layout.kind(world.slots()[id.index()].kind);
        for (index, field) in (0..)
            .zip(&kind.fields)
            .filter(|(_, field)| which == Fields::All || field.is_saved == (which == Fields::Saved))
        {
            let components = &world.components(id.index())[field.components.clone()];
            if let Some(collection) = kind.collection(index) {
                let items = &world.collections.get(id.index(), collection.slot).items;
                write_field(field.name, items.bytes(), &mut self.fields);
            } else if let Some(mut value) = AnyValue::load(&field.ty, components, world.now) {
                // Dead reckoning can carry a motion out of its range, where it could not be set again.
                if let (AnyValue::Motion(motion), Repr::Motion(scale)) = (&mut value, &field.ty.0) {
                    motion.position = scale.clamp(motion.position);
                }
                self.value.clear();
                encode(&value, &mut self.value).expect("a field holds a valid value");
                write_field(field.name, &self.value, &mut self.fields);
            }
        }
        SavedFields(&self.fields)
    }
}

impl Room {
    /// Gives a new entity its saved fields, except its parent. Returns the parent, which may not exist yet.
    pub(super) fn restore_fields(
        &mut self,
        id: EntityId,
        fields: SavedFields<'_>,
    ) -> Result<Option<EntityId>, Malformed> {
        let kind = self.kind(id).ok_or(Malformed)?;
        let layout = self.world.layout.clone();
        let layout = layout.kind(kind);
        let mut parent = None;
        for field in fields.iter() {
            let (name, bytes) = field?;
            let index = layout.fields.iter().position(|field| field.name == name).ok_or(Malformed)? as u8;
            if let Some(collection) = layout.collection(index) {
                let mut items = RawItems::read(bytes, collection.max_items)?;
                if let Some(translation) = &self.recorded_schema {
                    items = translate(&items, translation, CollectionField { kind, index })?;
                }
                self.world.restore_items(id, collection, items);
            } else if layout.parent_field == Some(index) {
                parent = FieldValue::from_any(decode(bytes)?).ok_or(Malformed)?;
            } else {
                self.world.set(id, Field::<AnyValue>::new(kind, index), decode(bytes)?).or(Err(Malformed))?;
            }
        }
        Ok(parent)
    }
}

/// Translates the items of a recorded load to the present schema.
fn translate(
    items: &RawItems,
    translation: &Translation,
    field: CollectionField,
) -> Result<RawItems, Malformed> {
    let recorded = translation.client_field(field.kind.0, field.index).ok_or(Malformed)?;
    let transcoder = translation.items(recorded).map(ItemTranscoder::reversed);
    let mut translated: Vec<_> =
        items.iter().map(|item| localise(item, transcoder)).collect::<Option<_>>().ok_or(Malformed)?;
    // The sort is stable, so a list, whose keys are empty, keeps its order.
    translated.sort_by(|(a, _), (b, _)| a.cmp(b));
    let mut bytes = Vec::new();
    for (key, value) in &translated {
        RawItem { key, value }.write(&mut bytes);
    }
    RawItems::read(&bytes, translated.len())
}

//! Maps a schema's fields to an entity's components, which are the quantised integers that are replicated. The server
//! and the client compute the same layout.
//!
//! An entity has three *parts*, one for each [`Audience`], and each part is replicated separately. Components are
//! ordered by part, and within a part by field.

use std::ops::Range;
use std::sync::Arc;

use glam::{Quat, Vec3};
use roomcast_wire::limits::MAX_EFFECT_POOLS;
use roomcast_wire::{
    Audience, EntityId, FieldType, FieldValue, MotionScale, Repr, Scale, Spin, Tick, TickTime,
};

use super::state_map::ParentRotation;
use super::{Field, FieldDef, Kind, Schema, StateMap};

/// The audience of each part. The first part holds the position. An entity exists on a client if the client has that
/// part.
pub(crate) const PARTS: [Audience; 3] = [Audience::Everyone, Audience::Team, Audience::Owner];

pub(crate) const TEAM_PART: usize = 1;
pub(crate) const OWNER_PART: usize = 2;

/// The indices of an effect's components that follow its position.
pub(crate) const EFFECT_POOL_COMPONENT: usize = 3;
pub(crate) const EFFECT_START_COMPONENT: usize = 4;

#[derive(Debug)]
pub(crate) struct FieldLayout {
    pub(crate) name: &'static str,
    pub(crate) ty: FieldType,
    pub(crate) part: usize,
    pub(crate) components: Range<usize>,
    pub(crate) is_saved: bool,
}

impl FieldLayout {
    /// Returns a mask that has one bit set for each of the field's components.
    pub(crate) fn mask(&self) -> u64 {
        component_mask(&self.components)
    }
}

pub(crate) fn component_mask(components: &Range<usize>) -> u64 {
    (((1u128 << components.len()) - 1) << components.start) as u64
}

/// A replicated list or map. Its items are not among the components.
#[derive(Debug, Clone, Copy)]
pub(crate) struct CollectionLayout {
    /// The index of its field.
    pub(crate) field: u8,
    /// The number of collections that come before it in its kind.
    pub(crate) slot: u8,
    pub(crate) part: usize,
    pub(crate) max_items: usize,
    pub(crate) is_map: bool,
    pub(crate) is_saved: bool,
}

#[derive(Debug)]
pub struct KindLayout {
    pub name: &'static str,
    pub(crate) audience: Audience,
    pub(crate) everywhere: bool,
    /// Whether the room saves the entities of this kind.
    pub(crate) is_saved: bool,
    pub(crate) fields: Vec<FieldLayout>,
    /// The components of each part.
    pub(crate) parts: [Range<usize>; 3],
    /// The width of each component, in bits.
    pub(crate) bits: Vec<u32>,
    /// The components of a new entity.
    pub(crate) initial: Vec<u32>,
    /// The index of the field that holds the entity's parent.
    pub(crate) parent_field: Option<u8>,
    /// The index of the field that turns the entity's children: its first public rotation or spin.
    pub(crate) rotation_field: Option<u8>,
    /// The lists and the maps that the server has.
    pub(crate) collections: Vec<CollectionLayout>,
}

impl KindLayout {
    /// `lacking` has a bit for each field that the server lacks.
    fn new(
        name: &'static str,
        defs: &[FieldDef],
        audience: Audience,
        everywhere: bool,
        lacking: u64,
    ) -> Self {
        let is_lacking = |index: usize| lacking >> index & 1 == 1;
        let mut fields: Vec<_> = defs
            .iter()
            .map(|def| FieldLayout {
                name: def.name,
                ty: def.ty,
                part: 0,
                components: 0..0,
                is_saved: def.is_saved,
            })
            .collect();
        let mut bits = Vec::new();
        let mut initial = Vec::new();
        let parts = std::array::from_fn(|part| {
            let start = bits.len();
            for (index, (field, def)) in fields.iter_mut().zip(defs).enumerate() {
                if PARTS[part] != if is_lacking(index) { Audience::Everyone } else { def.audience } {
                    continue;
                }
                field.part = part;
                field.components = bits.len()..bits.len() + field.ty.components();
                bits.extend(field.ty.bits());
                initial.resize(bits.len(), 0);
                match def.initial {
                    Some(default) => initial[field.components.clone()].copy_from_slice(default),
                    None => field.ty.initial(&mut initial[field.components.clone()]),
                }
            }
            start..bits.len()
        });
        let find =
            |is_wanted: fn(&FieldDef) -> bool| defs.iter().position(is_wanted).map(|index| index as u8);
        let parent_field = find(|def| def.is_parent);
        let rotation_field = find(|def| {
            def.audience == Audience::Everyone && matches!(def.ty.0, Repr::Rotation(_) | Repr::Spin(_))
        });
        let mut collections = Vec::new();
        for (index, field) in fields.iter().enumerate().filter(|&(index, _)| !is_lacking(index)) {
            if let Repr::Collection { max_items, is_map } = field.ty.0 {
                let slot = collections.len() as u8;
                collections.push(CollectionLayout {
                    field: index as u8,
                    slot,
                    part: field.part,
                    max_items,
                    is_map,
                    is_saved: field.is_saved,
                });
            }
        }
        Self {
            name,
            audience,
            everywhere,
            is_saved: false,
            fields,
            parts,
            bits,
            initial,
            parent_field,
            rotation_field,
            collections,
        }
    }

    pub(crate) fn collection(&self, field: u8) -> Option<CollectionLayout> {
        self.collections.iter().copied().find(|collection| collection.field == field)
    }

    pub(crate) fn collections_in(&self, part: usize) -> impl Iterator<Item = CollectionLayout> {
        self.collections.iter().copied().filter(move |collection| collection.part == part)
    }

    /// Returns the scale of the kind's position, if that is a motion.
    #[inline]
    pub(crate) fn motion(&self) -> Option<&MotionScale> {
        match &self.fields[0].ty.0 {
            Repr::Motion(scale) => Some(scale),
            _ => None,
        }
    }

    #[inline]
    pub fn position(&self, components: &[u32], at: TickTime) -> Vec3 {
        self.fields[0].ty.position(components, at)
    }

    /// Returns the tick in which the position's velocity was set, if the position is a motion.
    pub(crate) fn motion_start(&self, components: &[u32]) -> Option<Tick> {
        self.motion().map(|_| Tick(components[self.fields[0].components.end - 1]))
    }

    /// Returns the nearest position in the kind's range, if its position is a vector.
    pub(crate) fn clamp(&self, position: Vec3) -> Vec3 {
        let Repr::Vector(axes) = self.fields[0].ty.0 else { return position };
        position.clamp(axes.map(|axis| axis.min()).into(), axes.map(|axis| axis.max()).into())
    }

    pub(crate) fn parent(&self, components: &[u32], at: TickTime) -> Option<EntityId> {
        self.load(self.parent_field, components, at)?
    }

    /// Returns the entity's rotation, or the identity if it has none.
    pub(crate) fn rotation(&self, components: &[u32], at: TickTime) -> Quat {
        let spin = || self.load(self.rotation_field, components, at).map(|spin: Spin| spin.rotation);
        self.load(self.rotation_field, components, at).or_else(spin).unwrap_or(Quat::IDENTITY)
    }

    pub(crate) fn is_extrapolated(&self, field: u8) -> bool {
        self.fields[usize::from(field)].ty.is_extrapolated()
    }

    fn load<T: FieldValue>(&self, field: Option<u8>, components: &[u32], at: TickTime) -> Option<T> {
        let field = &self.fields[usize::from(field?)];
        T::load(&field.ty, &components[field.components.clone()], at)
    }
}

#[derive(Debug)]
pub struct Layout {
    /// The schema's kinds, followed by the built-in kind for effects.
    kinds: Vec<KindLayout>,
    /// The number of components of the largest kind.
    pub(crate) stride: usize,
    /// The range of a player's position.
    pub(crate) axes: [Scale; 3],
    /// Whether any kind has a parent field.
    pub(crate) has_parents: bool,
    /// The most lists and maps that one kind has.
    pub(crate) max_collections: usize,
    /// On a client, the conversion from the server's layout, if that is another one.
    pub(crate) state_map: Option<Arc<StateMap>>,
}

impl Layout {
    pub(crate) fn new(schema: &Schema) -> Self {
        Self::translating(schema, None)
    }

    pub(crate) fn translating(schema: &Schema, state_map: Option<Arc<StateMap>>) -> Self {
        let lacking = |kind: usize| state_map.as_ref().map_or(0, |map| map.lacking[kind]);
        let position = schema.kinds[0].fields[0];
        let Repr::Vector(axes) = position.ty.0 else { unreachable!("`Schema::new` has checked it") };
        let effect = [
            position,
            FieldDef::new("pool", FieldType::int(0, MAX_EFFECT_POOLS as i64 - 1)),
            FieldDef::new("start", FieldType::int(0, u32::MAX.into())),
        ];
        let mut kinds: Vec<_> = (schema.kinds.iter().enumerate())
            .map(|(index, kind)| KindLayout {
                is_saved: kind.is_saved,
                ..KindLayout::new(kind.name, kind.fields, kind.audience, kind.everywhere, lacking(index))
            })
            .chain([KindLayout::new("effect", &effect, Audience::Everyone, false, 0)])
            .collect();
        for (kind, rotation) in kinds.iter_mut().zip(state_map.iter().flat_map(|map| &map.rotations)) {
            kind.rotation_field =
                if let ParentRotation::Field(index) = *rotation { Some(index) } else { None };
        }
        let stride = kinds.iter().map(|kind| kind.bits.len()).max().unwrap_or(0);
        let has_parents = kinds.iter().any(|kind| kind.parent_field.is_some());
        let max_collections = kinds.iter().map(|kind| kind.collections.len()).max().unwrap_or(0);
        Self { kinds, stride, axes, has_parents, max_collections, state_map }
    }

    /// Returns whether the server turns the children of this kind by a field that the client's schema lacks.
    pub(crate) fn has_unknown_rotation(&self, kind: Kind) -> bool {
        self.state_map.as_ref().and_then(|map| map.rotations.get(kind.index()))
            == Some(&ParentRotation::Unknown)
    }

    pub fn kinds(&self) -> usize {
        self.kinds.len()
    }

    /// Whether any kind's position is a motion.
    pub(crate) fn has_motions(&self) -> bool {
        self.kinds.iter().any(|kind| kind.motion().is_some())
    }

    /// Whether any field is a motion or a spin, whose value changes with the time alone.
    pub(crate) fn has_extrapolated_fields(&self) -> bool {
        self.kinds.iter().flat_map(|kind| &kind.fields).any(|field| field.ty.is_extrapolated())
    }

    /// Returns the name of a kind and the name of its field with this index. A name is `?` if this schema does not
    /// have the kind or the field.
    pub(crate) fn names(&self, kind: Kind, field: u8) -> (&'static str, &'static str) {
        let Some(kind) = self.kinds.get(kind.index()) else { return ("?", "?") };
        (kind.name, kind.fields.get(usize::from(field)).map_or("?", |field| field.name))
    }

    /// Returns the kind that effects are replicated as.
    pub(crate) fn effect(&self) -> Kind {
        Kind(self.kinds.len() as u8 - 1)
    }

    #[inline]
    pub fn kind(&self, kind: Kind) -> &KindLayout {
        &self.kinds[kind.index()]
    }

    /// Returns the layout of `field`, or `None` if it does not belong to `kind`.
    #[inline]
    pub(crate) fn field<T: FieldValue>(&self, kind: Kind, field: Field<T>) -> Option<&FieldLayout> {
        self.kind(kind).fields.get(usize::from(field.index)).filter(|_| field.kind() == kind)
    }

    /// Returns the minimum and maximum corners of the range of a player's position.
    pub(crate) fn bounds(&self) -> (Vec3, Vec3) {
        (self.axes.map(|axis| axis.min()).into(), self.axes.map(|axis| axis.max()).into())
    }
}

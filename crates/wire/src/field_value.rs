//! Converts between Rust values and the components of replicated fields.

use glam::{Quat, Vec3};

use crate::field_type::Shape;
use crate::{AnyValue, EntityId, FieldType, InvalidValue, Label, Motion, PlayerId, Repr, Spin, TickTime};

/// A Rust type that a replicated field can hold. The library implements this trait. For a game's own enum,
/// implement [`Enumeration`] instead.
pub trait FieldValue: Copy {
    #[doc(hidden)]
    const SHAPE: Shape;

    /// Writes the value into `components`. If it fails, the components are unchanged.
    #[doc(hidden)]
    fn store(self, ty: &FieldType, components: &mut [u32], at: TickTime) -> Result<(), InvalidValue>;

    #[doc(hidden)]
    fn load(ty: &FieldType, components: &[u32], at: TickTime) -> Option<Self>;

    #[doc(hidden)]
    fn into_any(self) -> AnyValue;

    #[doc(hidden)]
    fn from_any(value: AnyValue) -> Option<Self>;

    /// Returns the entity's position, for a value that is the entity's first field.
    #[doc(hidden)]
    fn as_position(self) -> Option<Vec3> {
        None
    }

    /// Returns whether version 1 of the world's rules (`Rules::V1`) leaves the components unchanged for this value.
    #[doc(hidden)]
    fn is_ignored_by_v1(self, _ty: &FieldType, _components: &[u32], _at: TickTime) -> bool {
        false
    }
}

/// An enum that an integer field can hold.
pub trait Enumeration: Copy {
    /// Returns the variant's number.
    fn number(self) -> i64;
    /// Returns the variant with this number, if there is one.
    fn from_number(number: i64) -> Option<Self>;
}

impl<T: Enumeration> FieldValue for T {
    const SHAPE: Shape = i64::SHAPE;

    fn store(self, ty: &FieldType, components: &mut [u32], at: TickTime) -> Result<(), InvalidValue> {
        self.number().store(ty, components, at)
    }

    fn load(ty: &FieldType, components: &[u32], _: TickTime) -> Option<Self> {
        // The number is not clamped to the range, because another version of the schema may have more values.
        let Repr::Int { min, .. } = ty.0 else { return None };
        T::from_number(min.saturating_add(components[0].into()))
    }

    fn into_any(self) -> AnyValue {
        self.number().into_any()
    }

    fn from_any(value: AnyValue) -> Option<Self> {
        i64::from_any(value).and_then(T::from_number)
    }
}

/// Implements [`FieldValue`] for the field types that match a pattern. For any other field type, `store` fails and
/// `load` returns `None`. That can only happen with a `Field` from another schema.
macro_rules! field_value {
    ($type:ty, $variant:ident $(($($range:expr),+))?, $repr:pat, |$value:ident, $components:ident, $at:ident| $store:expr, $load:expr
     $(, $position:expr)? $(; $is_ignored:expr)?) => {
        impl FieldValue for $type {
            const SHAPE: Shape = Shape::$variant$(($($range),+))?;

            #[inline]
            #[allow(unused_variables)]
            fn store(self, ty: &FieldType, $components: &mut [u32], $at: TickTime) -> Result<(), InvalidValue> {
                let $repr = &ty.0 else { return Err(InvalidValue::OutOfRange) };
                let $value = self;
                $store;
                Ok(())
            }

            #[inline]
            #[allow(unused_variables)]
            fn load(ty: &FieldType, $components: &[u32], $at: TickTime) -> Option<Self> {
                let $repr = &ty.0 else { return None };
                Some($load)
            }

            fn into_any(self) -> AnyValue {
                AnyValue::$variant(self.into())
            }

            fn from_any(value: AnyValue) -> Option<Self> {
                let AnyValue::$variant(value) = value else { return None };
                value.try_into().ok()
            }

            $(fn as_position(self) -> Option<Vec3> {
                let $value = self;
                Some($position)
            })?

            $(fn is_ignored_by_v1(self, ty: &FieldType, $components: &[u32], $at: TickTime) -> bool {
                let $repr = &ty.0 else { return false };
                let $value = self;
                $is_ignored
            })?
        }
    };
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        field_value!(
            $type,
            Int(<$type>::MIN as i64, <$type>::MAX as i64),
            Repr::Int { min, max },
            |value, components, at| {
                let value = Some(i64::from(value)).filter(|value| (min..=max).contains(&value));
                components[0] = value.ok_or(InvalidValue::OutOfRange)?.abs_diff(*min) as u32;
            },
            min.saturating_add(components[0].into()).min(*max) as $type
        );
    )*};
}

integers!(u8 i8 u16 i16 u32 i32 i64);
field_value!(
    bool,
    Int(0, 1),
    Repr::Int { min: 0, max: 1 },
    |value, components, at| components[0] = value.into(),
    components[0] != 0
);
field_value!(
    u64,
    Long,
    Repr::Long,
    |value, components, at| components.copy_from_slice(&[value as u32, (value >> 32) as u32]),
    u64::from(components[1]) << 32 | u64::from(components[0])
);
field_value!(
    f32,
    Float,
    Repr::Float(scale),
    |value, components, at| components[0] = scale.quantise(value)?,
    scale.restore(components[0]) as f32
);
field_value!(
    Vec3,
    Vector,
    Repr::Vector([x, y, z]),
    |value, components, at| components.copy_from_slice(&[
        x.quantise(value.x)?,
        y.quantise(value.y)?,
        z.quantise(value.z)?
    ]),
    Vec3::new(
        x.restore(components[0]) as f32,
        y.restore(components[1]) as f32,
        z.restore(components[2]) as f32
    ),
    value
);
field_value!(
    Quat,
    Rotation,
    Repr::Rotation(scale),
    |value, components, at| components.copy_from_slice(&scale.quantise(value)?),
    scale.restore(components).as_quat()
);
field_value!(
    Option<PlayerId>,
    Player,
    Repr::Player,
    |value, components, at| components[0] = value.map_or(0, PlayerId::get),
    PlayerId::new(components[0])
);
field_value!(
    Option<EntityId>,
    Entity,
    Repr::Entity,
    |value, components, at| components
        .copy_from_slice(&value.map_or([0, 0], |id| [u32::from(id.index) + 1, id.generation])),
    components[0].checked_sub(1).map(|index| EntityId { index: index as u16, generation: components[1] })
);
field_value!(
    Motion,
    Motion,
    Repr::Motion(scale),
    |value, components, at| scale.store(value, components, at)?,
    scale.load(components, at),
    value.position;
    scale.v1_ignores(value, components, at)
);
field_value!(
    Spin,
    Spin,
    Repr::Spin(scale),
    |value, components, at| scale.store(value, components, at)?,
    scale.load(components, at);
    scale.v1_ignores(value, components, at)
);
field_value!(
    Label,
    Text,
    Repr::Text { max_bytes },
    |value, components, at| value.pack(*max_bytes, components)?,
    Label::unpack(*max_bytes, components)?
);

impl FieldType {
    /// Reads the position from a field for which [`is_position`](Self::is_position) is true.
    #[inline]
    #[doc(hidden)]
    pub fn position(&self, components: &[u32], at: TickTime) -> Vec3 {
        match &self.0 {
            Repr::Motion(scale) => scale.load(components, at).position,
            _ => Vec3::load(self, components, at).unwrap_or_default(),
        }
    }
}

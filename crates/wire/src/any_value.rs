//! A field's value whose type is known only at run time, and its encoding in a client's request.

use glam::{Quat, Vec3};

use crate::field_type::Shape;
use crate::limits::MAX_LABEL_BYTES;
use crate::{
    Decode, Encode, EntityId, FieldType, FieldValue, InvalidValue, Label, Malformed, Motion, PlayerId,
    Reader, Repr, Spin, TickTime, Writer,
};

/// The value of a field of any type. Use it when the schema is loaded at run time.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum AnyValue {
    /// An integer that has a range, the number of an enum's value, or a `bool` as 0 or 1.
    Int(i64),
    /// A `ulong`.
    Long(u64),
    /// A `float`.
    Float(f32),
    /// A `vector`.
    Vector(Vec3),
    /// A `rotation`.
    Rotation(Quat),
    /// A `string`.
    Text(Label),
    /// A `player`.
    Player(Option<PlayerId>),
    /// An `entity`.
    Entity(Option<EntityId>),
    /// A `motion`.
    Motion(Motion),
    /// A `spin`.
    Spin(Spin),
}

impl FieldValue for AnyValue {
    const SHAPE: Shape = Shape::Any;

    fn store(self, ty: &FieldType, components: &mut [u32], at: TickTime) -> Result<(), InvalidValue> {
        match self {
            Self::Int(value) => value.store(ty, components, at),
            Self::Long(value) => value.store(ty, components, at),
            Self::Float(value) => value.store(ty, components, at),
            Self::Vector(value) => value.store(ty, components, at),
            Self::Rotation(value) => value.store(ty, components, at),
            Self::Text(value) => value.store(ty, components, at),
            Self::Player(value) => value.store(ty, components, at),
            Self::Entity(value) => value.store(ty, components, at),
            Self::Motion(value) => value.store(ty, components, at),
            Self::Spin(value) => value.store(ty, components, at),
        }
    }

    fn load(ty: &FieldType, components: &[u32], at: TickTime) -> Option<Self> {
        match ty.0 {
            // A number outside the range is the value of an enum from another version of the schema.
            Repr::Int { min, max } => {
                Some(min.saturating_add(components[0].into())).filter(|&number| number <= max).map(Self::Int)
            }
            Repr::Collection { .. } => None,
            Repr::Long => FieldValue::load(ty, components, at).map(Self::Long),
            Repr::Float(_) => FieldValue::load(ty, components, at).map(Self::Float),
            Repr::Vector(_) => FieldValue::load(ty, components, at).map(Self::Vector),
            Repr::Rotation(_) => FieldValue::load(ty, components, at).map(Self::Rotation),
            Repr::Text { .. } => FieldValue::load(ty, components, at).map(Self::Text),
            Repr::Player => FieldValue::load(ty, components, at).map(Self::Player),
            Repr::Entity => FieldValue::load(ty, components, at).map(Self::Entity),
            Repr::Motion(_) => FieldValue::load(ty, components, at).map(Self::Motion),
            Repr::Spin(_) => FieldValue::load(ty, components, at).map(Self::Spin),
        }
    }

    fn into_any(self) -> Self {
        self
    }

    fn from_any(value: Self) -> Option<Self> {
        Some(value)
    }

    fn as_position(self) -> Option<Vec3> {
        match self {
            Self::Vector(position) | Self::Motion(Motion { position, .. }) => Some(position),
            _ => None,
        }
    }
}

/// A value is one byte for its type, and then the value without quantisation. The server quantises it.
impl Encode for AnyValue {
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
        match self {
            Self::Int(value) => writer.write(&0u8).and(writer.write(value)),
            Self::Long(value) => writer.write(&1u8).and(writer.write(value)),
            Self::Float(value) => writer.write(&2u8).and(writer.write(value)),
            Self::Vector(value) => writer.write(&3u8).and(writer.write(value)),
            Self::Rotation(value) => writer.write(&4u8).and(writer.write(value)),
            Self::Text(value) => writer.write(&5u8).and(writer.text(value.as_str(), MAX_LABEL_BYTES as u32)),
            Self::Player(value) => writer.write(&6u8).and(writer.write(value)),
            Self::Entity(value) => writer.write(&7u8).and(writer.write(value)),
            Self::Motion(Motion { position, velocity }) => {
                writer.write(&8u8).and(writer.write(position)).and(writer.write(velocity))
            }
            Self::Spin(Spin { rotation, velocity }) => {
                writer.write(&9u8).and(writer.write(rotation)).and(writer.write(velocity))
            }
        }
    }
}

impl Decode<'_> for AnyValue {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(match reader.read::<u8>()? {
            0 => Self::Int(reader.read()?),
            1 => Self::Long(reader.read()?),
            2 => Self::Float(reader.read()?),
            3 => Self::Vector(reader.read()?),
            4 => Self::Rotation(reader.read()?),
            5 => Self::Text(Label::new(reader.read()?).or(Err(Malformed))?),
            6 => Self::Player(reader.read()?),
            7 => Self::Entity(reader.read()?),
            8 => Self::Motion(Motion { position: reader.read()?, velocity: reader.read()? }),
            9 => Self::Spin(Spin { rotation: reader.read()?, velocity: reader.read()? }),
            _ => return Err(Malformed),
        })
    }
}

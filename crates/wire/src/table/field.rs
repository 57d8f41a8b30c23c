//! The handles by which a game refers to a kind and to a field.

use std::marker::PhantomData;

use crate::{AnyValue, Decode, Encode, FieldValue, InvalidValue, Malformed, Reader, Writer};

/// A kind of entity, from [`Schema::kind`](super::Schema::kind).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Kind(#[doc(hidden)] pub u8);

impl Kind {
    /// The kind of the players' avatars.
    pub const PLAYER: Self = Self(0);

    /// Returns the kind's index in the schema.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// A field whose values have the type `T`, from [`Schema::field`](super::Schema::field).
#[derive(Debug, Clone, Copy)]
pub struct Field<T> {
    kind: Kind,
    #[doc(hidden)]
    pub index: u8,
    value: PhantomData<fn() -> T>,
}

impl<T> Field<T> {
    #[doc(hidden)]
    pub const fn new(kind: Kind, index: u8) -> Self {
        Self { kind, index, value: PhantomData }
    }

    /// Returns the kind that has this field.
    pub const fn kind(&self) -> Kind {
        self.kind
    }
}

impl<T: FieldValue> Field<T> {
    /// Pairs the field with a value.
    pub fn with(self, value: T) -> FieldUpdate {
        FieldUpdate { kind: self.kind, index: self.index, value: value.into_any() }
    }
}

/// A new value for one field, from [`Field::with`] or from a client.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FieldUpdate {
    kind: Kind,
    index: u8,
    #[doc(hidden)]
    pub value: AnyValue,
}

impl FieldUpdate {
    /// Returns the new value, if this is an update of `field`.
    pub fn get<T: FieldValue>(&self, field: Field<T>) -> Option<T> {
        T::from_any(self.value).filter(|_| (field.kind, field.index) == (self.kind, self.index))
    }

    #[doc(hidden)]
    pub fn field(&self) -> Field<AnyValue> {
        Field::new(self.kind, self.index)
    }
}

impl Encode for FieldUpdate {
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
        writer.write(&self.kind.0)?;
        writer.write(&self.index)?;
        writer.write(&self.value)
    }
}

impl Decode<'_> for FieldUpdate {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self { kind: Kind(reader.read()?), index: reader.read()?, value: reader.read()? })
    }
}

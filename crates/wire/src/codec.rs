//! Serialises a game's values as packed bits. Generated code calls this module, and a game can also implement
//! [`Encode`] and [`Decode`] itself. A float that is NaN or infinite is never written or read.

use glam::{Quat, Vec3};

use crate::{
    BitReader, BitWriter, EntityId, InvalidValue, Malformed, PlayerId, RotationScale, Scale, bit_length,
};

/// A value that can be written into a message.
pub trait Encode {
    /// Writes the value.
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), InvalidValue>;
}

/// A value that can be read from a message. It may borrow from the message's bytes.
pub trait Decode<'a>: Sized {
    /// The name of this type in the schema, if it is from a schema. It finds the type in another version of the schema.
    const SCHEMA_NAME: Option<&'static str> = None;

    /// Reads the value.
    fn decode(reader: &mut Reader<'a>) -> Result<Self, Malformed>;
}

/// Appends `value` to `out`, padded to a whole byte. If it fails, `out` is unchanged.
pub fn encode<T: Encode + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<(), InvalidValue> {
    let start = out.len();
    let mut writer = Writer::new(out);
    let result = value.encode(&mut writer);
    writer.align();
    if result.is_err() {
        out.truncate(start);
    }
    result
}

/// Reads one value from `bytes`. Fails if a whole byte is left over.
pub fn decode<'a, T: Decode<'a>>(bytes: &'a [u8]) -> Result<T, Malformed> {
    decode_with(bytes, T::decode)
}

/// Like [`decode`], but `read` reads the value.
#[inline]
pub fn decode_with<'a, T>(
    bytes: &'a [u8],
    read: impl FnOnce(&mut Reader<'a>) -> Result<T, Malformed>,
) -> Result<T, Malformed> {
    let mut reader = Reader::new(bytes);
    let value = read(&mut reader)?;
    if reader.0.bits_left() < 8 { Ok(value) } else { Err(Malformed) }
}

/// Writes the values of one message.
#[derive(Debug)]
pub struct Writer<'a>(BitWriter<'a>);

impl<'a> Writer<'a> {
    pub(crate) fn new(out: &'a mut Vec<u8>) -> Self {
        Self(BitWriter::new(out))
    }

    pub(crate) fn align(&mut self) {
        self.0.align();
    }

    /// Writes any value that implements [`Encode`].
    pub fn write<T: Encode + ?Sized>(&mut self, value: &T) -> Result<(), InvalidValue> {
        value.encode(self)
    }

    /// Writes one bit that says whether `value` is present. If it is, calls `write` to write it.
    pub fn optional<T>(
        &mut self,
        value: Option<T>,
        write: impl FnOnce(&mut Self, T) -> Result<(), InvalidValue>,
    ) -> Result<(), InvalidValue> {
        self.write(&value.is_some())?;
        value.map_or(Ok(()), |value| write(self, value))
    }

    /// Writes an integer from `min` to `max` inclusive, in the fewest bits that this range needs.
    #[inline]
    pub fn int(&mut self, value: i64, min: i64, max: i64) -> Result<(), InvalidValue> {
        if !(min..=max).contains(&value) {
            return Err(InvalidValue::OutOfRange);
        }
        self.bits_u64(value.abs_diff(min), bit_length(max.abs_diff(min)));
        Ok(())
    }

    /// Writes a number, quantised to `scale`.
    #[inline]
    pub fn float(&mut self, value: f32, scale: &Scale) -> Result<(), InvalidValue> {
        self.0.bits(scale.quantise(value)?, scale.bits());
        Ok(())
    }

    /// Writes a vector, quantised with one scale for each axis.
    #[inline]
    pub fn vector(&mut self, value: Vec3, scales: &[Scale; 3]) -> Result<(), InvalidValue> {
        (0..3).try_for_each(|axis| self.float(value[axis], &scales[axis]))
    }

    /// Writes a rotation in the smallest-three encoding. The error in each part of the quaternion is at most
    /// `precision`.
    #[inline]
    pub fn rotation(&mut self, value: Quat, precision: f64) -> Result<(), InvalidValue> {
        let scale = RotationScale::new(precision);
        for (component, width) in scale.quantise(value)?.into_iter().zip(scale.bits()) {
            self.0.bits(component, width);
        }
        Ok(())
    }

    /// Writes the length of a list. Fails if `count` is more than `max`.
    #[inline]
    pub fn count(&mut self, count: usize, max: u32) -> Result<(), InvalidValue> {
        let count = u32::try_from(count).ok().filter(|&count| count <= max).ok_or(InvalidValue::TooLong)?;
        self.0.varint(count);
        Ok(())
    }

    /// Writes a length and then the bytes. Fails if there are more than `max` bytes.
    #[inline]
    pub fn bytes(&mut self, value: &[u8], max: u32) -> Result<(), InvalidValue> {
        self.count(value.len(), max)?;
        self.0.align().extend_from_slice(value);
        Ok(())
    }

    /// Writes text as UTF-8. Fails if it is longer than `max_bytes`.
    #[inline]
    pub fn text(&mut self, value: &str, max_bytes: u32) -> Result<(), InvalidValue> {
        self.bytes(value.as_bytes(), max_bytes)
    }

    #[inline]
    pub(crate) fn bits_written(&self) -> usize {
        self.0.bits_written()
    }

    #[inline]
    pub(crate) fn bits_u64(&mut self, value: u64, width: u32) {
        self.0.bits(value as u32, width.min(32));
        self.0.bits((value >> 32) as u32, width.saturating_sub(32));
    }
}

/// Reads the values of one message. Each method reads what the [`Writer`] method of the same name writes.
#[derive(Debug, Clone, Copy)]
pub struct Reader<'a>(BitReader<'a>);

impl<'a> Reader<'a> {
    #[inline]
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self(BitReader::new(bytes))
    }

    /// Reads any value that implements [`Decode`].
    pub fn read<T: Decode<'a>>(&mut self) -> Result<T, Malformed> {
        T::decode(self)
    }

    /// Reads one bit that says whether a value is present. If it is, calls `read` to read it.
    pub fn optional<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, Malformed>,
    ) -> Result<Option<T>, Malformed> {
        let is_present = self.read::<bool>()?;
        if is_present { read(self).map(Some) } else { Ok(None) }
    }

    /// Reads an integer from `min` to `max` inclusive.
    #[inline]
    pub fn int(&mut self, min: i64, max: i64) -> Result<i64, Malformed> {
        let offset = self.bits_u64(bit_length(max.abs_diff(min)))?;
        min.checked_add_unsigned(offset).filter(|&value| value <= max).ok_or(Malformed)
    }

    /// Reads a number that was quantised to `scale`.
    #[inline]
    pub fn float(&mut self, scale: &Scale) -> Result<f32, Malformed> {
        let steps = self.int(0, scale.last().into())? as u32;
        Ok(scale.restore(steps) as f32)
    }

    /// Reads a vector that was quantised with one scale for each axis.
    #[inline]
    pub fn vector(&mut self, scales: &[Scale; 3]) -> Result<Vec3, Malformed> {
        Ok(Vec3::new(self.float(&scales[0])?, self.float(&scales[1])?, self.float(&scales[2])?))
    }

    /// Reads a rotation that was written with the same `precision`.
    #[inline]
    pub fn rotation(&mut self, precision: f64) -> Result<Quat, Malformed> {
        let scale = RotationScale::new(precision);
        let components = scale.bits().map(|width| self.0.bits(width));
        self.0.check().map(|()| scale.restore(&components).as_quat())
    }

    /// Reads the length of a list. Fails if it is more than `max`.
    #[inline]
    pub fn count(&mut self, max: u32) -> Result<usize, Malformed> {
        let count = self.0.varint()?;
        if count <= max { Ok(count as usize) } else { Err(Malformed) }
    }

    /// Reads at most `max` bytes, which are borrowed from the message.
    #[inline]
    pub fn bytes(&mut self, max: u32) -> Result<&'a [u8], Malformed> {
        let len = self.count(max)?;
        self.0.bytes(len)
    }

    /// Reads at most `max_bytes` of UTF-8 text, which is borrowed from the message.
    #[inline]
    pub fn text(&mut self, max_bytes: u32) -> Result<&'a str, Malformed> {
        str::from_utf8(self.bytes(max_bytes)?).map_err(|_| Malformed)
    }

    #[inline]
    pub(crate) fn bits_left(&self) -> usize {
        self.0.bits_left()
    }

    #[inline]
    pub(crate) fn bits_u64(&mut self, width: u32) -> Result<u64, Malformed> {
        let low = self.0.bits(width.min(32));
        let high = self.0.bits(width.saturating_sub(32));
        self.0.check().map(|()| u64::from(high) << 32 | u64::from(low))
    }
}

/// Implements [`Encode`] and [`Decode`] from one expression for each.
macro_rules! codec {
    ($type:ty, |$value:ident, $writer:ident| $encode:expr, |$reader:ident| $decode:expr) => {
        impl Encode for $type {
            #[inline]
            fn encode(&self, $writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
                let $value = *self;
                $encode
            }
        }

        impl Decode<'_> for $type {
            #[inline]
            fn decode($reader: &mut Reader<'_>) -> Result<Self, Malformed> {
                $decode
            }
        }
    };
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        codec!(
            $type,
            |value, writer| {
                writer.bits_u64(value as u64, <$type>::BITS);
                Ok(())
            },
            |reader| reader.bits_u64(<$type>::BITS).map(|bits| bits as $type)
        );
    )*};
}

macro_rules! floats {
    ($($type:ty)*) => {$(
        codec!(
            $type,
            |value, writer| {
                if value.is_finite() { value.to_bits().encode(writer) } else { Err(InvalidValue::NotFinite) }
            },
            |reader| Some(<$type>::from_bits(reader.read()?)).filter(|v| v.is_finite()).ok_or(Malformed)
        );
    )*};
}

integers!(u8 i8 u16 i16 u32 i32 u64 i64);
floats!(f32 f64);
codec!((), |_value, _writer| Ok(()), |_reader| Ok(()));
codec!(bool, |value, writer| writer.int(value.into(), 0, 1), |reader| Ok(reader.int(0, 1)? == 1));
codec!(Vec3, |value, writer| value.to_array().iter().try_for_each(|part| part.encode(writer)), |reader| {
    Ok(Vec3::new(reader.read()?, reader.read()?, reader.read()?))
});
codec!(Quat, |value, writer| value.to_array().iter().try_for_each(|part| part.encode(writer)), |reader| {
    Ok(Quat::from_xyzw(reader.read()?, reader.read()?, reader.read()?, reader.read()?))
});
codec!(PlayerId, |id, writer| writer.count(id.get() as usize, u32::MAX), |reader| {
    PlayerId::new(reader.0.varint()?).ok_or(Malformed)
});
codec!(
    EntityId,
    |id, writer| id.index.encode(writer).and(writer.count(id.generation as usize, u32::MAX)),
    |reader| Ok(EntityId { index: reader.read()?, generation: reader.0.varint()? })
);

impl<'a> Decode<'a> for &'a str {
    #[inline]
    fn decode(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        reader.text(u32::MAX)
    }
}

impl<'a> Decode<'a> for &'a [u8] {
    #[inline]
    fn decode(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        reader.bytes(u32::MAX)
    }
}

impl<T: Encode> Encode for Option<T> {
    #[inline]
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
        writer.optional(self.as_ref(), Writer::write)
    }
}

impl<'a, T: Decode<'a>> Decode<'a> for Option<T> {
    #[inline]
    fn decode(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        reader.optional(T::decode)
    }
}

/// The bytes of a whole message, call or result that is already encoded. Writing it copies the bytes, and reading it
/// takes all of them. `B` is a `&[u8]` or a `Vec<u8>`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Encoded<B>(pub B);

impl<B: AsRef<[u8]>> Encode for Encoded<B> {
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
        writer.0.align().extend_from_slice(self.0.as_ref());
        Ok(())
    }
}

impl<'a, B: From<&'a [u8]>> Decode<'a> for Encoded<B> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        reader.0.bytes(reader.bits_left() / 8).map(|bytes| Self(bytes.into()))
    }
}

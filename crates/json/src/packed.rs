//! Converts the values that are packed like a message: items, keys and a room's state.

use roomcast_wire::glam::{Quat, Vec3};
use roomcast_wire::{Encode, EntityId, InvalidValue, Malformed, PlayerId, Reader, Writer, decode_with};
use serde_json::Value;

use super::Object;
use super::plain::Plain;
use crate::types::{Member, Steps, Type};

pub fn decode(ty: &Type, bytes: &[u8]) -> Result<Value, Malformed> {
    decode_with(bytes, |reader| read(ty, reader))
}

pub fn decode_struct(members: &[Member], bytes: &[u8]) -> Result<Object, Malformed> {
    decode_with(bytes, |reader| read_struct(members, reader))
}

/// Encodes a value that has been fitted to its type.
pub(crate) fn encode(ty: &Type, json: &Value) -> Result<Vec<u8>, InvalidValue> {
    encode_with(|writer| write(ty, json, writer))
}

pub fn encode_struct(members: &[Member], fields: &Object) -> Result<Vec<u8>, InvalidValue> {
    encode_with(|writer| write_struct(members, fields, writer))
}

fn encode_with(write: impl Fn(&mut Writer<'_>) -> Result<(), InvalidValue>) -> Result<Vec<u8>, InvalidValue> {
    struct With<F>(F);
    impl<F: Fn(&mut Writer<'_>) -> Result<(), InvalidValue>> Encode for With<F> {
        fn encode(&self, writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
            self.0(writer)
        }
    }
    let mut bytes = Vec::new();
    roomcast_wire::encode(&With(write), &mut bytes).map(|()| bytes)
}

fn read_struct(members: &[Member], reader: &mut Reader<'_>) -> Result<Object, Malformed> {
    members.iter().map(|member| Ok((member.name.clone(), read(&member.ty, reader)?))).collect()
}

fn read(ty: &Type, reader: &mut Reader<'_>) -> Result<Value, Malformed> {
    Ok(match ty {
        Type::Bool => reader.read::<bool>()?.into(),
        &Type::Integer { min, max, bytes: None } => reader.int(min as i64, max as i64)?.into(),
        &Type::Integer { max, bytes: Some(bytes), .. } => {
            let mut number = 0;
            for byte in 0..bytes {
                number |= i128::from(reader.read::<u8>()?) << (8 * byte);
            }
            // A negative number is in two's complement.
            (if number > max { number - (1 << (8 * bytes)) } else { number }).to_json()
        }
        Type::Float(None) => reader.read::<f32>()?.to_json(),
        Type::Float(Some(steps)) => reader.float(&steps.scale())?.to_json(),
        Type::Double => reader.read::<f64>()?.into(),
        Type::Vector(None) => reader.read::<Vec3>()?.to_json(),
        Type::Vector(Some(axes)) => reader.vector(&axes.map(Steps::scale))?.to_json(),
        Type::Rotation(None) => reader.read::<Quat>()?.to_json(),
        Type::Rotation(Some(precision)) => reader.rotation(*precision)?.to_json(),
        Type::String(max) => reader.text(*max)?.into(),
        Type::Bytes(max) => reader.bytes(*max)?.to_vec().to_json(),
        Type::Player => reader.read::<PlayerId>()?.to_json(),
        Type::Entity => reader.read::<EntityId>()?.to_json(),
        Type::Enum(values) => {
            let (min, max) = values.range();
            values.value_to_json(reader.int(min, max)?)
        }
        Type::Struct(members) => read_struct(members, reader)?.into(),
        Type::Optional(value) => reader.optional(|reader| read(value, reader))?.into(),
        Type::List { item, max } => reader.vec(*max, |reader| read(item, reader))?.into(),
        Type::Motion { .. } | Type::Spin { .. } | Type::Map { .. } => return Err(Malformed),
    })
}

fn write_struct(members: &[Member], fields: &Object, writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
    members.iter().try_for_each(|member| write(&member.ty, valid(fields.get(&member.name))?, writer))
}

fn write(ty: &Type, json: &Value, writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
    match ty {
        Type::Bool => writer.write(&valid(json.as_bool())?),
        &Type::Integer { min, max, bytes: None } => writer.int(valid(json.as_i64())?, min as i64, max as i64),
        &Type::Integer { bytes: Some(bytes), .. } => {
            plain::<i128>(json)?.to_le_bytes()[..bytes].iter().try_for_each(|byte| writer.write(byte))
        }
        Type::Float(None) => writer.write(&plain::<f32>(json)?),
        Type::Float(Some(steps)) => writer.float(plain(json)?, &steps.scale()),
        Type::Double => writer.write(&valid(json.as_f64())?),
        Type::Vector(None) => writer.write(&plain::<Vec3>(json)?),
        Type::Vector(Some(axes)) => writer.vector(plain(json)?, &axes.map(Steps::scale)),
        Type::Rotation(None) => writer.write(&plain::<Quat>(json)?),
        Type::Rotation(Some(precision)) => writer.rotation(plain(json)?, *precision),
        Type::String(max) => writer.text(valid(json.as_str())?, *max),
        Type::Bytes(max) => writer.bytes(&plain::<Vec<u8>>(json)?, *max),
        Type::Player => writer.write(&plain::<PlayerId>(json)?),
        Type::Entity => writer.write(&plain::<EntityId>(json)?),
        Type::Enum(values) => {
            let (min, max) = values.range();
            writer.int(valid(values.value_from_json(json))?, min, max)
        }
        Type::Struct(members) => write_struct(members, valid(json.as_object())?, writer),
        Type::Optional(value) => writer
            .optional(Some(json).filter(|json| !json.is_null()), |writer, json| write(value, json, writer)),
        Type::List { item, max } => {
            writer.list(valid(json.as_array())?, *max, |writer, json| write(item, json, writer))
        }
        Type::Motion { .. } | Type::Spin { .. } | Type::Map { .. } => Err(InvalidValue::OutOfRange),
    }
}

fn plain<T: Plain>(json: &Value) -> Result<T, InvalidValue> {
    valid(T::from_json(json))
}

pub(crate) fn valid<T>(value: Option<T>) -> Result<T, InvalidValue> {
    value.ok_or(InvalidValue::OutOfRange)
}

//! Checks an encoded message against its type in a schema, with no generated code. It accepts exactly the bytes that
//! the generated decoders accept, and does not allocate.

use roomcast_wire::{EntityId, Malformed, PlayerId, Reader, decode_with};

use crate::model::{Model, Steps, Type};

pub(crate) fn is_valid(model: &Model, record: usize, bytes: &[u8]) -> bool {
    decode_with(bytes, |reader| check(model, &Type::Record(record), reader)).is_ok()
}

fn check(model: &Model, ty: &Type, reader: &mut Reader<'_>) -> Result<(), Malformed> {
    let mut floats = |count: usize| (0..count).try_for_each(|_| reader.read::<f32>().map(drop));
    match ty {
        Type::Float(None) => floats(1),
        Type::Vector(None) => floats(3),
        Type::Rotation(None) => floats(4),
        Type::Bool => reader.read::<bool>().map(drop),
        Type::Int(int, None) => (0..int.bits / 8).try_for_each(|_| reader.read::<u8>().map(drop)),
        Type::Int(_, Some((min, max))) => reader.int(*min, *max).map(drop),
        Type::Float(Some(steps)) => reader.float(&steps.scale()).map(drop),
        Type::Double => reader.read::<f64>().map(drop),
        Type::Vector(Some(axes)) => reader.vector(&axes.map(Steps::scale)).map(drop),
        Type::Rotation(Some(precision)) => reader.rotation(*precision).map(drop),
        Type::Text(max) => reader.text(*max).map(drop),
        Type::Bytes(max) => reader.bytes(*max).map(drop),
        Type::Player => reader.read::<PlayerId>().map(drop),
        Type::Entity => reader.read::<EntityId>().map(drop),
        Type::Enum(index) => {
            let declared = &model.enums[*index];
            let (min, max) = declared.range();
            let number = reader.int(min, max)?;
            declared
                .values
                .iter()
                .any(|&(_, value)| i64::from(value) == number)
                .then_some(())
                .ok_or(Malformed)
        }
        Type::Record(index) => {
            model.records[*index].fields.iter().try_for_each(|field| check(model, &field.ty, reader))
        }
        Type::List(item, max) => reader.borrowing_list(*max, |reader| check(model, item, reader)).map(drop),
        Type::Optional(value) => reader.optional(|reader| check(model, value, reader)).map(drop),
        Type::Motion(..) | Type::Spin(..) | Type::Parent | Type::Map(..) => {
            unreachable!("the reader lets no message have a {ty:?}")
        }
    }
}

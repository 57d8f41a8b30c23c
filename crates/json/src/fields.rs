//! Converts the fields of a player or an entity.

use roomcast_core::saves::{SavedFields, write_field};
use roomcast_core::world::RawItem;
use roomcast_wire::limits::{MAX_COLLECTION_BYTES, MAX_SAVE_BYTES};
use roomcast_wire::{AnyValue, Cursor, InvalidValue, Label, Malformed};
use serde_json::Value;

use super::fit::{key_from_text, key_to_text};
use super::packed::{self, valid};
use super::plain::Plain;
use super::{Fitter, Misfit, Object, Unknown};
use crate::types::{Member, Type, find};

pub fn decode_fields(members: &[Member], fields: SavedFields<'_>) -> Result<Object, Malformed> {
    let decode = |(name, bytes): (&str, &[u8])| {
        Ok((name.to_owned(), decode_field(&find(members, name).ok_or(Malformed)?.ty, bytes)?))
    };
    fields.iter().map(|field| decode(field?)).collect()
}

pub fn decode_field(ty: &Type, bytes: &[u8]) -> Result<Value, Malformed> {
    let mut from = Cursor::new(bytes);
    let items = std::iter::from_fn(|| (!from.is_empty()).then(|| RawItem::read(&mut from)));
    match ty {
        Type::List { item, .. } => items.map(|raw| packed::decode(item, raw?.value)).collect(),
        Type::Map { key, value, .. } => {
            let entry = |raw: RawItem<'_>| {
                Ok((key_to_text(packed::decode(key, raw.key)?), packed::decode(value, raw.value)?))
            };
            items.map(|raw| entry(raw?)).collect()
        }
        _ => from_any(ty, roomcast_wire::decode(bytes)?).ok_or(Malformed),
    }
}

/// The result of [`encode_fields`].
pub struct EncodedFields {
    /// The [`SavedFields`].
    pub bytes: Vec<u8>,
    pub unknown: Option<Unknown>,
}

/// Fits stored fields to `members`, and encodes them. A field that is missing is left out, so it gets its default.
pub fn encode_fields(members: &[Member], stored: &Object, fitter: Fitter) -> Result<EncodedFields, Misfit> {
    let mut bytes = Vec::new();
    let mut collection_bytes = 0;
    let mut known = Vec::new();
    for member in members {
        let Some(json) = stored.get(&member.name) else { continue };
        let (value, unknown) = match member.ty {
            Type::List { .. } | Type::Map { .. } => {
                let space = MAX_COLLECTION_BYTES.min(MAX_SAVE_BYTES - collection_bytes);
                encode_collection(&member.ty, json, fitter, space)
                    .inspect(|(items, _)| collection_bytes += items.len())
            }
            _ => encode_plain(member, json, fitter),
        }
        .map_err(|misfit| misfit.within(&member.name))?;
        write_field(&member.name, &value, &mut bytes);
        known.extend(unknown.map(|unknown| (member.name.clone(), unknown)));
    }
    let unknown = Unknown::object(fitter.unknown_fields(members, stored)?, known);
    Ok(EncodedFields { bytes, unknown })
}

fn encode_plain(
    member: &Member,
    stored: &Value,
    fitter: Fitter,
) -> Result<(Vec<u8>, Option<Unknown>), Misfit> {
    let (seen, unknown) = fitter.member(member, stored)?;
    let mut bytes = Vec::new();
    roomcast_wire::encode(&valid(to_any(&member.ty, &seen))?, &mut bytes)?;
    Ok((bytes, unknown))
}

/// A list can outgrow `space` when its items get a new field. Its last items are then hidden, like those beyond its `max`.
fn encode_collection(
    ty: &Type,
    stored: &Value,
    fitter: Fitter,
    space: usize,
) -> Result<(Vec<u8>, Option<Unknown>), Misfit> {
    let (seen, unknown) = fitter.value(ty, stored)?;
    let mut items = encode_items(ty, &seen)?;
    let mut bytes = Vec::new();
    for (count, (key, value)) in items.iter().enumerate() {
        RawItem { key, value }.write(&mut bytes);
        if bytes.len() > space {
            fitter.refuse_if_strict(|| {
                format!("is too large: a list or a map holds {MAX_COLLECTION_BYTES} bytes, and a save {MAX_SAVE_BYTES}")
            })?;
            let mut shorter = ty.clone();
            if let Type::List { max, .. } | Type::Map { max, .. } = &mut shorter {
                *max = count as u32;
            }
            return encode_collection(&shorter, stored, fitter, space);
        }
    }
    if matches!(ty, Type::Map { .. }) {
        items.sort_unstable();
        bytes.clear();
        items.iter().for_each(|(key, value)| RawItem { key, value }.write(&mut bytes));
    }
    Ok((bytes, unknown))
}

type KeyAndValue = (Vec<u8>, Vec<u8>);

fn encode_items(ty: &Type, json: &Value) -> Result<Vec<KeyAndValue>, InvalidValue> {
    match (ty, json) {
        (Type::List { item, .. }, Value::Array(items)) => {
            items.iter().map(|json| Ok((Vec::new(), packed::encode(item, json)?))).collect()
        }
        (Type::Map { key, value, .. }, Value::Object(entries)) => (entries.iter())
            .map(|(text, json)| {
                Ok((packed::encode(key, &key_from_text(key, text))?, packed::encode(value, json)?))
            })
            .collect(),
        _ => Err(InvalidValue::OutOfRange),
    }
}

pub fn from_any(ty: &Type, value: AnyValue) -> Option<Value> {
    match (ty, value) {
        (Type::Bool, AnyValue::Int(number)) => Some((number != 0).into()),
        (Type::Enum(values), AnyValue::Int(number)) => Some(values.value_to_json(number)),
        (Type::Integer { .. }, AnyValue::Int(_) | AnyValue::Long(_))
        | (Type::Float(_), AnyValue::Float(_))
        | (Type::Vector(_), AnyValue::Vector(_))
        | (Type::Rotation(_), AnyValue::Rotation(_))
        | (Type::Motion { .. }, AnyValue::Motion(_))
        | (Type::Spin { .. }, AnyValue::Spin(_))
        | (Type::String(_), AnyValue::Text(_))
        | (Type::Optional(_), AnyValue::Player(_) | AnyValue::Entity(_)) => from_untyped(value),
        _ => None,
    }
}

/// Converts a value whose type is not described. A `bool` and an enum's value become numbers.
pub fn from_untyped(value: AnyValue) -> Option<Value> {
    Some(match value {
        AnyValue::Int(number) => number.into(),
        AnyValue::Long(number) => number.into(),
        AnyValue::Float(real) => real.to_json(),
        AnyValue::Vector(vector) => vector.to_json(),
        AnyValue::Rotation(rotation) => rotation.to_json(),
        AnyValue::Motion(motion) => motion.to_json(),
        AnyValue::Spin(spin) => spin.to_json(),
        AnyValue::Text(text) => text.as_str().into(),
        AnyValue::Player(id) => id.to_json(),
        AnyValue::Entity(id) => id.to_json(),
        _ => return None,
    })
}

pub(crate) fn to_any(ty: &Type, json: &Value) -> Option<AnyValue> {
    Some(match ty {
        Type::Bool => AnyValue::Int(json.as_bool()?.into()),
        Type::Enum(values) => AnyValue::Int(values.value_from_json(json)?),
        Type::Integer { bytes: None, .. } => AnyValue::Int(json.as_i64()?),
        Type::Integer { .. } => AnyValue::Long(json.as_u64()?),
        Type::Float(_) => AnyValue::Float(Plain::from_json(json)?),
        Type::Vector(_) => AnyValue::Vector(Plain::from_json(json)?),
        Type::Rotation(_) => AnyValue::Rotation(Plain::from_json(json)?),
        Type::Motion { .. } => AnyValue::Motion(Plain::from_json(json)?),
        Type::Spin { .. } => AnyValue::Spin(Plain::from_json(json)?),
        Type::String(_) => AnyValue::Text(Label::new(json.as_str()?).ok()?),
        Type::Optional(id) if matches!(**id, Type::Player) => AnyValue::Player(Plain::from_json(json)?),
        Type::Optional(_) => AnyValue::Entity(Plain::from_json(json)?),
        _ => return None,
    })
}

//! Builds a schema's [`Description`], with which peers of different versions of the schema understand each other.

use roomcast_wire::description::{
    CallShape, Description, EnumShape, EnumValue, FieldShape, KindShape, Member, MessageShape, NamedStruct,
    Shape,
};
use roomcast_wire::limits::MAX_DESCRIPTION_BYTES;
use roomcast_wire::{bit_length, encode};

use crate::model::{Enum, Field, Model, Role, Steps, Type};

pub(crate) fn describe(model: &Model) -> Description {
    let mut description =
        Description { enums: model.enums.iter().map(enumeration).collect(), ..Default::default() };
    // The record after the schema's own has no fields. It is the result of each call that declares none.
    let no_result = model.records.len();
    for (index, record) in model.records.iter().enumerate() {
        let member = |field: &Field| Member {
            name: field.name.clone(),
            shape: shape(model, &field.ty),
            default: model.encoded_default(field),
        };
        description.records.push(record.fields.iter().map(member).collect());
        let name = record.name.clone();
        match record.role {
            Role::Struct => description.structs.push(NamedStruct { name, record: index }),
            Role::Message { to, channel, .. } => {
                description.messages.push(MessageShape { name, to, channel, record: index })
            }
            Role::Call { to, result, .. } => description.calls.push(CallShape {
                name,
                to,
                arguments: index,
                result: result.unwrap_or(no_result),
            }),
            Role::Item | Role::Result => {}
        }
    }
    description.records.push(Vec::new());
    for entity in &model.entities {
        let field = |field: &Field| FieldShape {
            name: field.name.clone(),
            audience: field.audience,
            shape: match field.ty {
                Type::Enum(_) | Type::List(..) | Type::Map(..) => shape(model, &field.ty),
                _ => fixed(&field.ty, model.field_type(&field.ty).bits()),
            },
            initial: model.initial_components(field),
        };
        description
            .kinds
            .push(KindShape { name: entity.name.clone(), fields: entity.fields.iter().map(field).collect() });
    }
    description
}

/// Returns the encoded description, or no bytes if it would be too large to send.
pub(crate) fn encoded(model: &Model) -> Vec<u8> {
    let mut bytes = Vec::new();
    let fits = encode(&describe(model), &mut bytes).is_ok() && bytes.len() <= MAX_DESCRIPTION_BYTES;
    if fits { bytes } else { Vec::new() }
}

fn enumeration(declared: &Enum) -> EnumShape {
    let value = |(name, number): &(String, i32)| EnumValue {
        name: name.clone(),
        number: *number,
        fallback: declared.fallbacks.get(number).copied(),
    };
    let mut values: Vec<_> = declared.values.iter().map(value).collect();
    values.sort_by_key(|value| value.number);
    EnumShape { values }
}

/// Returns the shape of a value in a message.
fn shape(model: &Model, ty: &Type) -> Shape {
    let boxed = |ty| Box::new(shape(model, ty));
    let wide = |bits: u32| fixed(ty, [bits.min(32), bits.saturating_sub(32)]);
    match ty {
        Type::Int(int, None) => wide(int.bits),
        Type::Int(_, Some((min, max))) => wide(bit_length(max.abs_diff(*min))),
        Type::Double => wide(64),
        Type::Float(None) => wide(32),
        Type::Vector(None) => fixed(ty, [32; 3]),
        Type::Rotation(None) => fixed(ty, [32; 4]),
        Type::Text(_) | Type::Bytes(_) => Shape::Bytes { label: label(ty) },
        Type::Player => Shape::Player,
        Type::Entity => Shape::Entity,
        Type::Enum(index) => Shape::Enum(*index),
        Type::Record(index) => Shape::Record(*index),
        Type::Optional(value) => Shape::Optional(boxed(value)),
        Type::List(item, max) => Shape::List(boxed(item), *max),
        Type::Map(key, value, max) => Shape::Map(boxed(key), boxed(value), *max),
        // The others have the same bits in a message as in an entity.
        _ => fixed(ty, model.field_type(ty).bits()),
    }
}

fn fixed(ty: &Type, widths: impl IntoIterator<Item = u32>) -> Shape {
    Shape::Fixed { label: label(ty), widths: widths.into_iter().map(|width| width as u8).collect() }
}

/// Names a type that contains no other. Peers compare these labels and recordings store them, so their wording is fixed.
fn label(ty: &Type) -> String {
    match ty {
        Type::Bool => "bool".into(),
        Type::Int(int, None) => int.tag.into(),
        Type::Int(_, Some((min, max))) => format!("integer min={min} max={max}"),
        Type::Float(steps) => format!("float{}", range(steps.as_slice())),
        Type::Double => "double".into(),
        Type::Vector(axes) => format!("vector{}", range(axes.as_slice().as_flattened())),
        Type::Rotation(None) => "rotation".into(),
        Type::Rotation(Some(precision)) => format!("rotation precision={precision}"),
        Type::Text(max) => format!("string max={max}"),
        Type::Bytes(max) => format!("bytes max={max}"),
        Type::Player => "player".into(),
        Type::Entity => "entity".into(),
        Type::Parent => "parent".into(),
        Type::Motion(axes, speed) => format!("motion{} max-speed={speed}", range(axes)),
        Type::Spin(precision, speed) => format!("spin precision={precision} max-speed={speed}"),
        Type::Enum(_) | Type::Record(_) | Type::Optional(_) | Type::List(..) | Type::Map(..) => {
            unreachable!("a {ty:?} has a shape of its own")
        }
    }
}

fn range(axes: &[Steps]) -> String {
    let numbers = |of: fn(&Steps) -> f64| {
        let is_uniform = axes.iter().all(|axis| of(axis) == of(&axes[0]));
        let shown = if is_uniform { &axes[..1] } else { axes };
        shown.iter().map(|axis| of(axis).to_string()).collect::<Vec<_>>().join(",")
    };
    if axes.is_empty() {
        return String::new();
    }
    format!(
        " min={} max={} precision={}",
        numbers(|it| it.min),
        numbers(|it| it.max),
        numbers(|it| it.precision)
    )
}

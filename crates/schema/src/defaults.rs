//! The default of a field: its value in a new entity, and its value when a peer's schema lacks the field.

use roomcast_wire::glam::{Quat, Vec3};
use roomcast_wire::{AnyValue, Encode, FieldValue, InvalidValue, Label, Tick, TickTime, Writer, encode};

use crate::error::quoted;
use crate::model::{Field, Model, Steps, Type};
use crate::reader::SchemaReader;
use crate::xml::Element;

/// The value of a `default` attribute.
#[derive(Debug, Clone)]
pub(crate) enum Literal {
    /// An integer, the number of an enum's value, or a `bool` as 0 or 1.
    Int(i128),
    Real(f64),
    Vector(Vec3),
    Text(String),
}

/// The tags of the fields that can have a `default`, besides the integers.
pub(crate) const TAGS_WITH_DEFAULTS: [&str; 6] = ["bool", "float", "double", "vector", "string", "enum"];

impl SchemaReader<'_> {
    /// Reads a field's `default`, if it has one.
    pub(crate) fn default_value(&mut self, element: &Element, ty: &Type) -> Option<Literal> {
        let attribute = element.get("default")?;
        let checker = &mut self.checker;
        let literal = match ty {
            Type::Bool => Literal::Int(checker.flag(element, "default").into()),
            Type::Int(int, range) => {
                let bounds = range.map_or(int.bounds(), |(min, max)| (min.into(), max.into()));
                Literal::Int(checker.integer(element, "default", bounds)?)
            }
            Type::Float(_) | Type::Double => Literal::Real(checker.reals::<1>(element, "default")?[0]),
            Type::Vector(_) => Literal::Vector(checker.reals(element, "default")?.map(|n| n as f32).into()),
            Type::Text(_) => Literal::Text(attribute.value.clone()),
            Type::Enum(index) => Literal::Int(self.enum_number(*index, attribute)?.into()),
            Type::Optional(_) => return checker.refuse(attribute.at, "an optional field has no `default`"),
            // The attribute has been reported as unknown.
            _ => return None,
        };
        if encode(&DefaultValue { model: &self.model, ty, literal: Some(&literal) }, &mut Vec::new()).is_err()
        {
            let message = format!("the field cannot hold its `default`, {}", quoted(&attribute.value));
            return self.checker.refuse(attribute.at, message);
        }
        Some(literal)
    }
}

/// A field's default. Without a literal it is zero, the value in range that is nearest to zero, empty or none.
struct DefaultValue<'a> {
    model: &'a Model,
    ty: &'a Type,
    literal: Option<&'a Literal>,
}

impl Encode for DefaultValue<'_> {
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
        let int =
            |otherwise: i64| if let Some(Literal::Int(n)) = self.literal { *n } else { otherwise.into() };
        let real = |otherwise: f64| if let Some(Literal::Real(n)) = self.literal { *n } else { otherwise };
        let vector =
            |otherwise: Vec3| if let Some(Literal::Vector(v)) = self.literal { *v } else { otherwise };
        let nearest = |steps: Steps| 0f64.clamp(steps.min, steps.max);
        match *self.ty {
            Type::Bool | Type::Optional(_) => writer.write(&(int(0) == 1)),
            Type::Int(_, Some((min, max))) => writer.int(int(0.clamp(min, max)) as i64, min, max),
            Type::Int(width, None) => {
                int(0).to_le_bytes()[..width.bits as usize / 8].iter().try_for_each(|byte| writer.write(byte))
            }
            Type::Enum(index) => {
                let declared = &self.model.enums[index];
                let (min, max) = declared.range();
                let zero_or_first =
                    declared.values.iter().find(|value| value.1 == 0).unwrap_or(&declared.values[0]);
                writer.int(int(zero_or_first.1.into()) as i64, min, max)
            }
            Type::Float(None) => writer.write(&(real(0.0) as f32)),
            Type::Float(Some(steps)) => writer.float(real(nearest(steps)) as f32, &steps.scale()),
            Type::Double => writer.write(&real(0.0)),
            Type::Vector(None) => writer.write(&vector(Vec3::ZERO)),
            Type::Vector(Some(axes)) => {
                writer.vector(vector(axes.map(|axis| nearest(axis) as f32).into()), &axes.map(Steps::scale))
            }
            Type::Rotation(None) => writer.write(&Quat::IDENTITY),
            Type::Rotation(Some(precision)) => writer.rotation(Quat::IDENTITY, precision),
            Type::Text(max) => {
                writer.text(if let Some(Literal::Text(text)) = self.literal { text } else { "" }, max)
            }
            Type::Bytes(max) | Type::List(_, max) => writer.count(0, max),
            _ => Ok(()),
        }
    }
}

impl Model {
    /// Returns the encoded default of a record's field.
    pub(crate) fn encoded_default(&self, field: &Field) -> Vec<u8> {
        let mut bytes = Vec::new();
        let value = DefaultValue { model: self, ty: &field.ty, literal: field.default.as_ref() };
        encode(&value, &mut bytes).expect("the reader has checked the default");
        bytes
    }

    /// Returns the components of a replicated field in a new entity.
    pub(crate) fn initial_components(&self, field: &Field) -> Vec<u32> {
        let ty = self.field_type(&field.ty);
        let mut components = vec![0; ty.components()];
        ty.initial(&mut components);
        let value = match (&field.default, &field.ty) {
            (None, _) => return components,
            (Some(Literal::Int(n)), Type::Int(_, None)) => AnyValue::Long(*n as u64),
            (Some(Literal::Int(n)), _) => AnyValue::Int(*n as i64),
            (Some(Literal::Real(n)), _) => AnyValue::Float(*n as f32),
            (Some(Literal::Vector(vector)), _) => AnyValue::Vector(*vector),
            (Some(Literal::Text(text)), _) => AnyValue::Text(Label::new(text).unwrap_or_default()),
        };
        let any_time = TickTime { tick: Tick(0), fraction: 0.0, ticks_per_second: 1 };
        value.store(&ty, &mut components, any_time).expect("the reader has checked the default");
        components
    }
}

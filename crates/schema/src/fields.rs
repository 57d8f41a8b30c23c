//! Reads fields and their types, for messages and for entities.

use std::collections::HashSet;

use roomcast_wire::Audience;
use roomcast_wire::limits::{DEFAULT_LABEL_BYTES, DEFAULT_MAX_LENGTH, MAX_LABEL_BYTES, MAX_MESSAGE_BYTES};

use crate::attributes::Checker;
use crate::defaults::TAGS_WITH_DEFAULTS;
use crate::model::{Field, Int, Role, Steps, Type};
use crate::names::item_name;
use crate::reader::{Named, SchemaReader};
use crate::xml::Element;

const TYPES: [&str; 24] = [
    "int", "uint", "bool", "byte", "sbyte", "short", "ushort", "long", "ulong", "float", "double", "string",
    "bytes", "list", "struct", "enum", "vector", "rotation", "player", "entity", "motion", "spin", "parent",
    "map",
];

/// The range of a rotation's precision. The minimum is the finest that an `f32` can represent, and the
/// maximum is the coarsest that still describes a rotation.
pub(crate) const ROTATION_PRECISIONS: (f64, f64) = (0.000_001, 0.25);

/// The kind of declaration that contains a field. It decides which types and attributes the field may have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Container {
    Message,
    Call,
    Entity,
}

impl Container {
    fn allows(self, tag: &str) -> bool {
        match self {
            Self::Entity => !matches!(tag, "double" | "bytes" | "struct"),
            Self::Message | Self::Call => !matches!(tag, "motion" | "spin" | "parent" | "map"),
        }
    }
}

fn attributes_of(tag: &str, container: Container) -> Vec<&'static str> {
    let own: &[&str] = match tag {
        "float" => &["min", "max", "precision"],
        "vector" => &["min", "max", "precision", "type"],
        "motion" => &["min", "max", "precision", "type", "max-speed"],
        "rotation" => &["precision", "type"],
        "spin" => &["precision", "type", "max-speed"],
        "string" | "bytes" | "list" | "map" => &["max"],
        "struct" | "enum" => &["type"],
        // A double cannot have these. They are accepted here so that `shared_type` can report the reason.
        "double" => &["min", "max", "precision"],
        _ if Int::from_tag(tag).is_some() => &["min", "max"],
        _ => &[],
    };
    let shared: &[&str] = if container == Container::Entity {
        &["name", "audience", "write", "saved"]
    } else {
        &["name", "optional"]
    };
    let has_default = TAGS_WITH_DEFAULTS.contains(&tag) || Int::from_tag(tag).is_some();
    [shared, own, if has_default { &["default"] } else { &[] }].concat()
}

pub(crate) fn has_steps(element: &Element) -> bool {
    ["min", "max", "precision"].iter().any(|name| element.get(name).is_some())
}

/// Returns the declaration that the element's `type` attribute refers to.
fn look_up<T: Copy>(checker: &mut Checker, named: &Named<T>, what: &str, element: &Element) -> Option<T> {
    let name = checker.required(element, "type")?;
    if has_steps(element) {
        checker.report(element.at, "a `type` brings its own range and precision; give one or the other");
    }
    match named.get(&name.value) {
        Some(found) => *found,
        None => checker.report_unknown(name.at, what, &name.value, named.keys().map(String::as_str)),
    }
}

impl<'a> SchemaReader<'a> {
    /// Reads the fields of a record, and returns those that have no mistake. If there is only one field, it
    /// does not need a name.
    pub(crate) fn fields(
        &mut self,
        owner: &str,
        container: Container,
        elements: impl Iterator<Item = &'a Element>,
    ) -> Vec<Field> {
        let elements: Vec<_> = elements.collect();
        let mut taken = HashSet::new();
        let mut fields = Vec::new();
        for &element in &elements {
            if self.check_field_tag(element, container).is_none() {
                continue;
            }
            let name = match element.get("name") {
                None if elements.len() == 1 => "value".into(),
                _ => self.checker.name(element, &mut taken).unwrap_or_default(),
            };
            if let Some(ty) = self.message_type(&item_name(owner, &name), element) {
                let default = self.default_value(element, &ty);
                fields.push(Field {
                    name,
                    ty,
                    audience: Audience::Everyone,
                    is_written_by_owner: false,
                    is_saved: false,
                    default,
                });
            }
        }
        fields
    }

    /// Checks a field's tag, and the names of its attributes.
    pub(crate) fn check_field_tag(&mut self, element: &Element, container: Container) -> Option<()> {
        if !TYPES.contains(&&*element.tag) {
            self.report_unknown_children(element);
            let known = TYPES.into_iter().filter(|tag| container.allows(tag));
            let known = known.chain((container == Container::Call).then_some("result"));
            return self.checker.report_unknown(element.at, "type", &element.spelling, known);
        }
        self.checker.allow_attributes(element, &attributes_of(&element.tag, container));
        if !matches!(&*element.tag, "list" | "map") {
            self.checker.require_no_children(element);
        }
        Some(())
    }

    /// Reports unknown tags inside an element whose own tag is unknown, so that one run reports all of them.
    pub(crate) fn report_unknown_children(&mut self, element: &Element) {
        let known = || TYPES.into_iter().chain(["result", "value", "packet", "call"]);
        for child in &element.children {
            if !known().any(|tag| tag == child.tag) {
                self.checker.report_unknown::<()>(child.at, "type", &child.spelling, known());
            }
            self.report_unknown_children(child);
        }
    }

    /// Reads the type of a record's field. If the field is a list whose items need a record, that record is
    /// named `item`.
    fn message_type(&mut self, item: &str, element: &'a Element) -> Option<Type> {
        let is_optional = self.checker.flag(element, "optional");
        let ty = match &*element.tag {
            "bytes" => Type::Bytes(self.max_length(element, Container::Message)),
            "list" => {
                let max = self.max_length(element, Container::Message);
                Type::List(Box::new(self.item(item, element, &element.children)?), max)
            }
            "struct" => {
                look_up(&mut self.checker, &self.structs, "struct", element)?;
                Type::Record(self.named_struct(&element.get("type")?.value, element.at)?)
            }
            "motion" | "spin" => {
                let message =
                    format!("only an entity can have a <{}>; send its parts as fields", element.tag);
                return self.checker.refuse(element.at, message);
            }
            "map" => return self.checker.refuse(element.at, "only an entity can have a <map>; use a <list>"),
            "parent" => {
                return self
                    .checker
                    .refuse(element.at, "only an entity can have a <parent>; use an <entity>");
            }
            _ => self.shared_type(element, Container::Message)?,
        };
        Some(if is_optional { Type::Optional(Box::new(ty)) } else { ty })
    }

    /// Reads the type of a list's items, or of a map's values, from the fields that make up one item.
    pub(crate) fn item(&mut self, name: &str, list: &Element, fields: &'a [Element]) -> Option<Type> {
        match fields {
            // A list cannot be decoded without the range of its items, so a list inside a list is wrapped in
            // a record.
            [unnamed] if unnamed.get("name").is_none() && unnamed.tag != "list" => {
                self.check_field_tag(unnamed, Container::Message)?;
                if let Some(default) = unnamed.get("default") {
                    self.checker.report(default.at, "a plain item has no `default`; remove it");
                }
                self.message_type(name, unnamed)
            }
            fields => self.record(name, Role::Item, list, fields.iter()).map(Type::Record),
        }
    }

    /// Reads one of the types that both messages and entities can use.
    pub(crate) fn shared_type(&mut self, element: &Element, container: Container) -> Option<Type> {
        let is_exact = !has_steps(element) && element.get("type").is_none();
        Some(match &*element.tag {
            "bool" => Type::Bool,
            "player" => Type::Player,
            "entity" => Type::Entity,
            "string" => Type::Text(self.max_length(element, container)),
            "enum" => Type::Enum(look_up(&mut self.checker, &self.enums, "enum", element)?),
            "double" if is_exact => Type::Double,
            "double" => return self.checker.refuse(element.at, "a <double> is sent exactly; use a <float>"),
            "float" if is_exact => Type::Float(None),
            "float" => Type::Float(Some(self.checker.steps::<1>(element)?[0])),
            "vector" if is_exact => Type::Vector(None),
            "vector" => Type::Vector(Some(self.axes(element)?)),
            "rotation" if is_exact => Type::Rotation(None),
            "rotation" => Type::Rotation(Some(self.rotation_precision(element)?)),
            tag => {
                let int = Int::from_tag(tag)?;
                Type::Int(int, self.checker.range(element, int))
            }
        })
    }

    pub(crate) fn axes(&mut self, element: &Element) -> Option<[Steps; 3]> {
        match element.get("type") {
            Some(_) => look_up(&mut self.checker, &self.vectors, "vector", element),
            None => self.checker.steps(element),
        }
    }

    pub(crate) fn rotation_precision(&mut self, element: &Element) -> Option<f64> {
        match element.get("type") {
            Some(_) => look_up(&mut self.checker, &self.rotations, "rotation", element),
            None => self.checker.real(element, "precision", ROTATION_PRECISIONS.0, ROTATION_PRECISIONS.1),
        }
    }

    fn max_length(&mut self, element: &Element, container: Container) -> u32 {
        let (default, limit) = match container {
            Container::Entity => (DEFAULT_LABEL_BYTES, MAX_LABEL_BYTES),
            Container::Message | Container::Call => (DEFAULT_MAX_LENGTH, MAX_MESSAGE_BYTES),
        };
        self.checker.integer(element, "max", (1, limit as i128)).map_or(default, |max| max as u32)
    }
}

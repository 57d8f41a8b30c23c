//! Reads the kinds of entity. It checks every condition that the `const fn`s of `roomcast::table` assert, so
//! that a mistake is reported in the schema and not in the generated code.

use std::collections::HashSet;

use roomcast_wire::limits::{MAX_COMPONENTS, MAX_KINDS};
use roomcast_wire::{Audience, FieldType, Scale, VELOCITY_STEPS_PER_POSITION_STEP};

use crate::authority::AUTHORITY_ATTRIBUTES;
use crate::fields::{Container, has_steps};
use crate::keywords::AUDIENCES;
use crate::model::{Authority, Entity, Field, Steps, Type};
use crate::names::item_name;
use crate::reader::SchemaReader;
use crate::xml::Element;

/// The default range of the players' positions: a cube with a side of 1 km, and a precision of 1 cm.
const DEFAULT_AXES: [Steps; 3] = [Steps { min: -500.0, max: 500.0, precision: 0.01 }; 3];

/// The default precision of a rotation, which is about a tenth of a degree.
const DEFAULT_ROTATION_PRECISION: f64 = 0.001;

fn position(axes: [Steps; 3], is_written_by_owner: bool, is_saved: bool) -> Field {
    Field {
        name: "position".into(),
        ty: Type::Vector(Some(axes)),
        audience: Audience::Everyone,
        is_written_by_owner,
        is_saved,
        default: None,
    }
}

/// Returns the number of components that a field of this type uses.
fn components(ty: &Type) -> usize {
    const ANY: Scale = Scale::new(0.0, 1.0, 1.0);
    let representative = match ty {
        Type::Int(_, None) => FieldType::LONG,
        Type::Entity | Type::Parent => FieldType::ENTITY,
        Type::Vector(_) => FieldType::vector([ANY; 3]),
        Type::Rotation(_) => FieldType::rotation(0.1),
        Type::Motion(..) => FieldType::motion([ANY; 3], 1.0),
        Type::Spin(..) => FieldType::spin(0.1, 1.0),
        Type::Text(max_bytes) => FieldType::text(*max_bytes as usize),
        _ => FieldType::FLAG,
    };
    representative.components()
}

impl<'a> SchemaReader<'a> {
    pub(crate) fn entities(&mut self, mut declared: Vec<&(String, &'a Element)>) {
        match declared.iter().position(|(name, _)| name.eq_ignore_ascii_case("player")) {
            Some(index) => declared[..=index].rotate_right(1),
            None => self.model.entities.push(Entity {
                name: "Player".into(),
                fields: vec![position(DEFAULT_AXES, false, false)],
                audience: Audience::Everyone,
                everywhere: false,
                is_saved: false,
                authority: Authority::default(),
            }),
        }
        for (name, element) in declared {
            if self.model.entities.len() == MAX_KINDS {
                self.checker
                    .report(element.at, format!("the schema is over the limit of {MAX_KINDS} entities"));
            }
            let entity = self.entity(name, element);
            self.model.entities.push(entity);
        }
    }

    fn entity(&mut self, kind: &str, element: &'a Element) -> Entity {
        let attributes =
            [&["name", "audience", "everywhere", "write", "saved"][..], &AUTHORITY_ATTRIBUTES].concat();
        self.checker.allow_attributes(element, &attributes);
        let is_player = self.model.entities.is_empty();
        let owner_writes_all = self.is_written_by_owner(element).unwrap_or(false);
        let owner_writes_position = owner_writes_all && !is_player;
        let saves_all = self.checker.flag(element, "saved");
        // A player's position belongs to one room, so a player keeps it only if that field says so.
        let is_saved = saves_all && !is_player;
        let mut taken = HashSet::new();
        let mut declared_position = None;
        let mut fields = Vec::new();
        for child in &element.children {
            if self.check_field_tag(child, Container::Entity).is_none() {
                continue;
            }
            let name = self.checker.name(child, &mut taken).unwrap_or_default();
            let audience = self.audience(child);
            let write = self.is_written_by_owner(child);
            if name.eq_ignore_ascii_case("position") && declared_position.is_none() {
                if is_player && write == Some(true) {
                    self.checker
                        .report(child.at, "a player changes its position with a move; remove `write`");
                }
                if let Some(default) = child.get("default") {
                    self.checker.report(default.at, "a spawn gives the position; remove `default`");
                }
                let is_written_by_owner = write.unwrap_or(owner_writes_position);
                let is_saved = self.is_saved(child, is_saved);
                declared_position = self.position_type(child, audience).map(|ty| Field {
                    name,
                    ty,
                    audience,
                    is_written_by_owner,
                    is_saved,
                    default: None,
                });
            } else if matches!(&*child.tag, "list" | "map") {
                let ty = self.collection(&item_name(kind, &name), child);
                let is_saved = self.is_saved(child, saves_all);
                fields.extend(ty.map(|ty| Field {
                    name,
                    ty,
                    audience,
                    is_written_by_owner: false,
                    is_saved,
                    default: None,
                }));
            } else if let Some(ty) = self.field_type(child) {
                fields.push(Field {
                    default: self.default_value(child, &ty),
                    name,
                    ty,
                    audience,
                    is_written_by_owner: write.unwrap_or(owner_writes_all),
                    is_saved: self.is_saved(child, saves_all),
                });
            }
        }
        fields.insert(
            0,
            declared_position
                .unwrap_or_else(|| position(self.player_axes(), owner_writes_position, is_saved)),
        );

        self.check_parent(element, &fields);
        let components: usize = fields.iter().map(|field| components(&field.ty)).sum();
        if components > MAX_COMPONENTS {
            let size = format!("`{kind}` takes {components} components, over the limit of {MAX_COMPONENTS}");
            self.checker.report(element.at, format!("{size}; split it, or lower the `max` of its strings"));
        }
        let audience = self.audience(element);
        let everywhere = self.checker.flag(element, "everywhere");
        let authority = self.authority(element, is_player, is_saved);
        let entity = Entity { name: kind.into(), fields, audience, everywhere, is_saved, authority };
        self.check_saved(element, &entity, is_player);
        entity
    }

    fn check_parent(&mut self, element: &Element, fields: &[Field]) {
        let mut parents = fields.iter().filter(|field| matches!(field.ty, Type::Parent));
        let Some(parent) = parents.next() else { return };
        let message = if parents.next().is_some() {
            "an entity has one <parent>; remove the others"
        } else if parent.audience != Audience::Everyone {
            "all who see an entity see its <parent>; remove that field's `audience`"
        } else if matches!(fields[0].ty, Type::Motion(..)) {
            "an entity with a <parent> needs a <vector> as its position, and not a <motion>"
        } else {
            return;
        };
        self.checker.report(element.at, message);
    }

    fn audience(&mut self, element: &Element) -> Audience {
        self.checker.choice(element, "audience", &AUDIENCES).unwrap_or(Audience::Everyone)
    }

    fn player_axes(&self) -> [Steps; 3] {
        match self.model.entities.first().map(|player| &player.fields[0].ty) {
            Some(Type::Vector(Some(axes))) => *axes,
            _ => DEFAULT_AXES,
        }
    }

    fn position_type(&mut self, element: &Element, audience: Audience) -> Option<Type> {
        if audience != Audience::Everyone {
            self.checker.report(
                element.at,
                "all who see an entity see its position; move `audience` to the <entity>",
            );
        }
        let has_own_steps = has_steps(element) || element.get("type").is_some();
        let axes = if has_own_steps { self.axes(element)? } else { self.player_axes() };
        match &*element.tag {
            "vector" => Some(Type::Vector(Some(axes))),
            "motion" if self.model.entities.is_empty() => {
                self.checker.refuse(element.at, "the players' position cannot be a <motion>; use a <vector>")
            }
            "motion" => self.motion(element, axes),
            _ => self.checker.refuse(element.at, "an entity's `position` is a <vector> or a <motion>"),
        }
    }

    fn field_type(&mut self, element: &Element) -> Option<Type> {
        let advice = match &*element.tag {
            "motion" => return self.axes(element).and_then(|axes| self.motion(element, axes)),
            "spin" => return self.spin(element),
            "parent" => return Some(Type::Parent),
            "double" => "use a <float> with a range",
            "struct" => "write its fields out",
            "bytes" => "send it in a packet",
            _ => {
                return self
                    .shared_type(element, Container::Entity)
                    .and_then(|ty| self.replicable(element, ty));
            }
        };
        self.checker.refuse(element.at, format!("an entity cannot have a <{}>; {advice}", element.tag))
    }

    /// Converts a message field's type to one that can be replicated as components, or reports why that is
    /// impossible.
    fn replicable(&mut self, element: &Element, ty: Type) -> Option<Type> {
        let message = match ty {
            Type::Rotation(None) => return Some(Type::Rotation(Some(DEFAULT_ROTATION_PRECISION))),
            Type::Int(int, None) if int.bits < 64 => {
                let (min, max) = int.bounds();
                return Some(Type::Int(int, Some((min as i64, max as i64))));
            }
            Type::Int(int, Some(_)) if int.tag == "ulong" => {
                "an entity's <ulong> has no range; use a <uint> or a <long>"
            }
            Type::Int(int, range) if int.signed && range.is_none_or(|(a, b)| a.abs_diff(b) >> 32 != 0) => {
                "an entity's <long> needs a `min` and a `max` less than 2^32 apart; or use a <ulong>"
            }
            Type::Float(None) | Type::Vector(None) => "an entity's numbers need `min`, `max` and `precision`",
            Type::Enum(index) => {
                let declared = &self.model.enums[index];
                let (min, max) = declared.range();
                let first = 0.clamp(min, max);
                let has_first = declared.values.iter().any(|&(_, number)| i64::from(number) == first);
                if has_first || element.get("default").is_some() {
                    return Some(ty);
                }
                "a new entity's field holds 0; give the enum a value with that number, or the field a `default`"
            }
            _ => return Some(ty),
        };
        self.checker.refuse(element.at, message)
    }

    fn motion(&mut self, element: &Element, axes: [Steps; 3]) -> Option<Type> {
        for axis in axes {
            let halved = Steps { precision: axis.precision / 2.0, ..axis };
            self.checker.check_step_count(element, halved, "narrow the range")?;
        }
        let coarsest = axes.iter().map(|axis| axis.precision).fold(0.0, f64::max);
        Some(Type::Motion(axes, self.max_speed(element, coarsest)?))
    }

    fn spin(&mut self, element: &Element) -> Option<Type> {
        let has_own_steps = has_steps(element) || element.get("type").is_some();
        let precision =
            if has_own_steps { self.rotation_precision(element)? } else { DEFAULT_ROTATION_PRECISION };
        Some(Type::Spin(precision, self.max_speed(element, precision)?))
    }

    fn max_speed(&mut self, element: &Element, precision: f64) -> Option<f64> {
        let speed = self.checker.real(element, "max-speed", 0.0, 1e9)?;
        let step = precision / VELOCITY_STEPS_PER_POSITION_STEP;
        let limit = ((speed / step).floor() + 1.0) * step;
        let velocity = Steps { min: -limit, max: limit, precision: step };
        self.checker.check_step_count(element, velocity, "lower the `max-speed`").map(|()| speed)
    }
}

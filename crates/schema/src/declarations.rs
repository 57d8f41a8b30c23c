//! Reads the top-level declarations of a schema: packets, calls (RPCs) and named types. They may be in any
//! order.

use std::collections::{BTreeMap, HashSet};

use roomcast_wire::Channel;
use roomcast_wire::limits::{
    MAX_NEWEST_PACKETS, MAX_SCHEMA_DECLARATIONS, MAX_SCHEMA_DEPTH, MAX_SCHEMA_TITLE_BYTES, MAX_SCHEMA_VALUES,
};

use crate::attributes::Checker;
use crate::describe;
use crate::error::{Fault, quoted};
use crate::fields::{Container, ROTATION_PRECISIONS};
use crate::keywords::{CHANNELS, DECLARATIONS};
use crate::model::{Direction, Enum, Extent, Field, Model, Record, Role};
use crate::reader::{SchemaReader, StructState};
use crate::xml::{Attribute, Element, too_deep};

const MAX_TIMEOUT_MS: i128 = 3_600_000;

/// Reads a schema. Returns the model and its warnings, or all the mistakes.
pub(crate) fn read(root: &Element, stem: &str) -> Result<(Model, Vec<Fault>), Vec<Fault>> {
    if let Some(extra) = root.children.get(MAX_SCHEMA_DECLARATIONS) {
        let message = format!("the schema is over the limit of {MAX_SCHEMA_DECLARATIONS} declarations");
        return Err(vec![Fault::new(extra.at, message)]);
    }
    let mut reader = SchemaReader::default();
    reader.schema_name(root, stem);
    reader.versions(root);
    let declared = reader.declare(root);
    let tagged = |tag: &'static str| declared.iter().filter(move |(_, element)| element.tag == tag);
    for (name, element) in tagged("struct") {
        reader.named_struct(name, element.at);
    }
    for (name, element) in tagged("room-type") {
        reader.room_type(name, element);
    }
    for (id, (name, element)) in (1..).zip(tagged("packet")) {
        reader.packet(id, name, element);
    }
    for (id, (name, element)) in (1..).zip(tagged("call")) {
        reader.call(id, name, element);
    }
    reader.entities(tagged("entity").collect());
    if let Some(room) = root.children.iter().find(|element| element.tag == "room") {
        reader.room_state(room);
    }
    reader.queues(root);
    let SchemaReader { checker: Checker { faults, mut warnings }, mut model, .. } = reader;
    if !faults.is_empty() {
        return Err(faults);
    }
    model.description = describe::encoded(&model);
    if model.description.is_empty() && model.saves_anything() {
        return Err(vec![Fault::new(
            root.at,
            "the schema is too large to describe, so nothing in it can be saved",
        )]);
    } else if model.description.is_empty() {
        let message =
            "the schema is too large to describe, so it works only with peers of the same fingerprint";
        warnings.push(Fault::new(root.at, message));
    }
    Ok((model, warnings))
}

impl<'a> SchemaReader<'a> {
    fn schema_name(&mut self, root: &Element, stem: &str) {
        let (at, name) = root.get("name").map_or((root.at, stem), |name| (name.at, &name.value));
        if name.is_empty() || name.len() > MAX_SCHEMA_TITLE_BYTES || name.contains(char::is_control) {
            let rule = format!("give the root element a `name` of 1 to {MAX_SCHEMA_TITLE_BYTES} bytes");
            self.checker.report(at, format!("{} cannot be the schema's name; {rule}", quoted(name)));
        }
        if root.children.is_empty() {
            self.checker.report(root.at, "the schema is empty; add a <packet>, a <call> or an <entity>");
        }
        self.model.name = name.into();
    }

    fn versions(&mut self, root: &Element) {
        self.model.version = 1;
        if let Some(Attribute { at, value, .. }) = root.get("version") {
            match value.parse() {
                Ok(version @ 1..) => self.model.version = version,
                // A classic packet list may have any attributes on its root, such as `version="1.0"`.
                _ => {
                    let message =
                        format!("the `version` {} is not a whole number from 1, so 1 is used", quoted(value));
                    self.checker.warnings.push(Fault::new(*at, message));
                }
            }
        }
        let oldest = self.checker.integer(root, "oldest-version", (1, self.model.version.into()));
        self.model.oldest_version = oldest.map_or(1, |oldest| oldest as u32);
    }

    /// Registers the name of every declaration, and reads the declarations that cannot refer to others.
    /// Returns the remaining declarations.
    fn declare(&mut self, root: &'a Element) -> Vec<(String, &'a Element)> {
        let mut taken = HashSet::new();
        let mut effect_names = HashSet::new();
        let mut declared = Vec::new();
        for element in &root.children {
            if !DECLARATIONS.contains(&&*element.tag) {
                self.checker.report_unknown::<()>(element.at, "tag", &element.spelling, DECLARATIONS);
                self.report_unknown_children(element);
                continue;
            }
            if element.tag == "room" {
                self.room(element);
                continue;
            }
            // A queue refers to other declarations, so it is read last.
            if element.tag == "queue" {
                continue;
            }
            // An effect's name does not become a type, so a type may have the same name.
            let scope = if element.tag == "effect" { &mut effect_names } else { &mut taken };
            let name = self.checker.name(element, scope).unwrap_or_default();
            match &*element.tag {
                "enum" => {
                    let index = self.enumeration(&name, element);
                    self.enums.insert(name, index);
                }
                "vector" => {
                    self.checker.allow_attributes(element, &["name", "min", "max", "precision"]);
                    self.checker.require_no_children(element);
                    self.vectors.insert(name, self.checker.steps(element));
                }
                "rotation" => {
                    self.checker.allow_attributes(element, &["name", "precision"]);
                    self.checker.require_no_children(element);
                    let (finest, coarsest) = ROTATION_PRECISIONS;
                    self.rotations.insert(name, self.checker.real(element, "precision", finest, coarsest));
                }
                "effect" => self.effect(name, element),
                "struct" | "room-type" => {
                    self.structs.insert(name.clone(), Some(StructState::Unread(element)));
                    declared.push((name, element));
                }
                _ => declared.push((name, element)),
            }
        }
        declared
    }

    fn enumeration(&mut self, name: &str, element: &Element) -> Option<usize> {
        self.checker.allow_attributes(element, &["name"]);
        if !(1..=MAX_SCHEMA_VALUES).contains(&element.children.len()) {
            let message =
                format!("an enum holds 1 to {MAX_SCHEMA_VALUES} values, each a <value name=\"…\"/>");
            return self.checker.refuse(element.at, message);
        }
        let mut names = HashSet::new();
        let mut numbers = HashSet::new();
        let mut values = Vec::new();
        let mut next = 0;
        for value in &element.children {
            if value.tag != "value" {
                self.checker.report_unknown::<()>(value.at, "tag", &value.spelling, ["value"]);
                continue;
            }
            self.checker.allow_attributes(value, &["name", "number", "fallback"]);
            self.checker.require_no_children(value);
            let name = self.checker.name(value, &mut names).unwrap_or_default();
            let number =
                self.checker.integer(value, "number", (i32::MIN.into(), i32::MAX.into())).unwrap_or(next);
            match i32::try_from(number) {
                Ok(number) if numbers.insert(number) => values.push((name, number)),
                _ => self
                    .checker
                    .report(value.at, format!("the number {number} is taken or too large; give another")),
            }
            next = number + 1;
        }
        if values.is_empty() {
            return None;
        }
        let index = self.model.enums.len();
        self.model.enums.push(Enum { name: name.into(), values, fallbacks: BTreeMap::new() });
        for value in &element.children {
            if let (Some(name), Some(fallback)) = (value.get("name"), value.get("fallback"))
                && let Some(to) = self.enum_number(index, fallback)
                && let Some(&(_, from)) = self.model.enums[index].values.iter().find(|it| it.0 == name.value)
            {
                self.model.enums[index].fallbacks.insert(from, to);
            }
        }
        Some(index)
    }

    /// Returns the number of the enum's value that an attribute names.
    pub(crate) fn enum_number(&mut self, index: usize, attribute: &Attribute) -> Option<i32> {
        let values = &self.model.enums[index].values;
        let names = values.iter().map(|(name, _)| name.as_str());
        let found = values.iter().find(|(name, _)| *name == attribute.value).map(|&(_, number)| number);
        found.or_else(|| self.checker.report_unknown(attribute.at, "enum value", &attribute.value, names))
    }

    /// Returns the index of a declared struct's record, and reads the struct if necessary. `at` is the byte
    /// offset of the place that uses the struct.
    pub(crate) fn named_struct(&mut self, name: &str, at: usize) -> Option<usize> {
        match (*self.structs.get(name)?)? {
            StructState::Read(index) => index,
            StructState::Reading => {
                self.checker.refuse(at, format!("`{name}` holds itself, so it would have no end"))
            }
            StructState::Unread(element) => {
                self.structs.insert(name.into(), Some(StructState::Reading));
                self.checker.allow_attributes(element, &["name"]);
                let index = self.record(name, Role::Struct, element, element.children.iter());
                self.structs.insert(name.into(), Some(StructState::Read(index)));
                index
            }
        }
    }

    fn packet(&mut self, id: u16, name: &str, element: &'a Element) {
        self.checker.allow_attributes(element, &["name", "channel", "to", "relay"]);
        let to = self.direction(name, element).unwrap_or(Direction::Either);
        let channel = self.checker.choice(element, "channel", &CHANNELS).unwrap_or(Channel::Ordered);
        for (count, opposite) in self.newest.iter_mut().zip([Direction::Client, Direction::Server]) {
            if channel == Channel::Newest && to != opposite {
                *count += 1;
                if *count == MAX_NEWEST_PACKETS + 1 {
                    let rule = format!("at most {MAX_NEWEST_PACKETS} packets each way can be `newest`");
                    self.checker.report(element.at, format!("{rule}; choose another channel"));
                }
            }
        }
        let relay = self.relay(element, to);
        self.record(name, Role::Message { id, to, channel, relay }, element, element.children.iter());
    }

    fn call(&mut self, id: u16, name: &str, element: &'a Element) {
        self.checker.allow_attributes(element, &["name", "to", "timeout-ms"]);
        let to = self.direction(name, element).unwrap_or(Direction::Server);
        let timeout_ms = self.checker.integer(element, "timeout-ms", (1, MAX_TIMEOUT_MS)).map(|ms| ms as u32);
        let (results, arguments): (Vec<_>, Vec<_>) =
            element.children.iter().partition(|tag| tag.tag == "result");
        if let Some(second) = results.get(1) {
            self.checker.report(second.at, "a call has one <result>; put all of its fields in the first");
        }
        let result = results.first().and_then(|result| {
            self.checker.allow_attributes(result, &[]);
            let fields = Some(&result.children).filter(|fields| !fields.is_empty())?;
            self.record(&format!("{name}Result"), Role::Result, result, fields.iter())
        });
        self.record(name, Role::Call { id, to, timeout_ms, result }, element, arguments.into_iter());
    }

    fn direction(&mut self, name: &str, element: &Element) -> Option<Direction> {
        let words =
            [("server", Direction::Server), ("client", Direction::Client), ("either", Direction::Either)];
        let by_prefix = match name.get(..2) {
            Some("C_") => Some(Direction::Server),
            Some("S_") => Some(Direction::Client),
            _ => None,
        };
        self.checker.choice(element, "to", &words).or(by_prefix)
    }

    /// Reads fields into a new record.
    pub(crate) fn record(
        &mut self,
        name: &str,
        role: Role,
        element: &Element,
        children: impl Iterator<Item = &'a Element>,
    ) -> Option<usize> {
        if self.depth > MAX_SCHEMA_DEPTH {
            return self.checker.refuse(element.at, too_deep());
        }
        self.depth += 1;
        let container = if matches!(role, Role::Call { .. }) { Container::Call } else { Container::Message };
        let fields = self.fields(name, container, children);
        self.depth -= 1;

        let extent = self.total_extent(&fields);
        if extent.depth > MAX_SCHEMA_DEPTH {
            return self.checker.refuse(element.at, too_deep());
        } else if extent.values > MAX_SCHEMA_VALUES {
            let rule =
                format!("with its structs written out, this is over the limit of {MAX_SCHEMA_VALUES} values");
            return self.checker.refuse(element.at, format!("{rule}; use lists"));
        }
        self.model.records.push(Record { name: name.into(), role, fields, extent });
        Some(self.model.records.len() - 1)
    }

    fn total_extent(&self, fields: &[Field]) -> Extent {
        fields.iter().map(|field| self.model.extent(&field.ty)).fold(Extent::default(), |sum, one| Extent {
            values: sum.values + one.values,
            depth: sum.depth.max(one.depth),
            borrows: sum.borrows || one.borrows,
        })
    }
}

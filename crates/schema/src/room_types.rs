//! Reads the types of room. Each is a struct whose fields are the options that a room is created with.

use crate::model::{Model, Type};
use crate::reader::SchemaReader;
use crate::xml::Element;

impl SchemaReader<'_> {
    pub(crate) fn room_type(&mut self, name: &str, element: &Element) {
        let Some(index) = self.named_struct(name, element.at) else { return };
        self.model.room_types.push(index);
        // Players filter rooms by their options, so each option is one plain value.
        for field in &self.model.records[index].fields {
            if !matches!(
                field.ty,
                Type::Bool | Type::Int(..) | Type::Float(_) | Type::Text(_) | Type::Enum(_)
            ) {
                let allowed = "a bool, an integer, a float, a string or an enum";
                let message = format!("an option is {allowed}, and is not optional; change `{}`", field.name);
                self.checker.report(element.at, message);
            }
        }
    }
}

impl Model {
    pub(crate) fn room_type_names(&self) -> impl Iterator<Item = &str> {
        self.room_types.iter().map(|&index| &*self.records[index].name)
    }
}

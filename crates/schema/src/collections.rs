//! Reads the lists and the maps of an entity. Their items are encoded like the fields of a message.

use roomcast_wire::limits::MAX_COLLECTION_ITEMS;

use crate::fields::Container;
use crate::model::{Int, Type};
use crate::reader::SchemaReader;
use crate::xml::Element;

impl<'a> SchemaReader<'a> {
    /// Reads a `<list>` or a `<map>`. If its items need a record, that record is named `item`.
    pub(crate) fn collection(&mut self, item: &str, element: &'a Element) -> Option<Type> {
        if let Some(write) = element.get("write").filter(|write| write.value.eq_ignore_ascii_case("owner")) {
            self.checker
                .report(write.at, format!("only the server changes a <{}>; remove `write`", element.tag));
        }
        let max = self.checker.required(element, "max").and_then(|_| {
            self.checker.integer(element, "max", (1, MAX_COLLECTION_ITEMS as i128)).map(|max| max as u32)
        });
        if element.tag == "list" {
            return Some(Type::List(Box::new(self.item(item, element, &element.children)?), max?));
        }
        let Some((key, values)) = element.children.split_first().filter(|(_, values)| !values.is_empty())
        else {
            return self
                .checker
                .refuse(element.at, "a <map> holds a field for its key, and then its value's fields");
        };
        let key = self.key(key);
        let value = self.item(item, element, values);
        Some(Type::Map(Box::new(key?), Box::new(value?), max?))
    }

    fn key(&mut self, element: &Element) -> Option<Type> {
        let tag = &*element.tag;
        self.check_field_tag(element, Container::Message)?;
        let is_exact =
            Int::from_tag(tag).is_some() || matches!(tag, "bool" | "enum" | "string" | "player" | "entity");
        if !is_exact || element.get("optional").is_some() {
            let allowed = "an integer, a bool, an enum, a string, a player or an entity";
            return self.checker.refuse(element.at, format!("a map's key is {allowed}, and is not optional"));
        }
        self.shared_type(element, Container::Message)
    }
}

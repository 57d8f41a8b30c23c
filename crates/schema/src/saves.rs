//! Reads what a game saves, and finds the changes that would lose saved data.

use crate::model::{Entity, Model, Type};
use crate::reader::SchemaReader;
use crate::xml::Element;

impl SchemaReader<'_> {
    /// Returns whether a field is saved. `by_default` applies if the field does not say.
    pub(crate) fn is_saved(&mut self, field: &Element, by_default: bool) -> bool {
        if field.get("saved").is_some() { self.checker.flag(field, "saved") } else { by_default }
    }

    /// Checks the saved fields of a kind.
    pub(crate) fn check_saved(&mut self, element: &Element, entity: &Entity, is_player: bool) {
        for field in &entity.fields {
            let name = &field.name;
            let message = match (is_player, entity.is_saved, field.is_saved) {
                (true, _, true) if self.model.holds_id(&field.ty) => format!(
                    "a player takes `{name}` to other rooms, where the id in it means nothing; \
                     give that field saved=\"false\""
                ),
                (false, false, true) => {
                    format!("`{name}` is saved, but its entity is not; add saved=\"true\" to the <entity>")
                }
                (false, true, false) if name.eq_ignore_ascii_case("position") => {
                    "a saved entity keeps its position; remove that field's `saved`".into()
                }
                _ => continue,
            };
            let declared = |child: &&Element| child.get("name").is_some_and(|it| it.value == *name);
            self.checker.report(element.children.iter().find(declared).unwrap_or(element).at, message);
        }
    }

    /// Reads the `state` of the `<room>`. The structs must have been read.
    pub(crate) fn room_state(&mut self, room: &Element) {
        let Some(name) = room.get("state") else { return };
        if self.structs.contains_key(&name.value) {
            self.model.room_state = self.named_struct(&name.value, name.at);
        } else {
            let known = self.structs.keys().map(String::as_str);
            self.checker.report_unknown::<()>(name.at, "struct", &name.value, known);
        }
    }
}

impl Model {
    /// Returns whether each room is saved.
    pub(crate) fn saves_rooms(&self) -> bool {
        self.room.is_some_and(|room| room.is_saved)
            || self.room_state.is_some()
            || self.entities.iter().any(|entity| entity.is_saved)
    }

    pub(crate) fn saves_anything(&self) -> bool {
        self.saves_rooms() || self.entities[0].fields.iter().any(|field| field.is_saved)
    }

    /// Returns the name of the struct that holds the game's own saved state.
    pub(crate) fn room_state_name(&self) -> Option<&str> {
        self.room_state.map(|index| &*self.records[index].name)
    }

    fn holds_id(&self, ty: &Type) -> bool {
        match ty {
            Type::Player | Type::Entity | Type::Parent => true,
            Type::Record(index) => self.records[*index].fields.iter().any(|field| self.holds_id(&field.ty)),
            Type::List(inner, _) | Type::Optional(inner) => self.holds_id(inner),
            Type::Map(key, value, _) => self.holds_id(key) || self.holds_id(value),
            _ => false,
        }
    }
}

/// Returns what `older` saves, and `newer` still has but does not save. Removals and changes of type are breaking changes
/// for clients too, and are not repeated here.
pub(crate) fn no_longer_saved(older: &Model, newer: &Model) -> Vec<String> {
    let mut changes = Vec::new();
    for old in &older.entities {
        let Some(new) = newer.entities.iter().find(|new| new.name == old.name) else { continue };
        if old.is_saved && !new.is_saved {
            changes.push(format!("the entity `{}` is no longer saved", old.name));
            continue;
        }
        for field in old.fields.iter().filter(|field| field.is_saved) {
            if new.fields.iter().any(|new| new.name == field.name && !new.is_saved) {
                changes.push(format!("the field `{}.{}` is no longer saved", old.name, field.name));
            }
        }
    }
    if let Some(state) = older.room_state_name().filter(|&state| newer.room_state_name() != Some(state)) {
        changes.push(format!("the room's saved state is no longer `{state}`"));
    }
    changes
}

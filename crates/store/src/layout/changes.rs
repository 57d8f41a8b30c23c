//! Finds the changes between two layouts that would lose saved data.

use super::{Layout, Member, Steps, Type, find};

impl Layout {
    /// Returns a sentence for each thing that `older` can save, and this layout cannot hold.
    pub(crate) fn losses(&self, older: &Self) -> Vec<String> {
        let mut losses = Losses(Vec::new());
        losses.members(&older.player.name, &older.player.fields, &self.player.fields);
        for (what, older, newer) in
            [("entity", &older.entities, &self.entities), ("room type", &older.room_types, &self.room_types)]
        {
            for (name, old) in older {
                match newer.get(name) {
                    Some(new) => losses.members(name, old, new),
                    None => losses.gone(what, name),
                }
            }
        }
        if let Some(old) = &older.state {
            match self.state.as_ref().filter(|new| new.name == old.name) {
                Some(new) => losses.members(&old.name, &old.fields, &new.fields),
                None => losses.gone("room state", &old.name),
            }
        }
        losses.0
    }
}

struct Losses(Vec<String>);

impl Losses {
    fn gone(&mut self, what: &str, path: &str) {
        self.0.push(format!("the {what} `{path}` is removed, renamed or no longer saved"));
    }

    fn members(&mut self, owner: &str, old: &[Member], new: &[Member]) {
        for Member { name, ty, .. } in old {
            let path = format!("{owner}.{name}");
            match find(new, name) {
                Some(new) => self.value(&path, ty, &new.ty),
                None => self.gone("field", &path),
            }
        }
        for added in new.iter().filter(|new| find(old, &new.name).is_none() && !has_default(&new.ty)) {
            self.0
                .push(format!("the new field `{owner}.{}` has no default, and is not optional", added.name));
        }
    }

    fn value(&mut self, path: &str, old: &Type, new: &Type) {
        match (old, new) {
            (Type::Struct(old), Type::Struct(new)) => self.members(path, old, new),
            (Type::Enum(old), Type::Enum(new)) => {
                for name in old.names.values().filter(|name| new.number(name).is_none()) {
                    self.0.push(format!("the value `{name}` of `{path}` is removed or renamed"));
                }
            }
            (Type::Optional(old), Type::Optional(new)) => self.value(path, old, new),
            (_, Type::Optional(new)) => self.value(path, old, new),
            _ if !holds(new, old) => self.0.push(format!("`{path}` was {old}, and is now {new}")),
            (Type::List { item: old, .. }, Type::List { item: new, .. }) => {
                self.value(&format!("{path}[]"), old, new);
            }
            (Type::Map { key: old_key, value: old, .. }, Type::Map { key: new_key, value: new, .. }) => {
                self.value(&format!("{path}[key]"), old_key, new_key);
                self.value(&format!("{path}[]"), old, new);
            }
            _ => {}
        }
    }
}

fn has_default(ty: &Type) -> bool {
    match ty {
        Type::Player | Type::Entity => false,
        Type::Struct(members) => members.iter().all(|member| has_default(&member.ty)),
        _ => true,
    }
}

/// Returns whether `new` holds every value of `old`, apart from the items of a list or a map.
fn holds(new: &Type, old: &Type) -> bool {
    use Type::*;
    let covers =
        |new: &Steps, old: &Steps| new.min <= old.min && new.max >= old.max && new.precision <= old.precision;
    let covers_all =
        |new: &[Steps; 3], old: &[Steps; 3]| new.iter().zip(old).all(|(new, old)| covers(new, old));
    match (new, old) {
        (Bool, Bool) | (Player, Player) | (Entity, Entity) => true,
        (Double, Double | Float(_)) | (Float(None), Float(_)) => true,
        (Vector(None), Vector(_)) | (Rotation(None), Rotation(_)) => true,
        (Integer { min, max, .. }, Integer { min: old_min, max: old_max, .. }) => {
            min <= old_min && max >= old_max
        }
        (Float(Some(new)), Float(Some(old))) => covers(new, old),
        (Vector(Some(new)), Vector(Some(old))) => covers_all(new, old),
        (Rotation(Some(new)), Rotation(Some(old))) => new <= old,
        (Motion { axes, max_speed }, Motion { axes: old_axes, max_speed: old_speed }) => {
            covers_all(axes, old_axes) && max_speed >= old_speed
        }
        (Spin { precision, max_speed }, Spin { precision: old_precision, max_speed: old_speed }) => {
            precision <= old_precision && max_speed >= old_speed
        }
        (String(new), String(old))
        | (Bytes(new), Bytes(old))
        | (List { max: new, .. }, List { max: old, .. })
        | (Map { max: new, .. }, Map { max: old, .. }) => new >= old,
        _ => false,
    }
}

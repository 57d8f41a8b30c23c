//! Reads what each room opens with: its settings and its effect pools.

use roomcast_wire::limits::{
    DEFAULT_EFFECT_CEILING, DEFAULT_EFFECT_LIFETIME, MAX_EFFECT_NAME_BYTES, MAX_EFFECT_POOLS, MAX_ENTITIES,
    MAX_GRACE_PERIOD, MAX_PLAYERS,
};

use crate::model::{Effect, RoomSettings};
use crate::reader::SchemaReader;
use crate::xml::Element;

const MAX_LIFETIME_MS: i128 = 3_600_000;

impl SchemaReader<'_> {
    pub(crate) fn room(&mut self, element: &Element) {
        self.checker.allow_attributes(element, &["max-players", "grace-seconds", "saved", "state"]);
        self.checker.require_no_children(element);
        let max_players = self.checker.integer(element, "max-players", (1, MAX_PLAYERS as i128));
        let grace = self.checker.integer(element, "grace-seconds", (0, MAX_GRACE_PERIOD.as_secs().into()));
        let settings = RoomSettings {
            max_players: max_players.map(|max| max as usize),
            grace_seconds: grace.map(|seconds| seconds as u64),
            is_saved: self.checker.flag(element, "saved"),
        };
        if self.model.room.replace(settings).is_some() {
            self.checker.report(element.at, "a schema has one <room>; put all the settings in the first");
        }
    }

    pub(crate) fn effect(&mut self, name: String, element: &Element) {
        self.checker.allow_attributes(element, &["name", "count", "ceiling", "lifetime-ms"]);
        self.checker.require_no_children(element);
        if name.len() > MAX_EFFECT_NAME_BYTES {
            let rule = format!("an effect's name has at most {MAX_EFFECT_NAME_BYTES} bytes of UTF-8");
            self.checker.report(element.at, format!("{rule}; shorten it"));
        }
        if self.model.effects.len() == MAX_EFFECT_POOLS {
            self.checker
                .report(element.at, format!("the schema is over the limit of {MAX_EFFECT_POOLS} effects"));
        }
        let count = self.checker.integer(element, "count", (0, MAX_ENTITIES as i128));
        let ceiling =
            self.checker.integer(element, "ceiling", (count.unwrap_or(0).max(1), MAX_ENTITIES as i128));
        let lifetime_ms = self.checker.integer(element, "lifetime-ms", (1, MAX_LIFETIME_MS));
        self.model.effects.push(Effect {
            name,
            count: count.unwrap_or(0) as usize,
            ceiling: ceiling.map_or(DEFAULT_EFFECT_CEILING, |ceiling| ceiling as usize),
            lifetime_ms: lifetime_ms.map_or(DEFAULT_EFFECT_LIFETIME.as_millis() as u64, |ms| ms as u64),
        });
    }
}

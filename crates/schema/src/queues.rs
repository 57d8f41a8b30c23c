//! Reads the matchmaking queues. They are rules of the server, so they are not part of the fingerprint.

use std::collections::HashSet;

use roomcast_wire::limits::{
    DEFAULT_TICKET_TIMEOUT, MAX_MATCH_SIZE, MAX_QUEUE_NAME_BYTES, MAX_QUEUES, MAX_TICKET_TIMEOUT,
};

use crate::defaults::Literal;
use crate::model::{Queue, Rating, Type};
use crate::reader::SchemaReader;
use crate::xml::{Attribute, Element};

const ATTRIBUTES: [&str; 8] =
    ["name", "size", "teams", "room-type", "rating", "rating-window", "widen-per-second", "timeout-seconds"];

const MAX_RATING_WINDOW: f64 = 1e9;

impl SchemaReader<'_> {
    /// Reads every `<queue>`. The entities and the types of room must have been read.
    pub(crate) fn queues(&mut self, root: &Element) {
        let mut names = HashSet::new();
        for (index, element) in root.children.iter().filter(|element| element.tag == "queue").enumerate() {
            if index == MAX_QUEUES {
                self.checker
                    .report(element.at, format!("the schema is over the limit of {MAX_QUEUES} queues"));
            }
            let name = self.checker.name(element, &mut names).unwrap_or_default();
            self.queue(name, element);
        }
    }

    fn queue(&mut self, name: String, element: &Element) {
        self.checker.allow_attributes(element, &ATTRIBUTES);
        self.checker.require_no_children(element);
        if name.len() > MAX_QUEUE_NAME_BYTES {
            let rule = format!("a queue's name has at most {MAX_QUEUE_NAME_BYTES} bytes of UTF-8");
            self.checker.report(element.at, format!("{rule}; shorten it"));
        }
        let room_type = element.get("room-type").and_then(|name| self.queue_room_type(name));
        let rating = self.rating(element);
        let timeout =
            self.checker.integer(element, "timeout-seconds", (1, MAX_TICKET_TIMEOUT.as_secs().into()));
        let timeout_seconds = timeout.map_or(DEFAULT_TICKET_TIMEOUT.as_secs(), |seconds| seconds as u64);
        if let Some((size, teams)) = self.size_and_teams(element) {
            self.model.queues.push(Queue { name, size, teams, room_type, rating, timeout_seconds });
        }
    }

    fn size_and_teams(&mut self, element: &Element) -> Option<(usize, usize)> {
        let at = self.checker.required(element, "size")?.at;
        let size = self.checker.integer(element, "size", (1, MAX_MATCH_SIZE as i128))? as usize;
        let teams = self.checker.integer(element, "teams", (1, size as i128)).unwrap_or(1) as usize;
        if !size.is_multiple_of(teams) {
            let message = format!("{size} players do not make {teams} equal teams; change `size` or `teams`");
            return self.checker.refuse(at, message);
        }
        if let Some(max) = self.model.room.and_then(|room| room.max_players).filter(|&max| max < size) {
            let message = format!("a room holds only {max} players; lower `size`, or raise `max-players`");
            return self.checker.refuse(at, message);
        }
        Some((size, teams))
    }

    fn queue_room_type(&mut self, name: &Attribute) -> Option<String> {
        if self.model.room_type_names().any(|known| known == name.value) {
            return Some(name.value.clone());
        }
        self.checker.report_unknown(name.at, "room type", &name.value, self.model.room_type_names())
    }

    fn rating(&mut self, element: &Element) -> Option<Rating> {
        let Some(Attribute { at, value: name, .. }) = element.get("rating") else {
            let stray = element.get("rating-window").or(element.get("widen-per-second"))?;
            let message = format!("`{}` needs a `rating`; name a saved field of the players", stray.name);
            return self.checker.refuse(stray.at, message);
        };
        let window = self.checker.real(element, "rating-window", 0.0, MAX_RATING_WINDOW);
        let widen_per_second = match element.get("widen-per-second") {
            Some(_) => self.checker.real(element, "widen-per-second", 0.0, MAX_RATING_WINDOW),
            None => Some(0.0),
        };
        let fields = &self.model.entities.first()?.fields;
        let Some(field) = fields.iter().find(|field| field.name == *name) else {
            let known = fields.iter().map(|field| &*field.name);
            return self.checker.report_unknown(*at, "field of the players,", name, known);
        };
        let nearest_zero = match field.ty {
            Type::Int(_, range) => range.map_or(0, |(min, max)| 0.clamp(min, max)) as f64,
            Type::Float(Some(steps)) => 0f64.clamp(steps.min, steps.max),
            _ => {
                return self
                    .checker
                    .refuse(*at, format!("`{name}` is not a number; name an integer or a float"));
            }
        };
        if !field.is_saved {
            let message = format!("a rating is read from the player's save; add saved=\"true\" to `{name}`");
            return self.checker.refuse(*at, message);
        }
        if field.is_written_by_owner {
            let message = format!("a player could choose its own rating; remove `write` from `{name}`");
            return self.checker.refuse(*at, message);
        }
        let default = match field.default {
            Some(Literal::Int(number)) => number as f64,
            Some(Literal::Real(number)) => number,
            _ => nearest_zero,
        };
        Some(Rating { field: name.clone(), default, window: window?, widen_per_second: widen_per_second? })
    }
}

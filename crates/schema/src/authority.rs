//! Reads the attributes that give clients authority: relayed packets, and entities that clients own.

use roomcast_wire::limits::{DEFAULT_SPAWNS_PER_PLAYER, DEFAULT_SPAWNS_PER_ROOM, MAX_ENTITIES};
use roomcast_wire::table::{OwnerLeaves, RelayTo, SpawnQuota};

use crate::keywords::{OWNER_LEAVES, OWNERSHIPS, RELAYS};
use crate::model::{Authority, Direction, Relay};
use crate::reader::SchemaReader;
use crate::xml::Element;

/// The attributes of an `<entity>` that the players' kind cannot have.
pub(crate) const AUTHORITY_ATTRIBUTES: [&str; 5] =
    ["spawn", "max-per-player", "max-per-room", "ownership", "owner-leaves"];

impl SchemaReader<'_> {
    pub(crate) fn relay(&mut self, packet: &Element, direction: Direction) -> Relay {
        let to = match self.checker.choice(packet, "relay", &RELAYS) {
            None if direction != Direction::Client => return Relay::Unspecified,
            None | Some(None) => return Relay::Never,
            Some(Some(to)) => to,
        };
        if direction == Direction::Client {
            self.checker
                .report(packet.at, "no client can send this packet; remove `relay`, or add to=\"either\"");
        }
        let names_recipient = |field: &Element| field.tag == "player" && field.get("optional").is_none();
        if to == RelayTo::Player && !packet.children.first().is_some_and(names_recipient) {
            let rule = "its first field must be a <player> that is not optional, which names the recipient";
            self.checker.report(packet.at, format!("this packet is relayed to one player, so {rule}"));
        }
        Relay::To(to)
    }

    pub(crate) fn is_written_by_owner(&mut self, element: &Element) -> Option<bool> {
        self.checker.choice(element, "write", &[("server", false), ("owner", true)])
    }

    pub(crate) fn authority(&mut self, entity: &Element, is_player: bool, is_saved: bool) -> Authority {
        let default = Authority::default();
        if is_player {
            for attribute in AUTHORITY_ATTRIBUTES.iter().filter_map(|name| entity.get(name)) {
                let rule = "a player's own entity comes and goes with that player";
                self.checker.report(attribute.at, format!("{rule}; remove `{}`", attribute.name));
            }
            return default;
        }
        let spawn = self.checker.choice(entity, "spawn", &[("server", false), ("client", true)]);
        let mut limit = |name: &str, default: u32| {
            if let Some(attribute) = entity.get(name).filter(|_| spawn != Some(true)) {
                self.checker.report(
                    attribute.at,
                    format!("`{name}` limits what clients spawn; add spawn=\"client\""),
                );
            }
            self.checker.integer(entity, name, (1, MAX_ENTITIES as i128)).map_or(default, |max| max as u32)
        };
        let per_player = limit("max-per-player", DEFAULT_SPAWNS_PER_PLAYER);
        let per_room = limit("max-per-room", DEFAULT_SPAWNS_PER_ROOM.max(per_player));
        Authority {
            client_spawns: (spawn == Some(true)).then_some(SpawnQuota { per_player, per_room }),
            ownership: self.checker.choice(entity, "ownership", &OWNERSHIPS).unwrap_or(default.ownership),
            owner_leaves: self
                .checker
                .choice(entity, "owner-leaves", &OWNER_LEAVES)
                // Every owner leaves when the room closes, and that must not delete a saved entity.
                .unwrap_or(if is_saved { OwnerLeaves::Keep } else { default.owner_leaves }),
        }
    }
}

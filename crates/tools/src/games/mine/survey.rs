//! The `Survey` call (RPC), which lists what is visible to a player. The list is computed independently of
//! replication, so that a client can check its view. The call changes nothing, and reveals nothing that is not also
//! replicated to the player.

use std::time::Duration;

use roomcast::{PlayerId, Refusal, Room, Sector};

use super::combat::TARGETS;
use super::monsters::BREEDS;
use super::terrain::{SECTOR_METRES, SIGHT_SECTORS};
use super::{EFFECTS, Player, Playing, Sighting, SurveyResult, combat, terrain};

/// The minimum time between two surveys by one player.
pub(super) const PERIOD: Duration = Duration::from_millis(250);

/// The search radius around the centre of a sector. It reaches past the far corners of the visible sectors, including
/// their margins.
const SEARCH_METRES: f32 = 1.5 * (SIGHT_SECTORS as f32 + 0.75) * SECTOR_METRES;

/// Answers surveys. It reuses the memory of its lists from one survey to the next.
#[derive(Debug)]
pub(super) struct Surveyor(SurveyResult);

impl Default for Surveyor {
    fn default() -> Self {
        Self(SurveyResult { entities: Vec::new(), effects: Vec::new(), ore: 0, bag: Vec::new() })
    }
}

impl Surveyor {
    pub(super) fn survey(&mut self, room: &Room, player: PlayerId) -> Result<&SurveyResult, Refusal> {
        let centre = room.sector(player).ok_or(Refusal::NotFound)?;
        let is_in_sight = |sector: Sector| sector.distance(centre) <= SIGHT_SECTORS.into();
        let near =
            TARGETS.iter().flat_map(|&(kind, _)| room.near(kind, terrain::centre_of(centre), SEARCH_METRES));
        let entities = near.filter(|&(entity, _)| room.sector(entity).is_some_and(is_in_sight));
        self.0.entities.clear();
        self.0.entities.extend(entities.map(|(entity, position)| {
            let quarry = || BREEDS.iter().find_map(|breed| room.get(entity, breed.quarry)?);
            let amount = combat::amount(room, entity);
            let player = room.owner(entity).or_else(quarry);
            Sighting { entity, position, amount, player }
        }));

        let effects = room.effects().filter(|&(_, _, position)| is_in_sight(terrain::sector_at(position)));
        self.0.effects.clear();
        self.0.effects.extend(effects.filter_map(|(_, name, position)| {
            Some(Playing { pool: EFFECTS.iter().position(|&(pool, _)| pool == name)? as u8, position })
        }));
        self.0.ore = room.get(player, Player::ORE).unwrap_or(0);
        self.0.bag.clear();
        self.0
            .bag
            .extend(room.list(player, Player::BAG).ok_or(Refusal::NotFound)?.iter().map(|(_, stack)| stack));
        Ok(&self.0)
    }
}

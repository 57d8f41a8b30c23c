//! The inventory. Each piece of ore that a player mines goes into its bag, which is a replicated list of stacks.

use roomcast::{EntityId, Room, WorldError};

use super::combat::HitEvent;
use super::{OreKind, Player, Stack};

const PIECES_PER_STACK: u8 = 20;

pub(super) fn subscribe(room: &mut Room) {
    room.subscribe(|room, hit: &HitEvent| match hit.detail {
        Some(ore_kind) if room.kind(hit.attacker) == Some(Player::KIND) => {
            Ok(add(room, hit.attacker, ore_kind)?)
        }
        _ => Ok(()),
    });
}

/// Adds a piece to a stack that has room, or starts a stack. A piece that does not fit in the bag is lost.
fn add(room: &mut Room, miner: EntityId, ore_kind: OreKind) -> Result<(), WorldError> {
    let bag = room.list(miner, Player::BAG).ok_or(WorldError::NotFound)?;
    let open = bag.iter().find(|(_, stack)| stack.ore_kind == ore_kind && stack.pieces < PIECES_PER_STACK);
    let mut bag = room.list_mut(miner, Player::BAG)?;
    let added = match open {
        Some((index, stack)) => bag.set(index, Stack { pieces: stack.pieces + 1, ..stack }),
        None => bag.push(Stack { ore_kind, pieces: 1 }),
    };
    if added == Err(WorldError::CollectionFull) { Ok(()) } else { added }
}

//! The rules of the bank. There is no code that loads or writes a save: `bank.xml` says what is saved, and all that one
//! hook changes is committed together.

use roomcast::{App, Game, Incoming, Joiner, PlayerId, Refusal, Request, Room, SavedState};

use super::protocol::*;

pub const STARTING_GOLD: u64 = 10_000;

pub fn app() -> App {
    // The room's saved piles exist already.
    App::new(SCHEMA, |room| Bank { vault: room.saved_state().unwrap_or(Vault { gold: 0 }) })
}

struct Bank {
    vault: Vault,
}

impl Game for Bank {
    fn join(&mut self, room: &mut Room, joiner: &Joiner<'_>) -> Result<(), String> {
        if !joiner.has_save {
            deposit(room, joiner.player, STARTING_GOLD).map_err(|error| error.to_string())?;
        }
        Ok(())
    }

    // A refusal undoes nothing, so each call checks all that can fail before its first change.
    fn call(&mut self, room: &mut Room, from: PlayerId, request: Request<'_>) -> Result<(), Refusal> {
        if let Some((Trade { number, to, gold }, responder)) = request.read()? {
            room.avatar(to).ok_or(Refusal::NotFound)?;
            if room.get(from, Player::LAST_TRADE) >= Some(number) {
                return Err(Refusal::NotAllowed);
            }
            withdraw(room, from, gold)?;
            deposit(room, to, gold)?;
            room.set(from, Player::LAST_TRADE, number)?;
            room.when_saved(move |_: &mut Self, room, saved| match saved {
                Ok(()) => room.answer(responder, &()).expect("an empty answer can be sent"),
                Err(error) => room.refuse(responder, error.into()),
            })?;
        } else if let Some((DropGold { gold }, responder)) = request.read()? {
            let left = balance_after(room, from, gold)?;
            let pile = room.spawn(Pile::KIND, room.position(from).ok_or(Refusal::NotFound)?)?;
            room.set(pile, Pile::GOLD, gold)?;
            room.set(from, Player::GOLD, left)?;
            room.answer(responder, &())?;
        } else if let Some((PickUp { pile }, responder)) = request.read()? {
            deposit(room, from, room.get(pile, Pile::GOLD).ok_or(Refusal::NotFound)?)?;
            room.despawn(pile)?;
            room.answer(responder, &())?;
        } else if let Some((Donate { gold }, responder)) = request.read()? {
            withdraw(room, from, gold)?;
            self.vault.gold += gold;
            room.answer(responder, &())?;
        } else if let Some((Audit {}, responder)) = request.read()? {
            room.answer(responder, &AuditResult { vault: self.vault.gold, holders: holders(room) })?;
        } else {
            return Err(Refusal::Unknown);
        }
        Ok(())
    }

    fn message(&mut self, room: &mut Room, from: PlayerId, message: Incoming<'_>) -> Result<(), Refusal> {
        let travel: C_Travel<'_> = message.read()?.ok_or(Refusal::Unknown)?;
        Ok(room.transfer(from, travel.room.parse().or(Err(Refusal::Malformed))?, &[])?)
    }

    fn save(&self, state: &mut SavedState<'_>) {
        state.write(&self.vault);
    }
}

fn balance_after(room: &Room, player: PlayerId, price: u64) -> Result<u64, Refusal> {
    room.get(player, Player::GOLD).and_then(|gold| gold.checked_sub(price)).ok_or(Refusal::NotAllowed)
}

fn withdraw(room: &mut Room, player: PlayerId, gold: u64) -> Result<(), Refusal> {
    Ok(room.set(player, Player::GOLD, balance_after(room, player, gold)?)?)
}

fn deposit(room: &mut Room, player: PlayerId, gold: u64) -> Result<(), Refusal> {
    let balance = room.get(player, Player::GOLD).ok_or(Refusal::NotFound)?;
    Ok(room.set(player, Player::GOLD, balance + gold)?)
}

fn holders(room: &Room) -> Vec<Holder> {
    let holders_of = |(kind, gold)| {
        room.entities(kind).filter_map(move |entity| {
            Some(Holder { entity, position: room.position(entity)?, gold: room.get(entity, gold)? })
        })
    };
    [(Player::KIND, Player::GOLD), (Pile::KIND, Pile::GOLD)].into_iter().flat_map(holders_of).collect()
}

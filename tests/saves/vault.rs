//! A game in which gold moves between players, piles and the room, and helpers for playing it.

use std::cell::RefCell;
use std::time::Duration;

use roomcast::host::{Access, JoinError, ReservationRequest};
use roomcast::{
    App, ClientId, EntityId, Game, Joiner, List, PlayerId, Reason, Refusal, Request, Room, SavedState,
    Sectors, SimClient, Simulator, Vec3,
};

use crate::protocol::{Give, GiveResult, Ledger, Pile, Player, SCHEMA};

pub const SECOND: Duration = Duration::from_secs(1);

thread_local!(static LOG: RefCell<Vec<String>> = RefCell::default());

pub fn log(line: impl Into<String>) {
    LOG.with_borrow_mut(|log| log.push(line.into()));
}

/// Takes the hooks that have run on this thread.
pub fn take_log() -> Vec<String> {
    LOG.take()
}

#[derive(Default)]
pub struct Vault {
    pub fees: u32,
    pub notes: Vec<Vec<u8>>,
    /// Makes a gift panic between taking the gold and giving it.
    pub is_broken: bool,
}

pub fn app() -> App {
    App::new(SCHEMA, |room| {
        if room.name() == "plains" {
            room.set_sectors(Sectors::new(50.0)).unwrap();
        }
        room.set_max_spectators(1);
        Vault { fees: room.saved_state().map_or(0, |ledger: Ledger| ledger.fees), ..Vault::default() }
    })
}

pub fn add_gold(room: &mut Room, player: PlayerId, amount: i32) -> Result<(), Refusal> {
    let gold = room.get(player, Player::GOLD).ok_or(Refusal::NotFound)?;
    Ok(room.set(player, Player::GOLD, gold.checked_add_signed(amount).ok_or(Refusal::Exhausted)?)?)
}

pub fn drop_pile(room: &mut Room, player: PlayerId, gold: u32) -> Result<EntityId, Refusal> {
    add_gold(room, player, -(gold as i32))?;
    let pile = room.spawn(Pile::KIND, Vec3::X)?;
    room.set(pile, Pile::GOLD, gold)?;
    Ok(pile)
}

impl Game for Vault {
    fn joins_as_spectator(&mut self, _: &mut Room, _: ClientId, user_data: &[u8]) -> bool {
        user_data == b"watch"
    }

    fn join(&mut self, room: &mut Room, joiner: &Joiner<'_>) -> Result<(), String> {
        log(format!("join {} has_save={}", joiner.client_id, joiner.has_save));
        if joiner.user_data == b"fined" {
            add_gold(room, joiner.player, -1).unwrap();
            self.fees += 1;
            return Err("pay and go".into());
        }
        Ok(())
    }

    fn resume(&mut self, room: &mut Room, player: PlayerId) {
        log(format!("resume {}", room.client_id(player).unwrap()));
    }

    fn leave(&mut self, room: &mut Room, player: PlayerId, reason: Reason) {
        log(format!("leave {} {}", room.client_id(player).unwrap(), reason.label()));
    }

    fn close(&mut self, _: &mut Room) {
        log("close");
    }

    fn call(&mut self, room: &mut Room, from: PlayerId, request: Request<'_>) -> Result<(), Refusal> {
        let (Give { to }, responder) = request.read()?.ok_or(Refusal::Unknown)?;
        room.avatar(to).ok_or(Refusal::NotFound)?;
        add_gold(room, from, -3)?;
        assert!(!self.is_broken, "half of a gift");
        add_gold(room, to, 2)?;
        self.fees += 1;
        let gifts = room.get(from, Player::GIFTS).unwrap() + 1;
        room.set(from, Player::GIFTS, gifts)?;
        Ok(room.when_saved(move |_: &mut Self, room, saved| match saved {
            Ok(()) => room.answer(responder, &GiveResult { gifts }).unwrap(),
            Err(error) => {
                log(format!("{error:?}"));
                room.refuse(responder, error.into());
            }
        })?)
    }

    fn save(&self, state: &mut SavedState<'_>) {
        let notes: Vec<&[u8]> = self.notes.iter().map(Vec::as_slice).collect();
        state.write(&Ledger { fees: self.fees, notes: List::from(&notes[..]) });
    }
}

/// Connects a client, and waits until it has entered or has been refused.
pub fn enter_with(sim: &mut Simulator, room: &str, id: u64, user_data: &[u8]) -> SimClient {
    let client = sim.connect(room, ClientId(id), user_data);
    assert!(
        sim.run_until(|sim| sim.client(client).player().is_some() || sim.client(client).ending().is_some())
    );
    client
}

pub fn enter(sim: &mut Simulator, room: &str, id: u64) -> (SimClient, PlayerId) {
    let client = enter_with(sim, room, id, &[]);
    (client, sim.player(client))
}

/// Reserves a place as a host does before it gives out a token. It asks again for up to ten seconds while the room loads.
pub fn reserve(sim: &mut Simulator, room: &str, id: u64, access: Access) -> Result<bool, JoinError> {
    let started = sim.now();
    let request = ReservationRequest {
        client_id: ClientId(id),
        room: room.parse().unwrap(),
        access,
        is_schema_known: true,
        address: None,
        deadline: started + 30 * SECOND,
    };
    loop {
        match sim.core_mut().reserve(request) {
            Err(JoinError::Loading) if sim.now() < started + 10 * SECOND => sim.run(SECOND / 100),
            result => return result,
        }
    }
}

pub fn room<'a>(sim: &'a mut Simulator, name: &str) -> &'a mut Room {
    sim.game::<Vault>(name).unwrap().1
}

pub fn vault<'a>(sim: &'a mut Simulator, name: &str) -> &'a mut Vault {
    sim.game(name).unwrap().0
}

/// Logs a client in, and returns the gold that it has.
pub fn gold_at_login(sim: &mut Simulator, name: &str, id: u64) -> u32 {
    let (_, player) = enter(sim, name, id);
    room(sim, name).get(player, Player::GOLD).unwrap()
}

pub fn ending(sim: &mut Simulator, client: SimClient) -> Reason {
    assert!(sim.run_until(|sim| sim.client(client).ending().is_some()));
    sim.client(client).ending().unwrap().reason
}

/// Removes every client, and waits until the room has closed and saved.
pub fn empty(sim: &mut Simulator, name: &str) {
    room(sim, name).close();
    sim.run(SECOND);
    assert!(sim.room(name).is_none() && sim.core().closing_rooms().is_empty());
}

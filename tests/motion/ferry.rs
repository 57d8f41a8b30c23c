//! The game for these tests and for the C# client's. The room's name chooses a variant:
//!
//! - In "raft", the deck is a motion and a spin. In "carousel", it also turns so fast, and players stand so far out,
//!   that their steps in the world count as teleports. In every other room, the game moves the deck in each tick.
//! - In "moves", clients send their positions. In every other room, they send inputs.

use std::collections::BTreeMap;

use roomcast::{
    App, ClientId, EntityId, Game, Incoming, Joiner, Motion, Movement, PlayerId, Quat, Refusal, Room, Spin,
    To, Vec3,
};

use super::protocol::{Bolt, C_Act, Dart, Deck, Player, Raft, S_Fired, S_Struck, SCHEMA, Shot};

/// The speeds, in metres per second.
pub const DECK_SPEED: f32 = 4.0;
pub const WALKING_SPEED: f32 = 2.0;
pub const BOLT_SPEED: f32 = 40.0;
/// How fast the deck turns, in radians per second.
pub const TURN_RATE: f32 = 0.5;
/// Where a bolt starts. It flies along the X axis.
pub const MUZZLE: Vec3 = Vec3::new(0.0, 1.0, 50.0);
/// A spectator's user data.
pub const SPECTATOR: &[u8] = b"watch";

/// The movement step, which the room and the clients share.
pub fn walk(position: Vec3, act: &C_Act, seconds: f32) -> Vec3 {
    position + act.walk * WALKING_SPEED * seconds
}

/// Returns the place on the deck at which a player starts.
pub fn seat(player: PlayerId) -> Vec3 {
    Vec3::new(2.0 + player.get() as f32, 0.0, 1.0)
}

pub struct Ferry {
    pub deck: EntityId,
    /// Each player's place on the deck after each of its inputs.
    pub places: BTreeMap<PlayerId, Vec<Vec3>>,
    /// The bolts and darts in flight, each with the distance of its wall.
    shots: Vec<(EntityId, f32)>,
}

pub fn app() -> App {
    App::new(SCHEMA, Ferry::open)
}

impl Ferry {
    fn open(room: &mut Room) -> Self {
        // This limit is below the deck's speed, so it would refuse moves if being carried counted.
        room.set_movement(if room.name() == "moves" { Movement::TopSpeed(3.0) } else { Movement::Inputs });
        room.set_max_spectators(1);
        let is_raft = room.name() == "raft" || room.name() == "carousel";
        let turn_rate = if room.name() == "carousel" { 2.0 } else { TURN_RATE };
        let deck = room.spawn(if is_raft { Raft::KIND } else { Deck::KIND }, Vec3::ZERO).unwrap();
        if is_raft {
            room.set(deck, Raft::POSITION, Motion { position: Vec3::ZERO, velocity: Vec3::X * DECK_SPEED })
                .unwrap();
            room.set(deck, Raft::HEADING, Spin { rotation: Quat::IDENTITY, velocity: Vec3::Y * turn_rate })
                .unwrap();
        }
        Self { deck, places: BTreeMap::new(), shots: Vec::new() }
    }

    /// Returns a player's offset from the deck.
    pub fn place(&self, room: &Room, player: PlayerId) -> Vec3 {
        self.heading(room).inverse() * (room.position(player).unwrap() - room.position(self.deck).unwrap())
    }

    fn heading(&self, room: &Room) -> Quat {
        room.get(self.deck, Deck::HEADING)
            .unwrap_or_else(|| room.get(self.deck, Raft::HEADING).unwrap().rotation)
    }

    /// A shot at a distance of 0 is refused.
    fn fire(&mut self, room: &mut Room, player: PlayerId, shot: Shot) -> Result<(), Refusal> {
        if shot.metres == 0 {
            return Ok(());
        }
        let bolt = room.spawn(if shot.dart { Dart::KIND } else { Bolt::KIND }, MUZZLE)?;
        room.set_owner(bolt, Some(player))?;
        room.set(bolt, if shot.dart { Dart::KEY } else { Bolt::KEY }, shot.key)?;
        if !shot.dart {
            room.set(bolt, Bolt::POSITION, Motion { position: MUZZLE, velocity: Vec3::X * BOLT_SPEED })?;
        }
        room.set(player, Player::SHOTS, room.get(player, Player::SHOTS).unwrap().wrapping_add(1))?;
        self.shots.push((bolt, shot.metres.into()));
        Ok(room.send(To::Everyone, &S_Fired { bolt })?)
    }
}

impl Game for Ferry {
    fn joins_as_spectator(&mut self, _: &mut Room, _: ClientId, user_data: &[u8]) -> bool {
        user_data == SPECTATOR
    }

    fn join(&mut self, room: &mut Room, joiner: &Joiner<'_>) -> Result<(), String> {
        if room.is_spectator(joiner.player) {
            return Ok(());
        }
        let place = seat(joiner.player) * if room.name() == "carousel" { 10.0 } else { 1.0 };
        let position = room.position(self.deck).unwrap() + self.heading(room) * place;
        room.set_position(joiner.player, position).unwrap();
        room.set(joiner.player, Player::DECK, Some(self.deck)).map_err(|error| error.to_string())
    }

    fn input(&mut self, room: &mut Room, player: PlayerId, input: Incoming<'_>) -> Result<(), Refusal> {
        let act: C_Act = input.read()?.ok_or(Refusal::Unknown)?;
        let from = room.position(player).ok_or(Refusal::NotFound)?;
        room.set_position(player, walk(from, &act, room.tick_period().as_secs_f32()))?;
        if room.kind(self.deck).is_some() {
            let place = self.place(room, player);
            self.places.entry(player).or_default().push(place);
        }
        act.shot.map_or(Ok(()), |shot| self.fire(room, player, shot))
    }

    fn tick(&mut self, room: &mut Room) {
        let seconds = room.tick_period().as_secs_f32();
        if room.kind(self.deck) == Some(Deck::KIND) {
            let heading = Quat::from_rotation_y(TURN_RATE * room.time().as_secs_f32());
            let position = room.position(self.deck).unwrap() + heading * Vec3::X * DECK_SPEED * seconds;
            room.set_position(self.deck, position).unwrap();
            room.set(self.deck, Deck::HEADING, heading).unwrap();
        }
        self.shots.retain(|&(bolt, wall)| {
            let Some(mut position) = room.position(bolt) else { return false };
            if room.kind(bolt) == Some(Dart::KIND) {
                position.x += BOLT_SPEED * seconds;
                room.set_position(bolt, position).unwrap();
            } else {
                room.set(bolt, Bolt::GLOWS, position.x > wall / 2.0).unwrap();
            }
            if position.x >= wall {
                room.send(To::Everyone, &S_Struck { bolt }).unwrap();
                room.play_effect("spark", position).unwrap();
                room.despawn(bolt).unwrap();
            }
            position.x < wall
        });
    }
}

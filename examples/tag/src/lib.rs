use std::time::Duration;

use roomcast::{App, Game, Movement, PlayerId, Refusal, Request, Room, To};

pub mod bot;

include!(concat!(env!("OUT_DIR"), "/game.rs"));

pub const REACH: f32 = 1.5;
pub const TOP_SPEED: f32 = 6.0;

#[derive(Default)]
struct Tag {
    it: Option<PlayerId>,
    truce_until: Duration,
}

pub fn app() -> App {
    App::new(SCHEMA, |room| {
        room.set_movement(Movement::TopSpeed(TOP_SPEED));
        Tag::default()
    })
}

impl Game for Tag {
    fn tick(&mut self, room: &mut Room) {
        if !self.it.is_some_and(|it| room.players().contains(&it)) {
            self.it = room.players().first().copied();
        }
        room.for_each_player(|room, player| {
            room.set(player, Player::IT, self.it == Some(player)).expect("a player has this field");
        });
    }

    fn call(&mut self, room: &mut Room, from: PlayerId, request: Request<'_>) -> Result<(), Refusal> {
        let (Catch { target }, responder) = request.read()?.ok_or(Refusal::Unknown)?;
        let (here, there) = room.position(from).zip(room.position(target)).ok_or(Refusal::NotFound)?;
        if self.it != Some(from) || target == from || here.distance(there) > REACH {
            return Err(Refusal::NotAllowed);
        }
        if room.time() < self.truce_until {
            return Err(Refusal::TooFrequent);
        }
        self.it = Some(target);
        self.truce_until = room.time() + Duration::from_secs(2);
        let score = room.get(from, Player::SCORE).unwrap_or(0);
        room.set(from, Player::SCORE, score + 1)?;
        room.send(To::Everyone, &S_Tagged { by: from, target })?;
        Ok(room.answer(responder, &())?)
    }
}

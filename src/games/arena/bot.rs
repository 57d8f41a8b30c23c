//! `arena`'s bots. The truth is the last move that each sent.

use roomcast::games::bots::{Brain, Ledger, Turn, Views, is_same_place};
use roomcast::{Client, Rng, Schema, Vec3};

use super::{HALF_FLOOR, Moves, Walker};

/// One bot.
#[derive(Debug)]
pub struct Bot(Walker);

impl Brain for Bot {
    const SCHEMA: Schema = super::SCHEMA;
    type Shared = Moves;

    fn new(rng: Rng, _: &mut Client) -> Self {
        Self(Walker::new(rng, HALF_FLOOR))
    }

    fn play(&mut self, turn: Turn<'_, Moves>) -> Option<Vec3> {
        let to = self.0.step(*turn.shared, turn.now, turn.client.tick_period()?)?;
        turn.client.move_to(to).ok().map(|()| to)
    }

    fn views(&self, client: &Client, room: usize, ledger: &Ledger) -> Views {
        let mut views = Views::default();
        for (player, truth) in ledger.players(room) {
            views.count(client.position(player).zip(truth).is_some_and(|(seen, is)| is_same_place(seen, is)));
        }
        views
    }
}

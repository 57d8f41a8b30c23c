//! Recordings of rooms with bots, spectators and entities that are hidden from single viewers.

use super::*;
use crate::{ClientId, Reason};

/// A bot wanders. It is hidden at random from each viewer, and the spectators follow it.
struct Show {
    bot: PlayerId,
    hides_from_spectators: bool,
}

impl Game for Show {
    fn joins_as_spectator(&mut self, _: &mut Room, _: ClientId, user_data: &[u8]) -> bool {
        user_data == b"watch"
    }

    fn leave(&mut self, room: &mut Room, _: PlayerId, _: Reason) {
        room.kick(self.bot, "");
        self.bot = room.add_bot().unwrap();
    }

    fn tick(&mut self, room: &mut Room) {
        let position = Vec3::X * room.rng().within(-40.0..40.0);
        room.set_position(self.bot, position).unwrap();
        for viewer in [room.players(), room.spectators()].concat() {
            let mut is_hidden = room.rng().chance(0.5);
            if room.is_spectator(viewer) {
                room.set_viewpoint(viewer, position).unwrap();
                is_hidden &= self.hides_from_spectators;
            }
            room.set_hidden_from(self.bot, viewer, is_hidden).unwrap();
        }
    }
}

fn show(hides_from_spectators: bool) -> App {
    App::new(arena::SCHEMA, move |room| {
        room.set_max_spectators(2);
        Show { bot: room.add_bot().unwrap(), hides_from_spectators }
    })
}

#[test]
fn a_match_with_bots_and_spectators_verifies_unless_the_game_hides_something_else() {
    let mut harness = Harness::new(show(true));
    harness.sim.set_conditions(Conditions::default().loss(0.1).latency(SECOND / 25));
    let player = harness.sim.join("lobby");
    let [early, late] = [1, 2].map(|id| harness.sim.connect("lobby", ClientId(id), b"watch"));
    harness.play(&[player, early, late], 2);
    assert_eq!(harness.sim.room("lobby").unwrap().spectators().len(), 2);
    harness.sim.client_mut(early).leave();
    harness.play(&[player, late], 2);
    let path = harness.finish().remove(0);
    verified(&path, show(true), Ending::Whole);
    assert!(replay(&path, show(false)).first_differing_tick.is_some());
}

//! A recording verifies after its schema has grown.

use super::*;
use crate::{Event, Incoming, Job, Movement, Pending, Request, WorkError};

#[path = "../../../../tests/growth/generated/rpg1.rs"]
mod rpg1;
#[path = "../../../../tests/growth/generated/rpg2.rs"]
mod rpg2;

/// Defines the same rules for one version of the schema. Everything that a client sends changes the state. The tokens
/// give the new fields of a stack their values.
macro_rules! game {
    ($module:ident, $schema:ident, $($extra:tt)*) => {
        mod $module {
            use super::$schema::*;
            use super::*;

            struct Load;

            impl Job for Load {
                type Worker = ();
                type Output = Stack;

                fn run(self, (): &mut ()) -> Result<Stack, WorkError> {
                    Ok(Stack { gem: Gem::Opal, count: 77, $($extra)* })
                }
            }

            struct Rules(Option<(PlayerId, Pending<PickResult>)>, u16);

            impl Game for Rules {
                fn message(&mut self, room: &mut Room, from: PlayerId, message: Incoming<'_>) -> Result<(), Refusal> {
                    let C_Say { text, .. } = message.read()?.ok_or(Refusal::Unknown)?;
                    self.0 = Some((from, room.call(from, &Pick {})));
                    let store = move |_: &mut Self, room: &mut Room, stack: Result<Stack, _>| {
                        room.list_mut(from, Player::BAG).unwrap().push(stack.unwrap()).unwrap()
                    };
                    room.start_job(Load, store).unwrap();
                    Ok(room.set(from, Player::HP, text.len() as u16)?)
                }

                fn call(&mut self, room: &mut Room, from: PlayerId, request: Request<'_>) -> Result<(), Refusal> {
                    let (Buy { gem, .. }, _) = request.read()?.ok_or(Refusal::Unknown)?;
                    Ok(room.list_mut(from, Player::BAG)?.push(Stack { gem, count: self.1, $($extra)* })?)
                }

                fn input(&mut self, room: &mut Room, player: PlayerId, input: Incoming<'_>) -> Result<(), Refusal> {
                    let C_Walk { x, .. } = input.read()?.ok_or(Refusal::Unknown)?;
                    Ok(room.set_position(player, Vec3::X * f32::from(x))?)
                }

                fn tick(&mut self, room: &mut Room) {
                    if let Some((player, call)) = &mut self.0
                        && let Some(picked) = call.try_take()
                    {
                        room.set(*player, Player::CHARM, picked.unwrap().gem).unwrap();
                    }
                }
            }

            /// `count` is what a purchase puts in the bag.
            pub(super) fn app(count: u16) -> App {
                let open = move |room: &mut Room| {
                    room.set_movement(Movement::Inputs);
                    Rules(None, count)
                };
                App::new(SCHEMA, open).worker(|| Ok(()))
            }
        }
    };
}

game!(first, rpg1,);
game!(second, rpg2, bound: false);

/// A message that has the id of `C_Say`, and that is malformed only in the first version.
struct Garbled;

impl crate::Message for Garbled {
    const ID: u16 = <rpg1::C_Say as crate::Message>::ID;
}

impl crate::codec::Encode for Garbled {
    fn encode(&self, writer: &mut crate::codec::Writer<'_>) -> Result<(), crate::InvalidValue> {
        rpg2::C_Say { volume: 200, text: "hello" }.encode(writer)
    }
}

#[test]
fn a_recording_verifies_under_a_grown_schema_and_still_notices_changed_rules() {
    let mut harness = Harness::new(first::app(1));
    let client = harness.sim.join("lobby");
    let peer = harness.sim.client_mut(client);
    peer.send(&rpg1::C_Say { text: "hey" }).unwrap();
    peer.send(&Garbled).unwrap();
    peer.send_input(&rpg1::C_Walk { x: 9 }).unwrap();
    peer.call(&rpg1::Buy { gem: rpg1::Gem::Opal });
    let mut spawn = peer.spawn(rpg1::Wolf::KIND, Vec3::Y, &[rpg1::Wolf::RAGE.with(4)]);
    harness.sim.run(SECOND);
    let wolf = spawn.try_take().unwrap().unwrap();
    harness.sim.client_mut(client).set(wolf, rpg1::Wolf::RAGE, 5).unwrap();
    for event in harness.sim.take_events(client) {
        let Event::Call(question) = event else { continue };
        let (rpg1::Pick {}, responder) = question.read().unwrap().unwrap();
        harness.sim.client_mut(client).answer(responder, &rpg1::PickResult { gem: rpg1::Gem::Opal }).unwrap();
    }
    harness.sim.run(SECOND);
    let player = harness.sim.player(client);
    let room = harness.sim.room("lobby").unwrap();
    let state =
        (room.get(player, rpg1::Player::CHARM), room.position(player), room.get(wolf, rpg1::Wolf::RAGE));
    assert_eq!(state, (Some(rpg1::Gem::Opal), Some(Vec3::X * 9.0), Some(5)));
    assert_eq!(room.list(player, rpg1::Player::BAG).unwrap().len(), 2);

    let path = harness.finish().remove(0);
    verified(&path, first::app(1), Ending::Whole);
    verified(&path, second::app(1), Ending::Whole);
    for changed in [first::app(2), second::app(2)] {
        assert!(replay(&path, changed).first_differing_tick.is_some());
    }
}

#[test]
fn a_recording_of_a_larger_schema_is_refused_by_name() {
    let mut harness = Harness::new(second::app(1));
    harness.sim.join("lobby");
    let error = Replay::open(&harness.finish()[0], &[first::app(1)]).err().unwrap();
    assert!(error.to_string().contains("the packet `S_Weather` was removed or renamed"), "{error}");
}

#[cfg(feature = "schema")]
#[test]
fn a_recording_opens_after_a_change_that_only_the_fingerprint_covers() {
    struct NoRules;
    impl Game for NoRules {}
    let app = |attributes: &str| {
        let text = format!(r#"<entity name="Flag" {attributes}/>"#);
        let definition = crate::schema::Definition::parse("game.xml", text.as_bytes()).unwrap();
        App::new(definition.schema(), |_| NoRules)
    };
    let mut harness = Harness::new(app(""));
    harness.sim.join("lobby");
    verified(&harness.finish()[0], app(r#"everywhere="true""#), Ending::Whole);
}

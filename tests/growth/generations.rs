//! Clients of three versions share a room whose server has the middle version, over links that lose packets.

use roomcast::codec::{Decode, Encode};
use roomcast::{
    App, CallError, Event, Game, Incoming, Interpolation, Joiner, Movement, PlayerId, Predictor, Refusal,
    Request, Rng, Room, Schema, SimClient, Simulator, Team, To, Vec3,
};

use crate::rpg2::{
    Buy, BuyResult, C_Say, C_Walk, Chest, Gem, Pick, Ping, Player, S_Said, S_Weather, Stack, Stamina, Wolf,
};
use crate::{SECOND, connect, lossy, parse, rpg1, rpg2, rpg3, wait};

#[derive(Default)]
pub struct Rpg {
    versions: Vec<u32>,
}

impl Game for Rpg {
    fn join(&mut self, room: &mut Room, joiner: &Joiner<'_>) -> Result<(), String> {
        assert_eq!(room.schema_version(joiner.player), Some(joiner.schema_version));
        self.versions.push(joiner.schema_version);
        room.set_team(joiner.player, Some(Team(1))).unwrap();
        room.set(joiner.player, Player::HP, 900).unwrap();
        Ok(())
    }

    fn message(&mut self, room: &mut Room, by: PlayerId, message: Incoming<'_>) -> Result<(), Refusal> {
        let C_Say { volume, text } = message.read()?.ok_or(Refusal::Unknown)?;
        if text.is_empty() {
            return Err(Refusal::NotAllowed);
        }
        room.send(To::Everyone, &S_Weather { rain: true })?;
        Ok(room.send(To::Everyone, &S_Said { volume, by, text })?)
    }

    fn call(&mut self, room: &mut Room, from: PlayerId, request: Request<'_>) -> Result<(), Refusal> {
        let (Buy { gem, count }, responder) = request.read()?.ok_or(Refusal::Unknown)?;
        room.list_mut(from, Player::BAG)?.push(Stack { bound: false, gem, count: count.into() })?;
        Ok(room.answer(responder, &BuyResult { sale: true, price: 100 * u32::from(count) + gem as u32 })?)
    }

    fn input(&mut self, room: &mut Room, player: PlayerId, input: Incoming<'_>) -> Result<(), Refusal> {
        let C_Walk { sprint, x } = input.read()?.ok_or(Refusal::Unknown)?;
        let step = Vec3::X * f32::from(x) * if sprint { 2.0 } else { 1.0 };
        room.set_position(player, room.position(player).unwrap() + step * 0.01)?;
        Ok(room.set_predicted(player, &Stamina { resting: true, left: 200 })?)
    }
}

pub fn app() -> App {
    App::new(rpg2::SCHEMA, |_| Rpg::default())
}

fn party(seed: u64) -> (Simulator, [SimClient; 3]) {
    let mut sim = Simulator::new(app(), seed);
    sim.set_conditions(lossy());
    let clients = [(1, rpg1::SCHEMA), (2, rpg2::SCHEMA), (3, rpg3::SCHEMA)]
        .map(|(id, schema)| connect(&mut sim, id, schema));
    sim.run(2 * SECOND);
    (sim, clients)
}

fn room(sim: &mut Simulator) -> &mut Room {
    sim.game::<Rpg>("lobby").unwrap().1
}

#[test]
fn the_game_reads_each_clients_version() {
    let (mut sim, _) = party(1);
    assert_eq!(sim.game::<Rpg>("lobby").unwrap().0.versions, [1, 2, 3]);
}

#[test]
fn each_client_sees_the_fields_that_it_knows_and_defaults_for_the_others() {
    for seed in 0..5 {
        let (mut sim, [old, same, new]) = party(seed);
        let hero = sim.player(new);
        let chest = room(&mut sim).spawn(Chest::KIND, Vec3::Y).unwrap();
        let wolf = room(&mut sim).spawn(Wolf::KIND, Vec3::Z).unwrap();
        for step in 1..=60 {
            let room = room(&mut sim);
            room.set(hero, Player::LEVEL, step).unwrap();
            room.set(hero, Player::HP, 10 * u16::from(step)).unwrap();
            room.set(hero, Player::MANA, step.into()).unwrap();
            room.set(wolf, Wolf::RAGE, 3 * step).unwrap();
            room.set_position(wolf, Vec3::X * f32::from(step)).unwrap();
            sim.run(SECOND / 30);
        }
        sim.run(2 * SECOND);

        let client = sim.client(old);
        assert_eq!(client.get(hero, rpg1::Player::HP), Some(600));
        assert_eq!(client.get(wolf, rpg1::Wolf::RAGE), Some(180));
        assert_eq!(client.position(wolf), Some(Vec3::X * 60.0));
        assert_eq!((client.kind(wolf), client.kind(chest)), (Some(rpg1::Wolf::KIND), None));

        assert_eq!(sim.client(same).get(wolf, Wolf::NICKNAME).unwrap().as_str(), "Rex");

        let client = sim.client(new);
        assert_eq!(client.get(hero, rpg3::Player::LEVEL), Some(60));
        assert_eq!(client.get(hero, rpg3::Player::MANA), Some(60));
        assert_eq!(client.get(hero, rpg3::Player::HP), Some(600));
        assert_eq!(client.get(hero, rpg3::Player::SPEED), Some(4.5));
        assert!(client.map(hero, rpg3::Player::QUESTS).unwrap().is_empty());
        assert_eq!(client.kind(chest), Some(rpg3::Chest::KIND));

        let appeared = |event: &Event| matches!(*event, Event::Appeared { entity, .. } if entity == chest);
        assert!(!sim.take_events(old).iter().any(appeared));
    }
}

#[test]
fn an_unknown_enum_value_is_its_fallback_or_nothing() {
    let (mut sim, [old, _, new]) = party(2);
    let hero = sim.player(old);
    for (gem, read) in
        [(Gem::Jade, Some(rpg1::Gem::Opal)), (Gem::Onyx, None), (Gem::Ruby, Some(rpg1::Gem::Ruby))]
    {
        room(&mut sim).set(hero, Player::CHARM, gem).unwrap();
        sim.run(2 * SECOND);
        assert_eq!(sim.client(old).get(hero, rpg1::Player::CHARM), read);
        assert_eq!(sim.client(new).get(hero, rpg3::Player::CHARM).map(|gem| gem as i32), Some(gem as i32));
    }

    let wolf = room(&mut sim).spawn(Wolf::KIND, Vec3::Z).unwrap();
    for (count, gem) in (1..).zip([Gem::Onyx, Gem::Jade, Gem::Opal]) {
        room(&mut sim).list_mut(hero, Player::BAG).unwrap().push(Stack { bound: false, gem, count }).unwrap();
        room(&mut sim).map_mut(wolf, Wolf::LOOT).unwrap().insert(gem, count as u8).unwrap();
    }
    sim.run(2 * SECOND);
    let bag = sim.client(old).list(hero, rpg1::Player::BAG).unwrap();
    let opals = |count| rpg1::Stack { gem: rpg1::Gem::Opal, count };
    assert_eq!((bag.len(), bag.iter().collect()), (3, vec![(1, opals(2)), (2, opals(3))]));
    // A key never falls back, because it would then equal another key.
    let loot = sim.client(old).map(wolf, rpg1::Wolf::LOOT).unwrap();
    assert_eq!((loot.len(), loot.get(&rpg1::Gem::Opal)), (1, Some(3)));
    assert_eq!(sim.client(new).map(wolf, rpg3::Wolf::LOOT).unwrap().get(&rpg3::Gem::Pearl), None);
}

#[test]
fn messages_gain_and_lose_fields_and_unknown_ones_are_skipped() {
    let (mut sim, [old, _, new]) = party(3);
    let [ada, cy] = [old, new].map(|client| sim.player(client));
    sim.client_mut(old).send(&rpg1::C_Say { text: "hi" }).unwrap();
    sim.client_mut(old).send(&rpg1::Wave { times: 2 }).unwrap();
    sim.run(2 * SECOND);
    sim.client_mut(new).send(&rpg3::C_Dance {}).unwrap();
    sim.client_mut(new).send(&rpg3::C_Say { volume: 9, text: "" }).unwrap();
    sim.client_mut(new).send(&rpg3::C_Say { volume: 9, text: "HO" }).unwrap();
    sim.client_mut(new).send(&rpg3::Wave { left: true, times: 5 }).unwrap();
    sim.run(3 * SECOND);

    let heard = |events: Vec<Event>, show: fn(&roomcast::Mail) -> String| -> Vec<String> {
        let describe = |event| match event {
            Event::Message(message) | Event::Relayed { message, .. } => Some(show(&message)),
            Event::MessageRefused { id, refusal } => Some(format!("{id} {refusal:?}")),
            _ => None,
        };
        events.into_iter().filter_map(describe).collect()
    };
    let by_old = heard(sim.take_events(old), |mail| match mail.read::<rpg1::S_Said>().unwrap() {
        Some(said) => format!("{:?}", (said.by, said.text)),
        None => format!("{:?}", mail.read::<rpg1::Wave>().unwrap().unwrap()),
    });
    assert_eq!(
        by_old,
        [format!("{:?}", (ada, "hi")), format!("{:?}", (cy, "HO")), "Wave { times: 5 }".into()]
    );

    let by_new =
        heard(sim.take_events(new), |mail| match (mail.read::<rpg3::S_Said>(), mail.read::<rpg3::Wave>()) {
            (Ok(Some(said)), _) => format!("{:?}", (said.volume, said.to, said.text)),
            (_, Ok(Some(wave))) => format!("{wave:?}"),
            _ => format!("{:?}", mail.read::<rpg3::S_Weather>().unwrap().unwrap()),
        });
    let rain = "S_Weather { rain: true }";
    let wave = "Wave { left: false, times: 2 }";
    assert_eq!(
        by_new,
        [rain, r#"(3, None, "hi")"#, wave, "1 Unknown", "3 NotAllowed", rain, r#"(9, None, "HO")"#]
    );
}

#[test]
fn calls_work_in_both_directions() {
    let (mut sim, [old, _, new]) = party(4);
    let unknown = CallError::Refused(Refusal::Unknown);
    let call = sim.client_mut(old).call(&rpg1::Buy { gem: rpg1::Gem::Opal });
    assert_eq!(wait(&mut sim, call), Ok(rpg1::BuyResult { price: 101 }));
    // The answer waits for the list that the call has changed.
    assert_eq!(sim.client(old).list(sim.player(old), rpg1::Player::BAG).unwrap().len(), 1);
    let call = sim.client_mut(new).call(&rpg3::Buy { gem: rpg3::Gem::Pearl, count: 4 });
    assert_eq!(wait(&mut sim, call), Ok(rpg3::BuyResult { sale: true, price: 400 + Gem::Jade as u32 }));
    let call = sim.client_mut(new).call(&rpg3::Craft {});
    assert_eq!(wait(&mut sim, call), Err(unknown));

    let ada = sim.player(old);
    let ping = room(&mut sim).call(ada, &Ping {});
    assert_eq!(wait(&mut sim, ping), Err(unknown));
    let pick = room(&mut sim).call(ada, &Pick {});
    sim.run(2 * SECOND);
    let asked = sim
        .take_events(old)
        .into_iter()
        .filter_map(|event| if let Event::Call(call) = event { Some(call) } else { None });
    let [question] = &asked.collect::<Vec<_>>()[..] else { panic!("only the known call is an event") };
    let (rpg1::Pick {}, responder) = question.read().unwrap().unwrap();
    sim.client_mut(old).answer(responder, &rpg1::PickResult { gem: rpg1::Gem::Opal }).unwrap();
    assert_eq!(wait(&mut sim, pick), Ok(rpg2::PickResult { why: "habit".into(), gem: Gem::Opal }));
}

#[test]
fn clients_spawn_and_set_what_the_server_knows() {
    let (mut sim, [old, _, new]) = party(5);
    let spawn = sim.client_mut(old).spawn(rpg1::Wolf::KIND, Vec3::X, &[rpg1::Wolf::RAGE.with(4)]);
    let wolf = wait(&mut sim, spawn).unwrap();
    assert_eq!(room(&mut sim).get(wolf, Wolf::RAGE), Some(4));
    let spawn = sim.client_mut(new).spawn(rpg3::Boat::KIND, Vec3::X, &[]);
    assert!(matches!(wait(&mut sim, spawn), Err(CallError::Refused(_))));

    let hero = sim.client(new).avatar(sim.player(new)).unwrap();
    sim.client_mut(new).set(hero, rpg3::Player::CHARM, rpg3::Gem::Pearl).unwrap();
    sim.client_mut(new).set(hero, rpg3::Player::SPEED, 1.0).unwrap();
    sim.client_mut(new).set(hero, rpg3::Player::HP, 1).unwrap();
    sim.run(3 * SECOND);
    assert_eq!(room(&mut sim).get(hero, Player::CHARM), Some(Gem::Jade));
    assert_eq!(room(&mut sim).get(hero, Player::HP), Some(900));
    let refused = sim.take_events(new).into_iter().filter_map(|event| match event {
        Event::SetRefused { fields, .. } => {
            Some((fields.contains(rpg3::Player::SPEED), fields.contains(rpg3::Player::HP)))
        }
        _ => None,
    });
    assert_eq!(refused.collect::<Vec<_>>(), [(true, false), (false, true)]);
}

#[test]
fn inputs_and_predicted_state_are_translated() {
    let (mut sim, [old, ..]) = party(6);
    room(&mut sim).set_movement(Movement::Inputs);
    let mut predictor = Predictor::<rpg1::C_Walk, rpg1::Stamina>::new(rpg1::Stamina { left: 0 });
    for _ in 0..120 {
        sim.run(SECOND / 60);
        let now = sim.now();
        sim.client_mut(old).begin_frame(now);
        predictor
            .update(sim.client_mut(old), &rpg1::C_Walk { x: 10 }, |me, walk, _| {
                me.position.x += f32::from(walk.x) * 0.01
            })
            .unwrap();
    }
    assert_eq!(predictor.predicted().unwrap().state, rpg1::Stamina { left: 200 });
    let ada = sim.player(old);
    assert!((4.0..6.1).contains(&room(&mut sim).position(ada).unwrap().x));
}

/// Returns the state that a client of the first version predicts from, when the room sets `state`.
fn predicted<S: Clone + for<'a> Decode<'a>>(
    schema: Schema,
    state: impl Encode + Copy + Send + Sync + 'static,
    initial: S,
) -> S {
    struct Setting<T>(T);
    impl<T: Encode + 'static> Game for Setting<T> {
        fn input(&mut self, room: &mut Room, player: PlayerId, _: Incoming<'_>) -> Result<(), Refusal> {
            Ok(room.set_predicted(player, &self.0)?)
        }
    }
    let open = move |room: &mut Room| {
        room.set_movement(Movement::Inputs);
        Setting(state)
    };
    let mut sim = Simulator::new(App::new(schema, open), 1);
    let old = connect(&mut sim, 1, rpg1::SCHEMA);
    let mut predictor = Predictor::new(initial);
    for _ in 0..120 {
        sim.run(SECOND / 60);
        let now = sim.now();
        sim.client_mut(old).begin_frame(now);
        predictor.update(sim.client_mut(old), &rpg1::C_Walk { x: 0 }, |_, _, _| {}).unwrap();
    }
    predictor.predicted().unwrap().state.clone()
}

#[test]
fn predicted_state_may_be_a_renamed_struct_or_a_packet_and_is_never_misread() {
    let renamed = parse(&include_str!("schemas/rpg2.xml").replace(r#""Stack""#, r#""Pile""#)).schema();
    let stack = Stack { bound: true, gem: Gem::Opal, count: 9 };
    assert_eq!(
        predicted(renamed, stack, rpg1::Stack { gem: rpg1::Gem::Ruby, count: 1 }),
        rpg1::Stack { gem: rpg1::Gem::Opal, count: 9 }
    );
    assert_eq!(predicted(rpg2::SCHEMA, C_Walk { sprint: true, x: 5 }, rpg1::C_Walk { x: 0 }).x, 5);
    // The bits of `Ruby` in the second version are those of `Opal` in the first.
    assert_eq!(predicted(rpg2::SCHEMA, Gem::Ruby, rpg1::Gem::Ruby), rpg1::Gem::Ruby);
}

#[test]
fn an_old_client_follows_a_map_through_hiding_delayed_events_and_transfers() {
    for seed in 0..10 {
        let mut sim = Simulator::new(app(), seed);
        sim.set_conditions(lossy());
        let old = connect(&mut sim, 1, rpg1::SCHEMA);
        sim.client_mut(old).set_interpolation(Interpolation::default().delay_events(seed % 2 == 0));
        let run_frames = |sim: &mut Simulator, frames: usize| {
            for _ in 0..frames {
                sim.run(SECOND / 30);
                let now = sim.now();
                sim.client_mut(old).begin_frame(now);
            }
        };
        let opals =
            |sim: &Simulator, wolf| sim.client(old).map(wolf, rpg1::Wolf::LOOT)?.get(&rpg1::Gem::Opal);
        let mut rng = Rng::new(seed);
        for (name, next) in [("lobby", "cave"), ("cave", "lobby")] {
            let player = sim.player(old);
            let wolf = sim.game::<Rpg>(name).unwrap().1.spawn(Wolf::KIND, Vec3::Z).unwrap();
            // The count is odd exactly while the wolf is hidden.
            for count in
                (0..100).map(|step| 2 * step + u8::from(rng.chance(0.3))).chain([200]).collect::<Vec<_>>()
            {
                let room = sim.game::<Rpg>(name).unwrap().1;
                room.set_hidden_from(wolf, player, count % 2 == 1).unwrap();
                room.map_mut(wolf, Wolf::LOOT).unwrap().insert(Gem::Opal, count).unwrap();
                run_frames(&mut sim, 1 + rng.below(8));
                let seen = opals(&sim, wolf);
                assert_eq!(seen.map(|count| count % 2), sim.client(old).kind(wolf).map(|_| 0), "{seen:?}");
            }
            run_frames(&mut sim, 60);
            assert_eq!(opals(&sim, wolf), Some(200));
            sim.game::<Rpg>(name).unwrap().1.transfer(player, next.parse().unwrap(), &[]).unwrap();
            run_frames(&mut sim, 90);
            assert_eq!(sim.room(next).unwrap().schema_version(sim.player(old)), Some(1));
        }
    }
}

#[test]
fn effects_reach_a_client_that_knows_fewer_kinds() {
    let (mut sim, [old, ..]) = party(7);
    room(&mut sim).add_effect_pool(roomcast::EffectPool::new("spark", 1)).unwrap();
    let played = sim.client_mut(old).play_effect("spark", Vec3::Y);
    let played = wait(&mut sim, played).unwrap();
    let is_it = |event: &Event| matches!(*event, Event::EffectStarted { effect, position: Vec3::Y, .. } if effect == played);
    assert!(sim.take_events(old).iter().any(is_it));
}

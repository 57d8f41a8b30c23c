//! Lists and maps as replicated fields.

use std::collections::BTreeMap;
use std::time::Duration;

use roomcast::{
    App, Client, ClientId, Conditions, EntityId, Event, FarDetail, Game, InvalidValue, Rng, Room, Sectors,
    SimClient, Simulator, Vec3, WorldError,
};

use crate::rpg3::{Gem, Player, PlayerQuests, S_Weather, SCHEMA, Stack, Wolf};
use crate::{SECOND, lossy, parse};

struct NoRules;

impl Game for NoRules {}

fn simulator(seed: u64, open: fn(&mut Room)) -> Simulator {
    let app = App::new(SCHEMA, move |room| {
        room.set_grace_period(30 * SECOND);
        open(room);
        NoRules
    });
    Simulator::new(app, seed)
}

fn room(sim: &mut Simulator) -> &mut Room {
    sim.game::<NoRules>("lobby").unwrap().1
}

fn rubies(count: usize) -> Stack {
    Stack { bound: false, gem: Gem::Ruby, count: count as u16 }
}

fn bag(sim: &Simulator, client: SimClient, of: SimClient) -> Option<Vec<Stack>> {
    Some(sim.client(client).list(sim.player(of), Player::BAG)?.iter().map(|(_, stack)| stack).collect())
}

fn loot(sim: &Simulator, client: SimClient, wolf: EntityId) -> Option<BTreeMap<Gem, u8>> {
    Some(sim.client(client).map(wolf, Wolf::LOOT)?.iter().collect())
}

#[test]
fn one_slot_of_200_costs_under_40_bytes() {
    let mut sim = simulator(1, |_| {});
    let client = sim.join("lobby");
    let player = sim.player(client);
    let fill =
        |sim: &mut Simulator| room(sim).list_mut(player, Player::BAG).unwrap().push(rubies(1)).unwrap();
    (0..200).for_each(|_| fill(&mut sim));
    // A field that changes in every tick keeps the number of packets constant, so the difference is what the slot costs.
    let bytes_in_a_second = |sim: &mut Simulator, count: usize| {
        let before = sim.traffic(client).bytes_down;
        room(sim).list_mut(player, Player::BAG).unwrap().set(150, rubies(count)).unwrap();
        for tick in 0..30 {
            room(sim).set(player, Player::HP, tick % 2).unwrap();
            let now = room(sim).tick();
            assert!(sim.run_until(|sim| sim.room("lobby").unwrap().tick() != now));
        }
        sim.traffic(client).bytes_down - before
    };
    for latency in [0, 75] {
        sim.set_link(client, Conditions::default().latency(Duration::from_millis(latency)));
        let [.., unchanged, changed] =
            [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 999].map(|count| bytes_in_a_second(&mut sim, count));
        println!("{} bytes at a latency of {latency} ms", changed - unchanged);
        assert!((1..40).contains(&(changed - unchanged)), "{changed} against {unchanged}");
        assert_eq!(bag(&sim, client, client).unwrap()[149..152], [1, 999, 1].map(rubies));
    }
}

/// A copy of a list and of a map that is built from the events alone.
#[derive(Default)]
struct Mirror {
    bag: Vec<Stack>,
    quests: BTreeMap<u16, PlayerQuests>,
}

impl Mirror {
    fn apply(&mut self, event: &Event) {
        let (Event::ItemAdded { item, .. }
        | Event::ItemChanged { item, .. }
        | Event::ItemRemoved { item, .. }) = event
        else {
            return;
        };
        match (event, item.in_list(Player::BAG), item.in_map(Player::QUESTS)) {
            (Event::ItemAdded { .. }, Some((index, stack)), _) => self.bag.insert(index, stack.unwrap()),
            (Event::ItemChanged { .. }, Some((index, stack)), _) => self.bag[index] = stack.unwrap(),
            (_, Some((index, stack)), _) => assert_eq!(Some(self.bag.remove(index)), stack),
            (Event::ItemAdded { .. }, _, Some((id, quest))) => {
                assert_eq!(self.quests.insert(id, quest), None)
            }
            (Event::ItemChanged { .. }, _, Some((id, quest))) => {
                assert_ne!(self.quests.insert(id, quest).unwrap(), quest)
            }
            (_, _, Some((id, quest))) => assert_eq!(self.quests.remove(&id), Some(quest)),
            _ => panic!("{event:?} is of another field"),
        }
    }
}

#[test]
fn random_edits_arrive_as_events_that_rebuild_the_collection() {
    for seed in 0..20 {
        let mut sim = simulator(seed, |_| {});
        sim.set_conditions(lossy());
        let client = sim.join("lobby");
        let player = sim.player(client);
        sim.run(2 * SECOND);
        let mut rng = Rng::new(seed);
        let mut model = Mirror::default();
        for _ in 0..100 {
            // A burst is longer than the collection, so the server sends it whole.
            for _ in 0..[1, 3, 300][rng.below(3)] {
                let room = room(&mut sim);
                let stack = rubies(rng.below(4));
                let index = rng.below(model.bag.len() + 1);
                let id = 100 * rng.below(8) as u16;
                let quest = PlayerQuests { step: rng.below(3) as u8, done: false };
                let mut list = room.list_mut(player, Player::BAG).unwrap();
                match rng.below(100) {
                    0 => drop((list.clear(), model.bag.clear())),
                    1 => drop((room.map_mut(player, Player::QUESTS).unwrap().clear(), model.quests.clear())),
                    2..25 => drop(list.insert(index, stack).map(|()| model.bag.insert(index, stack))),
                    25..45 => drop(list.set(index, stack).map(|()| model.bag[index] = stack)),
                    45..65 => drop(list.remove(index).map(|()| model.bag.remove(index))),
                    65..85 => drop((
                        room.map_mut(player, Player::QUESTS).unwrap().insert(id, quest),
                        model.quests.insert(id, quest),
                    )),
                    _ => assert_eq!(
                        room.map_mut(player, Player::QUESTS).unwrap().remove(&id),
                        model.quests.remove(&id).is_some()
                    ),
                }
            }
            sim.run(SECOND / 30);
        }
        sim.run(3 * SECOND);
        let mut mirror = Mirror::default();
        sim.take_events(client).iter().for_each(|event| mirror.apply(event));
        assert_eq!((&mirror.bag, &mirror.quests), (&model.bag, &model.quests));
        assert_eq!(bag(&sim, client, client).unwrap(), model.bag);
        let quests = sim.client(client).map(player, Player::QUESTS).unwrap();
        assert_eq!(quests.iter().collect::<BTreeMap<_, _>>(), model.quests);
        assert!(model.quests.iter().all(|(id, quest)| quests.get(id) == Some(*quest)));
    }
}

#[test]
fn an_entity_appears_with_its_collections_for_late_joiners_and_resumed_players() {
    for seed in 0..20 {
        let mut sim = simulator(seed, |_| {});
        let first = sim.connect("lobby", ClientId(1), &[]);
        assert!(sim.run_until(|sim| sim.client(first).player().is_some()));
        let player = sim.player(first);
        for count in 0..200 {
            room(&mut sim).list_mut(player, Player::BAG).unwrap().push(rubies(count)).unwrap();
        }
        room(&mut sim).list_mut(player, Player::TITLES).unwrap().push("Sir".into()).unwrap();
        sim.set_conditions(lossy().loss(0.3));
        for (id, items) in [(2, None), (1, Some(200))] {
            let client = sim.connect("lobby", ClientId(id), &[]);
            assert!(sim.run_until(|sim| sim.client(client).kind(player).is_some()));
            assert_eq!(
                sim.client(client).list(player, Player::TITLES).unwrap().get(0).as_deref(),
                Some("Sir")
            );
            assert_eq!(sim.client(client).list(player, Player::BAG).map(|bag| bag.len()), items);
        }
    }
}

#[test]
fn a_message_waits_for_the_edits_of_its_tick() {
    let mut sim = simulator(3, |_| {});
    sim.set_conditions(lossy());
    let client = sim.join("lobby");
    let player = sim.player(client);
    for count in 1..=100 {
        // The long message pushes the edit into a later packet.
        room(&mut sim).send(player, &S_Weather { rain: true }).unwrap();
        let padding = roomcast::table::MessageType { id: 999, channel: roomcast::Channel::Ordered };
        room(&mut sim).send_by_id(player, padding, &roomcast::codec::Encoded([0; 1500])).unwrap();
        room(&mut sim).list_mut(player, Player::BAG).unwrap().push(rubies(1)).unwrap();
        let is_weather = |event: &Event| matches!(event, Event::Message(mail) if mail.id() != 999);
        assert!(sim.run_until(|sim| sim.take_events(client).iter().any(is_weather)));
        assert_eq!(bag(&sim, client, client).unwrap().len(), count);
    }
}

#[test]
fn a_collection_follows_its_entity_out_of_sight_and_back() {
    let mut sim = simulator(4, |room| room.set_sectors(Sectors::new(20.0)).unwrap());
    sim.set_conditions(lossy());
    let client = sim.join("lobby");
    let wolf = room(&mut sim).spawn(Wolf::KIND, Vec3::ZERO).unwrap();
    for (x, count, is_visible) in [(1.0, 1, true), (30.0, 2, true), (300.0, 3, false), (0.0, 4, true)] {
        room(&mut sim).set_position(wolf, Vec3::X * x).unwrap();
        room(&mut sim).map_mut(wolf, Wolf::LOOT).unwrap().insert(Gem::Opal, count).unwrap();
        sim.run(3 * SECOND);
        assert_eq!(loot(&sim, client, wolf), is_visible.then(|| [(Gem::Opal, count)].into()));
    }
    // The next entity in the same slot starts empty.
    room(&mut sim).despawn(wolf).unwrap();
    let next = room(&mut sim).spawn(Wolf::KIND, Vec3::ZERO).unwrap();
    sim.run(3 * SECOND);
    assert_eq!([wolf, next].map(|wolf| loot(&sim, client, wolf)), [None, Some([].into())]);
}

#[test]
fn a_far_entity_has_its_collections() {
    let mut sim = simulator(5, |room| {
        room.set_sectors(Sectors::new(20.0)).unwrap();
        room.set_far_detail(Wolf::KIND, FarDetail::new(4, 0.16)).unwrap();
    });
    let client = sim.join("lobby");
    let wolf = room(&mut sim).spawn(Wolf::KIND, Vec3::ZERO).unwrap();
    for (x, count) in [(300.0, 1), (0.0, 2), (300.0, 3)] {
        room(&mut sim).set_position(wolf, Vec3::X * x).unwrap();
        room(&mut sim).map_mut(wolf, Wolf::LOOT).unwrap().insert(Gem::Opal, count).unwrap();
        sim.run(SECOND);
        assert_eq!(loot(&sim, client, wolf), Some([(Gem::Opal, count)].into()));
    }
}

/// The simulator polls all the events of its own clients. This returns another client, and a function that runs it for a
/// second without polling its events.
fn unpolled_client(sim: &mut Simulator) -> (Client, impl FnMut(&mut Simulator, &mut Client) + use<>) {
    let link = sim.connect_external();
    let request = sim.request(ClientId(1)).room("lobby".parse().unwrap());
    let client = Client::new(SCHEMA, sim.token(&request), sim.now(), [1; 32]);
    let mut server = None;
    let run_a_second = move |sim: &mut Simulator, client: &mut Client| {
        let mut buffer = [0; _];
        for _ in 0..1000 {
            while let Some((address, len)) = client.poll_transmit(sim.now(), &mut buffer) {
                server = Some(address);
                sim.send_external(link, &buffer[..len]);
            }
            sim.step();
            while let Some(mut datagram) = sim.receive_external(link) {
                client.handle_datagram(sim.now(), server.unwrap(), &mut datagram);
            }
        }
    };
    (client, run_a_second)
}

#[test]
fn an_answer_does_not_wait_for_edits_until_its_timeout_if_no_events_are_polled() {
    let mut sim = simulator(6, |_| {});
    let (mut client, mut run_a_second) = unpolled_client(&mut sim);
    run_a_second(&mut sim, &mut client);
    while client.poll_event().is_some() {}

    let player = client.player().unwrap();
    room(&mut sim).list_mut(player, Player::BAG).unwrap().push(rubies(1)).unwrap();
    let mut spawn = client.spawn(Wolf::KIND, Vec3::ZERO, &[]);
    (0..3).for_each(|_| run_a_second(&mut sim, &mut client));
    assert!(spawn.try_take().is_some());
}

#[test]
fn a_message_about_a_despawned_entity_can_still_read_its_collections() {
    let mut sim = simulator(6, |_| {});
    let (mut client, mut run_a_second) = unpolled_client(&mut sim);
    run_a_second(&mut sim, &mut client);
    let wolf = room(&mut sim).spawn(Wolf::KIND, Vec3::ZERO).unwrap();
    room(&mut sim).map_mut(wolf, Wolf::LOOT).unwrap().insert(Gem::Opal, 1).unwrap();
    run_a_second(&mut sim, &mut client);
    while client.poll_event().is_some() {}

    room(&mut sim).send(client.player().unwrap(), &S_Weather { rain: true }).unwrap();
    room(&mut sim).despawn(wolf).unwrap();
    run_a_second(&mut sim, &mut client);
    assert!(matches!(client.poll_event(), Some(Event::Message(_))));
    assert_eq!(client.map(wolf, Wolf::LOOT).unwrap().get(&Gem::Opal), Some(1));
    assert!(matches!(client.poll_event(), Some(Event::Disappeared { .. })));
    assert_eq!(client.poll_event(), None);
}

#[test]
fn a_short_lived_entity_appears_with_its_items_when_events_are_delayed() {
    let mut sim = simulator(9, |_| {});
    let client = sim.join("lobby");
    sim.client_mut(client).set_interpolation(roomcast::Interpolation::default().delay_events(true));
    let mut wolf = None;
    let mut seen = None;
    for frame in 0..180 {
        if frame == 120 {
            wolf = room(&mut sim).spawn(Wolf::KIND, Vec3::ZERO).ok();
            room(&mut sim).map_mut(wolf.unwrap(), Wolf::LOOT).unwrap().insert(Gem::Opal, 1).unwrap();
        } else if frame == 122 {
            room(&mut sim).despawn(wolf.unwrap()).unwrap();
        }
        sim.run(SECOND / 60);
        let now = sim.now();
        sim.client_mut(client).begin_frame(now);
        let client = sim.client_mut(client);
        while let Some(event) = client.poll_event() {
            if let Event::Appeared { entity, kind: Wolf::KIND } = event {
                seen = client.map(entity, Wolf::LOOT).unwrap().get(&Gem::Opal);
            }
        }
    }
    assert_eq!(seen, Some(1));
}

#[test]
fn an_edit_that_fails_changes_nothing() {
    let mut sim = simulator(7, |_| {});
    let client = sim.join("lobby");
    let player = sim.player(client);
    let room = room(&mut sim);
    let mut titles = room.list_mut(player, Player::TITLES).unwrap();
    assert_eq!(titles.push("x".repeat(21)), Err(InvalidValue::TooLong.into()));
    assert_eq!(titles.insert(1, "Sir".into()), Err(WorldError::NotFound));
    assert_eq!(titles.set(usize::MAX, "Sir".into()), Err(WorldError::NotFound));
    assert_eq!(titles.remove(0), Err(WorldError::NotFound));
    assert_eq!([0; 5].map(|_| titles.push("Sir".into()))[3..], [Ok(()), Err(WorldError::CollectionFull)]);
    assert_eq!(room.list(player, Player::TITLES).unwrap().len(), 4);
    assert_eq!(room.map_mut(player, Wolf::LOOT).err(), Some(WorldError::WrongKind));
}

/// Returns a room with one client, and the handle of an untyped list of the kind `Box`.
fn boxes(attributes: &str) -> (Simulator, SimClient, roomcast::ListField<Vec<u8>>) {
    let schema = parse(&format!(
        r#"<entity name="Box"><list name="it" max="999" {attributes}><bytes/></list></entity>"#
    ))
    .schema();
    let codec = roomcast::table::ItemCodec::<Vec<u8>>::new(
        |writer, item| writer.bytes(item, 9999),
        |reader| reader.bytes(9999).map(Vec::from),
    );
    let mut sim = Simulator::new(App::new(schema, |_| NoRules), 8);
    let client = sim.join("lobby");
    (sim, client, roomcast::ListField::new(schema.collection("Box", "it"), codec))
}

#[test]
fn the_owners_items_move_to_the_new_owner_and_reach_nobody_else() {
    let (mut sim, ada, field) = boxes(r#"audience="owner""#);
    let bo = sim.join("lobby");
    let entity = room(&mut sim).spawn(field.kind(), Vec3::ZERO).unwrap();
    room(&mut sim).list_mut(entity, field).unwrap().push(vec![7; 5000]).unwrap();
    sim.run(SECOND);
    for (owner, other, removals) in [(ada, bo, 0), (bo, ada, 1)] {
        let [owner_id, other_bytes] = [sim.player(owner).get().into(), sim.traffic(other).bytes_down];
        room(&mut sim).set_owner(entity, roomcast::PlayerId::new(owner_id as u32)).unwrap();
        sim.run(SECOND);
        assert_eq!(
            [owner, other].map(|client| sim.client(client).list(entity, field).map(|list| list.len())),
            [Some(1), None]
        );
        assert!(sim.traffic(other).bytes_down - other_bytes < 1000);
        let count = |events: Vec<Event>, is_it: fn(&Event) -> bool| {
            events.iter().filter(|event| is_it(event)).count()
        };
        assert_eq!(count(sim.take_events(owner), |event| matches!(event, Event::ItemAdded { .. })), 1);
        assert_eq!(
            count(sim.take_events(other), |event| matches!(event, Event::ItemRemoved { .. })),
            removals
        );
    }
}

#[test]
fn a_slow_client_skips_to_the_newest_items_and_stays_connected() {
    let (mut sim, client, field) = boxes("");
    sim.set_link(client, Conditions::default().bandwidth(50_000, SECOND / 5));
    let entity = room(&mut sim).spawn(field.kind(), Vec3::ZERO).unwrap();
    // This is 30 times what the link carries, and in all more than a connection may queue.
    for round in 0..=200 {
        let mut list = room(&mut sim).list_mut(entity, field).unwrap();
        list.clear();
        (0..50).for_each(|_| list.push(vec![round; 1000]).unwrap());
        sim.run(SECOND / 30);
    }
    sim.run(10 * SECOND);
    assert_eq!(sim.client(client).list(entity, field).unwrap().get(49), Some(vec![200; 1000]));

    let mut list = room(&mut sim).list_mut(entity, field).unwrap();
    let pushed = (0..300).take_while(|_| list.push(vec![0; 1000]).is_ok()).count();
    assert_eq!((50 + pushed, list.push(vec![0; 1000])), (260, Err(WorldError::CollectionFull)));
}

/// Spawns boxes that each hold this many kilobytes, and changes one small item of each in every tick. Returns how many of
/// them the client sees after 10 s, and the bytes that it was sent in the last second.
fn edit_in_every_tick(kilobytes: &[usize], item_bytes: usize, link: Conditions) -> (usize, u64) {
    let (mut sim, client, field) = boxes("");
    sim.set_link(client, link);
    let spawn = |&kilobytes: &usize| {
        let entity = room(&mut sim).spawn(field.kind(), Vec3::ZERO).unwrap();
        let mut list = room(&mut sim).list_mut(entity, field).unwrap();
        (0..kilobytes).for_each(|_| list.push(vec![0; 1000]).unwrap());
        entity
    };
    let entities: Vec<_> = kilobytes.iter().map(spawn).collect();
    let mut bytes_before = 0;
    for tick in 0..300 {
        for &entity in &entities {
            room(&mut sim).list_mut(entity, field).unwrap().set(0, vec![tick as u8; item_bytes]).unwrap();
        }
        if tick == 270 {
            bytes_before = sim.traffic(client).bytes_down;
        }
        sim.run(SECOND / 30);
    }
    let seen = entities.iter().filter(|&&entity| sim.client(client).list(entity, field).is_some()).count();
    (seen, sim.traffic(client).bytes_down - bytes_before)
}

#[test]
fn large_collections_that_keep_changing_are_sent_whole_only_once() {
    for kilobytes in [&[200, 1][..], &[100, 250, 100], &[10; 20]] {
        let (seen, bytes) = edit_in_every_tick(kilobytes, 1, lossy().loss(0.02));
        assert!(seen == kilobytes.len() && bytes < 20_000, "{kilobytes:?}: {seen} seen, {bytes} bytes");
    }
}

#[test]
fn a_collection_that_outruns_the_link_does_not_starve_the_others() {
    let link = Conditions::default().bandwidth(100_000, SECOND / 5);
    assert_eq!(edit_in_every_tick(&[70, 70, 1], 9000, link).0, 3);
}

#[test]
fn the_profiler_counts_a_list_as_a_field_of_its_kind() {
    let mut sim = simulator(1, |_| {});
    let client = sim.join("lobby");
    let player = sim.player(client);
    for _ in 0..200 {
        room(&mut sim).list_mut(player, Player::BAG).unwrap().push(rubies(1)).unwrap();
    }
    sim.run(SECOND);
    let profile = sim.core_mut().profile();
    let (_, bag) = profile.kinds[0].fields().find(|&(name, _)| name == "bag").unwrap();
    assert!(bag > 400.0 && profile.kinds[0].bytes < bag as u64 + 200, "{:?}", profile.kinds[0]);
    assert!(profile.sent_messages().all(|(name, _)| !name.contains("Items")));
}

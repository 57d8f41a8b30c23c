//! The profiler attributes each byte and each hook's time to its cause.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use roomcast::codec::Encode;
use roomcast::{App, FarDetail, Game, Message, Room, Sectors, SimClient, Simulator, To, Vec3};
use roomcast_core::protocol::{Rest, ToClient};
use roomcast_core::server::Profile;

use crate::proving::*;
use crate::support::*;
use crate::test_game::*;

/// Returns the bytes of every part, by names such as `Wolf`, `Wolf.hp`, `Ordered` and `acks`. It checks that the parts
/// add up to what the clients' links have carried.
fn parts(sim: &mut Simulator, clients: &[SimClient]) -> BTreeMap<String, f64> {
    let profile = sim.core_mut().profile();
    let kinds = profile.kinds.iter().map(|kind| (kind.name, kind.bytes));
    let parts = kinds.chain(profile.sent_messages()).chain(profile.overhead.iter().copied());
    let mut parts = BTreeMap::from_iter(parts.map(|(name, bytes)| (name.to_owned(), bytes as f64)));
    let carried: u64 = clients.iter().map(|&client| sim.traffic(client).bytes_down).sum();
    assert_eq!(parts.values().sum::<f64>(), carried as f64);
    for kind in &profile.kinds {
        assert_eq!(kind.fields().map(|(_, bytes)| bytes).sum::<f64>(), kind.bytes as f64);
        parts.extend(kind.fields().map(|(field, bytes)| (format!("{}.{field}", kind.name), bytes)));
    }
    // The framing is what remains, so any byte that was not attributed would be here. A message's length takes one byte.
    let lengths = parts.get("Unreliable").map_or(0.0, |bytes| bytes / 7.0);
    assert!(parts["framing"] - lengths < 24.0 * sim.datagrams_sent() as f64, "{parts:?}");
    parts
}

fn size(head: ToClient<'_>, body: &impl Encode) -> f64 {
    let mut bytes = Vec::new();
    head.write(&mut bytes);
    roomcast_wire::encode(body, &mut bytes).unwrap();
    bytes.len() as f64
}

fn message_size<M: Message>(message: &M) -> f64 {
    size(ToClient::Message { id: M::ID, body: Rest::default() }, message)
}

#[test]
fn a_reliable_message_counts_once_for_each_recipient_whatever_its_size_and_the_loss() {
    under_loss(&open(), |sim| {
        let clients: [_; 3] = gather(sim);
        let first = sim.player(clients[0]);
        let mut expected = [0.0; 2];
        for (number, len) in (0..).zip([0, 5, 700, 1152, 9000, 3, 0, 2500].repeat(4)) {
            let padding = &vec![4; len];
            let (to, copies) = if number % 3 == 0 { (To::Player(first), 1.0) } else { (To::Everyone, 3.0) };
            room(sim).send(to, &Ordered { number, padding }).unwrap();
            room(sim).send(to, &Unordered { number, padding }).unwrap();
            expected[0] += copies * message_size(&Ordered { number, padding });
            expected[1] += copies * (1.0 + message_size(&Unordered { number, padding }));
            sim.run(ms(u64::from(number % 2) * 50));
        }
        sim.run(30 * SECOND);
        let parts = parts(sim, &clients);
        assert_eq!([parts["Ordered"], parts["Unordered"]], expected);
        assert!(parts["resends"] > 0.1 * expected[0], "{parts:?}");
    });
}

#[test]
fn a_message_that_is_replaced_or_dropped_in_its_queue_does_not_count() {
    let mut sim = Simulator::new(open(), 1);
    let clients: [_; 1] = gather(&mut sim);
    for _ in 0..100_000 {
        room(&mut sim).send(To::Everyone, &Newest { number: 1 }).unwrap();
        room(&mut sim).send(To::Everyone, &Unreliable { number: 1 }).unwrap();
    }
    settle(&mut sim);
    let sent = 100_000 - sim.core().counters().messages_dropped;
    let parts = parts(&mut sim, &clients);
    assert!(sent < 100_000);
    assert_eq!(parts["Newest"], 1.0 + message_size(&Newest { number: 1 }));
    assert_eq!(parts["Unreliable"], sent as f64 * (1.0 + message_size(&Unreliable { number: 1 })));
}

#[test]
fn a_newest_value_counts_once_however_often_it_is_lost() {
    under_loss(&open(), |sim| {
        let clients: [_; 1] = gather(sim);
        for number in 0..20 {
            room(sim).send(To::Everyone, &Newest { number }).unwrap();
            sim.run(SECOND);
        }
        assert_eq!(parts(sim, &clients)["Newest"], 20.0 * (1.0 + message_size(&Newest { number: 0 })));
    });
}

#[test]
fn each_packet_of_a_connected_client_adds_to_the_encryption_and_the_acks() {
    let sim = &mut Simulator::new(open(), 1);
    let clients: [_; 1] = gather(sim);
    let measure = |sim: &mut Simulator| (parts(sim, &clients), sim.core().counters().datagrams_sent);
    let (before, packets_before) = measure(sim);
    for number in 0..20 {
        room(sim).send(To::Everyone, &Unreliable { number }).unwrap();
        sim.run(ms(50));
    }
    let (after, packets) = measure(sim);
    let for_each_packet = |part: &str| (after[part] - before[part]) / (packets - packets_before) as f64;
    // A prefix byte, a sequence number of one byte, and the authentication tag.
    assert_eq!(["connection", "resends", "encryption"].map(for_each_packet), [0.0, 0.0, 18.0]);
    assert!((1.0..10.0).contains(&for_each_packet("acks")), "{after:?}");
}

#[test]
fn a_relayed_message_counts_toward_its_type_on_every_channel() {
    use crate::sandbox::{Aim, Drawing, Voice};

    let mut sim = Simulator::new(crate::authority::app(), 1);
    let clients: [_; 3] = gather(&mut sim);
    let from = sim.player(clients[0]);
    let (aim, voice, drawing) =
        (Aim { at: Vec3::X }, Voice { frame: &[1; 9] }, Drawing { image: &[2; 5000] });
    sim.client_mut(clients[0]).send(&aim).unwrap();
    sim.client_mut(clients[0]).send(&voice).unwrap();
    sim.client_mut(clients[0]).send(&drawing).unwrap();
    settle(&mut sim);
    let parts = parts(&mut sim, &clients);
    let head = |id| ToClient::Relayed { from, id, body: Rest::default() };
    // `Aim` is relayed on the ordered channel, which has no byte for the room epoch.
    let sizes =
        [size(head(Aim::ID), &aim), 1.0 + size(head(Voice::ID), &voice), size(head(Drawing::ID), &drawing)];
    assert_eq!(["Aim", "Voice", "Drawing"].map(|name| parts[name]), sizes.map(|size| 2.0 * size));
}

#[test]
fn an_answer_counts_toward_its_call_and_the_protocol_has_names_of_its_own() {
    let mut sim = Simulator::new(open(), 1);
    let clients: [_; 2] = gather(&mut sim);
    let pending = sim.client_mut(clients[0]).call(&Double { number: 21 });
    assert_eq!(outcome(&mut sim, pending), Ok(twice(21)));
    let parts = parts(&mut sim, &clients);
    let head = ToClient::Answer { number: 0, refusal: None, body: Rest::default() };
    assert_eq!(parts["Double"], size(head, &twice(21)));
    let profile = sim.core_mut().profile();
    let mut own =
        Vec::from_iter(profile.sent_messages().map(|(name, _)| name).filter(|&name| name != "Double"));
    own.sort_unstable();
    assert_eq!(own, ["(EffectPool)", "(Entered)", "(Epoch)", "(Mark)", "(Roster)"]);
}

#[test]
fn state_counts_toward_the_kind_and_the_field_that_changed() {
    // One wolf is sent as window entries, and twenty as deltas. In a tick without a change, the last delta is repeated.
    for (wolves, ticks_per_step) in [(1, 1), (20, 1), (20, 2)] {
        under_loss(&open(), |sim| {
            let clients: [_; 2] = gather(sim);
            let wolves =
                Vec::from_iter((0..wolves).map(|_| room(sim).spawn(Wolf::KIND, Vec3::ZERO).unwrap()));
            settle(sim);
            let before = parts(sim, &clients);
            assert!(before["Wolf.facing"] > 0.0);
            for step in 0..90 {
                for &wolf in &wolves {
                    let noise = room(sim).rng().below(100);
                    room(sim).set(wolf, Wolf::HP, noise as _).unwrap();
                    room(sim).set(wolf, Wolf::SPEED, step as f32 / 10.0).unwrap();
                }
                sim.run(ticks_per_step * SECOND / 30);
            }
            let after = parts(sim, &clients);
            let grown = |name: &str| after[name] - before[name];
            let still = ["Player", "Bat", "Wolf.position", "Wolf.angry", "Wolf.facing"];
            assert_eq!(still.map(grown), [0.0; 5]);
            // A random value has 7 bits, and it may be sent more than once.
            let bits = grown("Wolf.hp") * 8.0 / (90 * 2 * wolves.len()) as f64;
            assert!((5.0..20.0).contains(&bits), "{bits} bits");
            assert!(0.0 < grown("Wolf.speed") && grown("Wolf.speed") < grown("Wolf.hp"), "{after:?}");
            let framing_per_tick = grown("Wolf.(framing)") / f64::from(90 * 2 * ticks_per_step);
            assert!(framing_per_tick < 7.0, "{after:?}");
        });
    }
}

#[test]
fn private_fields_and_far_entities_count_toward_their_own_fields() {
    let app = App::new(SCHEMA, |room| {
        room.set_sectors(Sectors::new(SIDE).sight_radius(1)).unwrap();
        room.set_far_detail(Wolf::KIND, FarDetail::new(4, 0.5)).unwrap();
        TestGame::default()
    });
    let sim = &mut Simulator::new(app, 1);
    let clients: [_; 1] = gather(sim);
    let player = sim.player(clients[0]);
    let far_wolf = room(sim).spawn(Wolf::KIND, middle(6, 6)).unwrap();
    let mut fields_grown_by = |change: &dyn Fn(&mut Room)| {
        settle(sim);
        let before = parts(sim, &clients);
        change(room(sim));
        settle(sim);
        let mut grown = parts(sim, &clients);
        grown.retain(|name, bytes| {
            *bytes > before[name] && name.contains('.') && !name.ends_with("(framing)")
        });
        Vec::from_iter(grown.into_keys())
    };
    assert_eq!(fields_grown_by(&|room| room.set(player, Player::AMMO, 200).unwrap()), ["Player.ammo"]);
    assert_eq!(fields_grown_by(&|room| room.set(player, Player::SECRET, 77).unwrap()), ["Player.secret"]);
    assert_eq!(fields_grown_by(&|room| room.set(far_wolf, Wolf::HP, 50).unwrap()), ["Wolf.hp"]);
}

thread_local! {
    static CLOCK: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

struct Slow;

impl Game for Slow {
    fn tick(&mut self, _: &mut Room) {
        CLOCK.set(CLOCK.get() + ms(2));
    }

    fn timer(&mut self, _: &mut Room, _: u64) {
        CLOCK.set(CLOCK.get() + ms(50));
    }
}

#[test]
fn time_counts_toward_its_hook_and_its_phase() {
    let open = |room: &mut Room| {
        room.after(SECOND, 1);
        Slow
    };
    let mut sim = Simulator::new(App::new(SCHEMA, open), 1);
    sim.core_mut().set_profile_clock(|| CLOCK.get());
    gather::<2>(&mut sim);
    let profile: Profile = sim.core_mut().profile();
    let hooks = BTreeMap::from_iter(profile.called_hooks().map(|hook| (hook.name, (hook.calls, hook.time))));
    let ticks = hooks["tick"].0;
    assert!(ticks >= 90);
    assert_eq!(hooks["tick"].1, ms(2 * ticks));
    assert_eq!([hooks["timer"], hooks["join"], hooks["open"]], [(1, ms(50)), (2, ms(0)), (1, ms(0))]);
    let busy = Vec::from_iter(profile.phases.into_iter().filter(|(_, time)| !time.is_zero()));
    assert_eq!(busy, [("simulate", CLOCK.get())]);
}

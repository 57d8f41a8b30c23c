//! Messages that the room relays between clients. The schema is `schemas/sandbox.xml`.

use roomcast::codec::{Encode, InvalidValue, Writer};
use roomcast::limits::{RELAY_BYTE_RATE, RELAY_RATE};
use roomcast::{
    App, Event, Game, Incoming, Mail, Message, PlayerId, Refusal, Room, SimClient, Simulator, Vec3,
};

use crate::authority::app;
use crate::sandbox::{Aim, Chat, Drawing, SCHEMA, Voice, Whisper};
use crate::support::{gather, pick, settle, under_loss};

fn relayed(sim: &mut Simulator, client: SimClient) -> Vec<(PlayerId, Mail)> {
    pick(sim, client, |event| match event {
        Event::Relayed { from, message } => Some((from, message)),
        _ => None,
    })
}

fn refusals(sim: &mut Simulator, client: SimClient) -> Vec<Refusal> {
    settle(sim);
    pick(sim, client, |event| match event {
        Event::MessageRefused { refusal, .. } => Some(refusal),
        _ => None,
    })
}

#[test]
fn a_message_reaches_the_players_that_the_schema_names_with_its_senders_id() {
    let sim = &mut Simulator::new(app(), 1);
    let [ada, bo, cy] = gather(sim);
    let (from, to) = (sim.player(ada), sim.player(cy));
    sim.client_mut(ada).send(&Chat { text: "all" }).unwrap();
    sim.client_mut(ada).send(&Whisper { to, text: "one" }).unwrap();
    settle(sim);
    sim.client_mut(ada).send(&Voice { frame: &[1, 2] }).unwrap();
    settle(sim);
    let [at_ada, at_bo, at_cy] = [ada, bo, cy].map(|client| relayed(sim, client));
    let ids = |received: &[(PlayerId, Mail)]| {
        received.iter().map(|(from, mail)| (*from, mail.id())).collect::<Vec<_>>()
    };
    assert_eq!(ids(&at_ada), [(from, Chat::ID)]);
    assert_eq!(ids(&at_bo), [(from, Chat::ID), (from, Voice::ID)]);
    assert_eq!(ids(&at_cy), [(from, Chat::ID), (from, Whisper::ID), (from, Voice::ID)]);
    assert_eq!(at_cy[1].1.read(), Ok(Some(Whisper { to, text: "one" })));
}

#[test]
fn one_senders_newest_message_does_not_replace_anothers() {
    under_loss(&app(), |sim| {
        let [ada, bo, cy] = gather(sim);
        sim.client_mut(ada).send(&Aim { at: Vec3::X }).unwrap();
        sim.client_mut(bo).send(&Aim { at: Vec3::Y }).unwrap();
        settle(sim);
        assert_eq!(relayed(sim, cy).len(), 2);
    });
}

/// A chat message whose text is not UTF-8.
struct BrokenChat;

impl Message for BrokenChat {
    const ID: u16 = Chat::ID;
}

impl Encode for BrokenChat {
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
        writer.bytes(&[0xff], 1)
    }
}

#[test]
fn a_malformed_message_is_not_relayed_even_if_no_hook_reads_it() {
    let sim = &mut Simulator::new(app(), 1);
    let [ada, bo] = gather(sim);
    sim.client_mut(ada).send(&BrokenChat).unwrap();
    assert_eq!(refusals(sim, ada), [Refusal::Malformed]);
    assert_eq!(relayed(sim, bo), []);
}

struct Censor;

impl Game for Censor {
    fn allow_relay(&mut self, _: &mut Room, _: PlayerId, message: Incoming<'_>) -> Result<(), Refusal> {
        if message.read()? == Some(Chat { text: "rude" }) { Err(Refusal::Game(7)) } else { Ok(()) }
    }
}

#[test]
fn a_message_that_is_malformed_too_large_for_nobody_or_vetoed_is_refused() {
    let sim = &mut Simulator::new(App::new(SCHEMA, |_| Censor), 1);
    let [ada, bo] = gather(sim);
    let client = sim.client_mut(ada);
    client.send(&BrokenChat).unwrap();
    client.send(&Whisper { to: PlayerId::new(99).unwrap(), text: "" }).unwrap();
    client.send(&Chat { text: "rude" }).unwrap();
    client.send(&Drawing { image: &vec![0; RELAY_BYTE_RATE.burst as usize] }).unwrap();
    assert_eq!(
        refusals(sim, ada),
        [Refusal::Malformed, Refusal::NotFound, Refusal::Game(7), Refusal::Exhausted]
    );
    assert_eq!(relayed(sim, bo), []);
}

#[test]
fn a_flood_of_messages_or_of_bytes_is_cut_to_the_rate_limit() {
    let sim = &mut Simulator::new(app(), 1);
    let [ada, bo, cy] = gather(sim);
    for (sender, count, bytes, allowed) in
        [(ada, 1000, 1, RELAY_RATE.burst as usize..600), (bo, 10, 100_000, 2..6)]
    {
        for _ in 0..count {
            sim.client_mut(sender).send(&Drawing { image: &vec![0; bytes] }).unwrap();
        }
        settle(sim);
        let refused = refusals(sim, sender);
        let received = relayed(sim, cy).len();
        assert!(allowed.contains(&received), "{received}");
        assert_eq!(refused, vec![Refusal::TooFrequent; count - received]);
    }
}

#[test]
fn a_large_room_refuses_a_message_whose_copies_would_stall_a_tick() {
    let sim = &mut Simulator::new(App::new(SCHEMA.max_players(30), |_| Censor), 1);
    let [ada, bo, ..] = gather::<30>(sim);
    sim.client_mut(ada).send(&Drawing { image: &vec![0; 200_000] }).unwrap();
    assert_eq!(refusals(sim, ada), [Refusal::Exhausted]);
    assert_eq!(relayed(sim, bo), []);
}

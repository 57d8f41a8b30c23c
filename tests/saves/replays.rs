use std::sync::Arc;

use roomcast::schema::Definition;
use roomcast::{App, ClientId, Game, Simulator, Vec3};
use roomcast_core::room::Spool;
use roomcast_core::saves::SaveKey;

use crate::protocol::{Archive, Give, Player, SCHEMA, Stack};
use crate::recordings::first_differing_ticks;
use crate::rooms::fill;
use crate::vault::*;

/// Returns a simulator whose store has a large room `a` and the player 1, and which records the rooms that open next.
fn recording_after_a_first_session() -> (Simulator, Arc<Spool>) {
    let mut sim = Simulator::new(app(), 1);
    let (_, player) = enter(&mut sim, "a", 1);
    let (vault, a) = sim.game::<Vault>("a").unwrap();
    vault.fees = 3;
    drop_pile(a, player, 10).unwrap();
    a.list_mut(player, Player::BAG).unwrap().push(Stack { item: 1, count: 2 }).unwrap();
    a.map_mut(player, Player::KEYS).unwrap().insert(1, 2).unwrap();
    for _ in 0..2 {
        let archive = a.spawn(Archive::KIND, Vec3::ZERO).unwrap();
        fill(a, archive);
    }
    empty(&mut sim, "a");
    let spool = Arc::new(Spool::new(512));
    sim.core_mut().record_to(spool.clone());
    (sim, spool)
}

#[test]
fn loads_and_commits_and_a_handover_are_replayed_without_a_store() {
    let (mut sim, spool) = recording_after_a_first_session();
    let (giver, _) = enter(&mut sim, "a", 1);
    let (_, to) = enter(&mut sim, "a", 2);
    sim.set_store_latency(SECOND / 10);
    let _gift = sim.client_mut(giver).call(&Give { to });
    sim.run(SECOND);
    sim.hand_over("a");
    sim.run(2 * SECOND);
    sim.load_elsewhere(SaveKey::Player(ClientId(2)));
    let _gift = sim.client_mut(giver).call(&Give { to });
    sim.run(SECOND);
    let live = take_log();
    assert!(live.contains(&"Fenced".into()));
    assert_eq!(first_differing_ticks(&spool, &app()), [None, None]);
    assert_eq!(take_log(), live[3..]);
}

#[test]
fn recorded_loads_are_translated_after_the_schema_has_grown() {
    struct Passive;
    impl Game for Passive {}

    let (mut sim, spool) = recording_after_a_first_session();
    enter(&mut sim, "a", 1);
    sim.run(SECOND);
    sim.core_mut().force_close("a".parse().unwrap(), roomcast::Reason::Draining);
    sim.run(SECOND);

    let grown = include_str!("vault.xml")
        .replace(r#"<byte name="item"/>"#, r#"<byte name="grade" default="3"/><byte name="item"/>"#)
        .replace(r#"<uint name="fees"/>"#, r#"<byte name="tax" default="9"/><uint name="fees"/>"#)
        .replace(
            r#"<entity name="Player">"#,
            r#"<entity name="Key"/><entity name="Player"><byte name="rank" saved="true"/>"#,
        );
    let grown = Definition::parse("vault.xml", grown.as_bytes()).unwrap().schema();
    assert_ne!(grown.fingerprint(), SCHEMA.fingerprint());
    let app = App::new(grown, |room| {
        assert_eq!(room.encoded_state(), Some(&[9, 3, 0, 0, 0, 0][..]));
        Passive
    });
    assert_eq!(first_differing_ticks(&spool, &app), [None]);
}

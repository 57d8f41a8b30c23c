use roomcast::host::{Access, JoinError, ReservationRequest};
use roomcast::schema::Definition;
use roomcast::{ClientId, OptionsError, Reason, RoomOptions, Simulator};

use crate::protocol::{Dungeon, Map, Notes, Race, SCHEMA};
use crate::town::*;

pub fn reserve(
    sim: &mut Simulator,
    room: &str,
    id: u64,
    access: Access,
    options: Option<&RoomOptions>,
) -> Result<bool, JoinError> {
    let room = room.parse().unwrap();
    loop {
        let deadline = sim.now() + 5 * SECOND;
        let request = ReservationRequest {
            client_id: ClientId(id),
            room,
            access,
            is_schema_known: true,
            address: None,
            deadline,
        };
        match sim.core_mut().reserve_with_options(request, options) {
            Err(JoinError::Loading) => sim.step(),
            reserved => return reserved,
        }
    }
}

#[test]
fn a_room_opens_with_the_options_that_it_was_created_with() {
    let mut sim = Simulator::new(app(), 1);
    create(&mut sim, "d", 1, &dungeon(Map::Forest, 1));
    let options = room(&mut sim, "d").options().unwrap().clone();
    assert_eq!(
        (options.room_type(), options.read()),
        ("Dungeon", Some(Dungeon { map: Map::Forest, size: 1 }))
    );
    assert_eq!(options.read::<Race<'_>>(), None);
    let late = enter(&mut sim, "d", 2);
    assert_eq!(sim.client(late).ending().unwrap().reason, Reason::Full);
    enter(&mut sim, "plain", 3);
    assert_eq!(room(&mut sim, "plain").options(), None);
}

#[test]
fn the_game_checks_the_options_before_anything_opens() {
    let mut sim = Simulator::new(app(), 1);
    let mut refusal = |size| sim.create_room("d", ClientId(1), &dungeon(Map::Forest, size)).unwrap_err();
    assert_eq!(refusal(8), "the forest is too small for eight");
    assert!(refusal(7).contains("the server's log has the cause"));
    assert!(sim.core().rooms().is_empty());
}

#[test]
fn options_must_be_of_a_room_type_and_within_their_limits() {
    assert_eq!(RoomOptions::new(&SCHEMA, &Notes { visits: 1 }), Err(OptionsError::UnknownType));
    assert_eq!(
        RoomOptions::new(&SCHEMA, &Race { track: &"x".repeat(600) }),
        Err(OptionsError::OptionsTooLarge)
    );
    assert!(matches!(
        RoomOptions::new(&SCHEMA, &Dungeon { map: Map::Desert, size: 9 }),
        Err(OptionsError::Invalid(_))
    ));
    let nested = br#"<room-type name="T"><list name="maps"><byte/></list></room-type>"#;
    assert!(Definition::parse("game.xml", nested).unwrap_err().to_string().contains("change `maps`"));
}

#[test]
fn a_room_exists_while_it_is_reserved_open_or_saved() {
    let mut sim = Simulator::new(app(), 1);
    let options = dungeon(Map::Desert, 8);
    assert_eq!(reserve(&mut sim, "d", 1, Access::Existing, None), Err(JoinError::NoSuchRoom));
    assert_eq!(reserve(&mut sim, "d", 1, Access::CreatePrivate, Some(&options)), Ok(true));
    assert_eq!(reserve(&mut sim, "d", 2, Access::CreatePublic, Some(&options)), Err(JoinError::RoomExists));
    enter(&mut sim, "d", 1);
    assert_eq!(reserve(&mut sim, "d", 1, Access::CreatePublic, Some(&options)), Err(JoinError::RoomExists));
    sim.run(SECOND);

    sim.crash();
    assert_eq!(reserve(&mut sim, "d", 2, Access::CreatePrivate, Some(&options)), Err(JoinError::RoomExists));
    assert_eq!(reserve(&mut sim, "d", 2, Access::Existing, None), Ok(true));
    enter(&mut sim, "d", 2);
    assert_eq!(room(&mut sim, "d").options(), Some(&options));
}

#[test]
fn a_saved_room_without_a_type_does_not_take_the_options_of_the_join_that_opens_it_again() {
    let mut sim = Simulator::new(app(), 1);
    enter(&mut sim, "town", 1);
    sim.run(SECOND);
    sim.crash();
    reserve(&mut sim, "town", 2, Access::Existing, Some(&dungeon(Map::Desert, 1))).unwrap();
    enter(&mut sim, "town", 2);
    assert_eq!(room(&mut sim, "town").options(), None);
}

#[test]
fn a_quick_match_enters_only_an_unlocked_public_room_with_its_options() {
    let mut sim = Simulator::new(app(), 1);
    let options = dungeon(Map::Desert, 8);
    reserve(&mut sim, "d", 1, Access::NewMatch, Some(&options)).unwrap();
    for _is_open in [false, true] {
        for other in [None, Some(&dungeon(Map::Forest, 8))] {
            assert_eq!(reserve(&mut sim, "d", 2, Access::Matched, other), Err(JoinError::NotPublic));
        }
        enter(&mut sim, "d", 1);
    }
    assert_eq!(reserve(&mut sim, "d", 2, Access::Matched, Some(&options)), Ok(true));
    room(&mut sim, "d").set_locked(true);
    assert_eq!(reserve(&mut sim, "d", 3, Access::Matched, Some(&options)), Err(JoinError::NotPublic));
}

#[test]
fn a_locked_room_admits_only_its_own_players_and_those_who_have_a_place_also_after_a_handover() {
    let mut sim = Simulator::new(app(), 1);
    let first = create(&mut sim, "d", 1, &dungeon(Map::Desert, 8));
    let player = sim.player(first);
    reserve(&mut sim, "d", 2, Access::ByName, None).unwrap();
    room(&mut sim, "d").set_locked(true);
    room(&mut sim, "d").set_public(true);
    let expected = enter(&mut sim, "d", 2);
    assert!(sim.client(expected).player().is_some());
    for _is_handed_over in [false, true] {
        let stranger = enter(&mut sim, "d", 3);
        assert_eq!(sim.client(stranger).ending().unwrap().reason, Reason::Locked);
        let resumed = enter(&mut sim, "d", 1);
        assert_eq!(sim.player(resumed), player);
        assert!(sim.core().rooms()[0].is_public);
        sim.hand_over("d");
        sim.run(SECOND);
    }
    assert_eq!(room(&mut sim, "d").options(), Some(&dungeon(Map::Desert, 8)));
}

#[test]
fn metadata_is_listed_within_its_limit() {
    let mut sim = Simulator::new(app(), 1);
    enter(&mut sim, "a", 1);
    let a = room(&mut sim, "a");
    for (key, value) in
        [("phase", "lobby"), ("gone", "soon"), ("gone", ""), ("phase", &"x".repeat(1019)), ("phase", "play")]
    {
        a.set_metadata(key, value).unwrap();
    }
    assert_eq!(a.set_metadata("motd", &"x".repeat(1012)), Err(OptionsError::MetadataTooLarge));
    assert_eq!(*sim.core().rooms()[0].metadata, [("phase".into(), "play".into())].into());
}

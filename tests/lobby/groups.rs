use roomcast::host::{Access, JoinError};
use roomcast::{ClientId, GroupDestination, GroupError, PlayerId, SimClient, Simulator};

use crate::options::reserve;
use crate::protocol::{Chat, Map};
use crate::town::*;

fn to(name: &str) -> GroupDestination {
    GroupDestination::new(name.parse().unwrap())
}

fn send(sim: &mut Simulator, members: &[PlayerId], to: GroupDestination) -> Result<(), GroupError> {
    room(sim, "town").transfer_group(members, to, |_: &mut Town, _, result| {
        log(result
            .map_or_else(|refused| format!("{}: {refused}", refused.reason.label()), |()| "leaves".into()));
    })
}

fn town_of(players: u64) -> (Simulator, Vec<SimClient>, Vec<PlayerId>) {
    let mut sim = Simulator::new(app(), 1);
    let clients = Vec::from_iter((1..=players).map(|id| enter(&mut sim, "town", id)));
    let players = clients.iter().map(|&client| sim.player(client)).collect();
    (sim, clients, players)
}

fn rooms_of(sim: &mut Simulator, clients: &[SimClient]) -> Vec<String> {
    sim.run(SECOND);
    assert!(clients.iter().all(|&client| sim.client(client).ending().is_none()), "nobody is disconnected");
    clients.iter().map(|&client| sim.client(client).room().unwrap().to_string()).collect()
}

#[test]
fn a_group_opens_a_room_with_its_options_and_enters_it() {
    let (mut sim, clients, players) = town_of(3);
    send(&mut sim, &players[..2], to("d").options(dungeon(Map::Forest, 2)).user_data(b"key")).unwrap();
    assert_eq!(rooms_of(&mut sim, &clients), ["d", "d", "town"]);
    assert_eq!(take_log(), ["leaves", r#"1 joins d with "key""#, r#"2 joins d with "key""#]);
    assert_eq!(room(&mut sim, "d").options(), Some(&dungeon(Map::Forest, 2)));
}

#[test]
fn of_two_groups_that_race_for_the_last_places_one_stays_whole_and_holds_no_place() {
    let (mut sim, clients, players) = town_of(5);
    create(&mut sim, "d", 9, &dungeon(Map::Desert, 4));
    send(&mut sim, &players[..2], to("d")).unwrap();
    send(&mut sim, &players[2..4], to("d")).unwrap();
    send(&mut sim, &players[4..], to("d")).unwrap();
    assert_eq!(rooms_of(&mut sim, &clients), ["d", "d", "town", "town", "d"]);
    assert_eq!(
        take_log(),
        ["leaves", "full: the room is full with 4 players; join another, or try again later", "leaves"]
    );
}

#[test]
fn a_group_stays_with_the_reason() {
    type Obstacle = fn(&mut Simulator, &[PlayerId]);
    let obstacles: [(Obstacle, &[u8], &str); 5] = [
        (|_, _| {}, b"rowdy", "refused: not the 2 of you"),
        (|sim, _| room(sim, "d").set_locked(true), b"", "locked: the room is locked; join another"),
        (|sim, _| sim.drain(), b"", "draining: the server is shutting down; join another"),
        (|sim, players| room(sim, "town").kick(players[1], ""), b"", "left: a member has left"),
        (
            |sim, _| {
                sim.core_mut().force_close("d".parse().unwrap(), roomcast::Reason::RoomClosed);
                sim.set_store_down(true);
            },
            b"",
            "unavailable: the other room did not answer",
        ),
    ];
    for (obstacle, user_data, expected) in obstacles {
        let (mut sim, clients, players) = town_of(2);
        create(&mut sim, "d", 9, &dungeon(Map::Desert, 4));
        send(&mut sim, &players, to("d").user_data(user_data)).unwrap();
        obstacle(&mut sim, &players);
        sim.run(11 * SECOND);
        assert_eq!(take_log(), [expected]);
        assert_eq!(rooms_of(&mut sim, &clients[..1]), ["town"]);
        assert_eq!(sim.core().stats(sim.now()).reservations, 0);
    }
}

#[test]
fn a_room_that_closes_ends_its_groups() {
    let (mut sim, _, players) = town_of(1);
    sim.set_store_latency(SECOND);
    send(&mut sim, &players, to("d")).unwrap();
    room(&mut sim, "town").close();
    sim.run(SECOND);
    assert_eq!(take_log(), ["room_closed: the room has closed or moved"]);
}

#[test]
fn a_group_that_cannot_start_changes_nothing() {
    let (mut sim, clients, players) = town_of(2);
    let bot = room(&mut sim, "town").add_bot().unwrap();
    assert_eq!(send(&mut sim, &[], to("d")), Err(GroupError::WrongSize));
    assert_eq!(send(&mut sim, &[players[0]; 2], to("d")), Err(GroupError::WrongSize));
    assert_eq!(send(&mut sim, &[players[0], bot], to("d")), Err(GroupError::NotConnected(bot)));
    assert_eq!(send(&mut sim, &players, to("d").user_data(&[0; 200])), Err(GroupError::UserDataTooLong));
    send(&mut sim, &players[1..], to("d")).unwrap();
    assert_eq!(send(&mut sim, &players, to("e")), Err(GroupError::AlreadyTransferring(players[1])));
    assert_eq!(rooms_of(&mut sim, &clients), ["town", "d"]);
}

#[test]
fn a_member_that_is_slow_to_leave_still_has_its_place() {
    let (mut sim, _, players) = town_of(1);
    create(&mut sim, "d", 9, &dungeon(Map::Desert, 2));
    let absent = ClientId(77);
    assert!(sim.core_mut().reserve_group(&[absent], &to("d")).is_ready());
    sim.run(roomcast_wire::limits::TRANSFER_TIMEOUT);
    send(&mut sim, &players, to("d")).unwrap();
    sim.run(SECOND);
    sim.core_mut().release_group(&[absent], "d".parse().unwrap());
    send(&mut sim, &players, to("d")).unwrap();
    sim.run(SECOND);
    assert_eq!(
        take_log(),
        ["full: the room is full with 2 players; join another, or try again later", "leaves"]
    );
}

#[test]
fn a_room_that_takes_spectators_does_not_give_a_members_place_to_a_stranger() {
    // A member that is redirected to another loop renews its place, as a transfer.
    for is_renewed in [false, true] {
        let mut sim = Simulator::new(app(), 1);
        create(&mut sim, "d", 9, &dungeon(Map::Desert, 2));
        assert!(sim.core_mut().reserve_group(&[ClientId(1)], &to("d")).is_ready());
        if is_renewed {
            reserve(&mut sim, "d", 1, Access::Transfer, None).unwrap();
        }
        let [stranger, member] = [2, 1].map(|id| enter(&mut sim, "d", id));
        assert_eq!([stranger, member].map(|client| sim.client(client).player().is_some()), [false, true]);
        assert_eq!(reserve(&mut sim, "d", 3, Access::ByName, None), Ok(true), "a spectator fits again");
    }
}

#[test]
fn a_group_that_is_released_no_longer_keeps_spectators_out() {
    let mut sim = Simulator::new(app(), 1);
    create(&mut sim, "d", 9, &dungeon(Map::Desert, 3));
    reserve(&mut sim, "d", 2, Access::ByName, None).unwrap();
    assert!(sim.core_mut().reserve_group(&[ClientId(1)], &to("d")).is_ready());
    assert_eq!(reserve(&mut sim, "d", 3, Access::ByName, None), Err(JoinError::RoomFull(3)));
    sim.core_mut().release_group(&[ClientId(1)], "d".parse().unwrap());
    for id in [3, 4] {
        assert_eq!(reserve(&mut sim, "d", id, Access::ByName, None), Ok(true));
    }
}

#[test]
fn a_group_of_one_stays_if_the_room_opens_full_or_locked_from_a_handover() {
    for (size, is_locked, expected) in [(1, false, "full"), (2, true, "locked")] {
        let (mut sim, clients, players) = town_of(1);
        let host = create(&mut sim, "d", 9, &dungeon(Map::Desert, size));
        // The host does not ack this message, so it does not follow its room and open it again.
        sim.set_frozen(host, true);
        let player = sim.player(host);
        room(&mut sim, "d").send(player, &Chat { text: "wait" }).unwrap();
        room(&mut sim, "d").set_locked(is_locked);
        sim.run(2 * TICK);
        sim.hand_over("d");
        sim.run(10 * TICK);
        assert!(sim.room("d").is_none());
        send(&mut sim, &players, to("d")).unwrap();
        assert_eq!(rooms_of(&mut sim, &clients), ["town"]);
        assert!(take_log()[0].starts_with(expected));
    }
}

#[test]
fn a_group_that_is_sent_to_its_own_room_stays() {
    let (mut sim, clients, players) = town_of(2);
    room(&mut sim, "town").set_locked(true);
    assert_eq!(send(&mut sim, &players, to("town")), Err(GroupError::SameRoom));
    assert_eq!(rooms_of(&mut sim, &clients), ["town"; 2]);
}

use std::sync::Arc;

use roomcast::limits::{MAX_TOPICS_PER_ROOM, ROOM_MESSAGE_RATE};
use roomcast::{CallError, ClientId, Event, PostError, Reason, Recipient, Refusal, SimClient, Simulator};
use roomcast_core::room::Spool;
use roomcast_wire::limits::{MAX_BACKEND_CALLS, TOPIC_DELIVERIES_PER_TICK};

use crate::protocol::{Chat, Count, CountResult, Map};
use crate::recordings::first_differing_ticks;
use crate::town::*;

fn chats(sim: &mut Simulator, client: SimClient) -> Vec<String> {
    let text = |event| match event {
        Event::Message(mail) => Some(mail.read::<Chat<'_>>().unwrap().unwrap().text.to_string()),
        _ => None,
    };
    sim.take_events(client).into_iter().filter_map(text).collect()
}

#[test]
fn a_topic_reaches_the_rooms_that_have_joined_it_in_order() {
    let mut sim = Simulator::new(app(), 1);
    let [speaker, ..] = [("a", 1), ("b", 2), ("c", 3)].map(|(name, id)| enter(&mut sim, name, id));
    assert!(room(&mut sim, "c").leave_topic("global"));
    for text in ["one", "two"] {
        sim.client_mut(speaker).send(&Chat { text }).unwrap();
    }
    sim.run(2 * TICK);
    let heard = [
        r#"a hears "one" on global"#,
        r#"b hears "one" on global"#,
        r#"a hears "two" on global"#,
        r#"b hears "two" on global"#,
    ];
    assert_eq!(take_log(), heard);
}

#[test]
fn a_whisper_reaches_one_player_in_another_room_unless_its_game_objects() {
    let mut sim = Simulator::new(app(), 1);
    let [speaker, listener, other] =
        [("a", 1), ("b", 2), ("b", 3)].map(|(name, id)| enter(&mut sim, name, id));
    for text in ["2: hello", "2: spam", "99: anybody?", "2: bye"] {
        sim.client_mut(speaker).send(&Chat { text }).unwrap();
    }
    sim.run(2 * TICK);
    assert_eq!(chats(&mut sim, listener), ["2: hello", "2: bye"]);
    assert_eq!(chats(&mut sim, other), [""; 0]);
}

#[test]
fn what_a_room_may_post_and_join_is_limited() {
    let mut sim = Simulator::new(app(), 1);
    enter(&mut sim, "a", 1);
    let a = room(&mut sim, "a");
    let to = Recipient::Client(ClientId(5));
    assert_eq!(a.post(to, &Chat { text: &"x".repeat(5000) }), Err(PostError::TooLarge));
    assert_eq!(a.post(Recipient::Topic(""), &Chat { text: "" }), Err(PostError::InvalidTopic));
    let posted =
        (0..5000).take_while(|_| a.post(to, &Chat { text: "" }) != Err(PostError::TooFrequent)).count();
    assert_eq!(posted, ROOM_MESSAGE_RATE.burst as usize);
    let joined = (0..5000).take_while(|topic| a.join_topic(&topic.to_string()).is_ok()).count();
    assert_eq!((joined + 1, a.join_topic("global")), (MAX_TOPICS_PER_ROOM, Ok(())));
}

#[test]
fn rooms_that_echo_each_other_get_a_bounded_share_of_each_tick_and_delay_no_whisper() {
    let mut sim = Simulator::new(app(), 1);
    let clients = Vec::from_iter((1..=40).map(|id| enter(&mut sim, &format!("room {id}"), id)));
    sim.client_mut(clients[0]).send(&Chat { text: "echo" }).unwrap();
    for _ in 0..20 {
        let ticks = sim.core().counters().ticks;
        sim.run_until(|sim| sim.core().counters().ticks > ticks);
        assert!(take_log().len() <= TOPIC_DELIVERIES_PER_TICK + 40);
    }
    assert!(sim.core().counters().room_messages_dropped > 0);
    let whisperer = enter(&mut sim, "quiet", 41);
    room(&mut sim, "quiet").leave_topic("global");
    sim.run(SECOND);
    sim.client_mut(whisperer).send(&Chat { text: "2: hello" }).unwrap();
    sim.run(2 * TICK);
    assert_eq!(chats(&mut sim, clients[1]), ["2: hello"]);
}

#[test]
fn a_backend_gets_a_rooms_answer_and_a_client_cannot_reach_that_hook() {
    let mut sim = Simulator::new(app(), 1);
    let client = enter(&mut sim, "a", 1);
    for later in [false, true] {
        assert_eq!(sim.call_room("a", &Count { later }), Ok(CountResult { players: 1 }));
    }
    assert_eq!(sim.call_room("b", &Count { later: false }), Err(CallError::Refused(Refusal::NotFound)));
    let mut forged = sim.client_mut(client).call(&Count { later: false });
    sim.run(SECOND);
    assert_eq!(forged.try_take(), Some(Err(CallError::Refused(Refusal::Unknown))));
    room(&mut sim, "a").set_locked(true);
    assert_eq!(sim.call_room("a", &Count { later: false }), Err(CallError::Refused(Refusal::Game(7))));
}

#[test]
fn a_replay_gives_a_room_its_options_and_everything_that_came_from_outside() {
    let mut sim = Simulator::new(app(), 1);
    let spool = Arc::new(Spool::new(64));
    sim.core_mut().record_to(spool.clone());
    let speaker = enter(&mut sim, "town", 1);
    create(&mut sim, "d", 2, &dungeon(Map::Desert, 2));
    for text in ["hello", "2: hello"] {
        sim.client_mut(speaker).send(&Chat { text }).unwrap();
    }
    sim.call_room("d", &Count { later: true }).unwrap();
    sim.client_mut(speaker).send(&Chat { text: "dungeon" }).unwrap();
    sim.run(SECOND);
    sim.core_mut().force_close("town".parse().unwrap(), Reason::RoomClosed);
    // The third client is refused only if the replayed room has its size.
    sim.core_mut().inject_event(
        "d".parse().unwrap(),
        roomcast_core::room::RoomEvent::Join { client_id: ClientId(3), user_data: b"", schema_version: 1 },
    );
    sim.run(SECOND);
    sim.core_mut().force_close("d".parse().unwrap(), Reason::RoomClosed);
    sim.run(SECOND);

    let mut live = take_log();
    assert_eq!(live.len(), 5);
    assert_eq!(first_differing_ticks(&spool, &app()), [None, None]);
    let mut replayed = take_log();
    live.sort();
    replayed.sort();
    assert_eq!(replayed, live);
}

#[test]
fn a_host_that_takes_no_answers_keeps_only_the_latest() {
    let mut sim = Simulator::new(app(), 1);
    enter(&mut sim, "a", 1);
    let mut arguments = Vec::new();
    roomcast_wire::encode(&Count { later: false }, &mut arguments).unwrap();
    for _ in 0..MAX_BACKEND_CALLS + 5 {
        sim.core_mut().call_room("a".parse().unwrap(), 1, &arguments).unwrap();
    }
    let answers = sim.core_mut().take_backend_answers();
    assert_eq!((answers.len(), answers[0].number), (MAX_BACKEND_CALLS, 5));
}

//! Spectators, which watch a room and have no avatar.

use roomcast::{
    CallError, ClientId, Event, Reason, Refusal, Sector, SimClient, Simulator, Team, To, Vec3, WorldError,
};

use crate::proving::*;
use crate::sandbox::{Chat, Whisper};
use crate::support::*;
use crate::test_game::*;

fn connect(sim: &mut Simulator, client_id: u64) -> SimClient {
    let client = sim.connect("lobby", ClientId(client_id), WATCH);
    settle(sim);
    client
}

/// Returns a player and a spectator.
fn audience(sim: &mut Simulator) -> [SimClient; 2] {
    let [ada] = gather(sim);
    room(sim).set_max_spectators(1);
    [ada, connect(sim, 1)]
}

#[test]
fn a_spectator_sees_the_players_and_no_player_or_query_sees_it() {
    under_loss(&open(), |sim| {
        let [ada, eve] = audience(sim);
        let [player, spectator] = [ada, eve].map(|client| sim.player(client));
        let Event::Roster(roster) = &sim.take_events(eve)[0] else { panic!("the roster is not first") };
        assert!(matches!(roster[..], [entry] if entry.player == player && !entry.is_self));
        let room = room(sim);
        assert_eq!((room.players(), room.spectators()), (&[player][..], &[spectator][..]));
        assert_eq!((room.avatar(spectator), room.client_id(spectator)), (None, Some(ClientId(1))));
        assert_eq!(room.near(Player::KIND, Vec3::ZERO, 9.0).count(), 1);
        assert_eq!(room.set_team(spectator, Some(Team(1))), Err(WorldError::NotFound));
        room.set(player, Player::SCORE, 7).unwrap();
        settle(sim);
        let seen = [Player::SCORE, Player::AMMO].map(|field| sim.client(eve).get(player, field));
        assert_eq!(seen, [Some(7), None]);
        sim.client_mut(eve).leave();
        settle(sim);
        assert!(matches!(sim.take_events(ada)[..], [Event::Changed { .. }]));
        assert_eq!(game(sim).presence_hooks, [("leave", spectator)]);
    });
}

#[test]
fn players_and_spectators_each_have_their_own_capacity() {
    let sim = &mut Simulator::new(open(), 1);
    gather::<1>(sim);
    let ending = |sim: &mut Simulator, client| sim.client(client).ending().map(|ending| ending.reason);
    let unwanted = connect(sim, 1);
    room(sim).set_max_players(1);
    room(sim).set_max_spectators(1);
    let clients = [unwanted, sim.join("lobby"), connect(sim, 2), connect(sim, 3)];
    let full = Some(Reason::Full);
    assert_eq!(clients.map(|client| ending(sim, client)), [full, full, None, full]);
    room(sim).set_max_players(2);
    let bo = sim.join("lobby");
    assert_eq!(ending(sim, bo), None);
}

#[test]
fn the_viewpoint_decides_what_a_spectator_sees_and_loads_and_does_not_affect_the_game() {
    under_loss(&sectored(), |sim| {
        let [ada, eve] = audience(sim);
        let [player, spectator] = [ada, eve].map(|client| sim.player(client));
        let wolf = room(sim).spawn(Wolf::KIND, middle(7, 7)).unwrap();
        settle(sim);
        sim.take_events(eve);
        game(sim).sectors.clear();
        assert!(room(sim).set_viewpoint(spectator, Vec3::NAN).is_err());
        assert_eq!(room(sim).set_viewpoint(player, Vec3::X), Err(WorldError::NotFound));
        room(sim).set_viewpoint(spectator, middle(7, 7)).unwrap();
        settle(sim);
        assert!(sim.client(eve).kind(wolf).is_some() && sim.client(eve).position(player).is_none());
        let events = sim.take_events(eve);
        assert!(events.iter().any(|event| matches!(event, Event::SectorLoaded(Sector { x: 9, z: 9 }))));
        assert!(events.iter().any(|event| matches!(event, Event::SectorUnloaded(Sector { x: 0, z: 0 }))));
        room(sim).set_hidden_from(wolf, spectator, true).unwrap();
        settle(sim);
        assert_eq!(sightings(sim, eve, wolf), [false]);
        sim.client_mut(eve).leave();
        settle(sim);
        assert_eq!(game(sim).sectors, []);
    });
}

#[test]
fn a_spectator_exchanges_the_games_messages_and_calls_but_cannot_move_or_play_effects() {
    under_loss(&open(), |sim| {
        let [ada, eve] = audience(sim);
        let [player, spectator] = [ada, eve].map(|client| sim.player(client));
        let near = |x| To::Near(Vec3::X * x, 5.0);
        let recipients = [
            To::Everyone,
            To::EveryoneBut(player),
            To::Player(spectator),
            near(4.0),
            near(6.0),
            To::EveryoneBut(spectator),
            To::Team(Team(0)),
        ];
        for (number, to) in (0..).zip(recipients) {
            room(sim).send(to, &say(number)).unwrap();
        }
        sim.client_mut(eve).send(&say(8)).unwrap();
        let call = sim.client_mut(eve).call(&Double { number: 9 });
        assert_eq!(outcome(sim, call), Ok(twice(9)));
        assert_eq!((heard(sim, eve), &game(sim).heard), (vec![0, 1, 2, 3], &vec![8, 9]));
        let effect = sim.client_mut(eve).play_effect("spark", Vec3::ZERO);
        assert_eq!(outcome(sim, effect), Err(CallError::Refused(Refusal::NotFound)));
        go(sim, eve, Vec3::X);
        assert!(matches!(sim.take_events(eve)[..], [Event::MoveRefused(Refusal::NotFound), ..]));
    });
}

#[test]
fn a_spectator_receives_relayed_messages_but_cannot_send_one_or_be_addressed() {
    let sim = &mut Simulator::new(crate::authority::app(), 1);
    let [ada] = gather(sim);
    let eve = connect(sim, 1);
    let to = sim.player(eve);
    sim.client_mut(eve).send(&Chat { text: "behind you" }).unwrap();
    sim.client_mut(ada).send(&Whisper { to, text: "where?" }).unwrap();
    sim.client_mut(ada).send(&Chat { text: "hello" }).unwrap();
    settle(sim);
    let from = sim.player(ada);
    for client in [ada, eve] {
        let received = pick(sim, client, |event| match event {
            Event::Relayed { from, .. } => Some(Ok(from)),
            Event::MessageRefused { refusal, .. } => Some(Err(refusal)),
            _ => None,
        });
        assert!(
            received.len() == 2 && received.contains(&Ok(from)) && received.contains(&Err(Refusal::NotFound))
        );
    }
}

#[test]
fn a_spectator_resumes_within_the_grace_period_and_leaves_after_it() {
    let sim = &mut Simulator::new(open(), 1);
    let [_, eve] = audience(sim);
    let spectator = sim.player(eve);
    room(sim).set_grace_period(10 * SECOND);
    sim.set_frozen(eve, true);
    assert!(sim.run_until(|sim| room(sim).is_away(spectator)));
    let again = connect(sim, 1);
    assert_eq!((sim.player(again), sim.client(again).players().count()), (spectator, 1));
    sim.set_frozen(again, true);
    assert!(sim.run_until(|sim| room(sim).spectators().is_empty()));
    assert_eq!(game(sim).presence_hooks, ["away", "resume", "away", "leave"].map(|hook| (hook, spectator)));
}

#[test]
fn a_spectator_keeps_a_room_open_except_in_a_drain() {
    let sim = &mut Simulator::new(open(), 1);
    let [ada, eve] = audience(sim);
    sim.client_mut(ada).leave();
    assert!(!sim.run_until(|sim| sim.room("lobby").is_none()));
    sim.drain();
    settle(sim);
    assert_eq!(sim.client(eve).ending().unwrap().reason, Reason::Draining);
    assert!(sim.core().is_drained());
}

#[test]
fn an_operator_can_kick_a_spectator() {
    let sim = &mut Simulator::new(open(), 1);
    let [_, eve] = audience(sim);
    let spectator = sim.player(eve);
    assert!(sim.core_mut().kick("lobby".parse().unwrap(), spectator, "no"));
    settle(sim);
    assert_eq!(sim.client(eve).ending().unwrap().reason, Reason::Kicked);
}

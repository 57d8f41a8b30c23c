//! Bots, which are players without a connection.

use roomcast::limits::MAX_BOTS;
use roomcast::{CallError, Event, Reason, Sector, SectorChange, Simulator, Vec3};

use crate::proving::*;
use crate::sandbox::Whisper;
use crate::support::*;
use crate::test_game::*;

#[test]
fn clients_see_a_bot_enter_move_and_leave_and_no_hook_runs_for_it() {
    under_loss(&open(), |sim| {
        let [ada] = gather(sim);
        let bot = room(sim).add_bot().unwrap();
        assert!(room(sim).is_bot(bot) && !room(sim).is_away(bot) && room(sim).client_id(bot).is_none());
        for at in [Vec3::X, Vec3::Z] {
            room(sim).set_position(bot, at).unwrap();
            settle(sim);
        }
        room(sim).kick(bot, "");
        settle(sim);
        let mut story = pick(sim, ada, |event| match event {
            Event::Entered { player, position } => Some((player, position)),
            Event::Moved { player, position } => Some((player, Some(position))),
            Event::Left { player } => Some((player, None)),
            _ => None,
        });
        story.dedup();
        assert_eq!(story, [(bot, Some(Vec3::X)), (bot, Some(Vec3::Z)), (bot, None)]);
        assert_eq!((game(sim).joins.len(), game(sim).presence_hooks.len()), (1, 0));
    });
}

#[test]
fn a_bot_from_the_join_hook_enters_after_the_joiner_and_takes_no_place() {
    let sim = &mut Simulator::new(open(), 1);
    let [ada] = gather(sim);
    room(sim).set_max_players(3);
    game(sim).on_join = Some(|room, _| assert!(room.add_bot().is_some()));
    let bo = sim.join("lobby");
    settle(sim);
    let arrivals = [ada, bo].map(|client| {
        pick(sim, client, |event| match event {
            Event::Roster(roster) => Some(roster.iter().map(|entry| entry.player.get()).collect()),
            Event::Entered { player, .. } => Some(vec![player.get()]),
            _ => None,
        })
    });
    assert_eq!(arrivals, [[vec![2], vec![3]], [vec![1, 2], vec![3]]]);
    let [cy, di] = [(); 2].map(|()| sim.join("lobby"));
    assert_eq!(sim.client(cy).players().count(), 5);
    assert_eq!(sim.client(di).ending().unwrap().reason, Reason::Full);
    assert_eq!(sim.core().rooms()[0].players, 3);
}

#[test]
fn a_bot_answers_no_call_activates_sectors_and_is_removed_only_by_its_game() {
    let sim = &mut Simulator::new(sectored(), 1);
    gather::<1>(sim);
    let bot = room(sim).add_bot().unwrap();
    room(sim).set_position(bot, middle(8, 8)).unwrap();
    room(sim).send(bot, &say(1)).unwrap();
    let call = room(sim).call(bot, &Double { number: 1 });
    assert_eq!(outcome(sim, call), Err(CallError::Disconnected));
    assert!(!sim.core_mut().kick("lobby".parse().unwrap(), bot, ""));
    settle(sim);
    room(sim).transfer(bot, "cave".parse().unwrap(), &[]).unwrap();
    settle(sim);
    assert!(!room(sim).is_bot(bot) && sim.room("cave").is_none());
    for change in [SectorChange::Activated, SectorChange::Unloaded] {
        assert!(game(sim).sectors.contains(&(Sector { x: 8, z: 8 }, change)));
    }
}

#[test]
fn a_whisper_does_not_reveal_a_bot() {
    let sim = &mut Simulator::new(crate::authority::app(), 1);
    let [ada] = gather(sim);
    let to = crate::authority::room(sim).add_bot().unwrap();
    sim.client_mut(ada).send(&Whisper { to, text: "human?" }).unwrap();
    settle(sim);
    assert!(!sim.take_events(ada).iter().any(|event| matches!(event, Event::MessageRefused { .. })));
}

#[test]
fn bots_keep_no_room_open_and_block_no_drain() {
    for drains in [false, true] {
        let sim = &mut Simulator::new(open(), 1);
        let [ada] = gather(sim);
        room(sim).add_bot().unwrap();
        if drains {
            sim.drain();
        }
        sim.client_mut(ada).leave();
        assert!(sim.run_until(|sim| sim.core().is_drained()));
    }
}

#[test]
fn a_joiner_gets_the_roster_of_a_room_with_the_most_bots() {
    let sim = &mut Simulator::new(open(), 1);
    gather::<1>(sim);
    assert_eq!(std::iter::from_fn(|| room(sim).add_bot()).count(), MAX_BOTS);
    let bo = sim.join("lobby");
    assert_eq!(sim.client(bo).players().count(), MAX_BOTS + 2);
}

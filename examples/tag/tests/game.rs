use game::{Catch, Player};
use roomcast::{Conditions, Refusal, Simulator};

#[test]
fn only_the_player_who_is_it_scores_by_a_touch() {
    let mut sim = Simulator::new(game::app(), 1);
    sim.set_conditions(Conditions::default().loss(0.2));
    let (ada, bo) = (sim.join("lobby"), sim.join("lobby"));
    let (it, runner) = (sim.player(ada), sim.player(bo));

    let mut cheat = sim.client_mut(bo).call(&Catch { target: it });
    assert!(sim.run_until(|_| cheat.try_take() == Some(Err(Refusal::NotAllowed.into()))));

    sim.client_mut(ada).call(&Catch { target: runner });
    assert!(sim.run_until(|sim| sim.client(bo).get(runner, Player::IT) == Some(true)));
    assert_eq!(sim.client(bo).get(it, Player::SCORE), Some(1));
}

use roomcast::{PlayerId, Reason, Simulator};

use crate::vault::*;

#[test]
fn a_subscriber_that_panics_in_the_middle_of_a_change_saves_none_of_it() {
    struct Taxed(PlayerId);
    let mut sim = Simulator::new(app(), 1);
    let (client, player) = enter(&mut sim, "a", 1);
    let a = room(&mut sim, "a");
    a.subscribe(|room, &Taxed(player)| {
        add_gold(room, player, -10)?;
        panic!("the treasury is never paid");
    });
    a.subscribe(|_, _: &Taxed| {
        log("the next subscriber");
        Ok(())
    });
    a.when_saved(move |_: &mut Vault, room, _| room.publish(Taxed(player))).unwrap();
    assert_eq!(ending(&mut sim, client), Reason::RoomFailed);
    assert!(take_log().contains(&"the next subscriber".into()));
    assert_eq!(gold_at_login(&mut sim, "a", 1), 100);
}

//! Tests fields and rules that the vault's schema does not have.

use roomcast::schema::Definition;
use roomcast::{App, Field, Kind, Motion, Quat, Simulator, Spin, Vec3};

use crate::vault::*;

const THING: Kind = Kind(1);

fn simulator(body: &str) -> Simulator {
    let text = format!(r#"<schema name="game">{body}</schema>"#);
    let schema = Definition::parse("game.xml", text.as_bytes()).unwrap().schema();
    Simulator::new(App::new(schema, |_| Vault::default()), 1)
}

#[test]
fn an_entity_that_was_left_in_an_empty_room_passes_to_the_first_player_after_the_room_reopens() {
    let mut sim = simulator(r#"<entity name="Thing" saved="true" owner-leaves="transfer"/>"#);
    let (_, player) = enter(&mut sim, "a", 1);
    let a = room(&mut sim, "a");
    let things = [(); 2].map(|()| a.spawn(THING, Vec3::ZERO).unwrap());
    a.set_owner(things[0], Some(player)).unwrap();
    empty(&mut sim, "a");
    let (_, heir) = enter(&mut sim, "a", 2);
    assert_eq!(things.map(|thing| room(&mut sim, "a").owner(thing)), [Some(heir), None]);
}

#[test]
fn values_at_the_edges_of_their_ranges_are_restored() {
    let mut sim = simulator(
        r#"<entity name="Thing" saved="true">
             <motion name="position" min="-0.7" max="1000.1" precision="0.003" max-speed="0.7"/>
             <float name="real" min="-0.1" max="16777.3" precision="0.0007"/>
             <spin name="spin" max-speed="0.7"/>
           </entity>"#,
    );
    let (real, motion, spin) = (Field::<f32>::new(THING, 1), Field::new(THING, 0), Field::new(THING, 2));
    enter(&mut sim, "a", 1);
    let a = room(&mut sim, "a");
    let things = [(-0.1, -0.7, -0.7), (16777.3, 1000.1, 0.7)].map(|(number, position, speed)| {
        let thing = a.spawn(THING, Vec3::ZERO).unwrap();
        let velocity = Vec3::splat(speed);
        a.set(thing, real, number).unwrap();
        a.set(thing, motion, Motion { position: Vec3::splat(position), velocity }).unwrap();
        a.set(thing, spin, Spin { rotation: Quat::IDENTITY, velocity }).unwrap();
        thing
    });
    let read = |sim: &mut Simulator| {
        let a = room(sim, "a");
        things.map(|it| {
            (a.get(it, real), a.get(it, motion).unwrap().velocity, a.get(it, spin).unwrap().velocity)
        })
    };
    let before = read(&mut sim);
    sim.run(SECOND);
    empty(&mut sim, "a");
    enter(&mut sim, "a", 1);
    assert_eq!(read(&mut sim), before);
}

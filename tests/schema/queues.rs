//! Matchmaking queues in a schema.

use crate::{mistakes_in, parse};

fn game(queue: &str) -> String {
    format!(
        "<schema name='game'><room max-players='8'/><room-type name='Match'><bool name='ranked'/></room-type>
           <entity name='Player'><vector name='position' min='-9' max='9' precision='1'/>
             <int name='elo' min='0' max='3000' default='1000' saved='true'/>
             <int name='score' min='0' max='9'/><bool name='won' saved='true'/>
             <int name='claimed' min='0' max='9' saved='true' write='owner'/>
           </entity>{queue}</schema>"
    )
}

#[test]
fn a_queue_is_in_the_table_and_the_generated_rust_and_changes_nothing_for_clients() {
    let plain = parse(&game(""));
    let definition = parse(&game(
        "<queue name='duel' size='4' teams='2' room-type='Match' rating='elo' rating-window='100' \
         widen-per-second='25' timeout-seconds='60'/>",
    ));
    let expected = roomcast::table::QueueDef::new("duel", 4, 2).timeout_seconds(60);
    assert_eq!(definition.schema().queues, [expected.room_type("Match").rating("elo", 1000.0, 100.0, 25.0)]);
    assert!(definition.rust().contains(
        r#"QueueDef::new("duel", 4, 2).timeout_seconds(60).room_type("Match").rating("elo", 1000.0, 100.0, 25.0)"#
    ));
    assert_eq!(definition.fingerprint(), plain.fingerprint());
    assert_eq!(definition.schema().description, plain.schema().description);
}

#[test]
fn a_mistake_in_a_queue_is_reported_with_its_fix() {
    for (attributes, expected) in [
        ("", "needs a `size`"),
        ("size='0'", "from 1 to 256"),
        ("size='9'", "a room holds only 8 players"),
        ("size='5' teams='2'", "5 players do not make 2 equal teams"),
        ("size='2' room-type='Mach'", "did you mean `Match`?"),
        ("size='2' rating-window='5'", "`rating-window` needs a `rating`"),
        ("size='2' rating='elo'", "needs a `rating-window`"),
        ("size='2' rating='eol' rating-window='5'", "did you mean `elo`?"),
        ("size='2' rating='score' rating-window='5'", "add saved=\"true\" to `score`"),
        ("size='2' rating='won' rating-window='5'", "`won` is not a number"),
        ("size='2' rating='claimed' rating-window='5'", "could choose its own rating"),
        ("size='2' timeout-seconds='0'", "from 1 to 3600"),
        ("size='2'/><queue name='q' size='2'", "the name `q` is repeated"),
    ] {
        let message = mistakes_in(game(&format!("<queue name='q' {attributes}/>")));
        assert!(message.contains(expected), "expected {expected:?} in: {message}");
    }
}

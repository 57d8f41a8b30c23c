//! Every mistake in a schema is reported with its position and its fix, and none reaches the compiler.

use roomcast::schema::Definition;
use roomcast_wire::limits::{MAX_SCHEMA_BYTES, MAX_SCHEMA_DEPTH};

use crate::samples::Samples;
use crate::{mistakes_in, parse};

#[track_caller]
fn assert_refused(text: &str, expected: &str) {
    let message = mistakes_in(text);
    assert!(message.contains(expected), "expected {expected:?} in: {message:.400}");
}

fn numbered(count: usize, piece: impl Fn(usize) -> String) -> String {
    (0..count).map(piece).collect()
}

#[test]
fn all_mistakes_are_reported_in_one_run_with_line_and_column() {
    let text = "<?xml version='1.0'?><PDL><packet name='A'><stirng name='a'/>\r\n\
        <!-- 한글 --><int name='b' mxa='3'/><int name='b'/>\r\n\
        \t<lsit name='c'><flaot name='d'/></lsit></packet>\r\n\
        <pakcet name='B'/><packet name='A' channel='reliable'/></PDL>";
    let expected = "\
        game.xml:1:44: unknown type `stirng`; did you mean `string`?\n\
        game.xml:2:26: unknown attribute of <int>, `mxa`; did you mean `max`?\n\
        game.xml:2:40: the name `b` is repeated; rename one of the two\n\
        game.xml:3:2: unknown type `lsit`; did you mean `list`?\n\
        game.xml:3:17: unknown type `flaot`; did you mean `float`?\n\
        game.xml:4:1: unknown tag `pakcet`; did you mean `packet`?\n\
        game.xml:4:27: the name `A` is repeated; rename one of the two\n\
        game.xml:4:36: unknown value of `channel`, `reliable`; did you mean `ordered`?";
    assert_eq!(mistakes_in(text), expected);
}

#[test]
fn a_word_that_is_no_near_miss_gets_the_list_of_what_is_allowed() {
    for (text, expected) in [
        ("<packet name='A' side='client'/>", "`side`; use `name`, `channel`, `to` or `relay`"),
        (
            "<packet name='A'><string name='a' desc='b'/></packet>",
            "`desc`; use `name`, `optional`, `max` or `default`",
        ),
        ("<PDL><dataPacket name='A'/></PDL>", "tag `dataPacket`; use `packet`, `call`, `entity`, `struct`"),
        ("<packet name='A'><Spot name='a'/></packet>", "type `Spot`; use `int`, `uint`"),
        ("<packet name='A'><byteArray name='a'/></packet>", "`string`, `bytes`, `list`"),
        ("<packet name='A'><Game.Loot name='a'/></packet>", "`rotation`, `player` or `entity`"),
        ("<entity name='A'><Spot name='a'/></entity>", "`spin`, `parent` or `map`"),
        ("<packet name='A' to='all'/>", "`all`; use `server`, `client` or `either`"),
        ("<struct name='Card'/><packet name='A'><struct type='Loot'/></packet>", "`Loot`; use `Card`"),
    ] {
        assert_refused(text, expected);
    }
    let structs = numbered(100, |i| format!("<struct name='S{i}'/>"));
    assert_refused(&format!("{structs}<packet name='A'><struct type='Loot'/></packet>"), "or one of 76 more");
    assert_refused("<packet name='A'><Vector3 name='a'/></packet>", "did you mean `vector`?");
    assert_refused("<packet name='A'><Int32 name='a'/></packet>", "did you mean `int`?");
}

#[test]
fn a_range_that_holds_zero_but_has_no_step_there_loads_with_a_warning() {
    let warnings = |text: &str| parse(text).warnings().iter().map(ToString::to_string).collect::<Vec<_>>();
    let stick = |range: &str| warnings(&format!("<packet name='A'>\n<float name='x' {range}/></packet>"));
    let expected = "game.xml:2:1: the range from -1 to 1 in steps of 0.03 has no step at zero, so 0 arrives as \
        -0.01; make `min` a multiple of `precision`, such as -1.02";
    assert_eq!(stick("min='-1' max='1' precision='0.03'"), [expected]);
    assert_eq!(stick("min='-1' max='0' precision='0.3'").len(), 1);
    for exact in [
        "min='-1.02' max='1' precision='0.03'",
        "min='-2000000' max='2000000' precision='0.001'",
        "min='0' max='1' precision='0.03'",
        "min='0.1' max='1' precision='0.03'",
        "min='-1' max='0' precision='0.6'",
    ] {
        assert_eq!(stick(exact), [""; 0], "{exact}");
    }
    let range = "min='0 0 -1' max='1' precision='0.03'";
    for text in [
        format!("<vector name='V' {range}/><packet name='A'><vector type='V'/></packet>"),
        format!("<entity name='Player'><vector name='position' {range}/></entity>"),
        format!("<entity name='Ball'><motion name='position' max-speed='1' {range}/></entity>"),
    ] {
        assert_eq!(warnings(&text).len(), 1, "{text}");
    }
}

#[test]
fn broken_xml_is_placed_in_the_file_as_it_was_written() {
    assert_refused("<packet name=A/>", "game.xml:1:14: this is not well-formed XML");
    assert_refused("<packet name='A'>\n<int name='a'>\n</packet>", "game.xml:3:1: `int` is still open");
    assert_refused("<packet name='A'>\n", "game.xml:2:1: `packet` is still open");
    assert_refused("<packet name='A'/></PDL>", "game.xml:1:19: `PDL` is closed here");
    assert_refused("<packet name='A'>\n  int name='a'/></packet>", "game.xml:2:3: the text");
    assert_refused("", "game.xml:1:1: the schema is empty");
}

#[test]
fn a_field_that_a_message_cannot_have_is_refused() {
    for (field, expected) in [
        ("<byte name='a' max='256'/>", "from 0 to 255"),
        ("<int name='a' min='2' max='1'/>", "above `max`"),
        ("<float name='a' min='0' max='1'/>", "needs a `precision`"),
        ("<float name='a' min='0' max='1' precision='0'/>", "above zero"),
        ("<float name='a' min='0' max='1' precision='0,5'/>", "a number such as 0.5"),
        ("<float name='a' min='NaN' max='1e39' precision='1'/>", "`max` is `1e39`"),
        ("<vector name='a' min='0' max='1e9' precision='0.01'/>", "more than 2^32 steps"),
        ("<rotation name='a' precision='1e-12'/>", "must be from 0.000001"),
        ("<motion name='a'/>", "only an entity"),
        ("<struct name='a' type='Crad'/>", "unknown struct `Crad`; did you mean `Card`?"),
        ("<int/><int/>", "needs a `name`"),
        ("<int name='a'><int name='b'/></int>", "cannot hold other tags"),
        ("<int name='a; panic!()'/>", "cannot be a name"),
        ("<int name='a&#10;&#x202e;b'/>", "`a\\n\\u{202e}b` cannot be a name"),
    ] {
        assert_refused(&format!("<struct name='Card'/><packet name='P'>{field}</packet>"), expected);
    }
}

#[test]
fn what_the_table_would_assert_is_a_mistake_in_the_schema() {
    for (field, expected) in [
        ("<float name='a'/>", "need `min`, `max` and `precision`"),
        ("<long name='a'/>", "less than 2^32 apart"),
        ("<long name='a' min='0' max='4294967296'/>", "less than 2^32 apart"),
        ("<ulong name='a' max='5'/>", "has no range"),
        ("<string name='a' max='65'/>", "from 1 to 64"),
        ("<list name='a'><int/></list>", "needs a `max`"),
        ("<list name='a' max='16385'><int/></list>", "from 1 to 16384"),
        ("<list name='a' max='5' write='owner'><int/></list>", "only the server changes a <list>"),
        ("<map name='a' max='5'><int name='key'/></map>", "a field for its key, and then"),
        ("<map name='a' max='5'><float name='key'/><int/></map>", "a map's key is an integer"),
        ("<byte name='a' max='5' default='6'/>", "default"),
        ("<string name='a' max='2' default='abc'/>", "cannot hold its `default`"),
        ("<int name='position'/>", "a <vector> or a <motion>"),
        ("<vector name='position' audience='owner'/>", "see its position"),
        ("<motion name='position' max-speed='1e6'/>", "lower the `max-speed`"),
        ("<motion name='a' min='0' max='3e9' precision='1' max-speed='1'/>", "narrow the range"),
        ("<spin name='a' precision='0.000001' max-speed='100'/>", "lower the `max-speed`"),
        ("<enum name='a' type='Sign'/>", "holds 0"),
        (&numbered(62, |i| format!("<bool name='f{i}'/>")), "takes 65 components"),
    ] {
        let sign = "<enum name='Sign'><value name='A' number='-1'/><value name='B' number='1'/></enum>";
        assert_refused(&format!("{sign}<entity name='E'>{field}</entity>"), expected);
    }
    assert_refused(
        "<entity name='Player'><motion name='position' max-speed='1'/></entity>",
        "use a <vector>",
    );
    assert_refused(&numbered(250, |i| format!("<entity name='E{i}'/>")), "limit of 250 entities");
    assert_refused(&numbered(63, |i| format!("<packet name='P{i}' channel='newest'/>")), "at most 62");
}

#[test]
fn depth_is_limited_whether_by_lists_or_by_structs() {
    let lists = |depth| {
        format!(
            "<packet name='P'>{}<int/>{}</packet>",
            "<list name='a'>".repeat(depth),
            "</list>".repeat(depth)
        )
    };
    let structs = |depth| {
        let chain =
            numbered(depth - 1, |i| format!("<struct name='S{i}'><struct type='S{}'/></struct>", i + 1));
        format!("<packet name='P'><struct type='S0'/></packet>{chain}<struct name='S{}'/>", depth - 1)
    };
    for nest in [&lists as &dyn Fn(usize) -> String, &structs] {
        parse(&nest(MAX_SCHEMA_DEPTH));
        assert_refused(&nest(MAX_SCHEMA_DEPTH + 1), "deeper than the limit of 16");
        assert_refused(&nest(9000), "deeper than the limit of 16");
    }
    assert_refused("<struct name='A'><list name='a'><struct type='A'/></list></struct>", "`A` holds itself");
}

#[test]
fn a_schema_that_would_grow_without_bound_is_refused() {
    assert_refused(
        "<!DOCTYPE a [<!ENTITY b 'c'>]><a>&b;</a>",
        "game.xml:1:1: a schema cannot define XML entities",
    );
    assert_refused(&" ".repeat(MAX_SCHEMA_BYTES + 1), "over the limit of 4194304 bytes");
    assert_refused(&numbered(10_001, |i| format!("<packet name='P{i}'/>")), "10000 declarations");
    assert_refused(&format!("<a {}/>", numbered(200, |i| format!("a{i}='' "))), "128 attributes");
    let tenfold = |i: usize| numbered(10, |field| format!("<struct name='f{field}' type='S{}'/>", i + 1));
    let structs = numbered(12, |i| format!("<struct name='S{i}'>{}</struct>", tenfold(i)));
    assert_refused(&format!("{structs}<struct name='S12'/>"), "limit of 4096 values");
}

#[test]
fn a_damaged_schema_never_panics_the_reader_or_the_generators() {
    let mut samples = Samples::new(4);
    let mut accepted = 0;
    for _ in 0..2000 {
        let bytes = samples.damaged(include_bytes!("fixtures/everything.xml"));
        if let Ok(definition) = Definition::parse("game.xml", &bytes) {
            assert!(
                definition.rust().ends_with("\n}\n") && definition.csharp(None).unwrap().ends_with("\n}\n")
            );
            accepted += 1;
        }
    }
    assert!((1..1000).contains(&accepted), "{accepted}");
}

#[test]
fn a_rule_for_clients_that_cannot_work_is_refused() {
    for (text, expected) in [
        ("<packet name='S_A' relay='room'/>", "no client can send this packet"),
        ("<packet name='A' relay='all'/>", "use `room`, `others`, `player` or `none`"),
        ("<packet name='A' relay='player'><int name='to'/></packet>", "its first field must be a <player>"),
        ("<packet name='A' relay='player'><player optional='1'/></packet>", "that is not optional"),
        ("<packet name='A'><int name='a' write='owner'/></packet>", "unknown attribute of <int>, `write`"),
        ("<entity name='Player' spawn='client'/>", "remove `spawn`"),
        ("<entity name='Player'><vector name='position' write='owner'/></entity>", "with a move"),
        ("<entity name='A' max-per-player='3'/>", "add spawn=\"client\""),
        ("<entity name='A' spawn='client' max-per-room='0'/>", "from 1 to 65536"),
        ("<effect name='a'/><effect name='a'/>", "the name `a` is repeated"),
        ("<effect name='a' count='9' ceiling='8'/>", "from 9 to 65536"),
        (&format!("<effect name='{}'/>", "가".repeat(43)), "at most 128 bytes"),
        ("<room/><room/>", "a schema has one <room>"),
    ] {
        assert_refused(text, expected);
    }
}

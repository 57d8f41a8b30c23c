//! The versions of the targets' schema. Each adds to the end of the one before, so the generated ids stay valid.

use std::sync::LazyLock;

use roomcast::table::ItemCodec;
use roomcast::{EntityId, Field, Kind, ListField, MapField, Quat, Schema};
use roomcast_schema::Definition;

use crate::everything::{Card, Suit};

/// The first version, whose generated code the targets use. The tests pin its fingerprint, so the file cannot change.
const FIRST_XML: &str = include_str!("../../../tests/schema/fixtures/everything.xml");

/// Returns `xml` with each text inserted after its anchor.
fn grow(xml: &str, additions: &[(&str, &str)]) -> String {
    additions.iter().fold(xml.into(), |xml, (anchor, text)| {
        assert_eq!(xml.matches(anchor).count(), 1, "{anchor}");
        xml.replace(anchor, &format!("{anchor}{text}"))
    })
}

fn current_xml() -> String {
    let collections = r#"<list name="deck" max="4"><struct type="Card"/></list>
        <map name="bets" max="2" audience="owner"><enum name="suit" type="Suit"/><byte/></map>"#;
    let cargo = r#"<entity name="Cargo" write="owner">
        <vector name="position" type="Place"/><parent name="parent"/><rotation name="facing" type="Facing"/></entity>"#;
    let additions = [
        (r#"<vector name="home" type="Place"/>"#, collections),
        (r#"<entity name="Player"><vector name="position" type="Place"/>"#, r#"<parent name="parent"/>"#),
        (r#"everywhere="true" audience="team"/>"#, cargo),
    ];
    grow(FIRST_XML, &additions)
}

fn load(xml: &str) -> Schema {
    Definition::parse("everything.xml", xml.as_bytes()).expect("the schema is valid").schema()
}

/// The schema of the targets' server and client. It adds a list, a map and parents.
pub(crate) static CURRENT: LazyLock<Schema> = LazyLock::new(|| load(&current_xml()));

/// The schema of a newer server. The game's own messages keep their encoding.
pub(crate) static NEWER: LazyLock<Schema> = LazyLock::new(|| {
    let additions = [
        (r#"<value name="Spades"/>"#, r#"<value name="Stars" fallback="Clubs"/>"#),
        ("<byte/></map>", r#"<short name="mood"/><list name="names" max="2"><string/></list>"#),
        (r#"type="Facing"/></entity>"#, r#"<entity name="Tree"/><packet name="Extra"/>"#),
    ];
    load(&grow(&current_xml(), &additions))
});

pub(crate) const PLAYER_PARENT: Field<Option<EntityId>> = Field::new(Kind::PLAYER, 1);

pub(crate) enum Cargo {}

impl Cargo {
    pub(crate) const KIND: Kind = Kind(3);
    pub(crate) const PARENT: Field<Option<EntityId>> = Field::new(Self::KIND, 1);
    pub(crate) const FACING: Field<Quat> = Field::new(Self::KIND, 2);
}

pub(crate) fn deck() -> ListField<Card> {
    let card = ItemCodec::new(|writer, card| writer.write(card), |reader| reader.read());
    ListField::new(CURRENT.collection("Monster", "deck"), card)
}

pub(crate) fn bets() -> MapField<Suit, u8> {
    let suit = ItemCodec::new(|writer, suit| writer.write(suit), |reader| reader.read());
    let bet = ItemCodec::new(|writer, bet| writer.write(bet), |reader| reader.read());
    MapField::new(CURRENT.collection("Monster", "bets"), suit, bet)
}

//! The entities, messages and calls (RPCs) of the test game that trials run.

use roomcast::codec::{Decode, Encode, Reader, Writer};
use roomcast::table::{FieldDef, FieldType, KindDef, Scale};
use roomcast::{
    Audience, Call, Channel, EntityId, Field, InvalidValue, Kind, Label, ListField, Malformed, Message,
    Motion, Quat, Schema, Spin, Vec3,
};
use roomcast_wire::limits::MAX_MESSAGE_BYTES;

use super::lists::{FIELDS_WITH_LISTS, lists_of};

/// The largest distance from the origin on each axis, in this game and in `arena`.
pub(super) const HALF_FLOOR: f32 = 50.0;

/// The largest speed of a motion or a spin on each axis, in units or radians per second.
pub(super) const MAX_SPEED: f32 = 4.0;

/// The largest number of letters in a title.
pub(super) const MAX_LETTERS: usize = 5;

const AXIS: Scale = Scale::new(-HALF_FLOOR as f64, HALF_FLOOR as f64, 0.01);

/// Every kind has a field for each audience. `open` has the largest range that a component can have.
const FIELDS: &[FieldDef] = &[
    FieldDef::new("position", FieldType::vector([AXIS; 3])),
    FieldDef::new("open", FieldType::int(i32::MIN as i64, i32::MAX as i64)),
    FieldDef::new("team", FieldType::int(0, 1000)).seen_by(Audience::Team),
    FieldDef::new("own", FieldType::int(0, 100_000)).seen_by(Audience::Owner),
];

pub(super) const CRATE_FIELDS: &[FieldDef] =
    &[FIELDS[0], FIELDS[1], FIELDS[2], FIELDS[3], FieldDef::new("support", FieldType::ENTITY).parent()];

/// Two kinds also have [`CompoundFields`]. The other kinds stay small, so that many entities share a chunk.
const FIELDS_WITH_COMPOUND: &[FieldDef] = &[
    FIELDS[0],
    FIELDS[1],
    FIELDS[2],
    FIELDS[3],
    FieldDef::new("course", FieldType::motion([AXIS; 3], MAX_SPEED as f64)),
    FieldDef::new("turn", FieldType::spin(0.01, MAX_SPEED as f64)),
    FieldDef::new("facing", FieldType::rotation(0.001)),
    FieldDef::new("title", FieldType::text(4 * MAX_LETTERS)),
];

pub(super) const SCHEMA: Schema = Schema::new(
    "storm",
    1,
    &[
        KindDef::new("Player", FIELDS),
        KindDef::new("Crate", CRATE_FIELDS),
        KindDef::new("Monster", FIELDS_WITH_COMPOUND),
        KindDef::new("Board", FIELDS_WITH_COMPOUND).everywhere(),
        KindDef::new("Probe", FIELDS).everywhere(),
    ],
);

const KINDS_WITH_LISTS: [KindDef; 5] = [
    KindDef::new("Player", FIELDS_WITH_LISTS),
    KindDef::new("Crate", FIELDS_WITH_LISTS),
    SCHEMA.kinds[2],
    SCHEMA.kinds[3],
    SCHEMA.kinds[4],
];

pub(super) const SCHEMA_WITH_LISTS: Schema = Schema::new("storm", 2, &KINDS_WITH_LISTS);

pub(super) const CRATE: Kind = SCHEMA.kind("Crate");
/// A crate's parent.
pub(super) const SUPPORT: Field<Option<EntityId>> = SCHEMA.field("Crate", "support");
pub(super) const MONSTER: Kind = SCHEMA.kind("Monster");
pub(super) const BOARD: Kind = SCHEMA.kind("Board");
/// The kind of the [probe entities](super::probes).
pub(super) const PROBE: Kind = SCHEMA.kind("Probe");
pub(super) const EFFECT: &str = "spark";

pub(super) const AUDIENCES: [Audience; 3] = [Audience::Everyone, Audience::Team, Audience::Owner];

/// The fields of one kind that have several components.
#[derive(Debug, Clone, Copy)]
pub(super) struct CompoundFields {
    pub(super) course: Field<Motion>,
    pub(super) turn: Field<Spin>,
    pub(super) facing: Field<Quat>,
    pub(super) title: Field<Label>,
}

/// The fields of one kind.
#[derive(Debug, Clone, Copy)]
pub(super) struct KindFields {
    pub(super) position: Field<Vec3>,
    /// One integer field for each of [`AUDIENCES`].
    pub(super) numbers: Option<[Field<i32>; 3]>,
    pub(super) compound: Option<CompoundFields>,
    /// One list for each of [`AUDIENCES`]. Reading one gives `None` unless the schema has it for this kind.
    pub(super) lists: [ListField<u32>; 3],
}

const fn kind_fields(kind: &str) -> KindFields {
    let numbers = [SCHEMA.field(kind, "open"), SCHEMA.field(kind, "team"), SCHEMA.field(kind, "own")];
    KindFields {
        position: SCHEMA.field(kind, "position"),
        numbers: Some(numbers),
        compound: None,
        lists: lists_of(SCHEMA.kind(kind)),
    }
}

const fn fields_with_compound(kind: &str) -> KindFields {
    let compound = CompoundFields {
        course: SCHEMA.field(kind, "course"),
        turn: SCHEMA.field(kind, "turn"),
        facing: SCHEMA.field(kind, "facing"),
        title: SCHEMA.field(kind, "title"),
    };
    KindFields { compound: Some(compound), ..kind_fields(kind) }
}

/// The fields of each kind, indexed by [`Kind::index`].
pub(super) const FIELDS_BY_KIND: &[KindFields] = &[
    kind_fields("Player"),
    kind_fields("Crate"),
    fields_with_compound("Monster"),
    fields_with_compound("Board"),
    kind_fields("Probe"),
];
pub(super) const ARENA_FIELDS_BY_KIND: &[KindFields] = &[KindFields {
    position: crate::games::arena::SCHEMA.field("Player", "position"),
    numbers: None,
    compound: None,
    lists: lists_of(Kind::PLAYER),
}];

/// The channel of each [`TestMessage`], indexed by the message's id.
pub(super) const CHANNELS: [Channel; 4] =
    [Channel::Ordered, Channel::Unordered, Channel::Newest, Channel::Unreliable];

/// A message on the channel `CHANNELS[ID]`. Serial numbers increase, and are unique within a trial.
pub(super) struct TestMessage<'a, const ID: u16> {
    pub(super) serial: u32,
    pub(super) padding: &'a [u8],
}

impl<const ID: u16> Message for TestMessage<'_, ID> {
    const ID: u16 = ID;
    const CHANNEL: Channel = CHANNELS[ID as usize];
}

impl<const ID: u16> Encode for TestMessage<'_, ID> {
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
        writer.write(&self.serial)?;
        writer.bytes(self.padding, MAX_MESSAGE_BYTES as u32)
    }
}

impl<'a, const ID: u16> Decode<'a> for TestMessage<'a, ID> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        Ok(Self { serial: reader.read()?, padding: reader.bytes(MAX_MESSAGE_BYTES as u32)? })
    }
}

/// Sends a [`TestMessage`] whose id is known only at run time.
macro_rules! send_test_message {
    ($outgoing:expr, |$message:ident| $send:expr) => {
        send_test_message!($outgoing, $message, $send, 0 1 2 3)
    };
    ($outgoing:expr, $message:ident, $send:expr, $($id:literal)+) => {
        match $outgoing.channel {
            $($id => {
                let $message = &$crate::simulate::protocol::TestMessage::<$id> {
                    serial: $outgoing.serial,
                    padding: &$outgoing.padding,
                };
                $send
            })+
            _ => unreachable!("there are four channels"),
        }
    };
}
pub(super) use send_test_message;

/// As a message, it tells a client the index of its membership. As a call, it carries a serial number, and the answer
/// is the bitwise complement of that number.
pub(super) struct Number(pub(super) u32);

impl Message for Number {
    const ID: u16 = CHANNELS.len() as u16;
}

impl Call for Number {
    const ID: u16 = 1;
    const TIMEOUT: std::time::Duration = std::time::Duration::from_millis(1500);
    type Output = u32;
}

impl Encode for Number {
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
        writer.write(&self.0)
    }
}

impl Decode<'_> for Number {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        reader.read().map(Self)
    }
}

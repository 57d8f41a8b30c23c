//! The schema of the targets: the schema that has every type, with parent fields added. The tests pin that schema's
//! fingerprint, so its file cannot change.

use roomcast::table::{FieldDef, FieldType, KindDef};
use roomcast::{EntityId, Field, Kind, Quat, Schema};

use crate::everything::SCHEMA as BASE;

const POSITION: FieldDef = BASE.kinds[0].fields[0];
const PARENT: FieldDef = FieldDef::new("parent", FieldType::ENTITY).parent();
const FACING: FieldDef = FieldDef::new("facing", FieldType::rotation(0.001));

const KINDS: &[KindDef] = &[
    KindDef::new("Player", &[POSITION, PARENT]),
    BASE.kinds[1],
    BASE.kinds[2],
    KindDef::new(
        "Cargo",
        &[POSITION.written_by_owner(), PARENT.written_by_owner(), FACING.written_by_owner()],
    ),
];

pub(crate) const SCHEMA: Schema = Schema::new(BASE.name(), BASE.fingerprint(), KINDS);

pub(crate) const PLAYER_PARENT: Field<Option<EntityId>> = SCHEMA.field("Player", "parent");

pub(crate) enum Cargo {}

impl Cargo {
    pub(crate) const KIND: Kind = SCHEMA.kind("Cargo");
    pub(crate) const PARENT: Field<Option<EntityId>> = SCHEMA.field("Cargo", "parent");
    pub(crate) const FACING: Field<Quat> = SCHEMA.field("Cargo", "facing");
}

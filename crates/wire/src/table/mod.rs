//! The table of a game's kinds of entity and their replicated fields, which the server and the client share. Every
//! function here is `const`, so a mistake in a table is a compile error.

mod authority;
mod collection;
mod field;
mod message;
mod queue;

use std::time::Duration;

pub use self::authority::{OwnerLeaves, Ownership, RelayDef, RelayTo, SpawnQuota, Validator};
pub use self::collection::{CollectionField, ItemCodec, ListField, MapField};
pub use self::field::{Field, FieldUpdate, Kind};
pub use self::message::{CallType, MessageType};
pub use self::queue::{QueueDef, RatingRule};
use crate::limits::{
    DEFAULT_CALL_TIMEOUT, MAX_COMPONENTS, MAX_EFFECT_NAME_BYTES, MAX_EFFECT_POOLS, MAX_KINDS,
};
use crate::{Audience, FieldType, FieldValue};

/// One replicated field of a kind.
#[derive(Debug, Clone, Copy)]
pub struct FieldDef {
    #[doc(hidden)]
    pub name: &'static str,
    #[doc(hidden)]
    pub ty: FieldType,
    #[doc(hidden)]
    pub audience: Audience,
    #[doc(hidden)]
    pub is_written_by_owner: bool,
    #[doc(hidden)]
    pub numbers: Option<&'static [i64]>,
    #[doc(hidden)]
    pub is_parent: bool,
    #[doc(hidden)]
    pub initial: Option<&'static [u32]>,
    #[doc(hidden)]
    pub is_saved: bool,
}

impl FieldDef {
    /// Defines a field. By default, every player who receives the entity receives the field.
    pub const fn new(name: &'static str, ty: FieldType) -> Self {
        Self {
            name,
            ty,
            audience: Audience::Everyone,
            is_written_by_owner: false,
            numbers: None,
            is_parent: false,
            initial: None,
            is_saved: false,
        }
    }

    /// Restricts which players receive the field.
    pub const fn seen_by(mut self, audience: Audience) -> Self {
        self.audience = audience;
        self
    }

    /// Lets the client that owns the entity set the field.
    pub const fn written_by_owner(mut self) -> Self {
        self.is_written_by_owner = true;
        self
    }

    /// Lets a client set only these numbers. It is for an enum whose numbers have gaps.
    pub const fn one_of(mut self, numbers: &'static [i64]) -> Self {
        self.numbers = Some(numbers);
        self
    }

    /// Sets the components that the field has in a new entity.
    ///
    /// # Panics
    /// If the field has another number of components.
    pub const fn initial(mut self, components: &'static [u32]) -> Self {
        assert!(components.len() == self.ty.components(), "give a value for each of the field's components");
        self.initial = Some(components);
        self
    }

    /// Saves the field. Only generated code can do this, because a store needs the schema's description.
    #[doc(hidden)]
    pub const fn saved(mut self) -> Self {
        self.is_saved = true;
        self
    }

    /// Makes this field hold the entity's parent, which carries it.
    ///
    /// # Panics
    /// If the field's type is not [`FieldType::ENTITY`].
    pub const fn parent(mut self) -> Self {
        assert!(matches!(self.ty.0, crate::Repr::Entity), "a parent is an entity");
        self.is_parent = true;
        self
    }
}

/// A kind of entity. Its first field is its position.
#[derive(Debug, Clone, Copy)]
pub struct KindDef {
    #[doc(hidden)]
    pub name: &'static str,
    #[doc(hidden)]
    pub fields: &'static [FieldDef],
    #[doc(hidden)]
    pub audience: Audience,
    #[doc(hidden)]
    pub everywhere: bool,
    #[doc(hidden)]
    pub is_saved: bool,
    #[doc(hidden)]
    pub client_spawns: Option<SpawnQuota>,
    #[doc(hidden)]
    pub ownership: Ownership,
    #[doc(hidden)]
    pub owner_leaves: OwnerLeaves,
}

impl KindDef {
    /// Defines a kind. By default, every player who is near an entity of this kind receives it.
    ///
    /// # Panics
    /// If the first field is not a vector or a motion that all players receive, or the kind has more than
    /// [`MAX_COMPONENTS`] components.
    pub const fn new(name: &'static str, fields: &'static [FieldDef]) -> Self {
        assert!(
            !fields.is_empty()
                && fields[0].ty.is_position()
                && matches!(fields[0].audience, Audience::Everyone),
            "a kind's first field is its position: a vector or a motion, seen by everyone"
        );
        let mut components = 0;
        let mut i = 0;
        while i < fields.len() {
            components += fields[i].ty.components();
            i += 1;
        }
        assert!(
            components <= MAX_COMPONENTS,
            "the kind is larger than limits::MAX_COMPONENTS: split it, or shorten its text"
        );
        Self {
            name,
            fields,
            audience: Audience::Everyone,
            everywhere: false,
            is_saved: false,
            client_spawns: None,
            ownership: Ownership::Fixed,
            owner_leaves: OwnerLeaves::Despawn,
        }
    }

    /// Sets the audience that entities of this kind have when they are spawned.
    pub const fn seen_by(mut self, audience: Audience) -> Self {
        self.audience = audience;
        self
    }

    /// Makes the kind visible from every sector. Use it for global state, such as a scoreboard.
    pub const fn everywhere(mut self) -> Self {
        self.everywhere = true;
        self
    }

    /// Saves the entities of this kind with their room.
    #[doc(hidden)]
    pub const fn saved(mut self) -> Self {
        self.is_saved = true;
        self
    }

    /// Lets clients spawn entities of this kind, and despawn those that they own. The limits count the entities that
    /// still exist, of those that one player has spawned and of those that all players have spawned.
    pub const fn spawned_by_clients(mut self, max_per_player: u32, max_per_room: u32) -> Self {
        self.client_spawns = Some(SpawnQuota { per_player: max_per_player, per_room: max_per_room });
        self
    }

    /// Sets how clients may change an entity's owner. By default they may not.
    pub const fn ownership(mut self, ownership: Ownership) -> Self {
        self.ownership = ownership;
        self
    }

    /// Sets what happens to an entity when its owner leaves. By default it is despawned.
    pub const fn owner_leaves(mut self, owner_leaves: OwnerLeaves) -> Self {
        self.owner_leaves = owner_leaves;
        self
    }
}

/// An effect pool that every room has when it opens.
#[derive(Debug, Clone, Copy)]
pub struct EffectDef {
    #[doc(hidden)]
    pub name: &'static str,
    #[doc(hidden)]
    pub count: usize,
    #[doc(hidden)]
    pub ceiling: usize,
    #[doc(hidden)]
    pub lifetime: Duration,
}

impl EffectDef {
    /// Defines a pool that has the size `count` at first, and grows up to `ceiling`.
    ///
    /// # Panics
    /// If the name is longer than [`MAX_EFFECT_NAME_BYTES`].
    pub const fn new(name: &'static str, count: usize, ceiling: usize, lifetime_ms: u64) -> Self {
        assert!(name.len() <= MAX_EFFECT_NAME_BYTES, "the name is over limits::MAX_EFFECT_NAME_BYTES");
        Self { name, count, ceiling, lifetime: Duration::from_millis(lifetime_ms) }
    }
}

/// The definition of a game's entities, which its server and its clients must share. The first kind is that of the
/// players' avatars.
///
/// `roomcast generate` writes a `Schema` from a schema file. You can also write one by hand:
///
/// ```
/// # mod roomcast { pub use roomcast_wire::table::{Field, Schema}; pub mod table { pub use roomcast_wire::{FieldType, Scale, table::*}; } }
/// use roomcast::table::{FieldDef, FieldType, KindDef, Scale};
/// use roomcast::{Field, Schema};
///
/// const AXIS: Scale = Scale::new(-50.0, 50.0, 0.01);
/// const PLAYER: KindDef = KindDef::new("Player", &[
///     FieldDef::new("position", FieldType::vector([AXIS; 3])),
///     FieldDef::new("score", FieldType::int(0, 1000)),
/// ]);
/// const SCHEMA: Schema = Schema::new("tag", 1, &[PLAYER]);
/// const SCORE: Field<u32> = SCHEMA.field("Player", "score");
/// assert_eq!(SCORE.kind(), SCHEMA.kind("Player"));
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Schema {
    name: &'static str,
    fingerprint: u64,
    version: u32,
    oldest_version: u32,
    #[doc(hidden)]
    pub description: &'static [u8],
    #[doc(hidden)]
    pub kinds: &'static [KindDef],
    relays: &'static [RelayDef],
    #[doc(hidden)]
    pub effects: &'static [EffectDef],
    #[doc(hidden)]
    pub max_players: Option<usize>,
    #[doc(hidden)]
    pub grace_period: Duration,
    #[doc(hidden)]
    pub saves_rooms: bool,
    /// The name of the struct that holds the game's own state in a saved room.
    #[doc(hidden)]
    pub room_state: Option<&'static str>,
    #[doc(hidden)]
    pub room_types: &'static [&'static str],
    #[doc(hidden)]
    pub queues: &'static [QueueDef],
    call_timeouts: &'static [(u16, u32)],
}

impl Schema {
    /// Creates a schema. Unless it is [described](Self::described), the server refuses a client whose `fingerprint`
    /// differs from its own. So change the fingerprint whenever you change a kind or a message.
    ///
    /// # Panics
    /// If there are no kinds or more than [`MAX_KINDS`], or the players' position is not a plain vector. Also if
    /// the players' kind lets clients write the position, spawn it or change its owner.
    pub const fn new(name: &'static str, fingerprint: u64, kinds: &'static [KindDef]) -> Self {
        assert!(!kinds.is_empty() && kinds.len() <= MAX_KINDS, "a schema has 1 to limits::MAX_KINDS kinds");
        assert!(kinds[0].fields[0].ty.components() == 3, "the players' position is a vector, not a motion");
        assert!(
            !kinds[0].fields[0].is_written_by_owner
                && kinds[0].client_spawns.is_none()
                && matches!(
                    (kinds[0].ownership, kinds[0].owner_leaves),
                    (Ownership::Fixed, OwnerLeaves::Despawn)
                ),
            "only the room spawns, moves and despawns a player's avatar"
        );
        Self {
            name,
            fingerprint,
            version: 1,
            oldest_version: 1,
            description: &[],
            kinds,
            relays: &[],
            effects: &[],
            max_players: None,
            grace_period: Duration::ZERO,
            saves_rooms: false,
            room_state: None,
            room_types: &[],
            queues: &[],
            call_timeouts: &[],
        }
    }

    /// Adds the description that the generator writes, with which peers of other versions understand this schema.
    pub const fn described(mut self, description: &'static [u8]) -> Self {
        self.description = description;
        self
    }

    /// Sets the schema's version, and the oldest version that a peer may have. Both are 1 by default.
    ///
    /// # Panics
    /// If `oldest` is above `version`.
    pub const fn versions(mut self, version: u32, oldest: u32) -> Self {
        assert!(oldest <= version, "the oldest version is at most the schema's own");
        self.version = version;
        self.oldest_version = oldest;
        self
    }

    /// Sets the types of message that the server relays.
    ///
    /// # Panics
    /// If they are not in the order of their ids.
    pub const fn relays(mut self, relays: &'static [RelayDef]) -> Self {
        let mut i = 1;
        while i < relays.len() {
            assert!(relays[i - 1].id < relays[i].id, "relays are listed in the order of their ids");
            i += 1;
        }
        self.relays = relays;
        self
    }

    /// Sets the effect pools that each room opens with.
    ///
    /// # Panics
    /// If there are more than [`MAX_EFFECT_POOLS`].
    pub const fn effects(mut self, effects: &'static [EffectDef]) -> Self {
        assert!(
            effects.len() <= MAX_EFFECT_POOLS,
            "a room has at most limits::MAX_EFFECT_POOLS effect pools"
        );
        self.effects = effects;
        self
    }

    /// Sets the capacity that each room opens with.
    pub const fn max_players(mut self, max_players: usize) -> Self {
        self.max_players = Some(max_players);
        self
    }

    /// Sets the grace period that each room opens with.
    pub const fn grace_seconds(mut self, seconds: u64) -> Self {
        self.grace_period = Duration::from_secs(seconds);
        self
    }

    /// Saves each room. `state` names the struct that holds the game's own state.
    #[doc(hidden)]
    pub const fn saved_rooms(mut self, state: Option<&'static str>) -> Self {
        self.saves_rooms = true;
        self.room_state = state;
        self
    }

    /// Names the structs that hold the options of a type of room.
    #[doc(hidden)]
    pub const fn room_types(mut self, names: &'static [&'static str]) -> Self {
        self.room_types = names;
        self
    }

    /// Sets the matchmaking queues.
    pub const fn queues(mut self, queues: &'static [QueueDef]) -> Self {
        self.queues = queues;
        self
    }

    /// Sets the id and the milliseconds of each call that has a timeout of its own.
    #[doc(hidden)]
    pub const fn call_timeouts(mut self, timeouts: &'static [(u16, u32)]) -> Self {
        self.call_timeouts = timeouts;
        self
    }

    #[doc(hidden)]
    pub fn call_timeout(&self, id: u16) -> Duration {
        let own = self.call_timeouts.iter().find(|&&(call, _)| call == id);
        own.map_or(DEFAULT_CALL_TIMEOUT, |&(_, ms)| Duration::from_millis(ms.into()))
    }

    /// Returns whether a player has a saved field.
    #[doc(hidden)]
    pub fn saves_players(&self) -> bool {
        self.kinds[0].fields.iter().any(|field| field.is_saved)
    }

    /// Returns whether the game saves its players or its rooms.
    #[doc(hidden)]
    pub fn saves_anything(&self) -> bool {
        self.saves_rooms || self.saves_players()
    }

    #[doc(hidden)]
    #[inline]
    pub fn relay(&self, id: u16) -> Option<&'static RelayDef> {
        self.relays.binary_search_by_key(&id, |relay| relay.id).ok().map(|index| &self.relays[index])
    }

    /// Like [`kind`](Self::kind), but returns `None` if the schema has no such kind.
    pub fn find_kind(&self, name: &str) -> Option<Kind> {
        self.kinds.iter().position(|kind| kind.name == name).map(|index| Kind(index as u8))
    }

    /// Like [`field`](Self::field), but returns `None` in place of a panic. [`AnyValue`](crate::AnyValue) can hold
    /// the values of every field.
    pub fn find_field<T: FieldValue>(&self, kind: &str, name: &str) -> Option<Field<T>> {
        let kind = self.find_kind(kind)?;
        let mut fields = self.kinds[kind.index()].fields.iter();
        let index = fields.position(|field| field.name == name && field.ty.fits(T::SHAPE))?;
        Some(Field::new(kind, index as u8))
    }

    /// Returns the game's name.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// Returns the fingerprint, which the server compares with each client's fingerprint.
    pub const fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    /// Returns the FNV-1a hash of the description, or 0 if there is none.
    #[doc(hidden)]
    pub fn description_hash(&self) -> u64 {
        if self.description.is_empty() { 0 } else { crate::fnv1a(self.description) }
    }

    /// Returns the schema's version.
    pub const fn version(&self) -> u32 {
        self.version
    }

    /// Returns the oldest version that a peer's schema may have.
    pub const fn oldest_version(&self) -> u32 {
        self.oldest_version
    }

    /// Returns the kind with this name.
    ///
    /// # Panics
    /// If the schema has no such kind.
    pub const fn kind(&self, name: &str) -> Kind {
        let mut i = 0;
        while i < self.kinds.len() {
            if str_eq(self.kinds[i].name, name) {
                return Kind(i as u8);
            }
            i += 1;
        }
        panic!("the schema has no kind of this name");
    }

    /// Returns the field with this name, with `T` as the type of its values.
    ///
    /// # Panics
    /// If the schema has no such kind or field, or `T` cannot hold the field's values.
    pub const fn field<T: FieldValue>(&self, kind: &str, name: &str) -> Field<T> {
        let (kind, index, ty) = self.locate(kind, name);
        assert!(ty.fits(T::SHAPE), "this Rust type cannot hold the field's values");
        Field::new(kind, index)
    }

    /// Returns the list or the map with this name.
    ///
    /// # Panics
    /// If the schema has no such kind or field, or the field is neither a list nor a map.
    pub const fn collection(&self, kind: &str, name: &str) -> CollectionField {
        let (kind, index, ty) = self.locate(kind, name);
        assert!(ty.is_collection(), "the field is neither a list nor a map");
        CollectionField { kind, index }
    }

    const fn locate(&self, kind: &str, name: &str) -> (Kind, u8, FieldType) {
        let kind = self.kind(kind);
        let fields = self.kinds[kind.index()].fields;
        let mut i = 0;
        while i < fields.len() {
            if str_eq(fields[i].name, name) {
                return (kind, i as u8, fields[i].ty);
            }
            i += 1;
        }
        panic!("the kind has no field of this name");
    }
}

const fn str_eq(a: &str, b: &str) -> bool {
    let a = a.as_bytes();
    let b = b.as_bytes();
    let mut i = 0;
    while i < a.len() && i < b.len() && a[i] == b[i] {
        i += 1;
    }
    i == a.len() && i == b.len()
}
